//! Generates small networks on data with large offsets and outliers, with constants of any
//! magnitude, to test that the passes do not make results much less exact.
//!
//! A network is a convolution or a dense layer, some element-wise arithmetic, and perhaps a formula
//! that passes fuse. Each is built in float32 and, with the same constants, in float64, which
//! stands for exact values.

use std::fmt;

use fastrand::Rng;
use tenon_engine::{Attr, DType, Endpoint, Graph, InputSpec, Request, Shape, Tensor};

use super::random_graph::{add_node, choose, per_pixel};
use crate::support::Setup;

const CHANNELS: usize = 16;

/// With passes, a pixel's error may be this many times its error without them, plus the slack.
const MOST_GROWTH: f64 = 32.0;
/// The further error that is allowed, as a fraction of the pixel's largest exact channel.
const SLACK: f64 = 1e-4;

/// Values that real data uses to mark missing entries, or that a faulty sensor gives.
const OUTLIERS: [f32; 7] = [f32::NAN, f32::INFINITY, f32::MIN, 1e20, -99_999.0, -9999.0, 65_535.0];

/// A value in float32 and in float64.
type Twins = [Endpoint; 2];

/// One random network with its input. It displays as a description of what was drawn.
pub struct BadlyScaled {
    graph: Graph,
    input: Endpoint,
    result: Twins,
    image: Tensor,
    story: Vec<String>,
}

impl BadlyScaled {
    pub fn new(random: &mut Rng) -> Self {
        let mut builder = Builder { graph: Graph::new(), random, story: Vec::new() };
        let (image, offset) = builder.image();
        let shape = Attr::Shape(Shape::of_sizes(image.shape()));
        let input =
            builder.single("Placeholder", &[], &[("dtype", DType::F32.into()), ("shape", shape)]);
        let x = builder.widened(input);
        let (mut y, mut level) = builder.product(x, image.shape()[1], offset);
        for _ in 0..builder.random.usize(..5) {
            y = builder.arithmetic(y, (x, offset), &mut level);
        }
        let result = builder.ending(y, (x, offset));
        Self { graph: builder.graph, input, result, image, story: builder.story }
    }

    pub fn run(&self, setup: &Setup) -> Vec<f64> {
        self.fetch(self.result[0], setup)
    }

    pub fn run_in_float64(&self, setup: &Setup) -> Vec<f64> {
        self.fetch(self.result[1], setup)
    }

    fn fetch(&self, value: Endpoint, setup: &Setup) -> Vec<f64> {
        let session = setup.session(&self.graph);
        let request =
            Request { feeds: vec![self.input], fetches: vec![value], ..Request::default() };
        let results = session.run(
            &session.call(request),
            std::slice::from_ref(&self.image),
            setup.run_options,
        );
        results.unwrap()[0].floats().unwrap()
    }
}

impl fmt::Display for BadlyScaled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.story.join(", "))
    }
}

/// Checks each pixel of the result with passes (`optimised`) against the error of the result
/// without them (`plain`). That error can be zero by chance, so the median over all pixels is used
/// where it is larger.
pub fn compare(exact: &[f64], plain: &[f64], optimised: &[f64]) -> Result<(), String> {
    let channels = |pixel: usize| pixel * CHANNELS..(pixel + 1) * CHANNELS;
    let largest = |pixel, of: &dyn Fn(usize) -> f64| {
        channels(pixel).map(|at| of(at).abs()).fold(0.0, f64::max)
    };
    let own_error = |pixel| largest(pixel, &|at| plain[at] - exact[at]);
    // Where the graph itself overflows, or has NaN, any result will do.
    let is_finite =
        |&pixel: &usize| channels(pixel).all(|at| exact[at].abs() + plain[at].abs() < 1e30);
    let pixels = Vec::from_iter((0..exact.len() / CHANNELS).filter(is_finite));
    let mut errors = Vec::from_iter(pixels.iter().map(|&pixel| own_error(pixel)));
    errors.sort_by(f64::total_cmp);
    for pixel in pixels {
        let error = own_error(pixel).max(errors[errors.len() / 2]);
        let allowed = MOST_GROWTH * error + SLACK * largest(pixel, &|at| exact[at]);
        let is_close = |at: usize| (optimised[at] - exact[at]).abs() <= allowed;
        if let Some(at) = channels(pixel).find(|&at| !is_close(at)) {
            let got = optimised[at];
            let want = exact[at];
            return Err(format!(
                "element {at} is {got:e}, not {want:e}; the graph errs by {error:e}"
            ));
        }
    }
    Ok(())
}

struct Builder<'a> {
    graph: Graph,
    random: &'a mut Rng,
    /// What was drawn, in words.
    story: Vec<String>,
}

impl Builder<'_> {
    /// Draws an image, and returns it with the offset that its values lie around. Its side makes a
    /// 3x3 convolution use direct sums (4), or Winograd's method with patches of 2 (9) or 4 (21).
    fn image(&mut self) -> (Tensor, f32) {
        let side = choose(self.random, [4, 9, 21]);
        let (offset, spread) = choose(
            self.random,
            [
                (0.0, 1.0),
                (0.0, 1.0),
                (0.0, 1e-9),
                (1.0, 1e-5),
                (300.0, 0.1),
                (3e6, 20.0),
                (1.7e9, 2e3),
            ],
        );
        let mut values =
            Vec::from_iter((0..side * side * CHANNELS).map(|_| offset + spread * self.fraction()));
        // Winograd's method is still used with an outlier of some hundred times the data. The error
        // is then small beside the convolution's results, but not beside what is left of them when
        // an offset is subtracted. So moderate outliers are drawn only for data without an offset.
        let outlier = match offset == 0.0 && self.random.bool() {
            true => spread * 10f32.powf(5.0 * self.random.f32()),
            false => choose(self.random, OUTLIERS) * offset.max(1.0),
        };
        let count = choose(self.random, [0, 0, 1, 6]);
        for _ in 0..count {
            let at = self.random.usize(..values.len());
            values[at] = outlier;
        }
        self.story.push(format!("{side}² of {offset:e} ± {spread:e} with {count} × {outlier:e}"));
        (Tensor::new(&[1, side, side, CHANNELS], &values).unwrap(), offset)
    }

    /// A convolution or a dense layer, and each channel's result for an image that is all `offset`.
    fn product(&mut self, x: Twins, side: usize, offset: f32) -> (Twins, [f32; CHANNELS]) {
        let taps = choose(self.random, [1, 3]);
        let kind = choose(
            self.random,
            ["selecting", "whole", "diagonal", "pruned", "thinned", "dense", "dense"],
        );
        let mut sums = [0.0; CHANNELS];
        let weights = Vec::from_iter((0..taps * taps * CHANNELS * CHANNELS).map(|at| {
            let row = at / CHANNELS;
            let column = at % CHANNELS;
            let is_diagonal = row == taps * taps / 2 * CHANNELS + column;
            let weight = match kind {
                "selecting" => f32::from(is_diagonal),
                "whole" => f32::from(self.random.i8(-2..=2)),
                "diagonal" => f32::from(is_diagonal) * self.fraction(),
                "pruned" => f32::from(self.random.u8(..4) == 0) * self.fraction(),
                "thinned" => f32::from(self.random.u8(..4) != 0) * self.fraction(),
                _ => self.fraction(),
            };
            sums[column] += f64::from(weight);
            weight
        }));
        self.story.push(format!("{kind} weights of {taps}²"));
        let y = if taps == 1 && self.random.bool() {
            let rows = self.reshape(x, &[side * side, CHANNELS]);
            let y = self.op("MatMul", &[rows, self.constant(&[CHANNELS; 2], &weights)], &[]);
            self.reshape(y, &[1, side, side, CHANNELS])
        } else {
            let filter = self.constant(&[taps, taps, CHANNELS, CHANNELS], &weights);
            let attrs = [("strides", per_pixel(1)), ("padding", Attr::String("SAME".into()))];
            self.op("Conv2D", &[x, filter], &attrs)
        };
        (y, sums.map(|sum| (sum * f64::from(offset)) as f32))
    }

    /// Adds an element-wise op that a pass could fuse into the convolution or dense layer before
    /// it. `level` tracks each channel's value for an image that is all `offset`, so that the step
    /// "centre" can subtract it and leave only small differences.
    fn arithmetic(
        &mut self,
        y: Twins,
        (x, offset): (Twins, f32),
        level: &mut [f32; CHANNELS],
    ) -> Twins {
        let step = choose(self.random, ["centre", "centre", "Mul", "RealDiv", "AddV2", "residual"]);
        let size = choose(self.random, [1e-7, 0.3, 1.0, 700.0, 1e6]);
        let vector = [(); CHANNELS].map(|()| size * (1.5 + self.fraction()));
        self.story.push(format!("{step} ({size:e})"));
        let (op, operand, apply): (_, _, fn(f32, f32) -> f32) = match step {
            "centre" => ("Sub", *level, |_, _| 0.0),
            "Mul" => (step, vector, |level, by| level * by),
            "RealDiv" => (step, vector, |level, by| level / by),
            "AddV2" => (step, vector, |level, by| level + by),
            _ => {
                level.iter_mut().for_each(|level| *level -= offset);
                return self.op("AddV2", &[y, self.op("Neg", &[x], &[])], &[]);
            }
        };
        level.iter_mut().zip(operand).for_each(|(level, by)| *level = apply(*level, by));
        self.op(op, &[y, self.constant(&[CHANNELS], &operand)], &[])
    }

    /// One of the formulas that passes replace, or none.
    fn ending(&mut self, y: Twins, (x, offset): (Twins, f32)) -> Twins {
        let ending = choose(self.random, ["", "", "", "swish", "gelu", "layer norm", "attention"]);
        self.story.push(ending.into());
        let with = |op, x, number: f32| self.op(op, &[x, self.constant(&[], &[number])], &[]);
        let of = |op, inputs: &[Twins]| self.op(op, inputs, &[]);
        match ending {
            "swish" => of("Mul", &[y, of("Sigmoid", &[y])]),
            "gelu" => {
                let erf = of("Erf", &[with("RealDiv", y, std::f32::consts::SQRT_2)]);
                of("Mul", &[with("Mul", y, 0.5), with("AddV2", erf, 1.0)])
            }
            "layer norm" => {
                let axis = [self.single_constant(Tensor::scalar(-1)); 2];
                let mean = |x| self.op("Mean", &[x, axis], &[("keep_dims", Attr::Bool(true))]);
                let centred = of("Sub", &[y, mean(y)]);
                let variance = with("AddV2", mean(of("Square", &[centred])), 1e-5);
                let normal = of("Mul", &[centred, of("Rsqrt", &[variance])]);
                with("AddV2", with("Mul", normal, 0.7), 0.1)
            }
            "attention" => {
                // Scores from y, which may be all rounding error, would make the softmax a matter
                // of chance.
                let keys = of("Tanh", &[with("Sub", x, offset)]);
                let scores =
                    self.op("BatchMatMulV2", &[keys, keys], &[("adj_y", Attr::Bool(true))]);
                of("BatchMatMulV2", &[of("Softmax", &[with("Mul", scores, 0.3)]), y])
            }
            _ => y,
        }
    }

    /// A random number from -1 to 1.
    fn fraction(&mut self) -> f32 {
        2.0 * self.random.f32() - 1.0
    }

    fn reshape(&self, x: Twins, sizes: &[usize]) -> Twins {
        let sizes = Vec::from_iter(sizes.iter().map(|&size| size as i32));
        let shape = self.single_constant(Tensor::new(&[sizes.len()], &sizes).unwrap());
        self.op("Reshape", &[x, [shape; 2]], &[])
    }

    fn constant(&self, shape: &[usize], values: &[f32]) -> Twins {
        self.widened(self.single_constant(Tensor::new(shape, values).unwrap()))
    }

    fn widened(&self, x: Endpoint) -> Twins {
        [x, self.single("Cast", &[x], &[("DstT", DType::F64.into())])]
    }

    fn op(&self, op: &str, inputs: &[Twins], attrs: &[(&str, Attr)]) -> Twins {
        [0, 1].map(|twin| self.single(op, &Vec::from_iter(inputs.iter().map(|x| x[twin])), attrs))
    }

    fn single_constant(&self, value: Tensor) -> Endpoint {
        self.single("Const", &[], &[("dtype", value.dtype().into()), ("value", value.into())])
    }

    /// Adds one node, where `op` adds one for each precision.
    fn single(&self, op: &str, inputs: &[Endpoint], attrs: &[(&str, Attr)]) -> Endpoint {
        let inputs = inputs.iter().copied().map(InputSpec::Single).collect();
        add_node(&self.graph, op, inputs, attrs).unwrap()
    }
}
