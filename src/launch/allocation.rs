//! What all views, guards and loans of a buffer share.

use std::any::Any;
use std::sync::Arc;

use super::context::Context;
use crate::engine::{Engine, Guard, HostArray, Intent, Result};
use crate::plan::{Extent, RegionId};

pub(super) struct Allocation {
    pub context: Context,
    pub region: RegionId,
    pub base: u64,
    pub size: u64,
    pub owner: Owner,
    /// Its host side, if that is an array of the program's.
    pub host: Option<HostArray>,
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

    /// Whether its host side goes back to the program.
    pub fn borrows_host(&self) -> bool {
        self.host.as_ref().is_some_and(|array| array.owner.is_none())
    }

    fn update_host(&self) -> Result<()> {
        let guard =
            Guard { region: self.region, extent: Extent::of(0..self.size), intent: Intent::Read, disjoint: false };
        self.engine().open(guard)?;
        self.engine().close(guard)
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let engine = self.engine();
        match self.owner {
            Owner::Module(_) => return,
            Owner::Program => engine.defer(engine.write_back(self.region)),
            Owner::Context if self.borrows_host() => engine.defer(self.update_host()),
            Owner::Context => {}
        }
        engine.destroy(self.region);
    }
}
