//! Records where the Rust toolchain is, since it comes with an LLVM.

use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let rustc = std::env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    let output = Command::new(rustc).args(["--print", "sysroot"]).output();
    let sysroot = output.map(|output| output.stdout).unwrap_or_default();
    println!("cargo::rustc-env=FORALL_BUILD_SYSROOT={}", String::from_utf8_lossy(&sysroot).trim());
}
