//! Moves scales, biases, residuals and activations into the product or convolution before them.
//!
//! An [`Epilogue`] computes `activation(y × scale + bias + residual)`. Each op that follows is
//! taken in if it keeps that form, so a convolution, its batch normalisation, a shortcut and a
//! rectifier become one op.
//!
//! # Accuracy
//!
//! Merging a bias with a later scale or offset rounds it, which shows where the product cancels the
//! bias. So a large bias is [not merged](MAX_MERGED_BIAS), and nor is that of a product that
//! [may be exact](may_multiply_exactly). A bias never moves before a residual.

use std::cmp::Reverse;

use tenon_core::op::{Binary, Epilogue, EpilogueOperands, Reshape, Unary};
use tenon_core::rewrite::{Pass, Rewriter, may_multiply_exactly, rewrite};
use tenon_core::{Dim, Graph, Op, Result, Value};

use super::coefficient::Coefficient;
use super::magnification::magnifications;
use super::polynomial::Polynomial;

pub(super) const PASS: Pass =
    Pass { name: "epilogue", starts_from: |op| matches!(op, Op::MatMul(_) | Op::Conv(_)), run };

/// The largest bias, before and after all later scaling, that is merged with a later constant.
///
/// `(y + bias) × factor + shift` becomes `y × factor + (bias × factor + shift)`. Rounding that new
/// bias is an error of up to `2⁻²⁴ × |bias × factor|`, which stays when y cancels the bias, and
/// grows with each factor that follows. This bound keeps it to 1.5e-5, and admits the means of
/// images and of trained layers.
const MAX_MERGED_BIAS: f64 = 256.0;

fn run(old: &Graph) -> Result<Graph> {
    let magnifications = magnifications(old);
    // `rewrite` copies the graph, and offers each copied value to the closure to replace.
    rewrite(old, |graph, value| {
        let node = graph.producer(value);
        if !matches!(node.op, Op::Unary(_) | Op::Binary(_)) || !graph.is_f32(value) {
            return Ok(None);
        }

        // Of two products the later one takes the other as its residual, which is ready by then.
        let mut inputs = node.inputs.clone();
        inputs.sort_by_key(|input| Reverse(input.node));
        let magnification = &magnifications[graph.old_position()];
        for input in inputs {
            if graph.same_shape(input, value)
                && let Some(mut epilogue) = OpenEpilogue::behind(graph, input)
                && epilogue.absorb(graph, value, magnification)?
            {
                return epilogue.rebuild(graph, value).map(Some);
            }
        }
        Ok(None)
    })
}

/// The epilogue of a product or a convolution, which can still take in the next op.
struct OpenEpilogue {
    /// The result of the product or the convolution.
    product: Value,
    /// What the next op reads: that result itself, or a reshape of it with the same last axis.
    output: Value,
    /// The size of the last axis.
    width: Dim,
    /// Whether the product may have no rounding error, so that any which merging adds would show.
    may_be_exact: bool,
    operands: EpilogueOperands<Value>,
    activation: Option<Unary>,
}

/// A constant scale and bias, with a number for each position of the last axis.
struct Affine {
    scale: Vec<f32>,
    bias: Vec<f32>,
}

impl OpenEpilogue {
    /// The epilogue that gives a value, if it has no activation yet and the value has one reader.
    fn behind(graph: &Rewriter, output: Value) -> Option<Self> {
        let product = match &graph.producer(output).op {
            Op::Reshape(Reshape::To | Reshape::Squeeze(_) | Reshape::ExpandDims) => {
                graph.producer(output).inputs[0]
            }
            _ => output,
        };
        let node = graph.producer(product);
        let epilogue = node.op.epilogue()?;

        let width_of = |value| graph.fact(value).dims()?.last().copied();
        let width = width_of(product)?;
        let is_open = width_of(output) == Some(width)
            && epilogue.activation.is_none()
            && graph.has_one_use(output)
            && graph.has_one_use(product);
        is_open.then(|| Self {
            product,
            output,
            width,
            may_be_exact: may_multiply_exactly(graph, node.inputs[1]),
            operands: epilogue.operands(&node.inputs),
            activation: None,
        })
    }

    /// Takes in the op that computes `next`, and returns whether that was possible.
    /// `magnification` is how much later ops magnify an error in `next`.
    fn absorb(
        &mut self,
        graph: &mut Rewriter,
        next: Value,
        magnification: &Coefficient,
    ) -> Result<bool> {
        let Some((function, a, b)) = graph.as_binary(next) else {
            self.activation = graph.as_unary(next).map(|(function, _)| function);
            return Ok(true);
        };
        // Only an activation may follow a residual. A bias would be added before it, and be rounded
        // away if the residual cancels the product.
        if self.operands.residual.is_some() {
            return Ok(false);
        }

        let other = if a == self.output { b } else { a };
        if Coefficient::of(graph, other).is_some()
            && let Some(Affine { scale, bias }) = self.merge_constant(graph, next, magnification)
        {
            let scales = scale.iter().any(|&factor| factor != 1.0);
            self.operands.scale = if scales { Some(graph.float_vector(&scale)?) } else { None };
            self.operands.bias = Some(graph.float_vector(&bias)?);
            return Ok(true);
        }
        if function == Binary::Add { self.absorb_addend(graph, other) } else { Ok(false) }
    }

    /// Makes a value the bias or the residual, and returns whether that was possible.
    fn absorb_addend(&mut self, graph: &mut Rewriter, addend: Value) -> Result<bool> {
        if graph.fact(addend).dims() == Some(&[self.width]) {
            if self.operands.bias.is_some() {
                return Ok(false);
            }
            self.operands.bias = Some(addend);
            return Ok(true);
        }
        if !graph.same_shape(addend, self.output) {
            return Ok(false);
        }
        if self.output == self.product {
            self.operands.residual = Some(addend);
            return Ok(true);
        }

        // A dense layer flattens its input to a matrix, so the residual is flattened too.
        let Some(width @ 1..) = self.width.known() else { return Ok(false) };
        if graph.fact(self.product).rank() != Some(2) {
            return Ok(false);
        }
        let matrix_shape = graph.int_vector(&[-1, width])?;
        self.operands.residual = Some(graph.add(Reshape::To, &[addend, matrix_shape])?);
        Ok(true)
    }

    /// The scale and the bias that give `next`, if that is `output × factor + shift`.
    fn merge_constant(
        &self,
        graph: &Graph,
        next: Value,
        magnification: &Coefficient,
    ) -> Option<Affine> {
        let formula = Polynomial::expand(graph, next, self.output)?;
        // These are the coefficient of `output` and the constant term. There may be no other term.
        let [factor, shift] = formula.coefficients([&[self.output.into()], &[]])?;
        let constant_or = |operand: Option<Value>, default: f64| match operand {
            Some(value) => Coefficient::of(graph, value),
            None => Some(Coefficient::number(default)),
        };
        let scale = constant_or(self.operands.scale, 1.0)?;
        let bias = constant_or(self.operands.bias, 0.0)?;

        let scaled_bias = bias.times(&factor);
        let is_small = |bias: &Coefficient| bias.all(|bias| bias.abs() <= MAX_MERGED_BIAS);
        let error_is_small = is_small(&bias) && is_small(&scaled_bias.times(magnification));
        let is_accurate =
            merges_exactly(&bias, &factor, &shift) || (error_is_small && !self.may_be_exact);
        if !is_accurate {
            return None;
        }

        let width = self.width.size()?;
        Some(Affine {
            scale: scale.times(&factor).to_factors(width)?,
            bias: scaled_bias.plus(&shift).to_row(width)?,
        })
    }

    /// Adds the product with its new epilogue, and returns the value that replaces `next`.
    fn rebuild(self, graph: &mut Rewriter, next: Value) -> Result<Value> {
        let EpilogueOperands { scale, bias, residual } = self.operands;
        let mut op = graph.producer(self.product).op.clone();
        let mut inputs = graph.producer(self.product).inputs.clone();
        let epilogue = op.epilogue_mut().expect("the op has an epilogue");
        inputs.truncate(inputs.len() - epilogue.operand_count());
        inputs.extend([scale, bias, residual].into_iter().flatten());
        *epilogue = Epilogue {
            scale: scale.is_some(),
            bias: bias.is_some(),
            residual: residual.is_some(),
            activation: self.activation,
        };

        let fused = graph.fuse(op, &inputs, &[self.product, next])?;
        // `rewrite` discards a replacement that fuses nodes which name different devices. It looks
        // at the last node only, so such a product is returned without its reshape, to be
        // discarded.
        if self.output == self.product || graph.producer(fused).spans_devices() {
            return Ok(fused);
        }
        let mut reshape = graph.producer(self.output).clone();
        reshape.inputs[0] = fused;
        graph.fuse(reshape.op, &reshape.inputs, &[self.output])
    }
}

/// Whether `bias × factor + shift` needs no rounding.
fn merges_exactly(bias: &Coefficient, factor: &Coefficient, shift: &Coefficient) -> bool {
    let is_zero = |number: f64| number == 0.0;
    let is_power_of_two = |number: f64| number.abs().log2().fract() == 0.0;
    bias.all(is_zero) || (shift.all(is_zero) && factor.all(is_power_of_two))
}
