"""Times a debug build of a program that calls 100 kernels, with and without the attribute."""

import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
KERNELS = 100
ROUNDS = 3

MANIFEST = f"""
[package]
name = "kernels"
edition = "2024"

[dependencies]
forall = {{ path = "{ROOT / "crates" / "forall"}" }}
"""

KERNEL = """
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

MAIN = """
fn main() {{
    let a = &Array::zeros(&Device::cpu(), [2, 2]).unwrap();
    let out = &mut a.clone();
    {calls}
}}
"""


def build_seconds(crate: Path, attribute: str) -> float:
    """The time to compile the crate itself, with its dependencies built."""
    kernels = (attribute + KERNEL.format(number=number) for number in range(KERNELS))
    launch = "::run(out, a, a).unwrap();" if attribute else "(out, a, a);"
    calls = "".join(f"matmul{number}{launch}" for number in range(KERNELS))
    source = "use forall::prelude::*;\n" + "".join(kernels) + MAIN.format(calls=calls)
    (crate / "src" / "main.rs").write_text(source)
    command = ["cargo", "build", "--quiet", "--config", "profile.dev.incremental=false"]
    start = time.perf_counter()
    subprocess.run(
        [*command, "--target-dir", ROOT / "target" / "build-time"],
        cwd=crate,
        check=True,
    )
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        crate = Path(directory)
        (crate / "src").mkdir()
        (crate / "Cargo.toml").write_text(MANIFEST)
        build_seconds(crate, "")
        plain, marked = (
            min(build_seconds(crate, attribute) for _ in range(ROUNDS))
            for attribute in ("", "#[kernel]")
        )
    print(
        f"plain {plain:.1f} s, with #[kernel] {marked:.1f} s: {marked - plain:.1f} s more"
    )


if __name__ == "__main__":
    main()
