//! What was moved and waited for, and why.

use std::ffi::c_char;

use super::devices;
use super::error::{Code, Result, Text, answer, keep, put};
use crate::plan::Action;

/// Totals over the mirrored buffers of one device. A copy counts as skipped if a program that copies each buffer whole
/// around each launch would have made it.
#[repr(C)]
#[derive(Debug)]
pub struct Statistics {
    /// Launches, and other work on the buffers.
    pub launches: u64,
    pub uploaded_bytes: u64,
    pub downloaded_bytes: u64,
    pub skipped_upload_bytes: u64,
    pub skipped_download_bytes: u64,
    pub waits: u64,
    pub skipped_waits: u64,
}

/// Gives the totals of the current device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_get_statistics(statistics: *mut Statistics) -> Code {
    answer(|| {
        let (device, _session) = devices::current()?;
        let stats = device.context.stats();
        let totals = Statistics {
            launches: stats.launches,
            uploaded_bytes: stats.uploaded_bytes(),
            downloaded_bytes: stats.downloaded_bytes(),
            skipped_upload_bytes: stats.total(Action::SkipUpload).bytes,
            skipped_download_bytes: stats.total(Action::SkipDownload).bytes,
            waits: stats.total(Action::Wait).count,
            skipped_waits: stats.total(Action::SkipWait).count,
        };
        // SAFETY: the header's promise.
        unsafe { put(statistics, totals, "the place for the statistics") }
    })
}

/// Gives a table of the current device's copies and waits, made and skipped, by reason. The text is valid until this
/// thread next asks for reasons or decisions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_get_reasons(text: *mut *const c_char) -> Code {
    let table = || {
        let (device, session) = devices::current()?;
        let stats = device.context.stats();
        let eager = session.engine.unseen().map(|why| format!("Buffers are eager: {why}\n"));
        Ok(format!("{stats}\n{}", eager.unwrap_or_default()))
    };
    // SAFETY: the header's promise.
    unsafe { give(text, table) }
}

/// Gives the current device's latest decisions, a line each with buffer, bytes, kernel and reason. The text is valid as
/// long as that of `hipskip_get_reasons`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hipskip_get_decisions(text: *mut *const c_char) -> Code {
    let lines = || {
        let (device, _session) = devices::current()?;
        Ok(device.context.decisions().iter().map(|line| format!("{line}\n")).collect())
    };
    // SAFETY: the header's promise.
    unsafe { give(text, lines) }
}

/// # Safety
/// `out` is null or can be written.
unsafe fn give(out: *mut *const c_char, text: impl FnOnce() -> Result<String>) -> Code {
    thread_local!(static TEXT: Text = Text::default());
    // SAFETY: the caller's promise.
    answer(|| unsafe { put(out, keep(&TEXT, &text()?), "the place for the text") })
}
