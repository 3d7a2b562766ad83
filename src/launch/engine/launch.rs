//! One launch, the context's own or the program's.

use super::resolve::Resolved;
use super::shapes::{Key, Shapes};
use super::work::Work;
use super::{Engine, Facts, Queue, State, StreamKind};
use crate::launch::{Error, Grid, Result};

#[derive(Debug, Clone, Copy)]
pub(in crate::launch) struct Request<'a> {
    pub queue: &'a Queue,
    pub facts: &'a Facts,
    pub grid: &'a Grid,
    /// The arguments, padded to whole words.
    pub words: &'a [u64],
    /// Whether a launch that is sure to go wrong is refused. The program's own launches are HIP's to judge.
    pub strict: bool,
}

impl<'a> Request<'a> {
    #[inline]
    fn key(&self) -> Key<'a> {
        Key { facts: self.facts, grid: self.grid, words: self.words }
    }

    #[inline]
    pub fn arguments(&self) -> &'a [u8] {
        &bytemuck::cast_slice(self.words)[..self.facts.size]
    }
}

type Submit<'a> = &'a mut dyn FnMut(&Resolved) -> Result<()>;

impl Engine {
    /// Queues what the launch needs, and has `submit` queue the launch.
    #[inline(always)]
    pub fn launch(&self, request: Request<'_>, mut submit: impl FnMut(&Resolved) -> Result<()>) -> Result<()> {
        {
            let shapes = &mut *request.queue.shapes.lock();
            if let Some(index) = shapes.find(&request.key())
                && let shape = &mut shapes.shapes[index]
                && shape.unsettled.is_empty()
                && shape.last_quick_epoch >= self.link.epoch()
            {
                submit(&shape.resolved)?;
                shape.position = request.queue.advance().position;
                shape.uncounted += 1;
                return Ok(());
            }
        }
        self.launch_unsettled(&request, &mut submit)
    }

    #[inline(never)]
    fn launch_unsettled(&self, request: &Request<'_>, submit: Submit<'_>) -> Result<()> {
        let (queue, key) = (request.queue, request.key());
        let state = &mut *self.state.lock();
        let shapes = &mut *queue.shapes.lock();
        if let Some(index) = shapes.find(&key) {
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
            && let Some(problem) = request.grid.problem(request.facts.kernel())
        {
            return Err(Error::Launch { kernel: request.facts.name.to_string(), problem });
        }
        if request.grid.is_empty() {
            return if request.strict { Ok(()) } else { submit(&Resolved::default()) };
        }
        if shapes.is_full(&state.buffers) {
            shapes.forget(queue.id, &mut state.buffers, &mut state.ledger);
        }
        let first_part = shapes.parts.len();
        let result = match state.resolve_launch(request, &mut shapes.parts) {
            Ok(resolved) if resolved.repeatable && queue.kind != StreamKind::Unknown => {
                let index = shapes.insert(&key, first_part, resolved, state.can_mark_later(queue));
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
        let mut work = Work::new(request.queue, &request.facts.name, true);
        let shape = &mut shapes.shapes[index];
        let parts = shape.unsettled.iter().map(|&part| &shapes.parts[part as usize]);
        self.admit(&work, &mut parts.clone())?;
        self.prepare(&mut work, &mut parts.clone())?;
        submit(&shape.resolved)?;
        self.commit(&work, &mut { parts });
        shape.position = self.close_work(request.queue).position;
        shape.uncounted += 1;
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
        let (mut work, parts) = (Work::new(request.queue, &request.facts.name, true), &shapes.parts[first_part..]);
        self.admit(&work, &mut parts.iter())?;
        self.prepare(&mut work, &mut parts.iter())?;
        submit(resolved)?;
        self.commit_once(&work, parts);
        Ok(())
    }
}
