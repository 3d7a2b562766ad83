//! The progress line of a long inspection.

use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

/// A quick inspection shows no line at all.
const DELAY: Duration = Duration::from_millis(400);

/// Draws on standard error, and only if that is a terminal.
pub(super) struct Progress {
    bar: ProgressBar,
    kernels: AtomicUsize,
    shown: Once,
}

impl Progress {
    pub fn new(bundles: usize) -> Self {
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len} bundles, {msg} kernels, {elapsed}");
        let bar = ProgressBar::with_draw_target(Some(bundles as u64), ProgressDrawTarget::hidden())
            .with_style(style.expect("the template is valid"))
            .with_finish(ProgressFinish::AndClear);
        Self { bar, kernels: AtomicUsize::new(0), shown: Once::new() }
    }

    pub fn bundle_done(&self) {
        self.bar.inc(1);
    }

    pub fn kernel_done(&self) {
        let kernels = self.kernels.fetch_add(1, Relaxed) + 1;
        if self.bar.elapsed() > DELAY {
            self.shown.call_once(|| self.bar.set_draw_target(ProgressDrawTarget::stderr()));
            self.bar.set_message(kernels.to_string());
        }
    }

    /// Takes the line away while `print` runs.
    pub fn suspend<T>(&self, print: impl FnOnce() -> T) -> T {
        self.bar.suspend(print)
    }
}
