//! The calling convention of an exported module, and the header comments that document it.
//!
//! `@main` takes a tensor for each field of each array, and for each scalar that is not fixed at
//! export. It returns the function's results, then the parameters that the function may change, and
//! last a status, which is 0 or the number of the check that failed.

use std::fmt::Write;

use forall_ir::passes::{expand_halves, expand_wraps, scale_products};
use forall_ir::{ArrayType, Constant, Fault, Function, Parameter, Type};
use forall_runtime::{ArrayWords, take_scalar};

use crate::hlo::{Hlo, Tensor, TensorType, declarations, list, types};
use crate::raise::{Cell, Datum, Findings, Handle, Origin, Raised, Raiser, Stop, Val, inner_shape};

#[derive(Clone, Copy)]
pub struct Export<'a> {
    /// A prepared function, without the math functions for which `needs_library` holds.
    pub function: &'a Function,
    /// One for each parameter of the function. The function may have one more, the seed of a
    /// gradient.
    pub parameters: &'a [Parameter],
    /// The arguments of a call, as the words of its frame. Only the shapes and the fixed scalars
    /// are used.
    pub words: &'a [u64],
}

pub fn export(export: &Export) -> Result<String, Fault> {
    let function = &expand_halves(expand_wraps(scale_products(export.function)), &[]);
    let export = &Export { function, ..*export };
    let mut findings = Findings::default();
    loop {
        let hlo = Hlo::default();
        let mut module = Module {
            raiser: Raiser::new(&hlo, export.function, findings),
            export,
            header: String::new(),
        };
        match module.build() {
            Ok(text) => return Ok(text),
            Err(Stop::Refused(fault)) => return Err(*fault),
            Err(_) => findings = module.raiser.findings,
        }
    }
}

struct Module<'a> {
    raiser: Raiser<'a>,
    export: &'a Export<'a>,
    header: String,
}

impl<'a> Module<'a> {
    fn comment(&mut self, text: std::fmt::Arguments) {
        writeln!(self.header, "// {text}").expect("a string takes any text");
    }

    /// Appends `tensors` to `@main`'s arguments or results, and describes each in the header.
    fn list(
        &mut self,
        (kind, all): (&str, &mut Vec<Tensor<'a>>),
        tensors: Vec<Tensor<'a>>,
        name: impl Fn(usize) -> String,
    ) {
        for (field, tensor) in tensors.into_iter().enumerate() {
            self.comment(format_args!("{kind} {}: {} {}", all.len(), tensor.ty(), name(field)));
            all.push(tensor);
        }
    }

    fn arguments(&mut self) -> Raised<Vec<Tensor<'a>>> {
        let Export { function, parameters, mut words } = *self.export;
        let hlo = self.raiser.hlo;
        let mut all = Vec::new();
        for (k, (&param, parameter)) in function.body.params.iter().zip(parameters).enumerate() {
            let (datum, tensors): (Datum, _) = match function.values.ty(param) {
                Type::Array(ty) => {
                    let ArrayWords { starts, extents, .. } = ArrayWords::take(&mut words, ty.rank);
                    if starts.iter().any(|&start| start > 0) && !parameter.is_shadow {
                        self.comment(format_args!(
                            "fixed: `{}` starts at {starts:?}",
                            parameter.name
                        ));
                    }
                    let field = |field: usize| {
                        hlo.fresh(TensorType {
                            scalar: ty.fields[field].scalar,
                            shape: [extents, &inner_shape(ty, field)].concat(),
                        })
                    };
                    let tensors: Vec<Tensor> = (0..ty.fields.len()).map(field).collect();
                    let [starts, extents] = [starts, extents]
                        .map(|words| words.iter().copied().map(Val::index).collect());
                    let array =
                        self.raiser.new_array(Origin::Param(k), None, ty, starts, extents)?;
                    self.raiser.fill(&array, tensors.clone());
                    (array, tensors)
                }
                _ => match take_scalar(&mut words, function.values.scalar(param)) {
                    value if parameter.is_fixed => {
                        if !parameter.is_shadow {
                            self.comment(format_args!("fixed: `{}` = {value}", parameter.name));
                        }
                        (Val::Known(value).into(), Vec::new())
                    }
                    value => {
                        let tensor =
                            hlo.fresh(TensorType { scalar: value.scalar(), shape: Vec::new() });
                        (Val::Varying(tensor, 0).into(), vec![tensor])
                    }
                },
            };
            self.list(("argument", &mut all), tensors, |field| parameter.label(field));
            self.raiser.cells.insert(Cell::Published(k), datum.clone());
            self.raiser.bind(&[param], [datum]);
        }
        self.raiser.require_narrow().map(|()| all)
    }

    fn tensors(&self, datum: &Datum<'a>, ty: &Type) -> Raised<Vec<Tensor<'a>>> {
        let Some(ty) = ty.array() else {
            let value = datum.parts[0].clone();
            self.raiser
                .hlo
                .is_too_wide
                .set(ty.scalar() != Some(value.scalar()) || self.raiser.hlo.is_too_wide.get());
            return Ok(vec![self.raiser.tensor(&value, 0)]);
        };
        let Some(extents) =
            Handle::of(datum).extents.iter().map(Val::number).collect::<Option<Vec<u64>>>()
        else {
            return self.raiser.refuse("a result whose shape is not known at export");
        };
        let nothing = |ty: &ArrayType, field: usize| {
            self.raiser.hlo.splat(
                Constant::of(ty.fields[field].scalar, 0),
                &[&extents[..], &inner_shape(ty, field)].concat(),
            )
        };
        Ok(match datum.pool {
            Some(_) => self.raiser.contents(datum, &extents),
            None => (0..ty.fields.len()).map(|field| nothing(ty, field)).collect(),
        })
    }

    fn results(&mut self, yields: Option<Vec<Datum<'a>>>) -> Raised<Vec<Tensor<'a>>> {
        let Export { function, parameters, .. } = *self.export;
        let mut all = Vec::new();
        for (k, ty) in function.values.types(&function.body.yields).iter().enumerate() {
            let tensors = self.tensors(
                &yields.as_ref().map_or_else(|| self.raiser.zero(ty), |yields| yields[k].clone()),
                ty,
            )?;
            self.list(("result", &mut all), tensors, |_| "returned".to_owned());
        }
        for (k, parameter) in parameters.iter().enumerate().filter(|each| each.1.is_returned) {
            let tensors = self.tensors(
                &self.raiser.cells[&Cell::Published(k)],
                function.values.ty(function.body.params[k]),
            )?;
            self.list(("result", &mut all), tensors, |field| parameter.label(field));
        }
        let status = self.raiser.tensor(&self.raiser.get(Cell::Status), 0);
        self.list(("result", &mut all), vec![status], |_| {
            "status: 0, or the number of a site that has failed".to_owned()
        });
        self.raiser.require_narrow().map(|()| all)
    }

    fn build(&mut self) -> Raised<String> {
        let function = self.export.function;
        let hlo = self.raiser.hlo;
        hlo.open();
        self.raiser.prepare_pools();
        self.raiser.prepare_stacks();
        let arguments = self.arguments()?;
        let seed = function.body.params.get(self.export.parameters.len()).map(|&param| {
            let seed =
                hlo.fresh(TensorType { scalar: function.values.scalar(param), shape: Vec::new() });
            self.raiser.bind(&[param], [Val::Varying(seed, 0)]);
            seed
        });
        let yields = self.raiser.region(&function.body)?;
        self.raiser.loc = function.loc.clone();
        let results = self.results(yields)?;
        for (k, site) in self.raiser.sites.clone().into_iter().enumerate() {
            let callers: String =
                site.loc.chain().skip(1).map(|call| format!(", called from {call}")).collect();
            // Quote the message, so that a line break in it cannot end the comment.
            self.comment(format_args!(
                "site {}: {:?} at {:?}",
                k + 1,
                site.message,
                format!("{}{callers}", site.loc)
            ));
        }

        let define = |name: &str, arguments: &[Tensor], body: String| {
            format!(
                "func.func public @{name}({}) -> ({}) {{\n{body}}}\n",
                declarations(arguments),
                types(&results)
            )
        };
        let body = hlo.close("func.return", &results);
        let functions = match seed {
            None => define("main", &arguments, body),
            Some(seed) => {
                self.comment(format_args!(
                    "@seeded takes the seed of the result as a last argument. @main gives it 1"
                ));
                hlo.open();
                let passed =
                    [&arguments[..], &[hlo.splat(Constant::of(seed.scalar(), 1), &[])]].concat();
                let passed_back: Vec<Tensor> =
                    results.iter().map(|result| hlo.fresh(result.ty())).collect();
                hlo.append(
                    &passed_back,
                    format!(
                        "func.call @seeded({}) : ({}) -> ({})",
                        list(&passed),
                        types(&passed),
                        types(&results)
                    ),
                );
                define("main", &arguments, hlo.close("func.return", &passed_back))
                    + &define("seeded", &[&arguments[..], &[seed]].concat(), body)
            }
        };
        Ok(format!("{}module {{\n{functions}}}\n", self.header))
    }
}
