//! ROUGE-L, which rates a text by the longest subsequence that it shares with a reference.

use std::ops::Range;

use tenon_core::pattern::Part::Axis;
use tenon_core::pattern::{Pattern, SCALAR, VECTOR, match_shapes};
use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, Text, ensure, stop};

use crate::elements::{collect, room};
use crate::inputs::unpack;
use crate::kernel::HostKernel;
use crate::sparse::splits::Splits;

/// Rates rows of tokens, and gives the float32 F-measure, precision and recall of each.
///
/// It takes the hypotheses' values and row splits, those of the references, and `alpha`. That is
/// the weight of precision in the F-measure. A negative one asks for Tensor2Tensor's formula.
pub struct RougeL;

impl HostKernel for RougeL {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let splits: &Pattern = &[Axis('r')];
        let complaint = "there must be two vectors with as many rows, and a scalar";
        match_shapes(inputs, &[VECTOR, splits, VECTOR, splits, SCALAR], complaint)?;
        let dtype = inputs[0].dtype;
        let is_supported = matches!(dtype, DType::I32 | DType::I64 | DType::String);
        ensure!(is_supported, "tokens must be int32, int64 or strings, not {dtype}");
        Ok(vec![Shape::of_rank(1); 3])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let [hypotheses, hypothesis_splits, references, reference_splits, alpha] = unpack(&inputs);
        let alpha = alpha.data::<f32>()[0];
        ensure!(alpha <= 1.0, "alpha must be at most 1, not {alpha}");
        let hypothesis_rows = Splits::within(hypothesis_splits, hypotheses.len())?;
        let reference_rows = Splits::within(reference_splits, references.len())?;

        let mut measures = room(hypothesis_rows.len())?;
        for (hypothesis, reference) in hypothesis_rows.iter().zip(reference_rows.iter()) {
            let hypothesis = tokens(hypotheses, hypothesis);
            let reference = tokens(references, reference);
            let shared = longest_common_subsequence(&hypothesis, &reference)? as f32;
            let precision = shared / hypothesis.len().max(1) as f32;
            let recall = shared / reference.len().max(1) as f32;
            measures.push([f_measure(precision, recall, alpha), precision, recall]);
        }
        let column =
            |column: usize| collect(&[measures.len()], measures.iter().map(|it| Ok(it[column])));
        (0..3).map(column).collect()
    }
}

/// The bytes of each token of a row.
fn tokens(values: &Tensor, row: Range<usize>) -> Vec<&[u8]> {
    match values.dtype() {
        DType::String => values.data::<Text>()[row].iter().map(Text::as_slice).collect(),
        dtype => row.map(|it| &values.bytes()[it * dtype.width()..][..dtype.width()]).collect(),
    }
}

fn longest_common_subsequence(first: &[&[u8]], second: &[&[u8]]) -> Result<usize> {
    // The answer for the tokens of `first` so far, and each start of `second`.
    let mut lengths = vec![0; second.len() + 1];
    for token in first {
        stop::check()?;
        let mut without_both = 0;
        for (position, other) in second.iter().enumerate() {
            let without_token = lengths[position + 1];
            lengths[position + 1] = if token == other {
                without_both + 1
            } else {
                without_token.max(lengths[position])
            };
            without_both = without_token;
        }
    }
    Ok(lengths[second.len()])
}

fn f_measure(precision: f32, recall: f32, alpha: f32) -> f32 {
    if precision == 0.0 {
        0.0
    } else if alpha < 0.0 {
        let beta_squared = (precision / recall).powi(2);
        (1.0 + beta_squared) * precision * recall / (recall + beta_squared * precision)
    } else {
        precision * recall / (alpha * recall + (1.0 - alpha) * precision)
    }
}
