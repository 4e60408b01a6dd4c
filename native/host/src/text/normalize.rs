//! Kernels that normalise strings, and that lead from offsets in the results back to the sources.

use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, Text, ensure, refuse};

use super::each::map_strings_in_parallel;
use crate::elements::{collect, room};
use crate::kernel::HostKernel;
use crate::sparse::splits::Splits;
use crate::unicode::{Edit, Form, normalize};

const NANOS_PER_BYTE: usize = 2;

/// Brings each string into a normalisation form. Malformed bytes stay as they are.
pub struct Normalize(pub Form);

impl HostKernel for Normalize {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![inputs[0].shape.clone()])
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let apply = |text: &[u8]| Ok(normalize(text, self.0, &mut drop));
        Ok(vec![map_strings_in_parallel(&inputs[0], environment.workers, NANOS_PER_BYTE, &apply)?])
    }
}

/// What normalisation has done to one string.
struct OffsetMap {
    edits: Vec<Edit>,
    source_length: usize,
}

impl OffsetMap {
    /// An offset inside an edit leads to the edit's end, and one outside the text to its nearer end.
    fn source_offset(&self, offset: i64) -> usize {
        let offset = usize::try_from(offset).unwrap_or(0);
        let begun = self.edits.partition_point(|edit| edit.normalized.start < offset);
        let source = match self.edits[..begun].last() {
            Some(edit) => edit.source.end + offset.saturating_sub(edit.normalized.end),
            None => offset,
        };
        source.min(self.source_length)
    }
}

/// As [`Normalize`], with a second output for [`FindSourceOffsets`].
///
/// That is one variant with the maps of all strings, where TensorFlow has a variant for each.
pub struct NormalizeWithOffsetMaps(pub Form);

impl HostKernel for NormalizeWithOffsetMaps {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![inputs[0].shape.clone(), Shape::SCALAR])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let strings = inputs[0].data::<Text>();
        let mut maps = room(strings.len())?;
        let normalized = strings.iter().map(|text| {
            let mut edits = Vec::new();
            let normalized = normalize(text, self.0, &mut |edit| edits.push(edit));
            maps.push(OffsetMap { edits, source_length: text.len() });
            Ok(normalized)
        });
        Ok(vec![collect(inputs[0].shape(), normalized)?, Tensor::from_object(maps)])
    }
}

/// Gives the offset in its source of each byte offset in a normalised string.
///
/// It takes the variant from [`NormalizeWithOffsetMaps`], int64 offsets, and the row splits that
/// tell which string each belongs to.
pub struct FindSourceOffsets;

impl HostKernel for FindSourceOffsets {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![[inputs[1].shape.count()].into_iter().collect()])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let Some(maps) = inputs[0].object::<Vec<OffsetMap>>() else {
            refuse!("the variant is not a map of offsets");
        };
        let offsets = inputs[1].data::<i64>();
        let rows = Splits::covering(&inputs[2], offsets.len())?;
        let (row_count, map_count) = (rows.len(), maps.len());
        ensure!(row_count <= map_count, "{row_count} rows of offsets have only {map_count} maps");

        let mut output = Tensor::zeros(DType::I64, &[offsets.len()])?;
        let sources = output.data_mut::<i64>();
        for (row, map) in rows.iter().zip(maps) {
            for position in row {
                sources[position] = map.source_offset(offsets[position]) as i64;
            }
        }
        Ok(vec![output])
    }
}
