//! Queuing copies and fills, and the waits before them.

use std::ops::Range;

use super::error::{Error, Result, Stop};
use super::ledger::Purpose;
use super::mirror::Registration;
use super::pinned::{LARGEST_SHARED, PinnedBlock};
use super::state::{Helper, State};
use super::streams::StreamKind;
use crate::backend::Rows;
use crate::hip::Status;
use crate::plan::{
    Action, DeviceId, Direction, Extent, Places, Reason, RegionId, Stamp, Stamps, Step, StreamId, Use, group_transfers,
    length, skip,
};

/// The ranges of these steps, with neighbours joined.
fn joined<'a>(steps: impl Iterator<Item = &'a Step>) -> Vec<Range<u64>> {
    let mut runs: Vec<Range<u64>> = Vec::new();
    for step in steps {
        match runs.last_mut() {
            Some(last) if last.end == step.range.start => last.end = step.range.end,
            _ => runs.push(step.range.clone()),
        }
    }
    runs
}

fn with_action(steps: &[Step], action: Action) -> impl Iterator<Item = &Step> {
    steps.iter().filter(move |step| step.reason.action() == action)
}

fn rows_of(extent: Extent) -> Rows {
    Rows { width: extent.width, pitch: extent.pitch, count: extent.count }
}

impl State {
    /// Whether new work on `stream` is sure to run after `work`.
    fn is_before(&self, work: Stamp, stream: StreamId) -> bool {
        let order = &self.streams.order;
        if self.streams[stream].kind == StreamKind::Unknown {
            order.is_finished(work)
        } else {
            order.is_before(work, stream)
        }
    }

    /// Makes `stream` wait for the work of other streams that conflicts with this use of a region, or with no region with
    /// this reach.
    pub(super) fn order(
        &mut self,
        stream: StreamId,
        region: Option<RegionId>,
        range: Range<u64>,
        usage: Use,
        purpose: Purpose<'_>,
    ) -> Result<(), Stop> {
        for hazard in self.space.hazards(region, range, usage, |work| self.is_before(work, stream)) {
            if !self.is_before(hazard.work, stream) {
                if self.streams.order.has_gates() {
                    self.mark_before_gate(stream)?;
                }
                self.streams.follow(stream, hazard.work)?;
                match region {
                    Some(id) => self.note(hazard.reason, id, 0..0, purpose),
                    None => self.note_wait(hazard.reason, self.streams.order.device(stream)),
                }
            }
        }
        Ok(())
    }

    /// The unfinished work that may write these bytes on the device. It must have been unsettled.
    pub(super) fn writers(&self, id: RegionId, range: Range<u64>) -> Stamps {
        let hazards = self.space.hazards(Some(id), range, Use::READ, |work| self.streams.order.is_finished(work));
        hazards.into_iter().map(|hazard| hazard.work).collect()
    }

    /// Queues the zeroing that `steps` ask for on the device.
    pub(super) fn fill_device(
        &mut self,
        stream: StreamId,
        id: RegionId,
        steps: &[Step],
        purpose: Purpose<'_>,
    ) -> Result<(), Stop> {
        for Step { range, reason, .. } in with_action(steps, Action::FillDevice) {
            self.order(stream, Some(id), range.clone(), Use::OVERWRITE, purpose)?;
            let address = self.space[id].addresses.start + range.start;
            let handle = self.streams[stream].handle;
            // SAFETY: the bytes lie in the region, which is not released before the stamp below has been waited for.
            self.gpu_of(id).call(|device| unsafe { device.fill_zero(handle, address, length(range)) })?;
            let work = self.streams[stream].queue.advance();
            self.space.record(Some(id), range.clone(), Use::OVERWRITE, work, &self.streams.order);
            self.space.arrive(id, range.clone(), Places::DEVICE);
            self.note(*reason, id, range.clone(), purpose);
        }
        Ok(())
    }

    /// Queues the copies that `steps` ask for in one direction. The state follows each call that succeeds. Uploads are
    /// ordered here; downloads go where nothing that writes their bytes can be unfinished.
    pub(super) fn copy(
        &mut self,
        stream: StreamId,
        id: RegionId,
        direction: Direction,
        steps: &[Step],
        purpose: Purpose<'_>,
    ) -> Result<(), Stop> {
        let (action, place, gap_reason) = match direction {
            Direction::Upload => (Action::Upload, Places::DEVICE, Reason::UploadGap),
            Direction::Download => (Action::Download, Places::HOST, Reason::DownloadGap),
        };
        let runs = joined(with_action(steps, action));
        if runs.is_empty() {
            return Ok(());
        }
        let gpu = self.gpu_of(id).clone();
        let largest_gap = if runs.len() > 1 { gpu.costs.lock().largest_gap() } else { 0 };
        let extents = group_transfers(&runs, largest_gap, |gap| self.may_copy_gap(id, gap));
        self.mirrors[id].prepare_copy(&gpu, runs.iter().map(length).sum())?;
        let mut steps = with_action(steps, action).peekable();
        for extent in extents {
            match direction {
                Direction::Upload => self.upload(stream, id, extent, purpose)?,
                Direction::Download => self.download(stream, id, extent)?,
            }
            // Several rows are exactly their steps. A single run may carry gaps along, whose state stays.
            if extent.count > 1 {
                self.space.arrive(id, extent, place);
            }
            for run in extent.runs() {
                let mut at = run.start;
                while let Some(step) = steps.next_if(|step| step.range.end <= run.end) {
                    if at < step.range.start {
                        self.note(gap_reason, id, at..step.range.start, purpose);
                    }
                    if extent.count == 1 {
                        self.space.arrive(id, step.range.clone(), place);
                    }
                    self.note(step.reason, id, step.range.clone(), purpose);
                    at = step.range.end;
                }
            }
        }
        Ok(())
    }

    /// Whether both sides hold their final values of `gap`, and will go on doing so if it is copied.
    fn may_copy_gap(&self, id: RegionId, gap: Range<u64>) -> bool {
        let mirrored = self.space.mirrored(id);
        mirrored.validity.all(gap.clone(), skip::harmless_to_copy)
            && !mirrored.holds.is_changing(gap.clone())
            && mirrored.downloads.pending(gap.clone(), &self.streams.order).is_empty()
            && self.writers(id, gap).is_empty()
    }

    fn upload(&mut self, stream: StreamId, id: RegionId, extent: Extent, purpose: Purpose<'_>) -> Result<(), Stop> {
        let is_before = |work| self.is_before(work, stream);
        if extent.count == 1 || !self.space.hazards(Some(id), extent.hull(), Use::OVERWRITE, is_before).is_empty() {
            for run in extent.runs() {
                self.order(stream, Some(id), run, Use::OVERWRITE, purpose)?;
            }
        }
        let mirror = &self.mirrors[id];
        if matches!(mirror.registration, Registration::Deferred(_)) {
            // The runtime would make the host wait for the stream before it copied from pageable memory.
            // SAFETY: the rows lie in the mirror, and the host is not changing them. The bytes between are not used.
            let bytes = unsafe { mirror.bytes(&extent.hull()) };
            match self.upload_staged(stream, id, extent, bytes) {
                // With no pinned memory to be had, that wait is the lesser evil.
                Err(Error::Device(error)) if error.status() == Some(Status::OUT_OF_MEMORY) => {}
                staged => return Ok(staged?),
            }
        }
        let from = self.mirrors[id].at(extent.start);
        let to = self.space[id].addresses.start + extent.start;
        let handle = self.streams[stream].handle;
        // SAFETY: the rows lie in the region on both sides. No write guard on them is given out, and the region is not
        // released, before the stamp below has been waited for.
        self.gpu_of(id).call(|device| unsafe { device.upload(handle, to, from, rows_of(extent)) })?;
        let work = self.streams[stream].queue.advance();
        self.space.record(Some(id), extent, Use::OVERWRITE, work, &self.streams.order);
        self.space.mirrored_mut(id).uploads.add(extent, work, &self.streams.order);
        Ok(())
    }

    /// Queues the upload of the rows of `extent` as they are now in `hull`, which starts with the first. The caller has
    /// ordered it.
    pub(super) fn upload_staged(&mut self, stream: StreamId, id: RegionId, extent: Extent, hull: &[u8]) -> Result<()> {
        let device = self.space[id].device;
        let handle = self.streams[stream].handle;
        for chunk in extent.chunks(LARGEST_SHARED) {
            let block = self.staging_block(device, length(&chunk.hull()))?;
            for run in chunk.runs() {
                let row = &hull[(run.start - extent.start) as usize..(run.end - extent.start) as usize];
                let place = block.start.as_ptr().wrapping_add((run.start - chunk.start) as usize);
                // SAFETY: the block has room for the chunk, and no copy is using it.
                unsafe { place.copy_from_nonoverlapping(row.as_ptr(), row.len()) };
            }
            let to = self.space[id].addresses.start + chunk.start;
            // SAFETY: the block is not reused before the stamp below has finished.
            let queued = self
                .gpu_of(id)
                .call(|device| unsafe { device.upload(handle, to, block.start.as_ptr(), rows_of(chunk)) });
            let work = self.streams[stream].queue.advance();
            self.device(device).staging.push_back((work, block));
            queued?;
            self.space.record(Some(id), chunk, Use::OVERWRITE, work, &self.streams.order);
        }
        Ok(())
    }

    fn staging_block(&mut self, device: DeviceId, size: u64) -> Result<PinnedBlock> {
        /// The device is asked about the oldest upload only once this many are thought unfinished.
        const FEWEST_TO_POLL: usize = 64;
        let Self { devices, streams, .. } = self;
        let device = &mut devices[device as usize];
        while let Some(&(work, block)) = device.staging.front()
            && (streams.order.is_finished(work) || device.staging.len() >= FEWEST_TO_POLL && streams.poll(work))
        {
            device.staging.pop_front();
            device.pinned.recycle(block);
        }
        device.pinned.allocate(&device.gpu, size)
    }

    fn download(&mut self, stream: StreamId, id: RegionId, extent: Extent) -> Result<()> {
        let mirror = &mut self.mirrors[id];
        mirror.digests.forget(extent.hull());
        let to = mirror.at(extent.start);
        let from = self.space[id].addresses.start + extent.start;
        let handle = self.streams[stream].handle;
        // SAFETY: the rows lie in the region on both sides. No guard on them is given out, and the region is not released,
        // before the stamp below has been waited for.
        self.gpu_of(id).call(|device| unsafe { device.download(handle, to, from, rows_of(extent)) })?;
        let work = self.streams[stream].queue.advance();
        // The host waits for it at once, so taking the rows with their gaps holds up little.
        self.space.record(Some(id), extent.hull(), Use::READ, work, &self.streams.order);
        self.space.mirrored_mut(id).downloads.add(extent.hull(), work, &self.streams.order);
        Ok(())
    }

    /// What device memory holds now. The copy waits for nothing, so the lock is kept.
    pub(super) fn read_device(&mut self, device: DeviceId, addresses: &Range<u64>) -> Result<Vec<u8>> {
        let stream = self.helper(device, Helper::Transfers)?;
        let gpu = self.streams[stream].gpu.clone();
        let handle = self.streams[stream].handle;
        let mut bytes = vec![0; length(addresses) as usize];
        let to = bytes.as_mut_ptr();
        // SAFETY: there is room for the bytes, which are kept until the copy is known to be over.
        gpu.call(|device| unsafe { device.download(handle, to, addresses.start, Rows::one(length(addresses))) })?;
        let work = self.streams[stream].queue.advance();
        match self.wait_locked(work) {
            Ok(()) => Ok(bytes),
            Err(error) => {
                std::mem::forget(bytes);
                Err(error)
            }
        }
    }

    /// Waits for work that stands behind no gate, without releasing the lock. Work on an unknown stream stays unfinished.
    pub(super) fn wait_locked(&mut self, work: Stamp) -> Result<()> {
        if self.streams.order.is_finished(work) {
            return Ok(());
        }
        let Some(marker) = self.streams.cover(work)? else { return Ok(()) };
        // SAFETY: the event is this device's.
        marker.event.gpu.call(|device| unsafe { device.wait(marker.event.event) })?;
        self.streams.order.finish(work);
        Ok(())
    }
}
