"""Checks derivatives at ties, on random smooth functions that are built out of kinks.

Run `python3 -m tools.random_kinks` in the root of the repository.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

from ..random_source.program import ROOT, forall_library
from .functions import generate

HARNESS = Path(__file__).with_name("harness.rs")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=40, help="the number of functions")
    parser.add_argument(
        "--only", type=int, nargs="+", metavar="N", help="run and print just these"
    )
    options = parser.parse_args()

    functions = [
        generate(options.seed, n) for n in options.only or range(options.count)
    ]
    sources = "\n".join(function.source() for function in functions)
    if options.only:
        print(sources)
    rows = "".join(
        f"case!({each.number}, smooth{each.number}, {json.dumps(each.has_length)}),\n"
        for each in functions
    )
    library = forall_library()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "main.rs")
        root.write_text(
            f"{HARNESS.read_text()}\n{sources}\nconst CASES: &[Case] = &[\n{rows}];\n"
        )
        command = ["rustc", str(root), f"--out-dir={folder}", "--edition=2024"]
        command += ["-Awarnings", "-Cstrip=debuginfo", f"--extern=forall={library}"]
        command += [f"-Ldependency={library.parent}"]
        subprocess.run(command, cwd=ROOT, check=True)
        if subprocess.run([Path(folder, "main")], check=False).returncode != 0:
            sys.exit(f"To see a function, add --seed {options.seed} --only N.")


if __name__ == "__main__":
    main()
