//! Reading features: those of an `Example`, or the context of a `SequenceExample`.
//!
//! A *feature* is the list of values that a record has under one key. The outputs are the sparse
//! features (all indices, all values, all shapes), then the dense ones, and then the ragged ones
//! (all values, all row splits).

use tenon_core::{Environment, Fact, Result, Shape, Tensor};

use super::column::Column;
use super::features::{Features, Keys, append_by_part};
use super::messages::Map;
use super::records::{BatchShape, Records};
use crate::kernel::HostKernel;
use crate::sparse::splits::{Splits, to_sparse};

/// Parses serialized `Example`s.
///
/// The inputs are the records; their names, or none; three vectors with the sparse, the dense and
/// the ragged keys; and a default for each dense feature.
pub struct ParseExample(pub Features);

impl HostKernel for ParseExample {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(feature_shapes(&self.0, &BatchShape::new(inputs[0], inputs[1])?))
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let records = Records::decode(&inputs[0], &inputs[1])?;
        let keys = Keys::new(&self.0, &inputs[2..5])?;
        let defaults = &inputs[5..];
        read_features(&self.0, &records, &keys, defaults)
    }
}

/// The shapes of what [`read_features`] gives.
pub(super) fn feature_shapes(features: &Features, batch: &BatchShape) -> Vec<Shape> {
    // A sparse feature has one axis after the batch's, for its values.
    let mut shapes = batch.sparse_outputs(features.sparse.len(), 1);
    shapes.extend(features.dense.iter().map(|dense| batch.followed_by(&dense.dims())));
    // A ragged feature has values and row splits.
    shapes.extend(vec![Shape::of_rank(1); 2 * features.ragged.len()]);
    shapes
}

pub(super) fn read_features(
    features: &Features,
    records: &Records,
    keys: &Keys,
    defaults: &[Tensor],
) -> Result<Vec<Tensor>> {
    let selection = records.select(Map::Features, keys.all());
    let mut outputs = Vec::new();

    let mut sparse = Vec::new();
    for (key, &dtype) in keys.sparse.iter().zip(&features.sparse) {
        let Column { rows, values } = selection.get(key).decode(dtype)?;
        let levels: &[&Splits] = if records.is_batch { &[&rows] } else { &[] };
        sparse.push(to_sparse(levels, values)?);
    }
    append_by_part(&mut outputs, &sparse);

    for ((key, feature), default) in keys.dense.iter().zip(&features.dense).zip(defaults) {
        outputs.push(feature.read(&selection.get(key), default)?);
    }

    let mut ragged = Vec::new();
    for (key, feature) in keys.ragged.iter().zip(&features.ragged) {
        let Column { rows, values } = selection.get(key).decode(feature.dtype)?;
        // A single record has no rows to tell apart.
        let splits = if records.is_batch {
            rows.tensor(feature.splits_dtype)?
        } else {
            Tensor::zeros(feature.splits_dtype, &[0])?
        };
        ragged.push([values, splits]);
    }
    append_by_part(&mut outputs, &ragged);
    Ok(outputs)
}
