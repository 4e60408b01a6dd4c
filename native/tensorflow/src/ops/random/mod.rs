//! Random numbers. With a seed they are the very numbers that TensorFlow draws on a CPU.

mod draw;
mod philox;

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use draw::BLOCKS_PER_NUMBER;
use philox::Philox;
use tenon_core::op::Gather;
use tenon_core::{
    DType, Dim, Fact, Result, Shape, Staged, Tensor, Transaction, Value, ensure, error, refuse,
};

use super::Rule::{Many, One};
use super::Table;
use super::variables::{read, write};
use crate::lower::Context;
use Source::{Counter, Node, Seed};

pub const OPS: Table = &[
    ("Multinomial", One(|cx| multinomial(cx, Node))),
    ("RandomShuffle", One(|cx| shuffle(cx, Node))),
    ("RandomStandardNormal", One(|cx| of_shape(cx, Node, draw::normal))),
    ("RandomUniform", One(|cx| of_shape(cx, Node, draw::uniform))),
    ("RandomUniformInt", One(|cx| between(cx, Node))),
    ("RngReadAndSkip", One(read_and_skip)),
    ("StatelessMultinomial", One(|cx| multinomial(cx, Seed(2)))),
    ("StatelessRandomGetAlg", One(|cx| Ok(cx.constant(Tensor::scalar(PHILOX))))),
    ("StatelessRandomGetKeyCounter", Many(key_and_counter)),
    ("StatelessRandomGetKeyCounterAlg", Many(key_and_counter)),
    ("StatelessRandomNormal", One(|cx| of_shape(cx, Seed(1), draw::normal))),
    ("StatelessRandomNormalV2", One(|cx| of_shape(cx, Counter, draw::normal))),
    ("StatelessRandomUniform", One(|cx| of_shape(cx, Seed(1), draw::uniform))),
    ("StatelessRandomUniformFullInt", One(|cx| of_shape(cx, Seed(1), draw::uniform))),
    ("StatelessRandomUniformFullIntV2", One(|cx| of_shape(cx, Counter, draw::uniform))),
    ("StatelessRandomUniformInt", One(|cx| between(cx, Seed(1)))),
    ("StatelessRandomUniformIntV2", One(|cx| between(cx, Counter))),
    ("StatelessRandomUniformV2", One(|cx| of_shape(cx, Counter, draw::uniform))),
    ("StatelessShuffle", One(|cx| shuffle(cx, Counter))),
    ("StatelessTruncatedNormal", One(|cx| of_shape(cx, Seed(1), draw::truncated_normal))),
    ("StatelessTruncatedNormalV2", One(|cx| of_shape(cx, Counter, draw::truncated_normal))),
    ("TruncatedNormal", One(|cx| of_shape(cx, Node, draw::truncated_normal))),
];

/// TensorFlow's numbers for algorithms.
const PHILOX: i32 = 1;
const THREEFRY: i32 = 2;
const ANY_ALGORITHM: i32 = 3;

/// Where an op's stream comes from.
#[derive(Clone, Copy)]
enum Source {
    /// The node's attributes. Each run goes on where the session's last one stopped.
    Node,
    /// The input at this position, a pair of seeds.
    Seed(usize),
    /// Inputs 1 to 3: a key, a counter and the algorithm.
    Counter,
}

/// Gives a run the start of so many blocks.
type Reserve<'a> = &'a dyn Fn(u64) -> Philox;

/// What a session keeps for a stateful node.
#[derive(Default)]
struct Generator {
    start: OnceLock<Philox>,
    used: AtomicU64,
}

impl Generator {
    /// Two zeros ask for seeds that differ in each session.
    fn reserve(self: &Arc<Self>, run: &Transaction, seeds: [u64; 2], blocks: u64) -> Philox {
        let fresh = || [0, 1].map(|half| RandomState::new().hash_one(half));
        let start = || Philox::seeded(if seeds == [0, 0] { fresh() } else { seeds });
        let first = self.used.fetch_add(blocks, Ordering::Relaxed);
        // Without a seed no one can tell which numbers were passed over.
        if seeds != [0, 0] {
            let new = || Drawn { generator: self.clone(), blocks: first..first };
            run.change(self, new, |drawn| drawn.blocks.end = drawn.blocks.end.wrapping_add(blocks));
        }
        self.start.get_or_init(start).skip(first)
    }
}

/// The blocks that a run has drawn. They are taken at once, so that no two runs get the same
/// numbers. A run that fails puts them back, unless another has drawn since its first.
struct Drawn {
    generator: Arc<Generator>,
    blocks: Range<u64>,
}

impl Staged for Drawn {
    fn commit(mut self: Box<Self>) {
        self.blocks.start = self.blocks.end;
    }
}

impl Drop for Drawn {
    fn drop(&mut self) {
        let (Range { start, end }, order) = (self.blocks.clone(), Ordering::Relaxed);
        let _ = self.generator.used.compare_exchange(end, start, order, order);
    }
}

impl Source {
    /// A host op that draws one tensor of this type.
    fn op<D: Fn(&[Tensor], Reserve) -> Result<Tensor> + Send + Sync + 'static>(
        self,
        cx: &Context,
        (inputs, dtype): (Vec<Value>, DType),
        shape: fn(&[&Fact]) -> Result<Shape>,
        draw: D,
    ) -> Result<Value> {
        let shapes = move |inputs: &[&Fact]| shape(inputs).map(|shape| vec![shape]);
        let stateless = |stream: fn(&[Tensor]) -> Result<Philox>, first: usize, draw: D| {
            cx.host_of(&inputs, vec![dtype], shapes, move |inputs| {
                let start = stream(&inputs[first..])?;
                Ok(vec![draw(&inputs, &|_| start)?])
            })
        };
        let outputs = match self {
            Seed(position) => stateless(|rest| from_seeds(&rest[0]), position, draw),
            Counter => stateless(|rest| from_counter(&rest[0], &rest[1], &rest[2]), 1, draw),
            Node => {
                let seed = |name| cx.attr::<i64>(name).map(i64::cast_unsigned);
                let (name, seeds) = (cx.name().to_owned(), [seed("seed")?, seed("seed2")?]);
                cx.effect(&inputs, vec![dtype], shapes, move |inputs, environment| {
                    let generator = environment.resources.get::<Generator>(&name);
                    let reserve =
                        |blocks| generator.reserve(environment.transaction, seeds, blocks);
                    Ok(vec![draw(&inputs, &reserve)?])
                })
            }
        };
        Ok(outputs?[0])
    }
}

fn from_seeds(seeds: &Tensor) -> Result<Philox> {
    match (seeds.shape(), seeds.ints().as_deref()) {
        ([2], Some(&[first, second])) => {
            Ok(Philox::scrambled([first, second].map(i64::cast_unsigned)))
        }
        _ => refuse!("the seed must be a vector of two integers, not {seeds}"),
    }
}

fn from_counter(key: &Tensor, counter: &Tensor, algorithm: &Tensor) -> Result<Philox> {
    check_algorithm(algorithm)?;
    ensure!(key.shape() == [1], "the key must have shape [1], not {key}");
    match (counter.shape(), counter.data::<u64>().first_chunk()) {
        ([_], Some(&halves)) => Ok(Philox::at(key.data::<u64>()[0], halves)),
        _ => refuse!("the counter must be a vector of two or more, not {counter}"),
    }
}

fn check_algorithm(algorithm: &Tensor) -> Result<()> {
    ensure!(algorithm.shape().is_empty(), "the algorithm must be a scalar, not {algorithm}");
    match algorithm.data::<i32>()[0] {
        PHILOX | ANY_ALGORITHM => Ok(()),
        THREEFRY => {
            Err(error!(Unimplemented, "the ThreeFry generator is not supported; use Philox"))
        }
        other => refuse!("there is no random generator number {other}"),
    }
}

fn of_shape(
    cx: &Context,
    source: Source,
    fill: fn(Philox, &mut Tensor) -> Result<()>,
) -> Result<Value> {
    filled(cx, source, move |stream, tensor, _| fill(stream, tensor))
}

fn between(cx: &Context, source: Source) -> Result<Value> {
    filled(cx, source, |stream, tensor, inputs| {
        let bound = |back: usize| {
            let bound = &inputs[inputs.len() - back];
            match bound.ints() {
                Some(ints) if bound.shape().is_empty() => Ok(ints[0]),
                _ => refuse!("minval and maxval must be integer scalars, not {bound}"),
            }
        };
        draw::between(stream, tensor, bound(2)?, bound(1)?)
    })
}

/// A tensor of the shape that the first input lists.
fn filled(
    cx: &Context,
    source: Source,
    fill: impl Fn(Philox, &mut Tensor, &[Tensor]) -> Result<()> + Send + Sync + 'static,
) -> Result<Value> {
    fn shape(inputs: &[&Fact]) -> Result<Shape> {
        inputs[0].dims_of_rank(1, "the shape")?;
        inputs[0].shape_parameter("the shape")
    }
    let dtype = cx.output_dtype()?;
    source.op(cx, (cx.all_inputs()?, dtype), shape, move |inputs, reserve| {
        let sizes = Fact::new(dtype, shape(&[&Fact::of(inputs[0].clone())])?).sizes();
        let mut tensor = Tensor::zeros(dtype, &sizes)?;
        fill(reserve(tensor.len() as u64 * BLOCKS_PER_NUMBER), &mut tensor, inputs)?;
        Ok(tensor)
    })
}

fn multinomial(cx: &Context, source: Source) -> Result<Value> {
    fn shape(inputs: &[&Fact]) -> Result<Shape> {
        let logits = inputs[0].dims_of_rank(2, "the logits")?;
        ensure!(logits[1].known() != Some(0), "there must be a class to draw");
        inputs[1].dims_of_rank(0, "the number of samples")?;
        let samples = inputs[1].shape_parameter("the number of samples")?;
        Ok(vec![logits[0], samples.dims().map_or(Dim::UNKNOWN, |dims| dims[0])].into())
    }
    let dtype = cx.output_dtype()?;
    source.op(cx, (cx.all_inputs()?, dtype), shape, move |inputs, reserve| {
        let shape = shape(&[&Fact::like(&inputs[0]), &Fact::of(inputs[1].clone())])?;
        let sizes = Fact::new(dtype, shape).sizes();
        let mut tensor = Tensor::zeros(dtype, &sizes)?;
        let words = 2 * sizes[0] * sizes[1].next_multiple_of(4);
        draw::classes(reserve(words as u64 * BLOCKS_PER_NUMBER), &mut tensor, &inputs[0])?;
        Ok(tensor)
    })
}

/// Only the order is drawn on the host. The rows move wherever they are.
fn shuffle(cx: &Context, source: Source) -> Result<Value> {
    let mut inputs = cx.all_inputs()?;
    let (x, shape) = (inputs[0], cx.shape(inputs[0])?);
    inputs[0] = shape;
    let vector = |_: &[&Fact]| Ok(Shape::of_rank(1));
    let order = source.op(cx, (inputs, DType::I64), vector, |inputs, reserve| {
        let sizes = inputs[0].data::<i64>();
        let rows = sizes.first().map_or(1, |&rows| rows as usize);
        let swaps = if sizes.contains(&0) { 0 } else { rows as u64 - 1 };
        draw::permutation(reserve(swaps.div_ceil(4)), rows)
    })?;
    let rows = cx.reshape(x, cx.concat(&[cx.shape(order)?, cx.ints([-1])?], 0)?)?;
    cx.reshape(cx.add(Gather::default(), &[rows, order, cx.int(0)])?, shape)
}

fn key_and_counter(cx: &Context) -> Result<Vec<Value>> {
    let shapes = |_: &[&Fact]| Ok(vec![Shape::of_sizes(&[1]), Shape::of_sizes(&[2])]);
    let mut outputs = cx.host_of(&[cx.input(0)?], vec![DType::U64; 2], shapes, |seeds| {
        let stream = from_seeds(&seeds[0])?;
        Ok(vec![Tensor::new(&[1], &[stream.key])?, Tensor::new(&[2], &stream.counter_halves())?])
    })?;
    outputs.resize_with(cx.output_count(), || cx.constant(Tensor::scalar(PHILOX)));
    Ok(outputs)
}

/// The state of a `tf.random.Generator` is a variable: the counter's halves, then the key.
fn read_and_skip(cx: &Context) -> Result<Value> {
    let state = read(cx, 0)?;
    let shapes = |inputs: &[&Fact]| {
        let (state, length) = (inputs[0], inputs[0].dims_of_rank(1, "the state")?[0]);
        let fits = state.dtype == DType::I64 && length.size().is_none_or(|length| length >= 3);
        ensure!(fits, "the state must be three int64 or more, not {state}");
        inputs[2].dims_of_rank(0, "the distance to skip")?;
        Ok(vec![state.shape.clone()])
    };
    let inputs = [state, cx.input(1)?, cx.input(2)?];
    let skipped = cx.host_of(&inputs, vec![DType::I64], shapes, |inputs| {
        check_algorithm(&inputs[1])?;
        let mut state = inputs[0].data::<i64>().to_vec();
        let blocks = inputs[2].data::<u64>()[0].wrapping_mul(BLOCKS_PER_NUMBER);
        let stream = Philox::at(0, [state[0], state[1]].map(i64::cast_unsigned)).skip(blocks);
        state[..2].copy_from_slice(&stream.counter_halves().map(u64::cast_signed));
        Ok(vec![Tensor::new(inputs[0].shape(), &state)?])
    })?;
    write(cx, 0, skipped[0])?;
    cx.pick(state, 0..3)
}
