//! The options, from the environment.

use std::env;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::report::Mode;

#[derive(Debug)]
pub struct Config {
    pub mode: Mode,
    pub verify: bool,
    pub states_costs: bool,
    /// Whether `hipMallocManaged` gives paged memory.
    pub managed: bool,
    pub report: Option<PathBuf>,
    pub trace: Option<PathBuf>,
    /// Where `hipskip run` gathers the files of all processes. It then writes `report` and `trace` itself.
    pub run_dir: Option<PathBuf>,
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
        let is_stated = |text: &str| ["measured", "stated"].contains(&text).then(|| text == "stated");
        Self {
            mode: setting("HIPSKIP_MODE", "skip, observe or off", modes, &mut mistakes).unwrap_or(Mode::Skip),
            verify: setting("HIPSKIP_VERIFY", "0 or 1", switch, &mut mistakes).unwrap_or(false),
            states_costs: setting("HIPSKIP_COSTS", "measured or stated", is_stated, &mut mistakes).unwrap_or(false),
            managed: setting("HIPSKIP_MANAGED", "0 or 1", switch, &mut mistakes).unwrap_or(false),
            report: path("HIPSKIP_REPORT"),
            trace: path("HIPSKIP_TRACE"),
            run_dir: path("HIPSKIP_RUN_DIR"),
            mistakes,
        }
    }

    /// Whether to analyse every launch, so that the report can say which kernel wrote the bytes of a copy.
    pub fn explains_everything(&self) -> bool {
        self.mode == Mode::Observe || (self.mode == Mode::Skip && self.report.is_some())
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
