"""Loads a module that forall has exported as a function for JAX."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_batching import sequential_vmap
from jax.custom_derivatives import CustomVJPPrimal, SymbolicZero
from jax.extend import core
from jax.extend.mlir import ir
from jax.extend.mlir.dialects import func
from jax.interpreters import mlir

__all__ = ["KernelPanic", "load"]

_PORT = re.compile(
    r"^// (argument|result) \d+: tensor<((?:\d+x)*)(\w+)> (.*)$", re.MULTILINE
)
_SITE = re.compile(r"^// site \d+: (.*)$", re.MULTILINE)
_SHADOW = "shadow of "


class KernelPanic(RuntimeError):
    """The kernel has panicked. The text has the message's template and its place."""


@dataclass(frozen=True)
class _Port:
    """An argument or a result of `@main`."""

    label: str
    shape: tuple[int, ...]
    dtype: np.dtype

    def zeros(self) -> jax.Array:
        return jnp.zeros(self.shape, self.dtype)

    def accept(self, value: Any) -> jax.Array:
        if jax.dtypes.canonicalize_dtype(self.dtype) != self.dtype:
            raise TypeError(f"{self.label} is {self.dtype}: set jax_enable_x64")
        array = jnp.asarray(value)
        if array.weak_type and jnp.result_type(array, self.dtype) == self.dtype:
            array = array.astype(self.dtype)
        if (array.shape, array.dtype) != (self.shape, self.dtype):
            wanted, given = (f"{a.dtype}{list(a.shape)}" for a in (self, array))
            raise TypeError(f"{self.label} was exported as {wanted}, not {given}")
        return array


def _dtype(name: str) -> np.dtype:
    kind, bits = name.rstrip("0123456789"), int(name.lstrip("fiu"))
    return np.dtype(bool if bits == 1 else f"{kind[0]}{bits // 8}")


def _lower(context: Any, *arguments: Any, text: str, results: Any) -> Any:
    outer = context.module_context
    name = mlir.merge_mlir_modules(
        outer.module, "forall", ir.Module.parse(text), dst_symtab=outer.symbol_table
    )
    return func.CallOp(outer.symbol_table[name], list(arguments)).results


_call = core.Primitive("forall")
_call.multiple_results = True
_call.def_abstract_eval(
    lambda *_, text, results: [jax.core.ShapedArray(r.shape, r.dtype) for r in results]
)
mlir.register_lowering(_call, _lower)


@_call.def_impl
def _run_eagerly(*arguments: Any, **parameters: Any) -> Any:
    with jax.disable_jit(False):
        return jax.jit(partial(_call.bind, **parameters))(*arguments)


class _Module:
    def __init__(self, text: str, entry: str = "main") -> None:
        header, _, code = text.partition("\nmodule {")
        ports: dict[str, list[_Port]] = {"argument": [], "result": []}
        for kind, shape, scalar, label in _PORT.findall(header):
            extents = tuple(map(int, shape.split("x")[:-1]))
            ports[kind].append(_Port(label, extents, _dtype(scalar)))
        if not code or not ports["result"]:
            raise ValueError("this is no export of forall, or it has lost its comments")
        self.arguments, self.results = ports["argument"], ports["result"][:-1]
        self.sites = _SITE.findall(header)
        # What two exports of one kernel and one call have in common.
        self.identity = re.findall(r"^// (?:`.*|fixed: .*)$", header, re.MULTILINE)
        if entry != "main":
            code = code.replace("@main", "@unused").replace(f"@{entry}", "@main")
        bind = partial(
            _call.bind, text="module {" + code, results=tuple(ports["result"])
        )
        self.run = jax.jit(sequential_vmap(lambda *arguments: bind(*arguments)))

    def check(self, status: Any) -> None:
        if status != 0:
            raise KernelPanic(f"kernel panicked: {self.sites[int(status) - 1]}")

    def __call__(self, arguments: Sequence[jax.Array]) -> list[jax.Array]:
        *results, status = self.run(*arguments)
        if not isinstance(status, jax.core.Tracer):
            self.check(status)
        elif self.sites:
            report = partial(jax.debug.callback, self.check, status)
            jax.lax.cond(status != 0, report, lambda: None)
        return results


def _shadow_in(
    ports: Sequence[_Port], primal: _Port
) -> tuple[int, tuple[int, ...]] | None:
    """A short array that is passed by value is scalars, and its shadow one tensor."""
    labels = [port.label for port in ports]
    for name in primal.label, re.sub(r"\[\d+\]", "", primal.label):
        if _SHADOW + name in labels:
            indices = (
                re.findall(r"\[(\d+)\]", primal.label) if name != primal.label else []
            )
            return labels.index(_SHADOW + name), tuple(map(int, indices))
    return None


def _differentiable(primal: _Module, text: str) -> Callable[..., list[jax.Array]]:
    is_seeded = "\n// @seeded " in text
    gradient = _Module(text, "seeded" if is_seeded else "main")
    own = [port for port in gradient.arguments if not port.label.startswith(_SHADOW)]
    if (own, gradient.identity) != (primal.arguments, primal.identity):
        raise ValueError(
            "the gradient is of another kernel, or of other shapes or integers"
        )
    returned = [port for port in primal.results if port.label == "returned"]
    if len(returned) != is_seeded or "\n// derivative: Grad\n" not in text:
        raise ValueError("the gradient must be an export of `grad()`")

    def forward(*arguments: CustomVJPPrimal) -> tuple[list[jax.Array], Any]:
        for port, argument in zip(primal.arguments, arguments):
            if argument.perturbed and _shadow_in(gradient.arguments, port) is None:
                raise TypeError(
                    f"the gradient was exported without `wrt` on {port.label}"
                )
        values = [argument.value for argument in arguments]
        return primal(values), values

    def backward(
        values: Any, cotangents: Sequence[Any]
    ) -> tuple[jax.Array | None, ...]:
        given, seed = iter(values), [port.zeros() for port in returned]
        arguments = [
            p.zeros() if p.label.startswith(_SHADOW) else next(given)
            for p in gradient.arguments
        ]
        for port, cotangent in zip(primal.results, cotangents):
            if isinstance(cotangent, SymbolicZero) or port.dtype.kind != "f":
                continue
            if port in returned:
                seed = [cotangent]
            elif shadow := _shadow_in(gradient.arguments, port):
                arguments[shadow[0]] = arguments[shadow[0]].at[shadow[1]].set(cotangent)
            else:
                raise TypeError(
                    f"the gradient was exported without `wrt` on {port.label}"
                )
        results = gradient(arguments + seed)
        shadows = (
            _shadow_in(gradient.results, p) if p.dtype.kind == "f" else None
            for p in own
        )
        return tuple(shadow and results[shadow[0]][shadow[1]] for shadow in shadows)

    function = jax.custom_vjp(lambda *arguments: primal(arguments))
    function.defvjp(forward, backward, symbolic_zeros=True)
    return function


def _plain(text: str) -> str:
    """Without what an editor on Windows adds."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n")


def load(text: str, gradient: str | None = None) -> Callable[..., Any]:
    """Makes a function of `call.code(Target::StableHlo)`, which works under `jit` and `vmap`.

    It takes the arguments of `@main` and gives its results but for the status: one
    array, or else a tuple. It raises `KernelPanic` if the status is not 0; under `jit`,
    JAX raises an error of its own with that text.

    `gradient` is the export of `grad()` for the same kernel, shapes and integers. With
    it, the function works under `jax.grad` and `jax.vjp`.
    """
    module = _Module(_plain(text))
    run = (
        _differentiable(module, _plain(gradient))
        if gradient
        else lambda *all: module(all)
    )

    def kernel(*arguments: Any) -> Any:
        if len(arguments) != len(module.arguments):
            labels = ", ".join(port.label for port in module.arguments)
            raise TypeError(
                f"the kernel takes ({labels}), not {len(arguments)} arguments"
            )
        results = run(*map(_Port.accept, module.arguments, arguments))
        return results[0] if len(results) == 1 else tuple(results)

    return kernel
