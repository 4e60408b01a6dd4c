//! A node on its way to becoming a [`Narrow`] op.

use tenon_core::op::{Epilogue, EpilogueOperands};
use tenon_core::rewrite::Rewriter;
use tenon_core::{Graph, Result, Value};

use crate::fused::{Encoding, Narrow};

/// A copy of a node that can be changed, and then added to the graph.
pub(super) struct Draft {
    pub narrow: Narrow,
    pub inputs: Vec<Value>,
    /// The values whose work it does. Errors name the first.
    pub replaced: Vec<Value>,
}

impl Draft {
    pub fn of(graph: &Graph, value: Value) -> Self {
        let node = graph.producer(value);
        let narrow = Narrow::of(&node.op, node.inputs.len());
        Self { narrow, inputs: node.inputs.clone(), replaced: vec![value] }
    }

    /// The encoding that an input is decoded from, if a decode computes it.
    pub fn source_encoding(&self, graph: &Graph, input: usize) -> Option<Encoding> {
        let is_plain = self.narrow.inputs[input] == Encoding::Plain;
        Narrow::decoded_by(&graph.producer(self.inputs[input]).op).filter(|_| is_plain)
    }

    /// Reads an input from before its decode, in this encoding.
    pub fn read_encoded(&mut self, graph: &Graph, input: usize, encoding: Encoding) {
        self.inputs[input] = graph.producer(self.inputs[input]).inputs[0];
        self.narrow.inputs[input] = encoding;
    }

    /// The epilogue of a product or a convolution.
    pub fn epilogue(&mut self) -> Option<&mut Epilogue> {
        self.narrow.op.epilogue_mut()
    }

    /// The constant scale and bias of the epilogue, with ones and zeros for those that it lacks.
    pub fn affine(&mut self, graph: &Graph) -> Option<Affine> {
        let width = graph.fact(self.replaced[0]).last_size()?;
        let epilogue = *self.epilogue()?;
        let EpilogueOperands { scale, bias, .. } = epilogue.operands(&self.inputs);
        let numbers = |operand: Option<Value>, default: f64| match operand {
            Some(value) => graph.fact(value).constant()?.floats(),
            None => Some(vec![default; width]),
        };
        Some(Affine { scale: numbers(scale, 1.0)?, bias: numbers(bias, 0.0) })
    }

    /// Replaces the epilogue's scale, and its bias if that is given.
    pub fn set_affine(&mut self, graph: &mut Rewriter, affine: Affine) -> Result<()> {
        let epilogue = self.epilogue().expect("the op has an affine part");
        let old = *epilogue;
        epilogue.scale = true;
        epilogue.bias |= affine.bias.is_some();

        let mut vector = |numbers: Vec<f64>| {
            graph.float_vector(&Vec::from_iter(numbers.iter().map(|&number| number as f32)))
        };
        let first = self.inputs.len() - old.operand_count();
        let old_bias = old.operands(&self.inputs).bias;
        let bias = affine.bias.map(&mut vector).transpose()?.or(old_bias);
        let operands = Vec::from_iter([vector(affine.scale)?].into_iter().chain(bias));

        let replaced = first..first + usize::from(old.scale) + usize::from(old.bias);
        self.narrow.inputs.splice(replaced.clone(), vec![Encoding::Plain; operands.len()]);
        self.inputs.splice(replaced, operands);
        Ok(())
    }

    /// Adds the node. If nothing of it is narrow, that has the plain op.
    pub fn add_to(self, graph: &mut Rewriter) -> Result<Value> {
        let Self { narrow, inputs, replaced } = self;
        let is_plain =
            narrow.inputs.iter().chain([&narrow.output]).all(|&it| it == Encoding::Plain);
        graph.fuse(if is_plain { narrow.op } else { narrow.into() }, &inputs, &replaced)
    }
}

/// `sum × scale + bias`, with a number for each channel. Float64 keeps several changes from each
/// adding a rounding error.
pub(super) struct Affine {
    pub scale: Vec<f64>,
    /// Without one, the op's own bias is not constant, or is to stay as it is.
    pub bias: Option<Vec<f64>>,
}
