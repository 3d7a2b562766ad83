//! `hipskip inspect`. `INSTA_UPDATE=always` refreshes the stored texts.

#[path = "../code/craft.rs"]
mod craft;
mod libraries;
#[path = "../support/mod.rs"]
mod support;

use std::fs;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use support::{succeed, texts};

/// The command, run in the folder of the fixtures.
fn inspect(args: &[&str]) -> Command {
    let mut command = support::hipskip();
    command.current_dir(support::repository("integration/kernels/code")).arg("inspect").args(args);
    command.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
    command
}

fn parsed(args: &[&str]) -> Value {
    serde_json::from_str(&succeed(inspect(args).arg("--json"))).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn fixture(name: &str) -> Vec<u8> {
    fs::read(support::repository("integration/kernels/code").join(name)).unwrap()
}

/// The exit status, standard output and standard error, with `bytes` as the file.
fn inspect_bytes(bytes: &[u8], args: &[&str]) -> (Option<i32>, String, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("sample"), bytes).unwrap();
    let output = inspect(&["sample"]).args(args).current_dir(folder.path()).output().unwrap();
    let (stdout, stderr) = texts(&output);
    (output.status.code(), stdout, stderr)
}

#[test]
fn tables_match_the_stored_text() {
    let cases = [
        ("scale-v5.hsaco", ""),
        ("shapes.hsaco", "by_value"),
        ("shapes.hsaco", "through_table"),
        ("shapes.hsaco", "counts"),
        ("shapes-spirv.hipfb", "p"),
        ("opencl.bc", "qualifiers"),
        ("attributes.bc", "on_"),
        ("attributes.bc", "atomics"),
    ];
    let tables = cases.map(|(file, kernel)| succeed(&mut inspect(&[file, "--kernel", kernel]))).join("\n");
    insta::with_settings!({ prepend_module_to_snapshot => false, omit_expression => true }, {
        insta::assert_snapshot!("tables", tables);
    });
}

#[test]
fn json_has_the_documented_shape() {
    let all = parsed(&["scale-v5.hsaco"]);
    let object = &all["code_objects"][0];
    let kernel = &object["kernels"][0];
    assert_eq!((&object["target"], &kernel["name"]), (&json!("gfx1030"), &json!("_Z5scalePKfPfi")));
    let row = |arg: &Value| json!(["offset", "size", "kind", "access", "source"].map(|key| arg[key].clone()));
    let expected = [
        json!([0, 8, "global_buffer", "read_only", "metadata"]),
        json!([8, 8, "global_buffer", "write_only", "metadata"]),
        json!([16, 4, "by_value", "none", "analysis"]),
    ];
    assert_eq!(list(&kernel["args"]).iter().map(row).collect::<Vec<_>>(), expected);
    assert_eq!(
        json!([kernel["unknown_reads"], kernel["unknown_writes"], kernel["atomics"]]),
        json!([false, false, []])
    );

    let alone = parsed(&["scale-v5.hsaco", "--ignore-metadata"]);
    let first = &alone["code_objects"][0]["kernels"][0]["args"][0];
    assert_eq!(row(first), json!([0, 8, "global_buffer", "read_only", "analysis"]));
}

#[test]
fn json_shows_members_causes_and_atomics() {
    let kernel = |name| parsed(&["shapes.hsaco", "--kernel", name])["code_objects"][0]["kernels"][0].clone();
    let member = |offset, access| json!({"offset": offset, "access": access, "source": "analysis"});
    assert_eq!(kernel("by_value")["args"][1]["members"], json!([member(8, "read_only"), member(16, "write_only")]));
    assert!(kernel("through_table")["unknown_writes_cause"].as_str().unwrap().contains("_store_dword` at 0x"));
    let site = &kernel("counts")["atomics"][0];
    assert_eq!(json!([site["spaces"], site["checked"], site["path"]]), json!([["global"], false, "fast"]));
}

#[test]
fn arch_shows_what_a_device_runs() {
    let targets = |file, args: &[&str]| {
        let all = parsed(&[&[file], args].concat());
        list(&all["code_objects"]).iter().map(|object| object["target"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(targets("shapes.hipfb", &[]), "gfx1100 gfx942");
    assert_eq!(targets("scale-targets.hipfb", &["--arch", "gfx1100"]), "gfx1100");
    assert_eq!(targets("scale-targets.hipfb", &["--arch", "gfx1102"]), "gfx11-generic");
    assert_eq!(targets("scale-targets.hipfb", &["--arch", "gfx90a:xnack-"]), "gfx90a:xnack-");
    assert_eq!(targets("scale-targets.hipfb", &["--arch", "gfx90a"]), "gfx90a:xnack+ gfx90a:xnack-");
    assert_eq!(targets("shapes-spirv.hipfb", &["--arch", "gfx1201"]), "amdgcnspirv");
    assert_eq!(targets("shapes-spirv.hipfb", &["--arch", "amdgcnspirv"]), "amdgcnspirv");
}

#[test]
fn kernel_matches_either_form_of_the_name() {
    for text in ["scalePKf", "scale(float const*"] {
        assert_eq!(list(&parsed(&["scale-v5.hsaco", "--kernel", text])["code_objects"][0]["kernels"]).len(), 1);
    }
    assert_eq!(list(&parsed(&["shapes.hsaco", "--kernel", "through"])["code_objects"][0]["kernels"]).len(), 3);
}

#[test]
fn a_failure_names_the_file_and_the_cause_and_prints_nothing_else() {
    let shapes = fixture("shapes.hipfb");
    let cases: [(&[u8], &[&str], &str); 6] = [
        (&shapes[..500], &[], "truncated"),
        (b"#include <hip/hip_runtime.h>", &["--json"], "no AMD GPU code"),
        (&craft::bundle(&[]), &[], "no AMD GPU code"),
        (&shapes, &["--arch", "gfx1030", "--json"], "no code for gfx1030, only for gfx942, gfx1100"),
        (&shapes, &["--arch", "amdgcnspirv"], "no code for amdgcnspirv"),
        (&shapes, &["--kernel", "absent"], "no kernel's name contains `absent`"),
    ];
    for (bytes, args, cause) in cases {
        let (code, stdout, stderr) = inspect_bytes(bytes, args);
        assert_eq!((code, &*stdout), (Some(1), ""));
        assert!(stderr.starts_with(&format!("hipskip: sample: {cause}")), "{stderr}");
    }
    assert_eq!(inspect_bytes(&shapes, &["--arch", "sm_80"]).0, Some(2));
}

#[test]
fn several_files_make_one_document() {
    let all = parsed(&["scale-v5.hsaco", "shapes.hipfb"]);
    let files: Vec<_> = list(&all["code_objects"]).iter().map(|object| &object["file"]).collect();
    assert_eq!(files, ["scale-v5.hsaco", "shapes.hipfb", "shapes.hipfb"]);

    let tables = ["scale-v5.hsaco", "opencl.bc"].map(|file| succeed(&mut inspect(&[file])));
    assert_eq!(succeed(&mut inspect(&["scale-v5.hsaco", "opencl.bc"])), tables.join("\n"));
}

#[test]
fn an_unreadable_file_hides_no_other() {
    let output = inspect(&["absent", "scale-v5.hsaco", "scale.hip", "--json"]).output().unwrap();
    let (stdout, stderr) = texts(&output);
    assert_eq!(output.status.code(), Some(1));
    assert_eq!(list(&serde_json::from_str::<Value>(&stdout).unwrap()["code_objects"]).len(), 1);
    assert!(stderr.contains("absent: ") && stderr.contains("scale.hip: "), "{stderr}");
}

#[test]
fn a_search_fails_only_if_no_file_matches() {
    let search = |text| inspect(&["scale-v5.hsaco", "shapes.hsaco", "--kernel", text]).output().unwrap();
    let found = search("by_value");
    assert!(found.status.success() && found.stderr.is_empty(), "{found:?}");
    let missed = search("absent");
    assert_eq!(missed.status.code(), Some(1));
    assert_eq!(texts(&missed).1.matches("no kernel's name contains").count(), 2);
}

#[test]
fn a_package_is_to_be_unpacked_first() {
    let mut tar = Command::new("tar");
    let tar = tar.arg("-cC").arg(support::repository("integration/kernels/code")).arg("shapes.hsaco").output().unwrap();
    let gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()).finish().unwrap();
    let deb = b"!<arch>\ndebian-binary   0           0     0     100644  4         `\n2.0\n";
    let wheel = b"PK\x03\x04\x14\0\0\0\x08\0";
    for (bytes, command) in [(&tar.stdout[..], "tar -xf"), (&gzip, "gunzip"), (deb, "dpkg-deb -x"), (wheel, "unzip")] {
        let (code, _, stderr) = inspect_bytes(bytes, &[]);
        assert_eq!(code, Some(1));
        assert!(stderr.contains(&format!("unpack it first, with {command}")), "{stderr}");
    }
}

#[test]
fn a_damaged_entry_hides_no_other() {
    let (good, id) = (fixture("shapes.hsaco"), "hipv4-amdgcn-amd-amdhsa--gfx942");
    let file = [craft::bundle(&[(id, &good[..4000])]), craft::bundle(&[(id, &good)])].concat();
    let (code, stdout, stderr) = inspect_bytes(&file, &["--json"]);
    assert_eq!(list(&serde_json::from_str::<Value>(&stdout).unwrap()["code_objects"]).len(), 1);
    assert!(code == Some(1) && stderr.contains("truncated"), "{stderr}");
}

#[test]
fn hostile_names_stay_plain_text() {
    let name = "a\x1b]0;title\x07\n\"},\u{9b}2J\u{202e}é";
    let args = json!([{".offset": 0, ".size": 8, ".value_kind": "global_buffer", ".name": name, ".type_name": name}]);
    let file = craft::with_kernels(&fixture("shapes.hsaco"), &[craft::kernel(name, args)]);
    let broken = craft::with_kernels(&fixture("shapes.hsaco"), &[craft::kernel(name, json!(7))]);
    let (table, json, error) =
        (inspect_bytes(&file, &[]).1, inspect_bytes(&file, &["--json"]).1, inspect_bytes(&broken, &[]).2);
    for text in [&table, &json, &error] {
        assert!(text.contains('é') && text.chars().all(|c| matches!(c, ' '..='~' | '\n' | 'é')), "{text:?}");
    }
    assert!(table.contains("\\n\"},") && error.lines().count() == 1);
    assert_eq!(serde_json::from_str::<Value>(&json).unwrap()["code_objects"][0]["kernels"][0]["name"], name);
}

#[test]
fn colour_is_for_terminals_and_for_those_who_ask() {
    assert!(!succeed(&mut inspect(&["opencl.bc"])).contains('\x1b'));
    assert!(succeed(inspect(&["opencl.bc"]).env("CLICOLOR_FORCE", "1")).contains('\x1b'));
    assert!(!succeed(inspect(&["opencl.bc", "--json"]).env("CLICOLOR_FORCE", "1")).contains('\x1b'));
    assert!(succeed(&mut inspect(&["--help"])).contains("Examples:"));
}

#[test]
fn a_closed_pipe_ends_it_quietly_and_a_full_disk_does_not() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(texts(&inspect(&["shapes.hipfb"]).stdout(writer).output().unwrap()).1, "");
    let full = inspect(&["shapes.hipfb"]).stdout(fs::File::create("/dev/full").unwrap()).output().unwrap();
    assert!(full.status.code() == Some(1) && texts(&full).1.contains("cannot write"));
}

#[test]
fn a_pipe_can_be_inspected() {
    let mut cat = Command::new("cat");
    let mut cat =
        cat.arg(support::repository("integration/kernels/code/scale-v5.hsaco")).stdout(Stdio::piped()).spawn().unwrap();
    assert!(succeed(inspect(&["/dev/stdin"]).stdin(cat.stdout.take().unwrap())).contains("scale(float const*"));
    assert!(cat.wait().unwrap().success());
}

#[test]
fn huge_input_is_refused_under_a_memory_cap() {
    // An entry that is said to be 3 GiB, and starts well.
    let mut plain = craft::bundle(&[("hipv4-amdgcn-amd-amdhsa--gfx942", &fixture("shapes.hsaco"))]);
    plain[94..102].copy_from_slice(&(3u64 << 30).to_le_bytes());
    let mut bomb = craft::compress(&plain, 3, 1);
    bomb[16..24].copy_from_slice(&(4u64 << 30).to_le_bytes());
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bomb).unwrap();
    for (path, cause) in [(file.path(), "out of memory"), ("/dev/zero".as_ref(), "no AMD GPU code")] {
        let mut capped = Command::new("sh");
        capped.args(["-c", "ulimit -v 1000000 && exec \"$@\"", "sh", env!("CARGO_BIN_EXE_hipskip"), "inspect"]);
        let output = capped.arg(path).env("RAYON_NUM_THREADS", "2").output().unwrap();
        assert!(output.status.code() == Some(1) && texts(&output).1.contains(cause), "{output:?}");
    }
}

#[test]
fn rewrite_writes_a_copy_and_never_the_input() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name).to_str().unwrap().to_owned();
    succeed(&mut inspect(&["shapes.hsaco", "--rewrite", &path("same")]));
    assert_eq!(fs::read(path("same")).unwrap(), fixture("shapes.hsaco"), "nothing in it needs a check");
    succeed(&mut inspect(&["shapes.hipfb", "--rewrite", &path("")]));
    assert_eq!(parsed(&[&path("1-gfx942.hsaco")])["code_objects"][0]["target"], "gfx942");

    let refusal = |name| inspect_bytes(&fixture(name), &["--rewrite", "sample"]).2;
    assert!(refusal("shapes.hsaco").contains("would overwrite the input"));
    assert!(refusal("shapes.hipfb").contains("it has 2 code objects"));
    assert!(refusal("opencl.spv").contains("only machine code"));
}

#[test]
fn a_rewritten_object_needs_no_further_check() {
    let output = tempfile::NamedTempFile::new().unwrap();
    let output = output.path().to_str().unwrap();
    let checked = |args: &[&str]| {
        let all = parsed(args);
        let sites = list(&all["code_objects"][0]["kernels"]).iter().flat_map(|kernel| list(&kernel["atomics"]));
        sites.filter(|site| site["checked"] == true).count()
    };
    assert!(checked(&["../atomics/calls-19.hipfb", "--arch", "gfx942", "--rewrite", output]) > 0);
    assert_eq!(checked(&[output]), 0);
}

#[test]
fn a_target_with_no_decoder_is_named() {
    let mut object = fixture("shapes.hsaco");
    object[48] = 0x50;
    let (status, stdout, stderr) = inspect_bytes(&object, &["--rewrite", "copy"]);
    assert_eq!(status, Some(0));
    assert!(stdout.contains("unknown writes: there is no decoder for gfx1310"), "{stdout}");
    assert!(stderr.contains("warning: sample: there is no decoder for gfx1310, so the atomics"), "{stderr}");
}
