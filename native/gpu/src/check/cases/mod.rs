//! The known-answer cases. Their sizes leave tails that fill no tile, vector or group of threads.
//!
//! Nearly each case compiles a kernel, which is what a first check spends its time on.

mod dense;
mod elementwise;
mod lines;

use std::sync::Arc;

use tenon_core::{GpuOptions, Op, Tensor};

use super::Family;
use super::inputs::Draw;

/// So many multiprocessors leave small inputs to small tiles, and split their sums.
const LARGE_CARD: usize = 64;

/// A prime, so that a vector of this length fills no whole number of groups or packs.
const ODD_LENGTH: usize = 1031;

type DrawInputs = dyn Fn(&mut Draw) -> Vec<Tensor> + Send + Sync;

/// An op, and the way to draw its inputs.
#[derive(Clone)]
pub(super) struct Case {
    pub family: Family,
    pub name: &'static str,
    pub op: Op,
    pub options: GpuOptions,
    inputs: Arc<DrawInputs>,
}

impl Case {
    fn new(
        family: Family,
        name: &'static str,
        op: impl Into<Op>,
        inputs: impl Fn(&mut Draw) -> Vec<Tensor> + Send + Sync + 'static,
    ) -> Self {
        let options = GpuOptions { multiprocessors: Some(LARGE_CARD), ..GpuOptions::default() };
        Self { family, name, op: op.into(), options, inputs: Arc::new(inputs) }
    }

    /// With the kernel that a model's large tensors get.
    fn in_large_tiles(mut self) -> Self {
        self.options.multiprocessors = Some(1);
        self
    }

    /// The shapes and parameters are the same in each round.
    pub fn inputs_of_round(&self, round: usize) -> Vec<Tensor> {
        (self.inputs)(&mut Draw::new(round))
    }
}

/// Those that take longest to compile come first, so that the threads end together.
pub(super) fn all() -> Vec<Case> {
    [
        dense::convolutions(),
        dense::attention(),
        elementwise::functions(),
        dense::products(),
        dense::other_types(),
        dense::pooling(),
        dense::gradients(),
        lines::reductions(),
        lines::normalisation(),
        lines::rearranging(),
        lines::resizing(),
        elementwise::masks(),
        elementwise::integers(),
    ]
    .concat()
}

#[cfg(test)]
mod tests {
    use tenon_core::Fact;

    use super::*;

    #[test]
    fn each_family_has_cases_that_use_its_kernels() {
        let cases = all();
        for family in &Family::ALL[1..] {
            assert!(cases.iter().any(|case| case.family == *family), "{family:?}");
        }
        for case in cases {
            let facts = Vec::from_iter(case.inputs_of_round(0).into_iter().map(Fact::of));
            let facts = Vec::from_iter(&facts);
            let needed = Family::needed_by(&case.op, &facts, &case.op.infer(&facts).unwrap());
            assert!(needed.contains(&case.family), "{}", case.name);
        }
    }
}
