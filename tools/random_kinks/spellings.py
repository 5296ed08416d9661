"""Ways to write a smooth function of `s` out of pieces that have a kink where `s` is 0."""

from random import Random

# Each is a function of `{s}`. Those that are called are in harness.rs.
POSITIVE_PARTS = [
    "{s}.max(0.0)",
    "0_f64.max({s})",
    "-(-{s}).min(0.0)",
    "0.25 * (4.0 * {s}).max(0.0)",
    "(({s} + 1.0).max(1.0) - 1.0)",
    "{s}.clamp(0.0, 9.0)",
    "-(-{s}).clamp(-9.0, 0.0)",
    "0.5 * ({s} + {size})",
    "({s} * {step})",
    "(if {rises} {{ {s} }} else {{ 0.0 }})",
    "[0.0, {s}][{rises} as usize]",
    "Some({s}).filter(|&s| s > 0.0).unwrap_or(0.0)",
    "returning_early({s})",
    "greatest([0.0, {s}, -1.0])",
    "-least([-{s}, 0.0, 0.0])",
    "sorted([{s}, 0.0, -2.0])[2]",
]
SIZES = [
    "{s}.abs()",
    "(-{s}).abs()",
    "{s}.max(-{s})",
    "{s}.copysign(1.0)",
    "{s}.hypot(0.0)",
    "{s}.powi(2).sqrt()",
    "({s} * {sign})",
    "(if {rises} {{ {s} }} else {{ -{s} }})",
]
SIGNS = [
    "{s}.signum()",
    "1_f64.copysign({s})",
    "-(-{s}).signum()",
    "(2.0 * {step} - 1.0)",
]
STEPS = [
    "({rises} as u8 as f64)",
    "(if {rises} {{ 1_f64 }} else {{ 0.0 }})",
    "({s}.floor() + 1.0)",
    "{s}.ceil()",
]
RISES = [
    "({s} > 0.0)",
    "({s} >= 0.0)",
    "(!({s} < 0.0))",
    "(-{s} < 0.0)",
    "(-3.0 * {s} <= 0.0)",
    "({s} + 1.0 > 1.0)",
    "{s}.is_sign_positive()",
    "({s}.total_cmp(&0.0) == std::cmp::Ordering::Greater)",
    "matches!({s}.partial_cmp(&0.0), Some(std::cmp::Ordering::Greater))",
]
PIECES = {
    "positive": POSITIVE_PARTS,
    "size": SIZES,
    "sign": SIGNS,
    "step": STEPS,
    "rises": RISES,
}

# A smooth function is a kinked `first` part, and a `rest` that cancels its kink. The two
# may end up in different loops. Each of these is 0 where `s` is.
IDENTITIES = [
    ("{positive}", "{first} - {negative}"),
    ("{size}", "2.0 * {positive} - {first}"),
    ("{sign}", "{first} * {size}"),
    ("{size}", "{first} * {size} + {s}"),
    ("{step}", "{first} * {s} - {negative}"),
    ("{step}", "if {first} > 0.5 {{ {s} }} else {{ 0.0 }} - {negative}"),
    ("{positive}.powi(2)", "{first} + {negative}.powi(2) - {s}"),
    ("{size}.cos()", "{first} - 1.0 + {s}"),
    ("{positive}", "{first} + (-{size}).exp().ln_1p() - 2_f64.ln()"),
    ("{positive}.sin()", "{first} + (-{negative}).sin()"),
    ("({s} != 0.0) as u8 as f64", "if {first} == 1.0 {{ 3.0 * {s} }} else {{ 0.0 }}"),
    ("{s}", "if {s} == 0.0 {{ 0.0 }} else {{ {first}.exp_m1() }}"),
    ("{size}", "if {first} > 0.0 {{ {s}.sin() }} else {{ 0.0 }}"),
    ("{s} * {s}", "if {first} > 0.0 {{ {s} + {first} }} else {{ 0.0 }}"),
    ("{s}", "skipping_zeros([{first}, 0.0, {s} * {s}])"),
    # This guard has no value on its other side, which must not keep the others from leaning.
    ("{positive}", "{first} - {negative} + {s} * sinc({s})"),
]
# These are smooth functions of a length. Their Hessians may be refused.
LENGTHS = [
    ("({s} * {s} * x[2]).sqrt()", "{first} * {first} + {s}"),
    ("{s}.hypot(2.0 * {s})", "{first}.cos() - 1.0 + {s}"),
    ("({s} * {s}).powf(0.5)", "{first} * {size} + {s}"),
]


class Speller(dict[str, str]):
    """Fills a template. Each time that it meets a piece, it spells that anew."""

    def __init__(self, random: Random, s: str, first: str = "") -> None:
        super().__init__(s=s, first=first)
        self.random = random

    def __missing__(self, piece: str) -> str:
        if piece == "negative":
            return Speller(self.random, f"(-{self['s']})")["positive"]
        return f"({self.random.choice(PIECES[piece]).format_map(self)})"
