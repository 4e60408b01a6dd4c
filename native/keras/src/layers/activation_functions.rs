//! The functions of `keras.activations`, and the arguments that name one.

use std::rc::Rc;
use std::sync::Arc;

use tenon_core::{Result, ensure};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{
    abs, erf, exp, greater, less, log_softmax, maximum, range, relu, relu6, select, sigmoid,
    softmax, sqrt, square, tanh,
};

use crate::config::{Json, Version};
use crate::formulas::{clip, reduce, size_of, split};
use crate::layer::{Arguments, Call, Layer, Setup, SuppliedLayer};

/// A function of a tensor, with Keras's defaults for any other arguments.
pub type Function = for<'a> fn(Expr<'a>) -> Expr<'a>;

const FUNCTIONS: &[(&str, Function)] = &[
    ("elu", |x| x.unary("Elu")),
    ("exponential", exp),
    ("gelu", |x| 0.5 * x * (1.0 + erf(x / std::f64::consts::SQRT_2))),
    ("hard_sigmoid", hard_sigmoid),
    ("leaky_relu", |x| leaky_relu(x, DEFAULT_NEGATIVE_SLOPE)),
    ("linear", |x| x),
    ("log_softmax", log_softmax),
    ("mish", |x| x * tanh(softplus(x))),
    ("relu", relu),
    ("relu6", relu6),
    ("selu", |x| x.unary("Selu")),
    ("sigmoid", sigmoid),
    ("silu", |x| x * sigmoid(x)),
    ("softmax", softmax),
    ("softplus", softplus),
    ("softsign", |x| x.unary("Softsign")),
    ("swish", |x| x * sigmoid(x)),
    ("tanh", tanh),
];

/// In an older file, a function with one of these names is its author's own.
const SINCE_KERAS3: &[(&str, Function)] = &[
    ("celu", |x| x.unary("Elu")),
    ("glu", glu),
    ("hard_shrink", |x| select(greater(abs(x), SHRINK_THRESHOLD), x, 0.0)),
    ("hard_silu", |x| x * hard_sigmoid(x)),
    ("hard_swish", |x| x * hard_sigmoid(x)),
    ("hard_tanh", |x| clip(x, -1.0, 1.0)),
    ("log_sigmoid", |x| -softplus(-x)),
    ("soft_shrink", |x| x - clip(x, -SHRINK_THRESHOLD, SHRINK_THRESHOLD)),
    ("sparse_plus", |x| select(less(x, 1.0), 0.25 * square(relu(x + 1.0)), x)),
    ("sparse_sigmoid", |x| clip(0.5 * (x + 1.0), 0.0, 1.0)),
    ("sparsemax", sparsemax),
    ("squareplus", |x| (x + sqrt(square(x) + 4.0)) / 2.0),
    ("tanh_shrink", |x| x - tanh(x)),
];

const SHRINK_THRESHOLD: f64 = 0.5;
const DEFAULT_NEGATIVE_SLOPE: f64 = 0.2;

/// The packages whose functions are known by their names alone.
const KNOWN_PACKAGES: [&str; 4] = ["builtins", "keras", "tensorflow", "tf_keras"];

/// What an argument such as `activation` stands for.
#[derive(Clone)]
pub enum Activation {
    BuiltIn(Function),
    /// A layer such as `LeakyReLU`, and the name of the argument.
    Layer(Rc<Layer>, &'static str),
    /// A function that the program supplies, and its name.
    Supplied(Arc<dyn SuppliedLayer>, String),
}

impl Activation {
    /// Reads an argument. If it names a function that Tenon lacks, that is reported.
    pub fn read(setup: &Setup, key: &'static str) -> Result<Self> {
        let json = setup.json(key);
        if json.is_null() {
            return Ok(Self::BuiltIn(|x| x));
        }
        if json["class_name"] == "__lambda__" {
            return Ok(Self::named(setup, "<lambda>", false));
        }
        match function_name(json) {
            Some((name, may_be_built_in)) => Ok(Self::named(setup, name, may_be_built_in)),
            None => Ok(Self::Layer(setup.child(Some(key), json)?, key)),
        }
    }

    pub fn apply<'a>(&self, call: &Call<'a>, x: Expr<'a>) -> Result<Expr<'a>> {
        match self {
            Self::BuiltIn(function) => Ok(function(x)),
            Self::Supplied(function, name) => call.apply_supplied(&**function, name, x),
            Self::Layer(layer, name) => {
                let outputs = call.call(layer, name, Arguments::of_tensors(&[x.into()]))?;
                ensure!(outputs.len() == 1, "its {name} must have one output");
                Ok(outputs[0].tensor)
            }
        }
    }

    fn named(setup: &Setup, name: &str, may_be_built_in: bool) -> Self {
        if let Some(function) = setup.supplied_function(name) {
            return Self::Supplied(function, name.to_owned());
        }
        let function = built_in(name, setup.version()).filter(|_| may_be_built_in);
        Self::BuiltIn(function.unwrap_or_else(|| {
            setup.report(format!("the activation '{name}' is custom"));
            |x| x
        }))
    }
}

/// The name of a serialized function, and whether nothing says that it is a custom one.
pub fn function_name(json: &Json) -> Option<(&str, bool)> {
    if let Some(name) = json.as_str() {
        return Some((name, true));
    }
    let name = json["config"].as_str().filter(|_| json["class_name"] == "function")?;
    let package = json["module"].as_str().and_then(|module| module.split('.').next());
    Some((name, package.is_some_and(|package| KNOWN_PACKAGES.contains(&package))))
}

/// The function of this name in a version of Keras.
pub fn built_in(name: &str, version: Version) -> Option<Function> {
    if name == "hard_sigmoid" && !version.is_keras3() {
        return Some(|x| clip(x * 0.2 + 0.5, 0.0, 1.0));
    }
    // These are the Python names of `tf.nn.softmax` and `tf.nn.log_softmax`.
    let name = name.strip_suffix("_v2").filter(|it| it.ends_with("softmax")).unwrap_or(name);
    let newer = if version.is_keras3() { SINCE_KERAS3 } else { &[] };
    FUNCTIONS.iter().chain(newer).find(|(known, _)| *known == name).map(|&(_, function)| function)
}

/// x where it is positive, and `slope × x` elsewhere.
pub fn leaky_relu(x: Expr, slope: f64) -> Expr {
    x.builder.op("LeakyRelu", &[x], &[("alpha", (slope as f32).into())])
}

pub fn softplus(x: Expr) -> Expr {
    x.unary("Softplus")
}

fn hard_sigmoid(x: Expr) -> Expr {
    relu6(x + 3.0) / 6.0
}

fn glu(x: Expr) -> Expr {
    let [values, gates] = split(x, -1);
    values * sigmoid(gates)
}

/// The nearest point to each row whose elements are not negative and sum to 1.
///
/// That is `max(x - τ, 0)`, where τ is the greatest of `(sum of the k largest - 1) / k` over all k.
fn sparsemax(x: Expr) -> Expr {
    let builder = x.builder;
    let length = size_of(x, -1);
    let sums = x.binary("TopKV2", length).binary("Cumsum", builder.int(-1));
    let counts = range(length).cast_like(x) + 1.0;
    let threshold = reduce("Max", (sums - 1.0) / counts, &[-1], true);
    maximum(x - threshold, 0.0)
}
