//! Groups the built-in methods by the types that have them.
//!
//! A name alone proves nothing, since any trait may have a method `sqrt`. The macro asks rustc
//! whether the receiver's type belongs to the name's family, and `forall`'s `families` has the answers.

use crate::Builtin;

/// Built-in methods that the same types have, and that take `self` in the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// Of the floats, and of `num_traits::Float`.
    Float,
    /// Of the floats, but of no trait.
    FloatOnly,
    /// The same, but it takes `&self`.
    TotalCmp,
    /// `to_f32` and the like, which only a bound provides.
    ToPrimitive,
    /// `as_`.
    AsPrimitive,
    /// `is_zero`.
    Zero,
    /// Of the integers, and of `num_traits::PrimInt`, which takes them by reference.
    Checked,
    /// `abs` and `signum`.
    Sign,
    /// Of floats and integers, but of no trait.
    Number,
    /// Of the integers, and of `num_traits::PrimInt`.
    Bits,
    /// Of the integers, but of no trait.
    IntegerOnly,
    /// `then` and `then_some`, the first also of `Ordering`.
    Bool,
    Ordering,
    /// `min`, `max` and `clamp` of two values or three.
    Extreme,
    Cmp,
    PartialCmp,
    Clone,
    /// `into` and `try_into`, which every type has.
    Conversion,

    /// Of `Option` or `Result`: by value, by reference and by mutable reference.
    Optional,
    OptionalRef,
    OptionalMut,
    /// `map`, of those two, of fixed-size arrays and of iterators.
    Map,
    /// `filter`, `flatten`, `copied`, `cloned`, `zip` and `unzip`, of those two and of iterators.
    Filter,

    Len,
    IsEmpty,
    Contains,
    AsSlice,
    AsMutSlice,
    Slice,
    /// `reverse` is also of `Ordering`.
    SliceMut,
    /// Those of `Vec` that take `&mut self`.
    Resize,
    /// `last` and `is_sorted…`, of slices and of iterators.
    Last,
    IntoIter,
    Iterator,
    IteratorMut,

    Array,
    Domain,
    /// `shape`, of both.
    Shape,
}

impl Family {
    /// Whether every iterator has these methods.
    pub fn has_iterators(self) -> bool {
        matches!(
            self,
            Self::Iterator
                | Self::IteratorMut
                | Self::Map
                | Self::Filter
                | Self::Last
                | Self::IntoIter
        )
    }

    /// For a method call with this many arguments after the receiver. It is `None` also for the
    /// methods of forall's own traits, which are found as marked ones are.
    pub fn of(name: &str, arguments: usize) -> Option<Self> {
        use Builtin as B;
        let builtin = Builtin::named(name)?;
        let is_among = |names: &str| names.split_whitespace().any(|each| each == name);
        Some(match builtin {
            B::min | B::max if arguments == 0 => Self::Iterator,
            B::min | B::max | B::clamp => Self::Extreme,
            B::abs | B::signum => Self::Sign,
            B::round_ties_even | B::to_bits => Self::FloatOnly,
            B::total_cmp => Self::TotalCmp,
            _ if builtin.casts() && name.starts_with("to_") => Self::ToPrimitive,
            B::as_ => Self::AsPrimitive,
            B::is_zero => Self::Zero,
            B::checked_add | B::checked_sub | B::checked_mul | B::checked_div => Self::Checked,
            B::saturating_add | B::saturating_sub => Self::Bits,
            B::then_with | B::is_eq | B::is_ne | B::is_lt | B::is_le | B::is_gt | B::is_ge => {
                Self::Ordering
            }
            B::take if arguments == 0 => Self::OptionalMut,
            B::div_euclid | B::rem_euclid | B::midpoint => Self::Number,
            B::then | B::then_some => Self::Bool,
            B::cmp => Self::Cmp,
            B::partial_cmp => Self::PartialCmp,
            B::clone => Self::Clone,
            B::into | B::try_into => Self::Conversion,
            B::is_some | B::is_none | B::is_ok | B::is_err | B::as_ref => Self::OptionalRef,
            B::as_mut | B::replace | B::get_or_insert | B::get_or_insert_with => Self::OptionalMut,
            B::zip | B::unzip => Self::Filter,
            B::is_sorted | B::is_sorted_by | B::is_sorted_by_key => Self::Last,
            B::map => Self::Map,
            B::filter | B::copied | B::cloned | B::flatten => Self::Filter,
            B::len => Self::Len,
            B::is_empty => Self::IsEmpty,
            B::contains => Self::Contains,
            B::as_slice => Self::AsSlice,
            B::as_mut_slice => Self::AsMutSlice,
            B::last => Self::Last,
            B::into_iter => Self::IntoIter,
            B::domain | B::zeros_like => Self::Array,
            B::start | B::end | B::shrink | B::grow | B::wrap => Self::Domain,
            B::shape => Self::Shape,
            _ if builtin.advances() => Self::IteratorMut,
            _ if builtin.resizes() => Self::Resize,
            _ if builtin.sorts() => Self::SliceMut,
            _ if is_among(FLOAT) || builtin.is_math_of_std() => Self::Float,
            _ if is_among(BITS) => Self::Bits,
            _ if is_among(INTEGER_ONLY) || has_overflow_prefix(name) => Self::IntegerOnly,
            _ if is_among(OPTIONAL) => Self::Optional,
            _ if is_among(SLICE) && builtin.mutates() => Self::SliceMut,
            _ if is_among(SLICE) => Self::Slice,
            _ if is_among(ITERATOR) => Self::Iterator,
            _ => return None,
        })
    }
}

const FLOAT: &str =
    "sqrt recip floor ceil trunc round fract copysign mul_add powi to_degrees to_radians
    is_nan is_finite is_infinite is_normal is_sign_negative is_sign_positive log sin_cos";
const BITS: &str =
    "pow count_ones count_zeros leading_zeros leading_ones trailing_zeros trailing_ones
    rotate_left rotate_right swap_bytes reverse_bits";
const INTEGER_ONLY: &str =
    "div_ceil abs_diff unsigned_abs isqrt ilog2 is_positive is_negative cast_signed cast_unsigned
    is_power_of_two next_power_of_two is_multiple_of next_multiple_of";
const OPTIONAL: &str =
    "is_some_and is_none_or is_ok_and unwrap expect unwrap_or unwrap_or_else unwrap_or_default
    map_or map_or_else map_err and_then or or_else ok err ok_or ok_or_else and xor transpose";
const SLICE: &str =
    "iter iter_mut get get_mut first swap fill copy_from_slice split_at split_at_mut
    windows chunks chunks_mut chunks_exact chunks_exact_mut
    first_mut last_mut split_first split_first_mut split_last split_last_mut reverse to_vec concat fill_with
    partition_point binary_search binary_search_by binary_search_by_key
    copy_within clone_from_slice swap_with_slice starts_with ends_with chunk_by split";
const ITERATOR: &str = "rev enumerate skip take step_by zip chain filter_map flat_map take_while
    for_each fold count sum product reduce min_by max_by min_by_key max_by_key collect
    inspect map_while scan skip_while peekable partition rfold cycle";

fn has_overflow_prefix(name: &str) -> bool {
    ["wrapping_", "checked_", "saturating_", "overflowing_"]
        .iter()
        .any(|start| name.starts_with(start))
}

/// Whether some number may have a method of its own with this name, built in or not.
pub fn is_number_method(name: &str) -> bool {
    use Family as F;
    const OTHER_STARTS: &str = "abs_sub borrowing_ carrying_ classify eq_ignore_ escape_ascii ilog is_ascii
        is_subnormal next_ strict_ to_ascii_ to_be to_int_unchecked to_le to_ne unbounded_ unchecked_";
    matches!(
        Family::of(name, 1),
        Some(
            F::Float
                | F::FloatOnly
                | F::Sign
                | F::Number
                | F::Bits
                | F::IntegerOnly
                | F::Extreme
                | F::Bool
        )
    ) || has_overflow_prefix(name)
        || OTHER_STARTS.split_whitespace().any(|start| name.starts_with(start))
}
