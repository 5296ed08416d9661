//! Finds an LLVM library.

use std::cmp::Reverse;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use forall_ir::{Fault, FaultKind};
use forall_runtime::Room;
use glob::glob;

use crate::api::Api;

/// The emitter writes this version's syntax.
const OLDEST_VERSION: u32 = 19;
/// The loader is asked for each version by its name, from this one down. Any other search finds later ones too.
const LAST_NAMED_VERSION: u32 = 40;

/// Of a library that the loader is to find by its name.
const USUAL_BYTES: usize = 192 << 20;
/// For the libraries that it needs, such as Z3 and ICU, and for what its initializers allocate.
const DEPENDENCY_BYTES: usize = 96 << 20;

/// Where packages put it. Versions that are installed side by side have a directory each.
const SYSTEM_DIRECTORIES: &[&str] = if cfg!(windows) {
    &["C:/Program Files/LLVM/bin", "C:/msys64/*64/bin"]
} else if cfg!(target_os = "macos") {
    &[
        "/opt/homebrew/opt/llvm*/lib",
        "/usr/local/opt/llvm*/lib",
        "/opt/local/libexec/llvm*/lib",
        "/usr/local/lib",
    ]
} else {
    &[
        "/usr/lib/*-linux-gnu",
        "/usr/lib64",
        "/usr/lib",
        "/usr/local/lib",
        "/usr/lib*/llvm*/lib*/",
        "/usr/lib/llvm/*/lib*/",
    ]
};

/// The variables that list the loader's directories. Environment modules and Spack add to them.
const LOADER_VARIABLES: &[&str] = if cfg!(windows) {
    &["PATH"]
} else if cfg!(target_os = "macos") {
    &["DYLD_LIBRARY_PATH", "DYLD_FALLBACK_LIBRARY_PATH"]
} else {
    &["LD_LIBRARY_PATH"]
};

/// Where an environment of conda's has its shared libraries.
const CONDA_LIBRARIES: &str = if cfg!(windows) { r"Library\bin" } else { "lib" };

const WAYS_TO_INSTALL: &str = if cfg!(windows) {
    "`winget install LLVM.LLVM`"
} else if cfg!(target_os = "macos") {
    "`brew install llvm`, or `conda install -c conda-forge llvm`"
} else {
    "`apt install libllvm19`, `conda install -c conda-forge llvm`, or a Rust toolchain from rustup"
};

pub struct Missing {
    pub fault: Fault,
    /// Whether `FORALL_LLVM` names a library.
    pub was_named: bool,
}

/// Tries `FORALL_LLVM` alone if it is set. Else the Rust toolchain, the directories that the environment
/// names, those of the system's packages, and last the loader's own search.
///
/// The outer error is a lack of memory, which says nothing of whether there is a library.
pub fn find_llvm() -> Result<Result<Api, Missing>, Fault> {
    match std::env::var_os("FORALL_LLVM").filter(|setting| !setting.is_empty()) {
        Some(setting) if setting == "none" => {
            Ok(Err(missing(vec!["FORALL_LLVM is `none`".to_owned()])))
        }
        Some(path) => Ok(open(path.as_ref())?.map_err(|problem| Missing {
            was_named: true,
            ..missing(vec![format!("FORALL_LLVM names {}: {problem}", path.display())])
        })),
        None => {
            let chosen = environment_directories(|name| std::env::var_os(name));
            search(
                toolchain_directories().chain(chosen).chain(system_directories()),
                &loader_names(),
            )
        }
    }
}

fn toolchain_directories() -> impl Iterator<Item = PathBuf> {
    let at_build =
        Some(PathBuf::from(env!("FORALL_BUILD_SYSROOT"))).filter(|sysroot| sysroot.is_absolute());
    let sysroots = at_build.into_iter().chain(std::iter::once_with(current_sysroot).flatten());
    sysroots.map(|sysroot| sysroot.join(if cfg!(windows) { "bin" } else { "lib" }))
}

/// Relative ones are left out, or whoever can write to the working directory could have code run.
fn environment_directories(variable: impl Fn(&str) -> Option<OsString>) -> Vec<PathBuf> {
    let mut directories = Vec::new();
    for list in LOADER_VARIABLES.iter().filter_map(|name| variable(name)) {
        directories.extend(std::env::split_paths(&list));
    }
    directories.extend(variable("CONDA_PREFIX").map(|root| Path::new(&root).join(CONDA_LIBRARIES)));
    directories.retain(|directory| directory.is_absolute());
    directories
}

/// What finds a library that is installed with the program, or is in the loader's cache. Outside Linux, a bare
/// name would be sought in the working directory too.
fn loader_names() -> Vec<PathBuf> {
    if cfg!(windows) {
        std::env::current_exe()
            .into_iter()
            .map(|program| program.with_file_name("LLVM-C.dll"))
            .collect()
    } else if cfg!(target_os = "macos") {
        vec!["@rpath/libLLVM.dylib".into()]
    } else {
        let versions = (OLDEST_VERSION..=LAST_NAMED_VERSION).rev();
        versions.map(|version| format!("libLLVM.so.{version}.1").into()).collect()
    }
}

fn system_directories() -> impl Iterator<Item = PathBuf> {
    SYSTEM_DIRECTORIES.iter().flat_map(|pattern| glob(pattern).expect("a valid pattern").flatten())
}

fn current_sysroot() -> Option<PathBuf> {
    let output = Command::new("rustc").args(["--print", "sysroot"]).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}

fn search(
    directories: impl Iterator<Item = PathBuf>,
    names: &[PathBuf],
) -> Result<Result<Api, Missing>, Fault> {
    let (mut looked, mut notes) = (Vec::new(), Vec::new());
    for directory in directories {
        let shown = directory.display().to_string();
        if looked.contains(&shown) {
            continue;
        }
        looked.push(shown);
        for library in libraries_in(&directory) {
            match open(&library)? {
                Ok(api) => return Ok(Ok(api)),
                Err(problem) => notes.push(format!("{}: {problem}", library.display())),
            }
        }
    }
    for name in names {
        // Most of these are simply not there, which is worth no note.
        if let Ok(api) = open(name)? {
            return Ok(Ok(api));
        }
    }
    notes.insert(0, format!("looked in {}, and asked the loader", looked.join(", ")));
    Ok(Err(missing(notes)))
}

/// Newest first, by the first number in the name. Those that are too old by their name are left
/// out, since merely loading a library runs its code.
fn libraries_in(directory: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in std::fs::read_dir(directory).into_iter().flatten().flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let version = first_number(&name);
        if is_llvm(&name) && version.is_none_or(|version| version >= OLDEST_VERSION) {
            // Beside Rust's library lies a linker script of a similar name, and of a few bytes.
            let size = std::fs::metadata(entry.path()).map_or(0, |metadata| metadata.len());
            found.push((Reverse((version, size)), entry.path()));
        }
    }
    found.sort();
    found.into_iter().map(|(_, path)| path).collect()
}

fn is_llvm(file: &str) -> bool {
    let is_library = file.contains(".so") || file.ends_with(".dylib") || file.ends_with(".dll");
    is_library && ["libLLVM.", "libLLVM-", "LLVM-C."].iter().any(|start| file.starts_with(start))
}

fn first_number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}

/// The loader's own message does not tell a lack of memory from a broken library.
fn open(path: &Path) -> Result<Result<Api, String>, Fault> {
    let size = std::fs::metadata(path).map_or(USUAL_BYTES, |metadata| metadata.len() as usize);
    let _room = Room::reserve(size + DEPENDENCY_BYTES, "load LLVM")?;
    Ok(Api::open(path).and_then(|api| match api.version() {
        [major, ..] if major < OLDEST_VERSION => Err(format!("it is LLVM {major}")),
        _ => Ok(api),
    }))
}

fn missing(notes: Vec<String>) -> Missing {
    let message = format!(
        "this needs a shared library of LLVM {OLDEST_VERSION} or newer, and forall found none"
    );
    let fault = Fault { notes, ..Fault::new(FaultKind::Device, message) }
        .note(format!("install one ({WAYS_TO_INSTALL}), or set FORALL_LLVM to the path of one"));
    Missing { fault, was_named: false }
}

#[cfg(test)]
mod tests;
