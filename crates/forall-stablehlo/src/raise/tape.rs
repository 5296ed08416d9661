//! Raises the tape of reverse mode. Each push site gets its own stack: a tensor for each part of
//! its records, with room for all trips of the loops around it.
//!
//! ```text
//! push(v)      =>    stack = dynamic_update_slice(stack, v, top);  top += 1
//! v = pop()    =>    top -= 1;  v = dynamic_slice(stack, top)
//! ```
//!
//! Each pop names its site, so separate stacks return the same records as a single one. A site
//! outside all loops needs no stack, and constant parts are not stored.

use std::collections::BTreeMap;

use forall_ir::analysis::InstId;
use forall_ir::analysis::Interval;
use forall_ir::{BinaryOp, Constant, Inst, Scalar, Shared, TapeSite};

use super::{Cell, Datum, Origin, Raised, Raiser, Stop, Val};

/// For each site: the capacity of its stack, and the position and type of each non-constant part of
/// a record.
#[derive(Default)]
pub struct Stacks(BTreeMap<usize, (u64, BTreeMap<usize, Scalar>)>);

/// The symbolic values that a site pushes, and the range of each of their parts.
pub struct Record<'h>(Vec<Datum<'h>>, Vec<Option<Interval>>);

fn number(site: &Shared<TapeSite>) -> usize {
    std::ptr::from_ref::<TapeSite>(site).addr()
}

impl<'a> Raiser<'a> {
    pub fn prepare_stacks(&mut self) {
        for (&site, (room, parts)) in &self.findings.stacks.0 {
            // One extra element, because a masked push still writes just above the top.
            let columns = parts.values().map(|&scalar| {
                Val::Varying(self.hlo.splat(Constant::of(scalar, 0), &[room + 1]), 0)
            });
            self.cells.insert(
                Cell::Stack(site),
                Datum {
                    pool: None,
                    parts: std::iter::once(Val::index(0)).chain(columns).collect(),
                },
            );
        }
    }

    /// Increments or decrements the height of a stack if the mask holds, and returns the new
    /// height.
    fn moved(&mut self, site: usize, op: BinaryOp) -> Val<'a> {
        let step = self.cast(&self.mask.clone(), Scalar::U64);
        let height = self.binary(op, &self.get(Cell::Stack(site)), &step);
        self.cells.get_mut(&Cell::Stack(site)).expect("it has been made").parts[0] = height.clone();
        height
    }

    pub(super) fn push(&mut self, inst: &Inst, site: &Shared<TapeSite>) -> Raised {
        let room = self.most_runs()?;
        let mut data = self.all(&inst.args);
        for k in 0..data.len() {
            let earlier = inst.args[..k]
                .iter()
                .position(|&other| self.datum(other) == data[k])
                .filter(|&other| site.copies[other]);
            data[k] = match (site.copies[k], earlier) {
                (true, Some(earlier)) => data[earlier].clone(),
                (true, None) => self.duplicate(
                    Origin::Inst(InstId::of(inst), k),
                    inst,
                    self.function.values.array(inst.args[k]),
                    &data[k],
                )?,
                (false, _) => data[k].clone(),
            };
            if let Some(pool) = data[k].pool.filter(|_| !self.trips.is_empty()) {
                self.put_on_tape(pool)?;
            }
        }
        let site = number(site);
        let parts: Vec<Val> = data.iter().flat_map(|datum| datum.parts.clone()).collect();
        let ranges =
            parts.iter().map(|part| part.scalar().is_integer().then(|| self.range(part))).collect();
        self.records.insert(site, Record(data, ranges));
        // Outside loops, a site pushes only once, so the pop can use these values directly.
        if self.trips.is_empty() {
            return Ok(());
        }
        let known = self.findings.stacks.0.entry(site).or_default();
        let before = known.clone();
        known.0 = known.0.max(room);
        known.1.extend(
            parts
                .iter()
                .enumerate()
                .filter(|part| part.1.known().is_none())
                .map(|(k, part)| (k, part.scalar())),
        );
        if *known != before {
            return Err(Stop::Restart);
        }
        let mut stack = self.cells[&Cell::Stack(site)].clone();
        let top = self.tensor(&stack.parts[0], 0);
        for (column, &k) in stack.parts[1..].iter_mut().zip(before.1.keys()) {
            *column = Val::Varying(
                self.tensor(column, 0)
                    .update_slice(self.tensor(&parts[k], 0).reshape(&[1]), &[top]),
                0,
            );
        }
        self.cells.insert(Cell::Stack(site), stack);
        self.moved(site, BinaryOp::Add);
        Ok(())
    }

    pub(super) fn pop(&mut self, inst: &Inst, site: &Shared<TapeSite>) {
        let site = number(site);
        // If no push of this site is reachable, then neither is this pop.
        let Some(Record(data, ranges)) = self.records.get(&site) else {
            let zeros: Vec<Datum> = inst
                .results
                .iter()
                .map(|&result| self.zero(self.function.values.ty(result)))
                .collect();
            return self.bind(&inst.results, zeros);
        };
        let mut data = data.clone();
        let ranges = ranges.clone();
        if let Some((_, varying)) = self.findings.stacks.0.get(&site).cloned() {
            let top = self.moved(site, BinaryOp::Sub);
            let top = self.tensor(&top, 0);
            let columns = self.cells[&Cell::Stack(site)].parts[1..].to_vec();
            let parts = data
                .iter_mut()
                .flat_map(|datum| &mut datum.parts)
                .enumerate()
                .filter(|part| varying.contains_key(&part.0));
            for ((k, part), column) in parts.zip(columns) {
                *part = self.within(
                    self.tensor(&column, 0).dynamic_slice(&[top], &[1]).reshape(&[]),
                    0,
                    ranges[k],
                );
            }
        }
        self.bind(&inst.results, data);
    }
}
