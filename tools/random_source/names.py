"""The names of methods, with signatures that let a user's method stand in for std's."""

from dataclasses import dataclass

from .subjects import OPTION, Subject


@dataclass(frozen=True)
class Output:
    """A type of result. `make` builds one from an `i64`, and `read` gives one back."""

    type: str
    make: str
    read: str = "$ as i64"

    @property
    def is_cast(self) -> bool:
        return self.read == "$ as i64"


def number(name: str) -> Output:
    return Output(name, f"($) as {name}")


I64, USIZE = number("i64"), number("usize")
BOOL = Output("bool", "($) / 1000 % 2 == 0")
UNIT = Output("()", "let _ = $;", "{ let () = $; 0 }")
MAYBE = Output("Option<i64>", "Some($)", "match $ { Some(_) => 1, None => 0 }")
# A loop takes this as it takes any iterator.
ITEMS = Output(
    "std::ops::Range<i64>",
    "0..($) / 100",
    "{ let mut n = 0; for _ in $ { n += 1; } n }",
)


@dataclass(frozen=True)
class Name:
    text: str
    output: Output
    # The kinds of subject that have it already, and what stands before their `self`.
    kinds: str = ""
    takes: str = ""
    # The type and the value of its argument. `spare` is a variable of the caller's.
    argument: tuple[str, str] | None = None
    # A bound through which generic code finds the built-in.
    bound: str | None = None
    # Only the caller's annotation gives the type of its result.
    is_inferred: bool = False
    is_generic: bool = False
    # The manual lists it.
    is_builtin: bool = True

    def is_on(self, subject: Subject) -> bool:
        return self.kinds == "all" or subject.kind in self.kinds.split()


NEW = [
    Name("weigh", I64),
    Name("scale", I64, argument=("i64", "x")),
    Name("spend", I64, argument=("&mut i64", "&mut spare")),
    Name("widen", I64, is_generic=True),
]


def names(subject: Subject) -> list[Name]:
    """Those of std and of forall, whether or not the subject has them."""
    is_number = subject.kind in ("float", "integer")
    own = subject.type if is_number else "f64"
    same, other = number(own), (own, f"3 as {own}")
    numbers, lists = "float integer", "array slice vector"
    iterators = "range iterator"
    ordering = Output(
        "std::cmp::Ordering", "{ let _ = $; std::cmp::Ordering::Greater }"
    )
    found = [
        Name("sqrt", same, "float", bound="Float"),
        Name("floor", same, "float", bound="Float"),
        Name("is_nan", BOOL, "float", bound="Float"),
        Name("powi", same, "float", argument=("i32", "2"), bound="Float"),
        Name("is_subnormal", BOOL, "float", bound="Float", is_builtin=False),
        Name("abs", same, "float" if own == "u32" else numbers, bound="Float"),
        Name("pow", same, "integer", argument=("u32", "2")),
        Name("count_ones", number("u32"), "integer"),
        Name("wrapping_add", same, "integer", argument=other),
        Name("ilog10", number("u32"), "integer", is_builtin=False),
        Name("rem_euclid", same, numbers, argument=other),
        Name("exact", I64, numbers, bound="Exact", is_inferred=True),
        Name("fetch_add", same, numbers, "&mut ", other, bound="Atomic"),
        Name("then_some", MAYBE, "bool", argument=("i64", "x")),
        Name("len", USIZE, f"{lists} {iterators}", "&"),
        Name("is_empty", BOOL, f"{lists} range", "&"),
        Name("iter", ITEMS, lists, "&"),
        Name("first", MAYBE, lists, "&"),
        Name("get", MAYBE, lists, "&", ("usize", "1_usize")),
        Name("fill", UNIT, lists, "&mut ", ("i64", "x")),
        Name("reverse", UNIT, lists, "&mut ", is_builtin=False),
        Name("contains", BOOL, lists, "&", ("&i64", "&x")),
        Name("last", MAYBE, f"{lists} {iterators}", "&"),
        Name("into_iter", ITEMS, f"{lists} {iterators}"),
        Name("count", USIZE, iterators),
        Name("rev", ITEMS, iterators),
        Name("sum", number("i32"), iterators, is_inferred=True),
        Name("is_some", BOOL, "option", "&"),
        Name("unwrap_or", I64, "option", argument=("i64", "x")),
        Name("unwrap_or_default", I64, "option"),
        Name(
            "take",
            Output(OPTION.type, MAYBE.make, OPTION.read),
            "option",
            "&mut ",
            is_builtin=False,
        ),
    ]
    if subject.kind != "integer":
        found.append(Name("erf", same, "float", bound="Float"))
    if is_number:
        bound = "Float" if subject.kind == "float" else "Ord"
        found += [
            Name("max", same, numbers, argument=other, bound=bound),
            Name("min", same, numbers, argument=other, bound=bound),
            Name("into", number("f64"), numbers, bound="Into<f64>", is_inferred=True),
            Name("cmp", ordering, "integer", "&", (f"&{own}", f"&(3 as {own})"), "Ord"),
        ]
    if subject.is_value and subject.kind != "slice":
        copy = Output(
            subject.type,
            subject.make,
            f"{{ let c = $; {subject.read.replace('$', 'c')} }}",
        )
        found += 2 * [Name("clone", copy, "all", "&", bound="Clone")]
        found.append(Name("into", copy, "all", is_inferred=True, is_builtin=is_number))
    return found
