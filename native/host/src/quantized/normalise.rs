//! Normalisation of quantised images, which are `[batch, height, width, channels]`.

use tenon_core::pattern::Part::{AnyAxis, Axis};
use tenon_core::pattern::{Pattern, match_shapes};
use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, ensure};

use super::grid::{Grid, check_ranges, with_range};
use super::map::{check_levels, make_levels};
use super::operands::exactly;
use crate::HostKernel;
use crate::elements::{last_size, room};
use crate::inputs::unpack;
use crate::integers::ints;

/// The results of a batch normalisation have this magnitude at most, and 11 bits of fraction.
const BATCH_NORM_BOUND: f32 = (1 << 20) as f32;

/// `(x − mean) × gamma / √(variance + epsilon) + beta`, in fixed point.
///
/// Inputs: x, the mean, the variance, beta and gamma, each followed by its range. Outputs: int32
/// levels and their range.
pub struct BatchNorm {
    /// What is added to the variance.
    pub epsilon: f32,
    /// Whether gamma applies.
    pub uses_gamma: bool,
}

impl HostKernel for BatchNorm {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let mut tensors = Vec::new();
        for operand in inputs.chunks(3) {
            check_levels(operand[0].dtype)?;
            check_ranges(&operand[1..])?;
            tensors.push(operand[0]);
        }
        let mut patterns: [&Pattern; 5] = [&[Axis('c')]; 5];
        patterns[0] = &[AnyAxis, AnyAxis, AnyAxis, Axis('c')];
        match_shapes(
            &tensors,
            &patterns,
            "it takes images, and vectors with a value for each channel",
        )?;
        Ok(with_range(&inputs[..1]))
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let output = Grid::symmetric(BATCH_NORM_BOUND);
        let mut vectors = Vec::new();
        for operand in inputs[3..].chunks(3) {
            let grid = Grid::read(operand[0].dtype(), &operand[1..]);
            vectors.push(Vec::from_iter(
                ints(&operand[0])?.into_iter().map(|level| grid.number(level as i32)),
            ));
        }
        let [means, variances, betas, gammas] = unpack(&vectors);

        // The levels of each channel's scale and offset.
        let mut channels = room(means.len())?;
        for (channel, mean) in means.iter().enumerate() {
            let gamma = if self.uses_gamma { gammas[channel] } else { 1.0 };
            let scale = (variances[channel] + self.epsilon).sqrt().recip() * gamma;
            channels
                .push([scale, betas[channel] - mean * scale].map(|number| output.level(number)));
        }

        let x = &inputs[0];
        let mut levels =
            exactly(environment.workers, x, Grid::read(x.dtype(), &inputs[1..]), output)?;
        let one = output.level(1.0);
        for (level, &[scale, offset]) in
            levels.data_mut::<i32>().iter_mut().zip(channels.iter().cycle())
        {
            *level = (level.wrapping_mul(scale) / one).wrapping_add(offset);
        }
        Ok(output.with_levels(levels))
    }
}

/// Gives each channel of each image a mean of 0 and a variance of 1.
///
/// Inputs: uint8 levels and their range. Outputs: the same.
pub struct InstanceNorm {
    /// What is added to the variance.
    pub epsilon: f32,
    /// The range of the results. Without one, their extremes are taken.
    pub range: Option<[f32; 2]>,
    /// That range is made at least this wide.
    pub least_width: f32,
}

impl HostKernel for InstanceNorm {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        ensure!(inputs[0].dtype == DType::U8, "the levels must be quint8");
        inputs[0].dims_of_rank(4, "the images")?;
        check_ranges(&inputs[1..])?;
        Ok(with_range(&inputs[..1]))
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let x = &inputs[0];
        let grid = Grid::read(DType::U8, &inputs[1..]).require_width()?;
        let step = grid.width() / grid.steps() as f32;
        let mut numbers = room(x.len())?;
        if !x.is_empty() {
            for image in x.bytes().chunks(x.len() / x.shape()[0]) {
                self.normalise(image, x.shape()[2], last_size(x), step, &mut numbers);
            }
        }

        let extremes = || {
            let least = numbers.iter().copied().fold(f32::INFINITY, f32::min);
            [least, numbers.iter().copied().fold(f32::NEG_INFINITY, f32::max)]
        };
        let [min, max] = self.range.unwrap_or_else(extremes);
        let max = if max - min < self.least_width { min + self.least_width } else { max };
        let output = Grid { min, max, ..grid };
        let encoder = output.encoder();
        let levels = make_levels(environment.workers, DType::U8, x.shape(), &|start, block| {
            for (level, &number) in block.iter_mut().zip(&numbers[start..]) {
                *level = encoder.level(number);
            }
        })?;
        Ok(output.with_levels(levels))
    }
}

impl InstanceNorm {
    /// Appends the normalised numbers of one image of this width, whose levels are a `step` apart.
    fn normalise(
        &self,
        image: &[u8],
        width: usize,
        channels: usize,
        step: f32,
        numbers: &mut Vec<f32>,
    ) {
        // For each channel, the mean of a function of the level and the channel. The sums go down
        // each column in float32, since that rounds as TensorFlow does.
        let channel_means = |term: &dyn Fn(f32, usize) -> f32| {
            let mut sums = vec![0.0; channels];
            for column in 0..width {
                for pixel in image.chunks(channels).skip(column).step_by(width) {
                    for (channel, &level) in pixel.iter().enumerate() {
                        sums[channel] += term(level.into(), channel);
                    }
                }
            }
            let pixel_count = (image.len() / channels) as f32;
            Vec::from_iter(sums.into_iter().map(|sum| sum / pixel_count))
        };
        let means = channel_means(&|level, _| level);
        let centred = |level: f32, channel: usize| step * (level - means[channel]);
        let variances = channel_means(&|level, channel| centred(level, channel).powi(2));
        let factors = Vec::from_iter(
            variances.iter().map(|variance| (variance + self.epsilon).sqrt().recip()),
        );

        for pixel in image.chunks(channels) {
            let levels = pixel.iter().enumerate();
            numbers.extend(
                levels.map(|(channel, &level)| centred(level.into(), channel) * factors[channel]),
            );
        }
    }
}
