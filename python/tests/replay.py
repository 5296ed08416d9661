"""Runs the calls that the Rust tests have recorded on XLA, and compares the outcomes.

Usage: replay.py FOLDER [PART PARTS]. `forall_stablehlo::cases` writes the folder.
"""

import os
import sys
from collections import Counter, defaultdict
from pathlib import Path

# Without fused multiply-add, floats round as in Rust under `fast_math` too, and so a
# comparison or a cast of one has the same outcome.
os.environ["XLA_FLAGS"] = "--xla_cpu_max_isa=AVX"
# Most modules run once, so compiling is what takes the time. XLA's own passes still run.
os.environ["XLA_FLAGS"] += " --xla_backend_optimization_level=0"

import jax
import numpy as np
from forall_jax import _Module
from jax.extend.backend import get_backend

# The kinds that the manual lists.
REFUSALS = [
    "an integer of 128 bits",
    "an array of enums whose variants share bytes",
    "printing",
    "a call of the host function",
    "is called as plain Rust",
    "a tape with no static bound",
    "whose shape is not known at export",
    "a choice at run time between arrays of different ranks, or of different loops",
    "an array that no machine holds",
]


def strings(path):
    data, found = path.read_bytes(), []
    while data:
        end = 8 + int.from_bytes(data[:8], "little")
        found.append(data[8:end])
        data = data[end:]
    return found


def arrays(ports, blobs):
    pairs = zip(ports, blobs, strict=True)
    return [np.frombuffer(blob, port.dtype).reshape(port.shape) for port, blob in pairs]


def tiny(array):
    """XLA takes subnormal numbers for zero, which the least normal one turns into on the way."""
    if array.dtype.kind != "f":
        return np.zeros(array.shape, bool)
    return (array != 0) & (np.abs(array) <= np.finfo(array.dtype).tiny)


def wrong_elements(found, expected):
    if expected.dtype.kind != "f":
        return found != expected
    # A sum may add in another order, and the math functions are XLA's.
    size = np.abs(expected[np.isfinite(expected)]).max(initial=0)
    steps = np.finfo(expected.dtype).eps * 256
    size = size if size < 1e15 else 1e-12
    tolerances = {"rtol": 2 * steps, "atol": steps * size}
    return ~np.isclose(found, expected, equal_nan=True, **tolerances) & ~tiny(expected)


def outcome(module, executable, case):
    panic, *blobs = strings(case)
    count = len(module.arguments)
    arguments = arrays(module.arguments, blobs[:count])
    *results, status = map(
        np.asarray, executable.execute([jax.device_put(a) for a in arguments])
    )
    site = module.sites[status - 1] if status else None
    flushed = [tiny(argument) for argument in arguments if tiny(argument).any()]
    if panic == b"race":
        return "races" if site else "WRONG: a race is missed"
    if site and "can outgrow its first capacity" in site:
        return "lacks room"
    if panic or site:
        place, _, iteration = panic.decode().partition(" ")
        if site and panic and f'"{place}' in site:
            return "panics"
        # Another iteration of a parallel loop may fail elsewhere.
        if site and panic and iteration != "[]":
            return "panics elsewhere"
        return "flushes" if flushed else f"WRONG: {site} in place of {panic!r}"
    for port, found, expected in zip(
        module.results, results, arrays(module.results, blobs[count:])
    ):
        wrong = wrong_elements(found, expected)
        for mask in flushed:
            wrong = wrong & ~mask if mask.shape == wrong.shape else wrong
        if wrong.any():
            at = tuple(np.argwhere(wrong)[0])
            near = [a[at] for a in arguments if a.shape == wrong.shape]
            return f"WRONG: {port.label}{list(map(int, at))} is {found[at]!r}, not {expected[at]!r}, beside {near}"
    return "agrees"


def main(folder, part=0, parts=1):
    jax.config.update("jax_enable_x64", True)
    np.seterr(all="ignore")
    backend, tally, cases = get_backend("cpu"), Counter(), defaultdict(list)
    for case in Path(folder).glob("*.case"):
        cases[case.stem.partition("-")[0]].append(case)
    for path in sorted(Path(folder).glob("*.refusal"))[int(part) :: int(parts)]:
        kind = next((kind for kind in REFUSALS if kind in path.read_text()), None)
        tally[f"refused: {kind}" if kind else "WRONG"] += 1
        if not kind:
            print(path.read_text())
    for name in sorted(cases)[int(part) :: int(parts)]:
        text = (Path(folder) / f"{name}.mlir").read_text()
        executable = backend.compile_and_load(text, backend.devices()[:1])
        tally["modules"] += 1
        module = _Module(text)
        for case in cases[name]:
            verdict = outcome(module, executable, case)
            tally[verdict.partition(":")[0]] += 1
            if verdict.startswith("WRONG"):
                print(case.name, *module.identity, verdict, flush=True)
    print(*(f"{count:6} {kind}" for kind, count in sorted(tally.items())), sep="\n")
    assert (
        not tally["WRONG"]
        and tally["agrees"]
        and tally["panics"] > 5 * tally["panics elsewhere"]
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
