//! The memory of allocation nodes. Its address must hold for every replay, so a block lasts as long as any node names
//! it, and is in use from a launch of its allocation until a launch of its free.

use super::{AllocationKind, Result, Runtime, State, Usage};
use crate::hip::Status;
use crate::sim::machine::PAGE_SIZE;

#[derive(Default)]
pub(super) struct Block {
    /// The nodes that name it.
    nodes: usize,
    in_use: bool,
    has_free_node: bool,
}

impl State {
    pub(super) fn retain_graph_block(&mut self, start: u64) {
        self.graph_blocks.entry(start).and_modify(|block| block.nodes += 1);
    }

    pub(super) fn release_graph_block(&mut self, start: u64) {
        self.graph_blocks.entry(start).and_modify(|block| block.nodes = block.nodes.saturating_sub(1));
        self.free_if_abandoned(start);
    }

    fn free_if_abandoned(&mut self, start: u64) {
        if self.graph_blocks.get(&start).is_some_and(|block| block.nodes == 0 && !block.in_use) {
            self.graph_blocks.remove(&start);
            // On a device that has failed, the reset frees it.
            let _ = self.free_later(start);
        }
    }

    pub(super) fn is_graph_block_in_use(&self, start: u64) -> bool {
        self.graph_blocks.get(&start).is_some_and(|block| block.in_use)
    }

    fn set_in_use(&mut self, start: u64, in_use: bool) {
        let Some(block) = self.graph_blocks.get_mut(&start).filter(|block| block.in_use != in_use) else { return };
        block.in_use = in_use;
        let allocation = &self.allocations[&start];
        let size = allocation.size.next_multiple_of(PAGE_SIZE);
        let Usage { used, reserved } = &mut self.devices[allocation.device as usize].graph_memory;
        if in_use {
            used.add(size);
            reserved.add(used.current.saturating_sub(reserved.current));
        } else {
            used.current -= size;
        }
    }

    pub(super) fn begin_graph_allocation(&mut self, start: u64) {
        self.set_in_use(start, true);
    }

    pub(super) fn end_graph_allocation(&mut self, start: u64) {
        self.set_in_use(start, false);
        self.free_if_abandoned(start);
    }
}

impl Runtime {
    /// A block for an allocation node.
    pub fn allocate_for_graph(&self, device: u32, size: u64) -> Result<u64> {
        let start = self.allocate(device, size, AllocationKind::Graph, 0)?;
        self.lock().graph_blocks.insert(start, Block::default());
        Ok(start)
    }

    /// Notes that a node is to free the block at `start`, which only one may.
    pub fn claim_graph_free(&self, start: u64) -> Result {
        let mut state = self.lock();
        let block = state.graph_blocks.get_mut(&start).filter(|block| !block.has_free_node);
        block.ok_or(Status::INVALID_VALUE)?.has_free_node = true;
        Ok(())
    }

    /// Reads or resets the gauges of a device's graph memory. `body` must not call the runtime.
    pub fn with_graph_memory<T>(&self, device: u32, body: impl FnOnce(&mut Usage) -> T) -> Result<T> {
        Ok(body(&mut self.lock().device(device)?.graph_memory))
    }
}
