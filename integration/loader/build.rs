//! Makes the shared libraries that the `hipskip` command carries.
//!
//! `cargo install` installs executables only, so the command is linked to be loadable as a shared library as well:
//! the *core*, whose one export is `hipskip_bind`. The libraries that programs link are thin *fronts*, assembled here,
//! whose every function asks the core for its address on the first call and jumps there from then on.

fn main() {
    println!("cargo::rerun-if-changed=integration/loader");
    #[cfg(feature = "command")]
    fronts::build();
}

#[cfg(feature = "command")]
mod fronts;
