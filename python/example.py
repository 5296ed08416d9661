"""Finds the rate of diffusion that explains an observation, with `jax.grad` of a Rust kernel.

Usage: example.py FOLDER, after `cargo run --example export FOLDER`.
"""

import sys
from pathlib import Path

import forall_jax
import jax
import jax.numpy as jnp

folder = Path(sys.argv[1])
misfit = forall_jax.load(
    (folder / "misfit.mlir").read_text(),
    gradient=(folder / "misfit_gradient.mlir").read_text(),
)

# A sine of this wave number loses `rate * loss` of its height in each step.
wave = 3 * jnp.pi / 63
start, loss = jnp.sin(wave * jnp.arange(64)), 2 - 2 * jnp.cos(wave)
observed = start * (1 - 0.3 * loss) ** 25

slope = jax.jit(jax.grad(lambda rate: misfit(start, rate, observed)))
rate = jnp.float32(0.1)
for _ in range(50):
    rate -= 0.03 * slope(rate)
print(f"rate {rate:.4f}")
