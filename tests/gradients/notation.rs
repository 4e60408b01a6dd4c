//! Parses `cases.txt`, the cases of the gradient checks. A line such as `Add Mul : 2x3 +3` has ops,
//! and then the inputs and attributes that each of them is given.
//!
//! - `2x3` is a float64 input of that shape, drawn from (-1, 1), and `.` is a scalar. Each `+`
//!   before it moves the range up, and `%` makes the range (0, 1).
//! - `[1,2]` is an int32 constant, `[1,2/3,4]` a matrix and `(1)` a scalar. The prefixes `?`, `L`
//!   and `D` make it bool, int64 and float64; with `!` it is never fed.
//! - `name=value` is an attribute.

use tenon_engine::{Attr, Bool, DType, Shape, Tensor};

/// The centre of an input's range, by the number of `+` signs before its shape.
const CENTRE_BY_PLUS_COUNT: [f64; 3] = [0.0, 1.5, 2.5];

/// One op with its inputs and attributes.
pub struct Case {
    pub op: &'static str,
    pub text: &'static str,
    pub inputs: Vec<Input>,
    pub attrs: Vec<(String, Attr)>,
}

pub enum Input {
    /// One whose gradient is checked.
    Varied(Tensor),
    /// One without a gradient, such as an axis. It is tried both as a constant and as a feed.
    Parameter(Tensor),
    /// One that the op needs to be a constant.
    Constant(Tensor),
}

pub fn cases() -> impl Iterator<Item = Case> {
    let is_case = |line: &&str| !line.is_empty() && !line.starts_with('#');
    include_str!("cases.txt").lines().filter(is_case).flat_map(|line| {
        let (ops, text) = line.split_once(" : ").unwrap_or_else(|| panic!("no ' : ' in {line}"));
        ops.split(' ').map(move |op| {
            let (attrs, inputs): (Vec<_>, Vec<_>) = text.split(' ').partition(|w| w.contains('='));
            let inputs = inputs.into_iter().zip(1..).map(|(word, seed)| input(word, seed));
            Case {
                op,
                text,
                inputs: inputs.collect(),
                attrs: attrs.into_iter().map(attr).collect(),
            }
        })
    })
}

/// Numbers within 1 of the centre, no two of which are close.
pub fn scattered(shape: &[usize], centre: f64, seed: usize) -> Tensor {
    // Multiples of the golden ratio spread most evenly over an interval.
    let golden = (5f64.sqrt() - 1.0) / 2.0;
    let number = |i| (i as f64 * golden + (seed as f64 + 0.1).sqrt()).fract() * 2.0 - 1.0 + centre;
    Tensor::new(shape, &Vec::from_iter((0..shape.iter().product::<usize>()).map(number))).unwrap()
}

fn probabilities(shape: &[usize], seed: usize) -> Tensor {
    let up_to_two = scattered(shape, 1.0, seed);
    Tensor::new(shape, &Vec::from_iter(up_to_two.data::<f64>().iter().map(|x| x / 2.0))).unwrap()
}

fn numbers(text: &str) -> Vec<f64> {
    let words = text.split(['[', ']', '(', ')', ',', '/', 'x']).filter(|word| !word.is_empty());
    words.map(|word| word.parse().unwrap()).collect()
}

fn sizes(text: &str) -> Vec<usize> {
    numbers(text).into_iter().map(|size| size as usize).collect()
}

fn input(word: &str, seed: usize) -> Input {
    let Some(start) = word.find(['[', '(']) else {
        if let Some(shape) = word.strip_prefix('%') {
            return Input::Varied(probabilities(&sizes(shape), seed));
        }
        let centre = CENTRE_BY_PLUS_COUNT[word.matches('+').count()];
        return Input::Varied(scattered(&sizes(word.trim_matches(['+', '.'])), centre, seed));
    };
    let values = numbers(&word[start..]);
    let shape = match word.split('/').count() {
        _ if word.ends_with(')') => vec![],
        1 => vec![values.len()],
        rows => vec![rows, values.len() / rows],
    };
    let ints = |dtype| {
        Tensor::from_ints(dtype, &shape, &Vec::from_iter(values.iter().map(|&value| value as i64)))
    };
    let truths = Vec::from_iter(values.iter().map(|&value| Bool::from(value != 0.0)));
    let tensor = match &word[..start] {
        "!" => return Input::Constant(ints(DType::I32).unwrap()),
        "?" => Tensor::new(&shape, &truths),
        "D" => Tensor::new(&shape, &values),
        "L" => ints(DType::I64),
        _ => ints(DType::I32),
    };
    Input::Parameter(tensor.unwrap())
}

fn attr(word: &str) -> (String, Attr) {
    let (name, value) = word.split_once('=').unwrap();
    let attr = match value {
        "float64" => DType::F64.into(),
        _ if name == "shape" => Attr::Shape(Shape::of_sizes(&sizes(value))),
        _ if value.starts_with('[') && value.contains('.') => {
            Attr::List(numbers(value).into_iter().map(|float| Attr::Float(float as f32)).collect())
        }
        _ if value.starts_with('[') => {
            Attr::List(numbers(value).into_iter().map(|int| Attr::Int(int as i64)).collect())
        }
        _ => (value.parse().map(Attr::Int).ok())
            .or(value.parse().map(Attr::Float).ok())
            .or(value.parse().map(Attr::Bool).ok())
            .unwrap_or(Attr::String(value.into())),
    };
    (name.to_owned(), attr)
}
