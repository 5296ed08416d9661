//! Digests the compiler's own source, so that the disk cache tells two builds of one version apart.
//!
//! In a checkout, whether by path or by git, the other crates lie beside this one. From a registry they
//! do not, and there a version names its source.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::process::Command;
use std::{env, fs, io};

/// All that run between lowering and machine code. What lowering makes is part of each key.
const CRATES: [&str; 7] = [
    "forall",
    "forall-autodiff",
    "forall-cpu",
    "forall-ir",
    "forall-llvm",
    "forall-math",
    "forall-runtime",
];
/// These lower the math library, which is not part of a key.
const FRONT_END: [&str; 3] = ["forall-lower", "forall-macros", "forall-tree"];

fn digest(path: &Path, hasher: &mut DefaultHasher) -> io::Result<()> {
    path.file_name().hash(hasher);
    if !path.is_dir() {
        // An editor's lock file may be a link to nowhere.
        fs::read(path).ok().hash(hasher);
        return Ok(());
    }
    let mut paths =
        fs::read_dir(path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.sort();
    paths.iter().try_for_each(|path| digest(path, hasher))
}

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let mut hasher = DefaultHasher::new();
    for name in CRATES.into_iter().chain(FRONT_END) {
        let folder = Path::new("..").join(name).join("src");
        if folder.is_dir() {
            println!("cargo::rerun-if-changed={}", folder.display());
            digest(&folder, &mut hasher)?;
        }
    }
    // Constants are folded with std's math.
    let rustc = env::var_os("RUSTC").unwrap_or_else(|| "rustc".into());
    (Command::new(rustc).arg("-V").output()?.stdout, env::var_os("TARGET")).hash(&mut hasher);
    println!("cargo::rustc-env=FORALL_SOURCE_DIGEST={:016x}", hasher.finish());
    Ok(())
}
