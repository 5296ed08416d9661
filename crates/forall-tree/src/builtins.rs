//! The names of the built-in functions and methods.

macro_rules! builtins {
    ($($name:ident)*) => {
        /// Named as in Rust.
        #[allow(non_camel_case_types)]
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Builtin {
            $($name,)*
        }

        const NAMES: &[&str] = &[$(stringify!($name)),*];

        impl Builtin {
            pub fn named(name: &str) -> Option<Self> {
                NAMES.iter().position(|known| *known == name).map(|at| [$(Self::$name),*][at])
            }

            pub fn names() -> impl Iterator<Item = &'static str> {
                NAMES.iter().copied()
            }

            pub fn name(self) -> &'static str {
                NAMES[self as usize]
            }
        }
    };
}

macro_rules! with_math {
    ($($(#[$doc:meta])* $op:ident: $origin:ident $name:ident($($arg:ident),+) -> $result:ident in $file:ident $formulas:tt)*) => {
        builtins! {
            len shape domain min max abs sqrt clone swap replace is_empty zeros_like full as_slice as_mut_slice
            new start end shrink grow contains wrap clamp
            zero one default epsilon infinity neg_infinity nan neg_zero min_value max_value min_positive_value
            of from into exact try_from try_into cmp partial_cmp total_cmp then then_some
            recip floor ceil trunc round round_ties_even fract signum copysign mul_add powi to_bits from_bits to_degrees to_radians
            is_nan is_finite is_infinite is_normal is_sign_negative is_sign_positive
            log sin_cos $($name)*
            div_ceil div_euclid rem_euclid abs_diff unsigned_abs pow isqrt ilog2 midpoint is_positive is_negative cast_signed cast_unsigned
            is_power_of_two next_power_of_two is_multiple_of next_multiple_of
            count_ones count_zeros leading_zeros leading_ones trailing_zeros trailing_ones rotate_left rotate_right swap_bytes reverse_bits
            wrapping_add wrapping_sub wrapping_mul wrapping_div wrapping_rem wrapping_neg wrapping_abs wrapping_pow wrapping_shl wrapping_shr wrapping_add_signed
            checked_add checked_sub checked_mul checked_div checked_rem checked_neg checked_abs checked_pow checked_shl checked_shr checked_add_signed
            saturating_add saturating_sub saturating_mul saturating_div saturating_neg saturating_abs saturating_pow saturating_add_signed
            overflowing_add overflowing_sub overflowing_mul overflowing_div overflowing_rem overflowing_neg overflowing_abs overflowing_pow
            overflowing_shl overflowing_shr overflowing_add_signed
            fetch_add fetch_min fetch_max compare_exchange
            is_some is_none is_ok is_err is_some_and is_none_or is_ok_and unwrap expect unwrap_or unwrap_or_else unwrap_or_default
            map map_or map_or_else map_err and_then or or_else ok err ok_or ok_or_else as_ref as_mut
            from_fn iter iter_mut into_iter get get_mut first last fill copy_from_slice split_at split_at_mut
            windows chunks chunks_mut chunks_exact chunks_exact_mut
            rev enumerate copied cloned skip take step_by zip chain filter filter_map flat_map take_while
            for_each fold count sum product reduce min_by max_by min_by_key max_by_key any all find position next
            first_mut last_mut split_first split_first_mut split_last split_last_mut reverse to_vec concat fill_with collect
            partition_point binary_search binary_search_by binary_search_by_key
            sort sort_by sort_by_key sort_by_cached_key sort_unstable sort_unstable_by sort_unstable_by_key
            with_capacity push pop clear truncate reserve resize extend extend_from_slice append insert remove swap_remove
            retain retain_mut resize_with shrink_to_fit split_off drain dedup_by dedup_by_key dedup
            flatten inspect map_while scan skip_while peekable unzip partition by_ref nth find_map next_back next_if peek
            once repeat repeat_n repeat_with successors
            then_with is_eq is_ne is_lt is_le is_gt is_ge
            as_ is_zero cast
            to_f32 to_f64 to_i8 to_i16 to_i32 to_i64 to_isize to_u8 to_u16 to_u32 to_u64 to_usize
            from_f32 from_f64 from_i8 from_i16 from_i32 from_i64 from_isize from_u8 from_u16 from_u32 from_u64 from_usize
            checkpointed least_candidate test_claim hash_key detached with_slopes_of derivative_order separates undifferentiated
            rposition rfind rfold cycle is_sorted is_sorted_by is_sorted_by_key from_iter
            copy_within clone_from_slice swap_with_slice starts_with ends_with
            select_nth_unstable select_nth_unstable_by select_nth_unstable_by_key chunk_by split
            get_or_insert get_or_insert_with and xor transpose
        }

        impl Builtin {
            /// Whether it is a function of the math library that std's floats have as a method.
            pub(crate) fn is_math_of_std(self) -> bool {
                [$((Self::$name, stringify!($origin))),*].contains(&(self, "std"))
            }
        }
    };
}

forall_math::math_functions!(with_math);

impl Builtin {
    /// Whether it takes `&mut self`.
    pub fn mutates(self) -> bool {
        use Builtin as B;
        matches!(
            self,
            B::iter_mut
                | B::get_mut
                | B::as_mut
                | B::as_mut_slice
                | B::split_at_mut
                | B::chunks_mut
                | B::chunks_exact_mut
        ) || matches!(
            self,
            B::fill
                | B::fill_with
                | B::copy_from_slice
                | B::swap
                | B::fetch_add
                | B::fetch_min
                | B::fetch_max
                | B::compare_exchange
        ) || matches!(
            self,
            B::first_mut | B::last_mut | B::split_first_mut | B::split_last_mut | B::reverse
        ) || matches!(
            self,
            B::copy_within
                | B::clone_from_slice
                | B::swap_with_slice
                | B::replace
                | B::get_or_insert
                | B::get_or_insert_with
        ) || self.sorts()
            || self.resizes()
    }

    pub fn sorts(self) -> bool {
        self.name().starts_with("sort") || self.name().starts_with("select_nth")
    }

    /// Whether it may change the length or the capacity of a `Vec`.
    pub fn resizes(self) -> bool {
        (Self::push as usize..=Self::dedup as usize).contains(&(self as usize))
    }

    /// Whether it would leave an iterator part of the way through.
    pub fn advances(self) -> bool {
        matches!(
            self,
            Self::next
                | Self::any
                | Self::all
                | Self::find
                | Self::position
                | Self::rposition
                | Self::rfind
        ) || (Self::by_ref as usize..=Self::peek as usize).contains(&(self as usize))
    }

    /// Whether it is one of num-traits' conversions that give an `Option`.
    pub fn casts(self) -> bool {
        self == Self::from
            || (Self::cast as usize..=Self::from_usize as usize).contains(&(self as usize))
    }
}
