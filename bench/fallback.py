"""Compares the `cpu` device without LLVM with the same device with it, and with the plain functions.

A plain function has one thread, so as many copies of it run at once, and share the work.
"""

import json
import math
import os
import statistics
import subprocess
import sys

WORKLOADS = [
    "triad",
    "matmul",
    "heat3d",
    "nbody",
    "mandelbrot",
    "blackscholes",
    "dot",
    "histogram",
    "spmv",
]
ROUNDS = 3


def at_once(
    copies: int, command: list[str], threads: int, llvm: str = "none"
) -> tuple[float, float]:
    """The time for one copy's work, and its checksum."""
    env = os.environ | {"FORALL_LLVM": llvm, "RAYON_NUM_THREADS": str(threads)}
    runs = [
        subprocess.Popen(command, env=env, stdout=subprocess.PIPE)
        for _ in range(copies)
    ]
    results = [json.loads(run.communicate()[0]) for run in runs]
    return statistics.mean(each["best_s"] for each in results) / copies, results[0][
        "checksum"
    ]


def main(peer_forall: str, threads: int) -> None:
    llvm = os.environ.get("FORALL_LLVM", "")
    slowdowns, speedups = [], []
    for workload in WORKLOADS:
        command = [peer_forall, workload, "5"]
        rounds = [
            (
                at_once(1, command, threads),
                at_once(1, command, threads, llvm),
                at_once(threads, [*command, "plain"], 1),
            )
            for _ in range(ROUNDS)
        ]
        (kernel, found), (best, _), (plain, expected) = (
            min(side) for side in zip(*rounds, strict=True)
        )
        if not math.isclose(found, expected, rel_tol=1e-2):
            sys.exit(
                f"{workload}: the checksum is {found}, but the plain function's {expected}"
            )
        slowdowns.append(kernel / best)
        speedups.append(plain / kernel)
        print(
            f"{workload:14}{kernel * 1e3:9.2f} ms: {slowdowns[-1]:5.2f} times LLVM's time,"
            f" {speedups[-1]:5.2f} times the plain function's speed"
        )
    slowdown, speedup = map(statistics.geometric_mean, (slowdowns, speedups))
    print(f"geometric means: {slowdown:.2f} and {speedup:.2f}")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
