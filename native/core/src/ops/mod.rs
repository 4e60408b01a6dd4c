//! Each op's attributes, shape rule and index arithmetic.
//!
//! An op has one shape rule, `infer`, from the [`Fact`]s of its inputs to those of its outputs. The
//! rule serves partial shapes when a graph is built and concrete ones when it runs. So bad input is
//! refused in one place, before any kernel sees it.
//!
//! Next to its rule an op has the index arithmetic that all back ends share, usually in a function
//! named `geometry`. Those functions take concrete facts that the rule has accepted.

mod attention;
mod backward;
pub(crate) mod concat;
mod control;
mod conv;
pub(crate) mod elementwise;
mod epilogue;
mod expect;
mod gather;
mod matmul;
pub(crate) mod measure;
pub(crate) mod normalise;
mod pad;
mod pool;
mod precision;
pub(crate) mod range;
mod reduce;
mod reshape;
mod resize;
mod source;
mod strided_slice;
mod view;
mod view_walks;
mod window;

pub use attention::{Attention, AttentionGeometry, Heads};
pub use backward::{FilterGradient, PoolGradient};
pub use concat::concat_axis;
pub use control::{Control, agreement, common_shape};
pub use conv::{Conv, ConvGeometry, ConvKind};
pub use elementwise::{Binary, Unary};
pub use epilogue::{Epilogue, EpilogueOperands};
pub use expect::Expect;
pub use gather::{Gather, GatherGeometry};
pub use matmul::{MatMul, MatMulGeometry};
pub use measure::{Measure, Term};
pub use normalise::LayerNorm;
pub use pad::{PadMode, paddings};
pub use pool::{Pool, PoolGeometry, PoolKind};
pub use precision::Precision;
pub use reduce::{ArgReduce, AxisGeometry, Reduce, ReduceGeometry, Reduction, Scan};
pub use reshape::Reshape;
pub use resize::{Resize, ResizeAxis};
pub use source::{Input, Variable};
pub use strided_slice::StridedSlice;
pub use view::View;
pub use window::{Padding, WindowAxis};

use crate::{DType, Error, Fact, Result, ensure, resolve_axis};

/// The type that all the inputs share, which must be one that the op `accepts`.
fn common_dtype(inputs: &[&Fact], accepts: impl Fn(DType) -> bool) -> Result<DType> {
    let dtype = inputs[0].dtype;
    for input in inputs {
        ensure!(input.dtype == dtype, "the inputs' types differ: {dtype} and {}", input.dtype);
    }
    if accepts(dtype) { Ok(dtype) } else { Err(Error::undefined_for(dtype)) }
}

/// The elements of a parameter in a run.
fn concrete_ints(parameter: &Fact) -> Vec<i64> {
    parameter.ints().expect("parameters are known in a run")
}

/// The axis that a parameter names in a run, which the rule has found to be in range.
fn concrete_axis(parameter: &Fact, rank: usize) -> usize {
    concrete_ints(parameter)[0].rem_euclid(rank as i64) as usize
}

/// For each axis, whether it is listed. None may be listed twice.
fn axis_mask(axes: &[i64], rank: usize) -> Result<Vec<bool>> {
    let mut mask = vec![false; rank];
    for &axis in axes {
        let position = resolve_axis(axis, rank)?;
        ensure!(!mask[position], "axis {axis} is listed twice in {axes:?}");
        mask[position] = true;
    }
    Ok(mask)
}
