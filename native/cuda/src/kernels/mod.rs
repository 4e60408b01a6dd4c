//! Which ops run on the GPU, and the launchers of the kernels in `cuda-kernels`.

/// The [`SourceFile`] of this name, which may follow another that it builds on.
macro_rules! source {
    (@text $name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../cuda-kernels/", $name))
    };
    ($name:literal) => {
        $crate::kernels::SourceFile { name: $name, text: source!(@text $name) }
    };
    ($base:literal, $name:literal) => {
        $crate::kernels::SourceFile {
            name: $name,
            text: concat!(source!(@text $base), "#line 1\n", source!(@text $name)),
        }
    };
}

mod arrange;
mod attention;
mod backward;
mod cells;
mod conv;
mod elementwise;
mod epilogue;
mod formula;
mod matmul;
mod normalise;
mod parts;
mod pool;
mod product;
mod reduce;
mod resize;
mod source;
mod view;
mod window;

use std::any::Any;

use tenon_core::{DType, Fact, Launch, Op, Result, Tensor, error, launch};

use crate::gemm::Gemm;
use crate::gpu::{Function, Gpu};
use crate::memory::tensor_address;
use crate::stream::{CudaStream, Dims};
use crate::watchdog;

/// A file of `cuda-kernels`.
pub(crate) struct SourceFile {
    pub name: &'static str,
    pub text: &'static str,
}

/// What every module starts with.
pub(crate) static COMMON: SourceFile = source!("common.cu");

/// Declines, with the reason, what has no kernel.
pub(crate) fn check(op: &Op, inputs: &[&Fact], outputs: &[Fact]) -> Result<()> {
    let has = |dtype| inputs.iter().copied().chain(outputs).any(|fact| fact.dtype == dtype);
    if has(DType::String) {
        return Err(error!(Unimplemented, "CUDA has no kernels for strings"));
    }
    match op {
        Op::Select | Op::View(_) | Op::Concat | Op::Pad(_) | Op::Gather(_) => Ok(()),
        _ if has(DType::Complex64) => Err(error!(Unimplemented, "CUDA has no complex arithmetic")),
        _ => Ok(()),
    }
}

/// The launch of an op that has passed [`check`].
pub(crate) fn specialize(op: &Op, site: Site) -> Result<Launch> {
    if let Op::MatMul(matmul) = op
        && site.outputs[0].dtype.is_float()
    {
        return matmul::specialize(matmul, site);
    }
    watchdog::check_uncut(site.watched_seconds)?;
    match op {
        Op::Unary(_) | Op::Binary(_) | Op::Select | Op::Cast(_) | Op::Chain(_) => {
            elementwise::specialize(op, site)
        }
        Op::View(view) => view::specialize(view, site),
        Op::Concat => parts::concat(site),
        Op::Pad(mode) => arrange::pad(*mode, site),
        Op::Gather(gather) => arrange::gather(gather, site),
        Op::Range => arrange::range(site),
        Op::Resize(resize) => resize::specialize(*resize, site),
        Op::Reduce(reduce) => reduce::specialize(*reduce, site),
        Op::ArgReduce(arg_reduce) => reduce::arg_reduce(*arg_reduce, site),
        Op::Scan(scan) => reduce::scan(*scan, site),
        Op::Softmax { log } => normalise::softmax(*log, site),
        Op::LayerNorm(norm) => normalise::layer_norm(*norm, site),
        Op::Attention(attention) => attention::specialize(*attention, site),
        Op::Conv(conv) => conv::specialize(conv, site),
        Op::FilterGradient(op) => backward::filter(op, site),
        Op::PoolGradient(op) => backward::pool(op, site),
        Op::Pool(pool) => pool::specialize(pool, site),
        Op::MatMul(matmul) => product::specialize(matmul, site),
        _ => Err(error!(Unimplemented, "CUDA has no kernel for it")),
    }
}

/// What an op is specialised for.
#[derive(Clone, Copy)]
pub(crate) struct Site<'a> {
    pub inputs: &'a [&'a Fact],
    pub outputs: &'a [Fact],
    pub gpu: &'a Gpu,
    pub tf32: bool,
    /// How many the work is shared among.
    pub multiprocessors: usize,
    /// How long the op should take, if the card has a watchdog; otherwise zero.
    pub watched_seconds: f64,
}

impl Site<'_> {
    /// The `extern "C" __global__` function `name` of `common.cu`, the prelude and the file.
    ///
    /// The prelude picks the instance. Each new one is a compilation, so it never holds sizes.
    pub fn function(
        &self,
        file: &'static SourceFile,
        prelude: &str,
        name: &'static str,
    ) -> Result<Function> {
        self.gpu.function(file, prelude, name)
    }

    /// Boxes work that needs the stream as what it is.
    pub fn launch(
        &self,
        mut work: impl FnMut(&mut CudaStream, &[&Tensor], &mut [Tensor]) -> Result<()> + Send + 'static,
    ) -> Result<Launch> {
        let seconds = self.watched_seconds;
        launch(move |stream, inputs, outputs| {
            let stream = (stream as &mut dyn Any).downcast_mut::<CudaStream>();
            let stream = stream.expect("a kernel runs on its own back end's stream");
            stream.make_room_for(seconds)?;
            work(stream, inputs, outputs)
        })
    }
}
