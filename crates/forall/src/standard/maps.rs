//! `HashMap` and `HashSet`. The entries lie side by side, and a table with linear probing finds them.

use super::{Item, Items};
use crate::kernel;

type Pairs = std::vec::IntoIter<(Item, Item)>;
type Entry<'m> = (&'m mut Map<Item>, Item);

pub struct Map<V> {
    entries: Vec<(Item, V)>,
    /// Each has the number of an entry, or is `FREE`. There are none, or a power of two of which most are free.
    slots: Vec<usize>,
}

const FREE: usize = usize::MAX;

/// A built-in, which gives the same for equal keys.
fn hash_key(_: &Item) -> usize {
    0
}

#[kernel]
impl<V> Map<V> {
    /// The slot that has this key, or else the free one where it belongs. There must be slots.
    fn slot_of(&self, key: &Item) -> usize {
        let mask = self.slots.len() - 1;
        let mut slot = hash_key(key) & mask;
        while self.slots[slot] != FREE && self.entries[self.slots[slot]].0 != *key {
            slot = (slot + 1) & mask;
        }
        slot
    }

    fn number_of(&self, key: &Item) -> Option<usize> {
        if self.slots.is_empty() {
            None
        } else {
            Some(self.slots[self.slot_of(key)]).filter(|&number| number != FREE)
        }
    }

    fn fill(entries: &[(Item, V)], slots: &mut [usize]) {
        let mask = slots.len() - 1;
        for (number, entry) in entries.iter().enumerate() {
            let mut slot = hash_key(&entry.0) & mask;
            while slots[slot] != FREE {
                slot = (slot + 1) & mask;
            }
            slots[slot] = number;
        }
    }

    /// For a key that it lacks. Returns the entry's number.
    fn add(&mut self, key: Item, value: V) -> usize {
        let number = self.entries.len();
        if 2 * number >= self.slots.len() {
            let len = (2 * self.slots.len()).max(8);
            self.slots.clear();
            self.slots.resize(len, FREE);
            Self::fill(&self.entries, &mut self.slots);
        }
        let slot = self.slot_of(&key);
        self.slots[slot] = number;
        self.entries.push((key, value));
        number
    }

    fn take_out(&mut self, key: &Item) -> Option<V> {
        let number = self.number_of(key)?;
        let (mask, mut gap) = (self.slots.len() - 1, self.slot_of(key));
        let last = self.slot_of(&self.entries[self.entries.len() - 1].0);
        self.slots[last] = number;
        let removed = self.entries.swap_remove(number);
        // A search stops at a free slot, so each later entry whose search passes the gap moves into it.
        let mut slot = (gap + 1) & mask;
        while self.slots[slot] != FREE {
            let home = hash_key(&self.entries[self.slots[slot]].0);
            if slot.wrapping_sub(home) & mask >= slot.wrapping_sub(gap) & mask {
                self.slots[gap] = self.slots[slot];
                gap = slot;
            }
            slot = (slot + 1) & mask;
        }
        self.slots[gap] = FREE;
        Some(removed.1)
    }
}

pub struct Maps;

#[kernel]
#[allow(clippy::wrong_self_convention)]
impl Maps {
    /// For the entries of an argument.
    pub fn slots_for(entries: &[(Item, Item)]) -> Vec<usize> {
        let mut slots = vec![FREE; (2 * entries.len() + 1).next_power_of_two()];
        Map::fill(entries, &mut slots);
        slots
    }

    pub fn len(map: &Map<Item>) -> usize {
        map.entries.len()
    }

    pub fn is_empty(map: &Map<Item>) -> bool {
        map.entries.is_empty()
    }

    pub fn clear(map: &mut Map<Item>) {
        map.entries.clear();
        map.slots.clear();
    }

    pub fn contains_key(map: &Map<Item>, key: &Item) -> bool {
        map.number_of(key).is_some()
    }

    pub fn get<'m>(map: &'m Map<Item>, key: &Item) -> Option<&'m Item> {
        Some(&map.entries[map.number_of(key)?].1)
    }

    pub fn get_mut<'m>(map: &'m mut Map<Item>, key: &Item) -> Option<&'m mut Item> {
        let number = map.number_of(key)?;
        Some(&mut map.entries[number].1)
    }

    #[track_caller]
    pub fn index<'m>(map: &'m Map<Item>, key: &Item) -> &'m Item {
        &map.entries[map.number_of(key).expect("no entry found for key")].1
    }

    pub fn insert(map: &mut Map<Item>, key: Item, value: Item) -> Option<Item> {
        if let Some(number) = map.number_of(&key) {
            return Some(std::mem::replace(&mut map.entries[number].1, value));
        }
        map.add(key, value);
        None
    }

    pub fn remove(map: &mut Map<Item>, key: &Item) -> Option<Item> {
        map.take_out(key)
    }

    pub fn entry(map: &mut Map<Item>, key: Item) -> Entry<'_> {
        (map, key)
    }

    pub fn extend(map: &mut Map<Item>, pairs: Pairs) {
        for (key, value) in pairs {
            Self::insert(map, key, value);
        }
    }

    pub fn iter(map: &Map<Item>) -> impl Iterator<Item = (&Item, &Item)> {
        map.entries.iter().map(|entry| (&entry.0, &entry.1))
    }

    pub fn iter_mut(map: &mut Map<Item>) -> impl Iterator<Item = (&Item, &mut Item)> {
        map.entries.iter_mut().map(|entry| (&entry.0, &mut entry.1))
    }

    pub fn keys(map: &Map<Item>) -> impl Iterator<Item = &Item> {
        map.entries.iter().map(|entry| &entry.0)
    }

    pub fn values(map: &Map<Item>) -> impl Iterator<Item = &Item> {
        map.entries.iter().map(|entry| &entry.1)
    }

    pub fn values_mut(map: &mut Map<Item>) -> impl Iterator<Item = &mut Item> {
        map.entries.iter_mut().map(|entry| &mut entry.1)
    }

    pub fn into_iter(map: Map<Item>) -> Pairs {
        map.entries.into_iter()
    }

    pub fn into_keys(map: Map<Item>) -> impl Iterator<Item = Item> {
        map.entries.into_iter().map(|entry| entry.0)
    }

    pub fn into_values(map: Map<Item>) -> impl Iterator<Item = Item> {
        map.entries.into_iter().map(|entry| entry.1)
    }
}

pub struct Entries;

#[kernel]
impl Entries {
    pub fn or_insert<'m>((map, key): Entry<'m>, value: Item) -> &'m mut Item {
        let number = map.number_of(&key).unwrap_or_else(|| map.add(key, value));
        &mut map.entries[number].1
    }

    pub fn or_insert_with<'m>((map, key): Entry<'m>, make: fn() -> Item) -> &'m mut Item {
        let number = map.number_of(&key).unwrap_or_else(|| map.add(key, make()));
        &mut map.entries[number].1
    }

    pub fn and_modify<'m>((map, key): Entry<'m>, change: fn(&mut Item)) -> Entry<'m> {
        if let Some(number) = map.number_of(&key) {
            change(&mut map.entries[number].1);
        }
        (map, key)
    }
}

pub struct Sets;

#[kernel]
#[allow(clippy::wrong_self_convention)]
impl Sets {
    pub fn len(set: &Map<()>) -> usize {
        set.entries.len()
    }

    pub fn is_empty(set: &Map<()>) -> bool {
        set.entries.is_empty()
    }

    pub fn clear(set: &mut Map<()>) {
        set.entries.clear();
        set.slots.clear();
    }

    pub fn contains(set: &Map<()>, key: &Item) -> bool {
        set.number_of(key).is_some()
    }

    pub fn insert(set: &mut Map<()>, key: Item) -> bool {
        let is_new = set.number_of(&key).is_none();
        if is_new {
            set.add(key, ());
        }
        is_new
    }

    pub fn remove(set: &mut Map<()>, key: &Item) -> bool {
        set.take_out(key).is_some()
    }

    pub fn extend(set: &mut Map<()>, keys: Items) {
        for key in keys {
            Self::insert(set, key);
        }
    }

    pub fn iter(set: &Map<()>) -> impl Iterator<Item = &Item> {
        set.entries.iter().map(|entry| &entry.0)
    }

    pub fn into_iter(set: Map<()>) -> impl Iterator<Item = Item> {
        set.entries.into_iter().map(|entry| entry.0)
    }
}
