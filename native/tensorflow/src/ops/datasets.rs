//! Datasets in memory, and their iterators. Their kernels are in [`tenon_host::dataset`].
//!
//! Unlike that of a variable or a table, the handle of an iterator exists in a run, as a variant.
//! So no rule looks at the node that made its input, and any input may be fed.

use std::sync::Arc;

use tenon_core::{Bool, Result, Tensor, Value, refuse};
use tenon_host::components::Components;
use tenon_host::dataset::BuildDataset::{
    self, Batch, Cache, Concatenate, Range, Repeat, Shuffle, Skip, Slices, Take, Tensors, Zip,
};
use tenon_host::dataset::{
    Cardinality, DeleteIterator, GetNext, GetNextAsOptional, NewIterator, NewSeeds, StartIterator,
};

use super::Rule::{Many, One};
use super::Table;
use crate::lower::Context;

pub const OPS: Table = &[
    ("AnonymousIterator", One(|cx| iterator(cx, None))),
    ("AnonymousIteratorV2", Many(|cx| Ok(vec![iterator(cx, None)?, unused_handle(cx)]))),
    ("AnonymousIteratorV3", One(|cx| iterator(cx, None))),
    ("AnonymousSeedGenerator", Many(seed_generator)),
    ("BatchDataset", One(batch_with_remainder)),
    ("BatchDatasetV2", One(|cx| build(cx, Batch))),
    ("CacheDataset", One(|cx| build(cx, Cache))),
    ("CacheDatasetV2", One(|cx| build(cx, Cache))),
    ("ConcatenateDataset", One(|cx| build(cx, Concatenate))),
    ("DatasetCardinality", Many(|cx| cx.on_host(Cardinality))),
    ("DeleteIterator", Many(|cx| cx.on_host(DeleteIterator))),
    ("DummyMemoryCache", One(|cx| Ok(unused_handle(cx)))),
    ("DummySeedGenerator", One(|cx| Ok(unused_handle(cx)))),
    ("Iterator", One(|cx| iterator(cx, Some(cx.resource_name()?)))),
    ("IteratorGetNext", Many(|cx| cx.on_host(GetNext(components(cx)?)))),
    ("IteratorGetNextAsOptional", Many(|cx| cx.on_host(GetNextAsOptional(components(cx)?)))),
    ("IteratorGetNextSync", Many(|cx| cx.on_host(GetNext(components(cx)?)))),
    ("IteratorV2", One(|cx| iterator(cx, Some(cx.resource_name()?)))),
    ("MakeIterator", Many(|cx| cx.on_host(StartIterator))),
    // These two change how TensorFlow computes the elements, and not what they are.
    ("OptionsDataset", One(|cx| cx.input(0))),
    ("PrefetchDataset", One(|cx| cx.input(0))),
    ("RangeDataset", One(range)),
    ("RepeatDataset", One(|cx| build(cx, Repeat))),
    ("ShuffleAndRepeatDataset", One(shuffle_and_repeat)),
    ("ShuffleAndRepeatDatasetV2", One(shuffle_and_repeat)),
    ("ShuffleDataset", One(shuffle)),
    ("ShuffleDatasetV2", One(|cx| build(cx, Shuffle))),
    ("ShuffleDatasetV3", One(shuffle)),
    ("SkipDataset", One(|cx| build(cx, Skip))),
    ("TakeDataset", One(|cx| build(cx, Take))),
    ("TensorDataset", One(|cx| build(cx, Tensors))),
    ("TensorSliceDataset", One(|cx| build(cx, Slices))),
    ("ZipDataset", One(|cx| build(cx, Zip(components(cx)?)))),
];

/// What the node declares an element to hold.
fn components(cx: &Context) -> Result<Components> {
    Components::new(cx.dtypes_attr("output_types")?, cx.attr("output_shapes")?)
}

/// Makes a dataset from the node's inputs.
fn build(cx: &Context, kernel: BuildDataset) -> Result<Value> {
    cx.variant_on_host(kernel, &cx.all_inputs()?)
}

fn flag(cx: &Context, is_set: bool) -> Value {
    cx.constant(Tensor::scalar(Bool::from(is_set)))
}

/// Stands for an output by which TensorFlow finds or frees some state that Tenon does without.
fn unused_handle(cx: &Context) -> Value {
    cx.constant(Tensor::from_object(()))
}

fn iterator(cx: &Context, name: Option<String>) -> Result<Value> {
    cx.variant_on_host(NewIterator { name, components: Arc::new(components(cx)?) }, &[])
}

fn range(cx: &Context) -> Result<Value> {
    let &[dtype] = &cx.dtypes_attr("output_types")?[..] else {
        refuse!("a range has one component");
    };
    build(cx, Range(dtype))
}

fn batch_with_remainder(cx: &Context) -> Result<Value> {
    let [dataset, size] = cx.inputs()?;
    cx.variant_on_host(Batch, &[dataset, size, flag(cx, false)])
}

/// A handle for `ShuffleDatasetV2`, and its deleter.
fn seed_generator(cx: &Context) -> Result<Vec<Value>> {
    Ok(vec![cx.variant_on_host(NewSeeds, &cx.all_inputs()?)?, unused_handle(cx)])
}

/// The forms of a shuffle that take their seeds as inputs.
fn shuffle(cx: &Context) -> Result<Value> {
    let [dataset, buffer_size, seed, second_seed] = cx.inputs()?;
    let reshuffles = flag(cx, cx.attr("reshuffle_each_iteration")?);
    let seeds = cx.variant_on_host(NewSeeds, &[seed, second_seed, reshuffles])?;
    cx.variant_on_host(Shuffle, &[dataset, buffer_size, seeds])
}

fn shuffle_and_repeat(cx: &Context) -> Result<Value> {
    let [.., count] = cx.inputs::<5>()?;
    cx.variant_on_host(Repeat, &[shuffle(cx)?, count])
}
