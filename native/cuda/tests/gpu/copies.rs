//! Ops that move data.

use tenon_core::DType::{self, *};
use tenon_core::op::{Gather, PadMode, Resize, View};
use tenon_core::{Op, Tensor};

use crate::trial::{Trial, cast, ints};

/// Runs a test for a type of each width, on memory that is aligned and on memory that is not.
fn for_each_width(test: impl Fn(&mut Trial, DType)) {
    for mut trial in [Trial::new(), Trial::misaligned()].into_iter().flatten() {
        [U8, I16, U32, Complex64].into_iter().for_each(|dtype| test(&mut trial, dtype));
    }
}

#[test]
fn transposes() {
    let cases: [[&[usize]; 2]; 6] = [
        [&[70, 45], &[1, 0]],
        [&[3, 33, 5, 9], &[0, 3, 1, 2]],
        [&[9, 6, 37, 2], &[3, 2, 1, 0]],
        [&[2, 3, 700], &[0, 2, 1]],
        [&[2, 700, 3], &[0, 2, 1]],
        [&[2, 25, 6, 16], &[0, 2, 1, 3]],
    ];
    for_each_width(|trial, dtype| {
        for [shape, order] in cases {
            let x = trial.random(dtype, shape);
            trial.check_exactly(View::Transpose, &[x, ints(order)]);
        }
    });
}

#[test]
fn other_views() {
    for_each_width(|trial, dtype| {
        let x = trial.random(dtype, &[6, 20, 48]);
        for axes in [&[0][..], &[1, 2]] {
            trial.check_exactly(View::Reverse, &[x.clone(), ints(axes)]);
        }
        for (begin, size) in [(16, 32), (3, 32), (16, 31), (5, 1)] {
            trial.check_exactly(
                View::Slice,
                &[x.clone(), ints(&[1, 2, begin]), ints(&[5, 17, size])],
            );
        }
        trial.check_exactly(View::Tile, &[x.clone(), ints(&[2, 1, 3])]);
        trial.check_exactly(View::DepthToSpace(2), &[x.reshaped(&[2, 3, 20, 48]).unwrap()]);
        let column = trial.random(dtype, &[150, 1]);
        trial.check_exactly(View::Broadcast, &[column, ints(&[2, 150, 32])]);
    });
}

#[test]
fn many_parts() {
    for_each_width(|trial, dtype| {
        for unit in [1, 2, 16] {
            // The second of the three launches would have nothing to move.
            let width = |part: usize| if (32..64).contains(&part) { 0 } else { part % 5 * unit };
            let widths = Vec::from_iter((0..75).map(width));
            let parts = widths.iter().map(|&width| trial.random(dtype, &[7, width, 3]));
            let inputs = Vec::from_iter(parts.chain([Tensor::scalar(-2)]));
            trial.check_exactly(Op::Concat, &inputs);
            let whole = trial.random(dtype, &[7, widths.iter().sum(), 3]);
            trial.check_exactly(View::Split(75), &[whole, Tensor::scalar(-2), ints(&widths)]);
        }
    });
}

#[test]
fn pads() {
    let cases: [([usize; 4], [usize; 8]); 4] = [
        ([2, 13, 11, 32], [0, 0, 3, 2, 1, 4, 0, 0]),
        ([2, 13, 11, 3], [0, 0, 3, 2, 1, 4, 0, 0]),
        ([3, 4, 5, 48], [1, 2, 0, 0, 0, 0, 16, 32]),
        ([3, 4, 5, 7], [2, 1, 1, 3, 4, 0, 1, 6]),
    ];
    for_each_width(|trial, dtype| {
        for (shape, sides) in cases {
            let mut inputs =
                vec![trial.random(dtype, &shape), ints(&sides).reshaped(&[4, 2]).unwrap()];
            trial.check_exactly(Op::Pad(PadMode::Reflect), &inputs);
            trial.check_exactly(Op::Pad(PadMode::Symmetric), &inputs);
            inputs.push(trial.random(dtype, &[]));
            trial.check_exactly(Op::Pad(PadMode::Constant), &inputs);
        }
    });
}

#[test]
fn gathers() {
    for_each_width(|trial, dtype| {
        for (inner, index_type, batch_dims) in [(32, I64, 0), (6, I32, 1), (1, U8, 1), (3, I16, 0)]
        {
            let picks = ints(&Vec::from_iter((0..3 * 90).map(|_| trial.up_to(200) - 1)));
            let picks = cast(picks.reshaped(&[3, 90]).unwrap(), index_type);
            let x = trial.random(dtype, &[3, 2, 200, inner]);
            trial.check_exactly(Gather { batch_dims }, &[x, picks, ints(&[2])]);
        }
    });
}

#[test]
fn the_first_bad_index_is_named() {
    let Some(mut trial) = Trial::new() else { return };
    for (index_type, length) in [(I8, 300), (I32, 300), (I64, 300), (U64, 300), (I32, 0)] {
        let mut picks = Tensor::zeros(I64, &[4000]).unwrap();
        picks.data_mut::<i64>()[2500..].fill(-9);
        picks.data_mut::<i64>()[2499] = -2;
        let inputs = [trial.random(F32, &[length, 4]), cast(picks, index_type), ints(&[0])];
        trial.check_refusal(Gather::default(), &inputs);
    }
}

#[test]
fn resizes() {
    for_each_width(|trial, dtype| {
        // The widest type gives its turn to the one that can be mixed.
        let (bilinear, dtype) = if dtype == Complex64 { (true, F32) } else { (false, dtype) };
        for (align_corners, half_pixel) in [(false, false), (true, false), (false, true)] {
            for (channels, size) in [(3, [42, 5]), (6, [1, 33]), (16, [6, 21])] {
                let inputs = [trial.random(dtype, &[2, 14, 9, channels]), ints(&size)];
                trial.check_exactly(Resize { bilinear, align_corners, half_pixel }, &inputs);
            }
        }
    });
}
