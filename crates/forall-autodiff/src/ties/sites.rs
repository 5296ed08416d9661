//! Finds the *sites*: the operations that have no derivative at a tie, and on which an output depends.

use forall_ir::analysis::{Definitions, InstId};
use forall_ir::{
    BinaryOp, CompareOp, DerivativeOp, Fault, Inst, MathOp, Mode, Op, Rewriter, Term, Terms,
    UnaryOp, Value,
};
use rustc_hash::FxHashMap;

use super::direction::{Heading, Step};
use crate::activity::Influence;
use crate::partials::{may_have_cusp, times_partial};
use crate::{Derivative, Problem};

#[derive(Clone, Copy, PartialEq)]
pub enum Site {
    /// `Min` or `Max`.
    Extreme(BinaryOp),
    Abs,
    /// A length that has only this one varied component, and so is its `abs` where it is 0.
    Length(Value),
    /// The same over a table.
    Winner(BinaryOp),
    Compare(CompareOp),
    /// A test of the sign bit of this float.
    Sign(Value),
    /// `floor` and its kin, or a cast to an integer.
    Rounding,
    Remainder,
    /// An operation that may have a finite value and no finite slope, as `sqrt` has at 0.
    Cusp,
    /// A `Separate`. Like a switch it changes values, but by so little that it needs no trial.
    Separation,
}

impl Site {
    /// The floats that may tie.
    pub fn operands<'i>(&'i self, inst: &'i Inst) -> &'i [Value] {
        if let Self::Sign(float) | Self::Length(float) = self {
            std::slice::from_ref(float)
        } else if *self == Self::Separation {
            &inst.args[1..]
        } else {
            &inst.args
        }
    }

    pub fn is_switch(self) -> bool {
        matches!(self, Self::Compare(_) | Self::Sign(_) | Self::Rounding | Self::Remainder)
    }
}

pub struct Sites {
    each: FxHashMap<InstId, Site>,
    pub influence: Influence,
    pub step: Step,
    /// How many sites `is_watched` holds for, and how many of those are switches.
    watched: usize,
    switches: usize,
}

impl Sites {
    pub fn new(problem: &Problem, derivative: Derivative) -> Result<Self, Fault> {
        let function = &problem.function;
        let definitions = Definitions::new(function);
        let influence = Influence::new(problem)?;
        let is_second_order = derivative == Derivative::Hvp;
        // A first derivative takes the slope 0 at a cusp, which is right for a smooth function of a
        // length. It is not if that has an angle too.
        let has_angle = function.body.any(&|inst| {
            inst.op == Op::Math(MathOp::Atan2) && influence.active.has_any(&inst.results)
        });
        let mut this = Self {
            each: FxHashMap::default(),
            influence,
            step: Step { heading: Heading::Up, is_second_order },
            watched: 0,
            switches: 0,
        };
        let mut votes = [false; 2];
        function.body.walk(&mut |inst| {
            let Some(site) = this.site_at(&definitions, inst) else {
                return;
            };
            if site == Site::Cusp && !((is_second_order || has_angle) && has_cusp(inst)) {
                return;
            }
            this.each.insert(InstId::of(inst), site);
            if this.is_watched(inst, site) {
                this.watched += 1;
                this.switches += usize::from(site.is_switch() || site == Site::Separation);
                this.votes_up(inst, site).inspect(|&is_up| votes[usize::from(is_up)] = true);
            }
        });
        this.step.heading = match votes {
            [true, true] => Heading::Inward,
            [true, false] => Heading::Down,
            [false, _] => Heading::Up,
        };
        Ok(this)
    }

    pub fn is_empty(&self) -> bool {
        self.watched == 0
    }

    pub fn has_switches(&self) -> bool {
        self.switches > 0
    }

    pub fn at(&self, inst: &Inst) -> Option<Site> {
        self.each.get(&InstId::of(inst)).copied()
    }

    /// Whether its side changes a derivative. A kink that is not active changes only probes.
    pub fn is_watched(&self, inst: &Inst, site: Site) -> bool {
        let carrier = if let Site::Winner(_) = site { inst.args[0] } else { inst.results[0] };
        site.is_switch() || site == Site::Separation || self.influence.active.has(carrier)
    }

    fn site_at(&self, definitions: &Definitions, inst: &Inst) -> Option<Site> {
        let Influence { active, varied, matters, .. } = &self.influence;
        let values = &definitions.function.values;
        let moves = |&value: &Value| varied.has(value) && values.ty(value).has_floats();
        let is_finite =
            |&value: &Value| values.constant(value).is_none_or(|c| c.as_f64().is_finite());
        Some(match (&inst.op, &inst.args[..]) {
            (&Op::Derivative(DerivativeOp::Winner(op)), _) => Site::Winner(op),
            _ if !matters.has_any(&inst.results) => return None,
            (Op::Compare(CompareOp::Lt), &[bits, zero])
                if let Some((Op::Bitcast, &[float])) = definitions.op(bits)
                    && moves(&float)
                    && values.scalar(bits).is_signed()
                    && values.constant(zero).is_some_and(|zero| zero.bits() == 0) =>
            {
                Site::Sign(float)
            }
            (_, args) if !args.iter().any(moves) => return None,
            (Op::Derivative(DerivativeOp::Separate), _) => Site::Separation,
            // These test for NaN and for infinity.
            (Op::Compare(_), args @ [a, b]) if a == b || !args.iter().all(is_finite) => {
                return None;
            }
            (&Op::Compare(op), _) => Site::Compare(op),
            (&Op::Binary(op @ (BinaryOp::Min | BinaryOp::Max), _), _) => Site::Extreme(op),
            (Op::Binary(BinaryOp::Rem, _), _) => Site::Remainder,
            (Op::Unary(UnaryOp::Abs), _) => Site::Abs,
            (Op::Math(MathOp::Hypot), &[a, b]) if moves(&a) != moves(&b) => {
                Site::Length(if moves(&a) { a } else { b })
            }
            (Op::Unary(UnaryOp::Sqrt), &[square])
                if let Some((Op::Binary(BinaryOp::Mul, _), &[a, b])) = definitions.op(square)
                    && a == b =>
            {
                Site::Length(a)
            }
            (Op::Unary(UnaryOp::Sqrt) | Op::Math(_), _) if active.has(inst.results[0]) => {
                Site::Cusp
            }
            (Op::Unary(UnaryOp::Neg | UnaryOp::Sqrt), _) => return None,
            (Op::Unary(_), _) => Site::Rounding,
            (Op::Cast, _) if !values.scalar(inst.results[0]).is_float() => Site::Rounding,
            _ => return None,
        })
    }

    /// Whether the site is likely to keep its usual side if the inputs go up, and earlier ones further.
    /// It is a guess, on which only the choice between right answers and the speed depend.
    fn votes_up(&self, inst: &Inst, site: Site) -> Option<bool> {
        let [greater, lesser] = match site {
            Site::Extreme(BinaryOp::Max) | Site::Compare(CompareOp::Lt) => [0, 1],
            Site::Extreme(_) | Site::Compare(CompareOp::Le) => [1, 0],
            Site::Compare(_) | Site::Cusp | Site::Separation => return None,
            Site::Winner(op) => return Some(op == BinaryOp::Max),
            Site::Abs | Site::Length(_) | Site::Sign(_) | Site::Rounding | Site::Remainder => {
                return Some(inst.op != Op::Unary(UnaryOp::Ceil));
            }
        };
        let seniority = |k: usize| (!self.influence.varied.has(inst.args[k]), inst.args[k]);
        Some(seniority(greater) < seniority(lesser))
    }

    /// Emits whether the operands of a site, which has just been copied, tie. It is not for a `Winner`.
    pub fn is_tied(&self, rewriter: &mut Rewriter, inst: &Inst, site: Site) -> Value {
        if site == Site::Separation {
            return rewriter.value(inst.args[0]);
        }
        let mut slopes = Vec::new();
        for k in (0..inst.args.len()).filter(|_| site == Site::Cusp) {
            if self.influence.active.has(inst.args[k]) {
                let arg = rewriter.value(inst.args[k]);
                let one = rewriter.builder.number_like(arg, 1);
                slopes.push(times_partial(rewriter, inst, Mode::Plain, k, one));
            }
        }
        let (operands, result) =
            (rewriter.values(site.operands(inst)), rewriter.value(inst.results[0]));
        let terms = Terms::new(&mut rewriter.builder);
        let [a, result] = [operands[0], result].map(|value| terms.of(value));
        let is_tied = match site {
            Site::Extreme(_) | Site::Compare(_) => a.eq(terms.of(operands[1])),
            Site::Abs | Site::Sign(_) => a.eq(0),
            Site::Length(_) => a.eq(0) & result.eq(0),
            Site::Rounding => is_at_a_step(&inst.op, a),
            Site::Remainder => result.eq(0) & a.ne(0),
            // Its slopes are 0 there by choice.
            Site::Cusp if inst.op == Op::Math(MathOp::Hypot) => result.eq(0),
            Site::Cusp => {
                let each = slopes.iter().map(|&slope| !terms.of(slope).is_finite());
                each.fold(terms.constant(false), |any, is_steep| any | is_steep)
                    & result.is_finite()
            }
            Site::Winner(_) | Site::Separation => unreachable!("its operands do not tell"),
        };
        is_tied.value
    }
}

fn has_cusp(inst: &Inst) -> bool {
    matches!(inst.op, Op::Unary(UnaryOp::Sqrt) | Op::Math(MathOp::Hypot)) || may_have_cusp(inst)
}

fn is_at_a_step<'t>(rounding: &Op, x: Term<'t>) -> Term<'t> {
    let fraction = (x - x.unary(UnaryOp::Trunc)).abs();
    match rounding {
        Op::Unary(UnaryOp::Round | UnaryOp::RoundTiesEven) => fraction.eq(0.5),
        Op::Unary(UnaryOp::Floor | UnaryOp::Ceil) => fraction.eq(0),
        _ => fraction.eq(0) & x.ne(0),
    }
}
