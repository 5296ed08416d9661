//! Keeps an array that a host function returns from being filled again in every iteration.
//!
//! A local array of constants becomes a constant table. One of loop-invariant values is hoisted out
//! of the parallel loop.
//!
//! ```text
//! t = local; t[0] = 2; t[1] = 3                =>    t = table [2, 3]
//! forall i { t = local; t[0] = a; t[1] = b }   =>    t = local; t[0] = a; t[1] = b; forall i { }
//! ```
//!
//! This is legal if the local is written only at constant indices, in the region that declares it
//! and before any read, and if its handle has no other use. Then every reader sees the same
//! contents.
//!
//! The front end does the same for arrays that are already constant there, which the results of
//! host calls are not.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::InstId;
use crate::analysis::structure::Structure;
use crate::{Function, Identity, Inst, Op, Rewrite, Rewriter, Shared, Table, Value};

/// A local with at most this many stores is left alone. They cost less than sending an array to a
/// GPU.
const MOST_REFILLED: usize = 32;

pub fn make_tables(function: &Function) -> Function {
    let structure = Structure::new(function);
    let mut pass =
        Tabulator { structure: &structure, fills: fills(&structure), done: FxHashSet::default() };
    Rewriter::run(function, &mut pass)
}

/// The byte offset of an access to a local, if its indices are constants within bounds.
pub fn fixed_offset(structure: &Structure, inst: &Inst) -> Option<usize> {
    let (array, field, indices) = inst.access()?;
    let is_local = matches!(structure.definitions.op(array), Some((Op::Local(_), _)));
    is_local.then(|| structure.function.values.constant_offset(array, field, indices))?
}

/// Finds the locals that are filled at constant indices where they are declared and then only read,
/// with the stores that fill each.
fn fills<'f>(structure: &Structure<'f>) -> FxHashMap<Value, Vec<&'f Inst>> {
    let mut fills = FxHashMap::<Value, Vec<&Inst>>::default();
    let mut read = FxHashSet::default();
    for &inst in &structure.insts {
        match (&inst.op, inst.access()) {
            (Op::Local(_), _) => drop(fills.insert(inst.results[0], Vec::new())),
            (Op::Load(_), Some((array, ..))) => drop(read.insert(array)),
            (Op::Store(_), Some((array, ..)))
                if !read.contains(&array)
                    && structure.scope_of(inst) == structure.home(array)
                    && fixed_offset(structure, inst).is_some() =>
            {
                fills.get_mut(&array).into_iter().for_each(|stores| stores.push(inst));
            }
            _ => inst.args.iter().for_each(|arg| drop(fills.remove(arg))),
        }
    }
    let yields = structure.scopes.iter().flat_map(|scope| &scope.region.yields);
    yields.for_each(|value| drop(fills.remove(value)));
    fills.retain(|_, stores| stores.len() > MOST_REFILLED);
    fills
}

struct Tabulator<'s, 'f> {
    structure: &'s Structure<'f>,
    fills: FxHashMap<Value, Vec<&'f Inst>>,
    /// The instructions that have been hoisted or replaced by a table, and must not be copied
    /// again.
    done: FxHashSet<InstId>,
}

impl<'f> Rewrite<'f> for Tabulator<'_, 'f> {
    fn inst(&mut self, rewriter: &mut Rewriter<'f>, inst: &'f Inst) {
        if matches!(inst.op, Op::Forall(_)) && self.structure.foralls_around(inst).next().is_none()
        {
            inst.walk(&mut |local| self.move_ahead(rewriter, inst, local));
        }
        if self.done.contains(&InstId::of(inst)) {
            return;
        }
        match self.table(inst) {
            Some(table) => rewriter.copy_as(Op::Table(Shared::new(table)), inst, self),
            None => rewriter.copy(inst, self),
        }
    }
}

impl<'f> Tabulator<'_, 'f> {
    fn stores(&self, local: &Inst) -> Option<&[&'f Inst]> {
        Some(self.fills.get(local.results.first()?)?)
    }

    fn table(&mut self, local: &Inst) -> Option<Table> {
        let stores = self.stores(local)?.to_vec();
        let values = &self.structure.function.values;
        let mut bytes = vec![0; values.array(local.results[0]).element_bytes];
        for store in &stores {
            let value = values.constant(store.written_value())?;
            let offset = fixed_offset(self.structure, store)?;
            let len = value.scalar().bytes();
            bytes[offset..][..len].copy_from_slice(&value.bits().to_le_bytes()[..len]);
        }
        self.done.extend(stores.into_iter().map(InstId::of));
        Some(Table::of(&bytes))
    }

    fn move_ahead(&mut self, rewriter: &mut Rewriter<'f>, forall: &Inst, local: &'f Inst) {
        let (Some(stores), values) = (self.stores(local), &rewriter.old.values) else {
            return;
        };
        let mut stored = stores.iter().map(|store| store.written_value());
        if stored.clone().any(|value| values.constant(value).is_none())
            && stored.all(|value| !self.structure.defines(forall, value))
        {
            for inst in [&[local], stores].concat() {
                rewriter.locate(inst);
                rewriter.copy(inst, &mut Identity);
                self.done.insert(InstId::of(inst));
            }
        }
    }
}
