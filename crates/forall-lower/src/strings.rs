//! `String`, which is a struct of a vector of bytes, and `char`, which is one of its code.
//!
//! A `&String` that Rust has coerced stays one here, so a `&str` is either that or a [text](crate::text).

use forall_ir::{BinaryOp, CompareOp, Constant, Op, PlainFunction, Scalar, Shared, Type, Value};
use forall_tree::{Expr, InfoId};

use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Place, Val};
use crate::{Adt, Impls, Info, Ty, Variant, text};

pub static STRING: Adt = Adt {
    name: "String",
    impls: Impls::STD,
    is_u128: false,
    variants: &[Variant { name: "", discriminant: 0, fields: &[""] }],
};

pub static CHAR: Adt = Adt { name: "char", impls: Impls::STD, ..STRING };

impl Ty {
    pub fn char() -> Self {
        Self::record(Some(&CHAR), vec![Self::Scalar(Scalar::U32)])
    }

    pub fn is_char(&self) -> bool {
        self.adt() == Some(&CHAR)
    }

    pub fn string() -> Self {
        let bytes = Self::Vector(Box::new(Self::Scalar(Scalar::U8)));
        Self::Record { adt: Some(&STRING), bytes: size_of::<String>(), fields: vec![(0, bytes)] }
    }

    pub fn is_string(&self) -> bool {
        self.adt() == Some(&STRING)
    }
}

impl Lowerer<'_, '_> {
    pub fn is_string(&self, place: &Place) -> bool {
        matches!(self.aggregate(place), Some((Kind::Struct(adt), _)) if *adt == STRING)
    }

    /// `char::from_u32`
    pub fn checked_char(&mut self, code: Value) -> Val {
        let from_surrogates = self.builder.binary_with(BinaryOp::Sub, code, 0xD800);
        let is_surrogate = self.builder.compare_with(CompareOp::Le, from_surrogates, 0x7FF);
        let is_no_surrogate = self.builder.not(is_surrogate);
        let is_in_range =
            self.builder.compare_with(CompareOp::Le, code, u32::from(char::MAX).into());
        let is_valid = self.builder.and(is_no_surrogate, is_in_range);
        self.some_if(is_valid, Val::scalars(Kind::Struct(&CHAR), [code]))
    }

    /// A new `String` with the bytes of a text. Only the host has those, unless the text is a literal.
    pub fn string_of(&mut self, text: Val) -> Lowered {
        let (words, show) = (text.leaves().expect("a text"), self.session.library.show_text);
        let Some(constants) = words
            .iter()
            .map(|&word| self.builder.values.constant(word))
            .collect::<Option<Vec<_>>>()
        else {
            return self.rendered("the bytes of a `&str`", &words, show);
        };
        let bytes = show(&constants)
            .into_bytes()
            .into_iter()
            .map(|byte| Val::Scalar(self.builder.constant(Constant::of(Scalar::U8, byte.into()))));
        let (bytes, vector) = (bytes.collect(), Info::Type(Ty::string().children()[0].clone(), ""));
        Ok(Val::Group(Kind::Struct(&STRING), vec![self.listed_vector(bytes, &vector)?]))
    }

    /// The same for one that is only read, and so can be made outside the loops in which the text stays the same.
    pub fn lasting_string_of(&mut self, text: Val) -> Lowered {
        let words = text.leaves().expect("a text");
        if words.iter().any(|&word| self.builder.depth_of(word) > 0) {
            return self.string_of(text);
        }
        self.needs_its_caller = true;
        let (inner, loops) = (self.builder.suspend(0), std::mem::take(&mut self.loops));
        let string = self.string_of(text);
        self.loops = loops;
        self.builder.resume(inner);
        string
    }

    /// A plain call that makes a `String` of some scalars.
    fn rendered(
        &mut self,
        name: &str,
        shown: &[Value],
        render: fn(&[Constant]) -> String,
    ) -> Lowered {
        self.require_serial()?;
        let (scalars, keep) = (
            Vec::from_iter(shown.iter().map(|&value| self.scalar_of(value))),
            self.session.library.keep_text,
        );
        let function = forall_ir::interned(name);
        let run = move |mut words: &[u64], results: &mut [u64]| {
            let values =
                Vec::from_iter(scalars.iter().map(|&scalar| Constant::take(&mut words, scalar)));
            let text = crate::panics::located(function, || render(&values))?;
            let len = text.len() as u64;
            results.copy_from_slice(&[0, keep(text) as u64, len]);
            Ok(())
        };
        let call = PlainFunction { name: name.to_owned(), borrows: Vec::new(), run: Box::new(run) };
        let results = self.builder.emit(
            Op::Plain(Shared::new(call)),
            shown,
            &[Scalar::F32.into(), Type::INDEX, Type::INDEX],
        );
        self.fetch_containers(
            name,
            &Ty::string(),
            Val::Group(Kind::Struct(&STRING), vec![Val::scalars(Kind::Tuple, results)]),
        )
    }

    /// `format!`
    pub fn formatted(&mut self, format: InfoId, args: &'static [Expr]) -> Lowered {
        let shown = self
            .exprs(args)
            .and_then(|values| self.host_arguments(values, "`format!` in a kernel"))?;
        let &Info::Format(render) = self.info(format) else {
            unreachable!("the macro records a format here");
        };
        self.rendered("format!", &shown, render)
    }

    /// `None` if there is no such built-in for a `String` or a `str`.
    pub fn string_method(
        &mut self,
        name: &str,
        receiver: &Place,
        detail: &Info,
    ) -> Lowered<Option<Val>> {
        let place = self.autoderef(receiver.clone())?;
        let is_copy = ["to_string", "to_owned"].contains(&name)
            || ["into", "from"].contains(&name)
                && matches!(detail, Info::Type(ty, _) if ty.is_string());
        let string = match (self.aggregate(&place), name) {
            _ if self.is_string(&place) && is_copy => {
                return self.read(&place).and_then(|string| self.cloned(string)).map(Some);
            }
            _ if self.is_string(&place) => place,
            (Some((Kind::Text, _)), _) if is_copy => {
                return self.read(&place).and_then(|text| self.string_of(text)).map(Some);
            }
            (Some((Kind::Text, _)), "len" | "is_empty") => {
                let len = self.read_part(&place, text::LEN).and_then(|len| self.as_scalar(len))?;
                return Ok(Some(Val::Scalar(if name == "len" {
                    len
                } else {
                    self.builder.compare_with(CompareOp::Eq, len, 0)
                })));
            }
            (Some((Kind::Text, _)), "as_bytes" | "bytes" | "chars" | "char_indices") => {
                Place::Value(self.read(&place).and_then(|text| self.lasting_string_of(text))?)
            }
            _ => return Ok(None),
        };
        let bytes = self.part(string.clone(), 0)?;
        match name {
            "as_str" => Ok(Some(Val::reference(string, false))),
            "as_bytes" => Ok(Some(Val::reference(bytes, false))),
            "bytes" => self
                .iterator(Val::reference(bytes, false))
                .map(|bytes| Some(crate::iterators::Iter::Copied(bytes, false).into_val())),
            "chars" | "char_indices" => self.library_method("str", name, &bytes, &[]),
            "len" | "is_empty" => self.apply(
                forall_tree::Builtin::named(name).expect("it is a built-in"),
                bytes,
                Vec::new(),
                detail,
            ),
            _ => Ok(None),
        }
    }
}
