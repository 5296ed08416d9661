"""Builds a smooth kernel of `x: &[f64]` that sits on its kinks at the harness's point."""

from dataclasses import dataclass, field
from random import Random

from .spellings import IDENTITIES, LENGTHS, Speller

# These are 0 at that point, for `i` in 0..2.
SWITCHES = [
    "x[i]",
    "-x[1 - i]",
    "x[4]",
    "x[i] + 2.0 * x[4]",
    "x[2 + i] - x[3 - i]",
    "x[2 + i] - 1.0",
    "1.0 - 2.0 * x[5]",
    "x[i] * (x[5] - 3.0)",
    "x[2].ln() - x[i].sin()",
]

# `{a}` is the first part, of the switch `s`. `{b}` is the term made of it, as `first`.
PLACES = [
    "let i = 1; let s = {s}; let first = {a}; total += {b};",
    "for i in 0..2 {{ let s = {s}; let first = {a}; total += {b}; }}",
    "for i in forall(0..2) {{ let s = {s}; let first = {a}; total += {b}; }}",
    """for k in forall(0..2) {{
        let mut row = 0.0;
        for i in forall(0..k + 1) {{ let s = {s}; let first = {a}; row += {b}; }}
        total += row * x[5];
    }}""",
    """let mut kept = Array::full([2], 0_f64);
    for i in forall(0..2) {{ let s = {s}; kept[i] = {a}; }}
    for i in forall(0..2) {{ let s = {s}; let first = kept[i]; total += {b}; }}""",
    """let mut negated = Array::full([2], 0_f64);
    let mut kept = negated.clone();
    for i in forall(0..2) {{ let s = {s}; negated[i] = -s; kept[i] = {a}; }}
    for i in 0..2 {{ let s = -negated[i]; let first = kept[i]; total += {b}; }}""",
    """let mut state = Array::full([2], 0_f64);
    for i in forall(0..2) {{ state[i] = {s}; }}
    for _ in checkpointed(0..3, 2) {{
        for i in forall(0..2) {{ let s = state[i]; let first = {a}; state[i] = 0.5 * {b}; }}
    }}
    total += state[0] - 2.0 * state[1];""",
]


@dataclass
class Function:
    number: int
    blocks: list[str] = field(default_factory=list)
    has_length: bool = False

    def source(self) -> str:
        blocks = "".join(f"    {{ {block} }}\n" for block in self.blocks)
        return (
            f"#[kernel]\nfn smooth{self.number}(x: &[f64]) -> f64 {{\n"
            f"    let mut total: f64 = x[5];\n{blocks}    total * total\n}}\n"
        )


def generate(seed: int, number: int) -> Function:
    """It depends on no other function, so it can be run alone."""
    random = Random(f"{seed} {number}")
    function = Function(number, has_length=random.random() < 0.15)

    def parts(choices: list[tuple[str, str]]) -> tuple[str, str]:
        speller = Speller(random, "s", "first")
        first, rest = random.choice(choices)
        return f"({first.format_map(speller)})", f"({rest.format_map(speller)})"

    for block in range(random.randint(1, 2)):
        switch = f"({random.choice(SWITCHES)})"
        if random.random() < 0.3:
            # The switch is itself a smooth function made of kinks.
            first, rest = parts(IDENTITIES)
            switch = f"{{ let s = {switch}; let first = {first}; {rest} }}"
        first, rest = parts(
            LENGTHS if function.has_length and not block else IDENTITIES
        )
        term = f"{rest} * ({random.uniform(-1, 1):.2f} + x[3])"
        function.blocks.append(random.choice(PLACES).format(s=switch, a=first, b=term))
    return function
