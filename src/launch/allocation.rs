//! What all views, guards and loans of a buffer share.

use std::any::Any;
use std::sync::Arc;

use super::context::Context;
use crate::engine::Engine;
use crate::plan::RegionId;

pub(super) struct Allocation {
    pub context: Context,
    pub region: RegionId,
    pub base: u64,
    pub owner: Owner,
}

/// Whose a buffer's device memory is.
pub(super) enum Owner {
    Context,
    /// The program, from which it was adopted.
    Program,
    /// The loaded code whose variable it is.
    Module(#[expect(dead_code, reason = "it is only kept alive")] Arc<dyn Any + Send + Sync>),
}

impl Allocation {
    pub fn engine(&self) -> &Engine {
        self.context.engine()
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let engine = self.engine();
        match self.owner {
            Owner::Module(_) => return,
            Owner::Program => engine.defer(engine.write_back(self.region)),
            Owner::Context => {}
        }
        engine.destroy(self.region);
    }
}
