//! Revenue by customer: filter, join with the price list, group, top k.

use forall::prelude::*;
use std::collections::HashMap;

#[derive(Clone, Copy, Value)]
struct Sale {
    customer: u32,
    product: u16,
    quantity: u32,
    day: u16,
    returned: bool,
}

#[kernel]
fn discount_percent(quantity: u32) -> u64 {
    match quantity {
        0..=4 => 0,
        5..=9 => 5,
        _ => 12,
    }
}

#[kernel]
fn top_customers(
    sales: &[Sale],
    price_cents: &[u64],
    from: u16,
    to: u16,
    k: usize,
) -> Vec<(u32, u64)> {
    let lines: Vec<(u32, u64)> = forall(sales.iter())
        .filter(|s| !s.returned && s.day >= from && s.day < to)
        .map(|s| {
            let gross = price_cents[usize::from(s.product)] * u64::from(s.quantity);
            (s.customer, gross * (100 - discount_percent(s.quantity)) / 100)
        })
        .collect();
    let mut totals: HashMap<u32, u64> = HashMap::new();
    for (customer, amount) in lines {
        *totals.entry(customer).or_insert(0) += amount;
    }
    let mut ranked: Vec<_> = totals.into_iter().collect();
    ranked.sort_by(|a, b| b.1.cmp(&a.1).then(a.0.cmp(&b.0)));
    ranked.into_iter().take(k).collect()
}

#[test]
fn same_as_plain() {
    let prices: Vec<u64> = (0..20).map(|p| 199 + 150 * p).collect();
    let sales: Vec<Sale> = (0..500u32)
        .map(|i| Sale {
            customer: 1000 + i * i % 37,
            product: (i * 7 % 20) as u16,
            quantity: 1 + i % 13,
            day: (i % 365) as u16,
            returned: i % 17 == 0,
        })
        .collect();
    let a = top_customers(&sales, &prices, 30, 300, 5);
    let b = top_customers::run(&sales, &prices, 30, 300, 5).unwrap();
    assert_eq!(a, b);
    println!("{a:?}");
}
