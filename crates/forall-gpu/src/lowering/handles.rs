//! Replaces each handle by scalars: its *place*, which is the target's business, its starts and its extents.

use forall_ir::{Builder, Function, Inst, Op, Region, Type, Value};
use rustc_hash::FxHashMap;

pub trait Places<'f> {
    /// Builds and binds what stands for the first few of `insts`, and gives their number. It must take
    /// those that make an array or access one. If it takes none, the first is copied.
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
    /// What stands for each old value.
    parts: FxHashMap<Value, Vec<Value>>,
}

impl<'f> Unpacker<'f> {
    pub fn new(old: &'f Function, place: Vec<Type>) -> Self {
        Self { old, builder: Builder::new(old.loc.clone()), place, parts: FxHashMap::default() }
    }

    /// The parameters have been bound.
    pub fn finish(mut self, places: &mut impl Places<'f>) -> Function {
        self.contents(&self.old.body, places);
        self.builder.finish(&[])
    }

    pub fn handle(&mut self, old: Value) -> Handle {
        let mut place = self.values(&[old]);
        let mut starts = place.split_off(self.place.len());
        Handle { extents: starts.split_off(starts.len() / 2), starts, place }
    }

    /// Binds the result of a `Part`, which lies at `place`.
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
        let (args, types) = (self.values(&inst.args), self.types(&inst.results));
        let results = match inst.op {
            Op::Start(axis) => vec![self.handle(inst.args[0]).starts[axis]],
            Op::Extent(axis) => vec![self.handle(inst.args[0]).extents[axis]],
            Op::Select => {
                let (a, b) = args[1..].split_at(types.len());
                a.iter().zip(b).map(|(&a, &b)| self.builder.select(args[0], a, b)).collect()
            }
            Op::Flatten => {
                let (Handle { place, extents, .. }, one) =
                    (self.handle(inst.args[0]), self.builder.index(1));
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
