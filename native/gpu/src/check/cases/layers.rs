//! The cases of a card's self-test for matrix products, convolutions, attention, pooling and their
//! gradients.
//!
//! Each case is an op and a closure that makes its inputs. `source.weights(shape)` gives random
//! multiples of 1/4, whose products add up exactly. `source.data(shape)` gives the same, but with
//! NaN and infinities in one of the runs. `source.fractions(shape)` uses all of float32's bits, and
//! so reveals a loss of precision. Images are `[batch, height, width, channels]`.

use fastrand::Rng;
use tenon_core::op::{
    Attention, Binary, Conv, ConvKind, Epilogue, FilterGradient, MatMul, Padding, Pool,
    PoolGradient, PoolKind, Precision, Unary,
};
use tenon_core::{Element, Tensor, bf16, f16};

use super::{Case, Family, ODD_LENGTH};
use crate::check::inputs::{MASKED, ints, quarter};

/// The epilogue of most layers in real models, which then find these kernels compiled.
const BIAS_AND_RELU: Epilogue =
    Epilogue { scale: false, bias: true, residual: false, activation: Some(Unary::Relu) };

pub(super) fn products() -> Vec<Case> {
    let family = Family::Products;
    let layer = MatMul { epilogue: BIAS_AND_RELU, ..MatMul::default() };
    let transposed = MatMul { transpose_a: true, transpose_b: true, ..MatMul::default() };
    vec![
        Case::new(family, "a product in large tiles", layer, |source| {
            vec![source.data(&[250, 36]), source.weights(&[36, 124]), source.weights(&[124])]
        })
        .in_large_tiles(),
        Case::new(family, "a product in full precision", MatMul::default(), |source| {
            vec![source.fractions(&[67, 19]), source.fractions(&[19, 35])]
        }),
        Case::new(family, "deep transposed products", transposed, |source| {
            vec![source.data(&[3, 523, 9]), source.weights(&[3, 7, 523])]
        }),
    ]
}

/// Cases for the types other than float32.
pub(super) fn other_types() -> Vec<Case> {
    /// Two cases for a float type: a dense layer, and an element-wise multiplication. The second
    /// needs no library such as cuBLAS, and so still tests a card that has no matrix products for
    /// the type.
    fn float_cases<T: Element>(family: Family, element: fn(&mut Rng) -> T) -> Vec<Case> {
        let layer = MatMul { epilogue: BIAS_AND_RELU, ..MatMul::default() };
        vec![
            Case::new(family, "a layer", layer, move |source| {
                Vec::from(
                    [&[37, 9][..], &[9, 21], &[21]].map(|shape| source.generate(shape, element)),
                )
            }),
            Case::new(family, "multiplication", Binary::Mul, move |source| {
                vec![
                    source.generate(&[ODD_LENGTH], element),
                    source.generate(&[ODD_LENGTH], element),
                ]
            }),
        ]
    }
    let of_integers =
        Case::new(Family::Integers, "an int32 product", MatMul::default(), |source| {
            Vec::from(
                [[37, 19], [19, 21]].map(|shape| source.generate(&shape, |random| random.i32(..))),
            )
        });
    [
        float_cases(Family::Float16, |random| f16::from_f32(quarter(random))),
        float_cases(Family::BFloat16, |random| bf16::from_f32(quarter(random))),
        float_cases(Family::Float64, |random| 2.0 * random.f64() - 1.0),
        vec![of_integers],
    ]
    .concat()
}

/// A 2-D convolution with `Same` padding and no dilation.
fn conv(kind: ConvKind, stride: usize) -> Conv {
    Conv::new(kind, vec![stride; 2], vec![1; 2], Padding::Same)
}

pub(super) fn convolutions() -> Vec<Case> {
    // A layer has a 3 × 3 filter, and reads one image.
    let layer = |name, [height, width, channels]: [usize; 3], out_channels: usize| {
        let op = Conv { epilogue: BIAS_AND_RELU, ..conv(ConvKind::Forward, 1) };
        Case::new(Family::Convolutions, name, op, move |source| {
            let image = source.data(&[1, height, width, channels]);
            vec![
                image,
                source.weights(&[3, 3, channels, out_channels]),
                source.weights(&[out_channels]),
            ]
        })
    };
    let mut in_tf32 = layer("a convolution in TF32", [5, 7, 4], 132);
    in_tf32.options.tf32 = true;
    let mut in_bfloat16 = layer("a convolution in bfloat16", [8, 9, 4], 68);
    in_bfloat16.op = in_bfloat16.op.with_precision(Precision::BFloat16).expect("it is a product");
    let whole_epilogue = Epilogue { scale: true, residual: true, ..BIAS_AND_RELU };
    let depthwise = Conv { epilogue: whole_epilogue, ..conv(ConvKind::Depthwise, 1) };
    let family = Family::Convolutions;
    vec![
        layer("a convolution in wide tiles", [13, 19, 4], 124).in_large_tiles(),
        layer("a convolution in tall tiles", [13, 19, 4], 60).in_large_tiles(),
        layer("a deep convolution", [7, 7, 36], 60),
        Case::new(
            family,
            "a convolution in full precision",
            conv(ConvKind::Forward, 2),
            |source| vec![source.fractions(&[1, 13, 11, 3]), source.fractions(&[3, 3, 3, 12])],
        ),
        Case::new(family, "a transposed convolution", conv(ConvKind::Transposed, 2), |source| {
            vec![source.data(&[1, 5, 6, 8]), source.weights(&[3, 3, 12, 8]), ints(&[1, 9, 11, 12])]
        }),
        Case::new(family, "a depthwise convolution", depthwise, |source| {
            let image = [2, 7, 9, 12];
            // These are the shapes of the filter, the scale, the bias and the residual.
            let operands = [&[3, 3, 12, 1][..], &[12], &[12], &image];
            let mut inputs = vec![source.data(&image)];
            inputs.extend(operands.map(|shape| source.weights(shape)));
            inputs
        }),
        in_tf32,
        in_bfloat16,
    ]
}

pub(super) fn attention() -> Vec<Case> {
    let attention = Attention::new(0.125, true);
    vec![Case::new(Family::Attention, "masked attention", attention, |source| {
        const KEYS: usize = 45;
        // With interleaved heads, q, k and v are `[batch, rows, heads, columns]`.
        let keys = [2, KEYS, 2, 32];
        let mut mask = source.mask(&[2, 1, 1, KEYS]);
        // The second sequence is all padding.
        mask.data_mut()[KEYS..].fill(MASKED);
        vec![source.data(&[2, 37, 2, 32]), source.weights(&keys), source.weights(&keys), mask]
    })]
}

/// A window of 3 × 3, and strides of 2, so that the windows overlap.
fn pooling_parameters() -> [Tensor; 2] {
    [ints(&[1, 3, 3, 1]), ints(&[1, 2, 2, 1])]
}

pub(super) fn pooling() -> Vec<Case> {
    let case = |name, kind, channels| {
        Case::new(Family::Pooling, name, Pool { kind, padding: Padding::Same }, move |source| {
            [&[source.data(&[2, 9, 11, channels])], &pooling_parameters()[..]].concat()
        })
    };
    vec![
        case("max pooling", PoolKind::Max, 12),
        case("max pooling over zeros", PoolKind::ZeroPaddedMax, 4),
        case("average pooling", PoolKind::Average, 5),
    ]
}

pub(super) fn gradients() -> Vec<Case> {
    let family = Family::Gradients;
    let of_filter = |name, kind, out_channels: usize, filter: [i32; 4]| {
        Case::new(family, name, FilterGradient(conv(kind, 1)), move |source| {
            vec![
                source.data(&[2, 9, 11, 4]),
                source.weights(&[2, 9, 11, out_channels]),
                ints(&filter),
            ]
        })
    };
    let of_maxima = PoolGradient(Pool { kind: PoolKind::Max, padding: Padding::Same });
    vec![
        of_filter("a filter's gradient", ConvKind::Forward, 7, [3, 3, 4, 7]),
        of_filter("a depthwise filter's gradient", ConvKind::Depthwise, 4, [3, 3, 4, 1]),
        Case::new(family, "max pooling's gradient", of_maxima, |source| {
            let [window, strides] = pooling_parameters();
            let gradient = source.weights(&[2, 5, 6, 5]);
            // The last two inputs are the shape of the pooling's input, and that input.
            vec![gradient, window, strides, ints(&[2, 9, 11, 5]), source.data(&[2, 9, 11, 5])]
        }),
    ]
}
