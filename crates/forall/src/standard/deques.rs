//! `VecDeque`.

use std::slice::{Iter, IterMut};

use super::{Item, Items};
use crate::kernel;

/// The items before `head` only keep room.
pub struct Deque {
    items: Vec<Item>,
    head: usize,
}

pub struct Deques;

#[kernel]
#[allow(clippy::wrong_self_convention)]
impl Deques {
    pub fn len(deque: &Deque) -> usize {
        deque.items.len() - deque.head
    }

    pub fn is_empty(deque: &Deque) -> bool {
        deque.items.len() == deque.head
    }

    pub fn make_contiguous(deque: &mut Deque) -> &mut [Item] {
        &mut deque.items[deque.head..]
    }

    pub fn get(deque: &Deque, index: usize) -> Option<&Item> {
        deque.items[deque.head..].get(index)
    }

    pub fn get_mut(deque: &mut Deque, index: usize) -> Option<&mut Item> {
        deque.items[deque.head..].get_mut(index)
    }

    #[track_caller]
    pub fn index(deque: &Deque, index: usize) -> &Item {
        Self::get(deque, index).expect("Out of bounds access")
    }

    #[track_caller]
    pub fn index_mut(deque: &mut Deque, index: usize) -> &mut Item {
        Self::get_mut(deque, index).expect("Out of bounds access")
    }

    pub fn front(deque: &Deque) -> Option<&Item> {
        Self::get(deque, 0)
    }

    pub fn front_mut(deque: &mut Deque) -> Option<&mut Item> {
        Self::get_mut(deque, 0)
    }

    pub fn back(deque: &Deque) -> Option<&Item> {
        deque.items[deque.head..].last()
    }

    pub fn back_mut(deque: &mut Deque) -> Option<&mut Item> {
        deque.items[deque.head..].last_mut()
    }

    #[allow(clippy::manual_contains)]
    pub fn contains(deque: &Deque, sought: &Item) -> bool {
        Self::iter(deque).any(|item| item == sought)
    }

    pub fn iter(deque: &Deque) -> Iter<'_, Item> {
        deque.items[deque.head..].iter()
    }

    pub fn iter_mut(deque: &mut Deque) -> IterMut<'_, Item> {
        deque.items[deque.head..].iter_mut()
    }

    pub fn into_iter(deque: Deque) -> impl Iterator<Item = Item> {
        deque.items.into_iter().skip(deque.head)
    }

    pub fn clear(deque: &mut Deque) {
        deque.items.clear();
        deque.head = 0;
    }

    pub fn extend(deque: &mut Deque, items: Items) {
        deque.items.extend(items);
    }

    pub fn push_back(deque: &mut Deque, item: Item) {
        // The room in front is taken back once it is the greater part, which keeps the cost of each step constant.
        if 2 * deque.head > deque.items.len() {
            let len = Self::len(deque);
            (0..len).for_each(|k| deque.items.swap(k, deque.head + k));
            deque.items.truncate(len);
            deque.head = 0;
        }
        deque.items.push(item);
    }

    pub fn push_front(deque: &mut Deque, item: Item) {
        if deque.head == 0 {
            let len = deque.items.len();
            deque.head = len / 2 + 1;
            (0..deque.head).for_each(|_| deque.items.push(item));
            (0..len).rev().for_each(|k| deque.items.swap(k, deque.head + k));
        }
        deque.head -= 1;
        deque.items[deque.head] = item;
    }

    pub fn pop_back(deque: &mut Deque) -> Option<Item> {
        if Self::is_empty(deque) { None } else { deque.items.pop() }
    }

    pub fn pop_front(deque: &mut Deque) -> Option<Item> {
        let item = *Self::front(deque)?;
        deque.head += 1;
        Some(item)
    }
}
