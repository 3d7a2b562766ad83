//! The way for any launch: find or resolve it, queue what it needs, and settle it for next time.

use std::mem;
use std::sync::Arc;

use super::cache::{Launch, LaunchCache, Part, Resolved};
use super::error::{Error, Result, Stop};
use super::kernel::Kernel;
use super::prepare::Submission;
use super::queue::{Queue, StreamName};
use super::refuse::Checks;
use super::state::{Engine, State};
use crate::analysis::Waiting;
use crate::plan::{DeviceId, Stamp, StreamId, Work};

/// What has to be known of the program's kernels.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// Nothing: their launches only take a place in their stream.
    Nothing,
    /// Where their atomics land, since there is memory on which some are dropped.
    Atomics,
    /// All that they do.
    Everything,
}

/// Queues a launch, and says whether it could. It must not call the engine.
type Submit<'a> = &'a mut dyn FnMut(&Resolved) -> bool;

impl Engine {
    /// Queues the copies and waits that a launch needs, and has `submit` queue it.
    ///
    /// # Errors
    /// `submit` was not called. If it was and failed, the result is success, and no buffer has changed.
    pub fn launch(&self, queue: &Queue, launch: Launch<'_>, checks: Checks, submit: Submit<'_>) -> Result<()> {
        let mut state = self.lock_for(&launch.kernel.name, queue, |state| state.may_wait(queue, launch));
        state.retry(|state| state.launch(queue, launch, checks, submit))
    }

    /// What has to be known of the program's kernels now, and the device of `queue`.
    pub fn need(&self, queue: &Queue) -> (Need, DeviceId) {
        let state = self.lock();
        (state.need(), state.streams.order.device(queue.id))
    }

    /// Lets launches that bring their own kernel take the fast path on the program's stream called `name`.
    pub fn allow_repeats(&self, queue: &Queue, name: StreamName) {
        let state = self.lock();
        if state.streams.named(name) == Some(queue.id) {
            queue.lock().name = Some(name);
        }
    }

    /// Lets launches of the program's kernel `handle` on the stream called `name` take the fast path, unless the `need`
    /// that `kernel` was chosen for has changed.
    pub fn allow_fast_path(
        &self,
        queue: &Queue,
        name: StreamName,
        handle: u64,
        kernel: Option<Arc<Kernel>>,
        need: Need,
    ) {
        let state = self.lock();
        if state.need() == need && state.streams.named(name) == Some(queue.id) {
            let mut locked = queue.lock();
            locked.name = Some(name);
            locked.kernels.insert(handle, kernel);
        }
    }

    /// The work of a launch on `device` that is queued as part of something else, and so cannot rely on tables.
    pub fn work_of(&self, launch: Launch<'_>, device: DeviceId) -> Work {
        let mut state = self.lock();
        let mut footprint = mem::take(&mut state.footprint);
        state.find_footprint(launch, device, false, &mut footprint);
        let work = state.work_of(launch, &footprint);
        state.footprint = footprint;
        work
    }

    /// Treats every buffer that a launch is given as read and written in full.
    pub fn assume_read_write(&self, assume: bool) {
        let mut state = self.lock();
        state.assume_read_write = assume;
        state.forget_all_launches();
    }

    /// Makes every stream forget the program's kernels and launches, since a handle may now mean something else or more
    /// has to be known of it.
    pub fn forget_launches(&self) {
        self.lock().forget_all_launches();
    }
}

impl State {
    fn need(&self) -> Need {
        if self.space.mirrored_count() != 0 || self.paging.is_wanted() || self.options.explain || self.options.predict {
            Need::Everything
        } else if self.has_fine_grained() {
            Need::Atomics
        } else {
            Need::Nothing
        }
    }

    fn launch(&mut self, queue: &Queue, launch: Launch<'_>, checks: Checks, submit: Submit<'_>) -> Result<(), Stop> {
        let mut locked = queue.lock();
        let found = locked.launches.0.find(launch);
        let index = match found.filter(|index| self.is_current(&locked.launches.0, *index)) {
            Some(index) => index,
            None => {
                drop(locked);
                let Some((parts, resolved)) = self.resolve_launch(queue.id, launch, checks)? else { return Ok(()) };
                locked = queue.lock();
                self.remember(queue.id, &mut locked.launches.0, found, launch, parts, resolved)
            }
        };
        let submission = Submission { stream: queue.id, name: &launch.kernel.name, is_kernel: true };
        let launched = self.launch_entry(submission, &mut locked.launches.0, index, checks, submit);
        if launched.is_err() {
            // The pages of a table that it followed may still be open, and would change unnoticed.
            locked.launches.0.entries[index].resolved.last_epoch = 0;
        }
        launched
    }

    /// Whether a launch may wait, while paging is wanted. Every current entry was then resolved with that in mind.
    fn may_wait(&self, queue: &Queue, launch: Launch<'_>) -> bool {
        if matches!(launch.kernel.waiting(), Waiting::Never) {
            return false;
        }
        let cache = &queue.lock().launches.0;
        match cache.find(launch).filter(|index| self.is_current(cache, *index)) {
            Some(index) => cache.entries[index].resolved.may_wait,
            None => launch.may_wait(),
        }
    }

    fn is_current(&self, cache: &LaunchCache, index: usize) -> bool {
        let entry = &cache.entries[index];
        let mut regions = entry.unsettled.iter().filter_map(|&part| entry.parts[part as usize].part.region);
        entry.resolved.last_epoch >= self.current_epoch() && regions.all(|id| self.space.get(id).is_some())
    }

    /// Gives `None` for a launch that is not to be made, as it has no workgroups.
    fn resolve_launch(
        &mut self,
        stream: StreamId,
        launch: Launch<'_>,
        checks: Checks,
    ) -> Result<Option<(Vec<Part>, Resolved)>> {
        if let Some(problem) = launch.grid.problem(launch.kernel.metadata()).filter(|_| checks == Checks::Refuse) {
            return Err(Error::Launch { kernel: launch.kernel.name.to_string(), problem });
        }
        if launch.grid.is_empty() {
            return Ok((checks == Checks::Warn).then(Default::default));
        }
        let device = self.streams.order.device(stream);
        let mut footprint = mem::take(&mut self.footprint);
        self.find_footprint(launch, device, true, &mut footprint);
        let resolved = self.check_launch(launch, device, &footprint, checks).map(|lasts| {
            let work = self.work_of(launch, &footprint);
            let parts = self.parts_of(&work, device);
            let backend = self.streams[stream].gpu.backend();
            let predicts = self.options.predict || backend.is_ok_and(|backend| backend.checks_predictions());
            let mut resolved = self.resolve(launch, &footprint, work, &parts, predicts);
            if !lasts {
                resolved.last_epoch = 0;
            }
            Some((parts, resolved))
        });
        self.footprint = footprint;
        resolved
    }

    fn remember(
        &mut self,
        stream: StreamId,
        cache: &mut LaunchCache,
        mut outdated: Option<usize>,
        launch: Launch<'_>,
        parts: Vec<Part>,
        resolved: Resolved,
    ) -> usize {
        if cache.is_full(self.space.mirrored_count()) {
            self.unsettle_cache(stream, cache);
            cache.clear();
            outdated = None;
        }
        if let Some(index) = outdated {
            self.unsettle_entry(stream, &mut cache.entries[index]);
        }
        cache.insert(outdated, launch, parts, resolved)
    }

    fn launch_entry(
        &mut self,
        submission: Submission<'_>,
        cache: &mut LaunchCache,
        index: usize,
        checks: Checks,
        submit: Submit<'_>,
    ) -> Result<(), Stop> {
        let stream = submission.stream;
        let entry = &mut cache.entries[index];
        if checks == Checks::Refuse {
            self.streams[stream].gpu.health()?;
        }
        if self.options.verify {
            self.verify_mirrors(entry.parts.iter().filter_map(|cached| cached.part.region));
        }
        let parts = entry.unsettled.iter().map(|&part| &entry.parts[part as usize].part);
        let start = if entry.resolved.uses_buffers { self.prepare(submission, parts)? } else { None };
        if entry.resolved.may_wait {
            self.mark_before_gate(stream)?;
        }
        if !submit(&entry.resolved) {
            return Ok(());
        }
        self.enter_start_of_reach(start);
        let work =
            if entry.resolved.uses_buffers { self.close_work(stream) } else { self.streams[stream].queue.advance() };
        self.count_repeats(stream, entry);
        entry.position = work.position;
        entry.launches += 1;
        entry.counted += 1;
        if entry.resolved.may_wait {
            self.streams.order.add_gate(work);
        }
        if let Some(explained) = &entry.resolved.work {
            self.explain(submission, explained);
        }
        if !mem::replace(&mut entry.is_in_use, true) {
            cache.in_use.push(index as u32);
        }
        self.commit_parts(submission, cache, index);
        self.publish_epoch();
        Ok(())
    }

    /// Records what the unsettled parts of an entry did in its last launch, and settles those that can be.
    fn commit_parts(&mut self, submission: Submission<'_>, cache: &mut LaunchCache, index: usize) {
        let stream = submission.stream;
        let work = Stamp { stream, position: cache.entries[index].position };
        let can_be_marked = self.streams[stream].can_be_marked() && !self.marks_each_work(stream);
        for number in mem::take(&mut cache.entries[index].unsettled) {
            let entry = &mut cache.entries[index];
            let part = &entry.parts[number as usize].part;
            self.apply(part);
            self.space.supersede(part.region, &part.demand);
            self.count_savings(submission, part);
            if can_be_marked && self.can_settle(part) {
                self.settle(stream, cache, index, number);
            } else {
                self.record_part(part, work);
                entry.unsettled.push(number);
            }
        }
        let entry = &mut cache.entries[index];
        let is_watched = self.options.verify || self.options.explain || entry.resolved.may_wait;
        entry.last_quick_epoch = if entry.unsettled.is_empty() && !is_watched { entry.resolved.last_epoch } else { 0 };
    }
}
