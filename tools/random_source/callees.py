"""Declares methods that have one name: a type's own, and those of traits."""

import re
from dataclasses import dataclass

from .case import Case, mark
from .names import I64, Name, Output, number
from .subjects import Subject, fill


@dataclass(frozen=True)
class Callee:
    # What stands before `self`.
    takes: str
    output: Output
    # The type `Self`.
    owner: str
    is_marked: bool = False
    # A method call in the case's module can find it.
    is_visible: bool = True
    # The path of its trait, and a bound that brings the trait.
    trait: str | None = None
    bound: str | None = None

    @property
    def references(self) -> str:
        """What stands before the subject in the type of `self`."""
        return self.takes + "".join(re.findall("&(?:mut )?", self.owner))


def signature(name: Name, takes: str, result: str) -> str:
    generics = "<W>" if name.is_generic else ""
    argument = f", a: {name.argument[0]}" if name.argument else ""
    return f"fn {name.text}{generics}({takes}self{argument}) -> {result}"


def body(case: Case, name: Name, callee: Callee, subject: Subject | None) -> str:
    """Without a subject, nothing is known of `self`."""
    effects, own = case.function(callee.is_marked)
    value = f"{own}_i64"
    if subject:
        stars = "*" * callee.references.count("&")
        place = f"({stars}self)"
        value += f" + {fill(subject.read, place)}"
        if stars and callee.references == "&mut " * len(stars):
            effects += f"{fill(subject.change, place)} "
    if name.argument and name.argument[0] == "&mut i64":
        effects += f"*a += {own}; "
    elif name.argument:
        value += " + *a as i64" if name.argument[0].startswith("&") else " + a as i64"
    return f"{{ {effects}let n = {value}; {fill(callee.output.make, 'n')} }}"


def any_output(case: Case, name: Name) -> Output:
    if name.output.is_cast and not name.is_inferred and case.chance(0.15):
        return case.pick([I64, number("u32"), number("f32")])
    return name.output


def any_takes(case: Case) -> str:
    return case.pick(["", "", "&", "&", "&mut "])


def inherent(case: Case, name: Name, subject: Subject) -> Callee:
    is_apart = case.chance(0.3)
    is_private = is_apart and not case.is_pure and case.chance(0.6)
    callee = Callee(
        any_takes(case),
        any_output(case, name),
        subject.type,
        case.wants_mark(),
        not is_private,
    )
    head = (
        f"impl<U: Value> {subject.generic}"
        if subject.generic and case.chance(0.5)
        else f"impl {subject.type}"
    )
    function = f"{signature(name, callee.takes, callee.output.type)} {body(case, name, callee, subject)}"
    block = (
        f"{mark(callee.is_marked)}{head} {{ {'' if is_private else 'pub '}{function} }}"
    )
    case.items += ["mod own { use super::*;", block, "}"] if is_apart else [block]
    return callee


def any_owner(
    case: Case, subject: Subject, takes: str, is_marked: bool
) -> tuple[str, str]:
    """The parameters of an `impl`, and the type that it is for."""
    owners = 4 * [("", subject.type)]
    if subject.kind == "slice" and (is_marked or not takes):
        # A marked trait cannot be for a slice or a reference.
        owners = [("", "[i64; 3]")] if is_marked else [("", "&[i64]")]
    elif subject.generic:
        owners.append(("<U: Value>", subject.generic))
    if not is_marked:
        twice = case.pick(["&&", "&&mut ", "&mut &", "&mut &mut "])
        owners += [("", borrow + subject.type) for borrow in ["&", "&mut ", twice]]
        if subject.kind in ("array", "vector") and takes:
            owners += 2 * [("", "[i64]")]
    # A type's own methods are hidden from such an `impl`, so only a plain call is sure to be right.
    if not case.is_pure:
        params = ["<B>", "<B: Copy>"] + ["<B: Value>"] * subject.is_value
        owners.append((case.pick(params), "B"))
    return case.pick(owners)


def trait(
    case: Case, name: Name, subject: Subject, index: int, earlier: list[Callee]
) -> Callee:
    is_marked = case.wants_mark() and subject.is_value
    takes, output = any_takes(case), any_output(case, name)
    # rustc refuses a marked `impl` whose signature differs from that of the type's own method.
    if is_marked and earlier and not earlier[0].trait and case.chance(0.8):
        takes, output = earlier[0].takes, earlier[0].output
    params, owner = any_owner(case, subject, takes, is_marked)
    scopes = ["here"] * 4 + ["used", "unnamed", "renamed", "glob"]
    scope = case.pick(scopes if case.is_pure else [*scopes, "hidden", "hidden"])
    style = case.pick(
        ["required"] * 3 + ["provided", "provided", "overridden", "associated"]
    )
    is_generic = case.chance(0.15)

    declared = f"T{index}<P>" if is_generic else f"T{index}"
    implemented = declared.replace("<P>", "<u8>")
    path = {"here": implemented, "renamed": implemented.replace("T", "R")}.get(
        scope, f"m{index}::{implemented}"
    )
    bound = path
    if style == "associated":
        bound = f"{path[:-1] + ', ' if is_generic else path + '<'}Out = {output.type}>"
    has_child = case.chance(0.2)
    callee = Callee(
        takes,
        output,
        owner,
        is_marked,
        scope != "hidden",
        path,
        f"Child{index}" if has_child else bound,
    )

    head = signature(name, takes, "Self::Out" if style == "associated" else output.type)
    in_trait, in_impl = f"{head};", ""
    if style in ("provided", "overridden"):
        in_trait = f"{head} {body(case, name, callee, None)}"
    if style != "provided":
        in_impl = f"{head} {body(case, name, callee, None if params else subject)}"
    if style == "associated":
        in_trait, in_impl = (
            f"type Out; {in_trait}",
            f"type Out = {output.type}; {in_impl}",
        )
    lines = [
        f"{mark(is_marked)}pub trait {declared}{'' if takes else ': Sized'} {{ {in_trait} }}",
        f"{mark(is_marked)}impl{params} {implemented} for {owner} {{ {in_impl} }}",
    ]
    if scope != "here":
        # Alone in its module, the trait meets the others only where it is called.
        alone = "use forall::prelude::*;" + " use super::S;" * subject.is_users
        lines = [
            f"mod m{index} {{ {case.pick([alone, alone, 'use super::*;'])}",
            *lines,
            "}",
        ]
    imports = {
        "used": f"T{index}",
        "unnamed": f"T{index} as _",
        "renamed": f"T{index} as R{index}",
        "glob": "*",
    }
    if scope in imports:
        lines.append(f"use m{index}::{imports[scope]};")
    if has_child:
        child = mark(is_marked and case.chance(0.5))
        lines.append(f"{child}trait Child{index}: {bound} {{}}")
        lines.append(f"{child}impl{params} Child{index} for {owner} {{}}")
    case.items += lines
    return callee
