//! Which ops run on the GPU, and the shaders that each takes.

mod arrange;
mod attention;
mod backward;
mod conv;
mod elementwise;
mod epilogue;
mod normalise;
mod product;
mod reduce;
mod window;

use tenon_core::op::Reduction;
use tenon_core::{DType, Fact, Op, Result, error};

use crate::cell::Cell;
use crate::gpu::Gpu;
use crate::shader::Shader;

/// A thread takes at most so many elements in turn. Mesa's software driver silently leaves a
/// thread's loops after 65,535 turns in all, and other drivers end a kernel that runs for long.
const MOST_TURNS: usize = 16_384;

/// What an op is prepared or specialised for.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub inputs: &'a [&'a Fact],
    pub outputs: &'a [Fact],
    pub gpu: &'a Gpu,
    /// How many the work is shared among.
    pub multiprocessors: usize,
}

impl Site<'_> {
    /// The cell of the first input.
    fn cell(&self) -> Cell {
        Cell::of(self.inputs[0].dtype)
    }

    /// The elements of the first output.
    fn count(&self) -> usize {
        self.outputs[0].sizes().iter().product()
    }
}

/// Declines, with the reason, types that have no kernel and tensors that none can reach.
pub(crate) fn check(op: &Op, Site { inputs, outputs, gpu, .. }: Site) -> Result<()> {
    let data = op.data(inputs, outputs);
    for fact in &data {
        if fact.dtype.width() == 0 {
            return Err(error!(Unimplemented, "wgpu has no kernels for strings"));
        }
        let (count, most) = (fact.shape.count().size().unwrap_or(0), gpu.largest_binding());
        if count.saturating_mul(fact.dtype.width()) > most {
            return Err(error!(
                Unimplemented,
                "{fact} is larger than the {most} bytes that the adapter can bind"
            ));
        }
    }
    if op.only_moves_elements(inputs) {
        return Ok(());
    }
    let computed = match op {
        Op::ArgReduce(_) => &data[..1],
        _ => &data[..],
    };
    let is_summed_wide = matches!(op, Op::Reduce(reduce) if reduce.reduction == Reduction::Mean);
    for fact in computed {
        match fact.dtype {
            DType::I64 if !gpu.has_int64 => {
                return Err(error!(Unimplemented, "the adapter has no int64"));
            }
            DType::I32 if is_summed_wide && !gpu.has_int64 => {
                return Err(error!(
                    Unimplemented,
                    "the adapter has no int64 to add up integers in"
                ));
            }
            DType::F32 | DType::I32 | DType::I64 | DType::Bool => {}
            DType::U8 if matches!(op, Op::Cast(_)) => {}
            other => return Err(error!(Unimplemented, "wgpu has no arithmetic in {other}")),
        }
    }
    Ok(())
}

/// The dispatches of an op that has passed [`check`], in order.
pub(crate) fn shaders(op: &Op, site: Site) -> Result<Vec<Shader>> {
    Ok(match op {
        Op::Unary(_) | Op::Binary(_) | Op::Select | Op::Cast(_) | Op::Chain(_) => {
            vec![elementwise::compute(op, site)]
        }
        Op::View(view) => arrange::view(view, site),
        Op::Concat => arrange::concat(site),
        Op::Pad(mode) => vec![arrange::pad(*mode, site)],
        Op::Gather(gather) => vec![arrange::gather(gather, site)],
        Op::Range => vec![arrange::range(site)],
        Op::Resize(resize) => vec![arrange::resize(*resize, site)],
        Op::Reduce(reduce) => reduce::reduce(*reduce, site),
        Op::ArgReduce(op) => reduce::arg_reduce(*op, site),
        Op::Scan(scan) => reduce::scan(*scan, site)?,
        Op::Softmax { log } => vec![normalise::softmax(*log, site)?],
        Op::LayerNorm(norm) => vec![normalise::layer_norm(*norm, site)?],
        Op::MatMul(matmul) => product::matmul(matmul, site),
        Op::Attention(attention) => attention::shaders(*attention, site)?,
        Op::Conv(conv) => conv::shaders(conv, site)?,
        Op::FilterGradient(op) => backward::filter(op, site)?,
        Op::PoolGradient(op) => vec![backward::pool(op, site)?],
        Op::Pool(pool) => vec![window::pool(pool, site)?],
        _ => return Err(error!(Unimplemented, "wgpu has no kernel for it")),
    })
}

/// Declines work in which one thread would take so many elements.
fn check_turns(turns: usize) -> Result<()> {
    if turns > MOST_TURNS {
        return Err(error!(
            Unimplemented,
            "a thread would take {turns} elements, and the limit is {MOST_TURNS}"
        ));
    }
    Ok(())
}
