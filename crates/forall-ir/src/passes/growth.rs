//! The vectors that grow inside a parallel loop.
//!
//! ```text
//! forall i {                            forall i {
//!     v = scratch(n)                        v: growing = scratch(max(n, 32))
//!     reserve v;  v[len] = x     =>         v[len] = x
//! }                                     }
//! ```
//!
//! `mark_growth` gives such an array a type that says so. Any access to it may then lie past its length, and the device
//! makes room. So no pass that copies some accesses of a loop can lose what makes them safe. A device that cannot
//! allocate in a loop calls `bound_growth`, which sets room aside and checks each access against that.

use rustc_hash::FxHashSet;

use super::{Serial, blame};
use crate::analysis::structure::Structure;
use crate::analysis::{Aliases, Definitions, InstId};
use crate::{
    ArrayType, BinaryOp, CompareOp, Fault, Function, Growth, Inst, Message, Op, Region, Rewrite,
    Rewriter, Shared, Type, Value, ValueList, ValueTable,
};

/// In elements. Most stacks never need more.
const LEAST_LEN: i128 = 32;
/// The elements that `bound_growth` adds.
const ROOM: i128 = 1024;

/// `None` if nothing reserves.
pub fn mark_growth(function: &Function) -> Result<Option<Function>, Fault> {
    if !function.body.any(&|inst| inst.op == Op::Reserve) {
        return Ok(None);
    }
    let structure = Structure::new(function);
    let is_own = |array: Value| {
        let maker = structure.definitions.inst(array);
        maker.is_some_and(|inst| {
            inst.op == Op::Scratch && structure.foralls_around(inst).next().is_some()
        })
    };
    let (mut handles, mut serial) = (FxHashSet::default(), Serial::default());
    for inst in structure.insts.iter().filter(|inst| inst.op == Op::Reserve) {
        // Another's vector cannot get longer either, since its length is a variable from outside the loop.
        if handles.contains(&inst.args[0]) || !structure.aliases.origins(inst.args[0]).any(is_own) {
            continue;
        }
        let own = linked_handles(function, &structure.aliases, inst.args[0]);
        if !own.iter().flat_map(|&handle| structure.aliases.origins(handle)).all(is_own) {
            let message = "inside a `forall`, a variable cannot refer both to a vector that grows and to an array from elsewhere";
            return Err(
                Fault::unsupported(message, &inst.loc).note("choose between the elements instead")
            );
        }
        handles.extend(own);
    }
    for inst in &structure.insts {
        let Some(array) = inst.touched_arrays().find(|array| handles.contains(array)) else {
            continue;
        };
        if inst.op.calls_rust() {
            let message = "inside a `forall`, a function that is not marked `#[kernel]` cannot borrow a vector that grows";
            return Err(Fault::unsupported(message, &inst.loc)
                .note("mark it, or make the vector with `vec![x; n]`"));
        }
        let sharing =
            structure.foralls_around(inst).filter(|forall| !structure.is_private(array, forall));
        serial.loops.extend(sharing.map(InstId::of));
    }
    if let Some(ordered) = serial.apply(function) {
        return mark_growth(&blame("growth", ordered)?);
    }
    let marked = Rewriter::run(&retyped(function, &handles, Growth::Unwritten), &mut Marker);
    Ok(Some(marked))
}

/// Those that may be of one array with `first`, or with one of those, and so on.
fn linked_handles(function: &Function, aliases: &Aliases, first: Value) -> FxHashSet<Value> {
    let (mut found, mut pending) = (FxHashSet::from_iter([first]), vec![first]);
    while let Some(handle) = pending.pop() {
        let linked = function.values.all().filter(|&other| aliases.may_alias(handle, other));
        pending.extend(linked.filter(|&other| found.insert(other)));
    }
    found
}

fn retyped(function: &Function, handles: &FxHashSet<Value>, growth: Growth) -> Function {
    let mut function = function.clone();
    for &handle in handles {
        let old = function.values.array(handle);
        // The shadows of an inner derivative grow already, and need their zeros.
        let stays = (old.growth, growth) == (Growth::Zeros, Growth::Unwritten);
        let ty = ArrayType { growth: if stays { old.growth } else { growth }, ..old.clone() };
        function.values.retype(handle, ty.into());
    }
    retype_nulls(&mut function.body, &mut function.values);
    function
}

/// Gives each constant handle the type of the value that it flows into.
fn retype_nulls(region: &mut Region, values: &mut ValueTable) {
    for inst in &mut region.body {
        inst.regions.iter_mut().for_each(|inner| retype_nulls(inner, values));
        let (results, args) = match inst.op {
            Op::Select => (vec![inst.results[0]; 2], &mut inst.args[1..]),
            Op::For { .. } | Op::While => (inst.results.to_vec(), &mut inst.args[..]),
            Op::If => (inst.results.to_vec(), &mut [][..]),
            _ => continue,
        };
        for sources in inst.regions.iter_mut().map(|inner| &mut inner.yields[..]).chain([args]) {
            for (source, &result) in sources.iter_mut().rev().zip(results.iter().rev()) {
                if let Some(constant) = values.constant(*source) {
                    *source = values.intern(values.ty(result).clone(), constant);
                }
            }
        }
    }
}

struct Marker;

impl<'f> Rewrite<'f> for Marker {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        match inst.op {
            Op::Reserve => {}
            Op::Scratch if rewriter.old.values.grows(inst.results[0]) => {
                let len = rewriter.value(inst.args[0]);
                let len = rewriter.builder.binary_with(BinaryOp::Max, len, LEAST_LEN);
                let array = rewriter.builder.value(
                    Op::Scratch,
                    &[len],
                    rewriter.old.values.ty(inst.results[0]).clone(),
                );
                rewriter.bind(&inst.results, &[array]);
            }
            _ => rewriter.copy(inst, self),
        }
    }
}

/// Afterwards no array grows.
pub fn bound_growth(function: Function) -> Function {
    bound(function, |_| true)
}

/// Afterwards none that the host program makes grows. It has some if a parallel loop has become serial.
pub fn bound_growth_on_the_host(function: Function) -> Function {
    bound(function, |maker| maker.op == Op::Allocate)
}

fn bound(function: Function, is_chosen: fn(&Inst) -> bool) -> Function {
    let growing: Vec<Value> =
        function.values.all().filter(|&value| function.values.grows(value)).collect();
    if growing.is_empty() {
        return function;
    }
    let (aliases, definitions) = (Aliases::new(&function), Definitions::new(&function));
    let is_bound = |&handle: &Value| {
        aliases.origins(handle).filter_map(|origin| definitions.inst(origin)).any(is_chosen)
    };
    let handles: FxHashSet<Value> = growing.into_iter().filter(is_bound).collect();
    let full = Message::lack_of_memory(format!(
        "here a vector can outgrow its first capacity by only {ROOM} elements, and a recursion can go only as deep: \
         make the vector with `Vec::with_capacity`, with one capacity for the whole loop"
    ));
    let fixed = retyped(&function, &handles, Growth::None);
    Rewriter::run(&fixed, &mut Bounder { growing: &function.values, handles, full })
}

struct Bounder<'a> {
    /// With the types from before.
    growing: &'a ValueTable,
    handles: FxHashSet<Value>,
    full: Shared<Message>,
}

impl<'f> Rewrite<'f> for Bounder<'_> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if let Some((array, _, indices)) =
            inst.access().filter(|each| self.handles.contains(&each.0))
        {
            let [array, index] = [array, indices[0]].map(|value| rewriter.value(value));
            let room = rewriter.builder.extents(array)[0];
            let fits = rewriter.builder.compare(CompareOp::Lt, index, room);
            rewriter.builder.check(fits, self.full.clone(), &[]);
        }
        let (Op::Scratch | Op::Allocate, Some(&old)) =
            (&inst.op, inst.results.first().filter(|old| self.handles.contains(old)))
        else {
            return rewriter.copy(inst, self);
        };
        let (mut args, ty) = (rewriter.values(&inst.args), rewriter.old.values.array(old));
        let (builder, len) = (&mut rewriter.builder, args.pop().expect("it has a length"));
        // The length of a `Scratch` comes from outside its loop.
        let room = builder.at_depth(builder.depth_of(len), |builder| {
            let len = builder.binary_with(BinaryOp::Min, len, i64::MAX.into());
            builder.binary_with(BinaryOp::Add, len, ROOM)
        });
        args.push(room);
        let array = builder.value(inst.op.clone(), &args, Type::from(ty.clone()));
        if inst.op == Op::Scratch && self.growing.array(old).growth == Growth::Zeros {
            builder.counted_loop([len, room], &[], |builder, at, _| {
                for (number, field) in ty.fields.iter().enumerate() {
                    let (bounds, zero) =
                        (builder.index_bounds(array, number), builder.zero(&field.scalar.into()));
                    builder.serial_nest(&[at], &bounds[1..], &mut |builder, indices| {
                        builder.store(array, number, indices, zero)
                    });
                }
                ValueList::new()
            });
        }
        rewriter.bind(&inst.results, &[array]);
    }
}
