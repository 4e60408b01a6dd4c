//! Element-wise ops and their chains.

use tenon_core::DType::{self, *};
use tenon_core::op::{Binary, Chain, Link, Unary};
use tenon_core::{Op, Tensor};

use crate::trial::{FLOATS, REALS, Trial, cast};

/// Operands that are read in packs, one element for a pack, and lane by lane; with and without a
/// last pack that is incomplete.
const BROADCASTS: [[&[usize]; 2]; 8] = [
    [&[9001], &[9001]],
    [&[], &[9001]],
    [&[190, 48], &[48]],
    [&[190, 48], &[190, 1]],
    [&[3001, 3], &[3]],
    [&[3001, 1], &[1, 3]],
    [&[5, 1, 7, 32], &[9, 1, 32]],
    [&[2, 1, 2, 1, 2, 1, 2, 1], &[3, 1, 3, 1, 3, 1, 3]],
];

fn link(op: impl Into<Op>, operands: &[usize]) -> Link {
    Link { op: op.into(), operands: operands.to_vec() }
}

#[test]
fn every_way_to_read_an_operand() {
    for mut trial in [Trial::new(), Trial::misaligned()].into_iter().flatten() {
        for (dtype, shapes) in
            [F32, F16, I8, I64].into_iter().flat_map(|t| BROADCASTS.map(|b| (t, b)))
        {
            let [x, y] = shapes.map(|shape| trial.random(dtype, shape));
            let condition = trial.random(Bool, shapes[1]);
            trial.check_exactly(Binary::Sub, &[x.clone(), y.clone()]);
            trial.check_exactly(Binary::Less, &[y.clone(), x.clone()]);
            trial.check_exactly(Op::Select, &[condition, x, y]);
        }
    }
}

#[test]
fn any_byte_but_zero_is_true() {
    let Some(mut trial) = Trial::new() else { return };
    let inputs = [(); 2].map(|()| trial.random(Bool, &[5000]));
    for op in [Binary::Equal, Binary::LogicalAnd, Binary::LogicalOr] {
        trial.check_exactly(op, &inputs);
    }
    trial.check_exactly(Unary::LogicalNot, &inputs[..1]);
    trial.check_exactly(Op::Cast(F32), &inputs[..1]);
}

#[test]
fn integers_wrap_around() {
    use Binary::*;
    let Some(mut trial) = Trial::new() else { return };
    let column =
        |dtype: DType, ints: &[i64]| cast(Tensor::new(&[ints.len(), 1], ints).unwrap(), dtype);
    for dtype in [I8, U16, I32, I64, U64] {
        let top = 1 << (8 * dtype.width() - 1);
        let x = column(dtype, &[top, top + 1, !top, -7, -1, 1, 2, 7, 8, 31, 64, 100]);
        let y = x.reshaped(&[x.len()]).unwrap();
        for op in [Mul, Div, FloorDiv, FloorMod, Mod, LeftShift, RightShift, SquaredDifference] {
            trial.check_exactly(op, &[x.clone(), y.clone()]);
        }
        trial.check_exactly(Pow, &[y, column(dtype, &[0, 1, 5, 127])]);
        for op in [Unary::Abs, Unary::Sign, Unary::Relu6] {
            trial.check_exactly(op, std::slice::from_ref(&x));
        }
    }
}

#[test]
fn errors_in_the_data() {
    let Some(mut trial) = Trial::new() else { return };
    for (op, wrong) in [(Binary::Div, 0), (Binary::FloorMod, 0), (Binary::Pow, -3)] {
        let mut y = vec![2; 5001];
        y[5000] = wrong;
        let inputs = [trial.random(I32, &[5001]), Tensor::new(&[5001], &y).unwrap()];
        trial.check_refusal(op, &inputs);
    }
}

#[test]
fn casts_beyond_a_range() {
    let Some(mut trial) = Trial::new() else { return };
    let edges = [0, 7, 8, 15, 16, 31, 32, 63, 64, 200].map(|bits| 2f64.powi(bits));
    let near =
        edges.iter().flat_map(|edge| [edge - 1.0, edge - 0.5, *edge, edge * 1.5, edge * 0.99]);
    let values = Vec::from_iter(near.chain([f64::NAN, f64::INFINITY]).flat_map(|x| [x, -x]));
    let x = Tensor::new(&[values.len()], &values).unwrap();
    for from in [F32, F64, I64] {
        for to in REALS.into_iter().chain([Bool]) {
            trial.check_exactly(Op::Cast(to), &[cast(x.clone(), from)]);
        }
    }
}

#[test]
fn halves_convert_exactly() {
    let Some(mut trial) = Trial::new() else { return };
    let all = Vec::from_iter(0..=u16::MAX);
    // Each half's own place, the tie with the next, and the floats on both sides of the tie.
    for (dtype, dropped) in [(F16, 13), (BF16, 16)] {
        let x = Tensor::from_bytes(dtype, &[all.len()], bytemuck::cast_slice(&all)).unwrap();
        trial.check_exactly(Op::Cast(F32), &[x]);
        let places = (0..1u32 << (32 - dropped)).map(|place| place << dropped);
        let tie = 1 << (dropped - 1);
        let floats = places
            .flat_map(|bits| [0, tie - 1, tie, tie + 1].map(|low| f32::from_bits(bits + low)));
        let floats = Vec::from_iter(floats);
        trial.check_exactly(Op::Cast(dtype), &[Tensor::new(&[floats.len()], &floats).unwrap()]);
    }
}

#[test]
fn activations_that_only_passes_make() {
    let Some(mut trial) = Trial::new() else { return };
    for op in [Unary::Gelu, Unary::GeluTanh, Unary::HardSwish, Unary::Swish] {
        let mut x = trial.with_oddities(F32, &[3000]);
        x.data_mut::<f32>().iter_mut().zip(1u16..).for_each(|(x, i)| *x *= f32::from(i) / 60.0);
        trial.check(op, &[x]);
    }
}

#[test]
fn a_chain_rounds_as_its_links_do() {
    let Some(mut trial) = Trial::new() else { return };
    let inputs = [&[70, 36][..], &[36], &[]].map(|shape| trial.random(F32, shape));
    // A fused multiply-add would leave the product's rounding error in the difference.
    let links = vec![
        link(Unary::LeakyRelu(0.3), &[0]),
        link(Unary::Softsign, &[1]),
        link(Binary::Mul, &[3, 4]),
        link(Binary::Sub, &[5, 0]),
        link(Binary::Add, &[6, 2]),
    ];
    trial.check_exactly(Chain { links }, &inputs);
}

#[test]
fn the_longest_chain() {
    let Some(mut trial) = Trial::new() else { return };
    let inputs = Vec::from_iter((0..17).map(|input| trial.random(F32, &[40, 36][input % 3..])));
    let links = Vec::from_iter((0..16).map(|input| link(Binary::Sub, &[16 + input, input])));
    trial.check_exactly(Chain { links }, &inputs);
}

#[test]
fn ranges() {
    let Some(mut trial) = Trial::new() else { return };
    let floats = FLOATS.map(|dtype| (dtype, [0.3, 300.0, 0.1]));
    let integers =
        [(I8, [-120.0, 120.0, 7.0]), (I32, [9000.0, -9000.0, -7.0]), (U64, [5.0, 9e18, 3e15])];
    for (dtype, bounds) in floats.into_iter().chain(integers) {
        trial
            .check_exactly(Op::Range, &bounds.map(|bound: f64| cast(Tensor::scalar(bound), dtype)));
    }
}
