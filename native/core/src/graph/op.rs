//! The set of ops, and what the runtime and the passes ask of any op.
//!
//! An op says what to compute, and nothing of how. The set is small because lowering removes
//! TensorFlow's aliases, the `NCHW` layout and old spellings of attributes, and builds many of its
//! ops from a few others.

use super::{Chain, Fused, Host};
use crate::ops::{
    ArgReduce, Attention, Binary, Control, Conv, ConvKind, Epilogue, Expect, FilterGradient,
    Gather, Input, LayerNorm, MatMul, Measure, PadMode, Pool, PoolGradient, Precision, Reduce,
    Reshape, Resize, Scan, Unary, Variable, View, concat, elementwise, measure, normalise, range,
};
use crate::{DType, Fact, Result, Shape, Tensor, error};

/// What a node computes. Images have their channels last.
///
/// Inputs are listed in parentheses, with [parameters](Self::is_parameter) in italics.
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
    /// (starts, values), both on the host: overwrites parts of the variable's value. Each start is
    /// a row-major position, and the values hold an equally long range of elements for each start.
    /// No outputs.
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

    /// Sums, means, products or extremes over some axes.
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

    /// A rare op, which brings its own rule and runs on the host.
    Host(Host),
    /// A back end's own op, which one of its passes has made.
    Fused(Fused),
}

impl Op {
    /// The op's shape rule, which checks the inputs and tells what is known of the outputs.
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
            Self::Chain(chain) => chain.infer(inputs)?,
            Self::Reduce(reduce) => reduce.infer(inputs)?,
            Self::ArgReduce(arg_reduce) => arg_reduce.infer(inputs)?,
            Self::Scan(scan) => scan.infer(inputs)?,
            Self::Softmax { .. } => normalise::infer_along_last_axis(inputs[0])?,
            Self::LayerNorm(norm) => norm.infer(inputs)?,
            Self::MatMul(matmul) => matmul.infer(inputs)?,
            Self::Attention(attention) => attention.infer(inputs)?,
            Self::Conv(conv) => conv.infer(inputs)?,
            Self::Pool(pool) => pool.infer(inputs)?,
            Self::FilterGradient(op) => op.infer(inputs)?,
            Self::PoolGradient(op) => op.infer(inputs)?,
            Self::Resize(resize) => resize.infer(inputs)?,
            Self::View(view) => return view.infer(inputs),
            Self::Concat => concat::infer(inputs)?,
            Self::Pad(mode) => mode.infer(inputs)?,
            Self::Gather(gather) => gather.infer(inputs)?,
            Self::Range => range::infer(inputs)?,
            Self::Host(host) => return host.infer(inputs),
            Self::Fused(fused) => return fused.infer(inputs),
        };
        Ok(vec![output])
    }

    /// Whether this one of `count` inputs is a *parameter*: an input whose elements the shape rule
    /// reads. In a run parameters are on the host, whatever the op's device.
    pub fn is_parameter(&self, input: usize, count: usize) -> bool {
        match self {
            Self::Reshape(_) | Self::View(_) | Self::Pool(_) | Self::Resize(_) => input > 0,
            Self::Reduce(_) | Self::ArgReduce(_) | Self::Scan(_) | Self::Pad(_) => input == 1,
            Self::Conv(conv) => conv.kind == ConvKind::Transposed && input == 2,
            Self::FilterGradient(_) => input == 2,
            Self::PoolGradient(_) => (1..=3).contains(&input),
            Self::Concat | Self::Gather(_) => input == count - 1,
            Self::Fused(fused) => fused.is_parameter(input, count),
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
        match self {
            Self::Shape(_) | Self::Measure(_) => false,
            Self::Expect(_) => input == 0,
            _ => true,
        }
    }

    /// What a product, a convolution or attention may round its operands to. Other ops have none.
    pub fn precision(&self) -> Option<Precision> {
        match self {
            Self::MatMul(MatMul { precision, .. })
            | Self::Conv(Conv { precision, .. })
            | Self::Attention(Attention { precision, .. }) => Some(*precision),
            _ => None,
        }
    }

    /// The same op with another [precision](Self::precision), if it has one.
    pub fn with_precision(&self, precision: Precision) -> Option<Self> {
        Some(match self {
            Self::MatMul(matmul) => MatMul { precision, ..*matmul }.into(),
            Self::Conv(conv) => Conv { precision, ..conv.clone() }.into(),
            Self::Attention(attention) => Attention { precision, ..*attention }.into(),
            _ => return None,
        })
    }

    /// The epilogue of a product or a convolution.
    pub fn epilogue(&self) -> Option<Epilogue> {
        match self {
            Self::MatMul(MatMul { epilogue, .. }) | Self::Conv(Conv { epilogue, .. }) => {
                Some(*epilogue)
            }
            _ => None,
        }
    }

    /// The same as [`Self::epilogue`], to change it.
    pub fn epilogue_mut(&mut self) -> Option<&mut Epilogue> {
        match self {
            Self::MatMul(matmul) => Some(&mut matmul.epilogue),
            Self::Conv(conv) => Some(&mut conv.epilogue),
            _ => None,
        }
    }

    /// Whether a back end computes it. The executor itself serves the other ops.
    pub fn needs_kernel(&self) -> bool {
        use Op::*;
        let is_state = matches!(
            self,
            Input(_) | Const(_) | Read(_) | Assign(_) | Patch(_) | IsSet(_) | Control(_)
        );
        let is_about_shapes = matches!(self, Shape(_) | Measure(_) | Reshape(_) | Expect(_));
        !is_state && !is_about_shapes && !matches!(self, Host(_))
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

/// Implements `From` for each type that the variant of the same name holds.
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
