//! One launch, the context's own or the program's.

use super::shapes::Shapes;
use super::work::Work;
use super::{Engine, Key, Queue, Resolved, State, StreamKind};
use crate::launch::{Error, Result};

#[derive(Debug, Clone, Copy)]
pub(in crate::launch) struct Request<'a> {
    pub queue: &'a Queue,
    pub key: Key<'a>,
    /// Whether a launch that is sure to go wrong is refused. The program's own launches are HIP's to judge.
    pub strict: bool,
}

type Submit<'a> = &'a mut dyn FnMut(&Resolved) -> Result<()>;

impl Engine {
    /// The short way for a launch whose parts are all settled: has `submit` queue it, and does nothing else. Gives
    /// `None` if the launch needs more.
    #[inline(always)]
    pub fn repeat<E>(
        &self,
        queue: &Queue,
        key: Key<'_>,
        submit: impl FnOnce(&Resolved) -> Result<(), E>,
    ) -> Option<Result<(), E>> {
        let shapes = &mut *queue.shapes.lock();
        let index = match shapes.find_expected(key) {
            Some(index) => index,
            None => shapes.find_unexpected(key.facts, key.grid, key.blocks)?,
        };
        let shape = shapes.shapes.get_mut(index).filter(|shape| shape.last_quick_epoch >= self.link.epoch())?;
        let submitted = submit(&shape.resolved);
        if submitted.is_ok() {
            shape.position = queue.advance().position;
            shape.uncounted += 1;
        }
        Some(submitted)
    }

    /// The way for any launch: queues what it needs, and has `submit` queue the launch.
    pub fn launch(&self, request: &Request<'_>, submit: Submit<'_>) -> Result<()> {
        let Request { queue, key, .. } = *request;
        let state = &mut *self.state.lock();
        let shapes = &mut *queue.shapes.lock();
        if let Some(index) = shapes.find(key) {
            let shape = &shapes.shapes[index];
            let mut parts = shape.unsettled.iter().map(|&part| &shapes.parts[part as usize]);
            if shape.resolved.last_epoch >= self.link.epoch()
                && parts.all(|part| state.buffers.get(part.slot, part.number).is_some())
            {
                return state.launch_shape(request, shapes, index, submit);
            }
            shapes.withdraw(index);
        }
        if request.strict
            && let Some(problem) = key.grid.problem(key.facts.kernel())
        {
            return Err(Error::Launch { kernel: key.facts.name.to_string(), problem });
        }
        if key.grid.is_empty() {
            return if request.strict { Ok(()) } else { submit(&Resolved::default()) };
        }
        if shapes.is_full(&state.buffers) {
            shapes.forget(queue.id, &mut state.buffers, &mut state.ledger);
        }
        let first_part = shapes.parts.len();
        let result = match state.resolve_launch(request, &mut shapes.parts) {
            Ok(resolved) if resolved.repeatable && queue.kind != StreamKind::Unknown => {
                let index = shapes.insert(key, first_part, resolved);
                return state.launch_shape(request, shapes, index, submit);
            }
            Ok(resolved) if !request.strict && shapes.parts.len() == first_part => submit(&resolved),
            Ok(resolved) => state.launch_once(request, shapes, first_part, &resolved, submit),
            Err(error) => Err(error),
        };
        shapes.parts.truncate(first_part);
        result
    }
}

impl State {
    fn launch_shape(
        &mut self,
        request: &Request<'_>,
        shapes: &mut Shapes,
        index: usize,
        submit: Submit<'_>,
    ) -> Result<()> {
        let mut work = Work::new(request.queue, &request.key.facts.name, true);
        let shape = &mut shapes.shapes[index];
        let parts = shape.unsettled.iter().map(|&part| &shapes.parts[part as usize]);
        self.admit(&work, &mut parts.clone())?;
        self.prepare(&mut work, &mut parts.clone())?;
        submit(&shape.resolved)?;
        self.commit(&work, &mut { parts });
        shape.position = self.close_work(request.queue).position;
        shape.uncounted += 1;
        shape.last_quick_epoch = if self.can_mark_later(request.queue) { shape.resolved.last_epoch } else { 0 };
        shapes.settle(index, request.queue.id, &mut self.buffers);
        Ok(())
    }

    fn launch_once(
        &mut self,
        request: &Request<'_>,
        shapes: &Shapes,
        first_part: usize,
        resolved: &Resolved,
        submit: Submit<'_>,
    ) -> Result<()> {
        let (mut work, parts) = (Work::new(request.queue, &request.key.facts.name, true), &shapes.parts[first_part..]);
        self.admit(&work, &mut parts.iter())?;
        self.prepare(&mut work, &mut parts.iter())?;
        submit(resolved)?;
        self.commit_once(&work, parts);
        Ok(())
    }
}
