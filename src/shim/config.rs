//! The options, from the environment.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, fs};

use crate::report::Mode;

/// How many ranks share this node, as each launcher says it.
const LOCAL_RANKS: [&str; 3] = ["OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_NTASKS_PER_NODE"];

#[derive(Debug)]
pub struct Config {
    pub mode: Mode,
    pub verify: bool,
    pub report: Option<PathBuf>,
    pub trace: Option<PathBuf>,
    /// Where `hipskip run` gathers the files of all processes. It then writes `report` and `trace` itself.
    pub run_dir: Option<PathBuf>,
    /// The cap on shadow memory, if the user set one.
    shadow_limit: Option<u64>,
    /// Settings that make no sense. Any of them turns skipping off.
    pub mistakes: Vec<String>,
}

pub static CONFIG: LazyLock<Config> = LazyLock::new(Config::read);

impl Config {
    fn read() -> Self {
        let mut mistakes = Vec::new();
        let modes = |text: &str| match text {
            "skip" => Some(Mode::Skip),
            "observe" => Some(Mode::Observe),
            "off" => Some(Mode::Off),
            _ => None,
        };
        let switch = |text: &str| ["0", "1"].contains(&text).then(|| text == "1");
        Self {
            mode: setting("HIPSKIP_MODE", "skip, observe or off", modes, &mut mistakes).unwrap_or(Mode::Skip),
            verify: setting("HIPSKIP_VERIFY", "0 or 1", switch, &mut mistakes).unwrap_or(false),
            shadow_limit: setting("HIPSKIP_SHADOW_LIMIT", "a size such as 512M or 4G", parse_size, &mut mistakes),
            report: path("HIPSKIP_REPORT"),
            trace: path("HIPSKIP_TRACE"),
            run_dir: path("HIPSKIP_RUN_DIR"),
            mistakes,
        }
    }

    /// Whether to analyse every launch, so that the report can explain copies that never repeat too.
    pub fn explains_everything(&self) -> bool {
        self.mode == Mode::Observe || (self.mode == Mode::Skip && self.report.is_some())
    }

    /// By default an eighth of the memory that the node's ranks share.
    pub fn shadow_limit(&self) -> u64 {
        self.shadow_limit.unwrap_or_else(|| {
            let ranks = LOCAL_RANKS.iter().find_map(|name| env::var(name).ok()?.parse::<u64>().ok());
            host_memory() / 8 / ranks.unwrap_or(1).max(1)
        })
    }
}

fn setting<T>(name: &str, expected: &str, parse: fn(&str) -> Option<T>, mistakes: &mut Vec<String>) -> Option<T> {
    let text = env::var_os(name).filter(|text| !text.is_empty())?;
    let value = text.to_str().and_then(parse);
    if value.is_none() {
        mistakes.push(format!("{name} is {text:?}, but should be {expected}"));
    }
    value
}

/// Made absolute, since the program may change its directory.
fn path(name: &str) -> Option<PathBuf> {
    std::path::absolute(env::var_os(name)?).ok()
}

fn parse_size(text: &str) -> Option<u64> {
    let (digits, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let power = ["", "K", "M", "G", "T"].iter().position(|known| unit.eq_ignore_ascii_case(known))?;
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}

/// The node's memory, or the tightest limit of the control groups that this process is in.
fn host_memory() -> u64 {
    // SAFETY: `sysconf` has no preconditions.
    let physical = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) * libc::sysconf(libc::_SC_PAGESIZE) }.cast_unsigned();
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let group = PathBuf::from(groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default());
    let limit = |group| fs::read_to_string(PathBuf::from("/sys/fs/cgroup").join(group).join("memory.max")).ok();
    group.ancestors().filter_map(|group| limit(group)?.trim().parse().ok()).fold(physical, u64::min)
}
