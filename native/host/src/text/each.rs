//! Applying a function to each string of a tensor.

use std::ops::Range;

use tenon_core::{Element, Environment, Fact, Result, Shape, Tensor, Text, Workers};

use crate::elements::{collect, room};
use crate::kernel::HostKernel;
use crate::parallel::map_ranges;

/// A function from one string to one element.
pub trait StringFunction: Send + Sync + 'static {
    /// The type of the results.
    type Output: Element;

    /// Computes the result for one string.
    fn apply(&self, text: &[u8]) -> Result<Self::Output>;
}

/// Applies a function to each string of its one input. The output has the input's shape.
pub struct EachString<F>(pub F);

impl<F: StringFunction> HostKernel for EachString<F> {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![inputs[0].shape.clone()])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        Ok(vec![map_strings(&inputs[0], &|text| self.0.apply(text))?])
    }
}

/// The tensor of a function's results. The function is `dyn`, so that the loop is compiled once for
/// each type of result and not once for each kernel.
pub fn map_strings<T: Element>(
    strings: &Tensor,
    function: &dyn Fn(&[u8]) -> Result<T>,
) -> Result<Tensor> {
    collect(strings.shape(), strings.data::<Text>().iter().map(|text| function(text)))
}

/// As [`map_strings`], on the session's threads. `nanos_per_byte` is a rough estimate of the time.
pub fn map_strings_in_parallel(
    strings: &Tensor,
    workers: &dyn Workers,
    nanos_per_byte: usize,
    function: &(dyn Fn(&[u8]) -> Result<Text> + Sync),
) -> Result<Tensor> {
    let texts = strings.data::<Text>();
    let nanos = texts.iter().map(Text::len).sum::<usize>() * nanos_per_byte;
    let map_range = |positions: Range<usize>| {
        let mut results = room(positions.len())?;
        for text in &texts[positions] {
            results.push(function(text)?);
        }
        Ok(results)
    };
    let parts = map_ranges(workers, texts.len(), nanos, map_range)?;
    collect(strings.shape(), parts.into_iter().flatten().map(Ok))
}
