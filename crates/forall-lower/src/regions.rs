//! Builds a region that has been lowered a second time, in another way.

use forall_ir::{Builder, Function, Region, Rewriter, Value};

use crate::lowerer::Lowerer;

impl Lowerer<'_, '_> {
    /// The function whose parameters are the values that the region takes from around it.
    pub fn closed(&self, mut body: Region) -> Function {
        let values = self.builder.values.clone();
        let used = body
            .body
            .iter()
            .flat_map(|inst| inst.free_values(&values).into_iter().chain(inst.args.clone()));
        let mut params: Vec<Value> = used
            .filter(|&value| values.constant(value).is_none() && self.builder.is_visible(value))
            .collect();
        params.sort();
        params.dedup();
        body.params = params.into();
        Function {
            loc: self.builder.loc.clone(),
            values,
            body,
            has_implicit_updates: true,
            has_guards: false,
        }
    }

    /// Lets `build` copy parts of `function`, whose parameters stand for themselves, into the open region.
    pub fn rewriting<'f, T>(
        &mut self,
        function: &'f Function,
        renamed: Vec<(Value, Value)>,
        build: impl FnOnce(&mut Rewriter<'f>) -> T,
    ) -> T {
        let loc = self.builder.loc.clone();
        let mut rewriter = Rewriter::new(
            function,
            std::mem::replace(&mut self.builder, Builder::new(loc.clone())),
        );
        rewriter.bind(&function.body.params, &function.body.params);
        renamed.into_iter().for_each(|(old, new)| rewriter.bind(&[old], &[new]));
        let built = build(&mut rewriter);
        self.builder = rewriter.builder;
        self.builder.loc = loc;
        built
    }
}
