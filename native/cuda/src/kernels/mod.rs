//! Chooses the kernel for each op, and passes it its arguments.
//!
//! Each *launcher* here takes an op and a [`CallSite`] with concrete shapes. It compiles a kernel
//! of `cuda-kernels`, works out its grid and its arguments, and returns a closure that only
//! enqueues. A kernel is compiled for each formula and set of types, never for a shape. Each
//! `#[repr(C)]` struct mirrors the struct of the same name in the kernel's file.
//!
//! | Module | Ops |
//! |---|---|
//! | `elementwise` | unary and binary ops, selections, casts and their chains, all in one kernel |
//! | `movement` | views, concatenation, padding, gathering, ranges and resizing |
//! | `products` | matrix products and attention |
//! | `windows` | convolution, pooling and their gradients |
//! | `reduce` | reductions, the positions of extremes, and scans |
//! | `normalise` | softmax and layer normalisation |
//! | `common` | what all launchers use |
//!
//! Whatever is split is added up in a fixed order, so a run repeats exactly.
//!
//! Two limits make a launcher decline. A broadcast, view or pad may have at most 8 axes after
//! neighbouring ones are merged. And only `elementwise`, `movement` and cuBLAS's products take
//! tensors of 2³¹ elements or more.

mod common;
mod elementwise;
mod movement;
mod normalise;
mod products;
mod reduce;
mod windows;

pub(crate) use common::CallSite;
use tenon_core::{DType, Fact, Launch, Op, Result, error};

use crate::watchdog;

/// Declines, with the reason, an op on types that have no kernel.
pub(crate) fn check_types(op: &Op, inputs: &[&Fact], outputs: &[Fact]) -> Result<()> {
    let has = |dtype| inputs.iter().copied().chain(outputs).any(|fact| fact.dtype == dtype);
    if has(DType::String) {
        return Err(error!(Unimplemented, "CUDA has no kernels for strings"));
    }
    if has(DType::Complex128) {
        return Err(error!(Unimplemented, "CUDA has no kernels for complex128"));
    }
    if has(DType::Complex64) && !op.only_moves_elements(inputs) {
        return Err(error!(Unimplemented, "CUDA has no complex arithmetic"));
    }
    Ok(())
}

/// The launch of an op that has passed [`check_types`].
pub(crate) fn specialize(op: &Op, site: CallSite) -> Result<Launch> {
    // Only these products can be split into pieces that are short enough for a watchdog.
    if let Op::MatMul(matmul) = op
        && site.dtype().is_float()
    {
        return products::float_matmul(matmul, site);
    }
    watchdog::check_unsplit(site.watched_seconds)?;

    match op {
        Op::Unary(_) | Op::Binary(_) | Op::Select | Op::Cast(_) | Op::Chain(_) => {
            elementwise::elementwise(op, site)
        }
        Op::View(view) => movement::view(view, site),
        Op::Concat => movement::concat(site),
        Op::Pad(mode) => movement::pad(*mode, site),
        Op::Gather(gather) => movement::gather(gather, site),
        Op::Range => movement::range(site),
        Op::Resize(resize) => movement::resize(*resize, site),
        Op::Reduce(reduce) => reduce::reduce(*reduce, site),
        Op::ArgReduce(arg_reduce) => reduce::arg_reduce(*arg_reduce, site),
        Op::Scan(scan) => reduce::scan(*scan, site),
        Op::Softmax { log } => normalise::softmax(*log, site),
        Op::LayerNorm(norm) => normalise::layer_norm(*norm, site),
        Op::MatMul(matmul) => products::integer_matmul(matmul, site),
        Op::Attention(attention) => products::attention(*attention, site),
        Op::Conv(conv) => windows::conv(conv, site),
        Op::Pool(pool) => windows::pool(pool, site),
        Op::FilterGradient(op) => windows::filter_gradient(op, site),
        Op::PoolGradient(op) => windows::pool_gradient(op, site),
        _ => Err(error!(Unimplemented, "CUDA has no kernel for it")),
    }
}
