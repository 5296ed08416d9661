//! Serial and parallel loops.

use forall_ir::{BinaryOp, CompareOp, Forall, Op, Region, Type, Value};

use crate::associative::Combining;
use crate::iterators::Demand;
use crate::lowerer::{Lowered, Lowerer, Stop};
use crate::val::Val;
use forall_tree::{Expr, Loop, Pattern};

/// A loop is lowered again if its variables have taken on new shapes, which takes no more rounds than this.
const MOST_ROUNDS: usize = 64;

/// A file, a line and a column.
pub type Position = (&'static str, u32, u32);

pub struct OpenLoop {
    /// The `clock` at its start.
    pub start: usize,
    /// Of the region that holds it.
    pub depth: usize,
    /// Where it stands, if it is parallel.
    parallel: Option<Position>,
    /// Whether its code rests on something that a later part of it has changed.
    pub is_stale: bool,
}

impl Lowerer<'_, '_> {
    pub fn is_parallel(&self) -> bool {
        self.loops.iter().any(|each| each.parallel.is_some())
    }

    /// The depth of the innermost parallel loop's body, or else 0.
    pub fn iteration_depth(&self) -> usize {
        self.loops.iter().rfind(|each| each.parallel.is_some()).map_or(0, |each| each.depth + 1)
    }

    /// The depth of the region that holds it, and where it stands.
    pub fn outermost_parallel_loop(&self) -> Option<(usize, Position)> {
        self.loops.iter().find_map(|each| Some((each.depth, each.parallel?)))
    }

    /// Makes sure that no parallel loop is open inside the region at `depth`.
    pub fn require_order(&mut self, depth: usize) -> Lowered<()> {
        let inner = self.loops.iter().filter(|each| each.depth >= depth);
        let parallel: Vec<Position> = inner.filter_map(|each| each.parallel).collect();
        if parallel.is_empty() {
            return Ok(());
        }
        self.session.lessons.serial_loops.extend(parallel);
        self.refuse("this needs the `forall` around it to run in order")
    }

    /// For what only the host program can do: the parallel loops around it run in order.
    pub fn require_serial(&mut self) -> Lowered<()> {
        self.needs_its_caller = true;
        self.require_order(0)
    }

    fn trip(&mut self, each: &'static Loop) -> Lowered<()> {
        self.labelled(each.trip, |this| this.expr(&each.body)).map(drop)
    }

    /// Opens the region of a loop's body, builds it, and closes it.
    fn loop_region(
        &mut self,
        params: &[Type],
        body: impl FnOnce(&mut Self, &[Value]) -> Lowered<Vec<Value>>,
    ) -> Lowered<Region> {
        let params = self.builder.open(params);
        let yields = body(self, &params)?;
        Ok(self.builder.close(&yields))
    }

    /// `lower` makes a loop's regions.
    pub fn in_loop<T>(&mut self, mut lower: impl FnMut(&mut Self) -> Lowered<T>) -> Lowered<T> {
        for _ in 0..MOST_ROUNDS {
            let (start, depth) = (self.clock(), self.builder.depth());
            self.loops.push(OpenLoop { start, depth, parallel: None, is_stale: false });
            let lowered = lower(self);
            if !self.loops.pop().is_some_and(|own| own.is_stale && lowered.is_ok()) {
                return lowered;
            }
        }
        self.refuse(
            "a kernel cannot follow the references that this passes on: use indices instead",
        )
    }

    /// The body of a loop over positions, which goes into no function.
    pub fn trial(
        &mut self,
        mut body: impl FnMut(&mut Self, Value) -> Lowered<()>,
    ) -> Lowered<Region> {
        self.in_loop(|this| {
            this.loop_region(&[Type::INDEX], |this, index| {
                this.scope(|this| body(this, index[0])).map(|_| Vec::new())
            })
        })
    }

    /// Builds a `While` that also ends on a jump.
    pub fn open_ended_loop(
        &mut self,
        mut test: impl FnMut(&mut Self) -> Lowered<Value>,
        mut body: impl FnMut(&mut Self) -> Lowered<()>,
    ) -> Lowered<()> {
        self.construct(|this| {
            let stops = this.builder.variable("a jump", Type::BOOL);
            let regions = this.in_loop(|this| {
                let test = this.loop_region(&[], |this, _| {
                    let goes_on = this.builder.variable("a loop's condition", Type::BOOL);
                    let stopped = this.builder.get(stops);
                    let running = this.builder.not(stopped);
                    this.scope(|this| {
                        this.when(running, |this| {
                            test(this).map(|holds| this.builder.set(goes_on, holds))
                        })
                    })?;
                    Ok(vec![this.builder.get(goes_on)])
                })?;
                let body = this.loop_region(&[], |this, _| {
                    this.scope(&mut body)?;
                    let has_jumped = this.has_jumped();
                    this.builder.set(stops, has_jumped);
                    Ok(Vec::new())
                })?;
                Ok(vec![test, body])
            })?;
            this.builder.append(Op::While, &[], regions, &[]);
            Ok(())
        })
    }

    pub fn while_loop(&mut self, each: &'static Loop, condition: &'static Expr) -> Lowered<()> {
        let run = |this: &mut Self| {
            this.open_ended_loop(|this| this.scalar(condition), |this| this.trip(each))
                .map(|()| Val::UNIT)
        };
        self.labelled(each.whole, run).map(drop)
    }

    pub fn endless_loop(&mut self, each: &'static Loop) -> Lowered {
        self.labelled(each.whole, |this| {
            this.open_ended_loop(|this| Ok(this.builder.constant(true)), |this| this.trip(each))?;
            Err(Stop::Diverged)
        })
    }

    pub fn for_loop(
        &mut self,
        each: &'static Loop,
        pattern: &'static Pattern,
        items: &'static Expr,
        leaves: bool,
    ) -> Lowered<()> {
        let items = self.expr(items).and_then(|items| self.iterator(items))?;
        let mut trip = |this: &mut Self, item: Val| {
            this.bind_value(pattern, item).and_then(|()| this.trip(each))
        };
        self.labelled(each.whole, |this| {
            this.drive(&items, leaves, Demand::Next, &mut trip).map(|()| Val::UNIT)
        })
        .map(drop)
    }

    /// A loop over `0..len`.
    pub fn count_up(
        &mut self,
        len: Value,
        leaves: bool,
        body: &mut dyn FnMut(&mut Self, Value) -> Lowered<()>,
    ) -> Lowered<()> {
        let zero = self.builder.index(0);
        self.range_loop([zero, len], false, leaves, body)
    }

    /// `leaves` says whether `body` may jump out.
    pub fn range_loop(
        &mut self,
        [start, end]: [Value; 2],
        inclusive: bool,
        leaves: bool,
        body: &mut dyn FnMut(&mut Self, Value) -> Lowered<()>,
    ) -> Lowered<()> {
        let ty: Type = self.scalar_of(start).into();
        if !leaves {
            let region = self.in_loop(|this| {
                this.loop_region(std::slice::from_ref(&ty), |this, index| {
                    this.scope(|this| body(this, index[0])).map(|_| Vec::new())
                })
            })?;
            self.builder.append(Op::For { inclusive }, &[start, end], vec![region], &[]);
            return Ok(());
        }
        let next = self.builder.variable("a loop's index", ty);
        self.builder.set(next, start);
        // An inclusive range may end at the largest value, past which the index wraps.
        let is_spent = self.builder.variable("a loop's end", Type::BOOL);
        let test = |this: &mut Self| {
            let (index, is_spent) = (this.builder.get(next), this.builder.get(is_spent));
            let is_inside = this.builder.compare(
                if inclusive { CompareOp::Le } else { CompareOp::Lt },
                index,
                end,
            );
            let has_more = this.builder.not(is_spent);
            Ok(this.builder.and(is_inside, has_more))
        };
        self.open_ended_loop(test, |this| {
            let index = this.builder.get(next);
            let following = this.builder.binary_with(BinaryOp::Add, index, 1);
            this.builder.set(next, following);
            if inclusive {
                let is_last = this.builder.compare(CompareOp::Eq, index, end);
                this.builder.set(is_spent, is_last);
            }
            body(this, index)
        })
    }

    /// Builds a `Forall` over these axes, unless it has turned out to need an order.
    pub fn forall(
        &mut self,
        shape: Forall,
        bounds: &[Value],
        mut body: impl FnMut(&mut Self, &[Value]) -> Lowered<()>,
    ) -> Lowered<()> {
        let position = self.position();
        if self.session.lessons.serial_loops.contains(&position) {
            return self.serial_nest(bounds, &[], &mut |this, indices| {
                if !shape.internal {
                    this.builder.effect(Op::Iteration, indices);
                }
                body(this, indices)
            });
        }
        if !self.is_parallel() && self.session.lessons.loops_with_updates.contains(&position) {
            return self.forall_in_blocks(shape, bounds, &mut body);
        }
        let region = self.parallel_region(shape.rank, &mut body)?;
        self.close_forall(shape, bounds, region);
        Ok(())
    }

    pub fn parallel_region(
        &mut self,
        rank: usize,
        body: &mut dyn FnMut(&mut Self, &[Value]) -> Lowered<()>,
    ) -> Lowered<Region> {
        let position = self.position();
        self.in_loop(|this| {
            this.loops.last_mut().expect("it is open").parallel = Some(position);
            this.loop_region(&vec![Type::INDEX; rank], |this, indices| {
                this.scope(|this| body(this, indices)).map(|_| Vec::new())
            })
        })
    }

    /// Lowers into the region that is open, as if that were the body of a parallel loop.
    pub fn as_iteration<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        let (start, depth, parallel) =
            (self.clock(), self.builder.depth() - 1, Some(self.position()));
        self.loops.push(OpenLoop { start, depth, parallel, is_stale: false });
        let lowered = lower(self);
        self.loops.pop();
        lowered
    }

    pub fn close_forall(&mut self, shape: Forall, bounds: &[Value], region: Region) {
        self.builder.append(Op::Forall(shape), bounds, vec![region], &[]);
        if !self.is_parallel() {
            self.combining = Combining::default();
            self.publish_reductions();
        }
    }

    /// The loops over the axes after those that have the `outer` indices.
    pub fn serial_nest(
        &mut self,
        bounds: &[Value],
        outer: &[Value],
        body: &mut dyn FnMut(&mut Self, &[Value]) -> Lowered<()>,
    ) -> Lowered<()> {
        let (axis, rank) = (outer.len(), bounds.len() / 2);
        if axis == rank {
            return body(self, outer);
        }
        self.range_loop([bounds[axis], bounds[rank + axis]], false, false, &mut |this, index| {
            this.serial_nest(bounds, &[outer, &[index]].concat(), body)
        })
    }
}
