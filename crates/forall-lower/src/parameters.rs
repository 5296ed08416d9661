//! Describes the parameters that `entry` makes of an argument.

use forall_ir::{Access, Parameter, Scalar};

use crate::{Ty, lies_in_memory, parts_of};

/// How Rust would reach each part of an aggregate, or else what tells them apart.
fn part_names(ty: &Ty, count: usize) -> impl Iterator<Item = String> {
    (0..count).map(move |k| match (ty, ty.adt()) {
        (Ty::List(..), _) => format!("[{k}]"),
        (Ty::Enum(_), Some(adt)) => {
            k.checked_sub(1).map_or(".variant".to_owned(), |k| format!(".{}", adt.variants[k].name))
        }
        (_, Some(adt)) => adt.path_to("", k),
        (Ty::Range(_), _) => [".start", ".end"][k].to_owned(),
        (Ty::Text, _) => [".digest[0]", ".digest[1]", ".len", ".address"][k].to_owned(),
        (&Ty::Domain(rank), _) => format!(".{}[{}]", ["start", "shape"][k / rank], k % rank),
        _ => format!(".{k}"),
    })
}

/// In the order of `Ty::fields`.
fn field_paths(ty: &Ty) -> Vec<String> {
    match (ty, parts_of(ty)) {
        (Ty::List(element, _), _) => {
            field_paths(element).into_iter().map(|path| format!("[]{path}")).collect()
        }
        (_, Some((_, parts))) => {
            let paths = |(name, part): (String, &Ty)| {
                field_paths(part).into_iter().map(move |path| format!("{name}{path}"))
            };
            part_names(ty, parts.len()).zip(parts).flat_map(paths).collect()
        }
        (_, None) => vec![String::new()],
    }
}

/// `whole` has what holds for all of `ty`.
pub fn describe(ty: &Ty, access: Access, whole: Parameter) -> Vec<Parameter> {
    let is_returned = access == Access::Mutable;
    let array = |element: &Ty| {
        vec![Parameter {
            fields: field_paths(&element.shallow()),
            is_fixed: false,
            is_returned,
            ..whole.clone()
        }]
    };
    match ty {
        // Only the floats of a shadow count.
        Ty::Scalar(scalar) => vec![Parameter {
            is_fixed: whole.is_fixed || !scalar.is_float(),
            is_returned: is_returned && (scalar.is_float() || !whole.is_shadow),
            ..whole
        }],
        // Its bits are an integer, but it is a float.
        _ if ty.adt().is_some_and(|adt| adt.half_format().is_some()) => {
            vec![Parameter { is_returned, ..whole }]
        }
        Ty::Vector(element) | Ty::Slice(element) => {
            let named = |suffix: &str| Parameter {
                name: format!("{}{suffix}", whole.name),
                ..whole.clone()
            };
            let len = describe(&Ty::Scalar(Scalar::U64), access, named(".len()"));
            let pool = |(number, element): (usize, &Ty)| {
                describe(
                    &Ty::Vector(Box::new(element.clone())),
                    access,
                    named(&format!(".pool{number}")),
                )
            };
            let len = len.into_iter().filter(|_| matches!(ty, Ty::Vector(_)));
            array(element)
                .into_iter()
                .chain(len)
                .chain(element.pools().into_iter().enumerate().flat_map(pool))
                .collect()
        }
        Ty::Array { element, .. } => array(element),
        _ if lies_in_memory(ty, access) => array(ty),
        Ty::Ref { target, mutable } => describe(target, access.through(*mutable), whole),
        _ => {
            let parts = parts_of(ty).expect("an aggregate").1;
            let is_enum = matches!(ty, Ty::Enum(_));
            let part = |(k, (name, part)): (usize, (String, &Ty))| {
                let access = if ty.fixes_part(k) { Access::Shared } else { access };
                describe(
                    part,
                    access,
                    Parameter {
                        name: format!("{}{name}", whole.name),
                        is_fixed: whole.is_fixed || is_enum,
                        ..whole.clone()
                    },
                )
            };
            part_names(ty, parts.len()).zip(parts).enumerate().flat_map(part).collect()
        }
    }
}
