"""Compares the methods of glam's types in kernels with the real ones, and counts those that kernels have.

Run `python3 -m tools.glam_methods` in the root of the repository. It reads the methods from
glam's source. One counts as covered if it runs in a parallel loop on the simulated GPU, which
refuses plain calls, and gives the real method's values, panics and slopes.
"""

import argparse
import json
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from .random_source.program import ROOT, libraries

TESTS = ROOT / "crates/forall/tests/crates"
TYPE = re.compile(r"^impl (\w*(?:Vec\dA?|Mat\dA?|Quat|Affine\dA?)) \{$", re.MULTILINE)
METHOD = re.compile(
    r"^    pub (?:const )?fn (\w+)(?:<F>)?\((.*?)\)", re.MULTILINE | re.DOTALL
)
SWIZZLE = re.compile(r"^    fn (\w+)\((self.*?)\)", re.MULTILINE)
# The folders with the same types for other processors.
OTHERS = {"scalar", "neon", "wasm", "wasm32", "coresimd"}
LEAST_COVERAGE = 0.95


@dataclass
class Method:
    owner: str
    name: str
    params: str
    is_swizzle: bool = False

    def closure(self) -> str:
        """For the macro `same!`."""
        params: list[str] = []
        args: list[str] = []
        callee = f"{self.owner}::{self.name}"
        for number, param in enumerate(re.findall(r"[^,]*\w[^,]*", self.params)):
            name, ty = f"a{number}", param.partition(":")[2].strip()
            ty = ty.replace("crate::", "").replace("Self", self.owner)
            if not ty:
                params.append(f"{'mut ' * ('&mut' in param)}{name}: {self.owner}")
                callee = f"{name}.{self.name}"
            elif ty == "F":
                args.append("|x| x + x")
            elif element := re.fullmatch(r"&(mut )?\[(\w+)\]", ty):
                declared = f"{element[1] or ''}{name}: [{element[2]}; 17]"
                params.insert(0 if element[1] else len(params), declared)
                args.append(f"&{element[1] or ''}{name}[1..]")
            else:
                params.append(f"{name}: {ty.lstrip('&')}")
                args.append("&" * ty.startswith("&") + name)
        call = f"{callee}({', '.join(args)})"
        if self.name.endswith("_mut"):
            call = f"*{call} *= 2.0"
        return f"|{', '.join(params)}| {call}"


def glam_source() -> Path:
    command = ["cargo", "metadata", "--format-version=1", "--all-features"]
    output = subprocess.run(command, cwd=ROOT, check=True, capture_output=True).stdout
    versions = [
        each for each in json.loads(output)["packages"] if each["name"] == "glam"
    ]
    newest = max(
        versions, key=lambda each: [int(n) for n in each["version"].split(".")]
    )
    return Path(newest["manifest_path"]).with_name("src")


def methods_of(source: Path) -> list[Method]:
    methods: list[Method] = []
    for path in sorted(source.rglob("*.rs")):
        text = path.read_text()
        if OTHERS.isdisjoint(path.relative_to(source).parts) and (
            found := TYPE.search(text)
        ):
            block = text[found.end() : text.index("\n}", found.end())]
            methods += [Method(found[1], *each) for each in METHOD.findall(block)]
    traits = (source / "swizzles/vec_traits.rs").read_text().split("pub trait Vec")[1:]
    for owner in sorted(
        {each.owner for each in methods if re.match(r"[^B]*Vec", each.owner)}
    ):
        family, size = owner.rstrip("A")[:-1], int(owner.rstrip("A")[-1])
        for name, params in SWIZZLE.findall(traits[size - 2]):
            methods.append(
                Method(
                    owner, name, params.replace("Self::Vec", family), is_swizzle=True
                )
            )
    return methods


def sample(methods: list[Method], each: int, seed: int) -> list[Method]:
    """For every name, that many of the types that have it. The swizzles count as ten names."""
    by_name: dict[str, list[Method]] = defaultdict(list)
    for number, method in enumerate(methods):
        by_name[str(number % 10) if method.is_swizzle else method.name].append(method)
    rng = random.Random(seed)
    return [
        m
        for group in by_name.values()
        for m in rng.sample(group, min(each, len(group)))
    ]


def failures(methods: list[Method], externs: dict[str, Path]) -> dict[int, str]:
    cases = "".join(
        f"fn case{number}() -> Result<(), String> {{ same!({method.closure()}) }}\n"
        for number, method in enumerate(methods)
    )
    names = ", ".join(f"case{number}" for number in range(len(methods)))
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder, "main.rs")
        root.write_text(f"""
            #[macro_use] #[path = {json.dumps(str(TESTS / "oracle.rs"))}] mod oracle;
            #[path = {json.dumps(str(TESTS / "glam_samples.rs"))}] mod samples;
            use glam::*;
            fn devices() -> [forall::Device; 1] {{ [forall::Device::open("check-gpu").unwrap()] }}
            {cases}
            fn main() {{
                std::panic::set_hook(Box::new(|_| ()));
                for (number, case) in [{names}].into_iter().enumerate() {{
                    if let Err(reason) = case() {{ print!("{{number}} {{reason}}\\0"); }}
                }}
            }}""")
        command = [
            "rustc",
            str(root),
            f"--out-dir={folder}",
            "--edition=2024",
            "-Awarnings",
        ]
        command += ["--error-format=short"]
        command += [f"--extern={name}={path}" for name, path in externs.items()]
        command += ["-Cstrip=debuginfo", f"-Ldependency={externs['glam'].parent}"]
        subprocess.run(command, cwd=ROOT, check=True)
        output = subprocess.run(
            [Path(folder, "main")], check=True, stdout=subprocess.PIPE, text=True
        )
    reports = (report.split(" ", 1) for report in output.stdout.split("\0")[:-1])
    return {int(number): reason for number, reason in reports}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--each", type=int, help="try each name on this many types, not on all"
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="a pattern for `Type::method`")
    parser.add_argument(
        "--features", default="forall/glam", help="those to build forall with"
    )
    options = parser.parse_args()

    methods = [
        m
        for m in methods_of(glam_source())
        if re.search(options.only, f"{m.owner}::{m.name}")
    ]
    if options.each:
        methods = sample(methods, options.each, options.seed)
    externs = libraries(["forall", "glam"], options.features)
    tried: Counter[bool] = Counter(method.is_swizzle for method in methods)
    covered, is_wrong = tried.copy(), False
    # rustc needs too much memory for all at once.
    for start in range(0, len(methods), 500):
        batch = methods[start : start + 500]
        for number, reason in failures(batch, externs).items():
            print(f"{batch[number].owner}::{batch[number].name}: {reason}", flush=True)
            covered[batch[number].is_swizzle] -= 1
            is_wrong |= "plain call" not in reason
    for is_swizzle, count in sorted(tried.items()):
        print(
            f"{covered[is_swizzle]} of {count} {'swizzles' if is_swizzle else 'methods'} are covered"
        )
    if is_wrong or any(covered[kind] < LEAST_COVERAGE * tried[kind] for kind in tried):
        sys.exit(1)


if __name__ == "__main__":
    main()
