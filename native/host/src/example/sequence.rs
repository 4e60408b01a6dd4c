//! Reading feature lists, which have a feature for each step of a sequence.
//!
//! A `SequenceExample` record has two maps. Its *context* maps keys to *features*, which are lists
//! of strings, floats or integers. The other maps keys to *feature lists*.

use tenon_core::{Bool, DType, Environment, Fact, Result, Shape, Tensor, ensure};

use super::column::{Column, ColumnBuilder};
use super::dense::DenseFeature;
use super::features::{Features, Keys, append_by_part};
use super::messages::{Map, for_each_item};
use super::parse::{feature_shapes, read_features};
use super::records::{BatchShape, EncodedColumn, Records};
use crate::elements::{Copier, collect};
use crate::kernel::HostKernel;
use crate::sparse::splits::{Splits, to_sparse};

/// Parses serialized `SequenceExample`s. The context's outputs come before those of the lists.
///
/// | Inputs | |
/// |---|---|
/// | 0 and 1 | the records, and their names or none |
/// | 2 to 4 | the sparse, the dense and the ragged keys of the context |
/// | 5 to 7 | the same for the feature lists |
/// | 8 | for each dense feature list, whether a record may lack it |
/// | the rest | a default for each dense feature of the context |
pub struct ParseSequenceExample {
    context: Features,
    lists: Features,
}

impl ParseSequenceExample {
    /// The shape of a dense feature list is that of one step, and must be fully known.
    pub fn new(context: Features, lists: Features) -> Result<Self> {
        let are_fixed = lists.dense.iter().all(|dense| !dense.has_variable_length);
        ensure!(are_fixed, "a step's shape must be known");
        Ok(Self { context, lists })
    }

    fn list_shapes(&self, batch: &BatchShape) -> Vec<Shape> {
        let Features { sparse, dense, ragged } = &self.lists;
        // A sparse list has an axis for the steps, and one for their values.
        let mut shapes = batch.sparse_outputs(sparse.len(), 2);
        // A dense list has its padded steps, and their number in each record.
        shapes.extend(dense.iter().map(|dense| batch.followed_by(&dense.dims_of_blocks())));
        shapes.extend(vec![batch.followed_by(&[]); dense.len()]);
        // A ragged list has values, and two levels of row splits.
        shapes.extend(vec![Shape::of_rank(1); 3 * ragged.len()]);
        shapes
    }

    fn read_lists(
        &self,
        records: &Records,
        keys: &Keys,
        are_optional: &[Bool],
    ) -> Result<Vec<Tensor>> {
        ensure!(are_optional.len() == keys.dense.len(), "each dense feature list needs one flag");
        let selection = records.select(Map::FeatureLists, keys.all());
        let mut outputs = Vec::new();

        let mut sparse = Vec::new();
        for (key, &dtype) in keys.sparse.iter().zip(&self.lists.sparse) {
            let Sequences { by_record, steps } = Sequences::decode(&selection.get(key), dtype)?;
            let levels: &[&Splits] =
                if records.is_batch { &[&by_record, &steps.rows] } else { &[&steps.rows] };
            sparse.push(to_sparse(levels, steps.values)?);
        }
        append_by_part(&mut outputs, &sparse);

        let mut dense = Vec::new();
        for (i, feature) in self.lists.dense.iter().enumerate() {
            let encoded = selection.get(&keys.dense[i]);
            let is_optional = are_optional[i].get();
            encoded.for_each(|_, list| {
                ensure!(list.is_some() || is_optional, "it is missing, and is not optional");
                Ok(())
            })?;
            dense.push(Sequences::decode(&encoded, feature.dtype)?.to_dense(&encoded, feature)?);
        }
        append_by_part(&mut outputs, &dense);

        let mut ragged = Vec::new();
        for (key, feature) in keys.ragged.iter().zip(&self.lists.ragged) {
            let sequences = Sequences::decode(&selection.get(key), feature.dtype)?;
            let outer_splits = sequences.by_record.tensor(feature.splits_dtype)?;
            let inner_splits = sequences.steps.rows.tensor(feature.splits_dtype)?;
            ragged.push([sequences.steps.values, outer_splits, inner_splits]);
        }
        append_by_part(&mut outputs, &ragged);
        Ok(outputs)
    }
}

impl HostKernel for ParseSequenceExample {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let batch = BatchShape::new(inputs[0], inputs[1])?;
        Ok([feature_shapes(&self.context, &batch), self.list_shapes(&batch)].concat())
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let records = Records::decode(&inputs[0], &inputs[1])?;

        let context_keys = Keys::new(&self.context, &inputs[2..5])?;
        let mut outputs = read_features(&self.context, &records, &context_keys, &inputs[9..])?;

        let list_keys = Keys::new(&self.lists, &inputs[5..8])?;
        outputs.extend(self.read_lists(&records, &list_keys, inputs[8].data())?);
        Ok(outputs)
    }
}

/// One key's feature list in each record.
struct Sequences {
    /// Which steps belong to each record.
    by_record: Splits,
    /// The values of each step.
    steps: Column,
}

impl Sequences {
    fn decode(encoded: &EncodedColumn, dtype: DType) -> Result<Self> {
        let mut builder = ColumnBuilder::new(dtype);
        let mut step_counts = Vec::new();
        encoded.for_each(|_, list| {
            let mut step_count = 0;
            for_each_item(list.unwrap_or_default(), |feature| {
                step_count += 1;
                builder.push(feature).map(drop)
            })?;
            step_counts.push(step_count);
            Ok(())
        })?;
        Ok(Self { steps: builder.finish()?, by_record: Splits::of_lengths(step_counts)? })
    }

    /// The steps, padded with zeros to the most of any record, and how many each record has.
    fn to_dense(&self, encoded: &EncodedColumn, feature: &DenseFeature) -> Result<[Tensor; 2]> {
        let Column { rows, values } = &self.steps;
        let most_steps = self.by_record.longest();
        let shape = encoded.records.batched(&[&[most_steps], &feature.block_shape[..]].concat());

        let mut padded = Tensor::zeros(feature.dtype, &shape)?;
        encoded.for_each(|record, _| {
            let steps = self.by_record.row(record);
            for step in steps.clone() {
                feature.check_length(rows.row(step).len())?;
            }
            let source = rows.span(steps);
            let target = record * most_steps * feature.block_length();
            Copier::new(values, &mut padded).copy(source.start, target, source.len());
            Ok(())
        })?;

        let step_counts = self.by_record.iter().map(|steps| Ok(steps.len() as i64));
        Ok([padded, collect(&encoded.records.batched(&[]), step_counts)?])
    }
}
