//! Emits the searches through a table that a `Winner` expands to.

use forall_ir::{BinaryOp, Builder, Constant, Forall, Mode, Term, Terms, Value};

/// Emits a parallel reduction by `op` of a `term` for each entry. That gets the entry's number and value.
pub fn reduce_entries(
    builder: &mut Builder,
    table: Value,
    op: BinaryOp,
    initial: Value,
    term: &dyn for<'t> Fn(Term<'t>, Term<'t>) -> Term<'t>,
) -> Value {
    let total = builder.variable_of(initial);
    let bounds = [builder.index(0), builder.extents(table)[0]];
    builder.parallel_loop(Forall::internal(1), &bounds, |builder, at| {
        let entry = builder.load(table, 0, at);
        let terms = Terms::new(builder);
        let term = term(terms.of(at[0]), terms.of(entry)).value;
        builder.update(total, op, Mode::Plain, term);
    });
    builder.get(total)
}

/// The `Min` or `Max` of a float for each entry. It is NaN only if all are.
pub fn best(
    builder: &mut Builder,
    table: Value,
    op: BinaryOp,
    of: &dyn for<'t> Fn(Term<'t>) -> Term<'t>,
) -> Value {
    let scalar = builder.values.array(table).fields[0].scalar;
    let nothing = builder.constant(Constant::float(scalar, f64::NAN));
    reduce_entries(builder, table, op, nothing, &|_, entry| of(entry))
}

/// The number of the first entry that passes `test`, or else `otherwise`.
pub fn first(
    builder: &mut Builder,
    table: Value,
    test: &dyn for<'t> Fn(Term<'t>) -> Term<'t>,
    otherwise: Value,
) -> Value {
    let len = builder.extents(table)[0];
    let found = reduce_entries(builder, table, BinaryOp::Min, len, &|at, entry| {
        at.or_else(test(entry), at.terms.of(len))
    });
    let terms = Terms::new(builder);
    terms.of(found).unless(terms.of(found).eq(terms.of(len)), terms.of(otherwise)).value
}

/// The best entry, and the number of the first that equals it. That is 0 if all are NaN.
pub fn usual_winner(builder: &mut Builder, table: Value, op: BinaryOp) -> [Value; 2] {
    let (best, zero) = (best(builder, table, op, &|entry| entry), builder.index(0));
    [best, first(builder, table, &|entry| entry.eq(entry.terms.of(best)), zero)]
}
