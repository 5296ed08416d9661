"""Cases that clone, default and compare a type, alone or deep inside others.

A written `impl` disagrees with the derived one, and with the type's other `impl`s.
"""

from dataclasses import dataclass, replace

from .case import MARK, NO_VALUE, PROBES, Case, Probe, derive, mark
from .subjects import fill

TRAITS = ["Clone", "Default", "PartialEq", "PartialOrd", "Ord"]
ORDERING = "std::cmp::Ordering"


@dataclass(frozen=True)
class Shape:
    """A type. `make` builds one from an `i64`, and `read` gives one from a place."""

    type: str
    make: str
    read: str
    is_copy: bool
    has_array: bool = False


def written(case: Case, trait: str, leaf: Shape, is_marked: bool) -> str:
    log, own = case.function(is_marked)
    a, b = fill(leaf.read, "(*self)"), fill(leaf.read, "(*other)")
    order = f"if {a} % 3 > {b} % 3 {{ {ORDERING}::Less }} else if {a} == {b} {{ {ORDERING}::Equal }} else {{ {ORDERING}::Greater }}"
    functions = {
        "Clone": f"fn clone(&self) -> Self {{ {log}let n = {a} + {own}; {fill(leaf.make, 'n')} }}",
        "Default": f"fn default() -> Self {{ {log}let n = {own}_i64; {fill(leaf.make, 'n')} }}",
        "PartialEq": f"fn eq(&self, other: &Self) -> bool {{ {log}{a} / 2 == {b} / 2 }}",
        "PartialOrd": f"fn partial_cmp(&self, other: &Self) -> Option<{ORDERING}> {{ {log}if {a} == 4 {{ None }} else {{ Some({order}) }} }}",
        "Ord": f"fn cmp(&self, other: &Self) -> {ORDERING} {{ {log}{order.replace('% 3', '% 4')} }}",
    }[trait]
    overrides = {
        "Clone": "fn clone_from(&mut self, _: &Self) { $}",
        "PartialEq": "fn ne(&self, _: &Self) -> bool { $true }",
        "PartialOrd": f"fn {case.pick(['lt', 'le', 'gt', 'ge'])}(&self, _: &Self) -> bool {{ $true }}",
        "Ord": f"fn {case.pick(['min', 'max'])}(self, _: Self) -> Self {{ $self }}",
    }
    # A marked `impl` has only the required method.
    if trait in overrides and not is_marked and case.chance(0.3):
        functions += " " + fill(overrides[trait], case.function(False)[0])
    return f"{mark(is_marked)}impl {trait} for {leaf.type} {{ {functions} }}"


def any_leaf(case: Case) -> tuple[Shape, dict[str, str]]:
    """Declares it, and says of each trait whether it is derived, marked or written."""
    ways = (
        ["derived", "marked"]
        if case.is_pure
        else ["derived", "marked", "written", "written"]
    )
    modes = {trait: case.pick(ways) for trait in TRAITS}
    if modes["Ord"] == "marked":
        modes["Ord"] = "derived"
    is_copy = case.chance(0.4)
    derived = (
        [trait for trait in TRAITS if modes[trait] == "derived"]
        + ["Eq"]
        + ["Copy"] * is_copy
    )
    if case.chance(0.7):
        leaf = Shape("L", "L($)", "$.0", is_copy)
        case.items.append(f"{derive(case, derived)} struct L(i64);")
    else:
        make = "(if $ == 5 { L::B } else { L::A($) })"
        leaf = Shape("L", make, "(match $ { L::A(n) => n, L::B => 5 })", is_copy)
        default = "#[default] " * (modes["Default"] == "derived")
        case.items.append(f"{derive(case, derived)} enum L {{ A(i64), {default}B }}")
    for trait, mode in modes.items():
        if mode != "derived":
            case.items.append(written(case, trait, leaf, mode == "marked"))
    return leaf, modes


def wrap(case: Case, inner: Shape, depth: int) -> Shape:
    name, part, value = f"W{depth}", inner.type, inner.make
    bound = fill(inner.read, f"(*p{depth})")
    kind = case.pick(["option", "tuple", "array", "struct", "generic", "enum"])
    if kind == "option":
        make = f"(if $ == 1 {{ None }} else {{ Some({value}) }})"
        read = f"(match &$ {{ Some(p{depth}) => {bound}, None => 9 }})"
        return replace(inner, type=f"Option<{part}>", make=make, read=read)
    if kind == "tuple":
        return replace(
            inner,
            type=f"({part}, bool)",
            make=f"({value}, $ > 3)",
            read=fill(inner.read, "($.0)"),
        )
    if kind == "array":
        make = f"[{fill(value, '2_i64')}, {value}]"
        read = f"({fill(inner.read, '$[0]')} + 3 * {fill(inner.read, '$[1]')})"
        return Shape(f"[{part}; 2]", make, read, inner.is_copy, True)
    is_copy = inner.is_copy and case.chance(0.6)
    derives = derive(case, [*TRAITS, "Eq"] + ["Copy"] * is_copy)
    # A derived `eq` starts with the fields whose types are spelled as primitives.
    flag = case.pick(["bool", "bool", "core::primitive::bool", f"Flag{depth}"])
    case.items.append(f"type Flag{depth} = bool;")
    if kind == "enum":
        case.items.append(
            f"{derives} enum {name} {{ #[default] Empty, Full({part}, {flag}) }}"
        )
        make = (
            f"(if $ == 1 {{ {name}::Empty }} else {{ {name}::Full({value}, $ > 3) }})"
        )
        read = f"(match &$ {{ {name}::Full(p{depth}, _) => {bound}, _ => 9 }})"
        return replace(inner, type=name, make=make, read=read, is_copy=is_copy)
    params, field, arguments = (
        ("<U>", "U", f"<{part}>") if kind == "generic" else ("", part, "")
    )
    case.items.append(
        f"{derives} struct {name}{params} {{ part: {field}, flag: {flag} }}"
    )
    make = f"({name} {{ part: {value}, flag: $ > 3 }})"
    return Shape(
        name + arguments, make, fill(inner.read, "$.part"), is_copy, inner.has_array
    )


@dataclass(frozen=True)
class Use:
    """An expression of `a` and `b`, whose type is `T`."""

    trait: str
    expression: str
    # The type of the expression.
    result: str
    # The manual promises it on every device.
    is_builtin: bool = True
    # All that the call takes is a value, so a plain call can make it.
    is_on_values: bool = True


USES = [
    *(
        Use("PartialEq", text, "bool")
        for text in ["a == b", "a != b", "&a == &b", "&&a != &&b", "Some(a) == Some(b)"]
    ),
    Use("PartialEq", "[a][..] == [b][..]", "bool"),
    Use("PartialEq", "[a].contains(&b)", "bool"),
    Use("PartialEq", "a.eq(&b)", "bool", is_builtin=False),
    Use("PartialEq", "PartialEq::ne(&a, &b)", "bool", is_builtin=False),
    *(
        Use("PartialOrd", text, "bool")
        for text in [
            "a < b",
            "a <= b",
            "a > b",
            "a >= b",
            "&a < &b",
            "(x, a) >= (x, b)",
        ]
    ),
    Use("PartialOrd", f"matches!(a.partial_cmp(&b), Some({ORDERING}::Less))", "bool"),
    Use("PartialOrd", "a.lt(&b)", "bool", is_builtin=False),
    Use("Ord", "a.cmp(&b) as i64", "i64"),
    Use("Ord", "Ord::cmp(&a, &b) as i64", "i64"),
    *(
        Use("Ord", text, "T", is_builtin=False)
        for text in ["a.max(b)", "a.min(b)", "Ord::max(a, b)"]
    ),
    *(Use("Ord", text, "T") for text in ["std::cmp::max(a, b)", "std::cmp::min(a, b)"]),
    Use("Ord", "[a, b].into_iter().max().unwrap()", "T", is_on_values=False),
    *(
        Use("Clone", text, "T")
        for text in [
            "a.clone()",
            "(&a).clone()",
            "(&mut a).clone()",
            "(&&a).clone().clone()",
        ]
    ),
    *(
        Use("Clone", text, "T")
        for text in ["Clone::clone(&a)", "<T>::clone(&a)", "<T as Clone>::clone(&a)"]
    ),
    Use("Clone", "Some(&a).cloned().unwrap()", "T"),
    Use("Clone", "Some(&a).map(<T>::clone).unwrap()", "T"),
    Use(
        "Clone",
        "{ let mut v = vec![a; 3]; std::mem::replace(&mut v[x as usize % 3], b) }",
        "T",
    ),
    Use(
        "Clone",
        "{ let mut v = [a.clone(), a]; v.fill(b); let [first, _] = v; first }",
        "T",
    ),
    Use("Clone", "{ a.clone_from(&b); a }", "T", is_builtin=False),
    Use("Clone", "[a, b].iter().cloned().last().unwrap()", "T", is_on_values=False),
    *(
        Use("Default", text, "T")
        for text in [
            "<T>::default()",
            "Default::default()",
            "<T as Default>::default()",
        ]
    ),
    Use("Default", "(if x > 2 { Some(a) } else { None }).unwrap_or_default()", "T"),
    Use(
        "Default",
        "(if x > 2 { Some(a) } else { None }).unwrap_or_else(<T>::default)",
        "T",
    ),
    Use("Default", "{ std::mem::take(&mut a); a }", "T", is_builtin=False),
]


def namesake(case: Case, leaf: Shape) -> str:
    """Gives the leaf a method of its own that hides a trait's, and returns that trait."""
    is_marked = case.wants_mark()
    log, own = case.function(is_marked)
    value = f"let n = {own}_i64; {fill(leaf.make, 'n')}"
    trait, function = case.pick(
        [
            ("Clone", f"fn clone(&self) -> Self {{ {log}{value} }}"),
            ("Default", f"fn default() -> Self {{ {log}{value} }}"),
            ("PartialEq", f"fn eq(&self, _: &Self) -> bool {{ {log}true }}"),
            ("Ord", f"fn max(self, _: Self) -> Self {{ {log}{value} }}"),
        ]
    )
    case.items.append(f"{mark(is_marked)}impl L {{ {function} }}")
    return trait


def spell(text: str, type: str) -> str:
    return text.replace("<T>", f"<{type}>").replace("<T as", f"<{type} as")


def any_probe(case: Case, shape: Shape, use: Use) -> Probe:
    result = shape.type if use.result == "T" else use.result
    block = f"let y = 5 - x / 2; let mut a: {shape.type} = {fill(shape.make, 'x')}; let b: {shape.type} = {fill(shape.make, 'y')}; "
    probe = Probe("")
    # A named type may have a `cmp` of its own, so only generic code surely has the trait's.
    is_unsure = shape.type[0] in "LW" and "cmp(&b)" in use.expression
    if case.chance(0.25) or (case.is_pure and is_unsure):
        function = f"g{len(case.probes)}"
        head = f"fn {function}<T: {use.trait} + Value>(x: i64, mut a: T, b: T) -> {use.result}"
        probe.items.append(f"{MARK}{head} {{ {use.expression} }}")
        call = f"{function}(x, a, b)"
    else:
        call = spell(use.expression, shape.type)
    read = fill(shape.read, "c") if use.result == "T" else "c as i64"
    probe.block = f"{block}let c: {result} = {call}; ({read}, 0)"
    return probe


def generate(case: Case) -> None:
    shape, modes = any_leaf(case)
    hidden = namesake(case, shape) if not case.is_pure and case.chance(0.25) else None
    for depth in range(case.pick([0, 0, 1, 1, 1, 2])):
        shape = wrap(case, shape, depth)

    uses = USES
    if case.is_pure:
        # Arrays have no built-in order.
        traits = set(TRAITS) - ({"PartialOrd", "Ord"} if shape.has_array else set())
        uses = [use for use in uses if use.is_builtin and use.trait in traits]
    elif case.chance(0.8):
        # A refusal would hide the other calls of the case.
        uses = [
            use for use in uses if use.is_on_values or modes[use.trait] == "derived"
        ]
    for _ in range(PROBES):
        use = case.pick(uses)
        probe = any_probe(case, shape, use)
        probe.is_contested = use.trait == hidden
        if not use.is_on_values and not case.is_pure:
            probe.excuses = [
                NO_VALUE,
                "is not derived",
                "is neither derived nor marked",
            ]
        case.add(probe)
