//! What this process will report: its totals, call sites, warnings and trace.
//!
//! The engine calls in here with its lock held, so nothing here calls the engine.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use memmap2::MmapMut;
use serde_json::{Value, json};

use super::config::CONFIG;
use super::output::{self, Output, complain};
use super::routes;
use crate::engine::{self, CopyOutcome, PagingEvent, paging};
use crate::plan::{Action, DeadUpload, Decision, Direction, Reason, SiteId, length};
use crate::report::stack::Stack;
use crate::report::{Accounts, Kept, Mode, Origin, Process, Report, Totals};

/// A smaller copy is put down to its immediate caller, which takes no walk of the stack.
const SMALLEST_WALKED: u64 = 4 << 10;

/// Where an intercepted call came from.
#[derive(Clone, Copy, Debug)]
pub struct Caller {
    pub return_address: u64,
    pub stack_pointer: u64,
    /// The return address may be in the runtime, whose table led here.
    pub is_runtime: bool,
}

#[derive(Debug, Default)]
pub struct Journal {
    output: Option<Output>,
    /// The totals again, in a file that outlasts any end of the process.
    live: Option<MmapMut>,
    totals: Totals,
    accounts: Accounts,
    warnings: Vec<String>,
    /// Why memory that was to be paged is on the host.
    unpaged: Vec<String>,
    violations: u64,
    /// Why the program's own copies are all forwarded, if they are.
    pub off: Option<String>,
    /// Why buffers are eager, if there are any and they are.
    pub eager: Option<String>,
    pub pooled_allocations: u64,
    /// Whether seconds come from stated costs.
    pub is_modelled: bool,
    /// When the process first came here, unless it is a forked child.
    since: Option<SystemTime>,
}

static JOURNAL: LazyLock<Mutex<Journal>> =
    LazyLock::new(|| Mutex::new(Journal { since: Some(SystemTime::now()), ..Journal::default() }));
static IS_WANTED: AtomicBool = AtomicBool::new(false);

/// After a panic nothing is skipped, so whatever state it left is good enough.
pub fn lock() -> MutexGuard<'static, Journal> {
    JOURNAL.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether anybody has asked for a report.
#[inline]
pub fn is_wanted() -> bool {
    IS_WANTED.load(Ordering::Relaxed)
}

/// Puts a message on standard error and into the report, once.
pub fn warn(text: &str) {
    lock().warn(text);
}

/// When a call began, if there is a trace to put it in.
#[inline]
pub fn trace_start() -> Option<Duration> {
    CONFIG.trace.is_some().then(output::now)
}

impl Journal {
    pub fn open(&mut self) {
        let with_totals = |output: Option<Output>| Ok((output.as_ref().map(Output::map_totals).transpose()?, output));
        match Output::open().and_then(with_totals) {
            Ok(opened) => (self.live, self.output) = opened,
            Err(error) => complain(&format!("there will be no report: {error}")),
        }
        IS_WANTED.store(self.output.is_some(), Ordering::Relaxed);
        self.save();
    }

    /// Whether it is that of the process which loaded the shim, and not of a forked child.
    pub fn is_original(&self) -> bool {
        self.since.is_some()
    }

    /// In a forked child: counts from zero, into files of its own.
    pub fn restart(&mut self) {
        let fresh = Self { off: self.off.take(), eager: self.eager.take(), ..Self::default() };
        // Dropping the output would flush the parent's events a second time.
        std::mem::forget(std::mem::replace(self, fresh).output);
    }

    /// Notes why copies are forwarded. The first reason is the one reported, and the command says it in its summary.
    pub fn note_off(&mut self, reason: &str) {
        if self.off.is_none() {
            self.off = Some(reason.to_owned());
            if CONFIG.mode != Mode::Off && CONFIG.run_dir.is_none() {
                complain(&format!("skipping is off: {reason}"));
            }
            self.save();
        }
    }

    fn warn(&mut self, text: &str) {
        if !self.warnings.iter().any(|known| known == text) {
            self.warnings.push(text.to_owned());
            complain(text);
            self.save();
        }
    }

    /// The site of a copy of `bytes` at `address` of the device, which the calling thread is making.
    pub fn site(&mut self, caller: Caller, call: &Arc<str>, direction: Direction, address: u64, bytes: u64) -> SiteId {
        let origin = Origin { call: call.clone(), direction, buffer: None };
        if bytes < SMALLEST_WALKED && !caller.is_runtime {
            return self
                .accounts
                .site_by_hint(origin, [caller.return_address, 0, 0], || Stack::caller(caller.return_address));
        }
        let walk = || Stack::capture_from(caller.return_address);
        if CONFIG.report.is_some() && bytes >= SMALLEST_WALKED {
            return self.accounts.site(origin, walk());
        }
        self.accounts.site_by_hint(origin, [caller.return_address, caller.stack_pointer, address], walk)
    }

    /// Counts one of the program's own copies, which began at `start` if it is to be traced.
    pub fn count_copy(
        &mut self,
        site: SiteId,
        call: &str,
        direction: Direction,
        outcome: &CopyOutcome,
        start: Option<Duration>,
    ) {
        let bytes_of = |action| -> u64 {
            let decisions = outcome.decisions.iter().filter(|decision| decision.reason.action() == action);
            decisions.map(|decision| length(&decision.bytes)).sum()
        };
        let skipped = bytes_of(Action::SkipCopy);
        let requested = bytes_of(Action::Copy) + skipped;
        let moved = if CONFIG.mode == Mode::Observe { requested } else { requested - skipped };
        self.totals.requested.add(direction, requested);
        self.totals.moved.add(direction, moved);
        self.totals.skipped.add(direction, skipped);
        self.totals.saved_seconds += outcome.saved_seconds;
        self.accounts.count(site, &outcome.decisions, moved, outcome.saved_seconds);
        self.publish_totals();
        let Some(start) = start else { return };
        let kept = outcome.decisions.iter().filter(|decision| decision.reason.action() == Action::Copy);
        let why: Vec<_> = kept.map(|decision| Kept::of(decision).why).collect();
        let suffix = match skipped {
            0 => "",
            _ if skipped == requested => " (skipped)",
            _ => " (in part)",
        };
        let args = json!({
            "direction": direction, "requested_bytes": requested, "moved_bytes": moved, "skipped_bytes": skipped, "kept": why,
        });
        self.trace(&format!("{call}{suffix}"), start, args);
        self.trace_totals();
    }

    fn count_transfer(&mut self, decision: &Decision) {
        let is_upload = matches!(decision.reason.action(), Action::Upload | Action::SkipUpload);
        let direction = if is_upload { Direction::Upload } else { Direction::Download };
        let bytes = length(&decision.bytes);
        let is_confirmed = matches!(decision.reason, Reason::UploadConfirmed | Reason::DownloadConfirmed);
        let moved = if is_confirmed { 0 } else { bytes };
        self.totals.buffers.moved.add(direction, moved);
        self.totals.buffers.confirmed.add(direction, bytes - moved);
        let call = decision.work.clone().unwrap_or_else(|| "the host".into());
        let origin = Origin { call: call.clone(), direction, buffer: decision.buffer.clone() };
        let site = if paging::is_serving_thread() {
            // The stack that would tell where is the faulting thread's.
            self.accounts.site_by_hint(origin, [0; 3], || Stack::EMPTY)
        } else if CONFIG.report.is_some() && bytes >= SMALLEST_WALKED {
            self.accounts.site(origin, Stack::capture())
        } else {
            let stack_pointer = std::ptr::from_ref(&bytes) as u64;
            self.accounts.site_by_hint(origin, [0, stack_pointer, 0], Stack::capture)
        };
        self.accounts.count(site, std::slice::from_ref(decision), moved, 0.0);
        self.publish_totals();
        if let Some(buffer) = decision.buffer.as_ref().filter(|_| CONFIG.trace.is_some()) {
            let args = json!({ "direction": direction, "bytes": bytes, "for": *call, "why": decision.reason.text() });
            self.trace(&format!("{} of {buffer}", decision.reason.action()), output::now(), args);
            self.trace_totals();
        }
    }

    /// Notes that `bytes` which were to be paged are ordinary managed memory.
    pub fn note_unpaged(&mut self, bytes: u64, reason: &str) {
        self.totals.managed.unpaged_bytes = self.totals.managed.unpaged_bytes.saturating_add(bytes);
        self.publish_totals();
        if !self.unpaged.iter().any(|known| known == reason) {
            self.unpaged.push(reason.to_owned());
            self.save();
        }
    }

    /// Notes that a kernel is being launched while there are `bytes` of managed memory that nobody asked to page.
    pub fn note_managed_on_host(&mut self, bytes: u64) {
        self.totals.managed.ordinary_bytes = self.totals.managed.ordinary_bytes.max(bytes);
        self.publish_totals();
    }

    fn count_paging(&mut self, event: PagingEvent<'_>) {
        match event {
            PagingEvent::Allocated(bytes) => self.totals.managed.paged_bytes += bytes,
            PagingEvent::Fault => self.totals.managed.faults += 1,
            PagingEvent::GivenBack { bytes, reason } => {
                self.note_unpaged(bytes, reason);
                self.trace("back to the host", output::now(), json!({ "bytes": bytes, "why": reason }));
            }
        }
        self.publish_totals();
    }

    /// Takes off the seconds that getting ready to compare has cost.
    pub fn charge_setup(&mut self, seconds: f64) {
        self.totals.saved_seconds -= seconds;
        self.publish_totals();
    }

    fn publish_totals(&mut self) {
        if let Some(live) = &mut self.live {
            live.copy_from_slice(bytemuck::bytes_of(&self.totals));
        }
    }

    /// Adds a slice that began at `start` and ends now to the trace.
    pub fn trace(&mut self, name: &str, start: Duration, args: Value) {
        if let Some(output) = &mut self.output {
            output.event(name, 'X', start, output::now() - start, args);
        }
    }

    fn trace_totals(&mut self) {
        let Totals { moved, skipped, buffers, .. } = self.totals;
        let bytes =
            json!({ "moved": moved.total(), "skipped": skipped.total(), "moved for buffers": buffers.moved.total() });
        if let Some(output) = &mut self.output {
            output.event("bytes", 'C', output::now(), Duration::ZERO, bytes);
        }
    }

    fn report(&self) -> Report {
        let process = Process {
            pid: std::process::id(),
            program: output::program(),
            attached: routes::attachment().into(),
            pass_through: self.off.clone(),
            pooled_allocations: self.pooled_allocations,
            ..Process::default()
        };
        let mut report = Report {
            mode: CONFIG.mode,
            modelled: self.is_modelled,
            pass_through: self.off.clone(),
            eager: self.eager.clone(),
            unpaged: self.unpaged.clone(),
            violations: self.violations,
            warnings: self.warnings.clone(),
            sites: self.accounts.sites(),
            processes: vec![process],
            ..Report::default()
        };
        report.set_totals(self.totals);
        report
    }

    pub fn save(&mut self) {
        let Some(mut output) = self.output.take() else { return };
        match output.save(&self.report()) {
            Ok(()) => self.output = Some(output),
            // The command has gone, and has taken its folder with it.
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {}
            Err(error) => complain(&format!("cannot write the report: {error}")),
        }
    }
}

/// Writes the final report.
pub fn close() {
    let mut journal = lock();
    journal.save();
    let output = journal.output.take();
    let since = journal.since;
    drop(journal);
    if let Some(Err(error)) = output.map(|mut output| output.deliver(since)) {
        complain(&format!("cannot write {error}"));
    }
}

/// The journal as the engine sees it.
#[derive(Debug)]
pub struct ForEngine;

impl engine::Journal for ForEngine {
    fn transfer(&self, decision: &Decision) {
        if is_wanted() {
            lock().count_transfer(decision);
        }
    }

    fn paging(&self, event: PagingEvent<'_>) {
        lock().count_paging(event);
    }

    fn dead_upload(&self, upload: &DeadUpload) {
        lock().accounts.count_dead_upload(upload);
    }

    fn warning(&self, text: &str) {
        if CONFIG.mode != Mode::Off {
            warn(text);
        }
    }

    fn violation(&self, text: &str) {
        let mut journal = lock();
        journal.violations += 1;
        journal.warn(text);
        journal.save();
    }
}
