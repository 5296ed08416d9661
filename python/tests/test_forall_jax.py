"""FORALL_RECORD names the folder of the modules. .ci/xla has Rust write them."""

import os
import re
import subprocess
import sys
from pathlib import Path

import forall_jax
import jax
import jax.numpy as jnp
import numpy as np
import pytest

FOLDER = Path(os.environ["FORALL_RECORD"])
Y, WORK, AT = (
    jnp.array([0.5, -1.0, 2.0]),
    jnp.zeros(3),
    jnp.array([1, 0, 1], jnp.uint32),
)


def load(name, gradient=None):
    def text(name):
        return (FOLDER / f"{name}.mlir").read_text()

    return forall_jax.load(text(name), text(gradient or f"{name}_gradient"))


def twin(y, work, first, second, at):
    return jnp.sum(y * y), jnp.sin(y) * jnp.array([first, second])[at], y


def assert_close(found, expected):
    for a, b in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-5)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit])
def test_values_and_gradients_are_those_of_the_twin(wrap):
    def mixed(kernel, shares):
        def loss(y, first, second):
            total, scaled, _ = kernel(y, WORK, first, second, AT)
            return shares[0] * total**2 + shares[1] * jnp.sum(jnp.exp(scaled))

        return wrap(jax.value_and_grad(loss, (0, 1, 2)))(Y, 2.0, 3.0)

    assert_close(wrap(load("scale"))(Y, WORK, 2, 3.0, AT), twin(Y, WORK, 2.0, 3.0, AT))
    for shares in (1, 0), (0, 1), (0.5, -2):
        assert_close(mixed(load("scale"), shares), mixed(twin, shares))


def test_vmap_and_scan():
    def run(kernel):
        def loss(y):
            last, totals = jax.lax.scan(
                lambda y, w: kernel(y, WORK, w, 1.0, AT)[1::-1], y, Y
            )
            return jnp.sum(totals) + last[0]

        return jax.jit(jax.vmap(jax.grad(loss)))(jnp.stack([Y, 2 * Y]))

    assert_close(run(load("scale")), run(twin))


def test_a_panic_raises():
    kernel, bad = load("scale"), AT.at[1].set(2)
    with pytest.raises(forall_jax.KernelPanic, match="index out of bounds.*exports.rs"):
        kernel(Y, WORK, 1.0, 1.0, bad)
    for wrap in jax.jit, lambda f: jax.jit(jax.grad(f)):
        with pytest.raises(Exception, match="index out of bounds.*exports.rs"):
            wrap(lambda y: kernel(y, WORK, 1.0, 1.0, bad)[0])(Y).block_until_ready()
    jax._src.dispatch.runtime_tokens.clear()


def test_a_panic_ends_a_long_nest_of_loops():
    kernel = forall_jax.load((FOLDER / "blow_up.mlir").read_text())
    with pytest.raises(forall_jax.KernelPanic, match="blown up"), jax.disable_jit():
        kernel(jnp.float32([0.5]))


def test_strips_cover_a_large_nest_once():
    kernel = forall_jax.load((FOLDER / "pairs.mlir").read_text())
    with jax.enable_x64():
        total, odd = kernel(jnp.zeros(9001, jnp.float32).at[9000].set(1))
        assert (total, odd) == (18000, 75_000_001)


def test_a_missing_shadow_is_an_error_and_no_zero():
    kernel = load("scale")
    with pytest.raises(TypeError, match="without `wrt` on `work`"):
        jax.grad(lambda work: kernel(Y, work, 1.0, 1.0, AT)[0])(WORK)
    with pytest.raises(TypeError, match="without `wrt` on `work`"):
        jax.grad(lambda y: kernel(y, WORK, 1.0, 1.0, AT)[2][0])(Y)


def test_other_arguments_and_modules_are_refused():
    kernel = load("scale")
    with pytest.raises(
        TypeError, match=r"`y` was exported as float32\[3\], not float32\[2\]"
    ):
        kernel(Y[:2], WORK, 1.0, 1.0, AT)
    with pytest.raises(TypeError, match="`at` was exported as uint32"):
        kernel(Y, WORK, 1.0, 1.0, Y)
    with pytest.raises(TypeError, match="not 1 arguments"):
        kernel(Y)
    for other in "matmul_gradient", "far_ramp", "steep_ramp":
        with pytest.raises(ValueError, match="another kernel"):
            load("ramp", other)
    with pytest.raises(ValueError, match="grad"):
        load("scale", "scale_tangent")
    with pytest.raises(ValueError, match="no export"):
        forall_jax.load("module {}")


def test_a_module_with_windows_line_ends_loads():
    text = (FOLDER / "scale.mlir").read_text().replace("\n", "\r\n")
    gradient = (FOLDER / "scale_gradient.mlir").read_text().replace("\n", "\r\n")
    kernel = forall_jax.load("\ufeff" + text, gradient)
    assert_close(jax.grad(lambda y: kernel(y, WORK, 1.0, 1.0, AT)[0])(Y), 2 * Y)


@pytest.mark.parametrize(
    ("b", "expected"),
    [
        ([[1, 2], [3, 4]], [[1, 3], [-1, -1]]),
        ([[1, np.inf], [np.inf, np.inf]], [[1, np.inf], [-np.inf, np.nan]]),
        ([[1, np.nan], [3, -np.inf]], [[1, 3], [np.nan, np.inf]]),
    ],
)
def test_a_zero_cotangent_counts_for_nothing_in_a_dot(b, expected):
    kernel, a = load("matmul"), jnp.ones((2, 2))
    _, pull = jax.vjp(lambda a: kernel(jnp.zeros((2, 2)), a, jnp.float32(b)), a)
    assert_close(pull(jnp.float32([[1, 0], [1, -1]])), np.float32(expected))


def as_on_a_gpu(text):
    """XLA's GPU pipeline removes a `reduce_precision` that changes nothing."""
    guard = r"stablehlo.reduce_precision (%\w+), format = \w+"
    return re.sub(guard, r"stablehlo.convert \1", text)


@pytest.mark.parametrize("is_known", [False, True])
@pytest.mark.parametrize("bits", [32, 64])
def test_floats_round_as_in_rust(bits, is_known):
    real = np.dtype(f"float{bits}").type
    a, b = np.random.default_rng(0).standard_normal((2, 1000)).astype(real)
    s, large, three, seven = map(real, [0.7, 1e16, 3, 7])
    expected = [
        (a + large) - large,
        (a + s) + s,
        a * three * seven,
        a * s * s,
        a * b + a,
        a / b / a,
        a / three,
        a / s,
        a / np.sqrt(b * b),
    ]
    kernel = forall_jax.load(as_on_a_gpu((FOLDER / f"traps_f{bits}.mlir").read_text()))
    with jax.enable_x64():
        # Under `jit`, XLA folds with the arguments that are constants there.
        run = jax.jit(kernel, static_argnums=[3] if is_known else [])
        found = run(np.zeros((1000, 9), real), a, b, s)
    np.testing.assert_array_equal(found, np.stack(expected, axis=1))


def test_the_example_finds_its_rate():
    example = Path(__file__).parents[1] / "example.py"
    assert (
        subprocess.check_output([sys.executable, example, FOLDER], text=True)
        == "rate 0.3000\n"
    )
