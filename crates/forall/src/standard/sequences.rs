//! Slices, iterators and `Option`.

use super::{Item, Items};
use crate::kernel;

pub struct Slices;

#[kernel]
impl Slices {
    #[track_caller]
    pub fn copy_within(items: &mut [Item], source: std::ops::Range<usize>, target: usize) {
        let copy = items[source].to_vec();
        assert!(target <= items.len() - copy.len(), "dest is out of bounds");
        items[target..][..copy.len()].copy_from_slice(&copy);
    }

    #[track_caller]
    #[allow(clippy::clone_on_copy)]
    pub fn clone_from_slice(items: &mut [Item], source: &[Item]) {
        assert!(
            items.len() == source.len(),
            "destination and source slices have different lengths"
        );
        items.iter_mut().zip(source).for_each(|(item, source)| *item = source.clone());
    }

    #[track_caller]
    pub fn swap_with_slice(items: &mut [Item], other: &mut [Item]) {
        assert!(items.len() == other.len(), "destination and source slices have different lengths");
        items.iter_mut().zip(other).for_each(|(item, other)| std::mem::swap(item, other));
    }

    pub fn starts_with(items: &[Item], start: &[Item]) -> bool {
        items.len() >= start.len() && start.iter().zip(items).all(|(a, b)| a == b)
    }

    pub fn ends_with(items: &[Item], end: &[Item]) -> bool {
        items.len() >= end.len() && Self::starts_with(&items[items.len() - end.len()..], end)
    }

    pub fn is_sorted(items: &[Item]) -> bool {
        items.windows(2).all(|pair| pair[0] <= pair[1])
    }

    pub fn is_sorted_by(items: &[Item], is_in_order: fn(&Item, &Item) -> bool) -> bool {
        items.windows(2).all(|pair| is_in_order(&pair[0], &pair[1]))
    }

    pub fn is_sorted_by_key(items: &[Item], key: fn(&Item) -> Item) -> bool {
        items.iter().map(key).is_sorted()
    }

    /// What `select_nth_unstable` returns, once the slice is sorted.
    #[track_caller]
    pub fn around(items: &mut [Item], index: usize) -> (&mut [Item], &mut Item, &mut [Item]) {
        let (before, rest) = items.split_at_mut(index);
        let (middle, after) = rest.split_at_mut(1);
        (before, &mut middle[0], after)
    }

    pub fn dedup_by(items: &mut Vec<Item>, is_repeat: fn(&mut Item, &mut Item) -> bool) {
        let mut kept = items.len().min(1);
        for next in 1..items.len() {
            let (earlier, rest) = items.split_at_mut(next);
            if !is_repeat(&mut rest[0], &mut earlier[kept - 1]) {
                items.swap(kept, next);
                kept += 1;
            }
        }
        items.truncate(kept);
    }

    pub fn dedup_by_key(items: &mut Vec<Item>, key: fn(&mut Item) -> Item) {
        items.dedup_by(|a, b| key(a) == key(b));
    }

    pub fn chunk_by(
        items: &[Item],
        are_together: fn(&Item, &Item) -> bool,
    ) -> impl Iterator<Item = &[Item]> {
        let ends = (1..=items.len())
            .filter(move |&end| end == items.len() || !are_together(&items[end - 1], &items[end]));
        ends.scan(0, move |start, end| Some(&items[std::mem::replace(start, end)..end]))
    }

    pub fn split(items: &[Item], separates: fn(&Item) -> bool) -> impl Iterator<Item = &[Item]> {
        let ends =
            (0..=items.len()).filter(move |&end| end == items.len() || separates(&items[end]));
        ends.scan(0, move |start, end| Some(&items[std::mem::replace(start, end + 1)..end]))
    }
}

pub struct Iterators;

#[kernel]
#[allow(clippy::wrong_self_convention)]
impl Iterators {
    pub fn rposition(items: Items, test: fn(Item) -> bool) -> Option<usize> {
        items.enumerate().rev().find_map(|(position, item)| test(item).then_some(position))
    }

    pub fn rfind(items: Items, test: fn(&Item) -> bool) -> Option<Item> {
        items.rev().find(test)
    }

    pub fn rfold(items: Items, initial: Item, step: fn(Item, Item) -> Item) -> Item {
        items.rev().fold(initial, step)
    }

    pub fn is_sorted(items: Items) -> bool {
        items.is_sorted_by(|a, b| a <= b)
    }

    pub fn is_sorted_by(items: Items, is_in_order: fn(&Item, &Item) -> bool) -> bool {
        let mut previous = None;
        for item in items {
            if previous.is_some_and(|previous| !is_in_order(&previous, &item)) {
                return false;
            }
            previous = Some(item);
        }
        true
    }

    pub fn is_sorted_by_key(items: Items, key: fn(Item) -> Item) -> bool {
        items.map(key).is_sorted()
    }
}

pub struct Options;

#[kernel]
#[allow(clippy::mem_replace_option_with_some)]
impl Options {
    pub fn replace(option: &mut Option<Item>, item: Item) -> Option<Item> {
        std::mem::replace(option, Some(item))
    }

    pub fn get_or_insert(option: &mut Option<Item>, item: Item) -> &mut Item {
        option.get_or_insert_with(|| item)
    }

    pub fn get_or_insert_with(option: &mut Option<Item>, make: fn() -> Item) -> &mut Item {
        if option.is_none() {
            *option = Some(make());
        }
        option.as_mut().unwrap()
    }

    pub fn zip(a: Option<Item>, b: Option<Item>) -> Option<(Item, Item)> {
        Some((a?, b?))
    }

    pub fn unzip(pair: Option<(Item, Item)>) -> (Option<Item>, Option<Item>) {
        (pair.map(|pair| pair.0), pair.map(|pair| pair.1))
    }

    pub fn and(a: Option<Item>, b: Option<Item>) -> Option<Item> {
        if a.is_some() { b } else { None }
    }

    pub fn xor(a: Option<Item>, b: Option<Item>) -> Option<Item> {
        if a.is_some() == b.is_some() { None } else { a.or(b) }
    }

    pub fn transpose(option: Option<Result<Item, Item>>) -> Result<Option<Item>, Item> {
        match option {
            Some(result) => Ok(Some(result?)),
            None => Ok(None),
        }
    }
}
