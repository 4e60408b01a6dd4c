//! Removes ops that change nothing, and merges rearrangements.

use tenon_core::op::{Binary, MatMul, PadMode, Reshape, View};
use tenon_core::{DType, Graph, Op, Result, Tensor, Value};

use super::draft::Draft;
use super::{Context, rewrite};

pub(super) fn run(graph: &Graph, _: &Context<'_>) -> Result<Graph> {
    rewrite(graph, |draft, value| {
        let merged = match draft.producer(value).op {
            Op::View(View::Transpose) => merge_transposes(draft, value)?,
            Op::MatMul(matmul) => absorb_transposes(draft, value, matmul)?,
            _ => None,
        };
        Ok(unchanged_input(draft, merged.unwrap_or(value)).or(merged))
    })
}

/// The input that the value is provably equal to.
fn unchanged_input(draft: &Draft, value: Value) -> Option<Value> {
    let node = draft.producer(value);
    let x = *node.inputs.first()?;
    let keeps =
        |x: Value| draft.same_shape(x, value) && draft.fact(x).dtype == draft.fact(value).dtype;
    let is_unchanged = match &node.op {
        Op::Reshape(Reshape::Ensure(shape)) => shape.dims().is_none() || keeps(x),
        Op::Expect(expect) => expect.is_proven(&draft.facts(&node.inputs)),
        Op::Cast(dtype) => *dtype == draft.fact(x).dtype,
        Op::Reshape(_) => return undone_reshapes(draft, value).find(|&earlier| keeps(earlier)),
        Op::View(View::Broadcast | View::Tile | View::Split(1)) | Op::Pad(PadMode::Constant) => {
            keeps(x)
        }
        Op::Concat => node.inputs.len() == 2 && keeps(x),
        Op::View(View::Transpose) => permutation(draft, value)?.iter().copied().is_sorted(),
        Op::Binary(Binary::Mul) if is_all(draft, x, 1.0) => {
            return Some(node.inputs[1]).filter(|&y| keeps(y));
        }
        Op::Binary(Binary::Mul | Binary::Div) => keeps(x) && is_all(draft, node.inputs[1], 1.0),
        _ => false,
    };
    is_unchanged.then_some(x)
}

/// The last few values that a reshape's bytes were known as, where no size was left to check.
fn undone_reshapes(draft: &Draft, value: Value) -> impl Iterator<Item = Value> {
    let before = |&later: &Value| {
        let node = draft.producer(later);
        let input = matches!(node.op, Op::Reshape(_)).then(|| node.inputs[0])?;
        draft.fact(input).shape.count().same(draft.fact(later).shape.count()).then_some(input)
    };
    std::iter::successors(before(&value), before).take(4)
}

fn is_all(draft: &Draft, value: Value, number: f64) -> bool {
    let constant = draft.fact(value).constant().filter(|tensor| tensor.len() <= 4096);
    constant
        .and_then(Tensor::floats)
        .is_some_and(|all| all.iter().all(|&element| element == number))
}

/// The order of axes of a value that is a constant transposition of an input of known rank.
fn permutation(draft: &Draft, value: Value) -> Option<Vec<i64>> {
    let node = draft.producer(value);
    let order =
        (node.op == Op::View(View::Transpose)).then(|| draft.fact(node.inputs[1]).ints())??;
    let rank = draft.fact(node.inputs[0]).rank()? as i64;
    Some(order.iter().map(|axis| axis.rem_euclid(rank)).collect())
}

fn merge_transposes(draft: &mut Draft, outer: Value) -> Result<Option<Value>> {
    let inner = draft.producer(outer).inputs[0];
    let (Some(first), Some(second)) = (permutation(draft, inner), permutation(draft, outer)) else {
        return Ok(None);
    };
    let order: Vec<_> = second.iter().map(|&axis| first[axis as usize]).collect();
    let order = draft.constant(Tensor::from_ints(DType::I32, &[order.len()], &order)?);
    let inputs = [draft.producer(inner).inputs[0], order];
    draft.fuse(View::Transpose, &inputs, &[inner, outer]).map(Some)
}

/// A product reads a transposed matrix as it lies.
fn absorb_transposes(draft: &mut Draft, value: Value, mut matmul: MatMul) -> Result<Option<Value>> {
    let (mut inputs, mut covered) = (draft.producer(value).inputs.clone(), vec![value]);
    for (input, transposed) in
        inputs.iter_mut().zip([&mut matmul.transpose_a, &mut matmul.transpose_b])
    {
        let Some(mut order) = permutation(draft, *input) else { continue };
        let rank = order.len();
        order.swap(rank - 2, rank - 1);
        if order.is_sorted() {
            covered.push(*input);
            (*input, *transposed) = (draft.producer(*input).inputs[0], !*transposed);
        }
    }
    (covered.len() > 1).then(|| draft.fuse(matmul, &inputs, &covered)).transpose()
}
