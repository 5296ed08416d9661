use tempfile::TempDir;

use super::*;

/// The file of an LLVM that this process can load.
fn installed_library() -> PathBuf {
    let named = std::env::var_os("FORALL_LLVM").filter(|path| !path.is_empty()).map(PathBuf::from);
    let chosen = environment_directories(|name| std::env::var_os(name));
    let directories = toolchain_directories().chain(chosen).chain(system_directories());
    let mut libraries = named.into_iter().chain(directories.flat_map(|each| libraries_in(&each)));
    libraries.find(|library| Api::open(library).is_ok()).expect("these tests need an LLVM")
}

/// A new directory, in which `inner` holds an LLVM as `file`.
fn install(inner: &str, file: &str) -> TempDir {
    let root = TempDir::new().unwrap();
    let directory = root.path().join(inner);
    std::fs::create_dir_all(&directory).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink(installed_library(), directory.join(file)).unwrap();
    #[cfg(not(unix))]
    std::fs::copy(installed_library(), directory.join(file)).unwrap();
    root
}

const FILE: &str = if cfg!(windows) {
    "LLVM-C.dll"
} else if cfg!(target_os = "macos") {
    "libLLVM.dylib"
} else {
    "libLLVM.so"
};

/// Searches only where this one variable leads.
fn is_found_with(variable: &str, value: impl Into<OsString>) -> bool {
    let value = value.into();
    let directories = environment_directories(|name| (name == variable).then(|| value.clone()));
    search(directories.into_iter(), &[]).unwrap().is_ok()
}

#[test]
fn the_loader_s_path_is_searched() {
    let root = install("second", FILE);
    let [first, second] = ["first", "second"].map(|name| root.path().join(name));
    for variable in LOADER_VARIABLES {
        assert!(is_found_with(variable, std::env::join_paths([&first, &second]).unwrap()));
        assert!(!is_found_with(variable, &first));
    }
}

#[test]
fn conda_s_environment_is_searched() {
    let root = install(if cfg!(windows) { "Library/bin" } else { "lib" }, FILE);
    assert!(is_found_with("CONDA_PREFIX", root.path()));
    assert!(!is_found_with("CONDA_PREFIX", root.path().join("other")));
}

#[test]
fn the_environment_never_leads_to_the_working_directory() {
    let list = std::env::join_paths(["", ".", "lib"]).unwrap();
    assert_eq!(environment_directories(|_| Some(list.clone())), [] as [PathBuf; 0]);
    assert_eq!(environment_directories(|_| Some(OsString::new())), [] as [PathBuf; 0]);
}

#[test]
fn a_library_that_does_not_load_is_passed_over() {
    let root = install("second", FILE);
    std::fs::write(root.path().join(FILE), "not a library").unwrap();
    let directories = [root.path().to_owned(), root.path().join("second")];
    assert!(search(directories.iter().cloned(), &[]).unwrap().is_ok());
    let fault = search(directories.into_iter().take(1), &[]).unwrap().err().unwrap().fault;
    assert!(fault.notes[1].contains(FILE), "{:?}", fault.notes);
}

/// The loader reads its path when a process starts, so this runs again in a child.
#[test]
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
fn the_loader_is_asked_by_name() {
    const MARK: &str = "FORALL_TEST_CHILD";
    // No machine has this version of its own.
    let name = format!("libLLVM.so.{LAST_NAMED_VERSION}.1");
    let is_found = || search(std::iter::empty(), &loader_names()[..1]).unwrap().is_ok();
    if std::env::var_os(MARK).is_some() {
        return assert!(is_found());
    }
    assert!(!is_found());
    let root = install("", &name);
    // What the library needs may lie beside its real file.
    let real = installed_library();
    let path = std::env::join_paths([root.path(), real.parent().unwrap()]).unwrap();
    let output = Command::new(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env("LD_LIBRARY_PATH", path)
        .env(MARK, "1")
        .output()
        .unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("1 passed"), "{report}");
}

#[test]
fn a_failed_search_says_where_it_looked_and_what_to_do() {
    let directories = ["/nowhere/first", "/nowhere/second", "/nowhere/first"].map(PathBuf::from);
    let fault = search(directories.into_iter(), &["nothing".into()]).unwrap().err().unwrap().fault;
    assert_eq!(fault.kind, FaultKind::Device);
    assert_eq!(fault.notes[0], "looked in /nowhere/first, /nowhere/second, and asked the loader");
    assert!(fault.notes[1].contains(WAYS_TO_INSTALL) && fault.notes[1].contains("FORALL_LLVM"));
}

#[test]
fn each_system_s_name_for_the_library_is_known() {
    for file in [
        "libLLVM.so.19.1",
        "libLLVM-20.so",
        "libLLVM.dylib",
        "libLLVM.19.1.dylib",
        "LLVM-C.dll",
        "libLLVM-21.dll",
    ] {
        assert!(is_llvm(file), "{file}");
    }
    for file in ["libLLVMCore.a", "libLLVMSPIRVLib.so.19", "LLVM-C.lib", "libclang.so"] {
        assert!(!is_llvm(file), "{file}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_system_s_directories_are_found() {
    assert!(system_directories().any(|directory| directory == Path::new("/usr/lib")));
}
