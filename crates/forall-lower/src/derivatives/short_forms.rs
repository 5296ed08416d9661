//! `grad`, `jacobian` and `hessian` of a kernel or a closure, with respect to its first argument.

use forall_ir::{BinaryOp, InnerKind, Value};

use super::Argument;
use crate::builtins::{owner_and_name, without_generics};
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Memory, Place, Val};
use crate::{Info, Kernel, Ty};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ShortForm {
    Grad,
    Jacobian,
    Hessian,
}

/// The path of the functions that take closures.
const OF_CLOSURES: &str = "forall::diff::short_forms::";

fn float_count(ty: &Ty) -> usize {
    ty.fields()
        .iter()
        .filter(|field| field.scalar.is_float())
        .map(|field| field.offsets().len())
        .sum()
}

/// What a list has, however deeply it is nested.
fn innermost(ty: &Ty) -> &Ty {
    if let Ty::List(element, _) = ty { innermost(element) } else { ty }
}

impl Lowerer<'_, '_> {
    /// `None` if the function with this path only has the name of a short form.
    pub fn short_form_call(
        &mut self,
        path: &str,
        owner: Option<Kernel>,
        args: &[Val],
        result: &Info,
    ) -> Lowered<Option<Val>> {
        let form = match &*without_generics(&path[owner_and_name(path).1..]) {
            "grad" => ShortForm::Grad,
            "jacobian" => ShortForm::Jacobian,
            "hessian" => ShortForm::Hessian,
            _ => return Ok(None),
        };
        let result = if let Info::Type(ty, _) = result { Some(ty) } else { None };
        match owner {
            Some(kernel) => self.short_form_of_kernel(form, kernel, args, result).map(Some),
            None if path.starts_with(OF_CLOSURES) => {
                self.short_form(form, &args[0], &args[1..], result).map(Some)
            }
            None => Ok(None),
        }
    }

    pub fn short_form_of_kernel(
        &mut self,
        form: ShortForm,
        kernel: Kernel,
        args: &[Val],
        result: Option<&Ty>,
    ) -> Lowered {
        let callee = self.native(move |this, args| this.call_kernel(kernel, args));
        self.short_form(form, &callee, args, result)
    }

    fn short_form(
        &mut self,
        form: ShortForm,
        callee: &Val,
        args: &[Val],
        result: Option<&Ty>,
    ) -> Lowered {
        let point = self.autoderef(Place::Value(args[0].clone()))?;
        let shadow = self.own_copy(&point)?;
        let mut args: Vec<Argument> = args.iter().map(|arg| (arg.clone(), None)).collect();
        args[0].1 = Some(Val::reference(shadow.clone(), true));
        if let Val::Ref { mutable, .. } = &mut args[0].0 {
            *mutable = false;
        }
        if form == ShortForm::Grad {
            self.clear_all(&shadow)?;
            self.derivative(InnerKind::Grad, callee, &args)?;
            return self.read(&shadow);
        }
        let point = self.read(&shadow)?.plain_type(&self.builder.values);
        let Some((result, point)) = result.zip(point) else {
            return self.refuse("a Jacobian or a Hessian needs an argument of a fixed size, and a type that is known to be a `Value`");
        };
        let float = result.fields().into_iter().find(|field| field.scalar.is_float());
        let Some(float) = float.filter(|_| float_count(result) > 0) else {
            return Ok(self.zero_of(result));
        };
        let entries = Ty::List(Ty::Scalar(float.scalar).into(), float_count(result));
        let table = self.local("", entries, self.builder.depth())?;
        let columns = self.builder.index(float_count(&point));
        self.count_up(columns, false, &mut |this, column| {
            this.set_unit_vector(&shadow, column)?;
            let slopes = match form {
                ShortForm::Jacobian => this
                    .derivative(InnerKind::Jvp, callee, &args)
                    .and_then(|both| this.read_part(&Place::Value(both), 1)),
                _ => {
                    this.derivative(InnerKind::Hvp, callee, &args).and_then(|_| this.read(&shadow))
                }
            }?;
            this.store_column(&table, [column, columns], slopes)
        })?;
        let zeros = self.zero_of(result);
        let matrix = self.variable("a Jacobian", zeros)?;
        self.renumber_floats(&matrix, &mut |this, old, number| {
            let entry = this.builder.load(table.array, 0, &[number]);
            this.builder.cast(entry, this.scalar_of(old))
        })?;
        self.read(&matrix)
    }

    /// A list has a row for each item. Any other result is a vector, and its slopes are a column of a matrix that lies by columns.
    fn store_column(
        &mut self,
        table: &Memory,
        [column, columns]: [Value; 2],
        slopes: Val,
    ) -> Lowered<()> {
        let ty = slopes.plain_type(&self.builder.values).expect("it has a fixed size");
        let height = self.builder.index(float_count(innermost(&ty)).max(1));
        let slopes = self.variable("", slopes)?;
        let scalar = table.ty.fields()[0].scalar;
        self.renumber_floats(&slopes, &mut |this, slope, number| {
            let builder = &mut this.builder;
            let [block, row] =
                [BinaryOp::Div, BinaryOp::Rem].map(|op| builder.binary(op, number, height));
            let earlier = builder.mul(block, columns);
            let earlier = builder.add(earlier, column);
            let start = builder.mul(earlier, height);
            let (position, entry) = (builder.add(start, row), builder.cast(slope, scalar));
            builder.store(table.array, 0, &[position], entry);
            slope
        })
        .map(drop)
    }

    /// Sets all numbers to zero, as `zeros_like` does.
    fn clear_all(&mut self, place: &Place) -> Lowered<()> {
        let value = self.read(place)?;
        if let Val::Array(handle) = &value {
            let elements = Place::Value(Val::Slice(self.flattened(handle)));
            return self.clear_all(&elements);
        }
        self.refuse_floats_in_enums(&value)?;
        match (value, self.aggregate(place)) {
            (Val::Scalar(number), _) => {
                let zero = self.builder.number_like(number, 0);
                self.write(place, Val::Scalar(zero))
            }
            (Val::Group(Kind::Struct(_) | Kind::Tuple | Kind::List, _), Some((_, len))) => (0..len)
                .try_for_each(|number| {
                    self.part(place.clone(), number).and_then(|part| self.clear_all(&part))
                }),
            (Val::Slice(_) | Val::Stored(_), _) => {
                let place = self.settled(place.clone())?;
                let len = self.sequence_len(&place).expect("a sequence");
                self.write_each(&place, len, &mut |this, index| {
                    this.item(place.clone(), index).and_then(|item| this.clear_all(&item))
                })
            }
            (Val::Ref { .. }, _) => self.refuse(
                "a gradient cannot be taken with respect to a value that holds a reference",
            ),
            _ => Ok(()),
        }
    }
}
