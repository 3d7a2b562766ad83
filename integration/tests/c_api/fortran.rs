//! A program on the Fortran module.

use std::fs;
use std::process::Command;

use crate::support::{prefix, repository, succeed, texts};
use crate::{SETTINGS, flags, on_sim, scratch};

#[test]
#[ignore = "needs the HIP toolchain"]
fn a_fortran_program_mirrors_its_arrays() {
    let folder = scratch("fortran");
    fs::create_dir_all(&folder).unwrap();
    let launcher = repository("integration/tests/c_api/launcher.c");
    succeed(Command::new("cc").current_dir(&folder).arg("-c").arg(launcher).args(flags()));
    let mut gfortran = Command::new("gfortran");
    gfortran.current_dir(&folder).args(["-std=f2018", "-O2", "-fcheck=all,no-array-temps", "-o", "arrays"]);
    gfortran.arg(prefix().join("include/hipskip.f90")).arg(repository("integration/tests/c_api/arrays.f90"));
    succeed(gfortran.arg("launcher.o").args(flags()).arg(prefix().join("lib/hipskip/sim/libamdhip64.so.6")));

    let program = folder.join("arrays");
    for settings in SETTINGS {
        assert_eq!(succeed(on_sim(&program, "gfx942").envs(settings.iter().copied())), "passed\n");
    }
    let stopped = on_sim(&program, "gfx942").arg("mistake").output().unwrap();
    assert!(!stopped.status.success() && texts(&stopped).1.contains("hipskip: the buffer is null"), "{stopped:?}");
}

#[test]
fn the_module_has_the_constants_of_the_header() {
    let header = fs::read_to_string(repository("integration/include/hipskip.h")).unwrap();
    let module = fs::read_to_string(repository("integration/include/hipskip.f90")).unwrap();
    let lines = || header.lines().map(str::trim);
    let statuses = lines().filter(|line| line.starts_with("HIPSKIP_STATUS_")).enumerate();
    let statuses = statuses.map(|(value, name)| format!("{} = {value}", name.trim_end_matches(',')));
    let defined = lines().filter_map(|line| line.strip_prefix("#define ")?.split_once(' '));
    let accesses = defined.filter(|(name, _)| *name != "HIPSKIP_POINTER");
    let constants: Vec<_> = statuses.chain(accesses.map(|(name, value)| format!("{name} = {value}"))).collect();
    assert!(constants.len() >= 14);
    for constant in constants {
        assert!(module.contains(&constant), "hipskip.f90 lacks {constant}");
    }
}
