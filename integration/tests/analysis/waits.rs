//! Which kernels can wait for the host.

use hipskip::analysis::may_wait;

use crate::rig::committed;

#[test]
fn a_kernel_may_wait_exactly_if_its_name_says_so() {
    let mut wrong = Vec::new();
    for build in committed(&["waits", "waits-19"]) {
        let kernels = build.object.kernels();
        assert_eq!(kernels.len(), 24);
        let misjudged =
            kernels.iter().filter(|kernel| may_wait(&build.object, kernel) != kernel.name.starts_with("waits"));
        wrong.extend(misjudged.map(|kernel| format!("{}: {}", build.name, kernel.name)));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
