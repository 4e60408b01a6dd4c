//! Random ops. Their kernels are in [`tenon_host::random`].
//!
//! Most come in three forms: a stateful one with seeds in its attributes, a stateless one that takes
//! two seeds, and a stateless `V2` that takes a key and a counter.

use tenon_core::op::Gather;
use tenon_core::{DType, Result, Tensor, Value};
use tenon_host::random::Distribution::{
    self, Binomial, BoundedNormalByElement, BoundedNormalByRow, Categorical, Gamma, Normal,
    Permutation, Poisson, TruncatedNormal, Uniform, UniformBetween,
};
use tenon_host::random::ParameterAxes::{Appended, Listed};
use tenon_host::random::Source::{self, CounterInputs, SeedsInput};
use tenon_host::random::{Draw, KeyAndCounter, PHILOX, SkipAhead};

use super::Rule::{Many, One};
use super::Table;
use super::variables::{read, write};
use crate::lower::Context;

/// The position of a stateless op's seeds among its inputs. They follow the result's shape, or in
/// `StatelessMultinomial` the logits and the number of samples.
const SEEDS_AFTER_SHAPE: Source = SeedsInput { position: 1 };
const SEEDS_AFTER_SAMPLE_COUNT: Source = SeedsInput { position: 2 };

pub const OPS: Table = &[
    ("Multinomial", Many(|cx| draw(cx, stateful(cx)?, Categorical))),
    ("NonDeterministicInts", Many(|cx| draw(cx, unseeded(cx), Uniform))),
    ("ParameterizedTruncatedNormal", Many(|cx| draw(cx, stateful(cx)?, BoundedNormalByRow))),
    ("RandomGamma", Many(|cx| draw(cx, stateful(cx)?, Gamma(Appended)))),
    ("RandomPoisson", One(|cx| counts(cx, stateful(cx)?, Poisson(Appended), 1))),
    ("RandomPoissonV2", One(|cx| counts(cx, stateful(cx)?, Poisson(Appended), 1))),
    ("RandomShuffle", One(|cx| shuffle(cx, stateful(cx)?))),
    ("RandomStandardNormal", Many(|cx| draw(cx, stateful(cx)?, Normal))),
    ("RandomUniform", Many(|cx| draw(cx, stateful(cx)?, Uniform))),
    ("RandomUniformInt", Many(|cx| draw(cx, stateful(cx)?, UniformBetween))),
    ("RngReadAndSkip", One(read_and_skip)),
    ("StatelessMultinomial", Many(|cx| draw(cx, SEEDS_AFTER_SAMPLE_COUNT, Categorical))),
    (
        "StatelessParameterizedTruncatedNormal",
        Many(|cx| draw(cx, SEEDS_AFTER_SHAPE, BoundedNormalByElement)),
    ),
    ("StatelessRandomBinomial", One(|cx| counts(cx, SEEDS_AFTER_SHAPE, Binomial, 2))),
    ("StatelessRandomGammaV2", Many(|cx| draw(cx, SEEDS_AFTER_SHAPE, Gamma(Listed)))),
    ("StatelessRandomGammaV3", Many(|cx| draw(cx, CounterInputs, Gamma(Listed)))),
    ("StatelessRandomGetAlg", One(|cx| Ok(algorithm(cx)))),
    ("StatelessRandomGetKeyCounter", Many(key_and_counter)),
    ("StatelessRandomGetKeyCounterAlg", Many(key_counter_and_algorithm)),
    ("StatelessRandomNormal", Many(|cx| draw(cx, SEEDS_AFTER_SHAPE, Normal))),
    ("StatelessRandomNormalV2", Many(|cx| draw(cx, CounterInputs, Normal))),
    ("StatelessRandomPoisson", One(|cx| counts(cx, SEEDS_AFTER_SHAPE, Poisson(Listed), 1))),
    ("StatelessRandomUniform", Many(|cx| draw(cx, SEEDS_AFTER_SHAPE, Uniform))),
    ("StatelessRandomUniformFullInt", Many(|cx| draw(cx, SEEDS_AFTER_SHAPE, Uniform))),
    ("StatelessRandomUniformFullIntV2", Many(|cx| draw(cx, CounterInputs, Uniform))),
    ("StatelessRandomUniformInt", Many(|cx| draw(cx, SEEDS_AFTER_SHAPE, UniformBetween))),
    ("StatelessRandomUniformIntV2", Many(|cx| draw(cx, CounterInputs, UniformBetween))),
    ("StatelessRandomUniformV2", Many(|cx| draw(cx, CounterInputs, Uniform))),
    ("StatelessShuffle", One(|cx| shuffle(cx, CounterInputs))),
    ("StatelessTruncatedNormal", Many(|cx| draw(cx, SEEDS_AFTER_SHAPE, TruncatedNormal))),
    ("StatelessTruncatedNormalV2", Many(|cx| draw(cx, CounterInputs, TruncatedNormal))),
    ("TruncatedNormal", Many(|cx| draw(cx, stateful(cx)?, TruncatedNormal))),
];

/// The source of a stateful op's numbers: a stream that the session keeps under the node's name.
fn stateful(cx: &Context) -> Result<Source> {
    let seeds: [i64; 2] = [cx.attr("seed")?, cx.attr("seed2")?];
    Ok(Source::Session { name: cx.name().to_owned(), seeds: seeds.map(i64::cast_unsigned) })
}

/// A stream that differs in each session.
fn unseeded(cx: &Context) -> Source {
    Source::Session { name: cx.name().to_owned(), seeds: [0, 0] }
}

fn draw(cx: &Context, source: Source, distribution: Distribution) -> Result<Vec<Value>> {
    cx.on_host(Draw { source, distribution, dtype: cx.output_dtype()? })
}

/// Draws counts from a distribution whose parameters are the last inputs. Both may be integers, but
/// the kernel has only floats.
fn counts(
    cx: &Context,
    source: Source,
    distribution: Distribution,
    parameter_count: usize,
) -> Result<Value> {
    let mut inputs = cx.all_inputs()?;
    for parameter in inputs.iter_mut().rev().take(parameter_count) {
        *parameter = cx.cast(*parameter, DType::F64)?;
    }
    let kernel = Draw { source, distribution, dtype: DType::F64 };
    let counts = cx.on_host_with(kernel, &inputs, vec![DType::F64])?[0];
    cx.cast(counts, cx.output_dtype()?)
}

/// Only the order is drawn on the host. The rows are gathered on whichever device they are.
fn shuffle(cx: &Context, source: Source) -> Result<Value> {
    let mut inputs = cx.all_inputs()?;
    let x = inputs[0];
    let shape = cx.shape(x)?;
    inputs[0] = shape;
    let kernel = Draw { source, distribution: Permutation, dtype: DType::I64 };
    let order = cx.on_host_with(kernel, &inputs, vec![DType::I64])?[0];

    // x is reshaped to a matrix, so that even a scalar has a row to gather.
    let matrix_shape = cx.concat(&[cx.shape(order)?, cx.ints([-1])?], 0)?;
    let rows = cx.reshape(x, matrix_shape)?;
    let shuffled = cx.add(Gather::default(), &[rows, order, cx.int(0)])?;
    cx.reshape(shuffled, shape)
}

fn algorithm(cx: &Context) -> Value {
    cx.constant(Tensor::scalar(PHILOX))
}

fn key_and_counter(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host_with(KeyAndCounter, &[cx.input(0)?], vec![DType::U64; 2])
}

fn key_counter_and_algorithm(cx: &Context) -> Result<Vec<Value>> {
    let mut outputs = key_and_counter(cx)?;
    outputs.push(algorithm(cx));
    Ok(outputs)
}

/// Advances the variable that is a `tf.random.Generator`'s state, and gives the counter's two halves
/// and the key as they were before.
fn read_and_skip(cx: &Context) -> Result<Value> {
    let state = read(cx, 0)?;
    // The other inputs are the algorithm, and how many numbers to skip.
    let inputs = [state, cx.input(1)?, cx.input(2)?];
    let next_state = cx.on_host_with(SkipAhead, &inputs, vec![DType::I64])?[0];
    write(cx, 0, next_state)?;
    cx.pick(state, 0..3)
}
