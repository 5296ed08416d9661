"""Measures what `#[kernel]` costs rustc: on many small kernels, and on long generated ones.

Each figure is the processor time to compile one crate, with its dependencies built.
"""

import argparse
import random
import resource
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

MANIFEST = f"""
[package]
name = "kernels"
edition = "2024"

[dependencies]
forall = {{ path = "{ROOT / "crates" / "forall"}" }}
"""

HEADER = """
#![allow(unused)]
use forall::prelude::*;
"""

MATMUL = """
pub fn matmul{number}(out: &mut Array<f32, 2>, a: &Array<f32, 2>, b: &Array<f32, 2>) {{
    assert_eq!(a.shape()[1], b.shape()[0], "matrix size mismatch");
    for [i, j] in forall(out.domain()) {{
        let mut sum = {number}.0;
        for k in 0..a.shape()[1] {{
            sum += a[[i, k]] * b[[k, j]];
        }}
        out[[i, j]] = sum;
    }}
}}
"""

MATMUL_MAIN = """
fn main() {{
    let a = &Array::zeros(&Device::cpu(), [2, 2]).unwrap();
    let out = &mut a.clone();
    {calls}
}}
"""

LONG_MAIN = """
fn main() {{
    let count = std::env::args().count();
    let (x, mut out) = (vec![1.0_{float}; 8 * count], vec![0.0; 8 * count]);
    generated{launch};
    println!("{{out:?}}");
}}
"""


def small_kernels(count: int, is_marked: bool) -> str:
    attribute = "#[kernel]" if is_marked else ""
    kernels = (attribute + MATMUL.format(number=number) for number in range(count))
    launch = "::run(out, a, a).unwrap();" if is_marked else "(out, a, a);"
    calls = "".join(f"matmul{number}{launch}" for number in range(count))
    return HEADER + "".join(kernels) + MATMUL_MAIN.format(calls=calls)


def statements(lines: int, literal: str = "{}", index: str = "{}") -> str:
    """Common subexpressions as a computer algebra system emits them, with a store on every tenth line."""
    choose = random.Random(1)
    body, names = [f"let t0 = x[{index.format(0)}];"], ["t0"]
    for line in range(1, lines):
        a, b = names[-1], choose.choice(names)
        element = index.format(choose.randrange(8))
        factor = literal.format(f"0.{choose.randrange(1, 100)}")
        method = choose.choice(["sin()", "cos()", "exp()", "sqrt()", "powi(2)"])
        value = f"{a} * x[{element}] + {factor} * {b}.{method}"
        if line % 10 == 9:
            body.append(f"out[{element}] = out[{element}] - {value};")
        else:
            names.append(f"t{line}")
            body.append(f"let t{line} = {value};")
    return "\n".join(body)


def one_expression(lines: int) -> str:
    terms = (f"0.{k} * x[{k % 8}] * x[{k % 7}].sin()" for k in range(lines))
    return "out[0] = " + "\n+ ".join(terms) + ";"


def long_kernel(
    body: str, is_marked: bool, element: str = "f64", generics: str = ""
) -> str:
    attribute = "#[kernel]" if is_marked else ""
    head = f"fn generated{generics}(x: &[{element}], out: &mut [{element}])"
    launch = "::run(&x, &mut out).unwrap()" if is_marked else "(&x, &mut out)"
    main = LONG_MAIN.format(float="f32" if element == "f32" else "f64", launch=launch)
    return f"{HEADER}{attribute}\n{head} {{\n{body}\n}}\n{main}"


def parallel_loop(lines: int) -> str:
    body = statements(lines, index="8 * i + {}")
    return f"for i in forall(0..x.len() / 8) {{\n{body}\n}}"


# Each takes the number of lines, and whether to mark the function.
LONG_KERNELS: dict[str, Callable[[int, bool], str]] = {
    "f64": lambda lines, is_marked: long_kernel(statements(lines), is_marked),
    "f32-loop": lambda lines, is_marked: long_kernel(
        parallel_loop(lines), is_marked, "f32"
    ),
    "generic": lambda lines, is_marked: long_kernel(
        statements(lines, literal="T::of({})"), is_marked, "T", "<T: Float>"
    ),
    "expression": lambda lines, is_marked: long_kernel(
        one_expression(lines), is_marked
    ),
    # The macro cannot tell that this type is a number, so it asks rustc about every operation.
    "opaque": lambda lines, is_marked: long_kernel(
        statements(lines), is_marked, "<f64 as std::ops::Neg>::Output"
    ),
}


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def build_seconds(crate: Path, source: str, profile: str) -> float:
    (crate / "src" / "main.rs").write_text(source)
    command = ["cargo", "build", "--quiet", "--profile", profile]
    command += ["--config", "profile.dev.incremental=false"]
    command += ["--target-dir", str(ROOT / "target" / "build-time")]
    start = processor_seconds()
    subprocess.run(command, cwd=crate, check=True)
    return processor_seconds() - start


def main() -> None:
    programs = {"small": small_kernels, **LONG_KERNELS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=programs, default=list(programs))
    parser.add_argument("--kernels", type=int, default=100, help="how many small ones")
    parser.add_argument("--lines", nargs="+", type=int, default=[300, 1000])
    parser.add_argument("--profile", choices=["dev", "release"], default="dev")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as directory:
        crate = Path(directory)
        (crate / "src").mkdir()
        (crate / "Cargo.toml").write_text(MANIFEST)
        build_seconds(crate, "fn main() {}", options.profile)
        for name in options.only:
            for size in [options.kernels] if name == "small" else options.lines:
                plain, marked = (
                    min(
                        build_seconds(crate, source, options.profile)
                        for _ in range(options.rounds)
                    )
                    for source in (programs[name](size, mark) for mark in (False, True))
                )
                print(
                    f"{name:10} {size:5}: plain {plain:4.1f} s, with #[kernel] {marked:4.1f} s"
                )


if __name__ == "__main__":
    main()
