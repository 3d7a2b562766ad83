//! Reading code objects and whatever contains them.

mod containers;
mod craft;
mod damage;
mod objects;
#[path = "../support/mod.rs"]
mod support;
mod targets;
mod toolchain;

use hipskip::code::{CodeObject, Container, Result};

fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(support::repository("integration/kernels/code").join(name)).unwrap()
}

fn container(bytes: &[u8]) -> Container {
    Container::new(bytes.to_vec(), "sample").unwrap()
}

/// Every code object in a file called `sample`.
fn load_all(bytes: &[u8]) -> Result<Vec<CodeObject>> {
    let mut objects = Vec::new();
    for bundle in Container::new(bytes.to_vec(), "sample")?.bundles() {
        for entry in bundle.entries()? {
            objects.push(entry.load()?);
        }
    }
    Ok(objects)
}

fn load(name: &str, device: &str) -> CodeObject {
    container(&fixture(name)).select(&device.parse().unwrap()).unwrap()[0].load().unwrap()
}

#[track_caller]
fn assert_refused(bytes: &[u8], cause: &str) {
    let message = load_all(bytes).expect_err(cause).to_string();
    assert!(message.starts_with("sample") && message.contains(cause), "`{message}` does not say `{cause}`");
}
