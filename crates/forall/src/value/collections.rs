//! `String`, and std's collections other than `Vec`. A kernel gets a collection as vectors with copies of its items.

use std::collections::{BinaryHeap, HashMap, HashSet, VecDeque};
use std::hash::Hash;

use forall_lower::collections::{DEQUE, HEAP, MAP, SET};
use forall_lower::{Access, Adt, Literal, Ty};

use super::{Arguments, Container, Contents, Decoder, Value};

/// A `&mut` to a collection among the arguments, and its copy.
pub struct LentCollection {
    original: *mut (),
    copy: *mut (),
    restore: unsafe fn(*mut (), *mut ()),
}

impl LentCollection {
    /// # Safety
    /// The collection is still borrowed, and the copy has been written back.
    pub unsafe fn write_back(&self) {
        // SAFETY: the caller's promise, and the function is the one for its type.
        unsafe { (self.restore)(self.original, self.copy) }
    }
}

fn type_of<Parts: Value>(adt: &'static Adt) -> Ty {
    let Ty::Record { fields, bytes, .. } = Parts::ty() else { unreachable!("they are a tuple") };
    Ty::Record { adt: Some(adt), bytes, fields }
}

macro_rules! collections {
    ($([$($generics:tt)*] $collection:ty: $adt:ident $parts:ty = |$whole:ident| $split:expr, |$given:pat_param| $join:expr;)*) => {$(
        // SAFETY: it is not plain, and goes as the tuple.
        unsafe impl<$($generics)*> Value for $collection {
            const CONTENTS: Contents = Contents { can_cross: false, ..Contents::NOT_PLAIN };

            fn ty() -> Ty {
                type_of::<$parts>(&$adt)
            }

            unsafe fn pass(this: *mut Self, access: Access, arguments: &mut Arguments) {
                // SAFETY: the caller's promise. The copy is kept for as long as the arguments, and then only dropped.
                unsafe {
                    let $whole = &*this;
                    let copy: *mut $parts = arguments.keep(&raw mut *std::mem::ManuallyDrop::new($split), Access::Owned, false);
                    let restore = |original: *mut (), copy: *mut ()| {
                        let $given = std::mem::take(&mut *copy.cast::<$parts>());
                        *original.cast::<Self>() = $join;
                    };
                    match access {
                        Access::Owned => {
                            this.drop_in_place();
                            <$parts>::pass(&raw mut *std::mem::ManuallyDrop::new(std::mem::take(&mut *copy)), access, arguments);
                        }
                        _ => <$parts>::pass(copy, access, arguments),
                    }
                    arguments.collections.extend((access == Access::Mutable).then_some(LentCollection { original: this.cast(), copy: copy.cast(), restore }));
                }
            }

            unsafe fn decode(decoder: &mut Decoder) -> Self {
                // SAFETY: the same contract.
                let $given = unsafe { <$parts>::decode(decoder) };
                $join
            }

            /// Only that of an empty one is of use.
            fn literal(&self) -> Literal {
                let $whole = self;
                let parts: $parts = $split;
                parts.literal()
            }
        }
    )*};
}

collections! {
    [T: Value + Clone] VecDeque<T>: DEQUE (Vec<T>, usize) = |deque| (deque.iter().cloned().collect(), 0), |(items, head)| items.into_iter().skip(head).collect();
    [T: Value + Clone + Ord] BinaryHeap<T>: HEAP (Vec<T>,) = |heap| (heap.as_slice().to_vec(),), |(items,)| items.into();
    [K: Value + Clone + Eq + Hash, V: Value + Clone] HashMap<K, V>: MAP (Vec<(K, V)>, Vec<usize>) =
        |map| (map.iter().map(|(key, value)| (key.clone(), value.clone())).collect(), Vec::new()), |(entries, _)| entries.into_iter().collect();
    [K: Value + Clone + Eq + Hash] HashSet<K>: SET (Vec<(K, ())>, Vec<usize>) =
        |set| (set.iter().map(|key| (key.clone(), ())).collect(), Vec::new()), |(entries, _)| entries.into_iter().map(|entry| entry.0).collect();
}

/// A kernel only ever copies the bytes of a whole `String`.
fn text_of(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_default()
}

// SAFETY: it is not plain, and goes as the vector of its bytes.
unsafe impl Value for String {
    const CONTENTS: Contents = Contents::NOT_PLAIN;

    fn ty() -> Ty {
        Ty::string()
    }

    unsafe fn pass(this: *mut Self, access: Access, arguments: &mut Arguments) {
        const { assert!(size_of::<Self>() == size_of::<Vec<u8>>()) };
        // SAFETY: the same contract. It is nothing but that vector, which a kernel can only replace by another `String`'s.
        unsafe { Vec::<u8>::pass(this.cast(), access, arguments) }
    }

    unsafe fn decode(decoder: &mut Decoder) -> Self {
        // SAFETY: the same contract.
        text_of(unsafe { Vec::decode(decoder) })
    }

    fn literal(&self) -> Literal {
        Literal::Parts(vec![Literal::Array {
            address: self.as_ptr().expose_provenance(),
            domain: vec![self.len()],
        }])
    }

    fn add_containers(found: &mut Vec<Container>) {
        Vec::<u8>::add_containers(found);
    }
}
