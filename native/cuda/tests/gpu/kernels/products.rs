//! Compares integer matrix products and attention on the GPU with the CPU's.
//!
//! Attention's inputs are q, k, v and an optional mask. The first three are `[..., rows, columns]`,
//! or `[..., rows, heads, columns]` if the heads are interleaved.

use tenon_core::op::{Attention, ConvKind, MatMul, Padding, Precision};
use tenon_core::{DType, Op, Tensor};
use tenon_kernel_tester::{FLOATS, REALS, conv};

use crate::support::default_tester;

const PLAIN: Attention = Attention::new(0.125, false);

#[test]
fn integer_products() {
    let Some(mut tester) = default_tester() else { return };
    for (round, dtype) in REALS.into_iter().filter(|dtype| dtype.is_integer()).enumerate() {
        let transpose_a = round & 1 > 0;
        let transpose_b = round & 2 > 0;
        for k in [0, 1, 37] {
            let a = if transpose_a { [2, 1, k, 19] } else { [2, 1, 19, k] };
            let b = if transpose_b { [3, 33, k] } else { [3, k, 33] };
            let inputs = [tester.random.tensor(dtype, &a), tester.random.tensor(dtype, &b)];
            tester.check(MatMul { transpose_a, transpose_b, ..MatMul::default() }, &inputs);
        }
    }
}

/// Bfloat16 has no number between 1 and 1 + 2⁻⁷, but a sum of 257 ones needs more bits than it has.
#[test]
fn operands_are_rounded_to_bfloat16_if_that_is_allowed_and_sums_are_not() {
    let Some(mut tester) = default_tester() else { return };
    let has_bfloat16 = tester.subject().backend.why_not_bfloat16().is_none();
    let filled = |shape: &[usize], number: f32| {
        Tensor::new(shape, &vec![number; shape.iter().product()]).unwrap()
    };
    let near_one = 1.0 + 1.0 / 1024.0;

    let products: [(Op, &[usize], &[usize]); 3] = [
        (MatMul::default().into(), &[2, 64, 257], &[257, 65]),
        (
            conv(ConvKind::Forward, &[1, 1], Padding::Valid).into(),
            &[1, 8, 9, 257],
            &[1, 1, 257, 64],
        ),
        (
            conv(ConvKind::Forward, &[2, 1], Padding::Valid).into(),
            &[1, 16, 9, 257],
            &[1, 1, 257, 64],
        ),
    ];
    for (op, left, right) in products {
        let inputs = [filled(left, near_one), filled(right, 1.0)];
        for precision in [Precision::Float32, Precision::BFloat16] {
            let is_rounded = has_bfloat16 && precision == Precision::BFloat16;
            let y = tester.subject().run(op.with_precision(precision).unwrap(), &inputs).unwrap();
            assert_eq!(
                y,
                filled(y.shape(), if is_rounded { 257.0 } else { 257.0 * near_one }),
                "{op:?}"
            );
        }
    }
}

#[test]
fn heads_of_every_size() {
    let Some(mut tester) = default_tester() else { return };
    let sizes = [
        [1, 1, 1, 1],
        [33, 130, 32, 32],
        [40, 64, 64, 64],
        [5, 70, 100, 150],
        [3, 0, 4, 4],
        [3, 5, 0, 4],
    ];
    for [queries, keys, depth, width] in sizes {
        let shapes = [[2, queries, depth], [2, keys, depth], [2, keys, width]];
        let inputs = shapes.map(|shape| tester.random.tensor(DType::F32, &shape));
        tester.check(PLAIN, &inputs);
    }
}

#[test]
fn masks_broadcasting_and_interleaved_heads() {
    let Some(mut tester) = default_tester() else { return };
    for (dtype, mask) in FLOATS.into_iter().zip([&[2, 1, 1, 70][..], &[3, 35, 70], &[35, 1], &[]]) {
        let interleaved = [&[2, 35, 3, 8][..], &[2, 70, 1, 8], &[70, 3, 12], mask];
        let inputs = interleaved.map(|shape| tester.random.tensor(dtype, shape));
        tester.check(Attention { interleaved: true, ..PLAIN }, &inputs);
        let one_query = [&[1, 8][..], &[3, 70, 8], &[2, 1, 70, 1], mask];
        let inputs = one_query.map(|shape| tester.random.tensor(dtype, shape));
        tester.check(PLAIN, &inputs);
    }
}

#[test]
fn keys_that_are_masked_out() {
    let Some(mut tester) = default_tester() else { return };
    // The first query sees only late keys, the second only early ones, and the third none.
    let visible = [100..150, 0..3, 0..0];
    let row = |keys: std::ops::Range<_>| {
        (0..150).map(move |key| if keys.contains(&key) { 0.0 } else { f32::NEG_INFINITY })
    };
    let mask = Tensor::new(&[3, 150], &Vec::from_iter(visible.into_iter().flat_map(row))).unwrap();
    let [q, k, v] = [3, 150, 150].map(|rows| tester.random.tensor(DType::F32, &[rows, 16]));
    tester.check(PLAIN, &[q, k, v, mask]);
}
