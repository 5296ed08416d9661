//! `Option` and `Result`.

use forall_ir::{Constant, Message};

use super::Builtin;
use crate::impls::{Insight, Trait};
use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Kind, Place, Val};
use crate::{Adt, Info, OPTION, RESULT, text};

impl Lowerer<'_, '_> {
    pub(super) fn option_method(
        &mut self,
        builtin: Builtin,
        adt: &'static Adt,
        place: &Place,
        args: Vec<Val>,
        detail: &Info,
    ) -> Lowered<Option<Val>> {
        use Builtin as B;
        let is_option = *adt == OPTION;
        let (success, failure) = if is_option { (1, 0) } else { (0, 1) };
        let holds = self.is_variant(place, success)?;
        let is_known = match builtin {
            B::is_some | B::is_none if !is_option => false,
            B::is_ok | B::is_err if is_option => false,
            B::is_some | B::is_ok => return Ok(Some(Val::Scalar(holds))),
            B::is_none | B::is_err => return Ok(Some(Val::Scalar(self.builder.not(holds)))),
            B::take if is_option && args.is_empty() => {
                let (old, none) = (self.read(place)?, self.none());
                return self.write(place, none).map(|()| Some(old));
            }
            B::flatten if is_option => {
                return self
                    .read(place)
                    .and_then(|outer| self.if_some(outer, |_, inner| Ok(inner)))
                    .map(Some);
            }
            B::unwrap_or_default => Self::knows_default(detail),
            B::copied | B::cloned => self.can_copy_payload(place, success, builtin == B::cloned)?,
            B::unwrap | B::expect | B::unwrap_or | B::unwrap_or_else | B::or | B::or_else => true,
            B::map | B::map_or | B::map_or_else | B::and_then | B::as_ref | B::as_mut => true,
            B::is_some_and | B::is_none_or | B::ok_or | B::ok_or_else | B::filter => is_option,
            B::is_ok_and | B::ok | B::err | B::map_err => !is_option,
            _ => false,
        };
        if !is_known {
            return Ok(None);
        }
        let arm = |this: &mut Self, holds: bool| {
            let variant = if holds { success } else { failure };
            let fields = match builtin {
                _ if is_option && !holds => Vec::new(),
                B::as_ref | B::as_mut => {
                    vec![Val::reference(this.payload(place, variant)?, builtin == B::as_mut)]
                }
                _ => vec![this.read_payload(place, variant)?],
            };
            if holds {
                this.on_success(builtin, adt, fields, &args)
            } else {
                this.on_failure(builtin, adt, fields, &args, detail)
            }
        };
        self.choose(holds, arm).map(Some)
    }

    /// Whether the payload is a reference, to something that needs no plain call to be cloned.
    fn can_copy_payload(&mut self, place: &Place, variant: usize, clones: bool) -> Lowered<bool> {
        let Val::Group(_, fields) = self.read_part(place, 1 + variant)? else {
            return Ok(true);
        };
        let is_reference = matches!(fields[0], Val::Ref { .. } | Val::Group(Kind::Text, _));
        Ok(is_reference
            && (!clones || self.referent_insight(&fields[0], Trait::Clone) != Insight::None))
    }

    fn on_success(
        &mut self,
        builtin: Builtin,
        adt: &'static Adt,
        mut fields: Vec<Val>,
        args: &[Val],
    ) -> Lowered {
        use Builtin as B;
        let value = fields[0].clone();
        match (builtin, args) {
            (
                B::unwrap | B::expect | B::unwrap_or | B::unwrap_or_else | B::unwrap_or_default,
                _,
            ) => return Ok(value),
            (
                B::map_or
                | B::map_or_else
                | B::and_then
                | B::is_some_and
                | B::is_none_or
                | B::is_ok_and,
                [.., function],
            ) => {
                return self.call(function, fields);
            }
            (B::ok, _) => return Ok(self.some(value)),
            (B::err, _) => return Ok(self.none()),
            (B::ok_or | B::ok_or_else, _) => return Ok(self.variant(&RESULT, None, 0, fields)),
            (B::filter, [function]) => {
                let is_kept = self
                    .call(function, vec![value.clone().borrowed()])
                    .and_then(|is_kept| self.as_scalar(is_kept))?;
                return Ok(self.some_if(is_kept, value));
            }
            (B::map, [function]) => fields = vec![self.call(function, fields)?],
            (B::copied | B::cloned, _) => fields = vec![self.copied(value, builtin == B::cloned)?],
            _ => {}
        }
        Ok(self.variant(adt, None, usize::from(*adt == OPTION), fields))
    }

    /// `fields` has a `Result`'s error.
    fn on_failure(
        &mut self,
        builtin: Builtin,
        adt: &'static Adt,
        mut fields: Vec<Val>,
        args: &[Val],
        detail: &Info,
    ) -> Lowered {
        use Builtin as B;
        match (builtin, args, detail) {
            (B::unwrap | B::expect, ..) => return self.unwrap_failed(fields, args, detail),
            (B::unwrap_or | B::map_or | B::or, [default, ..], _) => return Ok(default.clone()),
            (B::unwrap_or_else | B::map_or_else | B::or_else, [function, ..], _) => {
                return self.call(function, fields);
            }
            (B::unwrap_or_default, ..) => return self.default_value(detail),
            (B::is_some_and | B::is_ok_and | B::is_none_or, ..) => {
                return Ok(Val::Scalar(self.builder.constant(builtin == B::is_none_or)));
            }
            (B::ok, ..) => return Ok(self.none()),
            (B::err, ..) => return Ok(self.variant(&OPTION, None, 1, fields)),
            (B::ok_or, [error], _) => {
                return Ok(self.variant(&RESULT, None, 1, vec![error.clone()]));
            }
            (B::ok_or_else, [function], _) => {
                return self
                    .call(function, fields)
                    .map(|error| self.variant(&RESULT, None, 1, vec![error]));
            }
            (B::map_err, [function], _) => fields = vec![self.call(function, fields)?],
            _ => {}
        }
        Ok(self.variant(adt, None, usize::from(*adt == RESULT), fields))
    }

    fn unwrap_failed(&mut self, error: Vec<Val>, expectation: &[Val], detail: &Info) -> Lowered {
        let show_error = match (&error[..], detail) {
            ([], _) => None,
            (_, &Info::Format(render)) => Some(render),
            _ => {
                return self
                    .refuse("a kernel can unwrap a `Result` only if its error derives `Value`");
            }
        };
        let has_text = !expectation.is_empty();
        let shown = self.host_arguments([expectation, &error].concat(), "an error in a kernel")?;
        let show_text = self.session.library.show_text;
        let render = move |values: &[Constant]| {
            let (text, error) = values.split_at(if has_text { text::WORDS } else { 0 });
            let heading = has_text.then(|| show_text(text));
            let heading = heading.as_deref();
            match show_error {
                Some(render) => format!(
                    "{}: {}",
                    heading.unwrap_or("called `Result::unwrap()` on an `Err` value"),
                    render(error)
                ),
                None => heading.unwrap_or("called `Option::unwrap()` on a `None` value").to_owned(),
            }
        };
        self.fail(Message::new("unwrap", render), &shown)
    }
}
