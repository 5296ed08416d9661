"""Cases whose functions, modules and types take the names of built-in ones."""

from dataclasses import dataclass

from .case import MARK, PROBES, Case, Probe, derive, mark


@dataclass(frozen=True)
class Function:
    """One that gives a number. `real` is the path of the built-in."""

    real: str
    params: str
    arguments: str
    result: str = "i64"

    @property
    def name(self) -> str:
        return self.real.rpartition("::")[2]


FUNCTIONS = [
    Function("std::cmp::max", "a: i64, b: i64", "x, 3"),
    Function("std::cmp::min", "a: i64, b: i64", "x, 3"),
    Function("std::mem::replace", "a: &mut i64, b: i64", "&mut spare, 7"),
    Function("forall::erf", "a: f64", "x as f64", "f64"),
    Function("f64::sqrt", "a: f64", "x as f64", "f64"),
    Function("i64::abs", "a: i64", "2 - x"),
    Function("i64::pow", "a: i64, b: u32", "x, 2"),
    Function("i64::from", "a: i32", "x as i32"),
    Function("i64::default", "", ""),
]


def define(case: Case, function: Function, name: str, is_marked: bool) -> str:
    log, own = case.function(is_marked)
    if "&mut" in function.params:
        log += f"*a += {own}; "
    value = f"{own} as {function.result}"
    return f"fn {name}({function.params}) -> {function.result} {{ {log}{value} }}"


def free(case: Case, function: Function, name: str) -> str:
    is_marked = case.wants_mark()
    return f"{mark(is_marked)}pub {define(case, function, name, is_marked)}"


def bare_name(case: Case, function: Function) -> list[str]:
    """Gives the name a meaning, perhaps over that of a glob. Returns paths to call."""
    name, paths = function.name, [function.name]
    if case.chance(0.5) and name != "erf":
        case.items += [
            "mod all { use super::*;",
            free(case, function, name),
            "}",
            "use all::*;",
        ]
        paths.append(f"all::{name}")
        if case.chance(0.3):
            return paths
    way = case.pick(["defined", "renamed", "real", "swapped"])
    if way == "real" and function.real.startswith(("std", "forall")):
        case.items.append(f"use {function.real};")
    elif way == "swapped" and name in ("min", "max"):
        case.items.append(
            f"use std::cmp::{'min' if name == 'max' else 'max'} as {name};"
        )
    elif way == "renamed":
        case.items += ["mod other { use super::*;", free(case, function, "first"), "}"]
        case.items.append(f"use other::first as {name};")
    else:
        case.items.append(free(case, function, name))
    return [*paths, f"self::{name}"]


def module(case: Case, function: Function) -> list[str]:
    """A module that has the name of std's."""
    name = function.real.split("::")[-2]
    name = name if name in ("cmp", "mem") else "math"
    case.items += [
        f"mod {name} {{ use super::*;",
        free(case, function, function.name),
        "}",
    ]
    return [f"{name}::{function.name}"]


def associated(case: Case, function: Function) -> list[str]:
    """A type's own function, and a trait's for that type and for a number."""
    name, paths = function.name, [f"S::{function.name}"]
    case.items.append(f"{derive(case, ['Clone', 'Copy'])} struct S;")
    # Every type has a `from` already, which a trait's would compete with.
    has_own = case.chance(0.6) or case.is_pure and name == "from"
    if has_own:
        is_marked = case.wants_mark()
        case.items.append(
            f"{mark(is_marked)}impl S {{ {define(case, function, name, is_marked)} }}"
        )
    if has_own and case.is_pure:
        return paths
    is_marked, number = case.wants_mark(), function.result
    case.items.append(
        f"{mark(is_marked)}trait Make {{ {define(case, function, name, is_marked)} }}"
    )
    for owner in ["S"] if case.is_pure else ["S", number]:
        member = define(case, function, name, is_marked) if case.chance(0.7) else ""
        case.items.append(f"{mark(is_marked)}impl Make for {owner} {{ {member} }}")
        paths += [f"<{owner} as Make>::{name}", f"through::<{owner}>"]
    names = ", ".join(param.partition(":")[0] for param in function.params.split(", "))
    head = f"fn through<T: Make>({function.params}) -> {number}"
    case.items.append(f"{MARK}{head} {{ T::{name}({names}) }}")
    case.is_contested = not case.is_pure
    return paths if case.is_pure else [*paths, f"{number}::{name}"]


def generate(case: Case) -> None:
    function = case.pick(FUNCTIONS)
    paths = [function.real]
    for declare in case.random.sample([bare_name, module, associated], 2):
        paths += declare(case, function)
    for _ in range(PROBES):
        path, setup = case.pick(paths), "let mut spare = x; "
        is_contested = case.is_contested and path.split("::")[0] in ("S", "i64", "f64")
        form = case.pick(["call"] * 4 + ["variable", "namesake", "closure"])
        if form == "closure":
            setup += f"let {function.name} = |{function.params}| 77; "
            path = function.name
        elif form != "call":
            variable = "f" if form == "variable" else function.name
            setup, path = f"{setup}let {variable} = {path}; ", variable
        block = f"{setup}let r = {path}({function.arguments}) as i64; (r, spare)"
        case.add(Probe(block, is_contested=is_contested))

    # To tell a variable from a function the macro imports the name, and rustc does not let it
    # import a kernel that hides a glob's.
    name = function.name
    if name == "erf" or "use all::*;" in case.items:
        has_variable = any(f"let {name} =" in probe.block for probe in case.probes)
        for probe in case.probes:
            if f"= {name};" in probe.block or (
                has_variable and f"= {name}(" in probe.block
            ):
                probe.excuses.append("is ambiguous")
