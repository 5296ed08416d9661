//! Serial and parallel loops.

use forall_ir::{BinaryOp, CompareOp, Forall, Op, Type, Value};

use crate::lowerer::{Lowered, Lowerer, Stop};
use crate::tree::{Expr, InfoId, Loop, Pattern};
use crate::val::{Kind, Memory, Place, Val};
use crate::{Info, builtins};

/// What the pattern of a parallel loop is matched against.
enum Item {
    Index,
    Indices,
    /// A reference into an array, a slice or a fixed-size array.
    Element(Place, bool),
}

impl Lowerer<'_, '_> {
    /// One trip of a loop's body. `begin` binds its pattern.
    fn trip(&mut self, each: &Loop, begin: impl FnOnce(&mut Self) -> Lowered<()>) -> Lowered<()> {
        self.scope(|this| {
            begin(this)?;
            this.labelled(each.trip, |this| this.expr(each.body)).map(drop)
        })
        .map(drop)
    }

    /// Builds a `While` that also ends on a jump. Returns the place of the value of a `break`.
    fn open_ended_loop(
        &mut self,
        each: &Loop,
        mut test: impl FnMut(&mut Self) -> Lowered<Value>,
        begin: impl FnOnce(&mut Self) -> Lowered<()>,
    ) -> Lowered<Option<Place>> {
        self.construct(|this| {
            this.enter(each.whole);
            let stops = this.builder.variable("a jump", Type::BOOL);

            this.builder.open(&[]);
            let goes_on = this.builder.variable("a loop's condition", Type::BOOL);
            let stopped = this.builder.get(stops);
            let running = this.builder.not(stopped);
            this.scope(|this| {
                this.when(running, |this| test(this).map(|holds| this.builder.set(goes_on, holds)))
            })?;
            let goes_on = this.builder.get(goes_on);
            let test = this.builder.close(&[goes_on]);

            this.builder.open(&[]);
            this.trip(each, begin)?;
            let has_jumped = this.has_jumped();
            this.builder.set(stops, has_jumped);
            let body = this.builder.close(&[]);

            this.builder.append(Op::While, &[], vec![test, body], &[]);
            Ok(this.arrive(each.whole))
        })
    }

    pub fn while_loop(&mut self, each: &Loop, condition: &Expr) -> Lowered<()> {
        self.open_ended_loop(each, |this| this.scalar(condition), |_| Ok(())).map(drop)
    }

    pub fn endless_loop(&mut self, each: &Loop) -> Lowered {
        let result =
            self.open_ended_loop(each, |this| Ok(this.builder.constant(true)), |_| Ok(()))?;
        self.read(&result.ok_or(Stop::Diverged)?)
    }

    pub fn counted_loop(
        &mut self,
        bounds: [Value; 2],
        inclusive: bool,
        body: impl FnOnce(&mut Self, Value) -> Lowered<()>,
    ) -> Lowered<()> {
        let index = self.builder.open(&[self.scalar_of(bounds[0]).into()])[0];
        body(self, index)?;
        let region = self.builder.close(&[]);
        self.builder.append(Op::For { inclusive }, &bounds, vec![region], &[]);
        Ok(())
    }

    pub fn for_loop(
        &mut self,
        each: &Loop,
        pattern: &Pattern,
        range: &Expr,
        leaves: bool,
    ) -> Lowered<()> {
        let range = self.expr(range)?;
        let (Val::Group(Kind::Range { inclusive }, _), Some(&[start, end])) =
            (&range, range.leaves().as_deref())
        else {
            return self.refuse("in a kernel, `for` takes a range or a `forall`");
        };
        let inclusive = *inclusive;
        if !leaves {
            return self.counted_loop([start, end], inclusive, |this, index| {
                this.trip(each, |this| this.bind_value(pattern, Val::Scalar(index)))
            });
        }
        let next = self.builder.variable("a loop's index", self.scalar_of(start).into());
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
        let begin = |this: &mut Self| {
            let index = this.builder.get(next);
            let following = this.builder.binary_with(BinaryOp::Add, index, 1);
            this.builder.set(next, following);
            if inclusive {
                let is_last = this.builder.compare(CompareOp::Eq, index, end);
                this.builder.set(is_spent, is_last);
            }
            this.bind_value(pattern, Val::Scalar(index))
        };
        self.open_ended_loop(each, test, begin).map(drop)
    }

    pub fn parallel_loop(
        &mut self,
        each: &Loop,
        pattern: &Pattern,
        space: &Expr,
        callee: InfoId,
    ) -> Lowered<()> {
        if !matches!(self.info(callee), Info::Function(path) if builtins::library_function(path) == Some("forall"))
        {
            return self.refuse("this `forall` is not the one from the `forall` crate");
        }
        let space = self.expr(space)?;
        let (item, axes) = self.space(space)?;
        let (starts, ends): (Vec<Value>, Vec<Value>) = axes.into_iter().unzip();

        let indices = self.builder.open(&vec![Type::INDEX; starts.len()]);
        self.parallel_depth += 1;
        self.trip(each, |this| {
            let value = match item {
                Item::Index => Val::Scalar(indices[0]),
                Item::Indices => Val::scalars(Kind::List, indices.clone()),
                Item::Element(array, mutable) => {
                    Val::reference(this.visited_element(array, &indices, &starts)?, mutable)
                }
            };
            this.bind_value(pattern, value)
        })?;
        self.parallel_depth -= 1;
        let body = self.builder.close(&[]);
        self.builder.append(
            Op::Forall(Forall::new(starts.len())),
            &[starts, ends].concat(),
            vec![body],
            &[],
        );
        if self.parallel_depth == 0 {
            self.publish_reductions();
        }
        Ok(())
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
        let zero = self.builder.index(0);
        Ok(match (self.handle(&place)?, self.aggregate(&place)) {
            (Some(handle), _) => {
                let axes = match handle.is_slice {
                    true => vec![(zero, self.builder.extents(handle.value)[0])],
                    false => self.domain_of(&handle).and_then(|domain| self.axes(domain))?,
                };
                (Item::Element(Place::Value(Val::Array(handle)), mutable), axes)
            }
            (None, Some((_, len))) => {
                (Item::Element(place, mutable), vec![(zero, self.builder.index(len))])
            }
            (None, None) => unreachable!("rustc has seen an array"),
        })
    }

    fn visited_element(
        &mut self,
        array: Place,
        indices: &[Value],
        starts: &[Value],
    ) -> Lowered<Place> {
        match (self.handle(&array)?, self.aggregate(&array)) {
            (Some(handle), _) => {
                let offsets = indices
                    .iter()
                    .zip(starts)
                    .map(|(&index, &start)| self.builder.sub(index, start));
                Ok(Place::Memory(Memory::element(handle.value, handle.element, offsets.collect())))
            }
            (None, Some((_, 0))) => Err(Stop::Diverged),
            (None, _) => self.item(array, indices[0]),
        }
    }
}
