//! Host ops whose rule tells the whole shape of their one output, once it sees the inputs' elements.

use std::sync::Arc;

use tenon_core::{DType, Fact, Result, Shape, Tensor, Value, error};

use super::Context;

type Rule = dyn Fn(&[&Fact]) -> Result<Shape> + Send + Sync;
type Fill = dyn Fn(&[Tensor], &mut Tensor) -> Result<()> + Send + Sync;

impl Context<'_> {
    /// The node's inputs, once their shapes match a pattern of `Expect`.
    pub fn inputs_matching(
        &self,
        pattern: &'static str,
        complaint: &'static str,
    ) -> Result<Vec<Value>> {
        let mut inputs = self.all_inputs()?;
        inputs[0] = self.expect(&inputs, pattern, complaint)?;
        Ok(inputs)
    }

    /// A host op with one output. In a run the rule sees every input as a constant, so it alone
    /// checks sizes and parameters. `fill` then gets zeros of that shape, unless there are none.
    pub fn filled(
        &self,
        inputs: &[Value],
        dtype: DType,
        rule: impl Fn(&[&Fact]) -> Result<Shape> + Send + Sync + 'static,
        fill: impl Fn(&[Tensor], &mut Tensor) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Value> {
        self.filled_by(inputs, dtype, Arc::new(rule), Box::new(fill))
    }

    fn filled_by(
        &self,
        inputs: &[Value],
        dtype: DType,
        rule: Arc<Rule>,
        fill: Box<Fill>,
    ) -> Result<Value> {
        let early_rule = rule.clone();
        let shapes = move |inputs: &[&Fact]| Ok(vec![early_rule(inputs)?]);
        let run = move |inputs: Vec<Tensor>| {
            let facts: Vec<_> = inputs.iter().cloned().map(Fact::of).collect();
            // Constants leave a size unknown only by overflowing.
            let sizes = rule(&Vec::from_iter(&facts))?.sizes();
            let sizes = sizes.ok_or_else(|| error!(InvalidArgument, "the result is too large"))?;
            let mut output = Tensor::zeros(dtype, &sizes)?;
            if !output.is_empty() {
                fill(&inputs, &mut output)?;
            }
            Ok(vec![output])
        };
        Ok(self.host_of(inputs, vec![dtype], shapes, run)?[0])
    }
}
