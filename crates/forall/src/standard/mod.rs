//! Methods of std that are built in as kernel code.
//!
//! Lowering calls these on values of any type, so the types here only satisfy rustc. They are no `Value`s, which rules out a
//! plain call, and the code does nothing that depends on them. Each takes its receiver first.

mod deques;
mod heaps;
mod maps;
mod sequences;
mod texts;

use forall_lower::Kernel;

use crate::private::{conjure, kernel_of};
use deques::Deques;
use heaps::Heaps;
use maps::{Entries, Maps, Sets};
use sequences::{Iterators, Options, Slices};
use texts::Texts;

/// Stands for any value.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Item;

/// Stands for any iterator.
type Items = std::vec::IntoIter<Item>;

/// The methods after the `/` return an `impl Iterator`.
macro_rules! methods {
    ($($owner:literal $holder:ident: $($sibling:ident)* $(/ $($anonymous:ident)*)?;)*) => {
        /// As `Library::method`.
        pub fn method(owner: &str, name: &str) -> Option<Kernel> {
            let is = |sibling: &str| sibling.strip_prefix("__kernel_") == Some(name);
            match owner {
                $($owner => {
                    $(if is(stringify!($sibling)) { return Some(kernel_of($holder.$sibling(conjure(), conjure()))); })*
                    $($(if is(stringify!($anonymous)) { return Some(kernel_of($holder.$anonymous(conjure(), ()))); })*)?
                    None
                })*
                _ => None,
            }
        }
    };
}

methods! {
    "slice" Slices: __kernel_copy_within __kernel_clone_from_slice __kernel_swap_with_slice __kernel_starts_with __kernel_ends_with
        __kernel_is_sorted __kernel_is_sorted_by __kernel_is_sorted_by_key __kernel_around __kernel_dedup_by __kernel_dedup_by_key
        / __kernel_chunk_by __kernel_split;
    "iterator" Iterators: __kernel_rposition __kernel_rfind __kernel_rfold __kernel_is_sorted __kernel_is_sorted_by __kernel_is_sorted_by_key;
    "Option" Options: __kernel_replace __kernel_get_or_insert __kernel_get_or_insert_with __kernel_zip __kernel_unzip __kernel_and __kernel_xor
        __kernel_transpose;
    "VecDeque" Deques: __kernel_len __kernel_is_empty __kernel_front __kernel_back __kernel_front_mut __kernel_back_mut __kernel_get __kernel_get_mut
        __kernel_index __kernel_index_mut __kernel_contains __kernel_iter __kernel_iter_mut __kernel_make_contiguous __kernel_clear
        __kernel_push_back __kernel_push_front __kernel_pop_back __kernel_pop_front __kernel_extend / __kernel_into_iter;
    "BinaryHeap" Heaps: __kernel_len __kernel_is_empty __kernel_peek __kernel_iter __kernel_into_iter __kernel_clear __kernel_push __kernel_pop
        __kernel_extend __kernel_into_vec __kernel_into_sorted_vec;
    "HashMap" Maps: __kernel_len __kernel_is_empty __kernel_clear __kernel_contains_key __kernel_get __kernel_get_mut __kernel_index __kernel_insert
        __kernel_remove __kernel_entry __kernel_extend __kernel_into_iter __kernel_slots_for
        / __kernel_iter __kernel_iter_mut __kernel_keys __kernel_values __kernel_values_mut __kernel_into_keys __kernel_into_values;
    "str" Texts: / __kernel_chars __kernel_char_indices;
    "Entry" Entries: __kernel_or_insert __kernel_or_insert_with __kernel_and_modify;
    "HashSet" Sets: __kernel_len __kernel_is_empty __kernel_clear __kernel_contains __kernel_insert __kernel_remove __kernel_extend
        / __kernel_iter __kernel_into_iter;
}
