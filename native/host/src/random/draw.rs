//! The kernel that draws a random tensor.
//!
//! The numbers come from a *stream* of the Philox generator, which gives random 32-bit *words* in
//! *blocks* of four. A `Philox` is a position in such a stream.

use tenon_core::{DType, Dim, Environment, Fact, Result, Shape, Tensor, ensure, refuse};

use super::binomial::binomial;
use super::bounded_normal::{self, Parameters};
use super::counter::{stream_of_counter, stream_of_seeds};
use super::distributions::{
    BLOCKS_PER_NUMBER, categorical, normal, permutation, truncated_normal, uniform, uniform_between,
};
use super::gamma::gamma;
use super::generator::Generator;
use super::philox::{Philox, Reserve, WORDS_PER_BLOCK};
use super::poisson::poisson;
use crate::kernel::HostKernel;

/// Draws one random tensor.
pub struct Draw {
    /// Where the stream starts.
    pub source: Source,
    /// What is drawn. It also decides what the first inputs are.
    pub distribution: Distribution,
    /// The type of the output.
    pub dtype: DType,
}

/// Where a kernel's stream starts.
pub enum Source {
    /// In the session, where the kernel's last run stopped.
    Session {
        /// The name under which the session keeps the stream.
        name: String,
        /// Two zeros ask for seeds that differ in each session.
        seeds: [u64; 2],
    },
    /// At the vector of two seeds that is the input at some position.
    SeedsInput {
        /// Among the kernel's inputs.
        position: usize,
    },
    /// At inputs 1 to 3: a key, a counter and the number of the algorithm.
    CounterInputs,
}

/// What is drawn. Unless said otherwise, the first input lists the output's sizes.
#[derive(Clone, Copy)]
pub enum Distribution {
    /// Floats in [0, 1), or integers of any value.
    Uniform,
    /// Integers from the last input but one up to, but without, the last.
    UniformBetween,
    /// Floats with mean 0 and standard deviation 1.
    Normal,
    /// Normal floats within two standard deviations.
    TruncatedNormal,
    /// Normal floats between two bounds. The last four inputs are the means, the standard
    /// deviations and the lower and upper bounds: one of each, or one for each row of the output.
    BoundedNormalByRow,
    /// The same, with parameters that broadcast to the output's last axes.
    BoundedNormalByElement,
    /// Floats from a gamma distribution for each shape parameter in the last input.
    Gamma(ParameterAxes),
    /// Likewise for the rates of Poisson distributions. The counts are given as floats.
    Poisson(ParameterAxes),
    /// Counts of successes, as floats. The last two inputs are the numbers of trials and their
    /// chances, which broadcast to the output's last axes.
    Binomial,
    /// Classes `[batch, samples]`, from logits `[batch, classes]` and the number of samples.
    Categorical,
    /// An int64 order for the rows of a tensor, whose sizes the first input lists.
    Permutation,
}

/// Where the axes of a distribution's parameter stand in the output.
#[derive(Clone, Copy)]
pub enum ParameterAxes {
    /// They follow the listed ones.
    Appended,
    /// They are the last of the listed ones.
    Listed,
}

impl HostKernel for Draw {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![match self.distribution {
            Distribution::Categorical => categorical_shape(inputs[0], inputs[1])?,
            Distribution::Permutation => Shape::of_rank(1),
            Distribution::Gamma(axes) | Distribution::Poisson(axes) => {
                shape_by_parameter(inputs[0], inputs[inputs.len() - 1], axes)?
            }
            _ => listed_shape(inputs[0])?,
        }])
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let start = match &self.source {
            Source::SeedsInput { position } => stream_of_seeds(&inputs[*position])?,
            Source::CounterInputs => stream_of_counter(&inputs[1], &inputs[2], &inputs[3])?,
            Source::Session { name, seeds } => {
                let generator = environment.resources.get::<Generator>(name);
                let reserve = |blocks| generator.reserve(environment.transaction, *seeds, blocks);
                return Ok(vec![self.draw(&inputs, &reserve)?]);
            }
        };
        Ok(vec![self.draw(&inputs, &|_| start)?])
    }

    fn has_effects(&self) -> bool {
        matches!(self.source, Source::Session { .. })
    }
}

impl Draw {
    /// Each distribution reserves as many blocks as TensorFlow's, so that the next run agrees too.
    fn draw(&self, inputs: &[Tensor], reserve: Reserve) -> Result<Tensor> {
        match self.distribution {
            Distribution::Uniform => self.fill_listed_shape(inputs, reserve, &uniform),
            Distribution::Normal => self.fill_listed_shape(inputs, reserve, &normal),
            Distribution::TruncatedNormal => {
                self.fill_listed_shape(inputs, reserve, &truncated_normal)
            }
            Distribution::UniformBetween => {
                self.fill_listed_shape(inputs, reserve, &|stream, output| {
                    let low = bound(&inputs[inputs.len() - 2])?;
                    let high = bound(&inputs[inputs.len() - 1])?;
                    uniform_between(stream, output, low, high)
                })
            }
            Distribution::BoundedNormalByRow => {
                let mut output = self.zeros(listed_shape(&Fact::of(inputs[0].clone()))?)?;
                bounded_normal::by_row(reserve, &mut output, normal_parameters(inputs))?;
                Ok(output)
            }
            Distribution::BoundedNormalByElement => {
                self.fill_listed_shape(inputs, reserve, &|stream, output| {
                    bounded_normal::by_element(stream, output, normal_parameters(inputs))
                })
            }
            Distribution::Gamma(axes) => self.draw_by_parameter(inputs, axes, reserve, gamma),
            Distribution::Poisson(axes) => self.draw_by_parameter(inputs, axes, reserve, poisson),
            Distribution::Binomial => self.fill_listed_shape(inputs, reserve, &|stream, output| {
                let [trials, chances] = inputs.last_chunk().expect("it is given all of its inputs");
                binomial(stream, output, trials, chances)
            }),
            Distribution::Categorical => self.draw_classes(&inputs[0], &inputs[1], reserve),
            Distribution::Permutation => draw_order(inputs[0].data(), reserve),
        }
    }

    fn fill_listed_shape(
        &self,
        inputs: &[Tensor],
        reserve: Reserve,
        fill: &dyn Fn(Philox, &mut Tensor) -> Result<()>,
    ) -> Result<Tensor> {
        let mut output = self.zeros(listed_shape(&Fact::of(inputs[0].clone()))?)?;
        fill(reserve(output.len() as u64 * BLOCKS_PER_NUMBER), &mut output)?;
        Ok(output)
    }

    fn draw_by_parameter(
        &self,
        inputs: &[Tensor],
        axes: ParameterAxes,
        reserve: Reserve,
        fill: fn(Philox, &mut Tensor, &Tensor) -> Result<()>,
    ) -> Result<Tensor> {
        let sizes = Fact::of(inputs[0].clone());
        let parameters = &inputs[inputs.len() - 1];
        let shape = shape_by_parameter(&sizes, &Fact::like(parameters), axes)?;
        let mut output = self.zeros(shape)?;
        fill(reserve(output.len() as u64 * BLOCKS_PER_NUMBER), &mut output, parameters)?;
        Ok(output)
    }

    fn draw_classes(&self, logits: &Tensor, samples: &Tensor, reserve: Reserve) -> Result<Tensor> {
        let shape = categorical_shape(&Fact::like(logits), &Fact::of(samples.clone()))?;
        let mut output = self.zeros(shape)?;

        // This is what TensorFlow reserves: two words for each sample, which takes a float64, with
        // a row's samples rounded up to a multiple of four.
        let rows = output.shape()[0];
        let words = 2 * rows * output.shape()[1].next_multiple_of(WORDS_PER_BLOCK);
        categorical(reserve(words as u64 * BLOCKS_PER_NUMBER), &mut output, logits)?;
        Ok(output)
    }

    /// The shape must come from constants, so that all its sizes are known.
    fn zeros(&self, shape: Shape) -> Result<Tensor> {
        Tensor::zeros(self.dtype, &Fact::new(self.dtype, shape).sizes())
    }
}

/// Draws an order for the rows of a tensor with these sizes. A scalar is one row.
fn draw_order(sizes: &[i64], reserve: Reserve) -> Result<Tensor> {
    let rows = sizes.first().map_or(1, |&rows| rows as usize);
    // Each swap takes a word, and TensorFlow does not shuffle an empty tensor.
    let swaps = if sizes.contains(&0) { 0 } else { rows - 1 };
    permutation(reserve(swaps.div_ceil(WORDS_PER_BLOCK) as u64), rows)
}

fn listed_shape(sizes: &Fact) -> Result<Shape> {
    sizes.dims_of_rank(1, "the shape")?;
    sizes.shape_parameter("the shape")
}

fn shape_by_parameter(sizes: &Fact, parameters: &Fact, axes: ParameterAxes) -> Result<Shape> {
    let listed = listed_shape(sizes)?;
    if let ParameterAxes::Appended = axes {
        let both = listed.dims().zip(parameters.dims());
        return Ok(both.map_or(Shape::UNKNOWN, |(first, last)| [first, last].concat().into()));
    }
    if let Some((all, last)) = listed.sizes().zip(parameters.shape.sizes()) {
        ensure!(all.ends_with(&last), "shape {all:?} must end with the parameter's {last:?}");
    }
    Ok(listed)
}

fn normal_parameters(inputs: &[Tensor]) -> &Parameters {
    inputs.last_chunk().expect("the kernel is given all of its inputs")
}

fn categorical_shape(logits: &Fact, samples: &Fact) -> Result<Shape> {
    let logits = logits.dims_of_rank(2, "the logits")?;
    ensure!(logits[1].known() != Some(0), "there must be a class to draw");

    samples.dims_of_rank(0, "the number of samples")?;
    let samples = samples.shape_parameter("the number of samples")?;
    Ok(vec![logits[0], samples.dims().map_or(Dim::UNKNOWN, |dims| dims[0])].into())
}

fn bound(tensor: &Tensor) -> Result<i64> {
    match tensor.ints() {
        Some(ints) if tensor.shape().is_empty() => Ok(ints[0]),
        _ => refuse!("minval and maxval must be integer scalars, not {tensor}"),
    }
}
