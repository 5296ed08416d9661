//! Serial and parallel loops.

use forall_ir::{BinaryOp, CompareOp, Forall, Op, Region, Type, Value};

use crate::iterators::Demand;
use crate::lowerer::{Lowered, Lowerer, Stop};
use crate::val::{Kind, Memory, Place, Val};
use crate::{Info, builtins};
use forall_tree::{Expr, InfoId, Loop, Pattern};

/// What the pattern of a parallel loop is matched against.
enum Item {
    Index,
    Indices,
    /// A reference into an array, a slice or a fixed-size array.
    Element(Place, bool),
}

impl Lowerer<'_, '_> {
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

    fn in_loop<T>(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        let start = (self.clock(), self.builder.depth());
        self.loop_starts.push(start);
        let lowered = lower(self);
        self.loop_starts.pop();
        lowered
    }

    /// The body of a loop over positions, which goes into no function.
    pub fn trial(&mut self, body: impl FnOnce(&mut Self, Value) -> Lowered<()>) -> Lowered<Region> {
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
        body: impl FnOnce(&mut Self) -> Lowered<()>,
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
                    this.scope(body)?;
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
                this.loop_region(&[ty], |this, index| {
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

    /// Builds a `Forall` over these axes.
    pub fn forall(
        &mut self,
        shape: Forall,
        bounds: &[Value],
        body: impl FnOnce(&mut Self, &[Value]) -> Lowered<()>,
    ) -> Lowered<()> {
        self.parallel_depth += 1;
        let indices = vec![Type::INDEX; shape.rank];
        let region = self.in_loop(|this| {
            this.loop_region(&indices, |this, indices| {
                this.scope(|this| body(this, indices)).map(|_| Vec::new())
            })
        })?;
        self.parallel_depth -= 1;
        self.builder.append(Op::Forall(shape), bounds, vec![region], &[]);
        if self.parallel_depth == 0 {
            self.publish_reductions();
        }
        Ok(())
    }

    pub fn parallel_loop(
        &mut self,
        each: &'static Loop,
        pattern: &'static Pattern,
        space: &'static Expr,
        callee: InfoId,
    ) -> Lowered<()> {
        if !matches!(self.info(callee), Info::Function { path, .. } if builtins::library_function(path) == Some("forall"))
        {
            return self.refuse("this `forall` is not the one from the `forall` crate");
        }
        let space = self.expr(space)?;
        let (item, axes) = self.space(space)?;
        let (starts, ends): (Vec<Value>, Vec<Value>) = axes.into_iter().unzip();
        let is_trusted = self.activation.definition.body.no_races;
        let shape = Forall { is_trusted, ..Forall::new(starts.len()) };
        self.forall(shape, &[&starts[..], &ends].concat(), |this, indices| {
            let value = match item {
                Item::Index => Val::Scalar(indices[0]),
                Item::Indices => Val::scalars(Kind::List, indices.to_vec()),
                Item::Element(Place::Value(Val::Array(handle)), mutable) => {
                    let offsets = indices
                        .iter()
                        .zip(starts)
                        .map(|(&index, start)| this.builder.sub(index, start));
                    Val::reference(
                        Place::Memory(Memory::element(
                            handle.value,
                            handle.element,
                            offsets.collect(),
                        )),
                        mutable,
                    )
                }
                Item::Element(sequence, mutable) => {
                    Val::reference(this.item(sequence, indices[0])?, mutable)
                }
            };
            this.bind_value(pattern, value).and_then(|()| this.trip(each))
        })
    }

    /// The start and end of each axis.
    fn space(&mut self, space: Val) -> Lowered<(Item, Vec<(Value, Value)>)> {
        let Val::Ref { mutable, .. } = space else {
            let item = if matches!(space, Val::Group(Kind::Range { .. }, _)) {
                Item::Index
            } else {
                Item::Indices
            };
            return Ok((item, self.axes(space)?));
        };
        let place = self.autoderef(Place::Value(space))?;
        match (self.handle(&place)?, self.sequence_len(&place)) {
            (Some(handle), _) => {
                let axes = self.domain_of(&handle).and_then(|domain| self.axes(domain))?;
                Ok((Item::Element(Place::Value(Val::Array(handle)), mutable), axes))
            }
            (None, Some(len)) => {
                Ok((Item::Element(place, mutable), vec![(self.builder.index(0), len)]))
            }
            (None, None) => Err(self.mismatch()),
        }
    }
}
