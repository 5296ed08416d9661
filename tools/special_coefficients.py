"""Derives the special functions' constants and polynomials. Needs mpmath and rustfmt.

Run `python tools/special_coefficients.py` to rewrite
crates/forall/src/math/special/coefficients.rs.
"""

from collections.abc import Iterator
from functools import cache
from itertools import count
from pathlib import Path

from math_coefficients import (
    Constant,
    Fit,
    Format,
    declarations,
    polynomial,
    write,
)
from mpmath import mp, mpf

OUTPUT = Path(__file__).parents[1] / "crates/forall/src/math/special/coefficients.rs"
# From here on, the gamma and the Bessel functions take their asymptotic forms.
FAR = 4
# Below this, the Bessel functions take their series.
NEAR = 2
# lgamma has polynomials up to this far from its zeros at 1 and 2.
ZERO_REACH = 0.25
# erfc takes the form for its tail from here on.
ERFC_START = 0.5


def erfc_limit(form: Format) -> mpf:
    """A round number from which erfc rounds to 0."""
    least = mp.ldexp(1, 2 - form.max_exponent - form.digits)
    return mpf(next(n for n in count(1) if mp.erfc(n) < least))


def erfc_middle(form: Format) -> mpf:
    return mpf(form.width) / 16


def erfc_fit(form: Format) -> Fit:
    middle = erfc_middle(form)
    low, high = ((x - middle) / (x + middle) for x in (ERFC_START, erfc_limit(form)))

    def ratio(t: mpf) -> mpf:
        x = middle * (1 + t) / (1 - t)
        return (1 + 2 * x) * mp.exp(x**2) * mp.erfc(x)

    return Fit(
        "erfc_tail",
        "(1 + 2x) e^(x^2) erfc(x) = 1 + p((x - ERFC_MIDDLE) / (x + ERFC_MIDDLE))",
        (low, high),
        lambda t: ratio(t) - 1,
        lambda t: 1 / ratio(t),
        0.3,
    )


def stirling_constant() -> mpf:
    return (mp.ln(2 * mp.pi) - 1) / 2


def gamma_fits() -> list[Fit]:
    far = (mpf(0), mpf(1) / FAR**2)

    def stirling(z: mpf) -> mpf:
        x = 1 / mp.sqrt(z)
        return (mp.loggamma(x) - (x - 0.5) * (mp.ln(x) - 1) - stirling_constant()) * x

    def digamma(z: mpf) -> mpf:
        x = 1 / mp.sqrt(z)
        return (mp.ln(x) - 0.5 / x - mp.psi(0, x)) / z

    def trigamma(z: mpf) -> mpf:
        x = 1 / mp.sqrt(z)
        return (mp.psi(1, x) * x - 1 - 0.5 / x) / z

    def near(zero: int) -> Fit:
        return Fit(
            f"lgamma_near_{zero}",
            f"lgamma({zero} + t) = DIGAMMA_{zero} t + t^2 p(t)",
            (mpf(-ZERO_REACH), mpf(ZERO_REACH)),
            lambda t: (mp.loggamma(zero + t) / t - mp.psi(0, zero)) / t,
            lambda t: t**2 / mp.loggamma(zero + t),
            0.2,
        )

    return [
        Fit(
            "stirling_tail",
            "lgamma(x) = (x - 1/2) (ln x - 1) + STIRLING + p(1 / x^2) / x",
            far,
            stirling,
            mp.sqrt,
            0.02,
        ),
        near(1),
        near(2),
        Fit(
            "sin_pi_tail",
            "sin(π r) / π = r + r^3 p(r^2)",
            (mpf(0), mpf(0.25)),
            lambda z: (mp.sincpi(mp.sqrt(z)) - 1) / z,
            lambda z: z / mp.sincpi(mp.sqrt(z)),
            0.2,
        ),
        Fit(
            "digamma_tail",
            "digamma(x) = ln x - 1 / 2x - p(1 / x^2) / x^2",
            far,
            digamma,
            lambda z: z,
            0.2,
        ),
        Fit(
            "trigamma_tail",
            "x trigamma(x) = 1 + 1 / 2x + p(1 / x^2) / x^2",
            far,
            trigamma,
            lambda z: z,
            0.2,
        ),
    ]


@cache
def bessel(kind: str, order: int, x: mpf) -> mpf:
    # The full precision is for the fits' equations, and would be slow here.
    with mp.workprec(140):
        return (mp.besselj if kind == "j" else mp.bessely)(order, x)


def middle_zero(kind: str, order: int) -> mpf:
    """Each function has one between NEAR and FAR."""
    with mp.workprec(130):
        return mp.findroot(lambda x: bessel(kind, order, x), (NEAR, FAR), "anderson")


def series_fits() -> list[Fit]:
    near = (mpf(0), mpf(NEAR**2))

    def j(order: int, z: mpf) -> mpf:
        return bessel("j", order, mp.sqrt(z)) / mp.sqrt(z) ** order

    def y_rest(order: int, z: mpf) -> mpf:
        x = mp.sqrt(z)
        singular = (mp.ln(x) * bessel("j", order, x) - order / x) * 2 / mp.pi
        return (bessel("y", order, x) - singular) / x**order

    return [
        Fit(
            "j0_series",
            "j0(x) = 1 + x^2 p(x^2)",
            near,
            lambda z: (j(0, z) - 1) / z,
            lambda z: z / j(0, z),
            0.3,
        ),
        Fit(
            "j1_series",
            "j1(x) = x / 2 + x^3 p(x^2)",
            near,
            lambda z: (j(1, z) - 0.5) / z,
            lambda z: z / j(1, z),
            0.2,
        ),
        Fit(
            "j2_series",
            "j2(x) = x^2 p(x^2)",
            near,
            lambda z: j(2, z),
            lambda z: 1 / j(2, z),
            0.3,
        ),
        Fit(
            "y0_series",
            "y0(x) = 2 / π ln(x) j0(x) + p(x^2)",
            near,
            lambda z: y_rest(0, z),
            lambda _: mpf(2),
            0.3,
        ),
        Fit(
            "y1_series",
            "y1(x) = 2 / π (ln(x) j1(x) - 1 / x) + x p(x^2)",
            near,
            lambda z: y_rest(1, z),
            lambda z: 2 * mp.sqrt(z),
            0.3,
        ),
    ]


def middle_fit(kind: str, order: int) -> Fit:
    name, zero, centre = f"{kind}{order}", middle_zero(kind, order), (NEAR + FAR) // 2

    def quotient(t: mpf) -> mpf:
        return bessel(kind, order, centre + t) / (centre + t - zero)

    return Fit(
        f"{name}_middle",
        f"{name}(x) = (x - {name.upper()}_ZERO) p(x - {centre})",
        (mpf(NEAR - centre), mpf(FAR - centre)),
        quotient,
        lambda t: 1 / quotient(t),
        1.0,
    )


def wave_fits(order: int) -> list[Fit]:
    far = (mpf(0), mpf(1) / FAR**2)

    def wave(z: mpf) -> mpf:
        """The Hankel function over its leading term."""
        x = 1 / mp.sqrt(z)
        hankel = mp.mpc(bessel("j", order, x), bessel("y", order, x))
        turn = mp.expj((2 * order + 1) * mp.pi / 4 - x)
        return hankel * turn * mp.sqrt(mp.pi * x / 2)

    hankel = f"j{order}(x) + i y{order}(x)"
    return [
        Fit(
            f"amplitude_{order}",
            f"|{hankel}| = sqrt(2 / πx) (1 + p(1 / x^2) / x^2)",
            far,
            lambda z: (abs(wave(z)) - 1) / z,
            lambda z: z,
            0.2,
        ),
        Fit(
            f"phase_{order}",
            f"arg({hankel}) = x - {2 * order + 1}π / 4 + p(1 / x^2) / x",
            far,
            lambda z: mp.arg(wave(z)) / mp.sqrt(z),
            mp.sqrt,
            0.1,
        ),
    ]


def contents(form: Format) -> Iterator[str]:
    functions = [(kind, order) for kind in "jy" for order in (0, 1)]
    table: list[Constant] = [
        ("NEAR", mpf(NEAR), 1),
        ("FAR", mpf(FAR), 1),
        ("ZERO_REACH", mpf(ZERO_REACH), 1),
        ("ERFC_START", mpf(ERFC_START), 1),
        ("ERFC_MIDDLE", erfc_middle(form), 1),
        ("ERFC_LIMIT", erfc_limit(form), 1),
        ("TWO_OVER_SQRT_PI", 2 / mp.sqrt(mp.pi), 1),
        ("SQRT_TWO_OVER_PI", mp.sqrt(2 / mp.pi), 2),
        ("STIRLING", stirling_constant(), 2),
        ("DIGAMMA_1", mp.psi(0, 1), 2),
        ("DIGAMMA_2", mp.psi(0, 2), 2),
        *((f"{k.upper()}{n}_ZERO", middle_zero(k, n), 2) for k, n in functions),
    ]
    yield f"use crate::math::{form.module}::Real;\n"
    yield from declarations(table, form)
    middles = [middle_fit(kind, order) for kind, order in functions]
    waves = [*wave_fits(0), *wave_fits(1)]
    for fit in erfc_fit(form), *gamma_fits(), *series_fits(), *middles, *waves:
        yield from polynomial(fit, form)


if __name__ == "__main__":
    write(OUTPUT, Path(__file__).name, contents)
