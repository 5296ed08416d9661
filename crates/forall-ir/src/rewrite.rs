//! How a pass works: it copies a function into a [`Builder`], and steps in where it has something to change.
//!
//! The builder folds as it goes, so even a plain copy simplifies. *Old* values are those of the function
//! that is read, and *new* ones those of the function that is built.

use smallvec::SmallVec;

use crate::{Builder, Function, Inst, Loc, Op, Region, Type, Value, ValueList};

pub trait Rewrite<'f> {
    /// Builds what replaces `inst`, and binds its results.
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst);
}

/// Changes nothing, beyond what the builder folds.
pub struct Identity;

impl<'f> Rewrite<'f> for Identity {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        rewriter.copy(inst, self);
    }
}

pub struct Rewriter<'f> {
    pub old: &'f Function,
    pub builder: Builder,
    renamed: Vec<Option<Value>>,
    /// The call that is being inlined.
    call: Option<Loc>,
}

impl<'f> Rewriter<'f> {
    pub fn new(old: &'f Function, mut builder: Builder) -> Self {
        builder.has_implicit_updates |= old.has_implicit_updates;
        Self { old, builder, renamed: vec![None; old.values.count()], call: None }
    }

    /// Starts a function with the parameters of `old`.
    pub fn start(old: &'f Function) -> Self {
        let mut rewriter = Self::new(old, Builder::new(old.loc.clone()));
        for &param in &old.body.params {
            let new = rewriter.builder.param(old.values.ty(param).clone());
            rewriter.bind(&[param], &[new]);
        }
        rewriter
    }

    pub fn run(old: &'f Function, pass: &mut dyn Rewrite<'f>) -> Function {
        let mut rewriter = Self::start(old);
        let results = rewriter.contents(&old.body, pass);
        rewriter.builder.finish(&results)
    }

    /// The new value for an old one.
    pub fn value(&mut self, old: Value) -> Value {
        match self.old.values.constant(old) {
            Some(constant) => self.builder.values.intern(self.old.values.ty(old).clone(), constant),
            None => self.renamed[old.index()].expect("a value is defined before it is used"),
        }
    }

    pub fn values(&mut self, old: &[Value]) -> ValueList {
        old.iter().map(|&value| self.value(value)).collect()
    }

    pub fn bind(&mut self, old: &[Value], new: &[Value]) {
        for (old, &new) in old.iter().zip(new) {
            self.renamed[old.index()] = Some(new);
        }
    }

    /// For values that a pass leaves out, and that only dead code will use.
    pub fn bind_zeros(&mut self, old: &[Value]) {
        for &value in old {
            self.renamed[value.index()] = Some(self.builder.zero(self.old.values.ty(value)));
        }
    }

    /// Gives new instructions the location of `inst`.
    pub fn locate(&mut self, inst: &Inst) {
        self.builder.loc = match &self.call {
            Some(call) => inst.loc.called_from(call),
            None => inst.loc.clone(),
        };
    }

    /// Rewrites a region's instructions into the open region, and returns the new yields.
    pub fn contents(&mut self, region: &'f Region, pass: &mut dyn Rewrite<'f>) -> ValueList {
        for inst in &region.body {
            self.locate(inst);
            pass.inst(self, inst);
        }
        self.values(&region.yields)
    }

    /// Opens a region with the parameters of `region`.
    pub fn open(&mut self, region: &Region) {
        let params = self.builder.open(&self.old.values.types(&region.params));
        self.bind(&region.params, &params);
    }

    pub fn region(&mut self, region: &'f Region, pass: &mut dyn Rewrite<'f>) -> Region {
        self.open(region);
        let yields = self.contents(region, pass);
        self.builder.close(&yields)
    }

    /// Copies `inst`, and lets `pass` rewrite what is inside it.
    pub fn copy(&mut self, inst: &'f Inst, pass: &mut dyn Rewrite<'f>) {
        self.copy_as(inst.op.clone(), inst, pass);
    }

    /// As `copy`, with another operation of the same signature.
    pub fn copy_as(&mut self, op: Op, inst: &'f Inst, pass: &mut dyn Rewrite<'f>) {
        self.copy_with(op, inst, |this, region| this.contents(region, pass));
    }

    /// As `copy_as`. `contents` fills each region, which is open, and returns its yields.
    pub fn copy_with(
        &mut self,
        op: Op,
        inst: &'f Inst,
        mut contents: impl FnMut(&mut Self, &'f Region) -> ValueList,
    ) {
        self.copy_dynamically(op, inst, &mut contents);
    }

    /// It is not generic, so that rustc compiles it once and not once for each pass.
    fn copy_dynamically(
        &mut self,
        op: Op,
        inst: &'f Inst,
        contents: &mut dyn FnMut(&mut Self, &'f Region) -> ValueList,
    ) {
        let args = self.values(&inst.args);
        let types: SmallVec<[Type; 2]> =
            inst.results.iter().map(|&result| self.old.values.ty(result).clone()).collect();
        let results = if inst.regions.is_empty() {
            self.builder.emit(op, &args, &types)
        } else if op == Op::If
            && let Some(outcome) = self.builder.outcome(args[0])
        {
            contents(self, &inst.regions[usize::from(!outcome)])
        } else {
            let regions = inst.regions.iter().enumerate().map(|(k, region)| {
                if op == Op::If {
                    self.builder.open_arm(args[0], k == 0)
                } else {
                    self.open(region)
                }
                let yields = contents(self, region);
                self.builder.close(&yields)
            });
            let regions: Vec<Region> = regions.collect();
            self.locate(inst);
            if op == Op::If {
                let [then, otherwise] = regions.try_into().expect("two arms");
                self.builder.branch(args[0], then, otherwise)
            } else {
                self.builder.append(op, &args, regions, &types)
            }
        };
        self.bind(&inst.results, &results);
    }

    /// Rewrites the body of `callee` in place of a call at the current location.
    pub fn inline(
        &mut self,
        callee: &'f Function,
        args: &[Value],
        pass: &mut dyn Rewrite<'f>,
    ) -> ValueList {
        self.builder.has_implicit_updates |= callee.has_implicit_updates;
        let call = self.call.replace(self.builder.loc.clone());
        let caller = std::mem::replace(&mut self.old, callee);
        let renamed = std::mem::replace(&mut self.renamed, vec![None; callee.values.count()]);
        self.bind(&callee.body.params, args);
        let results = self.contents(&callee.body, pass);
        (self.old, self.renamed, self.call) = (caller, renamed, call);
        results
    }
}
