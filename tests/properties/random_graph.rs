//! Generates random float32 networks, made of the ops and the patterns of ops that passes rewrite.
//! A test compares their results with and without passes, and across devices.

use std::fmt;

use fastrand::Rng;
use tenon_engine::{
    Attr, DType, Dim, Endpoint, Graph, InputSpec, NodeSpec, Request, Result, Shape, Tensor,
};

use crate::support::Setup;

const LAYERS: usize = 10;
const MOST_ELEMENTS: usize = 1 << 17;
const CHANNELS: [usize; 8] = [1, 3, 4, 8, 16, 17, 32, 40];

/// A kind of layer.
#[derive(Clone, Copy)]
enum Kind {
    /// A convolution or a pooling.
    Window,
    Activation,
    ArithmeticWithWeights,
    ArithmeticWithOtherLayer,
    Concat,
    Pad,
    Transpose,
    Reduce,
    Dense,
    LayerNorm,
    Attention,
}

/// Each kind of layer, with how many times as likely it is as the rarest.
const LAYER_ODDS: [(Kind, u8); 11] = [
    (Kind::Window, 5),
    (Kind::Activation, 3),
    (Kind::ArithmeticWithWeights, 3),
    (Kind::ArithmeticWithOtherLayer, 2),
    (Kind::Concat, 1),
    (Kind::Pad, 1),
    (Kind::Transpose, 1),
    (Kind::Reduce, 1),
    (Kind::Dense, 1),
    (Kind::LayerNorm, 1),
    (Kind::Attention, 1),
];

impl Kind {
    fn draw(random: &mut Rng) -> Self {
        let lots = LAYER_ODDS.iter().flat_map(|&(layer, odds)| vec![layer; odds.into()]);
        let lots = Vec::from_iter(lots);
        lots[usize::from(random.u8(..lots.len() as u8))]
    }
}

/// A network on a batch of images, of which the last layer and one other are fetched.
pub struct RandomGraph {
    graph: Graph,
    request: Request,
    /// Two batch sizes, for one session.
    feeds: [Tensor; 2],
}

impl RandomGraph {
    pub fn new(random: &mut Rng) -> Self {
        let image = [random.usize(1..24), random.usize(1..24), choose(random, CHANNELS)];
        let feeds = [1, 3].map(|batch| noise(random, &[&[batch], &image[..]].concat(), 1.0));
        let mut builder = Builder { graph: Graph::new(), random, values: Vec::new() };
        let shape: Shape = [Dim::UNKNOWN].into_iter().chain(image.map(Dim::from)).collect();
        let attrs = [("dtype", DType::F32.into()), ("shape", Attr::Shape(shape))];
        let x = builder.op("Placeholder", &[], &attrs).unwrap();
        builder.values.push(x);
        while builder.values.len() <= LAYERS {
            // A layer whose shapes do not fit is refused, and another is drawn.
            let layer = builder.layer().ok();
            let is_modest =
                |&y: &Endpoint| (1..MOST_ELEMENTS).contains(&builder.sizes(y).iter().product());
            builder.values.extend(layer.filter(is_modest));
        }
        let fetches =
            vec![builder.values[LAYERS], builder.values[builder.random.usize(1..=LAYERS)]];
        Self {
            graph: builder.graph,
            request: Request { feeds: vec![x], fetches, ..Request::default() },
            feeds,
        }
    }

    pub fn run(&self, setup: &Setup) -> Vec<Tensor> {
        let session = setup.session(&self.graph);
        let call = session.call(self.request.clone());
        let run = |feed: &Tensor| session.run(&call, std::slice::from_ref(feed), setup.run_options);
        self.feeds
            .iter()
            .flat_map(|feed| run(feed).unwrap_or_else(|error| panic!("{error}\n{self}")))
            .collect()
    }
}

impl fmt::Display for RandomGraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for id in 0..self.graph.len() as u32 {
            let node = self.graph.node(id).unwrap();
            let shape = self.graph.output_shape(Endpoint { node: id, index: 0 }).unwrap();
            let inputs = Vec::from_iter(node.inputs().iter().map(|input| input.node));
            writeln!(f, "{id}: {}{inputs:?} {shape}", node.op())?;
        }
        write!(f, "fetches {:?}", self.request.fetches)
    }
}

pub fn choose<T: Copy, const N: usize>(random: &mut Rng, options: [T; N]) -> T {
    options[random.usize(..N)]
}

fn noise(random: &mut Rng, shape: &[usize], scale: f32) -> Tensor {
    let elements = (0..shape.iter().product()).map(|_: usize| (random.f32() * 2.0 - 1.0) * scale);
    Tensor::new(shape, &Vec::from_iter(elements)).unwrap()
}

/// A window size or a stride that applies to the height and the width alone.
pub fn per_pixel(size: usize) -> Attr {
    Attr::List([1, size as i64, size as i64, 1].map(Attr::Int).into())
}

struct Builder<'a> {
    graph: Graph,
    random: &'a mut Rng,
    /// The layers' results, each a batch of images.
    values: Vec<Endpoint>,
}

impl Builder<'_> {
    /// Adds a layer, mostly after the last one.
    fn layer(&mut self) -> Result<Endpoint> {
        let other = self.values[self.random.usize(..self.values.len())];
        let x = if self.random.u8(..6) == 0 { other } else { *self.values.last().unwrap() };
        let [height, width, channels] = self.sizes(x);
        match Kind::draw(self.random) {
            Kind::Window => self.window(x, channels),
            Kind::Activation => self.activation(x),
            Kind::ArithmeticWithWeights => {
                let shapes = [&[][..], &[channels], &[1, 1, 1, channels], &[width, 1]];
                let shape = choose(self.random, shapes);
                let weights = self.weights(shape, 1.0);
                self.arithmetic(x, weights)
            }
            Kind::ArithmeticWithOtherLayer => self.arithmetic(x, other),
            Kind::Concat => {
                let axis = self.random.i32(1..4);
                let inputs = vec![
                    InputSpec::List(vec![x, other]),
                    InputSpec::Single(self.ints(&[], &[axis])),
                ];
                self.add("ConcatV2", inputs, &[])
            }
            Kind::Pad => {
                let amounts = [0, 0, 1, self.random.i32(0..3), self.random.i32(0..3), 1, 0, 0];
                let amounts = self.ints(&[4, 2], &amounts);
                self.op("Pad", &[x, amounts], &[])
            }
            Kind::Transpose => {
                let mut order = [0, 1, 2, 3];
                self.random.shuffle(&mut order[1..]);
                let order = self.ints(&[4], &order);
                self.op("Transpose", &[x, order], &[])
            }
            Kind::Reduce => {
                let op = choose(self.random, ["Mean", "Max"]);
                let axes = choose(self.random, [&[1, 2][..], &[3], &[1]]);
                self.reduce(op, x, axes)
            }
            Kind::Dense => {
                let units = choose(self.random, CHANNELS);
                let rows = self.reshape(x, &[channels])?;
                let kernel = self.weights(&[channels, units], fan_in(channels));
                let y = self.op("MatMul", &[rows, kernel], &[])?;
                let y = self.activation(y)?;
                self.reshape(y, &[height, width, units])
            }
            Kind::LayerNorm => self.layer_norm(x),
            Kind::Attention => self.attention(x, other),
        }
    }

    fn window(&mut self, x: Endpoint, channels: usize) -> Result<Endpoint> {
        let size = choose(self.random, [1, 2, 3, 3, 5]);
        let stride = choose(self.random, [1, 1, 2]);
        let padding = Attr::String(choose(self.random, ["SAME", "VALID"]).into());
        let mut attrs = vec![("strides", per_pixel(stride)), ("padding", padding)];
        let (op, filters, channels_read) = match self.random.u8(..6) {
            0 => {
                attrs.push(("ksize", per_pixel(size)));
                let op = choose(self.random, ["MaxPool", "AvgPool"]);
                return self.op(op, &[x], &attrs);
            }
            1 | 2 => ("DepthwiseConv2dNative", choose(self.random, [1, 1, 2]), 1),
            _ => ("Conv2D", choose(self.random, CHANNELS), channels),
        };
        let filter =
            self.weights(&[size, size, channels, filters], fan_in(size * size * channels_read));
        self.op(op, &[x, filter], &attrs)
    }

    fn activation(&mut self, x: Endpoint) -> Result<Endpoint> {
        let op = choose(
            self.random,
            ["Relu", "Relu6", "LeakyRelu", "Tanh", "Sigmoid", "Elu", "Neg", "Erf", "Softmax"],
        );
        let y = self.op(op, &[x], &[])?;
        if self.random.u8(..4) == 0 { self.op("Mul", &[x, y], &[]) } else { Ok(y) }
    }

    fn arithmetic(&mut self, x: Endpoint, y: Endpoint) -> Result<Endpoint> {
        let op = choose(self.random, ["AddV2", "AddV2", "Mul", "Mul", "Sub", "Maximum"]);
        let inputs = choose(self.random, [[x, y], [y, x]]);
        self.op(op, &inputs, &[])
    }

    fn layer_norm(&mut self, x: Endpoint) -> Result<Endpoint> {
        let mean = self.reduce("Mean", x, &[3])?;
        let epsilon = self.constant(Tensor::scalar(0.1f32));
        let squares = self.op("SquaredDifference", &[x, mean], &[])?;
        let variance = self.reduce("Mean", squares, &[3])?;
        let scale = self.op("Rsqrt", &[self.op("AddV2", &[variance, epsilon], &[])?], &[])?;
        self.op("Mul", &[self.op("Sub", &[x, mean], &[])?, scale], &[])
    }

    fn attention(&mut self, query: Endpoint, key: Endpoint) -> Result<Endpoint> {
        let scores = self.op("BatchMatMulV2", &[query, key], &[("adj_y", Attr::Bool(true))])?;
        let scores = self.op("Mul", &[scores, self.constant(Tensor::scalar(0.1f32))], &[])?;
        self.op("BatchMatMulV2", &[self.op("Softmax", &[scores], &[])?, key], &[])
    }

    fn reduce(&self, op: &str, x: Endpoint, axes: &[i32]) -> Result<Endpoint> {
        self.op(op, &[x, self.ints(&[axes.len()], axes)], &[("keep_dims", Attr::Bool(true))])
    }

    fn reshape(&self, x: Endpoint, rest: &[usize]) -> Result<Endpoint> {
        let sizes = Vec::from_iter([-1].into_iter().chain(rest.iter().map(|&size| size as i32)));
        self.op("Reshape", &[x, self.ints(&[sizes.len()], &sizes)], &[])
    }

    /// The height, the width and the channels of a batch of images.
    fn sizes(&self, image: Endpoint) -> [usize; 3] {
        let shape = self.graph.output_shape(image).unwrap();
        [1, 2, 3].map(|axis| shape.dims().unwrap()[axis].size().unwrap())
    }

    fn weights(&mut self, shape: &[usize], scale: f32) -> Endpoint {
        let value = noise(self.random, shape, scale);
        self.constant(value)
    }

    fn ints(&self, shape: &[usize], ints: &[i32]) -> Endpoint {
        self.constant(Tensor::new(shape, ints).unwrap())
    }

    fn constant(&self, value: Tensor) -> Endpoint {
        self.op("Const", &[], &[("dtype", value.dtype().into()), ("value", value.into())]).unwrap()
    }

    fn op(&self, op: &str, inputs: &[Endpoint], attrs: &[(&str, Attr)]) -> Result<Endpoint> {
        self.add(op, inputs.iter().copied().map(InputSpec::Single).collect(), attrs)
    }

    fn add(&self, op: &str, inputs: Vec<InputSpec>, attrs: &[(&str, Attr)]) -> Result<Endpoint> {
        add_node(&self.graph, op, inputs, attrs)
    }
}

pub fn add_node(
    graph: &Graph,
    op: &str,
    inputs: Vec<InputSpec>,
    attrs: &[(&str, Attr)],
) -> Result<Endpoint> {
    let attrs = attrs.iter().map(|(name, attr)| ((*name).into(), attr.clone())).collect();
    let name = format!("n{}", graph.len());
    let spec = NodeSpec { name, op: op.into(), inputs, attrs, ..NodeSpec::default() };
    Ok(Endpoint { node: graph.add(spec)?, index: 0 })
}

/// The scale of weights that keeps a sum of so many products near 1.
fn fan_in(terms: usize) -> f32 {
    (2.0 / terms as f32).sqrt()
}
