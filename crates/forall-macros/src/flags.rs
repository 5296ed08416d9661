//! Reads the options of the rustc that is running the macro, where no `cfg` tells them.

use std::sync::LazyLock;

use proc_macro2::TokenStream;
use quote::quote;

/// An expression for whether the crate that is being compiled checks for integer overflow.
pub fn overflow_checks() -> TokenStream {
    static CHOSEN: LazyLock<Option<bool>> = LazyLock::new(|| chosen(&arguments()));
    CHOSEN.map_or(quote!(::core::cfg!(debug_assertions)), |checks| quote!(#checks))
}

/// rustc takes `@path` for the lines of that file.
fn arguments() -> Vec<String> {
    let expand = |argument: String| match argument.strip_prefix('@').map(std::fs::read_to_string) {
        Some(Ok(text)) => text.lines().map(str::to_owned).collect(),
        _ => vec![argument],
    };
    std::env::args_os().map(|each| each.to_string_lossy().into_owned()).flat_map(expand).collect()
}

/// The last of the options wins.
fn chosen(arguments: &[String]) -> Option<bool> {
    arguments.windows(2).rev().find_map(|pair| {
        let option = match &*pair[0] {
            "-C" | "--codegen" => &pair[1],
            _ => pair[1].strip_prefix("-C").or(pair[1].strip_prefix("--codegen="))?,
        };
        let (name, value) = option.split_once('=').unwrap_or((option, "on"));
        (name.replace('_', "-") == "overflow-checks")
            .then(|| ["y", "yes", "on", "true"].contains(&value))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_spelling_counts_and_the_last_wins() {
        let chosen =
            |line: &str| super::chosen(&line.split(' ').map(str::to_owned).collect::<Vec<_>>());
        assert_eq!(chosen("rustc -C debug-assertions=on overflow-checks.rs"), None);
        assert_eq!(chosen("rustc -C overflow-checks"), Some(true));
        assert_eq!(chosen("rustc -C overflow-checks=on -Coverflow_checks=n a.rs"), Some(false));
        assert_eq!(
            chosen("rustc --codegen overflow-checks=off --codegen=overflow-checks=yes"),
            Some(true)
        );
    }
}
