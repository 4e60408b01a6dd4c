//! Fast kernels for the float32 work that models spend their time in.
//!
//! Only the innermost loops are compiled for each instruction set, into a table of [`Routines`].
//! All that plans and shares out the work exists once, and calls them through that table.

mod attention;
mod chain;
mod conv;
mod depthwise;
mod finish;
mod fold;
mod functions;
mod matmul;
mod product;
mod rows;
mod scratch;
#[cfg(test)]
mod tests;
mod winograd;

use std::sync::Arc;

use tenon_core::op::Link;
use tenon_core::{DType, Fact, Kernel, Launch, Op, Result};

use crate::general;
use crate::simd::{Compiled, Vector};
use crate::threads::Threads;
use product::{Packed, Tiles, WeightCache};

/// The inner loops of one instruction set.
pub(crate) struct Routines {
    tiles: Tiles,
    dots: product::Dots,
    depthwise: depthwise::Table,
    functions: functions::Table,
    folds: fold::Table,
    rows: rows::Table,
    winograd: winograd::Table,
}

impl Compiled for Routines {
    fn compile<V: Vector>() -> Self {
        Self {
            tiles: Tiles::compile::<V>(),
            dots: product::dots::<V>,
            depthwise: Compiled::compile::<V>(),
            functions: Compiled::compile::<V>(),
            folds: Compiled::compile::<V>(),
            rows: Compiled::compile::<V>(),
            winograd: Compiled::compile::<V>(),
        }
    }
}

/// What all the kernels of one back end share.
struct Machine {
    routines: Routines,
    threads: Arc<Threads>,
    weights: WeightCache,
}

/// The tuned kernels of one instruction set.
pub(crate) struct Kernels(Arc<Machine>);

impl Kernels {
    pub fn new(routines: Routines, threads: Arc<Threads>) -> Self {
        Self(Arc::new(Machine { routines, threads, weights: WeightCache::default() }))
    }

    /// A kernel for the op, or `None` to leave it to the general ones.
    pub fn prepare(
        &self,
        op: &Op,
        inputs: &[&Fact],
        outputs: &[Fact],
    ) -> Result<Option<Arc<dyn Kernel>>> {
        let is_float = |fact: &Fact| fact.dtype == DType::F32;
        if !inputs.first().is_some_and(|x| is_float(x)) || !outputs.iter().all(is_float) {
            return Ok(None);
        }
        let layouts = match op {
            Op::MatMul(matmul) => matmul::weight_layouts(matmul, inputs),
            Op::Conv(conv) => conv::weight_layouts(conv, inputs, &outputs[0]),
            Op::Unary(_) | Op::Binary(_) | Op::Chain(_) | Op::Reduce(_) | Op::Pool(_) => Vec::new(),
            Op::Softmax { .. } | Op::LayerNorm(_) | Op::Attention(_) => Vec::new(),
            _ => return Ok(None),
        };
        let machine = self.0.clone();
        let pack = |layout| machine.weights.pack(&machine, inputs[1], layout).transpose();
        let weights = layouts.into_iter().filter_map(pack).collect::<Result<_>>()?;
        Ok(Some(Arc::new(Tuned { op: op.clone(), machine, weights })))
    }
}

struct Tuned {
    op: Op,
    machine: Arc<Machine>,
    /// The second input, packed in each layout that the op reads it in, if it is constant.
    weights: Vec<Arc<Packed>>,
}

impl Tuned {
    /// `None` for the rare shapes that the general kernels serve as well.
    fn plan(&self, inputs: &[&Fact], output: &Fact) -> Option<Launch> {
        if inputs.iter().any(|input| input.sizes().contains(&0)) {
            return None;
        }
        let site = Site { inputs, output, machine: self.machine.clone(), weights: &self.weights };
        match &self.op {
            Op::MatMul(matmul) => matmul::specialize(matmul, site),
            Op::Conv(conv) => conv::specialize(conv, site),
            Op::Attention(attention) => attention::specialize(*attention, site),
            Op::Chain(chain) => chain::specialize(&chain.links, site),
            op @ (Op::Unary(_) | Op::Binary(_)) => {
                let link = Link { op: op.clone(), operands: (0..inputs.len()).collect() };
                chain::specialize(&[link], site)
            }
            Op::Reduce(reduce) => fold::reduce(*reduce, site),
            Op::Pool(pool) => fold::pool(pool, site),
            Op::Softmax { log } => rows::specialize_softmax(*log, site),
            Op::LayerNorm(norm) => rows::specialize_layer_norm(*norm, site),
            _ => None,
        }
    }
}

impl Kernel for Tuned {
    fn specialize(self: Arc<Self>, inputs: &[&Fact], outputs: &[Fact]) -> Result<Launch> {
        match self.plan(inputs, &outputs[0]) {
            Some(launch) => Ok(launch),
            None => general::prepare(&self.op, inputs, outputs, &self.machine.threads)?
                .specialize(inputs, outputs),
        }
    }
}

/// Where an op is to run: on which concrete shapes, none of them empty, and with what.
struct Site<'a> {
    inputs: &'a [&'a Fact],
    output: &'a Fact,
    machine: Arc<Machine>,
    weights: &'a [Arc<Packed>],
}

impl Site<'_> {
    /// A launch that hands `work` the inputs and the output's elements.
    ///
    /// Kernels index by the shapes that they were planned for, without bounds checks. Their safety
    /// rests on the check made here, that the tensors have those sizes.
    fn launch(
        self,
        mut work: impl FnMut(&Machine, &[&tenon_core::Tensor], &mut [f32]) + Send + 'static,
    ) -> Option<Launch> {
        let count = |fact: &Fact| fact.sizes().iter().product::<usize>();
        let input_counts: Vec<_> = self.inputs.iter().map(|input| count(input)).collect();
        let (output_count, machine) = (count(self.output), self.machine);
        Some(Box::new(move |_, inputs, outputs| {
            let fit = inputs.iter().map(|input| input.len()).eq(input_counts.iter().copied());
            assert!(fit && outputs[0].len() == output_count, "a launch keeps its shapes");
            work(&machine, inputs, outputs[0].data_mut());
            Ok(())
        }))
    }
}

/// Part `index` of `total` things cut into `parts` nearly equal ones.
#[inline]
fn even_part(total: usize, parts: usize, index: usize) -> std::ops::Range<usize> {
    if parts == 1 {
        return 0..total;
    }
    let start = |index: usize| index * (total / parts) + index.min(total % parts);
    start(index)..start(index + 1)
}
