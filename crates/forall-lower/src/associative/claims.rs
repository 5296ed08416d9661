//! The `check` device's test that a function is associative, on three values that it has met.

use forall_ir::{BinaryOp, CompareOp, Constant, Message, UnaryOp, Value};

use crate::lowerer::{Lowered, Lowerer};
use crate::val::{Place, Val};

impl Lowerer<'_, '_> {
    /// A derivative would take the test's own comparisons for kinks.
    pub fn tests_claims(&self) -> bool {
        self.session.library.tests_claims && self.session.directions.is_empty()
    }

    /// On each three neighbours, if this device tests claims.
    pub fn test_claim_on_slice(&mut self, values: &Val, function: &Val) -> Lowered<()> {
        if !self.tests_claims() {
            return Ok(());
        }
        let values = self.autoderef(Place::Value(values.clone()))?;
        let (len, two) =
            (self.sequence_len(&values).expect("it is a slice"), self.builder.index(2));
        let count = self.builder.range_len(two, len);
        self.count_up(count, false, &mut |this, first| {
            let [a, b, c] = [0, 1, 2].map(|k| {
                let index = this.builder.binary_with(BinaryOp::Add, first, k);
                this.item(values.clone(), index).and_then(|item| this.read(&item))
            });
            this.test_claim("combine", [a?, b?, c?], &mut |this, a, b| {
                this.call(function, vec![a, b])
            })
        })
    }

    /// Fails unless `apply` gives the same for both groupings of the values.
    pub fn test_claim(
        &mut self,
        name: &str,
        [a, b, c]: [Val; 3],
        apply: &mut dyn FnMut(&mut Self, Val, Val) -> Lowered,
    ) -> Lowered<()> {
        let (ab, bc) = (apply(self, a.clone(), b.clone())?, apply(self, b.clone(), c.clone())?);
        let (left, right) =
            (apply(self, ab.clone(), c.clone())?, apply(self, a.clone(), bc.clone())?);
        let has_enum = left
            .plain_type(&self.builder.values)
            .is_none_or(|ty| ty.any(&|ty| matches!(ty, crate::Ty::Enum(_))));
        let all =
            [a, b, c, left, right, ab, bc].iter().map(Val::leaves).collect::<Option<Vec<_>>>();
        // The payloads of other variants may hold anything.
        let Some(all) = all.filter(|_| !has_enum) else { return Ok(()) };
        let count = all[0].len();
        let agreements: Vec<Value> = (0..count)
            .map(|k| self.nearly_equal([all[3][k], all[4][k]], all.iter().map(|value| value[k])))
            .collect();
        let (holds, name) = (self.builder.all(agreements), name.to_owned());
        let render = move |scalars: &[Constant]| {
            let show = |k: usize| {
                scalars[k * count..][..count]
                    .iter()
                    .map(Constant::to_string)
                    .collect::<Vec<_>>()
                    .join(", ")
            };
            let [a, b, c, left, right] = [0, 1, 2, 3, 4].map(show);
            format!(
                "`{name}` is not associative: for a = ({a}), b = ({b}) and c = ({c}), it gives ({left}) with a and b first, but ({right}) with b and c first"
            )
        };
        self.builder.check(
            holds,
            Message::refusal_with("a function is not associative", render),
            &all[..5].concat(),
        );
        Ok(())
    }

    /// Floats may differ in half their digits, counted from the greatest of `others`. Those that are not finite pass.
    fn nearly_equal(&mut self, [a, b]: [Value; 2], others: impl Iterator<Item = Value>) -> Value {
        let scalar = self.scalar_of(a);
        if !scalar.is_float() {
            return self.builder.compare(CompareOp::Eq, a, b);
        }
        let size = others.fold(self.builder.zero(&scalar.into()), |size, other| {
            let other = self.builder.unary(UnaryOp::Abs, other);
            self.builder.binary(BinaryOp::Max, size, other)
        });
        let part = self
            .builder
            .constant(Constant::float(scalar, if scalar.bits() == 32 { 3e-4 } else { 1e-8 }));
        let (bound, gap) = (self.builder.mul(size, part), self.builder.sub(a, b));
        let gap = self.builder.unary(UnaryOp::Abs, gap);
        let differs = self.builder.compare(CompareOp::Lt, bound, gap);
        self.builder.not(differs)
    }
}
