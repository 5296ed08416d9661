"""Times forall's StableHLO exports under XLA, in turn with their twins in JAX.

Usage: exported.py PROGRAM [WORKLOAD...], where PROGRAM is the built `export_workload`.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import peer_jax
import workloads as w

sys.path.insert(0, str(Path(__file__).parents[2] / "python"))
import forall_jax

ROUNDS, SAMPLES = 5, 10
# From a workload's inputs to its output, given the exported kernel.
CALLS: dict[str, Callable[..., Any]] = {
    "matmul": lambda kernel, a, b: kernel(jnp.zeros_like(a), a, b),
    "heat3d": lambda kernel, start: kernel(start, start, start)[1],
    "grad_heat2d": lambda kernel, start: kernel(start, jnp.zeros_like(start))[1],
}


def seconds(case: w.Case) -> float:
    start = time.perf_counter()
    case.run()
    return time.perf_counter() - start


def compare(program: str, name: str) -> None:
    text = subprocess.check_output([program, name], text=True)
    function, inputs = (
        partial(CALLS[name], forall_jax.load(text)),
        w.WORKLOADS[name].inputs(),
    )
    sides: list[dict[str, Any]] = [
        {
            key: peer_jax.case(function, each, *inputs)
            for key, each in peer_jax.SETTINGS.items()
        },
        {key: make(*inputs) for key, make in peer_jax.CASES[name].items()},
    ]
    best = [(float("inf"), "")] * 2
    for _ in range(ROUNDS):
        for k, side in enumerate(sides):
            for key, case in side.items():
                best[k] = min(best[k], *((seconds(case), key) for _ in range(SAMPLES)))
    for case in sides[0].values():
        if not w.error(name, case.result()) <= w.WORKLOADS[name].tolerance:
            sys.exit(f"the export of {name} is wrong")
    (ours, setting), (theirs, _) = best
    print(
        f"{name:12} {1e3 * ours:7.2f} ms ({setting}), twin {1e3 * theirs:7.2f} ms: {ours / theirs:.2f}x the time"
    )


if __name__ == "__main__":
    peer_jax.start()
    for workload in sys.argv[2:] or CALLS:
        compare(sys.argv[1], workload)
