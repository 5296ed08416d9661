//! Runs the text tests of a crate's passes.
//!
//! Each pass has a file `NAME.ir`. A line `---` ends a case, and within a case a line `==>` parts
//! the input from what the pass makes of it. With `FORALL_REFRESH=1`, the outputs are written anew.

use std::fs;
use std::path::Path;

const CASE_END: &str = "\n---\n";
const ARROW: &str = "\n==>\n";

/// Gives `run` each input of each pass. `folder` must have a file for each pass, and no other.
///
/// # Panics
/// If an output is not the one in the file.
pub fn run<P>(folder: &str, passes: &[(&str, P)], run: impl Fn(&P, &str) -> String) {
    let files = fs::read_dir(folder).expect("a folder of tests").count();
    assert_eq!(files, passes.len(), "{folder} must have a file for each pass");
    let mut stale = Vec::new();
    for (name, pass) in passes {
        let path = Path::new(folder).join(format!("{name}.ir"));
        let old = fs::read_to_string(&path).expect("a file for each pass");
        let refresh = |case: &str| {
            let input = case.split_once(ARROW).map_or(case, |(input, _)| input).trim_end();
            println!("{name}: {}", input.lines().next().unwrap_or_default());
            format!("{input}{ARROW}{}", run(pass, input).trim_end())
        };
        let new = old.split(CASE_END).map(refresh).collect::<Vec<_>>().join(CASE_END) + "\n";
        if !is_current(&path, &old, &new) {
            stale.push(*name);
        }
    }
    assert!(stale.is_empty(), "other output from {stale:?}: see it with FORALL_REFRESH=1");
}

/// Whether a file that has `old` needs no change to have `new`. A refresh makes that change.
pub fn is_current(path: &Path, old: &str, new: &str) -> bool {
    let refreshes = std::env::var_os("FORALL_REFRESH").is_some();
    if refreshes && old != new {
        fs::write(path, new).expect("the file can be written");
    }
    refreshes || old == new
}
