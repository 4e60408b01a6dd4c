//! Ops on ragged tensors, which a graph holds as levels of row splits over dense values.

use tenon_core::pattern::{SCALAR, VECTOR};
use tenon_core::{Result, Shape, Value, ensure, refuse};
use tenon_formats::DataType;
use tenon_host::ragged::{self, MALFORMED, RowPartition};
use tenon_host::sparse::FillEmptyRows;

use super::Rule::Many;
use super::Table;
use crate::lower::Context;

pub const OPS: Table = &[
    ("RaggedFillEmptyRows", Many(fill_empty_rows)),
    ("RaggedGather", Many(gather)),
    ("RaggedRange", Many(|cx| cx.on_host(ragged::Range { splits_dtype: cx.output_dtype()? }))),
    ("RaggedTensorFromVariant", Many(from_variant)),
    ("RaggedTensorToSparse", Many(to_sparse)),
    ("RaggedTensorToTensor", Many(to_dense)),
    ("RaggedTensorToVariant", Many(to_variant)),
];

fn gather(cx: &Context) -> Result<Vec<Value>> {
    let ragged_rank: usize = cx.attr("PARAMS_RAGGED_RANK")?;
    // The outputs are `ragged_rank + indices_rank - 1` levels of row splits, and the values.
    let outputs = cx.output_count();
    ensure!(ragged_rank > 0 && outputs >= ragged_rank, "the ragged ranks do not fit");
    cx.on_host(ragged::Gather { ragged_rank, indices_rank: outputs - ragged_rank })
}

fn to_sparse(cx: &Context) -> Result<Vec<Value>> {
    let ragged_rank = cx.attr("RAGGED_RANK")?;
    ensure!(ragged_rank > 0, "{MALFORMED}");
    cx.on_host(ragged::ToSparse { ragged_rank })
}

fn to_dense(cx: &Context) -> Result<Vec<Value>> {
    let kinds: Vec<&str> = cx.attr("row_partition_types")?;
    // If the first kind is `FIRST_DIM_SIZE`, its tensor is the number of rows and no partition.
    let has_row_count = kinds.first() == Some(&"FIRST_DIM_SIZE");
    let mut partitions = Vec::new();
    for &kind in &kinds[usize::from(has_row_count)..] {
        partitions.push(match kind {
            "ROW_SPLITS" => RowPartition::RowSplits,
            "VALUE_ROWIDS" => RowPartition::ValueRowIds,
            _ => refuse!("'{kind}' is no way to partition rows here"),
        });
    }

    // Row ids do not show empty rows at the end, so they need that number.
    let knows_row_count = match partitions.first() {
        Some(RowPartition::RowSplits) => true,
        Some(RowPartition::ValueRowIds) => has_row_count,
        None => false,
    };
    let fits = knows_row_count && kinds.len() == cx.attr::<usize>("num_row_partition_tensors")?;
    ensure!(fits, "the partitions {kinds:?} do not describe a ragged tensor");
    cx.on_host(ragged::ToDense { has_row_count, partitions })
}

/// Row ids are the indices of a sparse vector, in which an index may repeat.
fn fill_empty_rows(cx: &Context) -> Result<Vec<Value>> {
    let complaint = "it takes vectors of row ids and of values, and two scalars";
    let inputs = cx.inputs_matching(&[VECTOR, VECTOR, SCALAR, SCALAR], complaint)?;
    let indices = cx.expand_dims(inputs[0], 1)?;
    let shape = cx.expand_dims(inputs[2], 0)?;

    let inputs = [indices, inputs[1], shape, inputs[3]];
    let mut outputs = cx.on_host_with(FillEmptyRows, &inputs, cx.output_dtypes()?)?;
    outputs[0] = cx.squeeze(outputs[0], 1)?;
    Ok(outputs)
}

fn to_variant(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(ragged::ToVariant { by_row: cx.attr("batched_input")? })
}

fn from_variant(cx: &Context) -> Result<Vec<Value>> {
    let mut outputs = cx.on_host(ragged::FromVariant {
        // A rank of -1 is one that is not given.
        input_ragged_rank: usize::try_from(cx.attr::<i64>("input_ragged_rank")?).ok(),
        output_ragged_rank: cx.output_count() - 1,
        splits_dtype: cx.attr::<DataType>("Tsplits")?.dtype()?,
        values_dtype: cx.attr::<DataType>("Tvalues")?.dtype()?,
    })?;

    // A variant hides the rank of its values, which some ops need. An export has recorded it. That
    // does not hold for stacked variants, since none at all give a vector.
    let recorded: Vec<Shape> = cx.attr("_output_shapes").unwrap_or_default();
    if cx.known_rank(cx.input(0)?) == Some(0)
        && let Some(rank) = recorded.last().and_then(Shape::rank)
        && let Some(values) = outputs.last_mut()
    {
        *values = cx.ensure(*values, Shape::of_rank(rank))?;
    }
    Ok(outputs)
}
