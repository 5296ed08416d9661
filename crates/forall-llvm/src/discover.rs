//! Finds an LLVM library.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::process::Command;

use forall_ir::{Fault, FaultKind};

use crate::api::Api;

/// The emitter writes this version's syntax.
const OLDEST_VERSION: u32 = 19;

const SYSTEM_DIRECTORIES: [&str; 7] = [
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/aarch64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
    "/usr/local/lib",
    "/opt/homebrew/opt/llvm/lib",
    "/usr/local/opt/llvm/lib",
];

/// Tries `FORALL_LLVM` alone if it is set. Else the Rust toolchain, then the system.
pub fn find_llvm() -> Result<Api, Fault> {
    if let Some(path) = std::env::var_os("FORALL_LLVM").filter(|path| !path.is_empty()) {
        let path = Path::new(&path);
        return open(path).map_err(|problem| {
            missing(vec![format!("FORALL_LLVM names {}: {problem}", path.display())])
        });
    }
    let at_build =
        Some(PathBuf::from(env!("FORALL_BUILD_SYSROOT"))).filter(|sysroot| sysroot.is_absolute());
    let toolchains = at_build.into_iter().chain(std::iter::once_with(current_sysroot).flatten());
    search(
        toolchains.map(|sysroot| sysroot.join("lib")).chain(SYSTEM_DIRECTORIES.map(PathBuf::from)),
    )
}

fn current_sysroot() -> Option<PathBuf> {
    let output = Command::new("rustc").args(["--print", "sysroot"]).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

fn search(directories: impl Iterator<Item = PathBuf>) -> Result<Api, Fault> {
    let (mut looked, mut notes) = (Vec::new(), Vec::new());
    for directory in directories {
        for library in libraries_in(&directory) {
            match open(&library) {
                Ok(api) => return Ok(api),
                Err(problem) => notes.push(format!("{}: {problem}", library.display())),
            }
        }
        looked.push(directory.display().to_string());
    }
    looked.dedup();
    notes.insert(0, format!("looked in {}", looked.join(", ")));
    Err(missing(notes))
}

/// Newest first, by the first number in the name. Those that are too old by their name are left
/// out, since merely loading a library runs its code.
fn libraries_in(directory: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(directory).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let Some(rest) = name.strip_prefix("libLLVM").filter(|rest| rest.starts_with(['.', '-']))
        else {
            continue;
        };
        let version =
            rest.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse::<u32>().ok());
        if (rest.contains(".so") || rest.ends_with(".dylib"))
            && version.is_none_or(|version| version >= OLDEST_VERSION)
        {
            // Beside Rust's library lies a linker script of a similar name, and of a few bytes.
            let size = std::fs::metadata(entry.path()).map_or(0, |metadata| metadata.len());
            found.push((Reverse((version, size)), entry.path()));
        }
    }
    found.sort();
    found.into_iter().map(|(_, path)| path).collect()
}

fn open(path: &Path) -> Result<Api, String> {
    let api = Api::open(path)?;
    match api.version() {
        [major, ..] if major < OLDEST_VERSION => Err(format!("it is LLVM {major}")),
        _ => Ok(api),
    }
}

fn missing(notes: Vec<String>) -> Fault {
    let message = format!(
        "the cpu device needs a shared library of LLVM {OLDEST_VERSION} or newer, and found none"
    );
    Fault { notes, ..Fault::new(FaultKind::Device, message) }.note(
        "install one (`apt install libllvm19`, `brew install llvm`, or on Linux a Rust toolchain from rustup), \
         or set FORALL_LLVM to the path of one",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_search_says_where_it_looked_and_what_to_do() {
        let directories = ["/nowhere/first", "/nowhere/second"].map(PathBuf::from);
        let fault = search(directories.into_iter()).err().unwrap();
        assert_eq!(fault.kind, FaultKind::Device);
        assert_eq!(fault.notes[0], "looked in /nowhere/first, /nowhere/second");
        assert!(fault.notes[1].contains("apt install") && fault.notes[1].contains("FORALL_LLVM"));
    }
}
