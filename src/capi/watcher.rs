//! Tells the contexts of the work that the shim sees.

use std::borrow::Cow;

use parking_lot::Mutex;

use super::devices::{self, Device, Mode, Relaxed};
use super::error::{Result, publish};
use super::unreported;
use crate::hip::{self, Status};
use crate::launch::{self, Context, ForeignKernel, Grid, Stream};
use crate::plan::Use;
use crate::shim::{Does, Observer, Work};

#[derive(Debug)]
pub(super) struct Watcher;

impl Observer for Watcher {
    fn work(&self, work: &Work<'_>, forward: &mut dyn FnMut() -> Status) -> Status {
        let kernel = match &work.does {
            // A context knows only whole workgroups.
            Does::Launch { slot, object, kernel, launch } if launch.partial == [0; 3] => {
                Some(slot.get_or_init(|| ForeignKernel::new(object, *kernel).expect("the shim found it there")))
            }
            _ => None,
        };
        let report: Report<'_> = &|context, stream, submit| match (&work.does, &kernel) {
            (Does::Launch { launch, .. }, Some(kernel)) => {
                let grid = Grid { blocks: launch.grid, block: launch.block, shared_bytes: 0 };
                context.foreign_launch(stream, kernel, grid, launch.args, submit)
            }
            (Does::Ranges(ranges), _) => context.foreign_work(stream, work.name, ranges, Use::empty(), submit),
            _ => context.foreign_work(stream, work.name, &[], Use::READ | Use::WRITE, submit),
        };
        let mut relaxed = Relaxed::enter();
        let mut forward = || {
            relaxed.leave();
            forward()
        };
        let (devices, own) = (devices::all(), work.stream.zip(devices::index_of(work.stream)));
        // Contexts are not locked during a copy, which may block.
        let _turn = (devices.len() > 1 && !matches!(work.does, Does::Ranges(_))).then(|| NESTING.lock());
        tell(&devices, own, report, &mut forward).unwrap_or_else(|cause| {
            publish(&cause);
            unreported::add(&format!("{} was refused", work.name), &cause);
            cause.status
        })
    }

    fn refusal_reported(&self) {
        unreported::clear();
    }

    fn graphs(&self, active: bool) {
        change_mode(|mode| mode.graphs = active);
    }

    fn unseen(&self, reason: &str) {
        change_mode(|mode| mode.unseen = Some(reason.to_owned()));
    }

    fn stream_destroyed(&self, stream: hip::Stream) {
        let _relaxed = Relaxed::enter();
        devices::all().iter().for_each(|device| device.streams.forget(stream));
    }

    fn device_reset(&self) {
        devices::reset_current();
    }
}

fn change_mode(change: impl FnOnce(&mut Mode)) {
    if let Err(cause) = devices::change_mode(change) {
        unreported::add("the buffers could not be made eager", &cause);
    }
}

/// Held while several contexts are locked at once, so that their order does not matter.
pub(super) static NESTING: Mutex<()> = Mutex::new(());

/// Reports one piece of work to one context, around what queues it.
pub(super) type Report<'a> = &'a dyn Fn(&Context, &Stream, &mut dyn FnMut() -> Status) -> launch::Result<Status>;

/// Reports work to each of `devices`, since it may touch the buffers of any. `own` is its stream and that stream's
/// device; to the others it is work on an unknown stream.
pub(super) fn tell(
    devices: &[&Device],
    own: Option<(hip::Stream, i32)>,
    report: Report<'_>,
    submit: &mut dyn FnMut() -> Status,
) -> Result<Status> {
    let Some((device, rest)) = devices.split_first() else { return Ok(submit()) };
    let stream = &*match own.filter(|(_, index)| *index == device.index) {
        // SAFETY: the stream is this device's, and the shim reports no captured work.
        Some((raw, _)) => unsafe { device.streams.get(raw) },
        None => Cow::Owned(device.context.unknown_stream()),
    };
    if rest.is_empty() {
        return Ok(report(&device.context, stream, submit)?);
    }
    let mut refusal = None;
    let mut inner = || tell(rest, own, report, submit).unwrap_or_else(|cause| refusal.insert(cause).status);
    let status = report(&device.context, stream, &mut inner)?;
    refusal.map_or(Ok(status), Err)
}
