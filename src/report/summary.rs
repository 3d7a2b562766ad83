//! The few lines that end a run.

use std::cmp::Reverse;
use std::fmt;
use std::time::Duration;

use super::names::short_name;
use super::{BufferTraffic, Kept, ManagedMemory, Mode, Report, Site};
use crate::code::Plain;
use crate::plan::Direction;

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
        let has_buffers = report.buffers != BufferTraffic::default();
        if report.requested.total() != 0 || !has_buffers {
            self.own_copies(f)?;
        }
        if has_buffers {
            self.buffers(f)?;
        }
        self.managed(f)?;
        if let Some(reason) = &report.pass_through {
            writeln!(f, "hipskip: skipping was off: {}", Plain(reason))?;
        }
        if let Some(reason) = &report.eager {
            writeln!(f, "hipskip: buffers were eager: {}", Plain(reason))?;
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

impl Summary<'_> {
    fn own_copies(self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let report = self.0;
        let Report { requested, skipped, .. } = *report;
        let up = Size(requested.h2d_bytes);
        let down = Size(requested.d2h_bytes);
        match report.mode {
            Mode::Plain if requested.total() == 0 => {
                write!(f, "hipskip: counted no copies; without the shim, only the simulator counts them")?
            }
            _ if requested.total() == 0 => write!(f, "hipskip: saw no copies by the program itself")?,
            Mode::Plain | Mode::Off => write!(f, "hipskip: {up} uploaded and {down} downloaded")?,
            Mode::Observe | Mode::Skip => write!(
                f,
                "hipskip: {} {} of {} ({}%): {} of {up} uploaded, {} of {down} downloaded",
                if report.mode == Mode::Skip { "skipped" } else { "would skip" },
                Size(skipped.total()),
                Size(requested.total()),
                u128::from(skipped.total()) * 100 / u128::from(requested.total()),
                Size(skipped.h2d_bytes),
                Size(skipped.d2h_bytes),
            )?,
        }
        match report.processes.len() {
            0 | 1 => writeln!(f)?,
            count => writeln!(f, ", in {count} processes")?,
        }
        if report.mode < Mode::Observe {
            return Ok(());
        }
        self.seconds(f)?;
        let own = report.sites.iter().filter(|site| site.buffer.is_none());
        own.take(SITES_SHOWN).try_for_each(|site| describe_copies(site, f))?;
        let overwritten = report.sites.iter().flat_map(|site| site.overwritten.iter().map(move |dead| (site, dead)));
        let Some((site, dead)) = overwritten.max_by_key(|(_, dead)| dead.bytes) else { return Ok(()) };
        writeln!(
            f,
            "  {site}: {} overwrote {} of its uploads unread",
            Plain(&short_name(&dead.kernel)),
            Size(dead.bytes)
        )
    }

    fn seconds(self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let report = self.0;
        let verb = match (report.mode, report.saved_seconds) {
            (_, 0.0) => return Ok(()),
            (Mode::Skip, 0.0..) => "saved",
            (Mode::Skip, _) => "cost",
            (_, 0.0..) => "would save",
            _ => "would cost",
        };
        let source = if report.modelled { "modelled" } else { "estimated from this run's copies" };
        writeln!(f, "hipskip: that {verb} {:.1?} ({source})", Duration::from_secs_f64(report.saved_seconds.abs()))
    }

    fn managed(self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ManagedMemory { paged_bytes, unpaged_bytes, ordinary_bytes, faults } = self.0.managed;
        if paged_bytes != 0 {
            writeln!(f, "hipskip: paged {} of managed memory; faults: {faults}", Size(paged_bytes))?;
        }
        if !self.0.unpaged.is_empty() {
            let reasons = self.0.unpaged.join("; ");
            writeln!(
                f,
                "hipskip: {} of managed memory was left on the host: {}",
                Size(unpaged_bytes),
                Plain(&reasons)
            )?;
        }
        if ordinary_bytes != 0 {
            writeln!(
                f,
                "hipskip: kernels ran with {} of managed memory, which lies on the host; try --managed",
                Size(ordinary_bytes)
            )?;
        }
        Ok(())
    }

    fn buffers(self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let BufferTraffic { moved, confirmed } = self.0.buffers;
        write!(f, "hipskip: buffers: {} uploaded and {} downloaded", Size(moved.h2d_bytes), Size(moved.d2h_bytes))?;
        match confirmed.total() {
            0 => writeln!(f)?,
            bytes => writeln!(f, "; {} more confirmed unchanged", Size(bytes))?,
        }
        let mut sites: Vec<_> = self.0.sites.iter().filter_map(|site| Some((site, site.buffer.as_ref()?))).collect();
        sites.sort_by_key(|(site, _)| Reverse(site.moved_bytes));
        for (site, buffer) in sites.into_iter().take(SITES_SHOWN) {
            write!(f, "  {site} {} {} of {}", verb(site), Size(site.moved_bytes), Plain(buffer))?;
            match site.kept.first() {
                Some(kept) => writeln!(f, ": {}", Plain(&in_short(kept)))?,
                None => writeln!(f)?,
            }
        }
        Ok(())
    }
}

fn verb(site: &Site) -> &'static str {
    if site.direction == Direction::Upload { "uploads" } else { "downloads" }
}

fn in_short(kept: &Kept) -> String {
    let kernel = kept.kernel.as_deref().unwrap_or_default();
    kept.why.replacen(kernel, &short_name(kernel), 1)
}

fn describe_copies(site: &Site, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    write!(f, "  {site} {} {}, {} redundant", verb(site), Size(site.requested_bytes), Size(site.skipped_bytes))?;
    match site.kept.first() {
        Some(kept) if site.skipped_bytes < site.requested_bytes / 10 * 9 => {
            writeln!(f, "; kept: {}", Plain(&in_short(kept)))
        }
        _ => writeln!(f),
    }
}
