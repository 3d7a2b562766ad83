//! Debian's ROCm libraries, beside `llvm-readelf --notes`. `HIPSKIP_ALL_TARGETS=1` checks every target of rocSPARSE.

use std::collections::HashMap;
use std::process::Command;

use hipskip::code::Container;
use serde_json::Value;

use crate::support::succeed;
use crate::{list, parsed};

type Keys<'a> = HashMap<&'a str, &'a str>;

/// The keys of each kernel and of its arguments, from the YAML that `llvm-readelf` prints.
fn kernels(yaml: &str) -> Vec<(Keys<'_>, Vec<Keys<'_>>)> {
    let mut kernels: Vec<(Keys<'_>, Vec<Keys<'_>>)> = Vec::new();
    for line in yaml.lines() {
        let Some((indent, entry)) = line.split_once('.').filter(|(indent, _)| indent.starts_with("  ")) else {
            continue;
        };
        match indent {
            "  - " => kernels.push(Default::default()),
            "      - " => kernels.last_mut().unwrap().1.push(Keys::new()),
            _ => {}
        }
        let (Some((own, args)), Some((key, value))) = (kernels.last_mut(), entry.split_once(':')) else { continue };
        let keys = if indent.len() == 4 { own } else { args.last_mut().unwrap() };
        keys.insert(key, value.trim().trim_matches('\''));
    }
    kernels
}

fn compare(shown: &Value, keys: &Keys<'_>) {
    let text = |value: &Value| value.as_str().map_or(value.to_string(), str::to_owned);
    assert_eq!(
        ["offset", "size", "kind"].map(|key| text(&shown[key])),
        ["offset", "size", "value_kind"].map(|key| keys[key])
    );
    assert_eq!(shown["address_space"].as_str(), keys.get("address_space").copied());
    let proved = keys.get("actual_access").or(keys.get("access")).filter(|_| keys["value_kind"] == "global_buffer");
    assert_eq!(shown["proved"]["access"].as_str(), proved.copied(), "{shown}");
    if let Some(&proved) = proved {
        // The code may show that a pointer is not used at all.
        assert!(shown["access"] == proved || shown["access"] == "none", "{shown}");
    }
}

/// Returns the number of arguments compared.
fn agrees_with_readelf(library: &str, arch: Option<&str>) -> usize {
    let path = format!("/usr/lib/x86_64-linux-gnu/{library}");
    let container = Container::open(&path).unwrap();
    let (entries, shown) = match arch {
        Some(arch) => (container.select(&arch.parse().unwrap()).unwrap(), parsed(&[&path, "--arch", arch])),
        None => (container.bundles().iter().flat_map(|bundle| bundle.entries().unwrap()).collect(), parsed(&[&path])),
    };
    assert_eq!(entries.len(), list(&shown["code_objects"]).len());
    let (file, mut count) = (tempfile::NamedTempFile::new().unwrap(), 0);
    for (entry, object) in entries.iter().zip(list(&shown["code_objects"])) {
        std::fs::write(&file, &entry.bytes).unwrap();
        let yaml = succeed(Command::new("llvm-readelf-19").arg("--notes").arg(file.path()));
        assert!(yaml.contains(&format!("amdgcn-amd-amdhsa--{}", object["target"].as_str().unwrap())));
        let expected = kernels(&yaml);
        assert_eq!(list(&object["kernels"]).len(), expected.len());
        for (kernel, (own, mut args)) in list(&object["kernels"]).iter().zip(expected) {
            args.retain(|arg| !arg["value_kind"].starts_with("hidden_"));
            assert_eq!((kernel["name"].as_str(), list(&kernel["args"]).len()), (Some(own["name"]), args.len()));
            list(&kernel["args"]).iter().zip(&args).for_each(|(shown, keys)| compare(shown, keys));
            count += args.len();
        }
    }
    count
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn every_argument_of_rocrand_agrees_with_readelf() {
    assert!(dbg!(agrees_with_readelf("librocrand.so.1", None)) > 2000);
}

#[test]
#[ignore = "needs the HIP toolchain"]
fn every_argument_of_rocsparse_agrees_with_readelf() {
    let all =
        ["gfx1030", "gfx803", "gfx900:xnack-", "gfx906:xnack-", "gfx908:xnack-", "gfx90a:xnack+", "gfx90a:xnack-"];
    for arch in &all[..if std::env::var_os("HIPSKIP_ALL_TARGETS").is_some() { all.len() } else { 1 }] {
        assert!(dbg!(agrees_with_readelf("librocsparse.so.0", Some(arch))) > 100_000);
    }
}
