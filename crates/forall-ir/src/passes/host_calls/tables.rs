//! Keeps an array that a host function returns from being filled anew in each iteration.
//!
//! ```text
//! t = local; t[0] = 2; t[1] = 3                =>    t = table [2, 3]
//! forall i { t = local; t[0] = a; t[1] = b }   =>    t = local; t[0] = a; t[1] = b; forall i { }
//! ```
//!
//! The front end does so for what is constant when it meets it, which no host call is yet.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::InstId;
use crate::analysis::structure::Structure;
use crate::{Function, Identity, Inst, Op, Rewrite, Rewriter, Shared, Table, Value};

/// So few stores cost less than an array that a GPU must be sent.
const MOST_REFILLED: usize = 32;

pub fn make_tables(function: &Function) -> Function {
    let structure = Structure::new(function);
    let mut pass =
        Tabulator { structure: &structure, fills: fills(&structure), done: FxHashSet::default() };
    Rewriter::run(function, &mut pass)
}

/// Where an access to a local lies in it, if its indices are constants that need no check.
pub fn fixed_offset(structure: &Structure, inst: &Inst) -> Option<usize> {
    let (array, field, indices) = inst.access()?;
    let is_local = matches!(structure.definitions.op(array), Some((Op::Local(_), _)));
    is_local.then(|| structure.function.values.constant_offset(array, field, indices))?
}

/// The locals that are filled at constant indices where they are declared, and then only read.
fn fills<'f>(structure: &Structure<'f>) -> FxHashMap<Value, Vec<&'f Inst>> {
    let (mut fills, mut read) = (FxHashMap::<Value, Vec<&Inst>>::default(), FxHashSet::default());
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
    /// What has been built ahead of its place, or is not needed.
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
        let (stores, values) = (self.stores(local)?.to_vec(), &self.structure.function.values);
        let mut bytes = vec![0; values.array(local.results[0]).element_bytes];
        for store in &stores {
            let value = values.constant(store.written_value())?;
            let (offset, len) = (fixed_offset(self.structure, store)?, value.scalar().bytes());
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
