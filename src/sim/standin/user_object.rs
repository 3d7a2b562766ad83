//! User objects: counted references to something of the program's, which graphs can hold.

use std::ffi::c_void;

use rustc_hash::FxHashMap;

use super::boundary::{ensure, export};
use super::process::books;
use super::{Result, Simulator};
use crate::hip::{Graph, Handle, Status};

const NO_DESTRUCTOR_SYNC: u32 = 1;
const MOVE_TO_GRAPH: u32 = 1;

struct Object {
    destructor: unsafe extern "C" fn(*mut c_void),
    data: usize,
    references: u64,
}

/// As in ROCm, a call that names an object which is gone, or gives up more references than there are, does nothing.
#[derive(Default)]
pub struct UserObjects {
    by_handle: FxHashMap<Handle, Object>,
    /// The references that each graph holds.
    held: FxHashMap<Graph, FxHashMap<Handle, u64>>,
}

impl UserObjects {
    fn retain(&mut self, object: Handle, count: u64) {
        self.by_handle.entry(object).and_modify(|object| object.references += count);
    }

    pub fn are_held_by(&self, graph: Graph) -> bool {
        self.held.contains_key(&graph)
    }

    /// Gives a copy of a graph references of its own.
    pub fn share(&mut self, original: Graph, copy: Graph) {
        let Some(held) = self.held.get(&original).cloned() else { return };
        for (object, count) in &held {
            self.retain(*object, *count);
        }
        self.held.insert(copy, held);
    }
}

fn release(handle: Handle, count: u64) {
    let mut books = books();
    let objects = &mut books.user_objects.by_handle;
    let Some(object) = objects.get_mut(&handle).filter(|object| object.references >= count) else { return };
    object.references -= count;
    if object.references == 0 {
        let Object { destructor, data, .. } = *object;
        objects.remove(&handle);
        drop(books);
        // SAFETY: the program asked for this call.
        unsafe { destructor(data as *mut c_void) };
    }
}

/// Gives up the references of a graph that has been destroyed.
pub fn release_all(graph: Graph) {
    let held = books().user_objects.held.remove(&graph);
    for (object, count) in held.unwrap_or_default() {
        release(object, count);
    }
}

fn checked_count(count: u32) -> Result<u64> {
    ensure(count.cast_signed() > 0)?;
    Ok(count.into())
}

fn checked(object: Handle, count: u32) -> Result<u64> {
    ensure(object != Handle::NULL)?;
    checked_count(count)
}

fn retain_for_graph(sim: &Simulator, graph: Graph, object: Handle, count: u32, flags: u32) -> Result {
    let count = checked(object, count)?;
    ensure(flags <= MOVE_TO_GRAPH)?;
    sim.runtime.view_graph(graph, |_| ())?;
    let objects = &mut books().user_objects;
    let Some(references) = objects.by_handle.get(&object).map(|object| object.references) else { return Ok(()) };
    let gained = if flags == MOVE_TO_GRAPH { count.min(references) } else { count };
    if flags != MOVE_TO_GRAPH {
        objects.retain(object, count);
    }
    *objects.held.entry(graph).or_default().entry(object).or_default() += gained;
    Ok(())
}

fn release_for_graph(graph: Graph, object: Handle, count: u32) -> Result {
    let count = checked(object, count)?;
    ensure(graph != Graph::NULL)?;
    let mut books = books();
    let held = books.user_objects.held.get_mut(&graph).and_then(|held| held.get_mut(&object));
    if let Some(held) = held {
        *held = held.saturating_sub(count);
        drop(books);
        release(object, count);
    }
    Ok(())
}

pub fn install() {
    export!(hipUserObjectCreate, |sim, out, data, destructor, count, flags| {
        ensure(flags == NO_DESTRUCTOR_SYNC && !out.is_null())?;
        let destructor = destructor.ok_or(Status::INVALID_VALUE)?;
        let object = Object { destructor, data: data.address() as usize, references: checked_count(count)? };
        let handle = Handle(sim.runtime.new_handle());
        books().user_objects.by_handle.insert(handle, object);
        out.write(handle)
    });
    export!(hipUserObjectRetain, |_, object, count| {
        checked(object, count).map(|count| books().user_objects.retain(object, count))
    });
    export!(hipUserObjectRelease, |_, object, count| checked(object, count).map(|count| release(object, count)));
    export!(hipGraphRetainUserObject, retain_for_graph);
    export!(hipGraphReleaseUserObject, |_, graph, object, count| release_for_graph(graph, object, count));
}
