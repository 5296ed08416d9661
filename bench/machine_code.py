"""Compares the machine code of forall's CUDA kernels with that of their twins in CUDA C++.

It needs no GPU. The mock driver runs each workload of `cuda_twins --small`, and counts how often a warp issues each
instruction of the PTX. NVIDIA's assembler then makes the machine code, whose line table carries those counts over to its
basic blocks. So the figure covers every launch of a workload, with each loop weighted by its trips.

Counts are only a proxy for time: they know nothing of memory, latency or occupancy.
"""

import argparse
import math
import os
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
from scipy.optimize import linprog

SOURCE = Path(__file__).parent / "src/bin/cuda_twins/twins.cu"
MOST_MEAN = 1.2
MOST_RATIO = 1.6


@dataclass
class Block:
    """A basic block of machine code: its instructions, each with the line of PTX that it comes from."""

    label: str = ""
    instructions: list[tuple[int, str]] = field(default_factory=list)

    def leads_to(self, other: "Block", is_next: bool) -> bool:
        last = self.instructions[-1][1]
        falls_through = not re.fullmatch(r"BRA `\(.*\)|EXIT", last)
        return (is_next and falls_through) or (
            bool(other.label) and (f"({other.label})" in last or "BRX" in last)
        )

    def votes(self, counts: Counter[int]) -> Counter[int]:
        """How many of its instructions come from a line with each count. A call is for a rare case."""
        is_rare = any("CALL" in text for _, text in self.instructions)
        return Counter(0 if is_rare else counts[line] for line, _ in self.instructions)


def block_issues(blocks: list[Block], counts: Counter[int]) -> list[int]:
    """How often each block runs.

    The assembler moves instructions between blocks, so their lines disagree. This finds the numbers that differ least
    from those of the lines, such that no block runs more often than those that lead to it, or than those that it leads to.
    """
    size = len(blocks)
    edges = np.array(
        [
            [a.leads_to(b, j == i + 1) for j, b in enumerate(blocks)]
            for i, a in enumerate(blocks)
        ]
    )
    goes_on = ["EXIT" not in block.instructions[-1][1] for block in blocks]
    flows = np.vstack([(np.eye(size) - edges.T)[1:], (np.eye(size) - edges)[goes_on]])
    # Each vote has a variable that is at least its distance from the block's.
    votes = [
        (k, count, weight)
        for k, block in enumerate(blocks)
        for count, weight in block.votes(counts).items()
    ]
    voters, wanted, weights = np.array(votes).T
    own, distances = np.eye(size)[voters], -np.eye(len(votes))
    warps = counts[min(counts)]
    solution = linprog(
        np.concatenate([np.zeros(size), weights]),
        A_ub=np.block(
            [
                [flows, np.zeros((len(flows), len(votes)))],
                [own, distances],
                [-own, distances],
            ]
        ),
        b_ub=np.concatenate([np.zeros(len(flows)), wanted, -wanted]),
        bounds=[(warps, warps)] + [(0, None)] * (size - 1 + len(votes)),
    )
    return [round(issues) for issues in solution.x[:size]]


@dataclass
class Kernel:
    blocks: list[Block]
    registers: int
    spilled_bytes: int


def output(*command: str | Path, env: dict[str, str] | None = None) -> str:
    done = subprocess.run(
        command,
        check=False,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode != 0:
        sys.exit(f"{command[0]} has failed:\n{done.stdout}")
    return done.stdout


def with_line_table(ptx: str) -> str:
    """Names each line as its own source. The assembler may not unroll, or one line would stand for several loops."""
    lines = []
    for number, line in enumerate(ptx.splitlines(), 1):
        if re.match(r"\s+(\{ *\S|[@a-z]).*;", line):
            lines.append(f".loc 1 {number} 0")
        lines.append(line)
        if line.startswith(".address_size"):
            lines += ['.file 1 "module.ptx"', '.pragma "nounroll";']
    return "\n".join(lines) + "\n"


def basic_blocks(listing: str) -> list[Block]:
    """Of one function's listing, up to the subroutines and the padding behind it."""
    blocks, line = [Block()], 0
    for text in re.split(r"\n\s*\.weak|\n(\.L_x_\d+):\n.*BRA `\(\1\)", listing)[
        0
    ].splitlines():
        if found := re.search(r'//## File ".*", line (\d+)', text):
            line = int(found[1])
        elif found := re.match(r"\s+/\*[0-9a-f]+\*/\s+(.*?) ?;", text):
            blocks[-1].instructions.append((line, found[1]))
            if re.search(r"\b(BRA|BRX|EXIT)\b", found[1]):
                blocks.append(Block())
        elif text.startswith(".L_"):
            blocks.append(Block(text.strip().removesuffix(":")))
    return [block for block in blocks if block.instructions]


@cache
def assemble(toolkit: Path, architecture: str, module: Path) -> dict[str, Kernel]:
    marked, cubin = module.with_suffix(".marked"), module.with_suffix(".cubin")
    marked.write_text(with_line_table(module.read_text()))
    options = ["--verbose", f"--gpu-name={architecture}", "--output-file", cubin]
    # Registers and spills are those of the code as a driver would assemble it.
    report = output(toolkit / "ptxas", *map(str, options), module)
    output(toolkit / "ptxas", *map(str, options), "--generate-line-info", marked)
    listing = output(toolkit / "nvdisasm", "--print-code", "--print-line-info", cubin)
    parts = re.split(r"\n\.text\.(\w+):\n", listing)
    code = dict(zip(parts[1::2], parts[2::2], strict=True))
    usage = r"Compiling entry function '(\w+)'.*?(\d+) bytes spill stores.*?Used (\d+) registers"
    return {
        name: Kernel(basic_blocks(code[name]), int(registers), int(spilled))
        for name, spilled, registers in re.findall(usage, report, re.DOTALL)
    }


def launches(log: Path) -> dict[tuple[str, str], Counter[int]]:
    """For each module and kernel, the issues of each line over all its launches."""
    totals: dict[tuple[str, str], Counter[int]] = defaultdict(Counter)
    for words in map(str.split, log.read_text().splitlines()):
        if words[0] == "launch":
            for pair in words[4:]:
                line, count = map(int, pair.split(":"))
                totals[words[1], words[2]][line] += count
    return totals


def compare(
    arguments: argparse.Namespace, folder: Path, workload: str
) -> tuple[float, int]:
    """Prints a workload's row, and returns its ratio and forall's spilled bytes."""
    log = folder / f"{workload}.log"
    settings = {
        "LD_LIBRARY_PATH": str(folder),
        "MOCK_CUDA_KEEP": str(folder),
        "MOCK_CUDA_LOG": str(log),
    }
    settings["MOCK_CUDA_CAPABILITY"] = arguments.architecture.removeprefix("sm_")
    output(
        arguments.program,
        folder / "twins",
        "--small",
        workload,
        env=os.environ | settings,
    )
    totals, registers, spilled = [0, 0], [0, 0], 0
    for (module, name), counts in launches(log).items():
        kernel = assemble(
            arguments.toolkit, arguments.architecture, folder / f"{module}.ptx"
        )[name]
        side = 0 if name.startswith("loop_at_line") else 1
        issues = block_issues(kernel.blocks, counts)
        own = sum(
            count * len(block.instructions)
            for count, block in zip(issues, kernel.blocks, strict=True)
        )
        totals[side] += own
        registers[side] = max(registers[side], kernel.registers)
        spilled += kernel.spilled_bytes if side == 0 else 0
        if arguments.show:
            print(
                f"// {name} in {module}.ptx: {own} instructions, {kernel.registers} registers"
            )
            for count, block in zip(issues, kernel.blocks, strict=True):
                print(
                    "".join(
                        f"{count:9} {text}\n" for _, text in block.instructions if count
                    ),
                    end="",
                )
    ratio = totals[0] / totals[1]
    print(
        f"| {workload} | {totals[0]:,} | {totals[1]:,} | {ratio:.2f} | {registers[0]} / {registers[1]} | {spilled} |"
    )
    return ratio, spilled


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", help="all, if none is named")
    parser.add_argument(
        "--toolkit",
        type=Path,
        required=True,
        help="the folder of nvcc, ptxas and nvdisasm",
    )
    parser.add_argument(
        "--program",
        type=Path,
        required=True,
        help="cuda_twins, built without overflow checks",
    )
    parser.add_argument("--driver", type=Path, required=True, help="libmock_cuda.so")
    parser.add_argument("--architecture", default="sm_90")
    parser.add_argument(
        "--show", action="store_true", help="print the code that runs, with its counts"
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "libcuda.so").symlink_to(arguments.driver.resolve())
        options = [
            "-ccbin",
            "g++",
            "-O3",
            "--use_fast_math",
            f"-arch={arguments.architecture}",
            "-ptx",
        ]
        output(arguments.toolkit / "nvcc", *options, SOURCE, "-o", folder / "twins")
        print("Instructions that warps issue. They are only a proxy for time.\n")
        print(
            "| Workload | forall | Twin | Ratio | Registers | Spilled bytes |\n|---|---|---|---|---|---|"
        )
        workloads = arguments.workloads or output(arguments.program, "--list").split()
        results = {
            workload: compare(arguments, folder, workload) for workload in workloads
        }
    # The twins of the gradients are derived by hand, with algebra that no differentiation does.
    ratios = [
        ratio
        for workload, (ratio, _) in results.items()
        if not workload.startswith("grad_")
    ] or [1.0]
    mean = math.exp(statistics.fmean(map(math.log, ratios)))
    print(
        f"\nForward workloads: a geometric mean of {mean:.2f}, and at most {max(ratios):.2f}."
    )
    if (
        mean > MOST_MEAN
        or max(ratios) > MOST_RATIO
        or any(spilled for _, spilled in results.values())
    ):
        sys.exit(
            f"The goal is a mean of {MOST_MEAN}, none above {MOST_RATIO}, and no spills."
        )


if __name__ == "__main__":
    main()
