"""Writes the reference values of the special functions' accuracy test. Needs mpmath.

Run `python tools/special_references.py` to rewrite
crates/forall/tests/math/special_references.bin. With `FILE FACTOR` after that, it writes
FACTOR times as many cases.

The file is little-endian, and has all functions in f32 and then all in f64. Each has its
name in 8 bytes padded with spaces, a u32 count, and its cases: an i32 order, an f64
argument, and then for the value and its first two derivatives the nearest f64, an i16 with
what that lacks in units of 2^-15 ULP, and an f64 floor. An error counts in ULP of the exact
number or of the floor, whichever is larger.
"""

import math
import struct
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from math_references import Draw, binades, near, rng, signed, uniform
from mpmath import mp, mpf

OUTPUT = Path(__file__).parents[1] / "crates/forall/tests/math/special_references.bin"
CASES = 150

# A value and its first two derivatives, each with its floor.
Exact = list[tuple[mpf, mpf]]


@dataclass(frozen=True)
class Function:
    exact: Callable[[int, mpf], Exact]
    case: Callable[[], tuple[int, float]]


def error_function(is_complement: bool, _: int, x: mpf) -> Exact:
    slope = (-2 if is_complement else 2) / mp.sqrt(mp.pi) * mp.exp(-(x**2))
    value = mp.erfc(x) if is_complement else mp.erf(x)
    return [(value, 0), (slope, 0), (-2 * x * slope, 0)]


def polygammas(x: mpf) -> tuple[mpf, mpf]:
    if x > 0:
        return mp.psi(0, x), mp.psi(1, x)
    # mpmath would step up to the positive numbers one by one.
    cosecant = mp.pi / mp.sinpi(x)
    return mp.psi(0, 1 - x) - cosecant * mp.cospi(x), cosecant**2 - mp.psi(1, 1 - x)


def digamma_floor(x: mpf) -> mpf:
    """Digamma has a zero between any two poles, where two terms of this size cancel."""
    return max(1, mp.ln(abs(x)))


def lgamma(_: int, x: mpf) -> Exact:
    first, second = polygammas(x)
    value = mp.re(mp.loggamma(x))
    return [(value, int(x < 0)), (first, digamma_floor(x)), (second, 0)]


def tgamma(_: int, x: mpf) -> Exact:
    (first, second), value = polygammas(x), mp.gamma(x)
    slope_floor = abs(value) * digamma_floor(x)
    curve_floor = slope_floor * digamma_floor(x)
    return [
        (value, 0),
        (value * first, slope_floor),
        (value * (first**2 + second), curve_floor),
    ]


def bessel(kind: str, n: int, x: mpf) -> Exact:
    """The floor is the amplitude, where the function or a derivative may have zeros."""
    own, other = (mp.besselj, mp.bessely) if kind == "j" else (mp.bessely, mp.besselj)
    value, before = own(n, x), own(n - 1, x)
    if kind == "j":
        slope = (before - own(n + 1, x)) / 2
        curve = (own(n - 2, x) - 2 * value + own(n + 2, x)) / 4
    else:
        slope = before - n / x * value
        curve = -slope / x - (1 - (n / x) ** 2) * value
    size, order = abs(x), abs(n)
    reaches = [order, order, order - 2 * order ** (1 / 3) - 1]
    has_zeros = [size > max(reach, 0.5) for reach in reaches]
    amplitude = 0
    if any(has_zeros):
        at = max(size, order)
        amplitude = mp.hypot(own(order, at), other(order, at))
    return [(f, amplitude * has) for f, has in zip([value, slope, curve], has_zeros)]


def functions(is_single: bool) -> dict[str, Function]:
    least, most = (-149, 127) if is_single else (-1074, 1023)
    erfc_end, gamma_end = (10.2, 35.1) if is_single else (27.4, 171.7)
    tiny, small, huge = binades(least, 0), binades(-30, 0), binades(0, most)

    def of(order: int, *draws: Draw) -> Callable[[], tuple[int, float]]:
        return lambda: (order, rng.choice(draws)())

    def any_order(sign: Callable[[Draw], Draw]) -> tuple[int, float]:
        n = rng.choice([rng.randint(-5, 5), rng.randint(-20, 20), rng.randint(0, 100)])
        scale = abs(n) + 1
        draws = [uniform(0, 3 * scale), near(scale), small, uniform(0, 1000), huge]
        return n, sign(rng.choice(draws))()

    erf = of(0, signed(tiny), uniform(-2, 2), uniform(-6, erfc_end), near(0.5, 1))
    poles = near(*range(-12, 0))
    common = [signed(tiny), uniform(-5, 5), uniform(0, 5), poles, near(1, 2, 4, -4)]
    seams = near(0.75, 1.25, 1.75, 2.25, 1.4616, -2.457, -2.7477)
    far_left = uniform(-1e5, 0)
    zeros = near(0.8936, 2.1971, 2.4048, 3.8317, 3.9577, 5.4297, 5.5201, 7.0156, 7.0861)
    wave = [tiny, uniform(0, 4), uniform(0, 4), uniform(4, 40), near(2, 4), zeros, huge]
    j, y = partial(bessel, "j"), partial(bessel, "y")
    return {
        "erf": Function(partial(error_function, False), erf),
        "erfc": Function(partial(error_function, True), erf),
        "lgamma": Function(lgamma, of(0, *common, seams, huge, far_left)),
        "tgamma": Function(
            tgamma, of(0, *common, uniform(-gamma_end - 10, gamma_end), near(gamma_end))
        ),
        "j0": Function(j, of(0, *map(signed, wave))),
        "j1": Function(j, of(1, *map(signed, wave))),
        "y0": Function(y, of(0, *wave)),
        "y1": Function(y, of(1, *wave)),
        "jn": Function(j, partial(any_order, signed)),
        "yn": Function(y, partial(any_order, lambda draw: draw)),
    }


def packed(exact: mpf, floor: mpf) -> bytes:
    nearest = float(exact)
    lack = (exact - nearest) / math.ulp(nearest) if math.isfinite(nearest) else 0
    return struct.pack("<dhd", nearest, int(mp.nint(lack * 2**15)), float(floor))


def record(name: str, function: Function, is_single: bool) -> bytes | None:
    """Nothing at zero and at the poles: libm is the oracle for those."""
    n, x = function.case()
    if is_single:
        (x,) = struct.unpack("f", struct.pack("f", x))
    if x == 0 or "gamma" in name and x < 0 and x.is_integer():
        return None
    exact = function.exact(n, mpf(x))
    return struct.pack("<id", n, x) + b"".join(packed(*each) for each in exact)


def main() -> None:
    mp.prec = 120
    output = Path(sys.argv[1]) if len(sys.argv) > 1 else OUTPUT
    size = CASES * (int(sys.argv[2]) if len(sys.argv) > 2 else 1)
    with output.open("wb") as file:
        for is_single in True, False:
            for name, function in functions(is_single).items():
                drawn = (record(name, function, is_single) for _ in range(size))
                records = [each for each in drawn if each]
                file.write(name.ljust(8).encode() + struct.pack("<I", len(records)))
                file.writelines(records)


if __name__ == "__main__":
    main()
