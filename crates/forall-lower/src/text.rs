//! In a kernel, a `&str` is its number in a table on the host. Equal texts have equal numbers.

use std::sync::{LazyLock, Mutex};

use rustc_hash::FxHashMap;

struct Table {
    texts: Vec<&'static str>,
    numbers: FxHashMap<&'static str, usize>,
}

/// Zero is a value of every type, so it is the empty text.
static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(|| {
    Mutex::new(Table { texts: vec![""], numbers: FxHashMap::from_iter([("", 0)]) })
});

pub fn number_of(text: &str) -> usize {
    let mut table = TABLE.lock().expect("nothing panics under this lock");
    table.numbers.get(text).copied().unwrap_or_else(|| {
        let (text, number): (&str, _) = (String::from(text).leak(), table.texts.len());
        table.texts.push(text);
        table.numbers.insert(text, number);
        number
    })
}

pub fn with_number(number: usize) -> &'static str {
    TABLE
        .lock()
        .expect("nothing panics under this lock")
        .texts
        .get(number)
        .copied()
        .unwrap_or_default()
}
