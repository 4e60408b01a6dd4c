//! Checks the kernels against the CPU's: on the cases that all back ends run, and at sizes that
//! reach every tile, split sums and long lines.

use tenon_core::DType::*;
use tenon_core::op::{
    ArgReduce, Attention, Conv, ConvKind, LayerNorm, MatMul, PadMode, Padding, Reduce, Reduction,
    Scan, View,
};
use tenon_core::{Op, Tensor};
use tenon_kernel_tester::cases::{check_all_directions, check_convolution};
use tenon_kernel_tester::{FULL_EPILOGUE, Random, ints};

use super::on_adapter;

// These macros define the shared tests. Each test gets its tester from `on_adapter`.
tenon_kernel_tester::arithmetic_tests!(on_adapter);
tenon_kernel_tester::data_movement_tests!(on_adapter);

#[test]
fn products_in_every_tile_and_layout() {
    const TRANSPOSES: [[bool; 2]; 4] = [[false, false], [true, false], [false, true], [true, true]];
    // Each is `[m, k, n]`, for a product of `[m, k]` by `[k, n]`.
    let sizes = [
        [70, 50, 66],
        [3000, 20, 12],
        [8190, 64, 60],
        [1020, 100, 1028],
        [5, 70_000, 8],
        [3, 0, 2],
    ];
    on_adapter(|tester| {
        for ([m, k, n], transposes) in sizes.into_iter().zip(TRANSPOSES.into_iter().cycle()) {
            // Each operand is read both ways at each size.
            for [transpose_a, transpose_b] in [transposes, transposes.map(|it| !it)] {
                let a = tester.random.floats(&if transpose_a { [k, m] } else { [m, k] });
                let b = tester.random.floats(&if transpose_b { [n, k] } else { [k, n] });
                let mut inputs = vec![a, b];
                inputs.extend(tester.epilogue_operands(FULL_EPILOGUE, F32, &[m, n]));
                tester.check(
                    MatMul {
                        transpose_a,
                        transpose_b,
                        epilogue: FULL_EPILOGUE,
                        ..MatMul::default()
                    },
                    &inputs,
                );
            }
        }

        let a = tester.random.tensor(I32, &[2, 1, 9, 33]);
        let b = tester.random.tensor(I32, &[3, 33, 8]);
        tester.check(MatMul::default(), &[a, b]);
    });
}

#[test]
fn convolutions_with_groups_forwards_and_backwards() {
    // The input channels, those of one group, and the output channels.
    let layers =
        [[8, 8, 12], [3, 3, 5], [8, 4, 16], [6, 1, 6], [8, 1, 8], [4, 1, 8], [128, 128, 8]];
    let plain = Conv::new(ConvKind::Forward, vec![2, 1], vec![1, 2], Padding::Same);
    let fused = Conv { epilogue: FULL_EPILOGUE, ..plain.clone() };
    on_adapter(|tester| {
        for [in_channels, group_channels, out_channels] in layers {
            let image = [2, 9, 7, in_channels];
            let filter = [3, 2, group_channels, out_channels];
            check_convolution(tester, &fused, F32, &image, &filter);
            check_all_directions(tester, &plain, F32, &image, &filter);
        }
    });
}

#[test]
fn attention_with_and_without_a_mask() {
    on_adapter(|tester| {
        // These are q, k and v as `[batch, rows, heads, columns]`, and then the mask.
        let shapes = [[2, 70, 3, 16], [2, 36, 3, 16], [2, 36, 3, 8], [2, 1, 1, 36]];
        let masked = shapes.map(|shape| tester.random.floats(&shape));
        tester.check(Attention::new(0.25, true), &masked);

        let plain = [[3, 5, 7], [1, 9, 7], [3, 9, 2]].map(|shape| tester.random.floats(&shape));
        tester.check(Attention::new(0.5, false), &plain);
    });
}

/// Rows whose elements pair up around 1. The squared distances from a mean of exactly 1 add up
/// exactly, whereas 100,000 rounded ones would make the result depend on the order of the sum.
fn rows_with_exact_mean(random: &mut Random, shape: [usize; 2]) -> Tensor {
    let mut x = random.floats(&shape);
    let width = shape[1];
    for row in x.data_mut::<f32>().chunks_mut(width) {
        for column in 0..width / 2 {
            row[width - 1 - column] = 2.0 - row[column];
        }
    }
    x
}

#[test]
fn long_lines_along_rows_and_down_columns() {
    let reduce = |reduction| Op::from(Reduce { reduction, keep_dims: false });
    on_adapter(|tester| {
        for (shape, axis) in [([2, 150_000], 1), ([150_000, 2], 0), ([300, 700], 0)] {
            let ops = [
                (reduce(Reduction::Mean), F32),
                (reduce(Reduction::Min), Bool),
                (ArgReduce { largest: true, dtype: I64 }.into(), F32),
                (Scan { product: false, exclusive: axis == 0, reverse: axis == 1 }.into(), I32),
            ];
            for (op, dtype) in ops {
                let x = tester.random.tensor(dtype, &shape);
                tester.check(op, &[x, Tensor::scalar(axis)]);
            }
        }

        for shape in [[2, 100_000], [700, 5]] {
            let x = rows_with_exact_mean(&mut tester.random, shape);
            let inputs = [x, tester.random.floats(&shape[1..]), tester.random.floats(&shape[1..])];
            tester.check(Op::Softmax { log: true }, &inputs[..1]);
            tester.check(LayerNorm { epsilon: 1e-3 }, &inputs);
        }
    });
}

#[test]
fn elements_of_every_width_are_moved_as_they_are() {
    on_adapter(|tester| {
        for dtype in [Bool, F16, F32, F64] {
            let parts = [3, 8, 0, 5].map(|length| tester.random.tensor(dtype, &[length]));
            tester.check_exactly(Op::Concat, &[&parts[..], &[Tensor::scalar(0)]].concat());

            let x = tester.random.tensor(dtype, &[5, 12]);
            let more_columns = tester.random.tensor(dtype, &[5, 4]);
            let sides = Tensor::new(&[2, 2], &[1, 4, 3, 0]).unwrap();
            tester.check_exactly(Op::Concat, &[x.clone(), more_columns, Tensor::scalar(1)]);
            tester.check_exactly(View::Split(3), &[x.clone(), Tensor::scalar(1)]);
            tester.check_exactly(View::Transpose, &[x.clone(), ints(&[1, 0])]);
            tester.check_exactly(Op::Pad(PadMode::Reflect), &[x, sides]);

            let condition = tester.random.tensor(Bool, &[5, 1]);
            // A selection may turn any true byte into 1, so its booleans come from a cast.
            let floats = [&[5, 12][..], &[12]].map(|shape| tester.random.floats(shape));
            let [x, row] = floats.map(|floats| tester.cast(floats, dtype));
            tester.check_exactly(Op::Select, &[condition, x, row]);
        }
    });
}
