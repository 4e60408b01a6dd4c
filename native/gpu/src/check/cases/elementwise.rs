//! Cases for element-wise ops.

use tenon_core::op::{Binary, Chain, Link, Unary};
use tenon_core::{Bool, DType, Op, Tensor};

use super::{Case, Family, ODD_LENGTH};
use crate::check::inputs::{MASKED, quarter};

/// How many arguments each function is tried on, about.
const ARGUMENTS: usize = 401;

/// A function of x, or of x and y, as ops that each take the result of the one before.
type Function = Vec<Op>;

pub(super) fn functions() -> Vec<Case> {
    use {Binary::*, Unary::*};
    let of_x = |ops: &[Unary]| Vec::from_iter(ops.iter().map(|&op| vec![op.into()]));
    let of_both = |ops: &[Binary]| Vec::from_iter(ops.iter().map(|&op| vec![op.into()]));
    let comparisons = [Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual]
        .map(|comparison| vec![comparison.into(), Op::Cast(DType::F32)]);
    // Rounding shows an error in the last bit.
    let floors = vec![vec![Div.into(), Floor.into()], vec![Sqrt.into(), Floor.into()]];

    let simple = [
        of_x(&[Abs, Ceil, Floor, Neg, Round, Sign, Square]),
        of_x(&[HardSwish, LeakyRelu(0.2), Relu, Relu6]),
        of_both(&[Add, Sub, Mul, MulNoNan, Maximum, Minimum, SquaredDifference]),
        comparisons.to_vec(),
        // A compiler that rearranges sums makes x of this, however large y is.
        vec![vec![Add.into(), Sub.into()]],
    ];
    let quotients = [
        of_x(&[Reciprocal, Rsqrt, Softsign, Sqrt]),
        of_both(&[Div, DivNoNan, Xdivy, FloorDiv, TruncateDiv, Mod, FloorMod]),
        floors,
    ];
    let exponentials = [
        of_x(&[Exp, Expm1, Log, Log1p, Erf, Erfc]),
        of_x(&[Elu, Gelu, GeluTanh, Selu, Sigmoid, Softplus, Swish, Tanh]),
        of_both(&[Pow, Xlogy]),
    ];
    let trigonometry = [
        of_x(&[Sin, Cos, Tan, Asin, Acos, Atan]),
        of_x(&[Sinh, Cosh, Asinh, Acosh, Atanh]),
        of_both(&[Atan2]),
    ];
    vec![
        bank(Family::Trigonometry, "trigonometric functions", &trigonometry.concat()),
        bank(Family::Exponentials, "exponentials and activations", &exponentials.concat()),
        bank(Family::Arithmetic, "quotients and roots", &quotients.concat()),
        bank(Family::Arithmetic, "sums, roundings and comparisons", &simple.concat()),
    ]
}

/// Many functions in one kernel, which compiles much sooner than one for each. Row `i` of the
/// result is function `i`: the chain computes them all, and selects by the number of the row.
fn bank(family: Family, name: &'static str, functions: &[Function]) -> Case {
    const X: usize = 0;
    const Y: usize = 1;
    const ROW: usize = 2;
    const ONE: usize = 3;
    const INPUTS: usize = 4;
    let mut links = Vec::new();
    let mut add = |op: Op, operands: &[usize]| {
        links.push(Link { op, operands: operands.to_vec() });
        INPUTS + links.len() - 1
    };

    let mut rows_left = ROW;
    let mut selected = X;
    for function in functions {
        let value = function.iter().fold(X, |value, op| match op {
            Op::Binary(_) => add(op.clone(), &[value, Y]),
            _ => add(op.clone(), &[value]),
        });
        let is_earlier_row = add(Binary::Less.into(), &[rows_left, ONE]);
        selected = add(Op::Select, &[is_earlier_row, selected, value]);
        rows_left = add(Binary::Sub.into(), &[rows_left, ONE]);
    }
    // The last link gives the result, and no row is left to count.
    links.pop();

    let rows = functions.len();
    Case::new(family, name, Chain { links }, move |draw| {
        let mut number = 0f32;
        let row_numbers = draw.each(&[rows, 1], |_| {
            number += 1.0;
            number
        });
        let shape = [rows, ARGUMENTS];
        vec![draw.arguments(&shape), draw.arguments(&shape), row_numbers, Tensor::scalar(1f32)]
    })
}

pub(super) fn masks() -> Vec<Case> {
    let link = |op: Binary, operands: [usize; 2]| Link { op: op.into(), operands: operands.into() };
    // Multiplied out, `(1 - kept) × -1e9 + score` would lose the score where it is kept.
    let masking =
        vec![link(Binary::Sub, [0, 1]), link(Binary::Mul, [4, 2]), link(Binary::Add, [5, 3])];
    vec![
        Case::new(Family::Arithmetic, "a large negative mask", Chain { links: masking }, |draw| {
            let kept = draw.each(&[3, 1, 37], |random| f32::from(random.bool()));
            vec![Tensor::scalar(1f32), kept, Tensor::scalar(MASKED), draw.data(&[3, 5, 37])]
        }),
        Case::new(Family::Arithmetic, "a comparison's booleans", Binary::Less, |draw| {
            vec![draw.data(&[7, 149]), draw.data(&[149])]
        }),
        Case::new(Family::Arithmetic, "a selection", Op::Select, |draw| {
            let condition = draw.each(&[7, 149], |random| Bool::from(random.bool()));
            vec![condition, draw.data(&[7, 149]), draw.data(&[7, 1])]
        }),
    ]
}

pub(super) fn integers() -> Vec<Case> {
    vec![
        Case::new(Family::Integers, "int32 division", Binary::FloorDiv, |draw| {
            let divisors = draw.each(&[ODD_LENGTH], |random| random.i32(-99..99) | 1);
            vec![draw.each(&[ODD_LENGTH], |random| random.i32(-i32::MAX..)), divisors]
        }),
        Case::new(Family::Integers, "int64 multiplication", Binary::Mul, |draw| {
            Vec::from([(); 2].map(|()| draw.each(&[ODD_LENGTH], |random| random.i64(..))))
        }),
        Case::new(Family::Integers, "a cast to int32", Op::Cast(DType::I32), |draw| {
            vec![draw.each(&[ODD_LENGTH], |random| 1001.0 * quarter(random))]
        }),
        Case::new(Family::Integers, "a cast to uint8", Op::Cast(DType::U8), |draw| {
            vec![draw.arguments(&[ODD_LENGTH])]
        }),
        Case::new(Family::Integers, "a cast from uint8", Op::Cast(DType::F32), |draw| {
            vec![draw.each(&[ODD_LENGTH], |random| random.u8(..))]
        }),
    ]
}
