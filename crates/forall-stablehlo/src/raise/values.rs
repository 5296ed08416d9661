//! Symbolic scalars. A `Val` is the value of one IR scalar in all iterations of the enclosing
//! parallel loops at once: a constant, a linear form in the lanes, or a tensor.

use std::rc::Rc;

use forall_ir::analysis::{Interval, Linear, fits, range_of};
use forall_ir::{Constant, Scalar};

use super::Raiser;
use crate::hlo::{Operand, Tensor};

/// A set of lanes, as a bit mask. Bit 0 is the outermost lane.
pub type Lanes = u64;

#[derive(Clone, PartialEq)]
pub enum Val<'h> {
    Known(Constant),
    /// An integer that equals the linear form, modulo the size of its type.
    Linear(Scalar, Rc<Linear<Atom>>),
    /// A tensor with an axis for each of these lanes. The value is uniform along all other lanes.
    Varying(Tensor<'h>, Lanes),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Atom {
    /// The position along a lane, counted from 0.
    Lane(usize),
    /// An integer tensor of rank 0, identified by its number.
    Uniform(usize),
}

/// A form with a larger coefficient becomes a tensor, so that evaluating its range cannot overflow
/// an `i128`.
const LARGEST_COEFFICIENT: i128 = 1 << 48;

pub fn members(lanes: Lanes) -> impl Iterator<Item = usize> + Clone {
    (0..Lanes::BITS as usize).filter(move |lane| lanes >> lane & 1 == 1)
}

/// The position of each lane of `some` among the lanes of `all`.
pub fn positions(some: Lanes, all: Lanes) -> Vec<usize> {
    members(all).enumerate().filter(|(_, lane)| some >> lane & 1 == 1).map(|each| each.0).collect()
}

impl Val<'_> {
    pub fn index(number: u64) -> Self {
        Self::Known((number as usize).into())
    }

    pub fn scalar(&self) -> Scalar {
        match self {
            Self::Known(constant) => constant.scalar(),
            Self::Linear(scalar, _) => *scalar,
            Self::Varying(tensor, _) => tensor.scalar(),
        }
    }

    pub fn lanes(&self) -> Lanes {
        match self {
            Self::Known(_) => 0,
            Self::Linear(_, form) => form
                .keys()
                .map(|atom| if let Atom::Lane(lane) = atom { 1 << lane } else { 0 })
                .sum(),
            Self::Varying(_, lanes) => *lanes,
        }
    }

    pub fn known(&self) -> Option<Constant> {
        if let Self::Known(constant) = self { Some(*constant) } else { None }
    }

    pub fn number(&self) -> Option<u64> {
        Some(self.known()?.bits() as u64)
    }

    pub fn is(&self, truth: bool) -> bool {
        self.known() == Some(truth.into())
    }
}

impl<'a> Raiser<'a> {
    pub fn all_lanes(&self) -> Lanes {
        (1 << self.lanes.len()) - 1
    }

    pub fn shape(&self, lanes: Lanes) -> Vec<u64> {
        members(lanes).map(|lane| self.lanes[lane]).collect()
    }

    /// Materializes `value` with an axis for each of `lanes`, which must include its own.
    pub fn tensor(&self, value: &Val<'a>, lanes: Lanes) -> Tensor<'a> {
        let own = match value {
            &Val::Known(constant) => return self.hlo.splat(constant, &self.shape(lanes)),
            &Val::Varying(tensor, own) if own == lanes => return tensor,
            &Val::Varying(tensor, _) => tensor,
            Val::Linear(scalar, form) => {
                let term = |&(atom, coefficient): &(Atom, i128)| {
                    let (atom, own) = match atom {
                        Atom::Lane(lane) => {
                            (self.hlo.iota(Scalar::I64, self.lanes[lane]), 1 << lane)
                        }
                        Atom::Uniform(number) => (Tensor { hlo: self.hlo, number }, 0),
                    };
                    self.tensor(&Val::Varying(atom.cast(*scalar) * coefficient, own), value.lanes())
                };
                let sum =
                    form.terms().iter().map(term).reduce(|a, b| a + b).expect("it is not known");
                sum + form.constant.like(sum)
            }
        };
        own.broadcast(&positions(value.lanes(), lanes), &self.shape(lanes))
    }

    /// The value as a linear form. `None` unless it is an integer that is linear in the lanes.
    pub fn form(&self, value: &Val) -> Option<Linear<Atom>> {
        match value {
            _ if !value.scalar().is_integer() || value.scalar().bits() > 64 => None,
            Val::Known(constant) => Some(Linear::constant(constant.sign_extended())),
            Val::Linear(_, form) => Some(Linear::clone(form)),
            Val::Varying(tensor, lanes) => {
                (*lanes == 0).then(|| Linear::term(Atom::Uniform(tensor.number)))
            }
        }
    }

    /// The range of a form over the integers, without wrapping.
    pub fn span(&self, form: &Linear<Atom>) -> Interval {
        form.terms().iter().fold([form.constant; 2], |[least, most], &(atom, coefficient)| {
            let ends = match atom {
                Atom::Lane(lane) => [0, i128::from(self.lanes[lane]) - 1],
                Atom::Uniform(number) => {
                    self.range(&Val::Varying(Tensor { hlo: self.hlo, number }, 0))
                }
            };
            let [a, b] = ends.map(|end| end * coefficient);
            [least + a.min(b), most + a.max(b)]
        })
    }

    /// A form that equals the value exactly, not just modulo its type. `None` if the value may
    /// wrap.
    pub fn exact_form(&self, value: &Val) -> Option<Linear<Atom>> {
        let form = self.form(value)?;
        let [least, most] = range_of(value.scalar());
        let modulus = most - least + 1;
        let form = form.offset(-(self.span(&form)[0] - least).div_euclid(modulus) * modulus)?;
        fits(self.span(&form), value.scalar()).then_some(form)
    }

    pub fn linear(&self, scalar: Scalar, mut form: Linear<Atom>) -> Option<Val<'a>> {
        let constant = Constant::of(scalar, form.constant);
        form.constant = constant.sign_extended();
        match form.terms() {
            [] => Some(Val::Known(constant)),
            terms => (terms.len() <= 16
                && terms.iter().all(|term| term.1.abs() <= LARGEST_COEFFICIENT))
            .then(|| Val::Linear(scalar, Rc::new(form.clone()))),
        }
    }

    /// The range of an integer. It holds in every lane, active or not.
    pub fn range(&self, value: &Val) -> Interval {
        let known = match value {
            Val::Known(constant) => {
                (constant.scalar() != Scalar::U128).then(|| [constant.as_i128(); 2])
            }
            Val::Linear(..) => self.exact_form(value).map(|form| self.span(&form)),
            Val::Varying(tensor, _) => self.ranges.get(&tensor.number).copied(),
        };
        known.unwrap_or_else(|| range_of(value.scalar()))
    }

    pub fn within(&mut self, tensor: Tensor<'a>, lanes: Lanes, range: Option<Interval>) -> Val<'a> {
        if let Some(range) =
            range.filter(|&range| tensor.scalar().is_integer() && fits(range, tensor.scalar()))
        {
            if range[0] == range[1] {
                return Val::Known(Constant::of(tensor.scalar(), range[0]));
            }
            self.ranges.insert(tensor.number, range);
        }
        tensor.constant().map_or(Val::Varying(tensor, lanes), Val::Known)
    }
}
