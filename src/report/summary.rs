//! The few lines that end a run.

use std::fmt;

use super::site::without_parameters;
use super::{Direction, Mode, Report, Site};
use crate::code::Plain;

const SITES_SHOWN: usize = 3;

/// Displays a number of bytes in binary units.
#[derive(Clone, Copy, Debug)]
pub struct Size(pub u64);

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.checked_ilog(1024).unwrap_or(0).min(4) {
            0 => write!(f, "{} B", self.0),
            power => {
                let unit = ["KiB", "MiB", "GiB", "TiB"][power as usize - 1];
                write!(f, "{:.1} {unit}", self.0 as f64 / 1024f64.powi(power as i32))
            }
        }
    }
}

/// Displays a [`Report`] in a few lines.
#[derive(Clone, Copy, Debug)]
pub struct Summary<'a>(pub(super) &'a Report);

impl fmt::Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let report = self.0;
        let (requested, skipped) = (report.requested, report.skipped);
        let (up, down) = (Size(requested.h2d_bytes), Size(requested.d2h_bytes));
        match report.mode {
            _ if requested.total() == 0 => write!(f, "hipskip: saw no copies by the program itself")?,
            Mode::Plain | Mode::Off => write!(f, "hipskip: {up} uploaded and {down} downloaded")?,
            Mode::Observe | Mode::Skip => write!(
                f,
                "hipskip: {} {} of {} ({}%): {} of {up} uploaded, {} of {down} downloaded",
                if report.mode == Mode::Skip { "skipped" } else { "would skip" },
                Size(skipped.total()),
                Size(requested.total()),
                u128::from(skipped.total()) * 100 / u128::from(requested.total().max(1)),
                Size(skipped.h2d_bytes),
                Size(skipped.d2h_bytes),
            )?,
        }
        match report.processes.len() {
            0 | 1 => writeln!(f)?,
            count => writeln!(f, ", in {count} processes")?,
        }
        if report.mode >= Mode::Observe {
            report.sites.iter().take(SITES_SHOWN).try_for_each(|site| describe(site, f))?;
        }
        let overwritten = report.sites.iter().flat_map(|site| site.overwritten.iter().map(move |dead| (site, dead)));
        if let Some((site, dead)) = overwritten.max_by_key(|(_, dead)| dead.bytes) {
            let kernel = Plain(without_parameters(&dead.kernel));
            writeln!(f, "  {site}: {kernel} overwrote {} of its uploads unread", Size(dead.bytes))?;
        }
        if let Some(reason) = &report.pass_through {
            writeln!(f, "hipskip: skipping was off: {}", Plain(reason))?;
        }
        if let Some(first) = report.faults.first() {
            writeln!(f, "hipskip: the run fails: {}", Plain(first))?;
        }
        match report.violations {
            0 => Ok(()),
            1 => writeln!(f, "hipskip: verification found 1 violation"),
            count => writeln!(f, "hipskip: verification found {count} violations"),
        }
    }
}

fn describe(site: &Site, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let verb = if site.direction == Direction::Upload { "uploads" } else { "downloads" };
    write!(f, "  {site} {verb} {}, {} redundant", Size(site.requested_bytes), Size(site.skipped_bytes))?;
    match site.kept.first() {
        Some(kept) if site.skipped_bytes < site.requested_bytes / 10 * 9 => {
            let kernel = kept.kernel.as_deref().unwrap_or_default();
            writeln!(f, "; kept: {}", Plain(&kept.why.replacen(kernel, without_parameters(kernel), 1)))
        }
        _ => writeln!(f),
    }
}
