//! A plain kernel for every op and type. They run whatever has no tuned kernel, and are the
//! reference that the tuned ones are tested against.
//!
//! Three things keep their code small. Ops that only move data are compiled for each width of
//! element (`bits`). Arithmetic is compiled for seven types (`number`), and other types are widened
//! to one of those. And fused ops are sequences of the plain ones (`compose`).
//!
//! Most files are one op. Each has a function that takes a [`KernelContext`], does all that depends
//! on shapes alone, and returns the `Launch` that does the rest. A new op needs such a function and
//! a line in [`specialize`].

mod arg_reduce;
mod binary;
mod bits;
mod cast;
mod chunks;
mod complex;
mod compose;
mod concat;
mod conv;
mod elementwise;
mod gather;
mod gemm;
mod gradients;
mod matmul;
mod narrow;
mod number;
mod pad;
mod pixel;
mod pool;
mod reduce;
mod resize;
mod scan;
mod sequence;
mod softmax;
mod strided;
#[cfg(test)]
mod tests;
mod unary;
mod view;

use std::sync::Arc;

use tenon_core::{DType, Error, Fact, Kernel, Launch, Op, Result, error};

use crate::threads::Threads;
pub(crate) use {
    binary::on_floats as binary_function,
    chunks::{STEPS_PER_NANO, chunk_count, in_chunks, row_pieces},
    elementwise::{Map, Zip},
    strided::read,
    unary::on_floats as unary_function,
};

/// The kernel for an op. It keeps nothing but the op, since there are no weights to pack.
pub(crate) fn prepare(
    op: &Op,
    _: &[&Fact],
    _: &[Fact],
    threads: &Arc<Threads>,
) -> Result<Arc<dyn Kernel>> {
    Ok(Arc::new(GeneralKernel { op: op.clone(), threads: threads.clone() }))
}

struct GeneralKernel {
    op: Op,
    threads: Arc<Threads>,
}

impl Kernel for GeneralKernel {
    fn specialize(self: Arc<Self>, inputs: &[&Fact], outputs: &[Fact]) -> Result<Launch> {
        specialize(&self.op, KernelContext { inputs, outputs, threads: self.threads.clone() })
    }
}

/// What an op is specialised for: its concrete inputs and outputs, and the threads to run on.
struct KernelContext<'a> {
    inputs: &'a [&'a Fact],
    outputs: &'a [Fact],
    threads: Arc<Threads>,
}

impl KernelContext<'_> {
    /// The type of the first input.
    fn dtype(&self) -> DType {
        self.inputs[0].dtype
    }

    /// The error for a type that the op's shape rule should have refused.
    fn unsupported(&self) -> Error {
        error!(Unimplemented, "the CPU has no kernel for this op on {}", self.dtype())
    }
}

/// Picks the kernel for an op and its type. The order of the arms matters.
fn specialize(op: &Op, context: KernelContext) -> Result<Launch> {
    match op {
        // These move or convert data, in any type.
        Op::View(view) => view::specialize(view, context),
        Op::Concat => concat::specialize(context),
        Op::Pad(mode) => pad::specialize(*mode, context),
        Op::Gather(gather) => gather::specialize(gather, context),
        Op::Resize(resize) => resize::specialize(*resize, context),
        Op::Select => elementwise::select(context),
        Op::Cast(_) => cast::specialize(context),
        Op::Range => cast::range(context),

        // These are made of other kernels. 16-bit floats are computed in float32.
        Op::Chain(chain) => compose::chain(chain, context),
        Op::Fused(_) => compose::fused(op, context),
        Op::MatMul(matmul) if !matmul.epilogue.is_empty() => compose::matmul(matmul, context),
        Op::Conv(conv) if !conv.epilogue.is_empty() => compose::conv(conv, context),
        _ if matches!(context.dtype(), DType::F16 | DType::BF16) => compose::widened(op, context),
        Op::LayerNorm(norm) => compose::layer_norm(norm, context),
        Op::Attention(attention) => compose::attention(attention, context),

        // These handle narrow integers and booleans themselves.
        Op::Unary(unary) => unary::specialize(*unary, context),
        Op::Binary(binary) => binary::specialize(*binary, context),
        Op::Reduce(reduce) => reduce::specialize(*reduce, context),

        // The rest is compiled only for the types of `number`.
        _ if number::computed_as(context.dtype()) != context.dtype() => {
            compose::widened(op, context)
        }
        Op::ArgReduce(arg_reduce) => arg_reduce::specialize(*arg_reduce, context),
        Op::Scan(scan) => scan::specialize(*scan, context),
        Op::Softmax { log } => softmax::specialize(*log, context),
        Op::MatMul(matmul) => matmul::specialize(matmul, context),
        Op::Conv(conv) => conv::specialize(conv, context),
        Op::FilterGradient(op) => gradients::filter(op, context),
        Op::PoolGradient(op) => gradients::pool(op, context),
        Op::Pool(pool) => pool::specialize(pool, context),
        _ => Err(error!(Internal, "{op:?} needs no kernel")),
    }
}
