//! Each test runs itself again under Open MPI's `mpirun`.

mod failures;
mod gradients;
mod halos;
mod shadows;

use std::process::Command;

use forall_mpi::{Ranks, mpi};

/// Runs `body` on each of these numbers of ranks. All must get to its end.
fn on_ranks(counts: &[usize], body: impl FnOnce(Ranks)) {
    const MARK: &str = "FORALL_TEST_CHILD";
    if std::env::var_os(MARK).is_some() {
        let (universe, _) = mpi::initialize_with_threading(mpi::Threading::Funneled).unwrap();
        return body(Ranks::new(&universe.world()));
    }
    for count in counts {
        let output = Command::new("mpirun")
            .args("--allow-run-as-root --oversubscribe --timeout 100".split(' '))
            .args("--mca pml ob1 --mca btl self,vader --mca oob_tcp_if_include lo".split(' '))
            .args(["-x", MARK, "-n", &count.to_string()])
            .arg(std::env::current_exe().unwrap())
            .args(["--nocapture", "--exact", std::thread::current().name().unwrap()])
            .env(MARK, "1")
            .output()
            .expect("mpirun is installed");
        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
        assert!(
            output.status.success() && stdout.matches("1 passed").count() == *count,
            "on {count} ranks:\n{stdout}{stderr}"
        );
    }
}
