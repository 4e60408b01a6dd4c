//! The shape rules that several kernels share.

use tenon_core::pattern::{VECTOR, match_shapes};
use tenon_core::{Dim, Fact, Result, Shape};

use crate::tokens::batch::text_shape;

/// Checks the inputs of a kernel that takes texts and a model, and gives the number of texts.
pub fn text_count(inputs: &[&Fact]) -> Result<Dim> {
    match_shapes(inputs, &[VECTOR; 2], "the texts and the model must be vectors")?;
    Ok(inputs[0].shape.count())
}

/// The shape rule of a kernel that takes ids, their row splits and a model.
pub fn detokenized_shapes(inputs: &[&Fact]) -> Result<Vec<Shape>> {
    match_shapes(inputs, &[VECTOR; 3], "the ids, the row splits and the model must be vectors")?;
    Ok(vec![text_shape(inputs[1])])
}
