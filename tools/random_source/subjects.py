"""The types that methods are called on.

Values are made and read without any call, since a case may give any name a new meaning.
"""

from dataclasses import dataclass

from .case import Case, derive


@dataclass(frozen=True)
class Subject:
    """In each template, `$` stands for an expression."""

    kind: str
    type: str
    # A value, from an `i64`.
    make: str
    # An `i64`, from a place.
    read: str
    # A statement that changes a place.
    change: str
    is_copy: bool = True
    is_value: bool = True
    # The type with a parameter `U`, for a generic `impl`.
    generic: str | None = None
    # Literals, with a suffix and without.
    literals: tuple[str, str] | None = None

    @property
    def is_users(self) -> bool:
        return self.kind == "user"


def fill(template: str, expression: str) -> str:
    return template.replace("$", expression)


def number(kind: str, name: str) -> Subject:
    two = "2.0" if kind == "float" else "2"
    literals = (f"{two}_{name}", two)
    return Subject(
        kind, name, f"(($) as {name})", "($ as i64)", f"$ += {two};", literals=literals
    )


ARRAY = Subject(
    "array", "[i64; 3]", "[$, 5, 7]", "($[0] + $[2])", "$[0] += 2;", generic="[U; 3]"
)
# Its variables are arrays, which a call borrows as a slice.
SLICE = Subject("slice", "[i64]", ARRAY.make, ARRAY.read, ARRAY.change, generic="[U]")
VECTOR = Subject(
    "vector",
    "Vec<i64>",
    "vec![$; 3]",
    ARRAY.read,
    ARRAY.change,
    is_copy=False,
    is_value=False,
)
OPTION = Subject(
    "option",
    "Option<i64>",
    "(if $ == 3 { None } else { Some::<i64>($) })",
    "(match $ { Some(n) => n, None => 9 })",
    "$ = Some(20);",
    generic="Option<U>",
)
RANGE = Subject(
    "range",
    "std::ops::Range<i32>",
    "(0..($) as i32)",
    "($.end as i64)",
    "$.end += 2;",
    is_copy=False,
    generic="std::ops::Range<U>",
)
ITERATOR = Subject(
    "iterator",
    "std::iter::Rev<std::ops::Range<i32>>",
    "(0..($) as i32).rev()",
    "0",
    "",
    is_copy=False,
    is_value=False,
)
LIBRARY = [
    number("float", "f64"),
    number("float", "f64"),
    number("float", "f32"),
    number("integer", "i32"),
    number("integer", "i32"),
    number("integer", "u32"),
    Subject("bool", "bool", "($ > 2)", "($ as i64)", "$ = !$;"),
    Subject("tuple", "(i64, u8)", "($, 4_u8)", "$.0", "$.0 += 2;"),
    ARRAY,
    ARRAY,
    SLICE,
    SLICE,
    VECTOR,
    OPTION,
    OPTION,
    RANGE,
    ITERATOR,
]


def any_subject(case: Case) -> Subject:
    """Declares the type, if it is a user's."""
    if case.chance(0.6):
        return case.pick(LIBRARY)
    is_copy = case.chance(0.7)
    derives = derive(case, ["Clone", "Copy"] if is_copy else ["Clone"])
    shape = case.pick(["struct", "struct", "enum", "generic"])
    if shape == "enum":
        case.items.append(f"{derives} pub enum S {{ A(i64), B }}")
        make = "(if $ == 3 { S::B } else { S::A($) })"
        read = "(match $ { S::A(n) => n, S::B => 9 })"
        return Subject("user", "S", make, read, "$ = S::A(20);", is_copy)
    if shape == "generic":
        case.items.append(f"{derives} pub struct S<U>(i64, U);")
        return Subject(
            "user", "S<u8>", "S($, 4_u8)", "$.0", "$.0 += 2;", is_copy, generic="S<U>"
        )
    case.items.append(f"{derives} pub struct S {{ n: i64 }}")
    return Subject("user", "S", "(S { n: $ })", "$.n", "$.n += 2;", is_copy)
