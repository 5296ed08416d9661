//! The built-in methods of ndarray's types, of texts, and of std's collections other than `Vec`.

/// Where a method is declared, which decides what Rust would prefer to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ForeignMethod {
    /// Of the type itself: by `&self`, by `&mut self` and by value. The last also stands for those of `Zip`.
    Own,
    OwnMut,
    OwnValue,
    /// Of what an ndarray or a `String` dereferences to. A collection has these itself.
    Deref,
    DerefMut,
}

const OWN: &str =
    "len is_empty dim raw_dim shape nrows ncols ndim len_of is_square is_standard_layout to_owned
    to_string as_str as_bytes front back peek contains contains_key keys values";
const OWN_MUT: &str = "as_slice_mut as_slice_memory_order_mut
    push pop push_back push_front pop_back pop_front front_mut back_mut clear insert remove entry values_mut make_contiguous";
const OWN_VALUE: &str =
    "reversed_axes permuted_axes insert_axis index_axis_move slice_move into_owned mapv_into
    and and_broadcast map_collect par_for_each par_map_collect split_at
    into_vec into_sorted_vec into_keys into_values or_insert or_insert_with or_default and_modify";
const DEREF: &str = "view t row column index_axis slice diag get first last as_slice as_slice_memory_order
    iter indexed_iter outer_iter axis_iter rows columns lanes windows to_vec map mapv for_each fold dot
    sum product mean var std sum_axis mean_axis var_axis std_axis fold_axis map_axis
    abs sqrt exp ln sin cos tanh powi powf recip floor ceil pow2
    axis_chunks_iter exact_chunks broadcast bytes chars char_indices";
const DEREF_MUT: &str = "view_mut row_mut column_mut index_axis_mut slice_mut diag_mut get_mut swap
    iter_mut indexed_iter_mut outer_iter_mut axis_iter_mut rows_mut columns_mut lanes_mut
    fill assign scaled_add zip_mut_with map_inplace mapv_inplace par_map_inplace par_mapv_inplace
    axis_chunks_iter_mut exact_chunks_mut multi_slice_mut accumulate_axis_inplace";
/// Those that are called by a path.
const FUNCTIONS: &str = "zeros ones eye from_elem from_shape_fn from_shape_vec from_vec from_iter from indexed arr1 arr2 arr3 aview1 concatenate stack";

fn has(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|each| each == name)
}

impl ForeignMethod {
    pub fn named(name: &str) -> Option<Self> {
        let lists = [
            (OWN, Self::Own),
            (OWN_MUT, Self::OwnMut),
            (OWN_VALUE, Self::OwnValue),
            (DEREF, Self::Deref),
            (DEREF_MUT, Self::DerefMut),
        ];
        lists.into_iter().find(|each| has(each.0, name)).map(|each| each.1)
    }

    pub fn mutates(self) -> bool {
        matches!(self, Self::OwnMut | Self::DerefMut)
    }
}

pub fn is_ndarray_function(name: &str) -> bool {
    has(FUNCTIONS, name)
}

/// Whether a method of this name makes an array of what a closure returns, so that lowering needs its type.
pub fn maps_ndarray(name: &str) -> bool {
    has("map mapv map_collect par_map_collect map_axis fold_axis", name)
}
