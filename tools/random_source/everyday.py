"""Cases with vectors, iterators, sorts and recursion, of which some panic."""

from .case import MARK, PROBES, Case, Probe

ITEMS = [
    (
        f"{MARK}fn digest(items: impl Iterator<Item = i64>) -> i64 "
        "{ items.fold(7, |hash, y| (hash * 31 + y) % 1_000_003) }"
    ),
    "#[derive(Clone, Copy, Value)] struct Steps(i64, i64);",
    (
        f"{MARK}impl Iterator for Steps {{ type Item = i64; "
        "fn next(&mut self) -> Option<i64> { self.1 -= 1; self.0 = self.0 * 5 % 17; "
        "(self.1 >= 0).then_some(self.0) } }"
    ),
    f"{MARK}impl From<i64> for Steps {{ fn from(y: i64) -> Self {{ Steps(y, y) }} }}",
    (
        f"{MARK}impl std::iter::Sum for Steps {{ fn sum<I: Iterator<Item = Self>>(all: I) "
        "-> Self { all.fold(Steps(0, 0), |a, b| Steps(a.0 + b.0, a.1 ^ b.1)) } }"
    ),
]


class Writer:
    """Writes code that reads `x`. It can panic only if the case `may_fail`."""

    def __init__(self, case: Case, may_fail: bool) -> None:
        self.case, self.may_fail = case, may_fail

    def small(self) -> int:
        return self.case.random.randrange(1, 5)

    def count(self) -> str:
        return self.case.pick([f"{self.small()}", f"(x as usize % {self.small()})"])

    def term(self, name: str = "y") -> str:
        if self.may_fail and self.case.chance(0.15):
            return f"60 / ({name} - {self.case.random.randrange(12)})"
        k = self.small()
        return self.case.pick(
            [
                f"{name} * {k} % 13",
                f"{name} + x",
                f"({name} ^ {k}) - 2",
                f"{name} / {k}",
            ]
        )

    def test(self, name: str = "y") -> str:
        k = self.small()
        return self.case.pick(
            [f"{name} % {k + 1} != 0", f"{name} > x", f"{name} < {4 * k}"]
        )

    def source(self) -> str:
        return self.case.pick(
            [
                "v.iter().copied()",
                "v.iter().rev().map(|&y| y + 1)",
                "(-x..2 * x)",
                f"(x..=9).step_by({self.small()})",
                "v.windows(2).map(|w| w[0] - w[1])",
                f"v.chunks({self.small()}).map(|c| c[0] + c.len() as i64)",
                "v.clone().into_iter()",
                "Steps::from(x)",
                "std::iter::successors(Some(x), |&y| (y < 40).then_some(y * 2))",
            ]
        )

    def adaptor(self) -> str:
        return self.case.pick(
            [
                f".map(|y| {self.term()})",
                f".filter(|&y| {self.test()})",
                f".filter_map(|y| ({self.test()}).then(|| {self.term()}))",
                ".enumerate().map(|(k, y)| y + k as i64)",
                f".zip({self.source()}).map(|(a, b)| a - b)",
                f".chain({self.source()})",
                f".take({self.count()} + 2)",
                f".skip({self.count()})",
                f".take_while(|&y| {self.test()})",
                f".skip_while(|&y| {self.test()})",
                ".flat_map(|y| 0..y % 3)",
                ".scan(0, |sum, y| { *sum += y; (*sum < 50).then_some(*sum) })",
            ]
        )

    def chain(self, start: str) -> str:
        return start + "".join(self.adaptor() for _ in range(self.small() - 1))

    def consumed(self, items: str, is_parallel: bool = False) -> str:
        return self.case.pick(
            [
                f"{items}.last().unwrap_or(-1)" if is_parallel else f"digest({items})",
                f"{items}.sum::<i64>()",
                f"{items}.count() as i64",
                f"{items}.max_by_key(|y| y % 3).unwrap_or(-1)",
                f"{items}.min().unwrap_or(-1)",
                f"{items}.position(|y| {self.test()}).map_or(-1, |at| at as i64)",
                f"digest({items}.collect::<Vec<i64>>().into_iter().rev())",
                f"{items}.map(Steps::from).sum::<Steps>().1",
            ]
        )

    def position(self, vector: str, extra: int = 0) -> str:
        """An index into a vector that has an element."""
        if self.may_fail and self.case.chance(0.4):
            return "(x as usize)"
        return f"({self.count()} % ({vector}.len() + {extra}))"

    def edit(self, v: str) -> str:
        at = f"let at = {self.position(v)};"
        always = [
            f"{v}.push({self.term('x')});",
            f"r += {v}.pop().unwrap_or(3);",
            f"{v}.extend((0..x).map(|y| {self.term()}));",
            f"{v}.resize({self.count()} * 2, x);",
            f"{v}.retain(|&y| {self.test()});",
            f"{v}.truncate({self.count()} + 1);",
            f"{v}.dedup();",
            f"{v}.sort();",
            f"{v}.sort_by_key(|y| y % {self.small() + 1});",
            f"{v}.sort_by(|a, b| (b / 2).cmp(&(a / 2)));",
            f"r += {v}.partition_point(|&y| y < x) as i64;",
            f"r += {v}.binary_search(&x).unwrap_or_else(|at| 9 * at) as i64;",
            f"{v} = {v}.iter().map(|&y| {self.term()}).collect();",
            f"std::mem::swap(&mut {v}, &mut w);",
            f"{v}.append(&mut w);",
            f"w = std::mem::take(&mut {v});",
            f"if let [first, rest @ ..] = &mut {v}[..] {{ rest.fill(*first + r); }}",
            f"let at = {self.position(v, 1)}; {v}.insert(at, r);",
        ]
        with_an_element = [
            f"{at} r += {v}.remove(at);",
            f"{at} r -= {v}.swap_remove(at);",
            f"{at} {v}[at] += r % 5;",
            f"{at} w = {v}.split_off(at);",
            f"{at} r += {v}.drain(..at).sum::<i64>();",
        ]
        if self.case.chance(0.75):
            return self.case.pick(always)
        return f"if !{v}.is_empty() {{ {self.case.pick(with_an_element)} }}"

    def edits(self, vectors: list[str]) -> str:
        def one() -> str:
            edit = self.edit(self.case.pick(vectors))
            return self.case.pick(
                [
                    edit,
                    edit,
                    f"for _ in 0..x % 3 {{ {edit} }}",
                    f"if x > 2 {{ {edit} }}",
                ]
            )

        return "let (mut w, mut r) = (vec![x, 2], 0_i64); " + " ".join(
            one() for _ in range(1 + self.small())
        )

    def vector(self) -> Probe:
        both = "digest(v.iter().chain(&w).copied())"
        return Probe(f"{self.edits(['v'])} (r, {both})")

    def ragged(self) -> Probe:
        outer = self.case.pick(
            [
                "rows.swap(0, 2);",
                "rows.insert(1, v);",
                "rows.sort_by_key(|row| row.len());",
                "let last = rows.remove(0); rows.push(last);",
            ]
        )
        return Probe(
            f"let mut rows = vec![v.clone(), vec![], vec![x; 3]]; {outer} "
            f"{self.edits(['rows[0]', 'rows[1]', 'rows[2]'])} "
            "(r + w.len() as i64, digest(rows.iter().map(|row| digest(row.iter().copied()))))"
        )

    def iterator(self) -> Probe:
        if self.case.chance(0.5):
            is_parallel = self.case.chance(0.5)
            start = "forall(v.iter().copied())" if is_parallel else self.source()
            return Probe(
                f"({self.consumed(self.chain(start), is_parallel)}, 0)",
                excuses=["`skip`", "reverse"],
            )
        step = self.case.pick(
            [
                "items.next()",
                f"items.nth({self.count()})",
                f"items.find(|&y| {self.test()})",
                "Some(digest(items.by_ref().take(2)))",
            ]
        )
        return Probe(
            f"let mut items = {self.chain(self.source())}; "
            f"({step}.unwrap_or(-1), {self.consumed('items')})",
            excuses=["`skip`"],
        )

    def recursion(self) -> Probe:
        name = f"descend{len(self.case.probes)}"

        def call() -> str:
            part = self.case.pick(["s", "&mut s[1..]", "s.split_at_mut(half).0"])
            seen = self.case.pick(["seen", "&mut own"])
            return f"{name}(depth - {self.case.pick([1, 1, 2])}, {self.term('x')}, {part}, {seen})"

        def statement() -> str:
            return self.case.pick(
                [
                    f"r += {call()};",
                    f"if {self.test('r')} {{ r -= {call()}; }} else {{ own += 1; }}",
                    f"for k in 0..=x % 2 {{ r ^= k + {call()}; if r > 20 {{ break; }} }}",
                    f"while r < 2 && {call()} > own {{ r = r.abs() + 1; }}",
                    f"if x % 3 == 0 {{ return {call()} - r; }}",
                    f"s[{self.position('s')}] += r + own;",
                    "local[half % 3] += r; *seen += local[0];",
                ]
            )

        body = " ".join(statement() for _ in range(self.small()))
        function = (
            f"{MARK}fn {name}(depth: i64, x: i64, s: &mut [i64], seen: &mut i64) -> i64 "
            "{ *seen += 1; if depth <= 0 || s.is_empty() { return x; } "
            "let (mut r, mut own, half, mut local) = (0_i64, 0_i64, s.len() / 2, [x; 3]); "
            f"{body} (r + own + local[1]) % 100 }}"
        )
        return Probe(
            f"let mut seen = 0; let r = {name}(3, x, &mut v, &mut seen); "
            "(r + seen, digest(v.into_iter()))",
            items=[function],
        )


def generate(case: Case) -> None:
    case.is_pure = True
    case.items += ITEMS
    # A panic hides the other calls of its case.
    may_fail = case.chance(0.3)
    writer = Writer(case, may_fail)
    for _ in range(2 if may_fail else PROBES):
        probe = case.pick(
            [writer.vector, writer.ragged, writer.iterator, writer.recursion]
        )()
        start = f"let mut v: Vec<i64> = (0..x + 2).map(|y| y * {writer.small() + 2} % 7).collect();"
        probe.block = f"{start} {probe.block}"
        case.add(probe)
