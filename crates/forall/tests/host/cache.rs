//! The disk cache, from one process to the next.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use forall::prelude::*;

/// Has a child run one of the `programs`, and nothing else.
const PROGRAM: &str = "FORALL_TEST_PROGRAM";

/// Each module is a program as it might be after an edit. Their kernels have the same names and lines.
macro_rules! programs {
    ($($name:ident: $helper:literal $overlay:literal $entry:literal $word:literal;)*) => {
        $(mod $name {
            use super::*;

            static SMALL: [u32; 2] = [1, $entry];
            static LARGE: [u32; 1 << 16] = [$entry; 1 << 16];

            #[kernel]
            fn helper(n: u32) -> u32 {
                n * $helper
            }

            #[kernel(host)]
            fn replaced(n: u32) -> u32 {
                n + $overlay
            }

            #[overlay(replaced)]
            fn replacement(n: u32) -> u32 {
                n + $overlay
            }

            #[kernel]
            pub fn mix(out: &mut [u32], limit: u32) {
                for i in forall(0..out.len()) {
                    out[i] = helper(i as u32) + replaced(out[i]) + SMALL[i % 2] + LARGE[i];
                    assert!(out[i] < limit, $word);
                }
            }
        })*

        fn run_program(name: &str, device: &Device) {
            match name {
                $(stringify!($name) => {
                    let (mut expected, mut found) = ([1; 50], [1; 50]);
                    $name::mix(&mut expected, u32::MAX);
                    $name::mix::call(&mut found, u32::MAX).on(device).run().unwrap();
                    assert_eq!(found, expected);
                    let error = $name::mix::call(&mut found, 0).on(device).run().unwrap_err();
                    assert_eq!(error.panic().unwrap().message(), $word);
                })*
                _ => with_host_functions(name, device),
            }
        }
    };
}

programs! {
    first: 2 3 4 "too large";
    other_helper: 5 3 4 "too large";
    other_overlay: 2 6 4 "too large";
    other_tables: 2 3 7 "too large";
    other_message: 2 3 4 "too great";
}

#[kernel(host)]
fn setting(scale: f64) -> f64 {
    scale * std::env::var(PROGRAM).unwrap().parse::<f64>().unwrap()
}

fn unmarked(x: f64) -> f64 {
    setting(x)
}

#[kernel]
fn scaled(x: &[f64], scale: f64) -> f64 {
    let mut total = unmarked(3.0);
    for i in forall(0..x.len()) {
        total += x[i] * x[i] * setting(2.0) + setting(scale);
    }
    total
}

/// The program's name is a number, which host functions read.
fn with_host_functions(name: &str, device: &Device) {
    let x = [1.0, 2.0];
    assert_eq!(scaled::call(&x, 5.0).on(device).run().unwrap(), scaled(&x, 5.0));
    let mut dx = [0.0; 2];
    scaled::diff(wrt(&x[..], &mut dx[..]), 5.0).grad().on(device).run().unwrap();
    assert_eq!(dx, x.map(|x| 4.0 * x * name.parse::<f64>().unwrap()));
}

/// What a child does. It prints what the cache has done.
fn is_child() -> bool {
    let Ok(name) = std::env::var(PROGRAM) else { return false };
    tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).init();
    run_program(&name, &Device::from_env().unwrap());
    true
}

/// Runs the current test again. The shell runs `prelude` first.
fn child(program: &str, cache: &Path, prelude: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", &format!("{prelude}\nexec \"$0\" --nocapture --exact \"$1\"")]);
    command.arg(std::env::current_exe().unwrap()).arg(std::thread::current().name().unwrap());
    command.env(PROGRAM, program).env("FORALL_CACHE", cache).env("FORALL_DEVICE", "cpu");
    command.stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// Requires the right results, and returns whether the child had to compile something.
fn misses(child: Child) -> bool {
    let output = child.wait_with_output().unwrap();
    let log = String::from_utf8_lossy(&output.stdout);
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && log.contains("1 passed"), "{log}{errors}");
    log.contains("hit=false") || !log.contains("hit=true")
}

fn compiles(program: &str, cache: &Path) -> bool {
    misses(child(program, cache, "").spawn().unwrap())
}

fn entries(cache: &Path) -> Vec<PathBuf> {
    let inside = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    inside(cache).flat_map(|shard| inside(&shard)).collect()
}

/// In the parent, it gives `test` an empty cache.
fn with_cache(test: impl FnOnce(&Path)) {
    if !is_child() {
        test(tempfile::tempdir().unwrap().path());
    }
}

#[test]
fn a_second_process_compiles_nothing_unless_the_program_has_changed() {
    with_cache(|cache| {
        let programs = ["first", "other_helper", "other_overlay", "other_tables", "other_message"];
        for program in programs.into_iter().chain(["1", "7"]) {
            assert!(compiles(program, cache), "{program} is new");
            assert!(!compiles(program, cache), "{program} is not");
        }
    });
}

#[test]
fn damaged_entries_are_made_again() {
    with_cache(|cache| {
        let damages: [fn(&mut Vec<u8>); 3] =
            [|bytes| bytes.truncate(bytes.len() / 2), |bytes| bytes[40] ^= 1, Vec::clear];
        assert!(compiles("first", cache));
        for damage in damages {
            for entry in entries(cache) {
                let mut bytes = fs::read(&entry).unwrap();
                damage(&mut bytes);
                fs::write(entry, bytes).unwrap();
            }
            assert!(compiles("first", cache));
            assert!(!compiles("first", cache));
        }
    });
}

#[test]
fn an_entry_that_others_can_write_is_not_loaded() {
    with_cache(|cache| {
        assert!(compiles("first", cache));
        for entry in entries(cache) {
            fs::set_permissions(entry, fs::Permissions::from_mode(0o666)).unwrap();
        }
        assert!(compiles("first", cache));
        assert!(!compiles("first", cache));
    });
}

#[test]
fn a_disk_that_takes_nothing_costs_only_time() {
    with_cache(|cache| {
        // Not even root can make a folder inside a file.
        let file = cache.join("file");
        fs::write(&file, "").unwrap();
        assert!(compiles("first", &file) && compiles("first", &file));

        let full = cache.join("full");
        for _ in 0..2 {
            assert!(misses(child("first", &full, "ulimit -f 1").spawn().unwrap()));
        }
    });
}

#[test]
fn sixteen_processes_share_it() {
    with_cache(|cache| {
        let start = |k: usize| child(["first", "other_helper"][k % 2], cache, "").spawn().unwrap();
        let children: Vec<Child> = (0..16).map(start).collect();
        assert!(children.into_iter().map(misses).filter(|&missed| missed).count() >= 2);
        assert!(!compiles("first", cache) && !compiles("other_helper", cache));
        assert!(entries(cache).iter().all(|entry| entry.extension().is_none()), "drafts are left");
    });
}

#[test]
#[cfg(target_os = "linux")]
fn it_is_in_the_users_folder_unless_it_is_turned_off() {
    with_cache(|home| {
        let run = |setting: &str| {
            let mut command = child("first", Path::new(setting), "");
            misses(command.current_dir(home).env("XDG_CACHE_HOME", home).spawn().unwrap())
        };
        assert!(run("none") && fs::read_dir(home).unwrap().count() == 0);
        assert!(run("") && !run(""));
        assert!(!entries(&home.join("forall")).is_empty());
    });
}

#[test]
#[cfg(feature = "cuda")]
fn it_serves_ptx() {
    with_cache(|cache| {
        let run =
            |name| misses(child(name, cache, "").env("FORALL_DEVICE", "cuda").spawn().unwrap());
        for program in ["first", "other_helper", "other_tables"] {
            assert!(run(program) && !run(program), "{program}");
        }
    });
}
