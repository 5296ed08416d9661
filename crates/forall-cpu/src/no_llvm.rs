//! Tells the user, once, that there is no LLVM, and what to install.

use std::io::Write;
use std::sync::Once;

use forall_ir::Fault;

const LOSS: &str =
    "with no LLVM, the cpu device runs code from Cranelift, which may be several times slower";

pub fn warn(absence: &Fault) {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        tracing::warn!(target: "forall", "{LOSS}: {}", absence.notes.join("; "));
        // Few programs collect those events. A user who has asked for no LLVM needs no advice.
        if std::env::var_os("FORALL_LLVM").is_none_or(|setting| setting != "none") {
            let notes: String = absence.notes.iter().map(|note| format!("  {note}\n")).collect();
            let text = format!("forall: {LOSS}\n{notes}  FORALL_LLVM=none hides this message\n");
            // `eprint!` would panic at a closed pipe.
            let _ = std::io::stderr().write_all(text.as_bytes());
        }
    });
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use forall_ir::FaultKind;

    use super::*;

    /// No setting hides an LLVM that is there, other than `none`. So this starts from the search's fault.
    #[test]
    fn standard_error_gets_the_advice_once_unless_the_user_has_chosen() {
        const MARK: &str = "FORALL_TEST_CHILD";
        if std::env::var_os(MARK).is_some() {
            let absence = Fault::new(FaultKind::Device, "none found").note("install one");
            return (0..2).for_each(|_| warn(&absence));
        }
        let [unset, none] = ["", "none"].map(|setting| {
            let output = Command::new(std::env::current_exe().unwrap())
                .args(["--exact", std::thread::current().name().unwrap()])
                .envs([(MARK, "1"), ("FORALL_LLVM", setting)])
                .output()
                .unwrap();
            assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
            String::from_utf8(output.stderr).unwrap()
        });
        assert_eq!(
            unset,
            format!("forall: {LOSS}\n  install one\n  FORALL_LLVM=none hides this message\n")
        );
        assert_eq!(none, "");
    }
}
