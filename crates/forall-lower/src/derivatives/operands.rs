//! Takes the arguments of an inner derivative and their shadows apart into IR values, and hands the outcome back.
//!
//! Small values cross scalar by scalar. An array crosses as it is where that is safe, and else as a copy.

use forall_ir::{Access, InnerKind, Op, Setting, Shadow, Value, Wrt};
use rustc_hash::FxHashMap;

use super::Argument;
use crate::lowerer::{Lowered, Lowerer};
use crate::rules::{filled, leaves_of};
use crate::val::{Handle, Kind, Place, Slice, Val};

/// A part of an argument.
enum Operand {
    /// The callee finds it where it is.
    Untouched(Place),
    /// Its IR values are the inputs from `first` on.
    Scalars {
        value: Val,
        first: usize,
        is_mutable: bool,
    },
    /// A slice, an `Array` or a large list, whose handle is this input.
    Container(Place, usize),
    /// A vector that the callee takes over, and so gets a copy of.
    Moved(Box<Operand>),
    Group(Kind, Vec<Operand>),
    Reference(Box<Operand>, bool),
}

/// What the caller's place gets afterwards.
enum Delivery {
    /// A value of this shape, whose IR values are the inputs from `first` on, as the derivative has left them.
    Scalars {
        shape: Val,
        first: usize,
    },
    Copy(Place),
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Whole,
    Floats,
    AddFloats,
}

pub struct Operands {
    setting: Setting,
    kind: InnerKind,
    args: Vec<Operand>,
    /// The values for the first parameters of the callee's region.
    pub inputs: Vec<Value>,
    pub wrt: Vec<Wrt>,
    /// The numbers of the inputs that the callee may change, and the variables that it does that in.
    pub changed: Vec<usize>,
    variables: Vec<Place>,
    pub scalar_shadows: Vec<usize>,
    deliveries: Vec<(Place, Delivery, Way)>,
}

pub fn handle_of(container: &Place) -> Value {
    match container {
        Place::Memory(memory) | Place::Value(Val::Stored(memory)) => memory.array,
        Place::Value(value) => leaves_of([value])[0],
        _ => unreachable!("not a container"),
    }
}

/// The same part of another array.
pub fn with_handle(container: &Place, handle: Value) -> Place {
    let old = handle_of(container);
    let reference = Val::reference(container.clone(), false);
    let Val::Ref { place, .. } =
        reference.map(&mut |value| if value == old { handle } else { value })
    else {
        unreachable!("it stays a reference")
    };
    *place
}

impl Lowerer<'_, '_> {
    /// Whether a settled place is a slice, an `Array`, or a list that is too large to go scalar by scalar.
    pub(super) fn is_bulky(&self, place: &Place) -> bool {
        match place {
            Place::Memory(memory) => {
                matches!(self.aggregate(place), Some((Kind::List, _))) && memory.ty.is_large()
            }
            Place::Value(value) => {
                matches!(value, Val::Slice(_) | Val::Array(_) | Val::Stored(_) | Val::Repeat(..))
            }
            _ => false,
        }
    }

    /// Leaves an `Array` as a value, and not in a variable.
    pub(super) fn settled_fully(&mut self, place: Place) -> Lowered<Place> {
        let place = self.settled(place)?;
        Ok(self.handle(&place)?.map_or(place, |handle| Place::Value(Val::Array(handle))))
    }
}

impl Operands {
    pub fn new(
        lowerer: &mut Lowerer,
        setting: Setting,
        kind: InnerKind,
        args: &[Argument],
    ) -> Lowered<Self> {
        let mut this = Self {
            setting,
            kind,
            args: Vec::new(),
            inputs: Vec::new(),
            wrt: Vec::new(),
            changed: Vec::new(),
            variables: Vec::new(),
            scalar_shadows: Vec::new(),
            deliveries: Vec::new(),
        };
        for (primal, shadow) in args {
            let known = this.wrt.len();
            let operand = this.add(
                lowerer,
                Place::Value(primal.clone()),
                shadow.clone().map(Place::Value),
                Access::Owned,
            )?;
            if shadow.is_some() && this.wrt.len() == known {
                return lowerer.refuse(
                    "a derivative cannot be taken with respect to a value that has no floats",
                );
            }
            this.args.push(operand);
        }
        Ok(this)
    }

    fn add(
        &mut self,
        lowerer: &mut Lowerer,
        given: Place,
        shadow: Option<Place>,
        access: Access,
    ) -> Lowered<Operand> {
        if shadow.is_none() && access == Access::Shared {
            return Ok(Operand::Untouched(given));
        }
        let place = lowerer.settled_fully(given.clone())?;
        if let Place::Value(Val::Ref { place, mutable }) = place {
            let target = self.add(lowerer, *place, shadow, access.through(mutable))?;
            return Ok(Operand::Reference(target.into(), mutable));
        }
        let shadow = shadow
            .map(|shadow| {
                lowerer.autoderef(shadow).and_then(|shadow| lowerer.settled_fully(shadow))
            })
            .transpose()?;
        if lowerer.is_bulky(&place) {
            return self.add_container(lowerer, [given, place], shadow, access);
        }
        match lowerer.aggregate(&place) {
            Some((Kind::Struct(adt), _)) if adt.is_hosted() => {
                return Ok(Operand::Untouched(place));
            }
            Some(_) if shadow.is_some() && lowerer.is_ndarray(&place) => {
                return lowerer.refuse("inside a kernel, a derivative cannot be taken with respect to an ndarray: use a slice or an `Array`");
            }
            Some((kind @ (Kind::Struct(_) | Kind::Tuple | Kind::List), len))
                if kind != Kind::List || lowerer.read(&place)?.leaves().is_none() =>
            {
                let parts = (0..len).map(|number| {
                    let shadow =
                        shadow.clone().map(|shadow| lowerer.part(shadow, number)).transpose()?;
                    lowerer
                        .part(place.clone(), number)
                        .and_then(|part| self.add(lowerer, part, shadow, access))
                });
                return Ok(Operand::Group(kind, parts.collect::<Lowered<_>>()?));
            }
            _ => {}
        }
        let value = lowerer.read(&place)?;
        if shadow.is_some() {
            lowerer.refuse_floats_in_enums(&value)?;
        }
        let is_mutable = access == Access::Mutable && !matches!(place, Place::Value(_));
        match value.leaves() {
            Some(_) if is_mutable || shadow.is_some() => self.add_scalars(lowerer, value, is_mutable.then_some(place), shadow),
            None if self.setting != Setting::Host && value.any(&|part| matches!(part, Val::Slice(_) | Val::Ref { mutable: true, .. })) => {
                lowerer.refuse("this derivative cannot take a vector or a `&mut` in an enum: take it out first")
            }
            _ => Ok(Operand::Untouched(place)),
        }
    }

    /// How the outcome reaches a shadow. A gradient is added, so that the iterations of a loop can share a shadow.
    fn way_to_shadow(&self, is_mutable: bool) -> Option<Way> {
        match (self.kind, is_mutable) {
            (InnerKind::Grad, false) => Some(Way::AddFloats),
            (InnerKind::Jvp, false) => None,
            _ => Some(Way::Floats),
        }
    }

    /// A new shadow for `primal`, as the derivative is to find it.
    fn working_shadow(
        lowerer: &mut Lowerer,
        primal: &Place,
        shadow: &Place,
        way: Option<Way>,
    ) -> Lowered<Place> {
        let own = lowerer.own_copy(primal)?;
        if way == Some(Way::AddFloats) {
            lowerer.clear_floats(&own)
        } else {
            lowerer.copy_floats(&own, shadow, false)
        }?;
        Ok(own)
    }

    fn add_scalars(
        &mut self,
        lowerer: &mut Lowerer,
        value: Val,
        target: Option<Place>,
        shadow: Option<Place>,
    ) -> Lowered<Operand> {
        let (first, leaves, is_mutable) =
            (self.inputs.len(), leaves_of([&value]), target.is_some());
        self.inputs.extend(&leaves);
        if let Some(target) = target {
            self.changed.extend(first..self.inputs.len());
            self.deliveries.push((
                target,
                Delivery::Scalars { shape: value.clone(), first },
                Way::Whole,
            ));
        }
        if let Some(shadow) = shadow {
            let way = self.way_to_shadow(is_mutable);
            let own = Self::working_shadow(lowerer, &Place::Value(value.clone()), &shadow, way)?;
            let first_shadow = self.inputs.len();
            self.inputs.extend(leaves_of([&lowerer.read(&own)?]));
            self.scalar_shadows.extend(first_shadow..self.inputs.len());
            for k in (0..leaves.len()).filter(|&k| lowerer.scalar_of(leaves[k]).is_float()) {
                self.add_wrt(
                    first + k,
                    first_shadow + k,
                    if is_mutable { Access::Mutable } else { Access::Owned },
                );
            }
            let delivery = Delivery::Scalars { shape: value.clone(), first: first_shadow };
            self.deliveries.extend(way.map(|way| (shadow, delivery, way)));
        }
        Ok(Operand::Scalars { value, first, is_mutable })
    }

    fn add_wrt(&mut self, param: usize, shadow: usize, access: Access) {
        self.wrt.push(Wrt { param, shadow: Shadow::Param(shadow), access, name: "wrt".to_owned() });
    }

    /// `given` is the place as the caller has it, and `place` the same when settled.
    fn add_container(
        &mut self,
        lowerer: &mut Lowerer,
        [given, place]: [Place; 2],
        shadow: Option<Place>,
        access: Access,
    ) -> Lowered<Operand> {
        let (is_host, is_array) =
            (self.setting == Setting::Host, matches!(place, Place::Value(Val::Array(_))));
        if access == Access::Owned
            && matches!(place, Place::Value(Val::Slice(_)))
            && (!is_host || shadow.is_some())
        {
            return Ok(Operand::Moved(self.add(lowerer, place, shadow, Access::Shared)?.into()));
        }
        let ty = match &place {
            Place::Memory(memory) => Some(memory.ty.as_local()),
            _ => lowerer.read(&place)?.stored_type(&lowerer.builder.values),
        };
        let ty = ty.expect("a container has a type");
        let (shadow, is_mutable) = (shadow.filter(|_| ty.has_floats()), access == Access::Mutable);
        if shadow.is_none() && (is_host || !is_mutable) {
            return Ok(Operand::Untouched(given));
        }
        let element = ty.children()[0];
        if !element.is_plain() || shadow.is_some() && element.has_floats_in_enums() {
            return lowerer.refuse(
                "this derivative cannot follow elements that hold vectors, or enums with floats",
            );
        }
        let way = self.way_to_shadow(is_mutable);
        // Only an `Array` has no copy, since it may have several axes.
        let is_only_read = access == Access::Shared && self.kind != InnerKind::Hvp;
        let direct = match &shadow {
            Some(shadow) if is_only_read || is_array && is_host => {
                self.as_they_are(lowerer, &place, shadow)?
            }
            _ => None,
        };
        let (own, own_shadow) = match direct {
            Some(shadow) => (place, Some(shadow)),
            None if is_array => {
                return lowerer.refuse("this derivative can use an `Array` only as a whole, by `&`, and in `grad` or `jvp`: pass a slice of it");
            }
            None => {
                let own = lowerer.own_copy(&place)?;
                let own_shadow = shadow
                    .as_ref()
                    .map(|shadow| Self::working_shadow(lowerer, &own, shadow, way))
                    .transpose()?;
                self.deliveries
                    .extend(is_mutable.then(|| (place, Delivery::Copy(own.clone()), Way::Whole)));
                if let Some(((shadow, own_shadow), way)) = shadow.zip(own_shadow.clone()).zip(way) {
                    self.deliveries.push((shadow, Delivery::Copy(own_shadow), way));
                }
                (own, own_shadow.as_ref().map(handle_of))
            }
        };
        let input = self.inputs.len();
        self.inputs.push(handle_of(&own));
        if let Some(shadow) = own_shadow {
            self.inputs.push(shadow);
            let stays = !is_array && access == Access::Owned;
            self.add_wrt(input, input + 1, if stays { Access::Shared } else { access });
        }
        Ok(Operand::Container(own, input))
    }

    /// The handle of the shadow, if each of its elements has the indices of the primal's.
    fn as_they_are(
        &self,
        lowerer: &mut Lowerer,
        primal: &Place,
        shadow: &Place,
    ) -> Lowered<Option<Value>> {
        let mut shape = |place: &Place| match place {
            Place::Value(Val::Array(handle @ Handle { window, mover: None, .. }))
                if window.is_empty() =>
            {
                Some(lowerer.bounds_of(handle).concat())
            }
            Place::Value(Val::Slice(Slice { row, offset, len })) => {
                let builder = &mut lowerer.builder;
                let is_at_start = row.indices.is_empty()
                    && row.mover.is_none()
                    && *offset == builder.index(0)
                    && builder.values.array(row.array).rank == 1;
                // The host's derivatives work on whole arrays, and a vector's may be longer than it is.
                let is_whole = builder.definition(*len) == Some((&Op::Extent(0), &[row.array]));
                (is_at_start && (is_whole || self.setting == Setting::Iteration))
                    .then(|| vec![*len])
            }
            _ => None,
        };
        let (Some(own), Some(other)) = (shape(primal), shape(shadow)) else { return Ok(None) };
        let [primal, shadow] = [primal, shadow].map(handle_of);
        if lowerer.builder.values.ty(primal) != lowerer.builder.values.ty(shadow)
            || lowerer.own_vectors.contains_key(&primal)
        {
            return Ok(None);
        }
        lowerer.require_same_shape(&own, &other);
        Ok(Some(shadow))
    }

    /// The arguments as the callee gets them, in the region that has a parameter for each input.
    pub fn inner_arguments(
        &mut self,
        lowerer: &mut Lowerer,
        params: &[Value],
    ) -> Lowered<Vec<Val>> {
        let args = std::mem::take(&mut self.args).into_iter();
        args.map(|arg| {
            self.inner_place(lowerer, arg, params).and_then(|place| lowerer.read(&place))
        })
        .collect()
    }

    fn inner_place(
        &mut self,
        lowerer: &mut Lowerer,
        operand: Operand,
        params: &[Value],
    ) -> Lowered<Place> {
        Ok(match operand {
            Operand::Untouched(place) => place,
            Operand::Scalars { value, first, is_mutable: false } => {
                // Integers stay as they are, since they may be constants.
                let mut params = params[first..].iter();
                Place::Value(value.map(&mut |leaf| {
                    let param = *params.next().expect("one for each leaf");
                    if lowerer.scalar_of(leaf).is_float() { param } else { leaf }
                }))
            }
            Operand::Scalars { value, first, is_mutable: true } => {
                let value = filled(&value, &mut params[first..].iter().copied());
                let variable = lowerer.variable("an argument", value)?;
                self.variables.push(variable.clone());
                variable
            }
            Operand::Container(place, input) => with_handle(&place, params[input]),
            Operand::Moved(vector) => self
                .inner_place(lowerer, *vector, params)
                .and_then(|place| lowerer.own_copy(&place))?,
            Operand::Group(kind, parts) => Place::Group(
                kind,
                parts
                    .into_iter()
                    .map(|part| self.inner_place(lowerer, part, params))
                    .collect::<Lowered<_>>()?,
            ),
            Operand::Reference(target, is_mutable) => Place::Value(Val::reference(
                self.inner_place(lowerer, *target, params)?,
                is_mutable,
            )),
        })
    }

    /// The values that the callee has left in the inputs that it may change.
    pub fn finals(&self, lowerer: &mut Lowerer) -> Lowered<Vec<Value>> {
        let values = self.variables.iter().map(|variable| lowerer.read(variable));
        Ok(leaves_of(&values.collect::<Lowered<Vec<Val>>>()?))
    }

    /// `outputs` has the final values of inputs, by their numbers.
    pub fn hand_back(
        &self,
        lowerer: &mut Lowerer,
        outputs: FxHashMap<usize, Value>,
    ) -> Lowered<()> {
        for (target, delivery, way) in &self.deliveries {
            let source = match delivery {
                Delivery::Scalars { shape, first } => {
                    Place::Value(filled(shape, &mut (*first..).map(|input| outputs[&input])))
                }
                Delivery::Copy(copy) => copy.clone(),
            };
            match way {
                Way::Whole => lowerer.copy_back(target, &source),
                _ => lowerer.copy_floats(target, &source, *way == Way::AddFloats),
            }?;
        }
        Ok(())
    }
}

impl Lowerer<'_, '_> {
    /// As `write`, but a slice gets the elements one by one.
    pub(super) fn copy_back(&mut self, target: &Place, source: &Place) -> Lowered<()> {
        match (self.settled(target.clone())?, self.read(source)?) {
            (Place::Value(Val::Slice(target)), Val::Slice(source)) => {
                self.move_items(&source, &target)
            }
            (target, value) => self.write(&target, value),
        }
    }
}
