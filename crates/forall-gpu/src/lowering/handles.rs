//! Scalar replacement of array handles: each becomes its *place*, its starts and its extents.
//!
//! A place says where the elements are, in a form that the target chooses: a pointer for CUDA, and
//! a buffer's number and an offset for WGSL.
//!
//! ```text
//! h = select(c, a, b)    =>    h_place = select(c, a_place, b_place)
//!                              h_start = select(c, a_start, b_start)
//!                              h_len   = select(c, a_len, b_len)
//! n = extent(h)          =>    n = h_len
//! ```
//!
//! This is legal because a handle is an immutable tuple of just these parts. The target lowers the
//! instructions that create or access arrays, through `Places`.

use forall_ir::{Builder, Function, Inst, Op, Region, Type, Value};
use rustc_hash::FxHashMap;

pub trait Places<'f> {
    /// Lowers some instructions from the front of `insts`, binds their results, and returns how
    /// many it has consumed. It must consume those that create or access an array. If it returns 0,
    /// the first instruction is copied.
    fn lower(&mut self, unpacker: &mut Unpacker<'f>, insts: &'f [Inst]) -> usize;
}

pub struct Handle {
    pub place: Vec<Value>,
    pub starts: Vec<Value>,
    pub extents: Vec<Value>,
}

pub struct Unpacker<'f> {
    pub old: &'f Function,
    pub builder: Builder,
    place: Vec<Type>,
    /// The new values for each old one: several for a handle, and one for anything else.
    parts: FxHashMap<Value, Vec<Value>>,
}

impl<'f> Unpacker<'f> {
    pub fn new(old: &'f Function, place: Vec<Type>) -> Self {
        Self { old, builder: Builder::new(old.loc.clone()), place, parts: FxHashMap::default() }
    }

    /// Lowers the body. The caller must have bound the parameters.
    pub fn finish(mut self, places: &mut impl Places<'f>) -> Function {
        self.contents(&self.old.body, places);
        self.builder.finish(&[])
    }

    pub fn handle(&mut self, old: Value) -> Handle {
        let mut place = self.values(&[old]);
        let mut starts = place.split_off(self.place.len());
        Handle { extents: starts.split_off(starts.len() / 2), starts, place }
    }

    /// Binds the result of a `Part` (one row of a scratch array), whose elements are at `place`.
    pub fn bind_part(&mut self, part: &Inst, place: &[Value]) {
        let extents = self.handle(part.args[0]).extents.split_off(1);
        let starts = vec![self.builder.index(0); extents.len()];
        self.bind(&part.results, &[place, &starts, &extents].concat());
    }

    fn types(&self, old: &[Value]) -> Vec<Type> {
        let of = |&value: &Value| match self.old.values.ty(value) {
            Type::Array(array) => [self.place.clone(), vec![Type::INDEX; 2 * array.rank]].concat(),
            other => vec![other.clone()],
        };
        old.iter().flat_map(of).collect()
    }

    pub fn values(&mut self, old: &[Value]) -> Vec<Value> {
        let mut new = Vec::new();
        for &value in old {
            match self.old.values.constant(value) {
                Some(_) if self.old.values.ty(value).array().is_some() => {
                    new.extend(self.types(&[value]).iter().map(|ty| self.builder.zero(ty)))
                }
                Some(constant) => new.push(self.builder.constant(constant)),
                None => new.extend(&self.parts[&value]),
            }
        }
        new
    }

    pub fn bind(&mut self, old: &[Value], mut new: &[Value]) {
        for &value in old {
            let own = new.split_off(..self.types(&[value]).len()).expect("parts for each value");
            self.parts.insert(value, own.to_vec());
        }
    }

    fn region(&mut self, region: &'f Region, places: &mut impl Places<'f>) -> Region {
        let params = self.builder.open(&self.types(&region.params));
        self.bind(&region.params, &params);
        self.contents(region, places);
        let yields = self.values(&region.yields);
        self.builder.close(&yields)
    }

    fn contents(&mut self, region: &'f Region, places: &mut impl Places<'f>) {
        let mut rest = &region.body[..];
        while let Some(inst) = rest.first() {
            self.builder.loc = inst.loc.clone();
            let taken = places.lower(self, rest);
            if taken == 0 {
                self.copy(inst, places);
            }
            rest = &rest[taken.max(1)..];
        }
    }

    fn copy(&mut self, inst: &'f Inst, places: &mut impl Places<'f>) {
        let args = self.values(&inst.args);
        let types = self.types(&inst.results);
        let results = match inst.op {
            Op::Start(axis) => vec![self.handle(inst.args[0]).starts[axis]],
            Op::Extent(axis) => vec![self.handle(inst.args[0]).extents[axis]],
            Op::Select => {
                let (a, b) = args[1..].split_at(types.len());
                a.iter().zip(b).map(|(&a, &b)| self.builder.select(args[0], a, b)).collect()
            }
            Op::Flatten => {
                let Handle { place, extents, .. } = self.handle(inst.args[0]);
                let one = self.builder.index(1);
                let len = extents.iter().fold(one, |len, &extent| self.builder.mul(len, extent));
                [place, vec![self.builder.index(0), len]].concat()
            }
            _ if inst.regions.is_empty() => {
                self.builder.emit(inst.op.clone(), &args, &types).to_vec()
            }
            _ => {
                let regions =
                    inst.regions.iter().map(|region| self.region(region, places)).collect();
                self.builder.append(inst.op.clone(), &args, regions, &types).to_vec()
            }
        };
        self.bind(&inst.results, &results);
    }
}
