"""Derives the math library's constants and polynomials. Needs mpmath and rustfmt.

Run `python tools/math_coefficients.py` to rewrite crates/forall/src/math/coefficients.rs.
"""

import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from mpmath import mp, mpf

OUTPUT = Path(__file__).parents[1] / "crates/forall/src/math/coefficients.rs"
NODES = 200
LAWSON_STEPS = 30
# From this many terms, two interleaved Horner chains halve the latency.
LONG = 11

# A name, a value, and the number of floats that it is the sum of.
Constant = tuple[str, mpf, int]


@dataclass(frozen=True)
class Format:
    module: str
    width: int
    digits: int
    max_exponent: int

    def rounded(self, value: mpf) -> mpf:
        with mp.workprec(self.digits):
            return +mpf(value)

    def literal(self, value: mpf) -> str:
        """The shortest decimal that reads back as the rounded value."""
        value = self.rounded(value)
        texts = (mp.nstr(value, n, min_fixed=-4, max_fixed=9) for n in count(2))
        return str(next(t for t in texts if self.rounded(mpf(t)) == value))

    def parts(self, value: mpf, n: int) -> list[str]:
        """Literals of falling size whose sum is the value."""
        if n == 0:
            return []
        return [self.literal(value), *self.parts(value - self.rounded(value), n - 1)]


@dataclass(frozen=True)
class Fit:
    """A polynomial p for which |p - target| * weight <= tolerance * 2^-digits.

    The weight turns an error in p into the relative error of the final result.
    """

    name: str
    summary: str
    interval: tuple[mpf, mpf]
    target: Callable[[mpf], mpf]
    weight: Callable[[mpf], mpf]
    tolerance: float


class Samples:
    """A fit's target and weight at Chebyshev nodes."""

    def __init__(self, fit: Fit) -> None:
        low, high = fit.interval
        cosines = (mp.cospi(mpf(2 * k + 1) / (2 * NODES)) for k in range(NODES))
        self.xs = [(low + high + (high - low) * c) / 2 for c in cosines]
        self.targets = [fit.target(x) for x in self.xs]
        self.weights = [abs(fit.weight(x)) for x in self.xs]
        self.emphasis = [mpf(1)] * NODES

    def residuals(self, terms: list[mpf]) -> list[mpf]:
        return [y - horner(terms, x) for x, y in zip(self.xs, self.targets)]

    def errors(self, terms: list[mpf]) -> list[mpf]:
        return [abs(r) * w for r, w in zip(self.residuals(terms), self.weights)]

    def least_squares(self, fixed: list[mpf], size: int) -> list[mpf]:
        """Extends the lowest terms, which are `fixed`, to `size` terms."""
        row = [e * w * w for e, w in zip(self.emphasis, self.weights)]
        residuals, moments, right = self.residuals(fixed), [], []
        for _ in range(2 * size - 1):
            moments.append(mp.fsum(row))
            right.append(mp.fdot(row, residuals))
            row = [r * x for r, x in zip(row, self.xs)]
        free = range(len(fixed), size)
        normal = mp.matrix([[moments[i + j] for j in free] for i in free])
        return [*fixed, *mp.lu_solve(normal, [right[i] for i in free])]

    def minimax(self, fixed: list[mpf], size: int, steps: int) -> list[mpf]:
        """Lawson's iteration: least squares, leaning on where the error was large."""
        for _ in range(steps):
            terms = self.least_squares(fixed, size)
            leaning = [e * r for e, r in zip(self.emphasis, self.errors(terms))]
            total = mp.fsum(leaning)
            self.emphasis = [e / total + mpf("1e-9") for e in leaning]
        return terms


def horner(terms: list[mpf], x: mpf) -> mpf:
    total = mpf(0)
    for term in reversed(terms):
        total = total * x + term
    return total


def solve(fit: Fit, form: Format) -> tuple[list[mpf], float]:
    """The fewest terms that meet the tolerance, and their error in units of 2^-digits."""
    samples, unit = Samples(fit), mpf(2) ** -form.digits
    for size in range(2, 30):
        # Least squares is within a small factor of the best, and much cheaper.
        if max(samples.errors(samples.least_squares([], size))) > (
            5 * fit.tolerance * unit
        ):
            continue
        terms = samples.minimax([], size, LAWSON_STEPS)
        # Round one term at a time, so that the higher ones make up for it.
        for k in range(1, size):
            terms = samples.minimax([form.rounded(t) for t in terms[:k]], size, 3)
        terms = [form.rounded(t) for t in terms]
        error = float(max(samples.errors(terms)) / unit)
        if error <= fit.tolerance:
            return terms, error
    raise ValueError(f"no polynomial is good enough for {fit.name}")


def erf_limit(form: Format) -> mpf:
    """A round number from which erf rounds to 1."""
    return mpf(next(n for n in count(1) if mp.erfc(n) < 2.0 ** -(form.digits + 1)))


def fits(form: Format) -> list[Fit]:
    # A rounded quotient can leave a reduced argument just outside its interval.
    exp_end, sin_end = mp.ln2 / 2 * 1.001, mp.pi / 4 * 1.006
    low, high = mp.sqrt(0.5), mp.sqrt(2)

    def exp_tail(x: mpf) -> mpf:
        return (mp.expm1(x) - x) / x**2

    def odd(name: str, f: Callable[[mpf], mpf], end: mpf, tolerance: float) -> Fit:
        return Fit(
            f"{name}_tail",
            f"{name}(r) = r + r^3 p(r^2)",
            (mpf(0), mpf(end) ** 2),
            lambda z: (f(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
            lambda z: z * mp.sqrt(z) / f(mp.sqrt(z)),
            tolerance,
        )

    def even(name: str, f: Callable[[mpf], mpf], end: mpf, tolerance: float) -> Fit:
        return Fit(
            f"{name}_tail",
            f"{name}(r) = 1 + r^2 p(r^2)",
            (mpf(0), end**2),
            lambda z: (f(mp.sqrt(z)) - 1) / z,
            lambda z: z / f(mp.sqrt(z)),
            tolerance,
        )

    return [
        Fit(
            "exp_tail",
            "e^x = 1 + x + x^2 p(x)",
            (-exp_end, exp_end),
            exp_tail,
            lambda x: x**2 / mp.exp(x),
            0.2,
        ),
        Fit(
            "exp_m1_tail",
            "e^x - 1 = x + x^2 p(x)",
            (-exp_end, exp_end),
            exp_tail,
            lambda x: x**2 / mp.expm1(x),
            0.1,
        ),
        Fit(
            "exp2_tail",
            "2^x = 1 + x p(x)",
            (mpf(-0.5), mpf(0.5)),
            lambda x: (2**x - 1) / x,
            lambda x: x / 2**x,
            0.25,
        ),
        Fit(
            "ln_tail",
            "ln(1 + x) = x + x^2 p(x)",
            (low - 1, high - 1),
            lambda x: (mp.log1p(x) - x) / x**2,
            lambda x: x**2 / mp.log1p(x),
            0.6,
        ),
        Fit(
            "atanh_tail",
            "atanh(r) = r + r^3 / 3 + r^5 p(r^2)",
            (mpf(0), ((high - 1) / (high + 1)) ** 2),
            lambda z: (mp.atanh(mp.sqrt(z)) / mp.sqrt(z) - 1 - z / 3) / z**2,
            # powf multiplies the error by the logarithm of its result.
            lambda z: z**2 * form.max_exponent * mp.ln2,
            0.25,
        ),
        odd("sin", mp.sin, sin_end, 0.15),
        even("cos", mp.cos, sin_end, 0.15),
        odd("asin", mp.asin, 0.5, 0.15),
        odd("atan", mp.atan, 1, 0.15),
        odd("sinh", mp.sinh, exp_end, 0.15),
        even("cosh", mp.cosh, exp_end, 0.15),
        odd("tanh", mp.tanh, 0.625, 0.15),
        Fit(
            "cbrt_guess",
            "cbrt(1 + x) = p(x), to half the digits",
            (low - 1, high - 1),
            lambda x: mp.cbrt(1 + x),
            lambda x: mpf(2) ** (-form.digits // 2) / mp.cbrt(1 + x),
            0.25,
        ),
        Fit(
            "erf_tail",
            "erf(r) = r + r p(r^2)",
            (mpf(0), mpf(1)),
            lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
            lambda z: mp.sqrt(z) / mp.erf(mp.sqrt(z)),
            0.2,
        ),
        Fit(
            "ln_erfc",
            "erf(1 + x) = 1 - e^p(x)",
            (mpf(0), erf_limit(form) - 1),
            lambda x: mp.ln(mp.erfc(1 + x)),
            # The floor keeps the error in p small enough to act linearly.
            lambda x: mp.erfc(1 + x) / mp.erf(1 + x) + mpf(2) ** (4 - form.digits),
            0.25,
        ),
    ]


def chain(name: str, literals: list[str], x: str) -> Iterator[str]:
    yield f"let {name}: Real = {literals[-1]};"
    for literal in reversed(literals[:-1]):
        yield f"let {name} = {name}.mul_add({x}, {literal});"


def polynomial(fit: Fit, form: Format) -> Iterator[str]:
    terms, error = solve(fit, form)
    print(f"f{form.width} {fit.name}: {len(terms)} terms, error {error:.2f}")
    literals = [form.literal(term) for term in terms]
    low, high = (float(end) for end in fit.interval)
    yield f"\n/// `{fit.summary}`, for `p` on {low:.3f} to {high:.3f}."
    yield f"#[kernel]\npub fn {fit.name}(x: Real) -> Real {{"
    # Unless the powers fall off, the two chains would cancel.
    if len(terms) < LONG or high >= 1:
        yield from chain("p", literals[1:], "x")
    else:
        # The terms that weigh most stay in one chain, which rounds less.
        yield "let square = x * x;"
        yield from chain("even", literals[2::2], "square")
        yield from chain("odd", literals[3::2], "square")
        yield f"let p = odd.mul_add(x, even).mul_add(x, {literals[1]});"
    yield f"p.mul_add(x, {literals[0]})\n}}"


def declarations(table: list[Constant], form: Format) -> Iterator[str]:
    for name, value, n in table:
        ty, text = ", ".join(["Real"] * n), ", ".join(form.parts(value, n))
        if n > 1:
            ty, text = f"({ty})", f"({text})"
        yield f"pub const {name}: {ty} = {text};"


def constants(form: Format) -> Iterator[str]:
    table: list[Constant] = [
        ("LN_2", mp.ln2, 2),
        ("LOG2_E", 1 / mp.ln2, 2),
        ("LOG10_2", mp.log10(2), 2),
        ("LOG10_E", 1 / mp.ln10, 2),
        ("THIRD", mpf(1) / 3, 2),
        ("HALF_PI", mp.pi / 2, 3),
        ("TWO_OVER_PI", 2 / mp.pi, 1),
        ("SQRT_HALF", mp.sqrt(0.5), 1),
        ("CBRT_HALF", mp.cbrt(0.5), 1),
        ("CBRT_2", mp.cbrt(2), 1),
        ("ERF_LIMIT", erf_limit(form), 1),
    ]
    yield from declarations(table, form)

    # The last window of four words starts at the word of the largest exponent.
    size = (form.max_exponent - form.digits + form.width) // form.width + 4
    with mp.workprec(size * form.width + 64):
        bits = int(mp.ldexp(2 / mp.pi, (size - 1) * form.width))
    words = ((bits >> k * form.width) % 2**form.width for k in reversed(range(size)))
    text = ", ".join(f"0x{word:0{form.width // 4}x}" for word in words)
    yield "/// The bits of 2/π, with the binary point after the first word."
    yield f"pub const TWO_OVER_PI_WORDS: [Bits; {size}] = [{text}];"


def contents(form: Format) -> Iterator[str]:
    yield f"use crate::math::{form.module}::{{Bits, Real}};\n"
    yield from constants(form)
    for fit in fits(form):
        yield from polynomial(fit, form)


def source(tool: str, module: Callable[[Format], Iterator[str]]) -> Iterator[str]:
    yield f"//! Written by `tools/{tool}`. Do not edit.\n//!"
    yield "//! A tuple stands for the sum of its parts.\n"
    yield "#![allow(clippy::approx_constant, clippy::excessive_precision)]"
    for form in Format("single", 32, 24, 128), Format("double", 64, 53, 1024):
        yield f"\npub mod {form.module} {{\nuse crate::kernel;"
        yield from module(form)
        yield "}"


def write(output: Path, tool: str, module: Callable[[Format], Iterator[str]]) -> None:
    mp.prec = 400
    output.write_text("\n".join(source(tool, module)) + "\n", encoding="utf-8")
    subprocess.run(["rustfmt", "--edition", "2024", output], check=True)


if __name__ == "__main__":
    write(OUTPUT, Path(__file__).name, contents)
