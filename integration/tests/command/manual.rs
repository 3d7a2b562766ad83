//! The tutorial and the porting guide, followed step by step in a copy of `examples/tutorial`.
//!
//! A `console` block's commands are run, and have to print the lines after them, in which `...` stands for any text. A
//! `diff FILE` block is applied to that file.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;
use std::{env, fs};

use regex::Regex;

use crate::support::{repository, succeed, toolchain};

fn apply(diff: &str, file: &Path) {
    let side = |dropped: char| -> String {
        diff.lines()
            .filter(|line| !line.starts_with(dropped))
            .map(|line| format!("{}\n", line.get(1..).unwrap_or("")))
            .collect()
    };
    let text = fs::read_to_string(file).unwrap();
    assert_eq!(text.matches(&side('+')).count(), 1, "{diff}");
    fs::write(file, text.replace(&side('+'), &side('-'))).unwrap();
}

fn run(session: &str, folder: &Path) {
    for step in session.split("$ ").skip(1) {
        let (command, expected) = step.split_once('\n').unwrap();
        let mut shell = Command::new("bash");
        shell.args(["-c", &format!("exec 2>&1; {command}")]).current_dir(folder).env("XDG_CACHE_HOME", folder);
        let printed =
            succeed(shell.env("PATH", format!("{}:{}", folder.join("bin").display(), env::var("PATH").unwrap())));
        let pattern = Regex::new(&format!("^{}$", regex::escape(expected).replace(r"\.\.\.", ".*"))).unwrap();
        assert!(pattern.is_match(&printed), "`{command}` printed\n{printed}instead of\n{expected}");
    }
}

fn follow(page: &str) {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    succeed(Command::new("cp").arg("-r").arg(repository("examples/tutorial/.")).arg(folder));
    fs::create_dir(folder.join("bin")).unwrap();
    symlink(env!("CARGO_BIN_EXE_hipskip"), folder.join("bin/hipskip")).unwrap();
    symlink(toolchain("bin/hipcc-22"), folder.join("bin/hipcc")).unwrap();
    let mut sessions = 0;
    for block in fs::read_to_string(repository(page)).unwrap().split("```").skip(1).step_by(2) {
        let (kind, text) = block.split_once('\n').unwrap();
        if let Some(file) = kind.strip_prefix("diff ") {
            apply(text, &folder.join(file));
        } else if kind == "console" {
            run(text, folder);
            sessions += 1;
        }
    }
    assert!(sessions > 0, "{page} has no commands");
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn the_tutorial_prints_what_it_shows() {
    follow("docs/tutorial.md");
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn the_porting_guide_prints_what_it_shows() {
    follow("docs/porting.md");
}
