//! Makes the shared libraries that the `hipskip` command carries.
//!
//! `cargo install` installs executables only, so the command is linked to be loadable as a shared library as well:
//! the *core*, whose one export is `hipskip_bind`. The libraries that programs link are thin *fronts*, assembled here,
//! whose every function asks the core for its address on the first call and jumps there from then on.

#[cfg(feature = "command")]
mod executable;
#[cfg(feature = "command")]
mod files;
#[cfg(feature = "command")]
mod fronts;

fn main() {
    println!("cargo::rerun-if-changed=integration/loader");
    #[cfg(feature = "command")]
    build_libraries();
}

#[cfg(feature = "command")]
fn build_libraries() {
    let target = std::env::var("TARGET").expect("cargo sets TARGET");
    assert!(
        target == "x86_64-unknown-linux-gnu",
        "the hipskip command needs x86-64 Linux with glibc, as ROCm does; on {target}, turn default features off"
    );
    let out = std::path::PathBuf::from(std::env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    executable::link_as_core(&out);
    fronts::build(&out);
}
