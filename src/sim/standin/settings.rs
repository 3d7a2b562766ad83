//! The environment variables that set up the simulator.

use std::env;
use std::ffi::CString;
use std::str::FromStr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::major;
use crate::code::{Feature, Plain, Target};
use crate::hip::{Call, Status};
use crate::sim::machine::ARCHITECTURES;
use crate::sim::runtime::Options;

const DEFAULT_TARGET: &str = "gfx942";
const PATIENCE: Duration = Duration::from_millis(500);

pub struct Settings {
    pub target: Target,
    /// The devices that claim to share the host's memory, as an APU does.
    pub integrated: Vec<u32>,
    /// Whether every launch is waited for.
    pub launch_blocking: bool,
    failures: Vec<Failure>,
}

/// One entry of `HIPSKIP_SIM_FAIL`.
struct Failure {
    /// `None` stands for every function of the runtime's table.
    call: Option<Call>,
    first: u64,
    lasting: bool,
    status: Status,
    seen: AtomicU64,
}

fn variable(name: &str) -> Option<String> {
    env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}

pub fn is_set(name: &str) -> bool {
    variable(name).is_some_and(|value| value != "0")
}

fn number<T: FromStr + PartialOrd + ToString>(name: &str, least: T, most: T) -> Result<Option<T>, String> {
    let Some(text) = variable(name) else { return Ok(None) };
    let number = text.parse().ok().filter(|number| least <= *number && *number <= most);
    let range = [least, most].map(|end| end.to_string()).join(" to ");
    number.map(Some).ok_or_else(|| format!("{name}={}: expected a whole number from {range}", Plain(&text)))
}

/// A number of bytes, which may end in `K`, `M`, `G` or `T` for a power of 1,024.
fn size(name: &str, most: u64) -> Result<Option<u64>, String> {
    let Some(text) = variable(name) else { return Ok(None) };
    let size = parse_size::Config::new().with_binary().parse_size(&text).ok().filter(|size| (1..=most).contains(size));
    let expected = format!("expected a size from 1 to {}T, as in 4G", most >> 40);
    size.map(Some).ok_or_else(|| format!("{name}={}: {expected}", Plain(&text)))
}

/// The devices that a variable names. `0` and `1` mean none and all, so a list of one index ends in a comma.
fn devices(name: &str, count: u32) -> Result<Vec<u32>, String> {
    match variable(name).as_deref() {
        None | Some("0") => Ok(Vec::new()),
        Some("1") => Ok((0..count).collect()),
        Some(list) => {
            let index = |text: &str| text.parse().ok().filter(|index| *index < count);
            let expected = format!("expected 1 for all devices, or indexes below {count}, as in `0,`");
            let indexes: Option<Vec<u32>> = list.split_terminator(',').map(index).collect();
            indexes.ok_or_else(|| format!("{name}={}: {expected}", Plain(list)))
        }
    }
}

/// The largest asynchronous upload from pageable memory that does not wait.
fn staging_size() -> u64 {
    match major() {
        5 => 0,
        6 => 1 << 20,
        _ => 64 << 10,
    }
}

/// The device that `text` names, with the features that such a device has by default.
fn target(text: &str) -> Result<Target, String> {
    let simulated = |target: &Target| ARCHITECTURES.contains(&target.processor.to_string().as_str());
    let mut target: Target = text.parse().ok().filter(simulated).ok_or_else(|| {
        format!("HIPSKIP_SIM={}: expected one of {}, as in gfx942:xnack+", Plain(text), ARCHITECTURES.join(", "))
    })?;
    if target.processor.major == 9 {
        target.sramecc = if target.sramecc == Feature::Any { Feature::On } else { target.sramecc };
        target.xnack = if target.xnack == Feature::Any { Feature::Off } else { target.xnack };
    }
    Ok(target)
}

impl Failure {
    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.splitn(3, ':');
        let (name, count) = (fields.next()?, fields.next()?);
        let call = if name == "*" { None } else { Some(Call::from_export(&CString::new(name).ok()?)?) };
        let (first, lasting) = count.strip_suffix('+').map_or((count, false), |first| (first, true));
        let usual = if name.to_lowercase().contains("alloc") { Status::OUT_OF_MEMORY } else { Status::UNKNOWN };
        let status =
            fields.next().map_or(Some(usual), |code| Status::from_name(code).or(code.parse().ok().map(Status)))?;
        Some(Self { call, first: first.parse().ok().filter(|first| *first > 0)?, lasting, status, seen: 0.into() })
    }

    fn strikes(&self, call: Call) -> bool {
        self.call.map_or(call.table() == crate::hip::Table::Runtime, |own| own == call) && {
            let count = self.seen.fetch_add(1, Ordering::Relaxed) + 1;
            count == self.first || self.lasting && count > self.first
        }
    }
}

impl Settings {
    pub fn from_environment() -> Result<(Self, Options), String> {
        let target = target(variable("HIPSKIP_SIM").as_deref().unwrap_or(DEFAULT_TARGET))?;
        let mut options = Options { patience: Some(PATIENCE), ..Options::new(&target.processor.to_string()) };
        options.devices = number("HIPSKIP_SIM_DEVICES", 0, u64::BITS)?.unwrap_or(options.devices);
        options.capacity = size("HIPSKIP_SIM_MEMORY", 1 << 44)?.unwrap_or(options.capacity);
        options.staging_size = staging_size();
        let machine = &mut options.machine;
        machine.threads = number("HIPSKIP_SIM_THREADS", 1, 1024)?.unwrap_or(machine.threads);
        machine.instruction_limit = number("HIPSKIP_SIM_LIMIT", 1, u64::MAX)?.unwrap_or(machine.instruction_limit);

        let failure = |text: &str| {
            let expected = "expected FUNCTION:N[+][:ERROR], as in hipMemcpy:3:hipErrorOutOfMemory";
            Failure::parse(text).ok_or_else(|| format!("HIPSKIP_SIM_FAIL: `{}`: {expected}", Plain(text)))
        };
        let failures = variable("HIPSKIP_SIM_FAIL").unwrap_or_default();
        let failures = failures.split_terminator(',').map(failure).collect::<Result<_, _>>()?;
        let integrated = devices("HIPSKIP_SIM_INTEGRATED", options.devices)?;
        let launch_blocking = is_set("HIP_LAUNCH_BLOCKING");
        Ok((Self { target, integrated, launch_blocking, failures }, options))
    }

    /// Counts a call, and returns the error that it is to fail with instead of doing anything.
    pub fn injected(&self, call: Call) -> Option<Status> {
        self.failures
            .iter()
            .filter(|failure| failure.strikes(call))
            .fold(None, |first, next| first.or(Some(next.status)))
    }
}
