//! The function that the host calls: how Rust arguments and results map to IR values.
//!
//! `forall`'s `Value` trait is the other side of this convention. Aggregates go part by part, but a
//! plain fixed-size array is a rank-0 IR array if it is borrowed or large, and so is a plain enum
//! that is borrowed mutably. A `Vec` is an array and a length. The pools of its elements follow it, or a slice, as `Vec`s.

use std::rc::Rc;

use forall_ir::{
    Access, EnumShadow, Fault, Function, HalfShadow, Op, Parameter, Scalar, Type, Value, Wrt,
};
use rustc_hash::FxHashMap;

use crate::lowerer::{Activation, Lessons, Lowered, Lowerer, Session, Stop, reached};
use crate::ndarray::VIEW;
use crate::parameters::describe;
use crate::records::parts_of;
use crate::shadows::{Shadows, shadow_type};
use crate::val::{Cell, Handle, Kind, Memory, Place, Val};
use crate::vectors::Vector;
use crate::{Kernel, Library, ShortForm, Ty};

/// How a kernel will be differentiated.
#[derive(Clone, Copy, Default)]
pub struct Derivatives<'a> {
    /// In the order in which they apply.
    pub directions: &'static [Direction],
    /// How many of those give slopes that the caller sees. Any other only breaks ties.
    pub order: usize,
    /// The arguments that are followed by a shadow. There may be more than the kernel takes.
    pub wrt: &'a [usize],
    /// With this, the function itself gives a derivative of the kernel.
    pub short_form: Option<ShortForm>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Direction {
    Forward,
    Reverse,
}

pub struct Entry {
    pub function: Function,
    pub wrt: Vec<Wrt>,
    pub half_shadows: Vec<HalfShadow>,
    /// With their elements.
    pub enum_shadows: Vec<(EnumShadow, Ty)>,
    /// For each parameter of the function, that of its argument.
    pub names: Vec<&'static str>,
}

/// One for each parameter of the function that `lower` makes.
pub fn parameters(kernel: Kernel, params: &[Ty], wrt: &[usize]) -> Vec<Parameter> {
    let body = (kernel.define)().body;
    let mut all = Vec::new();
    for (number, ty) in params.iter().enumerate() {
        let own = Parameter { name: body.param_name(number).to_owned(), ..Parameter::default() };
        all.extend(describe(ty, Access::Owned, own.clone()));
        if wrt.contains(&number) {
            all.extend(describe(
                &shadow_type(ty),
                Access::Mutable,
                Parameter { is_shadow: true, ..own },
            ));
        }
    }
    all
}

/// The same for each of its results.
pub fn results(ty: &Ty) -> Vec<Parameter> {
    describe(ty, Access::Owned, Parameter { name: "result".to_owned(), ..Parameter::default() })
}

pub fn lower(
    kernel: Kernel,
    params: &[Ty],
    result: &Ty,
    library: &Library,
    derivatives: Derivatives,
) -> Result<Entry, Fault> {
    let mut known = Lessons::default();
    loop {
        let mut session = Session {
            library,
            directions: derivatives.directions,
            order: derivatives.order,
            active: Vec::new(),
            outlined: FxHashMap::default(),
            usage: Default::default(),
            lessons: known.clone(),
        };
        let entry = attempt(&mut session, kernel, params, result, derivatives);
        if session.lessons == known {
            return entry;
        }
        known = session.lessons;
    }
}

fn attempt(
    session: &mut Session,
    kernel: Kernel,
    params: &[Ty],
    result: &Ty,
    derivatives: Derivatives,
) -> Result<Entry, Fault> {
    let mut lowerer =
        Lowerer::new(session, Activation::new(Rc::new((kernel.define)()), false, None));
    let (mut names, mut shadows) = (Vec::new(), Shadows::default());
    let mut argument = |(number, ty): (usize, &Ty)| {
        let name = lowerer.activation.definition.body.param_name(number);
        let place = lowerer.parameter(ty, Access::Owned, name)?;
        if derivatives.wrt.contains(&number) {
            lowerer.require_followed_halves(ty, number, name)?;
            lowerer.shadow(ty, &place, name, &mut shadows)?;
        }
        names.resize(lowerer.builder.params().len(), name);
        lowerer.read(&place)
    };
    let args = params.iter().enumerate().map(&mut argument).collect::<Lowered<_>>();
    let own = lowerer.activation.definition.body.params.len();
    match args.and_then(|args: Vec<Val>| {
        lowerer.entry(kernel, derivatives.short_form, args[..own].to_vec(), result, &shadows)
    }) {
        Ok(results) => Ok(Entry {
            function: lowerer.builder.finish(&results),
            wrt: shadows.pairs,
            half_shadows: shadows.halves,
            enum_shadows: shadows.enums,
            names,
        }),
        Err(Stop::Refused(fault)) => Err(*fault),
        Err(Stop::Diverged) => unreachable!("a body that diverges has been given results"),
    }
}

impl Lowerer<'_, '_> {
    fn entry(
        &mut self,
        kernel: Kernel,
        short_form: Option<ShortForm>,
        args: Vec<Val>,
        result: &Ty,
        shadows: &Shadows,
    ) -> Lowered<Vec<Value>> {
        self.refuse_halves_in_result(result)?;
        let value = match self.rule(kernel, &self.activation.definition)? {
            _ if let Some(form) = short_form => {
                self.short_form_of_kernel(form, kernel, &args, Some(result))
            }
            Some(_) => self.call_kernel(kernel, args),
            None => self.own_body(kernel, args),
        };
        let value = reached(value)?.unwrap_or(Val::Absent);
        self.builder.loc = self.activation.declaration();
        self.require_fitting_shadows(shadows)?;
        let mut results = Vec::new();
        self.result(result, value, &mut results)?;
        Ok(results)
    }

    /// Lowers the kernel that the IR function is named after, or its overlay.
    pub fn own_body(&mut self, kernel: Kernel, args: Vec<Val>) -> Lowered {
        let definition = self.activation.definition.clone();
        if self.overlay(kernel, &definition)?.is_some() {
            return self.call_replaced(kernel, &definition, args);
        }
        if self.session.lessons.recursive.contains(&kernel.id) {
            return self.call_recursive(kernel, self.activation.restarted(), args);
        }
        self.session.active.push(kernel.id);
        let value = self.function_body(&definition.body.params, &definition.body.value, args);
        self.session.active.pop();
        value
    }

    pub fn parameter(&mut self, ty: &Ty, access: Access, name: &str) -> Lowered<Place> {
        let array = |this: &mut Self, element: &Ty, rank: usize| {
            this.require_layout(element)?;
            Ok(Handle::new(
                this.builder.param(element.array(rank).into()),
                Rc::new(element.clone()),
            ))
        };
        let (value, element) = match ty {
            &Ty::Scalar(scalar) => (self.builder.param(Type::Scalar(scalar)), None),
            Ty::Array { element, rank, .. } => {
                array(self, element, *rank).map(|handle| (handle.value, Some(handle.element)))?
            }
            Ty::Slice(element) | Ty::Vector(element) => {
                let is_vector = matches!(ty, Ty::Vector(_));
                let own = if is_vector { access } else { Access::Shared };
                let array = self.parameter(&Ty::local_array(Ty::clone(element), 1), own, name)?;
                let len = is_vector
                    .then(|| self.parameter(&Ty::Scalar(Scalar::U64), own, name))
                    .transpose()?;
                let pool = |element: &Ty| {
                    self.parameter(&Ty::Vector(Box::new(element.clone())), access, name)
                };
                let pools = element.pools().into_iter().map(pool).collect::<Lowered<_>>()?;
                if let (Place::Cell(array), Some(Place::Cell(len))) = (array.clone(), len) {
                    return Ok(Place::Vector(Rc::new(Vector {
                        array,
                        len,
                        pools,
                        position: None,
                    })));
                }
                // The proofs of checks know an extent better than a length that equals it.
                let mut elements = self
                    .handle(&array)?
                    .map(|handle| self.flattened(&handle))
                    .expect("it is an array");
                elements.row.pools = pools;
                return Ok(Place::Value(Val::Slice(elements)));
            }
            Ty::List(..) | Ty::Enum(_) if lies_in_memory(ty, access) => {
                let memory = array(self, ty, 0)
                    .map(|handle| Memory::element(handle.value, handle.element, Vec::new()))?;
                return Ok(if access == Access::Owned {
                    Place::Value(Val::Stored(memory))
                } else {
                    Place::Memory(memory)
                });
            }
            // Like a slice, it cannot be made to point elsewhere.
            Ty::Record { fields, .. }
                if ty.is_view()
                    && let Ty::Ref { target, mutable } = &fields[0].1 =>
            {
                let elements = self.parameter(target, Access::Shared, name)?;
                let elements =
                    Val::reference(elements, access.through(*mutable) == Access::Mutable);
                let layout = self
                    .parameter(&fields[1].1, Access::Shared, name)
                    .and_then(|layout| self.read(&layout))?;
                let view = self.ndarray(&Place::Value(Val::Group(
                    Kind::Struct(&VIEW),
                    vec![elements, layout],
                )))?;
                return Ok(Place::Value(view.expect("it is a view").into_val()));
            }
            Ty::Ref { target, mutable } => {
                let access = access.through(*mutable);
                return Ok(Place::Value(Val::reference(
                    self.parameter(target, access, name)?,
                    access == Access::Mutable,
                )));
            }
            _ => {
                let (kind, parts) = parts_of(ty).expect("an aggregate");
                let part = |(number, part): (usize, &Ty)| {
                    let is_fixed = ty.fixes_part(number);
                    let name = ty.path_to(name, number);
                    self.parameter(part, if is_fixed { Access::Shared } else { access }, &name)
                };
                let parts = parts.into_iter().enumerate().map(part).collect::<Lowered<_>>()?;
                return self.with_slots(Place::Group(kind, parts));
            }
        };
        if access != Access::Mutable {
            return Ok(Place::Value(
                element
                    .map_or(Val::Scalar(value), |element| Val::Array(Handle::new(value, element))),
            ));
        }
        let variable = self.builder.variable(name, self.builder.values.ty(value).clone());
        self.builder.set(variable, value);
        Ok(Place::Cell(Cell {
            variable,
            element,
            published_as: Some(self.builder.params().len() - 1),
        }))
    }

    /// If `value` is absent, anything of the right type will do.
    fn result(&mut self, ty: &Ty, value: Val, results: &mut Vec<Value>) -> Lowered<()> {
        match (ty, value) {
            (Ty::Ref { .. } | Ty::Slice(_), _) | (Ty::Text, Val::Ref { .. }) => {
                return self.refuse("a kernel cannot return a reference to the host");
            }
            (Ty::Hosted(..), _) => {
                return self.refuse("a kernel cannot return a closure or an `Arc` to the host: change its owner through a `&mut`");
            }
            (_, Val::Scalar(value) | Val::Array(Handle { value, .. })) => results.push(value),
            (Ty::Vector(element), Val::Slice(vector)) => {
                self.require_layout(element)?;
                let vector = match self.session.directions {
                    [] => self.with_layout(vector, element)?,
                    _ => self.differentiated_result(&vector, element)?,
                };
                results.extend([vector.row.array, vector.len]);
                for (pool, element) in vector.row.pools.iter().zip(element.pools()) {
                    let pool = self.read(pool)?;
                    self.result(&Ty::Vector(Box::new(element.clone())), pool, results)?;
                }
            }
            (Ty::Scalar(_) | Ty::Array { .. } | Ty::Vector(_), _) => {
                self.require_layout(ty)?;
                let zero = self.zero_of(ty);
                self.result(ty, zero, results)?;
            }
            (Ty::List(..), value) if lies_in_memory(ty, Access::Owned) => {
                self.require_layout(ty)?;
                let array = self.builder.value(Op::Allocate, &[], ty.array(0).into());
                self.write(
                    &Place::Memory(Memory::element(array, Rc::new(ty.clone()), Vec::new())),
                    value,
                )?;
                results.push(array);
            }
            (_, value) => {
                for (number, part) in parts_of(ty).expect("an aggregate").1.into_iter().enumerate()
                {
                    let value = if value == Val::Absent {
                        Val::Absent
                    } else {
                        self.read_part(&Place::Value(value.clone()), number)?
                    };
                    self.result(part, value, results)?;
                }
            }
        }
        Ok(())
    }
}

/// Whether a value crosses as a rank-0 array, and not part by part.
pub fn lies_in_memory(ty: &Ty, access: Access) -> bool {
    match ty {
        Ty::List(..) => ty.is_plain() && (access != Access::Owned || !ty.is_small()),
        // The fixed-size arrays in a borrowed enum must lie as those in its shadow do.
        Ty::Enum(each) if access == Access::Shared => {
            each.tag.is_some()
                && ty.is_plain()
                && ty.any(&|part| matches!(part, Ty::List(..)) && part.has_floats())
        }
        Ty::Enum(_) => ty.is_plain() && access == Access::Mutable,
        _ => false,
    }
}
