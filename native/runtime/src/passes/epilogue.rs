//! Moves scales, biases, residuals and activations into the product or convolution before them.

use tenon_core::op::{Binary, Epilogue, EpilogueOperands, Reshape, Unary};
use tenon_core::{Dim, Graph, Op, Result, Value};

use super::draft::Draft;
use super::polynomial::{Coefficient, Polynomial};
use super::rounding::{magnifications, may_multiply_exactly};
use super::{Context, rewrite};

/// The largest bias, before and after all later scaling, that is merged with a later constant.
///
/// `(y + bias) × factor + shift` becomes `y × factor + (bias × factor + shift)`. Rounding that new
/// bias is an error of up to `2⁻²⁴ × |bias × factor|`, which stays when y cancels the bias, and
/// grows with each factor that follows. This bound keeps it to 1.5e-5, and admits the means of
/// images and of trained layers.
const LARGEST_MERGED_BIAS: f64 = 256.0;

pub(super) fn run(graph: &Graph, _: &Context<'_>) -> Result<Graph> {
    let magnifications = magnifications(graph);
    rewrite(graph, |draft, value| {
        let later = &magnifications[draft.old_position];
        let node = draft.producer(value);
        if !matches!(node.op, Op::Unary(_) | Op::Binary(_)) || !draft.is_f32(value) {
            return Ok(None);
        }
        // Of two products the later one takes the other as its residual, and nothing has to wait.
        let mut inputs = node.inputs.clone();
        inputs.sort_by_key(|input| std::cmp::Reverse(input.node));
        for input in inputs {
            if let Some(mut product) =
                Product::behind(draft, input).filter(|_| draft.same_shape(input, value))
                && product.absorb(draft, value, later)?
            {
                return product.rebuild(draft, value).map(Some);
            }
        }
        Ok(None)
    })
}

/// A product or convolution whose epilogue can still grow.
struct Product {
    value: Value,
    /// Its result as the next op sees it: itself, or reshaped with the same last axis.
    seen: Value,
    width: Dim,
    /// Whether it may have no rounding error, so that any which a new order adds would show.
    may_be_exact: bool,
    operands: EpilogueOperands<Value>,
    activation: Option<Unary>,
}

fn epilogue_of(op: &mut Op) -> Option<&mut Epilogue> {
    match op {
        Op::MatMul(matmul) => Some(&mut matmul.epilogue),
        Op::Conv(conv) => Some(&mut conv.epilogue),
        _ => None,
    }
}

impl Product {
    fn behind(draft: &Draft, seen: Value) -> Option<Self> {
        let width_of = |value| draft.fact(value).dims()?.last().copied();
        let value = match &draft.producer(seen).op {
            Op::Reshape(Reshape::To | Reshape::Squeeze(_) | Reshape::ExpandDims) => {
                draft.producer(seen).inputs[0]
            }
            _ => seen,
        };
        let node = draft.producer(value);
        let epilogue = *epilogue_of(&mut node.op.clone())?;
        let width = width_of(value).filter(|&width| width_of(seen) == Some(width))?;
        let is_open =
            epilogue.activation.is_none() && draft.has_one_use(seen) && draft.has_one_use(value);
        is_open.then(|| Self {
            value,
            seen,
            width,
            may_be_exact: may_multiply_exactly(draft, node.inputs[1]),
            operands: epilogue.operands(&node.inputs),
            activation: None,
        })
    }

    /// Takes on the op that computes `next`, if the epilogue can express it. `later` is how much
    /// an error in `next` is magnified afterwards.
    fn absorb(&mut self, draft: &mut Draft, next: Value, later: &Coefficient) -> Result<bool> {
        let Some((function, a, b)) = draft.as_binary(next) else {
            self.activation = draft.as_unary(next).map(|(function, _)| function);
            return Ok(true);
        };
        let mut other = if a == self.seen { b } else { a };
        if let Some((scale, bias)) = self.with_constant(draft, next, other, later) {
            self.operands.scale =
                scale.iter().any(|&by| by != 1.0).then(|| draft.vector(&scale)).transpose()?;
            self.operands.bias = Some(draft.vector(&bias)?);
            return Ok(true);
        }
        let slot = match function {
            Binary::Add if draft.fact(other).dims() == Some(&[self.width]) => {
                // The bias is added first, and would be rounded away if the residual cancels.
                if self.operands.residual.is_some() {
                    return Ok(false);
                }
                &mut self.operands.bias
            }
            Binary::Add if draft.same_shape(other, self.value) && self.seen == self.value => {
                &mut self.operands.residual
            }
            // A dense layer flattens its input's rows, so the residual's are flattened too.
            Binary::Add
                if draft.same_shape(other, self.seen) && self.operands.residual.is_none() =>
            {
                let (Some(2), Some(width @ 1..)) =
                    (draft.fact(self.value).rank(), self.width.known())
                else {
                    return Ok(false);
                };
                let shape = draft.ints(&[-1, width])?;
                other = draft.add(Reshape::To, &[other, shape])?;
                &mut self.operands.residual
            }
            _ => return Ok(false),
        };
        let is_free = slot.is_none();
        slot.get_or_insert(other);
        Ok(is_free)
    }

    /// The scale and the bias that also apply a constant to the result.
    fn with_constant(
        &self,
        draft: &Draft,
        next: Value,
        constant: Value,
        later: &Coefficient,
    ) -> Option<(Vec<f32>, Vec<f32>)> {
        Coefficient::of(draft, constant).filter(|_| self.operands.residual.is_none())?;
        let [factor, shift] =
            Polynomial::expand(draft, next, self.seen)?.coefficients([&[self.seen.into()], &[]])?;
        let own = |operand: Option<Value>, absent: f64| {
            operand.map_or(Some(Coefficient::number(absent)), |value| Coefficient::of(draft, value))
        };
        let (scale, bias) = (own(self.operands.scale, 1.0)?, own(self.operands.bias, 0.0)?);
        if !self.can_merge(&bias, &factor, &shift, later) {
            return None;
        }
        let scale = scale.combine(&factor, |a, b| a * b);
        let bias = bias.combine(&factor, |a, b| a * b).combine(&shift, |a, b| a + b);
        let width = self.width.size()?;
        Some((scale.factors(width)?, bias.row(width)?))
    }

    /// Whether one bias can stand for `bias × factor + shift` with no loss that matters.
    fn can_merge(
        &self,
        bias: &Coefficient,
        factor: &Coefficient,
        shift: &Coefficient,
        later: &Coefficient,
    ) -> bool {
        let is_zero = |number: f64| number == 0.0;
        let is_power_of_two = |number: f64| number.abs().log2().fract() == 0.0;
        let is_exact = bias.all(is_zero) || (shift.all(is_zero) && factor.all(is_power_of_two));
        let is_modest = |bias: f64| bias.abs() <= LARGEST_MERGED_BIAS;
        let magnified = bias.combine(factor, |a, b| a * b).combine(later, |a, b| a * b);
        let stays_modest = bias.all(is_modest) && magnified.all(is_modest);
        is_exact || (stays_modest && !self.may_be_exact)
    }

    fn rebuild(self, draft: &mut Draft, next: Value) -> Result<Value> {
        let EpilogueOperands { scale, bias, residual } = self.operands;
        let (mut op, mut inputs) =
            (draft.producer(self.value).op.clone(), draft.producer(self.value).inputs.clone());
        let epilogue = epilogue_of(&mut op).expect("the op has an epilogue");
        inputs.truncate(inputs.len() - epilogue.operand_count());
        inputs.extend([scale, bias, residual].into_iter().flatten());
        *epilogue = Epilogue {
            scale: scale.is_some(),
            bias: bias.is_some(),
            residual: residual.is_some(),
            activation: self.activation,
        };
        let fused = draft.fuse(op, &inputs, &[self.value, next])?;
        if self.seen == self.value || draft.producer(fused).spans_devices() {
            return Ok(fused);
        }
        let mut reshape = draft.producer(self.seen).clone();
        reshape.inputs[0] = fused;
        draft.fuse(reshape.op, &reshape.inputs, &[self.seen])
    }
}
