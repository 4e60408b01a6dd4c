//! What an operator's rule sees: its inputs, its options, and what the file says of its tensors.
//!
//! A rule reads an input either as it is [stored](Context::stored), or as the
//! [real numbers](Context::real) that it stands for. Its results are converted to the types of the
//! output tensors, so a float result is quantised if its tensor is.

use tenon_core::{DType, Error, Result, ensure, error};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::{Attr, ModelBuilder};

use super::quantize::{Grid, dequantize};
use super::storage::{read_variable, write_variable};
use super::translator::{Translator, as_stored};
use crate::file::{Blocks, Operator, Subgraph, Table, TensorInfo};

/// What a tensor of the file stands for in one call of its subgraph.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    Tensor(Expr<'a>),
    /// A variable or a table, as the operator that declares it. No node carries it, so it need not
    /// be an argument of a loop or a branch.
    Resource(&'a Operator<'a>),
}

impl<'a> Value<'a> {
    pub fn tensor(self) -> Result<Expr<'a>> {
        match self {
            Self::Tensor(value) => Ok(value),
            Self::Resource(_) => Err(error!(Unimplemented, "a resource is used as a tensor")),
        }
    }
}

/// Writes an operator's nodes.
#[derive(Clone, Copy)]
pub enum Rule {
    /// This op of TensorFlow's, on the real values of all inputs.
    Real(&'static str),
    /// This op of TensorFlow's, on all inputs as they are stored.
    Stored(&'static str),
    One(for<'a> fn(&Context<'a>) -> Result<Expr<'a>>),
    Many(for<'a> fn(&Context<'a>) -> Result<Vec<Expr<'a>>>),
    /// Some of the outputs may be resources.
    Any(for<'a> fn(&Context<'a>) -> Result<Vec<Value<'a>>>),
}

impl Rule {
    pub(super) fn apply<'a>(self, cx: &Context<'a>) -> Result<Vec<Value<'a>>> {
        let results = match self {
            Self::Real(op) => cx.builder.op(op, &cx.all(Context::real)?, &[]).outputs(),
            Self::Stored(op) => cx.on_stored(op, &[])?.outputs(),
            Self::One(rule) => vec![rule(cx)?],
            Self::Many(rule) => rule(cx)?,
            Self::Any(rule) => return rule(cx),
        };
        Ok(results.into_iter().map(Value::Tensor).collect())
    }
}

/// An operator in one call of its subgraph. Inputs are named by their positions.
pub struct Context<'a> {
    pub translator: &'a Translator<'a>,
    pub builder: &'a ModelBuilder,
    pub operator: &'a Operator<'a>,
    pub options: Table<'a>,
    subgraph: usize,
    inputs: Vec<Option<Value<'a>>>,
}

impl<'a> Context<'a> {
    pub(super) fn new(
        translator: &'a Translator<'a>,
        subgraph: usize,
        operator: &'a Operator<'a>,
        inputs: Vec<Option<Value<'a>>>,
    ) -> Self {
        let builder = translator.builder;
        Self { translator, builder, operator, options: operator.options, subgraph, inputs }
    }

    /// Whether an optional input is given.
    pub fn has(&self, position: usize) -> bool {
        matches!(self.inputs.get(position), Some(Some(_)))
    }

    pub fn value(&self, position: usize) -> Result<Value<'a>> {
        self.inputs.get(position).copied().flatten().ok_or_else(|| missing_input(position))
    }

    /// An input in its tensor's own type.
    pub fn stored(&self, position: usize) -> Result<Expr<'a>> {
        self.value(position)?.tensor()
    }

    /// An input as float32 if it is quantised or of half precision, and else as it is stored.
    /// Integers of over 16 bits are plain numbers, whatever scales their tensors have.
    pub fn real(&self, position: usize) -> Result<Expr<'a>> {
        self.as_real(position, self.stored(position)?)
    }

    /// Likewise for a value that is stored as this input is, such as a reshape of it.
    pub fn as_real(&self, position: usize, value: Expr<'a>) -> Result<Expr<'a>> {
        let tensor = self.input(position)?;
        if let Some(blocks) = &tensor.blocks {
            return self.dequantize_blocks(value, tensor, blocks);
        }
        Ok(match (Grid::of(tensor), value.dtype()) {
            (Some(grid), _) if grid.bits <= 16 => grid.dequantize(value),
            (_, DType::F16 | DType::BF16) => value.cast(DType::F32),
            _ => value,
        })
    }

    /// The real numbers that an input's levels would be in the output. Kernels that only choose among
    /// levels never look at their inputs' scales.
    pub fn real_in_output(&self, position: usize) -> Result<Expr<'a>> {
        let stored = self.stored(position)?;
        match Grid::of(self.output(0)?) {
            Some(grid) if grid.bits <= 16 && grid.dtype == stored.dtype() => {
                Ok(grid.dequantize(stored))
            }
            _ => self.real(position),
        }
    }

    /// The opposite of [`Self::as_real`]: real numbers, stored as this input is.
    pub fn as_stored(&self, position: usize, value: Expr<'a>) -> Result<Expr<'a>> {
        as_stored(value, self.input(position)?)
    }

    /// An input's scale, if it is quantised.
    pub fn scale(&self, position: usize) -> Option<f32> {
        Some(self.input(position).ok()?.quantization.as_ref()?.scales[0])
    }

    /// The output's grid, if it is of 8 bits and the kernel rescales to it from integers of these
    /// scales. Kernels for 16 bits round only once.
    pub fn rescaled_grid(&self, scales: &[f32]) -> Option<Grid> {
        let grid = Grid::of(self.output(0).ok()?).filter(|it| it.bits <= 8 && !scales.is_empty());
        Some(grid?.rescaling_from(scales))
    }

    /// A real result, quantised as the kernel does that computes it in integers of these scales.
    pub fn rescale(&self, y: Expr<'a>, scales: &[f32]) -> Expr<'a> {
        self.rescaled_grid(scales).map_or(y, |grid| grid.quantize(y))
    }

    /// An input that must have one element, as a scalar. Converters often give it an axis.
    pub fn scalar(&self, position: usize) -> Result<Expr<'a>> {
        Ok(self.as_scalar(self.stored(position)?))
    }

    pub fn as_scalar(&self, value: Expr<'a>) -> Expr<'a> {
        if value.known_rank() == Some(0) { value } else { value.reshape(self.builder.ints(&[])) }
    }

    /// All inputs, each read by a method such as [`Self::real`].
    pub fn all<T>(&self, read: fn(&Self, usize) -> Result<T>) -> Result<Vec<T>> {
        (0..self.inputs.len()).map(|position| read(self, position)).collect()
    }

    /// An optional input, read by a method such as [`Self::real`].
    pub fn optional<T>(
        &self,
        position: usize,
        read: impl FnOnce(&Self, usize) -> Result<T>,
    ) -> Result<Option<T>> {
        self.has(position).then(|| read(self, position)).transpose()
    }

    /// One of TensorFlow's ops, on all inputs as they are stored.
    pub fn on_stored(&self, op: &str, attrs: &[(&str, Attr)]) -> Result<Expr<'a>> {
        Ok(self.builder.op(op, &self.all(Self::stored)?, attrs))
    }

    /// An integer option, as the attribute of the same name.
    pub fn int_attr<'n>(&self, name: &'n str) -> Result<(&'n str, Attr)> {
        Ok((name, self.options.int(name)?.into()))
    }

    /// A boolean option, as the attribute of the same name.
    pub fn flag_attr<'n>(&self, name: &'n str) -> Result<(&'n str, Attr)> {
        Ok((name, self.options.flag(name)?.into()))
    }

    /// An input's rank, as it is inferred or else as the file states it.
    pub fn rank(&self, position: usize) -> Result<usize> {
        Ok(self.stored(position)?.known_rank().unwrap_or(self.input(position)?.sizes.len()))
    }

    /// The sizes of an input that must have N axes. An axis whose size is not inferred has the one
    /// that the file states, so [`Self::size`] is the one for axes that may be open.
    pub fn sizes<const N: usize>(&self, position: usize) -> Result<[i64; N]> {
        let stated = &self.input(position)?.sizes;
        let rank = self.rank(position)?;
        ensure!(rank == N, "its input {position} must have {N} axes, not {rank}");
        let fact = self.stored(position)?.fact();
        Ok(std::array::from_fn(|axis| {
            let inferred = fact.dims().and_then(|dims| dims[axis].size());
            inferred.or(stated.get(axis).copied()).unwrap_or(1) as i64
        }))
    }

    /// The size of an axis that may be open. It is a constant if it is inferred or the file fixes it.
    pub fn size(&self, position: usize, axis: usize) -> Result<Expr<'a>> {
        let size = self.stored(position)?.size(self.builder.int(axis as i64));
        let stated = self.input(position)?.shape.dims().and_then(|dims| dims.get(axis)?.known());
        Ok(match (size.known_ints(), stated) {
            (None, Some(stated)) => self.builder.int(stated),
            _ => size,
        })
    }

    /// What the file says of an input.
    pub fn input(&self, position: usize) -> Result<&'a TensorInfo<'a>> {
        Ok(self.tensor(self.input_index(position)?))
    }

    /// What the file says of an output.
    pub fn output(&self, position: usize) -> Result<&'a TensorInfo<'a>> {
        let index = self.operator.outputs.get(position);
        Ok(self
            .tensor(*index.ok_or_else(|| error!(InvalidArgument, "it lacks output {position}"))?))
    }

    /// What the file says of one of the subgraph's tensors.
    pub fn tensor(&self, index: usize) -> &'a TensorInfo<'a> {
        &self.translator.model.subgraphs[self.subgraph].tensors[index]
    }

    /// One of the subgraphs that the operator calls.
    pub fn callee(&self, position: usize) -> &'a Subgraph<'a> {
        &self.translator.model.subgraphs[self.operator.subgraphs[position]]
    }

    /// Adds the nodes of one of the subgraphs that the operator calls, and gives its outputs.
    pub fn call(&self, position: usize, arguments: Vec<Value<'a>>) -> Result<Vec<Value<'a>>> {
        self.translator.inline(self.operator.subgraphs[position], arguments)
    }

    /// Keeps a value for the next call, if this input is a tensor that holds state.
    pub fn keep_state(&self, position: usize, value: Expr<'a>) -> Result<()> {
        let index = self.input_index(position)?;
        if let Some(handle) = self.translator.storage.state(self.subgraph, index) {
            let mut value = self.as_stored(position, value)?;
            if self.tensor(index).sizes.len() == 1 {
                value = value.flatten();
            }
            write_variable(handle, value);
        }
        Ok(())
    }

    /// Keeps a sequence's length for the next call and gives that of the last call, if this input is
    /// a tensor that holds state.
    pub fn swap_length(&self, position: usize, length: Expr<'a>) -> Result<Option<Expr<'a>>> {
        let index = self.input_index(position)?;
        Ok(self.translator.storage.sequence_length(self.subgraph, index).map(|handle| {
            let last_length = read_variable(handle);
            write_variable(handle, length);
            last_length
        }))
    }

    fn input_index(&self, position: usize) -> Result<usize> {
        self.operator.inputs.get(position).copied().flatten().ok_or_else(|| missing_input(position))
    }

    /// Each axis is split into the blocks and the positions in a block. The scales then broadcast.
    fn dequantize_blocks(
        &self,
        value: Expr<'a>,
        tensor: &TensorInfo,
        blocks: &Blocks,
    ) -> Result<Expr<'a>> {
        let misfit = "its blocks do not fit its shape";
        ensure!(blocks.sizes.len() == tensor.sizes.len(), "{misfit}");
        let mut split_shape = Vec::new();
        let mut scales_shape = Vec::new();
        for (&size, &block) in tensor.sizes.iter().zip(&blocks.sizes) {
            ensure!(block > 0 && size as i64 % block == 0, "{misfit}");
            split_shape.extend([size as i64 / block, block]);
            scales_shape.extend([size as i64 / block, 1]);
        }

        let tensor_count = self.translator.model.subgraphs[self.subgraph].tensors.len();
        let per_block = |index: usize| {
            ensure!(index < tensor_count, "its blocks refer to a tensor that does not exist");
            let numbers = self.translator.storage.read(self.subgraph, index)?;
            Ok(numbers.cast(DType::F32).reshape(self.builder.ints(&scales_shape)))
        };
        let scales = per_block(blocks.scales)?;
        let zero_points = blocks.zero_points.map_or(Ok(scales.scalar(0.0)), per_block)?;
        let split = value.reshape(self.builder.ints(&split_shape));
        Ok(dequantize(split, scales, zero_points).reshape_like(value))
    }
}

fn missing_input(position: usize) -> Error {
    error!(InvalidArgument, "it lacks input {position}")
}
