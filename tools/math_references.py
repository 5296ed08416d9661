"""Writes the reference values of the f64 accuracy test. Needs mpmath.

Run `python tools/math_references.py` to rewrite crates/forall/tests/math/references.bin.
`python tools/math_references.py FILE FACTOR` writes FACTOR times as many random cases.

The file is little-endian. Each function has its name in 8 bytes padded with spaces, a u32
count, and its cases: the f64 arguments, the nearest f64 to the result, and an i16 with
what that lacks, in units of 2^-15 ULP.
"""

import math
import random
import struct
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from mpmath import mp, mpf

OUTPUT = Path(__file__).parents[1] / "crates/forall/tests/math/references.bin"
CASES = 600
LN_2, SQRT_2 = math.log(2), math.sqrt(2)

rng = random.Random(0)
Draw = Callable[[], float]
Case = tuple[float, ...]


def uniform(low: float, high: float) -> Draw:
    # The second term fills the low bits, which a sum with `low` would leave zero.
    return lambda: rng.uniform(low, high) * (1 + rng.random() * 1e-9)


def binades(low: int = -1074, high: int = 1023) -> Draw:
    return lambda: math.ldexp(1 + rng.random(), rng.randint(low, high))


def signed(draw: Draw) -> Draw:
    return lambda: rng.choice([-1, 1]) * draw()


def near(*points: float) -> Draw:
    """Where an algorithm changes branch, cancels or overflows."""
    return lambda: rng.choice(points) * (1 + signed(binades(-53, -4))())


def quarter_turns() -> Iterator[Case]:
    """Floats very near to multiples of π/2, from the convergents of 2^e 2/π."""
    for exponent in [*range(-52, 0), *range(0, 972, 24), 797]:
        with mp.workprec(1400):
            rest = mp.frac(mp.ldexp(2 / mp.pi, exponent))
            before, best = 0, 1
            while (following := int(1 / rest) * best + before) < 2**53:
                before, best, rest = best, following, mp.frac(1 / rest)
        yield (math.ldexp(best, exponent),)


def singles(*draws: Draw) -> Callable[[], Case]:
    return lambda: (rng.choice(draws)(),)


def power() -> Case:
    """The exponent suits the base, so that results cover the whole range."""
    x = rng.choice([binades(), uniform(0.5, 2), near(1, SQRT_2, SQRT_2 / 2)])()
    size = rng.choice([uniform(-745, 709), uniform(-3, 3), signed(uniform(690, 709))])()
    y = size / (math.log(x) or 1)
    return (-x, float(round(y))) if rng.random() < 0.2 else (x, y)


def point() -> Case:
    x = signed(rng.choice([binades(-1074, 1010), binades(-2, 2)]))()
    if rng.random() < 0.2:
        return x, signed(binades())()
    return x, x * signed(rng.choice([binades(-10, 10), uniform(0.4, 2.5)]))()


def functions() -> dict[str, tuple[Callable[..., mpf], Callable[[], Case]]]:
    tiny, small, anything = (
        signed(binades(-1074, 0)),
        signed(binades(-60, 0)),
        binades(),
    )
    seams = signed(near(LN_2 / 2, 3 * LN_2 / 2))
    exp = singles(
        tiny, small, seams, uniform(-3, 3), uniform(-746, 710), near(-745, 709)
    )
    exp_m1 = singles(tiny, small, seams, uniform(-2, 2), uniform(-40, 40), near(709))
    log = singles(anything, uniform(0.3, 3), near(1, SQRT_2, SQRT_2 / 2, 2.0**-1022))
    ln_1p = singles(anything, tiny, small, uniform(-1, 2), near(-1, 0.414, -0.293))
    angle = singles(
        signed(anything),
        small,
        uniform(-7, 7),
        binades(0, 60),
        near(math.pi / 4, 2**40),
    )
    sine = singles(tiny, small, uniform(-1, 1), signed(near(0.5, 1)))
    hyperbolic = singles(
        tiny, small, seams, uniform(-2, 2), uniform(-22, 22), near(710)
    )
    return {
        "exp": (mp.exp, exp),
        "exp2": (lambda x: 2**x, singles(small, uniform(-2, 2), uniform(-1075, 1024))),
        "exp_m1": (mp.expm1, exp_m1),
        "ln": (mp.ln, log),
        "log2": (lambda x: mp.log(x, 2), log),
        "log10": (mp.log10, log),
        "ln_1p": (mp.log1p, ln_1p),
        "powf": (mp.power, power),
        "sin": (mp.sin, angle),
        "cos": (mp.cos, angle),
        "tan": (mp.tan, angle),
        "asin": (mp.asin, sine),
        "acos": (mp.acos, sine),
        "atan": (mp.atan, singles(signed(anything), small, uniform(-3, 3), near(1))),
        "atan2": (mp.atan2, point),
        "sinh": (mp.sinh, hyperbolic),
        "cosh": (mp.cosh, hyperbolic),
        "tanh": (mp.tanh, singles(tiny, uniform(-1, 1), uniform(-20, 20), near(0.625))),
        "asinh": (
            mp.asinh,
            singles(
                signed(anything), small, uniform(-3, 3), near(2**-28, 2**26, 2**1023)
            ),
        ),
        "acosh": (
            mp.acosh,
            singles(binades(0), binades(0, 30), uniform(1, 3), near(1, 2**26, 2**1023)),
        ),
        "atanh": (
            mp.atanh,
            singles(tiny, small, uniform(-1, 1), signed(near(2**-28, 0.1716, 1))),
        ),
        "cbrt": (
            lambda x: mp.sign(x) * mp.cbrt(abs(x)),
            singles(signed(anything), uniform(1, 8), near(2.0**-1022)),
        ),
        "hypot": (mp.hypot, point),
        "erf": (mp.erf, singles(tiny, small, uniform(-2, 2), uniform(1, 6.5), near(1))),
    }


def record(function: Callable[..., mpf], case: Case) -> bytes | None:
    """Nothing where the result is complex or not finite: std is the oracle for those."""
    exact = function(*map(mpf, case))
    if not isinstance(exact, mpf) or not math.isfinite(nearest := float(exact)):
        return None
    lack = int(mp.nint((exact - nearest) / math.ulp(nearest) * 2**15))
    return struct.pack(f"<{len(case) + 1}dh", *case, nearest, lack)


def main() -> None:
    mp.prec = 160
    output = Path(sys.argv[1]) if len(sys.argv) > 1 else OUTPUT
    size = CASES * (int(sys.argv[2]) if len(sys.argv) > 2 else 1)
    with output.open("wb") as file:
        for name, (function, draw) in functions().items():
            cases = [draw() for _ in range(size)]
            if name in ("sin", "cos", "tan"):
                cases += quarter_turns()
            records = [r for case in cases if (r := record(function, case))]
            file.write(name.ljust(8).encode() + struct.pack("<I", len(records)))
            file.writelines(records)


if __name__ == "__main__":
    main()
