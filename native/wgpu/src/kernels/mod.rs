//! Says which ops run on the GPU, and builds the shaders of each.
//!
//! A *launcher* takes an op and a [`CallSite`] with concrete shapes, and gives the op's shaders in
//! the order in which they run. A *quad* is four neighbouring elements in one `vec4`.
//!
//! | Module | Ops |
//! |---|---|
//! | `elementwise` | unary and binary ops, selections, casts and their chains |
//! | `movement` | views, concatenation, padding, gathering, ranges and resizing |
//! | `reduce` | reductions, the positions of extremes, and scans |
//! | `normalise` | softmax and layer normalisation |
//! | `gemm` | matrix products, with the one tiled shader that the next three use too |
//! | `conv` | convolution; a transposed one visits every tap, and so wastes work at strides over 1 |
//! | `attention` | attention, which stores its scores |
//! | `gradients` | the gradients of filters and of pooling |
//! | `window` | pooling and depthwise convolution |
//! | `epilogue` | the scale, bias, residual and activation after a product |

mod attention;
mod conv;
mod elementwise;
mod epilogue;
mod gemm;
mod gradients;
mod movement;
mod normalise;
mod reduce;
mod site;
mod window;

pub(crate) use site::CallSite;
use tenon_core::op::Reduction;
use tenon_core::{DType, Fact, Op, Result, error};

use crate::device::Gpu;
use crate::shader::Shader;

/// Declines, with the reason, types that have no kernel and tensors that no shader can reach.
pub(crate) fn check(op: &Op, CallSite { inputs, outputs, gpu, .. }: CallSite) -> Result<()> {
    let data = op.data(inputs, outputs);
    for fact in &data {
        check_bindable(fact, gpu)?;
    }
    if op.only_moves_elements(inputs) {
        return Ok(());
    }

    // The output of an argmax or argmin is only stored, as raw bits, so only its input's type needs
    // arithmetic.
    let computed = if matches!(op, Op::ArgReduce(_)) { &data[..1] } else { &data[..] };
    computed.iter().try_for_each(|fact| check_arithmetic(op, fact.dtype, gpu))
}

fn check_bindable(fact: &Fact, gpu: &Gpu) -> Result<()> {
    if fact.dtype.width() == 0 {
        return Err(error!(Unimplemented, "wgpu has no kernels for strings"));
    }
    if fact.dtype == DType::Complex128 {
        return Err(error!(Unimplemented, "wgpu has no kernels for complex128"));
    }
    // A size that is not known yet is checked when the kernel is specialised.
    let count = fact.shape.count().size().unwrap_or(0);
    let max_bytes = gpu.max_binding_bytes();
    if count.saturating_mul(fact.dtype.width()) > max_bytes {
        return Err(error!(
            Unimplemented,
            "{fact} is larger than the {max_bytes} bytes that the adapter can bind"
        ));
    }
    Ok(())
}

fn check_arithmetic(op: &Op, dtype: DType, gpu: &Gpu) -> Result<()> {
    let is_mean = matches!(op, Op::Reduce(reduce) if reduce.reduction == Reduction::Mean);
    match dtype {
        DType::I64 if !gpu.has_int64 => Err(error!(Unimplemented, "the adapter has no int64")),
        DType::I32 if is_mean && !gpu.has_int64 => {
            Err(error!(Unimplemented, "the adapter has no int64 to add up integers in"))
        }
        DType::F32 | DType::I32 | DType::I64 | DType::Bool => Ok(()),
        DType::U8 if matches!(op, Op::Cast(_)) => Ok(()),
        other => Err(error!(Unimplemented, "wgpu has no arithmetic in {other}")),
    }
}

/// The shaders of an op that has passed [`check`], in order.
pub(crate) fn shaders(op: &Op, site: CallSite) -> Result<Vec<Shader>> {
    Ok(match op {
        Op::Unary(_) | Op::Binary(_) | Op::Select | Op::Cast(_) | Op::Chain(_) => {
            vec![elementwise::elementwise(op, site)]
        }
        Op::View(view) => movement::view(view, site),
        Op::Concat => movement::concat(site),
        Op::Pad(mode) => vec![movement::pad(*mode, site)],
        Op::Gather(gather) => vec![movement::gather(gather, site)],
        Op::Range => vec![movement::range(site)],
        Op::Resize(resize) => vec![movement::resize(*resize, site)],
        Op::Reduce(reduce) => reduce::reduce(*reduce, site),
        Op::ArgReduce(op) => reduce::arg_reduce(*op, site),
        Op::Scan(scan) => reduce::scan(*scan, site)?,
        Op::Softmax { log } => vec![normalise::softmax(*log, site)?],
        Op::LayerNorm(norm) => vec![normalise::layer_norm(*norm, site)?],
        Op::MatMul(matmul) => gemm::matmul(matmul, site),
        Op::Attention(attention) => attention::attention(*attention, site)?,
        Op::Conv(conv) => conv::conv(conv, site)?,
        Op::Pool(pool) => vec![window::pool(pool, site)?],
        Op::FilterGradient(op) => gradients::filter_gradient(op, site)?,
        Op::PoolGradient(op) => vec![gradients::pool_gradient(op, site)?],
        _ => return Err(error!(Unimplemented, "wgpu has no kernel for it")),
    })
}
