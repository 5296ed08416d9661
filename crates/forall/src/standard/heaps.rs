//! `BinaryHeap`. Its items end up where std's do, so equal ones come out in the same order.

use std::slice::Iter;

use super::{Item, Items};
use crate::kernel;

pub struct Heap {
    items: Vec<Item>,
}

pub struct Heaps;

#[kernel]
#[allow(clippy::wrong_self_convention)]
impl Heaps {
    pub fn len(heap: &Heap) -> usize {
        heap.items.len()
    }

    pub fn is_empty(heap: &Heap) -> bool {
        heap.items.is_empty()
    }

    pub fn peek(heap: &Heap) -> Option<&Item> {
        heap.items.first()
    }

    pub fn iter(heap: &Heap) -> Iter<'_, Item> {
        heap.items.iter()
    }

    pub fn into_iter(heap: Heap) -> Items {
        heap.items.into_iter()
    }

    pub fn into_vec(heap: Heap) -> Vec<Item> {
        heap.items
    }

    pub fn clear(heap: &mut Heap) {
        heap.items.clear();
    }

    pub fn push(heap: &mut Heap, item: Item) {
        let at = heap.items.len();
        heap.items.push(item);
        Self::raise(&mut heap.items, at);
    }

    /// The last item goes from the root to a leaf, and rises from there.
    pub fn pop(heap: &mut Heap) -> Option<Item> {
        let greatest = if heap.items.is_empty() { return None } else { heap.items.swap_remove(0) };
        let mut at = 0;
        while 2 * at + 1 < heap.items.len() {
            let child = Self::greater_child(&heap.items, at);
            heap.items.swap(at, child);
            at = child;
        }
        Self::raise(&mut heap.items, at);
        Some(greatest)
    }

    /// For a heap that is empty.
    pub fn extend(heap: &mut Heap, items: Items) {
        heap.items.extend(items);
        (0..heap.items.len() / 2).rev().for_each(|at| Self::lower(&mut heap.items, at));
    }

    pub fn into_sorted_vec(heap: Heap) -> Vec<Item> {
        let mut items = heap.items;
        for end in (1..items.len()).rev() {
            items.swap(0, end);
            Self::lower(&mut items[..end], 0);
        }
        items
    }

    /// Of two equal ones, the second.
    fn greater_child(items: &[Item], parent: usize) -> usize {
        let first = 2 * parent + 1;
        first + usize::from(first + 1 < items.len() && items[first] <= items[first + 1])
    }

    #[allow(clippy::nonminimal_bool)]
    fn raise(items: &mut [Item], mut at: usize) {
        while at > 0 && !(items[at] <= items[(at - 1) / 2]) {
            items.swap(at, (at - 1) / 2);
            at = (at - 1) / 2;
        }
    }

    fn lower(items: &mut [Item], mut at: usize) {
        while 2 * at + 1 < items.len() {
            let child = Self::greater_child(items, at);
            if items[at] >= items[child] {
                break;
            }
            items.swap(at, child);
            at = child;
        }
    }
}
