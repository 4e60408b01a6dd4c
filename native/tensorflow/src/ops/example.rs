//! Ops that parse `Example` and `SequenceExample` records, with [`tenon_host::example`].
//!
//! The older ops rearrange their inputs and attributes into the inputs of the `V2` ones.

use tenon_core::op::{Binary, Reduction};
use tenon_core::pattern::{SCALAR, VECTOR};
use tenon_core::{DType, Result, Shape, Text, Value, ensure};
use tenon_formats::DataType;
use tenon_host::elements::vector;
use tenon_host::example::{
    DenseFeature, Features, ParseExample, ParseSequenceExample, RaggedFeature,
};

use super::Rule::Many;
use super::Table;
use crate::lower::Context;

pub const OPS: Table = &[
    ("ParseExample", Many(parse_v1)),
    ("ParseExampleV2", Many(|cx| parse(cx, &cx.all_inputs()?))),
    ("ParseSequenceExample", Many(parse_sequences_v1)),
    ("ParseSequenceExampleV2", Many(|cx| cx.on_host(sequence_parser(cx)?))),
    ("ParseSingleExample", Many(parse_single)),
    ("ParseSingleSequenceExample", Many(parse_single_sequence)),
];

/// The inputs are those of `ParseExampleV2`: the records, their names, three vectors with the
/// sparse, the dense and the ragged keys, and a default for each dense feature.
fn parse(cx: &Context, inputs: &[Value]) -> Result<Vec<Value>> {
    cx.on_host_with(ParseExample(features(cx, "", "Tdense")?), inputs, cx.output_dtypes()?)
}

/// `ParseExample` takes each key as a scalar input of its own, and has no ragged features.
fn parse_v1(cx: &Context) -> Result<Vec<Value>> {
    let inputs = cx.all_inputs()?;
    let names = inputs[1];
    let (sparse_keys, rest) = inputs[2..].split_at(cx.attr("Nsparse")?);
    let (dense_keys, defaults) = rest.split_at(cx.attr("Ndense")?);

    let records = cx.expect(&[(inputs[0], VECTOR)], "the records must be a vector")?;
    let sparse_keys = stack_keys(cx, sparse_keys)?;
    let dense_keys = stack_keys(cx, dense_keys)?;
    let ragged_keys = strings(cx, &[])?;
    parse(cx, &[&[records, names, sparse_keys, dense_keys, ragged_keys], defaults].concat())
}

/// `ParseSingleExample` has its keys as attributes, and neither names nor ragged features.
fn parse_single(cx: &Context) -> Result<Vec<Value>> {
    let inputs = cx.all_inputs()?;
    let defaults = &inputs[1..];

    let none = strings(cx, &[])?;
    let sparse_keys = strings(cx, &cx.attr::<Vec<_>>("sparse_keys")?)?;
    let dense_keys = strings(cx, &cx.attr::<Vec<_>>("dense_keys")?)?;
    let record = cx.expect(&[(inputs[0], SCALAR)], "the record must be a scalar")?;
    parse(cx, &[&[record, none, sparse_keys, dense_keys, none], defaults].concat())
}

fn sequence_parser(cx: &Context) -> Result<ParseSequenceExample> {
    let context = features(cx, "context_", "Tcontext_dense")?;
    let lists = features(cx, "feature_list_", "feature_list_dense_types")?;
    let dense_count: usize = cx.attr("Nfeature_list_dense")?;
    ensure!(dense_count == lists.dense.len(), "each dense feature list needs a type");
    ParseSequenceExample::new(context, lists)
}

/// The sparse and the dense keys of the context, and then those of the feature lists.
const KEY_GROUPS: [&str; 4] =
    ["context_sparse", "context_dense", "feature_list_sparse", "feature_list_dense"];

/// `ParseSequenceExample` has its keys as attributes, and no ragged features.
fn parse_sequences_v1(cx: &Context) -> Result<Vec<Value>> {
    let inputs = cx.all_inputs()?;
    let records = cx.expect(&[(inputs[0], VECTOR)], "the records must be a vector")?;
    let keys_of = |attr: &str| strings(cx, &cx.attr::<Vec<_>>(attr)?);
    let keys = KEY_GROUPS.iter().map(|group| keys_of(&format!("{group}_keys")));
    let keys = keys.collect::<Result<Vec<_>>>()?;
    let optional_keys = keys_of("feature_list_dense_missing_assumed_empty")?;

    let arranged = sequence_inputs(cx, [records, inputs[1]], &keys, optional_keys)?;
    let inputs = [&arranged, &inputs[2..]].concat();
    cx.on_host_with(sequence_parser(cx)?, &inputs, cx.output_dtypes()?)
}

/// `ParseSingleSequenceExample` takes each key as a scalar input of its own, and gives no lengths.
fn parse_single_sequence(cx: &Context) -> Result<Vec<Value>> {
    let inputs = cx.all_inputs()?;
    let record = cx.expect(&[(inputs[0], SCALAR)], "the record must be a scalar")?;
    let optional_keys = cx.flatten(inputs[1])?;
    // The last input is the record's name, for errors.
    let mut rest = &inputs[2..inputs.len() - 1];
    let mut keys = Vec::new();
    for group in KEY_GROUPS {
        let (own, later) = rest.split_at(cx.attr(&format!("N{group}"))?);
        keys.push(stack_keys(cx, own)?);
        rest = later;
    }

    let arranged = sequence_inputs(cx, [record, strings(cx, &[])?], &keys, optional_keys)?;
    let parser = sequence_parser(cx)?;
    let mut dtypes = cx.output_dtypes()?;
    dtypes.extend(vec![DType::I64; cx.attr("Nfeature_list_dense")?]);
    let mut outputs = cx.on_host_with(parser, &[&arranged, rest].concat(), dtypes)?;
    outputs.truncate(cx.output_count());
    Ok(outputs)
}

/// The inputs of `ParseSequenceExampleV2` up to its defaults, given a vector of keys for each of
/// [`KEY_GROUPS`], and one with the keys of the dense lists that a record may lack.
fn sequence_inputs(
    cx: &Context,
    [records, names]: [Value; 2],
    keys: &[Value],
    optional_keys: Value,
) -> Result<Vec<Value>> {
    let dense_list_keys = cx.expand_dims(keys[3], 1)?;
    let matches = cx.binary(dense_list_keys, Binary::Equal, optional_keys)?;
    let are_optional = cx.reduce(Reduction::Max, matches, [1])?;
    let ragged = strings(cx, &[])?;
    Ok(vec![records, names, keys[0], keys[1], ragged, keys[2], keys[3], ragged, are_optional])
}

/// A constant vector of strings.
fn strings(cx: &Context, strings: &[&[u8]]) -> Result<Value> {
    Ok(cx.constant(vector(strings.iter().copied().map(Text::from).collect())?))
}

/// Makes a vector of any number of scalar keys.
fn stack_keys(cx: &Context, keys: &[Value]) -> Result<Value> {
    // The empty vector gives the concatenation an input even if there are no keys.
    let mut parts = vec![strings(cx, &[])?];
    for &key in keys {
        let key = cx.expect(&[(key, SCALAR)], "a key must be a scalar")?;
        parts.push(cx.expand_dims(key, 0)?);
    }
    cx.concat(&parts, 0)
}

/// Reads the features' types and shapes from the attributes whose names start with `prefix`. The
/// attribute for the dense types is named differently in each op, so its whole name is passed.
fn features(cx: &Context, prefix: &str, dense_types_attr: &str) -> Result<Features> {
    let sparse = dtypes(cx, &format!("{prefix}sparse_types"))?;
    let dense_dtypes = dtypes(cx, dense_types_attr)?;
    let ragged_dtypes = dtypes(cx, &format!("{prefix}ragged_value_types"))?;
    let splits_dtypes = dtypes(cx, &format!("{prefix}ragged_split_types"))?;
    for dtype in sparse.iter().chain(&dense_dtypes).chain(&ragged_dtypes) {
        let is_stored = matches!(dtype, DType::String | DType::F32 | DType::I64);
        ensure!(is_stored, "a feature holds string, float32 or int64, not {dtype}");
    }

    let dense_shapes: Vec<Shape> = cx.attr(&format!("{prefix}dense_shapes"))?;
    ensure!(
        dense_shapes.len() == dense_dtypes.len(),
        "each dense feature needs a type and a shape"
    );
    ensure!(splits_dtypes.len() == ragged_dtypes.len(), "each ragged feature needs two types");
    // Each op has one of these names for the number of its sparse features.
    for name in ["Nsparse", "num_sparse", &format!("N{prefix}sparse")] {
        let count = cx.attr_or(name, sparse.len())?;
        ensure!(count == sparse.len(), "each sparse feature needs a type");
    }

    let mut features = Features { sparse, dense: Vec::new(), ragged: Vec::new() };
    for (dtype, shape) in dense_dtypes.into_iter().zip(&dense_shapes) {
        features.dense.push(DenseFeature::new(dtype, shape)?);
    }
    for (dtype, splits_dtype) in ragged_dtypes.into_iter().zip(splits_dtypes) {
        features.ragged.push(RaggedFeature { dtype, splits_dtype });
    }
    Ok(features)
}

/// A list of types, which is empty for an op that lacks the attribute.
fn dtypes(cx: &Context, name: &str) -> Result<Vec<DType>> {
    cx.attr_or(name, Vec::new())?.into_iter().map(DataType::dtype).collect()
}
