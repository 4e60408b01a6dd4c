//! Ops: meaning without execution.
//!
//! Each op has one rule, from the [`Fact`]s of its inputs to those of its outputs. The rule serves
//! partial shapes when a graph is built and concrete ones when it runs, so bad input is refused
//! once, before any kernel sees it. Next to its rule an op has the index arithmetic that all back
//! ends share; those functions take concrete facts that the rule has accepted.
//!
//! An op's documentation starts with its inputs. *Parameters*, in italics, are inputs whose
//! elements the rule reads: usually constants, but a graph may compute or feed them.

mod arrange;
mod attention;
mod backward;
mod control;
mod conv;
mod cost;
mod elementwise;
mod epilogue;
mod expect;
mod filter;
mod host;
mod matmul;
mod measure;
mod pool;
mod recurrence;
mod reduce;
mod reshape;
mod resize;
mod source;
mod strided_slice;
mod view;
mod window;

pub use arrange::{Gather, GatherGeometry, PadMode, concat_axis, paddings};
pub use attention::{Attention, AttentionGeometry, Heads};
pub use backward::{FilterGradient, PoolGradient};
pub use control::{Control, agreement, common_shape};
pub use conv::{Conv, ConvGeometry, ConvKind};
pub use elementwise::{Binary, Chain, Link, Unary};
pub use epilogue::{Epilogue, EpilogueOperands};
pub use expect::Expect;
pub use filter::ChannelShares;
pub use host::{Host, HostOp};
pub use matmul::{MatMul, MatMulGeometry};
pub use measure::{Measure, Term};
pub use pool::{Pool, PoolGeometry, PoolKind};
pub use recurrence::{Collected, Recurrence};
pub use reduce::{ArgReduce, AxisGeometry, LayerNorm, Reduce, ReduceGeometry, Reduction, Scan};
pub use reshape::Reshape;
pub use resize::{Resize, ResizeAxis};
pub use source::{Input, Variable};
pub use strided_slice::StridedSlice;
pub use view::View;
pub use window::{Padding, WindowAxis};

use crate::{DType, Error, Fact, Result, Shape, Tensor, ensure, error};

/// What a node computes. Layouts are channels-last.
#[derive(Clone, Debug, PartialEq)]
pub enum Op {
    /// A feed.
    Input(Input),
    /// A constant, on the host.
    Const(Tensor),
    /// The variable's present value.
    Read(Variable),
    /// (value): replaces the variable's value. No outputs.
    Assign(Variable),
    /// (starts, values), both on the host: overwrites parts of the variable's value. The values
    /// are a run of elements for each start, which is a row-major position. No outputs.
    Patch(Variable),
    /// Whether the variable has a value.
    IsSet(Variable),
    /// Branches and loops.
    Control(Control),

    /// (x): the shape of x, as a vector of this integer type.
    Shape(DType),
    /// Products of the inputs' sizes.
    Measure(Measure),
    /// The same bytes under another shape.
    Reshape(Reshape),
    /// The first input, once the shapes of all are checked.
    Expect(Expect),

    /// (x): a function of each element.
    Unary(Unary),
    /// (x, y): a function of each pair of elements, after broadcasting.
    Binary(Binary),
    /// (condition, x, y): x where the condition holds and y elsewhere, after broadcasting.
    Select,
    /// (x): each element converted to this type, as TensorFlow's `Cast` does it.
    Cast(DType),
    /// Element-wise ops, fused.
    Chain(Chain),

    /// Folds some axes away.
    Reduce(Reduce),
    /// Finds an extreme along an axis.
    ArgReduce(ArgReduce),
    /// A running sum or product.
    Scan(Scan),
    /// (x): softmax over the last axis.
    Softmax {
        /// Whether the result is its logarithm.
        log: bool,
    },
    /// Normalises the last axis.
    LayerNorm(LayerNorm),

    /// Matrix products.
    MatMul(MatMul),
    /// Scaled dot-product attention.
    Attention(Attention),
    /// Convolution and its transpose.
    Conv(Conv),
    /// The maximum or mean of a sliding window.
    Pool(Pool),
    /// The gradient of a convolution's filter.
    FilterGradient(FilterGradient),
    /// The gradient of pooling.
    PoolGradient(PoolGradient),
    /// Ops on images, each reading the one before, to be computed a band of lines at a time.
    Bands(Chain),
    /// A recurrent layer's loop.
    Recurrence(Recurrence),
    /// Images at another size.
    Resize(Resize),

    /// Copies of an input's elements, picked by a strided walk.
    View(View),
    /// (x…, *axis*): the inputs joined along an axis.
    Concat,
    /// (x, *paddings* \[rank, 2\]), and a scalar to fill with if the mode is `Constant`.
    Pad(PadMode),
    /// Slices picked by index.
    Gather(Gather),
    /// (*start*, *limit*, *delta*): the vector of `start + i × delta` short of the limit.
    Range,

    /// An op of the long tail, which brings its own rule and runs on the host.
    Host(Host),
}

impl Op {
    /// The op's rule: checks the inputs and tells what is known of the outputs.
    ///
    /// Given concrete inputs, every op but `Read`, `Control` and `Host` has concrete outputs.
    /// Whoever builds a graph supplies the documented number of inputs.
    pub fn infer(&self, inputs: &[&Fact]) -> Result<Vec<Fact>> {
        if self.needs_kernel() && inputs.iter().any(|input| input.dtype == DType::Variant) {
            return Err(error!(Unimplemented, "the op is not supported for variants"));
        }
        let output = match self {
            Self::Input(input) => Fact::new(input.dtype, input.shape.clone()),
            Self::Const(tensor) => Fact::of(tensor.clone()),
            Self::Read(variable) => Fact::new(variable.dtype, variable.shape.clone()),
            Self::Assign(variable) => return variable.check(inputs[0]).map(|()| Vec::new()),
            Self::Patch(variable) => return variable.check_patch(inputs).map(|()| Vec::new()),
            Self::IsSet(_) => Fact::new(DType::Bool, Shape::SCALAR),
            Self::Control(control) => return control.infer(inputs),
            Self::Shape(dtype) => measure::infer_shape(*dtype, inputs[0])?,
            Self::Measure(measure) => measure.infer(inputs)?,
            Self::Reshape(reshape) => reshape.infer(inputs)?,
            Self::Expect(expect) => expect.infer(inputs)?,
            Self::Unary(unary) => unary.infer(inputs[0])?,
            Self::Binary(binary) => binary.infer(inputs[0], inputs[1])?,
            Self::Select => elementwise::infer_select(inputs)?,
            Self::Cast(dtype) => elementwise::infer_cast(*dtype, inputs[0])?,
            Self::Chain(chain) | Self::Bands(chain) => chain.infer(inputs)?,
            Self::Reduce(reduce) => reduce.infer(inputs)?,
            Self::ArgReduce(arg_reduce) => arg_reduce.infer(inputs)?,
            Self::Scan(scan) => scan.infer(inputs)?,
            Self::Softmax { .. } => reduce::infer_along_last_axis(inputs[0])?,
            Self::LayerNorm(norm) => norm.infer(inputs)?,
            Self::MatMul(matmul) => matmul.infer(inputs)?,
            Self::Attention(attention) => attention.infer(inputs)?,
            Self::Conv(conv) => conv.infer(inputs)?,
            Self::Pool(pool) => pool.infer(inputs)?,
            Self::FilterGradient(op) => op.infer(inputs)?,
            Self::PoolGradient(op) => op.infer(inputs)?,
            Self::Recurrence(recurrence) => return recurrence.infer(inputs),
            Self::Resize(resize) => resize.infer(inputs)?,
            Self::View(view) => return view.infer(inputs),
            Self::Concat => arrange::infer_concat(inputs)?,
            Self::Pad(mode) => mode.infer(inputs)?,
            Self::Gather(gather) => gather.infer(inputs)?,
            Self::Range => arrange::infer_range(inputs)?,
            Self::Host(host) => return host.infer(inputs),
        };
        Ok(vec![output])
    }

    /// Whether the rule needs the elements of this one of `count` inputs. In a run they are on
    /// the host, whatever the op's device.
    pub fn is_parameter(&self, input: usize, count: usize) -> bool {
        match self {
            Self::Reshape(_) | Self::View(_) | Self::Pool(_) | Self::Resize(_) => input > 0,
            Self::Reduce(_) | Self::ArgReduce(_) | Self::Scan(_) | Self::Pad(_) => input == 1,
            Self::Conv(conv) => conv.kind == ConvKind::Transposed && input == 2,
            Self::FilterGradient(_) => input == 2,
            Self::PoolGradient(_) => (1..=3).contains(&input),
            Self::Concat | Self::Gather(_) => input == count - 1,
            Self::Bands(chain) => chain.has_parameter(input),
            Self::Recurrence(op) => input == count - 1 || op.body.has_parameter(input),
            Self::Range | Self::Control(Control::When(_)) => true,
            _ => false,
        }
    }

    /// The inputs and outputs that lie on the op's device: all but its parameters.
    pub fn data<'a>(&self, inputs: &[&'a Fact], outputs: &'a [Fact]) -> Vec<&'a Fact> {
        let positions = (0..inputs.len()).filter(|&at| !self.is_parameter(at, inputs.len()));
        positions.map(|at| inputs[at]).chain(outputs).collect()
    }

    /// Whether it only moves the bits of elements, and so needs no arithmetic in their type.
    pub fn only_moves_elements(&self, inputs: &[&Fact]) -> bool {
        match self {
            Self::Select | Self::View(_) | Self::Concat | Self::Pad(_) | Self::Gather(_) => true,
            Self::Resize(resize) => !resize.bilinear,
            Self::Cast(to) => *to == inputs[0].dtype,
            _ => false,
        }
    }

    /// Whether this input's elements matter, rather than its shape alone.
    pub fn reads_elements(&self, input: usize) -> bool {
        !matches!((self, input), (Self::Shape(_) | Self::Measure(_), _) | (Self::Expect(_), 1..))
    }

    /// Whether a back end computes it. The executor itself serves the other ops.
    pub fn needs_kernel(&self) -> bool {
        use Op::*;
        let is_state = matches!(
            self,
            Input(_) | Const(_) | Read(_) | Assign(_) | Patch(_) | IsSet(_) | Control(_)
        );
        !is_state && !matches!(self, Shape(_) | Measure(_) | Reshape(_) | Expect(_) | Host(_))
    }

    /// Whether it must run even if nothing reads its outputs.
    pub fn has_effects(&self) -> bool {
        match self {
            Self::Assign(_) | Self::Patch(_) => true,
            Self::Host(host) => host.has_effects(),
            _ => false,
        }
    }

    /// Whether its outputs depend on its inputs alone, so that it can be folded or shared.
    pub fn is_pure(&self) -> bool {
        !self.has_effects()
            && !matches!(self, Self::Input(_) | Self::Read(_) | Self::IsSet(_) | Self::Control(_))
    }
}

macro_rules! ops_from {
    ($($op:ident),+) => {$(
        impl From<$op> for Op {
            fn from(op: $op) -> Self {
                Self::$op(op)
            }
        }
    )+};
}

ops_from!(
    Input,
    Control,
    Measure,
    Reshape,
    Expect,
    Unary,
    Binary,
    Chain,
    Reduce,
    ArgReduce,
    Scan,
    LayerNorm,
    MatMul,
    Attention,
    Conv,
    Pool,
    FilterGradient,
    PoolGradient,
    Resize,
    View,
    Gather,
    Host
);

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
