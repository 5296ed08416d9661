//! `Value` for the types of the crates that have mirrors here.

/// Makes another crate's struct a `Value`, from the names, the types and the offsets of its parts. They must be all that
/// it has, but for padding. `$build` makes one from its parts.
macro_rules! mirrored_value {
    (
        [$($generics:tt)*] $real:ty $(where [$($bounds:tt)*])?, $adt:expr,
        { $($field:ident: $ty:ty = $offset:expr),* } => $build:expr
    ) => {
        const _: () = {
            use forall_lower::{Access, Literal, Ty};
            use $crate::value::{Arguments, Container, Contents, Decoder, Findings, gather_field, spread_field};
            use $crate::{Value, ZerosLike};

            /// The numbers of the parts.
            #[allow(non_camel_case_types)]
            enum Part { $($field),* }

            // SAFETY: each part lies at its offset.
            unsafe impl<$($generics)*> Value for $real where $($ty: Value,)* $($($bounds)*)? {
                const CONTENTS: Contents = Contents::NOTHING $(.and(<$ty>::CONTENTS))*;

                fn ty() -> Ty {
                    Ty::of_fields(Some($adt), size_of::<Self>(), vec![$(($offset, <$ty>::ty())),*])
                }

                #[inline]
                unsafe fn pass(this: *mut Self, access: Access, arguments: &mut Arguments) {
                    // SAFETY: what holds for the whole holds for its parts.
                    unsafe { $(<$ty>::pass(this.byte_add($offset).cast(), access, arguments);)* }
                }

                #[inline]
                unsafe fn decode(decoder: &mut Decoder) -> Self {
                    // SAFETY: its words are those of its parts.
                    $(let $field = unsafe { <$ty>::decode(decoder) };)*
                    $build
                }

                #[inline]
                fn literal(&self) -> Literal {
                    // SAFETY: the part lies there.
                    Literal::Parts(vec![$(unsafe { $crate::value::mirrored::part::<$ty, _>(self, $offset) }.literal()),*])
                }

                #[inline]
                fn add_containers(found: &mut Vec<Container>) {
                    $(<$ty>::add_containers(found);)*
                }

                #[inline]
                unsafe fn spread(&self, ty: &Ty, target: *mut u8, findings: &mut Findings) {
                    // SAFETY: the same contract, and the part lies there.
                    unsafe { $(spread_field($crate::value::mirrored::part::<$ty, _>(self, $offset), ty, Part::$field as usize, target, findings);)* }
                }

                #[inline]
                unsafe fn gather(ty: &Ty, source: *const u8) -> Self {
                    // SAFETY: the same contract.
                    $(let $field = unsafe { gather_field::<$ty>(ty, Part::$field as usize, source) };)*
                    $build
                }
            }

            impl<$($generics)*> ZerosLike for $real where $($ty: ZerosLike<Zeros = $ty>,)* $($($bounds)*)? {
                type Zeros = Self;

                #[inline]
                fn zeros_like(&self) -> Self {
                    // SAFETY: the part lies there.
                    $(let $field = unsafe { $crate::value::mirrored::part::<$ty, _>(self, $offset) }.zeros_like();)*
                    $build
                }
            }
        };
    };
}

/// The `Adt` of a real type with its own names, which has the mirrors of `$mirror`. With `if`, it has them only on that condition.
macro_rules! mirrored_adt {
    ($name:expr, $fields:expr, $mirror:ty $(, if $condition:expr)?) => {{
        use forall_lower::{Adt, Impls, Variant};

        const ADT: Adt = Adt {
            name: $name,
            impls: <$mirror as $crate::private::Declared>::ADT.impls,
            is_u128: false,
            variants: &[Variant { name: $name, discriminant: 0, fields: &$fields }],
        };
        const OTHERS: Impls = Impls { origin: Some($name), is_mirror: false, clones_by_copy: false, ..ADT.impls };
        match true $(&& $condition)? {
            true => &ADT,
            false => &Adt { impls: OTHERS, ..ADT },
        }
    }};
}

pub(crate) use {mirrored_adt, mirrored_value};

/// # Safety
/// `whole` has a `Part` at this offset.
pub(crate) unsafe fn part<Part, Whole>(whole: &Whole, offset: usize) -> &Part {
    // SAFETY: the caller's promise.
    unsafe { &*std::ptr::from_ref(whole).byte_add(offset).cast() }
}

/// The mirrors compute with Rust's own operators, so they serve no other elements.
#[cfg(feature = "complex")]
pub(crate) fn is_number<T: crate::Value>() -> bool {
    matches!(T::ty(), forall_lower::Ty::Scalar(_))
}
