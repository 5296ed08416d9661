"""Cases with several `impl`s of one operator, which differ in their operands."""

from .case import MARK, PROBES, Case, Probe, derive, mark

BINARY = {"Add": "+", "Sub": "-", "Mul": "*", "Rem": "%", "BitXor": "^", "Shl": "<<"}
UNARY = {"Neg": "-", "Not": "!"}
PAIRS = [
    ("S", "S"),
    ("S", "&S"),
    ("&S", "S"),
    ("&S", "&S"),
    ("S", "i64"),
    ("i64", "S"),
    ("S", "f32"),
]


def read(name: str, type: str) -> str:
    return f"{name}.0" if "S" in type else f"({name} as i64)"


def operand(type: str, variable: str) -> str:
    return {"S": variable, "&S": f"&{variable}", "i64": "x", "f32": "2.0_f32"}[type]


def implement(case: Case, head: str, members: str) -> None:
    """In `members`, `@` stands for the start of the body and `#` for its own value."""
    is_marked = case.wants_mark()
    log, own = case.function(is_marked)
    members = members.replace("@", log).replace("#", str(own))
    case.items.append(f"{mark(is_marked)}impl {head} {{ {members} }}")


def probe(statements: str, items: list[str] | None = None) -> Probe:
    setup = "let mut a = S(x); let b = S(7 - x);"
    return Probe(f"{setup} {statements} (r, a.0)", items or [])


def binary(case: Case, trait: str, left: str, right: str) -> list[Probe]:
    name, sign, path = trait.lower(), BINARY[trait], f"std::ops::{trait}"
    value = f"# + {read('self', left)} * 10 + {read('other', right)}"
    function = f"fn {name}(self, other: {right}) -> S {{ @S({value}) }}"
    implement(case, f"{path}<{right}> for {left}", f"type Output = S; {function}")

    a, b, generic = operand(left, "a"), operand(right, "b"), f"g{case.functions}"
    bounds = f"<A: {path}<B, Output = S> + Value, B: Value>"
    helper = f"{MARK}fn {generic}{bounds}(a: A, b: B) -> S {{ a {sign} b }}"
    probes = [
        probe(f"let r = ({a} {sign} {b}).0;"),
        probe(f"let r = {generic}({a}, {b}).0;", [helper]),
    ]
    if not case.is_pure:
        method = probe(f"let r = ({a}).{name}({b}).0;")
        method.is_contested = case.is_contested
        probes += [method, probe(f"let r = {path}::{name}({a}, {b}).0;")]
    return probes


def assigning(case: Case, trait: str) -> list[Probe]:
    right = case.pick(["S", "&S", "i64"])
    function = f"fn {trait.lower()}_assign(&mut self, other: {right}) {{ @self.0 += # + {read('other', right)}; }}"
    implement(case, f"std::ops::{trait}Assign<{right}> for S", function)
    case.element = ("S", "S(x)")
    change = f"{BINARY[trait]}= {operand(right, 'b')};"
    return [
        probe(f"a {change} let r = 0;"),
        probe(f"let p = &mut a; *p {change} let r = 0;"),
        probe(f"items[i] {change} let r = 0;"),
    ]


def unary(case: Case) -> list[Probe]:
    trait, type = case.pick(list(UNARY)), case.pick(["S", "&S"])
    function = f"fn {trait.lower()}(self) -> i64 {{ @# + self.0 }}"
    implement(case, f"std::ops::{trait} for {type}", f"type Output = i64; {function}")
    return [probe(f"let r = {UNARY[trait]}{operand(type, 'a')};")]


def indexing(case: Case) -> list[Probe]:
    function = "fn index(&self, at: i64) -> &i64 { @&self.0 }"
    implement(case, "std::ops::Index<i64> for S", f"type Output = i64; {function}")
    return [probe("let r = a[x];"), probe("let r = (&&a)[2];")]


def mixed_equality(case: Case) -> list[Probe]:
    """It stands beside the derived `impl`, which compares the type with itself."""
    right = case.pick(["i64", "&S"])
    function = f"fn eq(&self, other: &{right}) -> bool {{ @self.0 > {read('(*other)', right)} - 2 }}"
    implement(case, f"PartialEq<{right}> for S", function)
    b = operand(right, "b")
    tests = [f"a == {b}", f"a != {b}", "a == b", "&a == &b"]
    if not case.is_pure:
        tests.append(f"[a] == [{b}]")
    return [probe(f"let r = ({test}) as i64;") for test in tests]


def generate(case: Case) -> None:
    trait = case.pick(list(BINARY))
    case.items.append(f"use std::ops::{trait};")
    case.items.append(f"{derive(case, ['Clone', 'Copy', 'PartialEq'])} struct S(i64);")
    if not case.is_pure and case.chance(0.3):
        case.is_contested = True
        takes = case.pick(["self", "&self"])
        implement(
            case,
            "S",
            f"fn {trait.lower()}({takes}, other: S) -> S {{ @S(# + other.0) }}",
        )
    probes = []
    pairs = case.random.sample(PAIRS, case.pick([1, 2, 3]))
    for left, right in pairs:
        probes += binary(case, trait, left, right)
    if case.chance(0.5):
        probes += assigning(case, trait)
    probes += case.pick([unary, indexing, mixed_equality])(case)
    for each in case.random.sample(probes, min(PROBES, len(probes))):
        case.add(each)
