//! `hipskip install`, as users and packagers meet it.

use std::fs;
use std::path::Path;
use std::process::Command;

use object::read::elf::ElfFile64;
use object::{LittleEndian, elf};

use crate::support::{hipskip, prefix, succeed, texts};

fn soname(library: &Path) -> String {
    let bytes = fs::read(library).unwrap();
    let dynamic = ElfFile64::<LittleEndian>::parse(&*bytes).unwrap().elf_dynamic_table().unwrap();
    let entry = dynamic.iter().find(|entry| entry.tag == elf::DT_SONAME).unwrap();
    String::from_utf8(dynamic.string(entry).unwrap().to_vec()).unwrap()
}

#[test]
fn the_installed_command_runs_and_installs_over_itself() {
    let folder = tempfile::tempdir().unwrap();
    succeed(Command::new(prefix().join("bin/hipskip")).arg("install").arg(folder.path()));
    succeed(Command::new(folder.path().join("bin/hipskip")).arg("install").arg(folder.path()));
    for file in
        ["include/hipskip.hpp", "include/hipskip.f90", "lib/pkgconfig/hipskip.pc", "lib/hipskip/sim/libamdhip64.so"]
    {
        assert!(folder.path().join(file).is_file(), "{file}");
    }
    assert_eq!(soname(&folder.path().join("lib/libhipskip.so")), "libhipskip.so.0");
}

#[test]
fn a_staged_tree_can_be_moved_and_runs_from_its_own_libraries() {
    let folder = tempfile::tempdir().unwrap();
    let top = folder.path().canonicalize().unwrap();
    let mut install = hipskip();
    install.arg("install").arg(top.join("final")).args(["--libdir", "lib/x86_64-linux-gnu"]);
    succeed(install.env("DESTDIR", top.join("stage")));
    assert!(!top.join("final").exists());
    fs::rename(format!("{0}/stage{0}/final", top.display()), top.join("moved")).unwrap();

    let mut run = Command::new(top.join("moved/bin/hipskip"));
    run.args(["run", "--sim", "--", "cat", "/proc/self/maps"]).env("XDG_CACHE_HOME", top.join("cache"));
    let shim = top.join("moved/lib/x86_64-linux-gnu/libhipskip.so.0");
    assert!(succeed(&mut run).contains(shim.to_str().unwrap()));
    assert_eq!(fs::read_dir(top.join("cache/hipskip")).unwrap().count(), 0);
}

#[test]
fn pkg_config_gives_an_rpath_unless_told_not_to() {
    for (option, rpath) in [(None, true), (Some("--no-rpath"), false)] {
        let folder = tempfile::tempdir().unwrap();
        succeed(
            hipskip().arg("install").arg(folder.path()).arg("--libdir").arg(folder.path().join("lib64")).args(option),
        );
        let text = fs::read_to_string(folder.path().join("lib64/pkgconfig/hipskip.pc")).unwrap();
        assert_eq!(text.contains("-rpath"), rpath, "{text}");
        assert!(text.contains("/lib64\n") && !text.contains('@'), "{text}");
    }
}

#[test]
fn a_library_folder_outside_the_prefix_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    for libdir in [folder.path().join("elsewhere"), "../lib".into(), ".".into()] {
        let mut install = hipskip();
        let output = install.arg("install").arg(folder.path().join("prefix")).arg("--libdir").arg(libdir).output();
        assert!(texts(&output.unwrap()).1.contains("is not a folder inside"));
    }
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

#[test]
fn a_program_that_needs_the_name_without_a_number_gets_one_shim() {
    const SOURCE: &str = "int hipGetDeviceCount(int*); int main() { int n = 0; return hipGetDeviceCount(&n) || !n; }";
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("old.c"), SOURCE).unwrap();
    fs::write(folder.path().join("stub.c"), "int hipGetDeviceCount(int* n) { return 1; }").unwrap();
    let compile = |args: &[&str]| succeed(Command::new("cc").current_dir(&folder).args(args));
    compile(&["-shared", "-fPIC", "stub.c", "-Wl,-soname,libhipskip.so", "-o", "stub.so"]);
    let rpath = format!("-Wl,-rpath,{}/lib", prefix().display());
    let standins = prefix().join("lib/hipskip/sim");
    let runtime = standins.join("libamdhip64.so.6");
    compile(&["old.c", "-Wl,--no-as-needed", "stub.so", runtime.to_str().unwrap(), &rpath, "-o", "old"]);

    let program = folder.path().join("old");
    succeed(Command::new(&program).env("LD_LIBRARY_PATH", standins));
    // This command's shim is another file than the prefix's.
    succeed(hipskip().args(["run", "--sim", "--"]).arg(program));
}

#[test]
#[ignore = "needs CMake"]
fn cmake_accepts_only_versions_that_this_one_can_stand_for() {
    let folder = tempfile::tempdir().unwrap();
    let prefix = folder.path().join("prefix");
    succeed(hipskip().arg("install").arg(&prefix).args(["--libdir", "lib/deep"]));
    let own = env!("CARGO_PKG_VERSION");
    let accepted = ["", "0.1", &format!("{own} EXACT"), "0.0.1...99", &format!("0.1...{own}")].map(String::from);
    let refused = ["0.0.1", "99", &format!("0.0.1...<{own}")].map(String::from);
    for request in accepted.iter().chain(&refused) {
        let script = format!(
            "cmake_minimum_required(VERSION 3.21)\nproject(p NONE)\nfind_package(hipskip {request} REQUIRED)
             get_target_property(library hipskip::hipskip IMPORTED_LOCATION)
             get_target_property(headers hipskip::hipskip INTERFACE_INCLUDE_DIRECTORIES)
             file(SIZE ${{library}} size)\nfile(SIZE ${{headers}}/hipskip.h size)\n"
        );
        fs::write(folder.path().join("CMakeLists.txt"), script).unwrap();
        let mut cmake = Command::new("cmake");
        cmake.args(["-S.", "-Bbuild", &format!("-Dhipskip_DIR={}/lib/deep/cmake/hipskip", prefix.display())]);
        let output = cmake.current_dir(&folder).output().unwrap();
        assert_eq!(output.status.success(), accepted.contains(request), "{request}: {output:?}");
    }
}
