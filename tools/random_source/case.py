"""A case is one module: some declarations, and a kernel that makes a few calls."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random
from typing import TypeVar

T = TypeVar("T")

# The length of a row in harness.rs.
PROBES = 6

MARK = "#[kernel] "

# A call on an iterator or a vector cannot be a plain call. Its refusal has this word.
NO_VALUE = "`Value`"


@dataclass(eq=False)
class Probe:
    """One call. It has its lines to itself, so an error drops it and not the case."""

    # Statements that read `x: i64`, and end in a pair of a result and a state.
    block: str
    items: list[str] = field(default_factory=list)
    # Two callees compete for it, so rustc may refuse it once it is marked.
    is_contested: bool = False
    # Words of the refusals that it may get for being beyond a limit of forall's.
    excuses: list[str] = field(default_factory=list)

    def is_excused(self, message: str) -> bool:
        return any(excuse in message for excuse in self.excuses)


@dataclass
class Case:
    number: int
    random: Random
    # It has only built-in, marked and derived code, so it must make no plain call.
    is_pure: bool
    is_parallel: bool
    items: list[str] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    # The type of the slice `items` that the kernel takes, and an element made of `x`.
    element: tuple[str, str] | None = None
    # Two of its declarations have one name.
    is_contested: bool = False
    functions: int = 0

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, choices: Sequence[T]) -> T:
        return self.random.choice(choices)

    def wants_mark(self) -> bool:
        return self.is_pure or self.chance(0.5)

    def function(self, is_marked: bool) -> tuple[str, int]:
        """For a new function: a statement that logs its run, and a value of its own."""
        self.functions += 1
        # The log is a plain call, which a marked body must sometimes be without.
        is_silent = is_marked and (self.is_pure or self.chance(0.3))
        log = "" if is_silent else f"crate::ran({self.functions}); "
        return log, 1000 * self.functions

    def add(self, probe: Probe) -> None:
        """Some calls are made on a constant, or only by some iterations."""
        if self.chance(0.1):
            probe.block = f"let x = 2_i64; {probe.block}"
        if self.chance(0.2):
            condition = self.pick(["x > 2", "x % 2 == 0", "x > 9"])
            probe.block = f"if {condition} {{ {probe.block} }} else {{ (-1, -1) }}"
        self.probes.append(probe)

    def lines(self) -> list[tuple[str, Probe | None]]:
        """The source up to the driver, and the probe that each line belongs to."""
        param = f"items: &mut [{self.element[0]}], " if self.element else ""
        indices = "forall(0..count)" if self.is_parallel else "0..count"
        row = [f"r{n}" for n in range(len(self.probes))]
        row += ["(0, 0)"] * (PROBES - len(row))
        head = [
            f"{MARK}fn k(count: usize, xs: &[i64], {param}out: &mut [crate::Row]) {{",
            f"    for i in {indices} {{",
            "        let x = xs[i];",
        ]
        tail = [f"        out[i] = [{', '.join(row)}];", "    }", "}"]
        return [
            *((text, None) for text in ["use forall::prelude::*;", *self.items]),
            *((text, probe) for probe in self.probes for text in probe.items),
            *((text, None) for text in head),
            *(
                (f"        let r{n}: (i64, i64) = {{ {probe.block} }};", probe)
                for n, probe in enumerate(self.probes)
            ),
            *((text, None) for text in tail),
        ]

    def probe_at(self, line: int) -> Probe | None:
        lines = self.lines()
        return lines[line - 1][1] if 1 <= line <= len(lines) else None

    def source(self) -> str:
        driver = (
            f"driver!(k, |x| {self.element[1]});" if self.element else "driver!(k);"
        )
        return "".join(f"{text}\n" for text, _ in self.lines()) + f"{driver}\n"

    def plain_source(self) -> str:
        """The same lines, with nothing of forall's macros."""
        text = "".join(f"{text}\n" for text, _ in self.lines())
        text = text.replace(MARK, "").replace(
            "prelude::*;", "prelude::*; use crate::Value;"
        )
        return re.sub(r"(derive\([^)]*)Value(, )?", r"\1", text)


def mark(is_marked: bool) -> str:
    return MARK if is_marked else ""


def derive(case: Case, traits: list[str]) -> str:
    """Derives these and `Value`, in one of the ways that the macro has to read."""
    modules = {"Clone": "clone", "Default": "default", "PartialEq": "cmp"}
    names = [
        f"core::{modules[name]}::{name}"
        if name in modules and case.chance(0.1)
        else name
        for name in [*traits, "Debug"]
    ]
    case.random.shuffle(names)
    cut = case.random.randrange(len(names))
    before, after = "".join(f"{name}, " for name in names[:cut]), ", ".join(names[cut:])
    return case.pick(
        [
            f"#[derive({before}Value, {after})]",
            f"#[derive({before}Value, {after})]",
            f"#[derive({before}{after})] #[derive(Value)]",
            f"#[derive(Value)] #[derive({before}{after})]",
            f"#[derive({before})] #[derive(Value)] #[cfg_attr(all(), derive({after}))]",
        ]
    )
