"""Checks that kernels call what rustc calls, and do what Rust does, on random source.

Run `python3 -m tools.random_source` in the root of the repository.
"""

import argparse
import sys
import tempfile
from pathlib import Path
from random import Random
from types import ModuleType

from . import everyday, functions, impls, methods, operators
from .case import Case
from .program import Program
from .trial import Trial

KINDS = [
    methods,
    impls,
    methods,
    operators,
    methods,
    impls,
    methods,
    functions,
    methods,
    everyday,
]


def generate(seed: int, number: int, kinds: list[ModuleType]) -> Case:
    """It depends on no other case, so it can be run alone."""
    random = Random(f"{seed} {number}")
    is_pure = random.random() < 0.25
    case = Case(number, random, is_pure, is_parallel=is_pure or random.random() < 0.7)
    kinds[number % len(kinds)].generate(case)
    return case


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=60, help="the number of cases")
    parser.add_argument(
        "--only", type=int, nargs="+", metavar="N", help="run just these cases"
    )
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="leave the program here"
    )
    parser.add_argument(
        "--verbose", action="store_true", help="show the refusals that are no faults"
    )
    parser.add_argument(
        "--everyday",
        action="store_true",
        help="make only vectors, iterators and recursion",
    )
    options = parser.parse_args()

    numbers = options.only or range(options.count)
    kinds: list[ModuleType] = [everyday] if options.everyday else KINDS
    cases = {number: generate(options.seed, number, kinds) for number in numbers}
    calls = sum(len(case.probes) for case in cases.values())
    with tempfile.TemporaryDirectory() as temporary:
        folder = (options.keep or Path(temporary)).resolve()
        folder.mkdir(parents=True, exist_ok=True)
        trial = Trial(cases, Program(folder))
        trial.run()

    for case, text in trial.faults:
        print(f"FAULT with --seed {options.seed} --only {case.number}: {text}\n")
    if options.verbose:
        print(*trial.refusals, sep="\n")
    print(f"Seed {options.seed} gave {len(numbers)} cases with {calls} calls.")
    for what, count in sorted(trial.counts.items()):
        print(f"{count:6} {what}")
    if trial.faults:
        sys.exit(f"Faults: {len(trial.faults)}")
    has_calls = trial.counts["calls that agree"] > calls / 2
    has_pure = trial.counts["cases that agree with no plain call"] > len(numbers) / 10
    if not (has_calls and has_pure or options.only):
        sys.exit("Too few cases were left to prove anything.")


if __name__ == "__main__":
    main()
