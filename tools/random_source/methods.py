"""Cases that call one name on one type, in many ways, with up to four callees."""

from dataclasses import dataclass

from .callees import Callee, inherent, trait
from .case import MARK, NO_VALUE, PROBES, Case, Probe
from .names import NEW, Name, names
from .subjects import Subject, any_subject, fill

# The refusals that stand for limits of forall's, each after what gets it.
# A literal with no suffix.
NO_TYPE = "give the number its type"
# An atomic on a variable.
NO_ELEMENT = "works on an element of an array or a slice"
# `Trait::f`, where the file declares no trait with that name.
NO_TRAIT = "expected a type, found a trait"
# A generic method that has a rival.
NO_GENERICS = "type annotations needed"
# A call on a slice, beside a marked trait that has the name and is for every type.
TWO_SIBLINGS = "multiple applicable items"

BORROWS = [
    "",
    "",
    "",
    "&",
    "&",
    "&mut ",
    "&mut ",
    "&&",
    "&mut &",
    "&&mut ",
    "&mut &mut ",
]


@dataclass
class Calls:
    case: Case
    subject: Subject
    name: Name
    callees: list[Callee]

    def is_contested(self) -> bool:
        return sum(callee.is_visible for callee in self.callees) > 1

    def is_atomic(self) -> bool:
        return self.name.bound == "Atomic" and self.name.is_on(self.subject)

    def method(self, receiver: str) -> str:
        return f"{receiver}.{self.member()}({self.arguments().removeprefix(', ')})"

    def member(self) -> str:
        return self.name.text + ("::<u8>" if self.name.is_generic else "")

    def arguments(self) -> str:
        return f", {self.name.argument[1]}" if self.name.argument else ""

    def variable(self) -> tuple[str, str]:
        """Statements that declare a value, and its place."""
        case, subject = self.case, self.subject
        value = fill(subject.make, "x")
        if subject.kind == "iterator":
            return "", value
        forms = 3 * [(f"let mut v = {value}; ", "v")]
        if subject.is_value:
            forms += [(f"let mut v = (x, {value}); ", "v.1")]
        if subject.is_copy:
            forms += [(f"let mut v = [{value}; 2]; ", "v[i % 2]"), ("", "items[i]")]
        setup, place = (
            forms[-1] if self.is_atomic() and case.chance(0.9) else case.pick(forms)
        )
        if place == "items[i]":
            case.element = (
                "[i64; 3]" if subject.kind == "slice" else subject.type,
                value,
            )
        return setup, f"{place}[..]" if subject.kind == "slice" else place

    def probe(
        self, setup: str, call: str, place: str | None, is_moved: bool = False
    ) -> Probe:
        """Reads the result of the call, and then what it may have changed."""
        name, subject = self.name, self.subject
        state = "0"
        if place and subject.kind != "iterator" and (subject.is_copy or not is_moved):
            state = fill(subject.read, place.removesuffix("[..]"))
        if "spare" in self.arguments():
            setup, state = f"let mut spare = x; {setup}", f"{state} + spare"
        if name.is_inferred:
            call = f"({{ let c: {name.output.type} = {call}; c }})"
        block = f"{setup}let r = {fill(name.output.read, call)}; (r, {state})"
        probe = Probe(block, is_contested=self.is_contested())
        if not subject.is_value and not self.case.is_pure:
            probe.excuses.append(NO_VALUE)
        if name.is_generic and probe.is_contested:
            probe.excuses.append(NO_GENERICS)
        is_blanket = any(each.is_marked and each.owner == "B" for each in self.callees)
        if is_blanket and subject.kind == "slice":
            probe.excuses.append(TWO_SIBLINGS)
        if self.is_atomic() and (place != "items[i]" or is_moved):
            probe.excuses.append(NO_ELEMENT)
        return probe

    def by_method(self) -> Probe:
        case, (setup, place) = self.case, self.variable()
        borrow = "" if self.subject.kind == "iterator" else case.pick(BORROWS)
        # A receiver of just the type that some callee takes is the likeliest to find it.
        if borrow and case.chance(0.3):
            borrow = case.pick(self.callees).references
        # Behind a `&mut` to a reference, `clone` is right only as a plain call.
        if case.is_pure and self.name.text == "clone" and borrow.startswith("&mut &"):
            borrow = "&mut "
        receiver = f"({borrow}{place})" if borrow else place
        if borrow and case.chance(0.4):
            setup, receiver = f"{setup}let mut p = {receiver}; ", "p"
        may_move = not borrow and any(not callee.takes for callee in self.callees)
        return self.probe(setup, self.method(receiver), place, may_move)

    def on_temporary(self) -> Probe:
        literals = self.subject.literals
        if not literals or self.case.chance(0.3):
            return self.probe("", self.method(fill(self.subject.make, "x")), None)
        if self.case.is_pure or self.case.chance(0.8):
            return self.probe("", self.method(literals[0]), None)
        probe = self.probe("", self.method(f"({literals[1]})"), None)
        probe.excuses.append(NO_TYPE)
        return probe

    def in_closure(self) -> Probe:
        setup, place = self.variable()
        borrow = self.case.pick(["&", "&mut "])
        setup += f"let mut f = |p: {borrow}{self.subject.type}| {self.method('p')}; "
        return self.probe(setup, f"f({borrow}{place})", place)

    def by_path(self) -> Probe:
        case, (setup, place) = self.case, self.variable()
        callee = case.pick(self.callees)
        is_concrete = callee.owner != "B" and "U" not in callee.owner
        owner = callee.owner if is_concrete else self.subject.type
        if owner == "[i64; 3]":
            place = place.removesuffix("[..]")
        elif owner == "[i64]" and self.subject.kind != "slice":
            place += "[..]"
        receiver = callee.references + place

        prefixes = [owner if owner.isalnum() else f"<{owner}>"]
        if callee.trait:
            prefixes += [
                f"<{owner} as {callee.trait}>",
                callee.trait.replace("<", "::<"),
            ]
        prefix = case.pick(prefixes)
        path, items = f"{prefix}::{self.member()}", []
        form = case.pick(["call", "call", "variable", "passed"])
        if form == "variable":
            setup, call = f"{setup}let f = {path}; ", f"f({receiver}{self.arguments()})"
        elif form == "passed" and not self.name.argument:
            apply = f"apply{len(case.probes)}"
            items = [
                f"{MARK}fn {apply}<A, R>(f: impl Fn(A) -> R, a: A) -> R {{ f(a) }}"
            ]
            call = f"{apply}({path}, {receiver})"
        else:
            call = f"{path}({receiver}{self.arguments()})"
        probe = self.probe(setup, call, place, receiver == place)
        probe.items = items
        if prefix.startswith("R"):
            probe.excuses.append(NO_TRAIT)
        # A path that names the trait has one meaning.
        probe.is_contested &= prefix == prefixes[0]
        return probe

    def in_generic_code(self) -> Probe:
        case, name, subject = self.case, self.name, self.subject
        bounded = [callee for callee in self.callees if callee.bound]
        if not bounded or not subject.is_value or subject.kind == "slice":
            return self.by_method()
        chosen = case.random.sample(bounded, min(len(bounded), case.pick([1, 1, 2])))
        callee, number = chosen[0], len(case.probes)
        bounds = [str(each.bound) for each in chosen] + ["Value"]
        bounds += ["Copy"] if subject.is_copy and case.chance(0.7) else []
        case.random.shuffle(bounds)
        bound = " + ".join(bounds)

        setup, place = self.variable()
        borrow = case.pick([callee.takes, callee.takes, "", "&mut "])
        form = case.pick(["bound", "bound", "where", "impl", "associated", "provided"])
        own = {"associated": "H::Part", "provided": "Self"}.get(form, "T")
        # In std's traits, these types are `Self`.
        is_stds = callee.trait is None
        takes_own = is_stds and name.argument and subject.type in name.argument[0]
        gives_own = (
            is_stds and name.output.type == subject.type and not name.is_inferred
        )
        if form == "impl" and (takes_own or gives_own):
            form = "bound"
        param = f", a: {name.argument[0]}" if name.argument else ""
        param = param.replace(subject.type, own) if takes_own else param
        result = own if gives_own else callee.output.type
        argument = "a" if name.argument else ""

        receiver = "self" if form == "provided" else "v"
        calls = 3 * [f"{receiver}.{self.member()}({argument})"]
        if form != "impl":
            passed = f"{callee.takes}{'*' * bool(borrow)}{receiver}, {argument}"
            calls.append(f"{own}::{self.member()}({passed})")
            if callee.trait:
                calls.append(f"<{own} as {callee.trait}>::{self.member()}({passed})")
        rest = f"{param}) -> {result}"
        body, function = f"{{ {case.pick(calls)} }}", f"g{number}"
        if form == "provided":
            items = [
                f"{MARK}trait G{number}: {bound} {{ fn via({borrow or 'mut '}self{rest} {body} }}",
                f"{MARK}impl G{number} for {subject.type} {{}}",
            ]
            function = f"<{subject.type} as G{number}>::via"
        elif form == "associated":
            items = [
                f"trait H{number} {{ type Part: {bound}; }}",
                f"impl H{number} for u8 {{ type Part = {subject.type}; }}",
                f"{MARK}fn {function}<H: H{number}>(mut v: {borrow}{own}{rest} {body}",
            ]
            function += "::<u8>"
        else:
            heads = {
                "bound": f"<T: {bound}>(mut v: {borrow}T{rest}",
                "where": f"<T>(mut v: {borrow}T{rest} where T: {bound}",
                "impl": f"(mut v: {borrow}(impl {bound}){rest}",
            }
            items = [f"{MARK}fn {function}{heads[form]} {body}"]
        call = f"{function}({borrow}{place}{self.arguments()})"
        probe = self.probe(setup, call, place, not borrow)
        probe.items = items
        # A bound shows a trait that is not in scope.
        probe.is_contested = (
            sum(each.is_visible or each in chosen for each in self.callees) > 1
        )
        return probe


def any_name(case: Case, subject: Subject) -> Name:
    known = names(subject)
    own = [name for name in known if name.is_on(subject)]
    if case.is_pure:
        own = [name for name in own if name.is_builtin]
        if own and (
            not subject.is_value or subject.kind == "slice" or case.chance(0.5)
        ):
            return case.pick(own)
        foreign = (
            [name for name in known if not name.is_on(subject)]
            if subject.is_users
            else []
        )
        return case.pick(foreign if foreign and case.chance(0.5) else NEW)
    return case.pick(
        case.pick([known, NEW] if subject.is_users else [own, own, own, known, NEW])
    )


def generate(case: Case) -> None:
    subject = any_subject(case)
    name = any_name(case, subject)
    callees = []
    if name.is_on(subject):
        is_list = (
            subject.kind in ("array", "vector") and name.takes and name.text != "clone"
        )
        owner = "[i64]" if is_list else subject.type
        callees.append(Callee(name.takes, name.output, owner, bound=name.bound))
    count = 1 - len(callees) if case.is_pure else case.pick([1, 1, 2, 2, 3])
    for index in range(count):
        is_own = index == 0 and subject.is_users and case.chance(0.6)
        callees.append(
            inherent(case, name, subject)
            if is_own
            else trait(case, name, subject, index, callees)
        )
    case.is_contested = len(callees) > 1

    calls = Calls(case, subject, name, callees)
    forms = 4 * [calls.by_method] + 2 * [calls.by_path, calls.in_generic_code]
    forms += [calls.on_temporary, calls.in_closure]
    if subject.kind == "iterator":
        forms = [calls.by_method, calls.by_method, calls.by_path]
    for _ in range(2 if subject.kind == "iterator" else PROBES):
        case.add(case.pick(forms)())
