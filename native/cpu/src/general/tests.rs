//! Tests the general kernels against each op's definition, at sizes that span several blocks, tiles
//! and threads. The comparisons with TensorFlow's recorded answers use only small tensors.

use std::num::NonZeroUsize;

use tenon_core::op::{
    ArgReduce, Binary, Conv, ConvKind, Gather, MatMul, PadMode, Padding, Pool, PoolKind, Reduce,
    Reduction, Scan, Unary, View,
};
use tenon_core::{Strided, Tensor};

use super::*;
use crate::Immediate;

/// Runs an op on three threads, into an output that holds garbage.
fn try_run(op: impl Into<Op>, inputs: &[&Tensor]) -> Result<Tensor> {
    let op = op.into();
    let facts = Vec::from_iter(inputs.iter().map(|&x| Fact::of(x.clone())));
    let facts = Vec::from_iter(&facts);
    let results = op.infer(&facts)?;
    let kernel = prepare(&op, &facts, &results, &Threads::shared(NonZeroUsize::new(3)))?;
    let mut outputs = vec![Tensor::zeros(results[0].dtype, &results[0].sizes())?];
    outputs[0].bytes_mut().fill(0x55);
    kernel.specialize(&facts, &results)?(&mut Immediate, inputs, &mut outputs)?;
    Ok(outputs.remove(0))
}

fn run(op: impl Into<Op>, inputs: &[&Tensor]) -> Tensor {
    try_run(op, inputs).unwrap()
}

/// Small integers without a period, on which float arithmetic is exact too.
fn noise(shape: &[usize]) -> Tensor {
    let hash = |i: usize| (i + shape.len()).wrapping_pow(3) % 1_000_003 % 19;
    let elements: Vec<_> = (0..shape.iter().product()).map(|i| hash(i) as i32 - 9).collect();
    Tensor::new(shape, &elements).unwrap()
}

fn list(ints: &[i32]) -> Tensor {
    Tensor::new(&[ints.len()], ints).unwrap()
}

fn cast(x: &Tensor, dtype: DType) -> Tensor {
    run(Op::Cast(dtype), &[x])
}

/// The element of an int32 tensor at this index.
fn at(x: &Tensor, index: &[usize]) -> i32 {
    x.data()[index.iter().zip(x.shape()).fold(0, |offset, (i, size)| offset * size + i)]
}

/// Checks each element of a result against a function of its index.
#[track_caller]
fn check<const RANK: usize>(result: &Tensor, definition: impl Fn([usize; RANK]) -> i32) {
    let Strided { sizes, strides, .. } = Strided::contiguous(result.shape());
    assert_eq!(sizes.len(), RANK);
    for (offset, &element) in cast(result, DType::I32).data::<i32>().iter().enumerate() {
        let index = std::array::from_fn(|axis| offset / strides[axis] as usize % sizes[axis]);
        assert_eq!(element, definition(index), "at {index:?}");
    }
}

#[test]
fn views() {
    let x = noise(&[67, 35, 41]);
    for order in [[0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let result = run(View::Transpose, &[&x, &list(&order)]);
        let inverse = [0, 1, 2].map(|axis| order.iter().position(|&own| own == axis).unwrap());
        check(&result, |index: [usize; 3]| at(&x, &inverse.map(|axis| index[axis])));
    }
    check(&run(View::Reverse, &[&x, &list(&[0, 2])]), |[i, j, k]| at(&x, &[66 - i, j, 40 - k]));
    check(&run(View::Tile, &[&x, &list(&[1, 2, 2])]), |[i, j, k]| at(&x, &[i, j % 35, k % 41]));
}

#[test]
fn concatenation_padding_and_gathering() {
    let x = noise(&[67, 35, 41]);
    let y = noise(&[67, 1, 41]);
    check(&run(Op::Concat, &[&y, &x, &list(&[1])]), |[i, j, k]| match j {
        0 => at(&y, &[i, 0, k]),
        _ => at(&x, &[i, j - 1, k]),
    });

    // The first axis gets 2 mirrored positions before it, and the second gets 3 after it.
    let sides = list(&[2, 0, 0, 3, 0, 0]).reshaped(&[3, 2]).unwrap();
    check(&run(Op::Pad(PadMode::Reflect), &[&x, &sides]), |[i, j, k]| {
        at(&x, &[i.abs_diff(2), 34 - j.abs_diff(34), k])
    });

    let picks = run(Op::Unary(Unary::Abs), &[&noise(&[67, 29])]);
    check(&run(Gather { batch_dims: 1 }, &[&x, &picks, &list(&[2])]), |[i, j, k]| {
        at(&x, &[i, j, at(&picks, &[i, k]) as usize])
    });
}

#[test]
fn broadcasting() {
    let x = noise(&[67, 1, 41]);
    let y = noise(&[35, 1]);
    let zero = Tensor::scalar(0);
    let difference = run(Op::Binary(Binary::Sub), &[&x, &y]);
    check(&difference, |[i, j, k]| at(&x, &[i, 0, k]) - at(&y, &[j, 0]));
    let positive = run(Op::Binary(Binary::Greater), &[&difference, &zero]);
    let larger = run(Op::Select, &[&positive, &x, &y]);
    check(&larger, |[i, j, k]| at(&x, &[i, 0, k]).max(at(&y, &[j, 0])));
}

#[test]
fn reductions() {
    let x = noise(&[7, 37, 301]);
    let axis = list(&[1]);
    let sum = Reduce { reduction: Reduction::Sum, keep_dims: false };
    let column = |i, k| Vec::from_iter((0..37).map(|j| at(&x, &[i, j, k])));
    check(&run(sum, &[&x, &axis]), |[i, k]| column(i, k).iter().sum());
    check(&run(sum, &[&x, &list(&[0, 2])]), |[j]| {
        (0..7 * 301).map(|n| at(&x, &[n / 301, j, n % 301])).sum()
    });
    check(&run(ArgReduce { largest: false, dtype: DType::I16 }, &[&x, &axis]), |[i, k]| {
        column(i, k).into_iter().zip(0..).min().unwrap().1
    });
    let scan = Scan { product: false, exclusive: true, reverse: true };
    check(&run(scan, &[&x, &axis]), |[i, j, k]| column(i, k)[j + 1..].iter().sum());
}

#[test]
fn a_long_mean_keeps_its_accuracy() {
    let x = run(View::Broadcast, &[&Tensor::scalar(0.1f32), &list(&[1 << 20, 2])]);
    for axes in [list(&[0]), list(&[0, 1])] {
        let mean = run(Reduce { reduction: Reduction::Mean, keep_dims: false }, &[&x, &axes]);
        assert_eq!(mean.data::<f32>()[0], 0.1);
    }
}

#[test]
fn matrix_products() {
    let a = noise(&[2, 1, 45, 45]);
    let b = noise(&[3, 45, 45]);
    for (transpose_a, transpose_b) in [(false, false), (false, true), (true, false), (true, true)] {
        for dtype in [DType::I32, DType::F32, DType::F64, DType::Complex64, DType::Complex128] {
            let op = MatMul { transpose_a, transpose_b, ..MatMul::default() };
            check(&run(op, &[&cast(&a, dtype), &cast(&b, dtype)]), |[p, q, i, j]| {
                let left = |k| at(&a, &if transpose_a { [p, 0, k, i] } else { [p, 0, i, k] });
                let right = |k| at(&b, &if transpose_b { [q, j, k] } else { [q, k, j] });
                (0..45).map(|k| left(k) * right(k)).sum()
            });
        }
    }
}

#[test]
fn convolutions_and_their_transposes() {
    // One spatial axis, with a stride of 2, a dilation of 3, and padding of 4 before and 1 after.
    let conv = |kind| Conv::new(kind, vec![2], vec![3], Padding::Explicit(vec![[4, 1]]));
    let dot = |a: &Tensor, b: &Tensor| -> i64 {
        a.ints().unwrap().iter().zip(cast(b, DType::I32).ints().unwrap()).map(|(a, b)| a * b).sum()
    };
    let x = noise(&[3, 1001, 12]);
    // With 12 input channels: one group, two groups, and depthwise with multipliers of 1 and 2.
    for (group_in, out_channels) in [(12, 7), (6, 10), (1, 12), (1, 24)] {
        let filter = noise(&[3, group_in, out_channels]);
        let weights = cast(&filter, DType::F32);
        let y = run(conv(ConvKind::Forward), &[&cast(&x, DType::F32), &weights]);
        check(&y, |[image, position, out]| {
            // This is the first input channel of the output channel's group.
            let first = out / (out_channels / (12 / group_in)) * group_in;
            let term = |tap: usize, channel| match (2 * position + 3 * tap).wrapping_sub(4) {
                1001.. => 0,
                from => at(&x, &[image, from, first + channel]) * at(&filter, &[tap, channel, out]),
            };
            (0..3 * group_in).map(|n| term(n / group_in, n % group_in)).sum()
        });

        // The transpose is defined by its dot products: ⟨conv(x), z⟩ = ⟨x, transposed(z)⟩.
        let z = noise(y.shape());
        let shape = list(&[3, 1001, 12]);
        let back = run(conv(ConvKind::Transposed), &[&cast(&z, DType::F32), &weights, &shape]);
        assert_eq!(dot(&z, &y), dot(&x, &back));
    }
}

#[test]
fn pooling() {
    let x = noise(&[3, 1001, 13]);
    let op = Pool { kind: PoolKind::Max, padding: Padding::Same };
    check(&run(op, &[&x, &list(&[1, 3, 1]), &list(&[1, 2, 1])]), |[i, j, k]| {
        let window = (2 * j).saturating_sub(1)..1001.min(2 * j + 2);
        window.map(|j| at(&x, &[i, j, k])).max().unwrap()
    });
}

#[test]
fn errors_in_the_data_name_the_value() {
    let x = list(&[1, 2]);
    let error_of = |op: Op, inputs: &[&Tensor]| try_run(op, inputs).unwrap_err().to_string();
    assert!(error_of(Op::Binary(Binary::Mod), &[&x, &list(&[1, 0])]).contains("divided by 0"));
    assert!(error_of(Op::Binary(Binary::Pow), &[&x, &list(&[1, -7])]).contains("power -7"));
    let indices = [&x, &list(&[0, -3]), &list(&[0])];
    assert!(error_of(Gather::default().into(), &indices).contains("index -3, at position 1"));
}

#[test]
fn the_lowest_integer_over_minus_one_wraps() {
    let operands = [&list(&[i32::MIN]), &list(&[-1])];
    assert_eq!(run(Op::Binary(Binary::FloorDiv), &operands), list(&[i32::MIN]));
    assert_eq!(run(Op::Binary(Binary::FloorMod), &operands), list(&[0]));
}
