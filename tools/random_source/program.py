"""Writes the cases as one program, and has rustc check or build it."""

import json
import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .case import Case

ROOT = Path(__file__).parents[2]
HARNESS = Path(__file__).with_name("harness.rs")

PLAIN_ROOT = """
type Row = [(i64, i64); 6];
fn ran(_: u32) {}
trait Value: Sized {}
impl<T> Value for T {}
fn main() {}
"""


@dataclass(frozen=True)
class Diagnostic:
    case: int
    line: int
    code: str | None
    text: str


def libraries(names: list[str], features: str = "") -> dict[str, Path]:
    """An example has the features that the tests have, so nothing is built again."""
    command = ["cargo", "build", "--example", "matmul", f"--features={features}"]
    command += ["--message-format=json-render-diagnostics"]
    output = subprocess.run(
        command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True
    )
    return {
        message["target"]["name"]: Path(name)
        for message in map(json.loads, output.stdout.splitlines())
        if message["reason"] == "compiler-artifact"
        and message["target"]["name"] in names
        for name in message["filenames"]
        if name.endswith(".rlib")
    }


def forall_library() -> Path:
    return libraries(["forall"])["forall"]


def devices(case: Case) -> list[str]:
    """A GPU refuses a plain call in a `forall`, and must make one anywhere else."""
    names = ["check"]
    if case.is_pure or not case.is_parallel:
        names.append("check-gpu")
    return [*names, "cpu"] if case.number % 3 == 0 else names


def places(message: dict[str, Any]) -> Iterator[tuple[int, int]]:
    """The cases and lines that an error names, the most direct first."""
    for span in sorted(message["spans"], key=lambda span: not span["is_primary"]):
        while span:
            if match := re.search(r"case(\d+)\.rs$", span["file_name"]):
                yield int(match[1]), span["line_start"]
            span = span["expansion"] and span["expansion"]["span"]
    for child in message["children"]:
        yield from places(child)


class Program:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.library = forall_library()
        self.executable = folder / "main"

    def check_plain(self, cases: dict[int, Case]) -> list[Diagnostic]:
        sources = {number: case.plain_source() for number, case in cases.items()}
        return self.compile(PLAIN_ROOT, sources, "--emit=metadata")

    def build(self, cases: dict[int, Case]) -> list[Diagnostic]:
        rows = "".join(
            f"Case {{ number: {number}, drive: case{number}::drive, "
            f"is_parallel: {json.dumps(case.is_parallel)}, "
            f"devices: &{json.dumps(devices(case))} }},\n"
            for number, case in cases.items()
        )
        root = f"{HARNESS.read_text()}\nconst CASES: &[Case] = &[\n{rows}];\n"
        sources = {number: case.source() for number, case in cases.items()}
        return self.compile(root, sources, "-Cstrip=debuginfo")

    def compile(
        self, root: str, sources: dict[int, str], option: str
    ) -> list[Diagnostic]:
        # The macros read the file that they stand in, so each case has a small one.
        for number, source in sources.items():
            (self.folder / f"case{number}.rs").write_text(source)
        modules = "".join(f"mod case{number};\n" for number in sources)
        (self.folder / "main.rs").write_text(root + modules)
        # The folder that rustc runs in chooses the toolchain, as it did for cargo.
        command = [
            "rustc",
            str(self.folder / "main.rs"),
            f"--out-dir={self.folder}",
            option,
        ]
        command += ["--edition=2024", "--error-format=json", "-Awarnings"]
        command += [
            f"--extern=forall={self.library}",
            f"-Ldependency={self.library.parent}",
        ]
        result = subprocess.run(
            command, cwd=ROOT, check=False, stderr=subprocess.PIPE, text=True
        )

        errors, others = [], []
        for line in result.stderr.splitlines():
            if not line.startswith("{"):
                others.append(line)
                continue
            message = json.loads(line)
            place = next(places(message), None)
            if message["level"] == "error" and place:
                code = message["code"] and message["code"]["code"]
                errors.append(Diagnostic(*place, code, message["rendered"]))
            else:
                others.append(message["rendered"])
        if result.returncode != 0 and not errors:
            raise RuntimeError("rustc failed outside the cases:\n" + "\n".join(others))
        return errors
