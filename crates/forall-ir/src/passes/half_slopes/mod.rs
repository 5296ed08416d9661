//! Gives a rounding to 16 bits the slope 1, as a cast from `f64` to `f32` has.
//!
//! ```text
//! h = narrow x                h = narrow x
//! g = select c, h, 0    =>    g = select c, h, 0;   ghost = select c, x, 0.0
//! y = widen g                 y = sloped(widen g, ghost, 1)
//! ```
//!
//! The bits are an integer, which has no tangent. So an `f32` goes beside them wherever they are moved: through choices,
//! branches, serial loops and arrays. A derivative follows this *ghost*. Bits that come any other way have their cast as
//! a ghost. That keeps them in the data flow, so that a derivative which depends on them is refused.
//!
//! `reach` finds what has a ghost, and `ghosts` builds them. An argument with a shadow has its ghost and that ghost's shadow as
//! two more parameters, which `shadows` then makes inside the derivative.

mod ghosts;
mod reach;
mod shadows;

use super::{blame, inline_calls, prepare, simplify};
use crate::{Fault, Function, HalfFormat, HalfOp, HalfShadow, Inst, Op, Shadow, Wrt};
use reach::Reach;

/// An argument with a shadow, and the fields of its ghost. Those may be more than its own, if it holds bits as a `u16`.
pub(super) struct Ghosted {
    half: HalfShadow,
    fields: Vec<usize>,
}

/// Calls `differentiate` with what it would get, or if there are 16-bit floats, with the same function that has ghosts.
pub fn differentiate_with_halves(
    function: &Function,
    (wrt, halves): (&[Wrt], &[HalfShadow]),
    names: &[&str],
    differentiate: impl FnOnce(&Function, &[Wrt], &[&str]) -> Result<Function, Fault>,
) -> Result<Function, Fault> {
    if halves.is_empty() && !function.body.any(&rounds) {
        return differentiate(function, wrt, names);
    }
    let first = function.body.params.len();
    let (function, halves) = with_ghosts(function, halves)?;
    let (mut wrt, mut names) = (wrt.to_vec(), names.to_vec());
    for Ghosted { half, .. } in &halves {
        let param = names.len();
        names.extend([names[half.wrt.param]; 2]);
        wrt.push(Wrt { param, shadow: Shadow::Param(param + 1), ..half.wrt.clone() });
    }
    let derivative = differentiate(&function, &wrt, &names)?;
    if halves.is_empty() {
        return Ok(derivative);
    }
    prepare(&blame("half_shadows", shadows::make_ghosts(&derivative, first, &halves))?)
}

fn rounds(inst: &Inst) -> bool {
    match &inst.op {
        Op::Call(callee) => callee.body.any(&rounds),
        op => matches!(op, Op::Half(HalfOp::Narrow(_))),
    }
}

/// Also gives the shadows, in the order of their new parameters.
pub(super) fn with_ghosts(
    function: &Function,
    halves: &[HalfShadow],
) -> Result<(Function, Vec<Ghosted>), Fault> {
    let mut function = simplify(blame("inline", inline_calls(function)?)?)?;
    let mut ordered = Vec::new();
    // One format at a time, since bits that are read as the other have no slope.
    for format in [HalfFormat::F16, HalfFormat::Bf16] {
        let own = Vec::from_iter(halves.iter().filter(|half| half.format == format).cloned());
        let reach = Reach::new(&function, format, &own)?;
        if !reach.is_empty() {
            let fields = |half: &HalfShadow| reach.fields(function.body.params[half.wrt.param]);
            ordered.extend(
                own.iter().map(|half| Ghosted { half: half.clone(), fields: fields(half) }),
            );
            let with_ghosts = ghosts::add_ghosts(&function, format, &reach, &own);
            function = simplify(blame("half_slopes", with_ghosts)?)?;
        }
    }
    Ok((function, ordered))
}
