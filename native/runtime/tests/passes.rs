//! Each pass finds its pattern, leaves near misses alone, and keeps the results.
//!
//! In `Builder`, a size of -1 in a feed varies, and `with(op, x, n)` is `op(x, n)` for a number n.
//! `Model::new` takes graphs, which are run by position, and the passes to apply: `all`, `none`, or
//! `-name` for all but that one. `steps` lists the ops that are left after the passes.
//!
//! `optimise(feed_shapes, build)` checks that a graph gives the same results with and without
//! passes, and returns those ops.

mod support;

use support::{Builder, Model, noise, optimise};
use tenon_core::op::Binary::{Add, Div, Less, Maximum, Mul, Pow, SquaredDifference, Sub};
use tenon_core::op::{
    Attention, Conv, ConvKind, Epilogue, Gather, LayerNorm, MatMul, PadMode, Padding, Pool,
    PoolKind, Reduce, Reduction, Reshape, Unary, View,
};
use tenon_core::{DType, Op, Value};

/// The same as [`optimise`], for a graph from one matrix of 24 columns to one result.
fn of_rows(build: impl FnOnce(&mut Builder, Value) -> Value) -> Vec<Op> {
    optimise(&[&[5, 24]], |b| {
        let x = b.feed(&[-1, 24]);
        vec![build(b, x)]
    })
}

fn conv(padding: Padding, epilogue: Epilogue) -> Op {
    Conv { epilogue, ..Conv::new(ConvKind::Forward, vec![1, 1], vec![1, 1], padding) }.into()
}

fn row_mean(b: &mut Builder, x: Value) -> Value {
    let axes = b.ints(&[1], &[-1]);
    b.op(Reduce { reduction: Reduction::Mean, keep_dims: true }, &[x, axes])
}

fn transpose(b: &mut Builder, x: Value, order: &[i32]) -> Value {
    let order = b.ints(&[order.len()], order);
    b.op(View::Transpose, &[x, order])
}

#[test]
fn constants_fold_and_equal_nodes_are_shared() {
    let steps = optimise(&[&[3]], |b| {
        let x = b.feed(&[3]);
        let weights = b.weights(&[3]);
        let folded = b.op(Unary::Exp, &[weights]);
        vec![b.op(Add, &[x, folded]), b.op(Add, &[x, folded])]
    });
    assert_eq!(steps, [Add.into()]);
}

#[test]
fn a_large_fill_is_not_folded() {
    let steps = optimise(&[], |b| {
        let one = b.number(1.0);
        let shape = b.ints(&[2], &[1000, 1000]);
        vec![b.op(View::Broadcast, &[one, shape])]
    });
    assert_eq!(steps, [View::Broadcast.into()]);
}

#[test]
fn transposes_cancel_or_enter_the_product() {
    let steps = optimise(&[&[2, 3, 4]], |b| {
        let x = b.feed(&[2, 3, 4]);
        let there = transpose(b, x, &[1, 2, 0]);
        let back = transpose(b, there, &[2, 0, 1]);
        let swapped = transpose(b, x, &[0, 2, 1]);
        vec![b.op(MatMul::default(), &[back, swapped])]
    });
    assert_eq!(steps, [MatMul { transpose_b: true, ..MatMul::default() }.into()]);
}

#[test]
fn activations_are_found_in_any_spelling() {
    let swish = of_rows(|b, x| {
        let gate = b.op(Unary::Sigmoid, &[x]);
        b.op(Mul, &[gate, x])
    });
    assert_eq!(swish, [Unary::Swish.into()]);

    let hard_swish = of_rows(|b, x| {
        let shifted = b.with(Add, x, 3.0);
        let gate = b.op(Unary::Relu6, &[shifted]);
        let product = b.op(Mul, &[x, gate]);
        b.with(Div, product, 6.0)
    });
    assert_eq!(hard_swish, [Unary::HardSwish.into()]);

    let gelu = |divisor| {
        of_rows(|b, x| {
            let scaled = b.with(Div, x, divisor);
            let erf = b.op(Unary::Erf, &[scaled]);
            let gate = b.with(Add, erf, 1.0);
            let half = b.with(Mul, x, 0.5);
            b.op(Mul, &[half, gate])
        })
    };
    assert_eq!(gelu(std::f32::consts::SQRT_2), [Unary::Gelu.into()]);
    // 1.4 is too far from √2, so the ops are only fused into a chain of element-wise ops.
    assert!(matches!(gelu(1.4)[..], [Op::Chain(_)]));

    let gelu_tanh = of_rows(|b, x| {
        let cube = b.with(Pow, x, 3.0);
        let small = b.with(Mul, cube, 0.044715);
        let sum = b.op(Add, &[x, small]);
        let inner = b.with(Mul, sum, 0.797_884_6);
        let tanh = b.op(Unary::Tanh, &[inner]);
        let gate = b.with(Add, tanh, 1.0);
        let cdf = b.with(Mul, gate, 0.5);
        b.op(Mul, &[x, cdf])
    });
    assert_eq!(gelu_tanh, [Unary::GeluTanh.into()]);
}

#[test]
fn layer_norm_is_found_in_any_spelling() {
    let as_keras_spells_it = of_rows(|b, x| {
        let mean = row_mean(b, x);
        let gamma = b.weights(&[24]);
        let beta = b.weights(&[24]);
        let squares = b.op(SquaredDifference, &[x, mean]);
        let variance = row_mean(b, squares);
        let radicand = b.with(Add, variance, 1e-3);
        let root = b.op(Unary::Rsqrt, &[radicand]);
        let factor = b.op(Mul, &[root, gamma]);
        let scaled = b.op(Mul, &[x, factor]);
        let centre = b.op(Mul, &[mean, factor]);
        let shift = b.op(Sub, &[beta, centre]);
        b.op(Add, &[scaled, shift])
    });
    assert_eq!(as_keras_spells_it, [LayerNorm { epsilon: 1e-3 }.into()]);

    let with_a_corrected_variance = of_rows(|b, x| {
        let mean = row_mean(b, x);
        let centred = b.op(Sub, &[x, mean]);
        let squares = b.op(Unary::Square, &[centred]);
        let drift = row_mean(b, centred);
        let second_moment = row_mean(b, squares);
        let correction = b.op(Unary::Square, &[drift]);
        let variance = b.op(Sub, &[second_moment, correction]);
        let clipped = b.with(Maximum, variance, 0.0);
        let radicand = b.with(Add, clipped, 1e-3);
        let root = b.op(Unary::Rsqrt, &[radicand]);
        b.op(Mul, &[centred, root])
    });
    assert_eq!(with_a_corrected_variance, as_keras_spells_it);

    let by_hand = |centred_variance: bool| {
        of_rows(|b, x| {
            let mean = row_mean(b, x);
            let gamma = b.weights(&[24]);
            let beta = b.weights(&[24]);
            let centred = b.op(Sub, &[x, mean]);
            let squares = b.op(Unary::Square, &[if centred_variance { centred } else { x }]);
            let variance = row_mean(b, squares);
            let radicand = b.with(Add, variance, 1e-5);
            let root = b.op(Unary::Sqrt, &[radicand]);
            let normal = b.op(Div, &[centred, root]);
            let scaled = b.op(Mul, &[gamma, normal]);
            b.op(Add, &[scaled, beta])
        })
    };
    assert_eq!(by_hand(true), [LayerNorm { epsilon: 1e-5 }.into()]);
    assert!(!by_hand(false).iter().any(|op| matches!(op, Op::LayerNorm(_))));
}

#[test]
fn attention_is_fused_unless_its_weights_are_fetched() {
    let attend = |fetch_weights: bool| {
        optimise(&[&[2, 3, 7, 8], &[2, 1, 1, 7]], |b| {
            let x = b.feed(&[-1, 3, -1, 8]);
            let mask = b.feed(&[-1, 1, 1, -1]);
            let keys = transpose(b, x, &[0, 1, 3, 2]);
            let product = b.op(MatMul::default(), &[x, keys]);
            let scaled = b.with(Div, product, 4.0);
            let scores = b.op(Add, &[scaled, mask]);
            let weights = b.op(Op::Softmax { log: false }, &[scores]);
            let result = b.op(MatMul::default(), &[weights, x]);
            if fetch_weights { vec![result, weights] } else { vec![result] }
        })
    };
    assert_eq!(attend(false).last(), Some(&Attention::new(0.25, false).into()));
    assert!(attend(true).contains(&Op::Softmax { log: false }));
}

#[test]
fn attention_reads_its_heads_where_they_lie() {
    let steps = optimise(&[&[2, 7, 3, 8]], |b| {
        let x = b.feed(&[-1, -1, 3, 8]);
        let heads = transpose(b, x, &[0, 2, 1, 3]);
        let keys = transpose(b, x, &[0, 2, 3, 1]);
        let product = b.op(MatMul::default(), &[heads, keys]);
        let shifted = b.with(Add, product, 1e-9);
        let weights = b.op(Op::Softmax { log: false }, &[shifted]);
        let result = b.op(MatMul::default(), &[weights, heads]);
        vec![transpose(b, result, &[0, 2, 1, 3])]
    });
    assert_eq!(steps, [Attention::new(1.0, true).into()]);
}

#[test]
fn attention_may_scale_its_queries_and_subtract_its_mask() {
    let steps = optimise(&[&[2, 7, 3, 8], &[2, 1, 1, 7]], |b| {
        let x = b.feed(&[2, 7, 3, 8]);
        let mask = b.feed(&[2, 1, 1, 7]);
        let heads = transpose(b, x, &[0, 2, 1, 3]);
        let queries = b.with(Mul, heads, 0.25);
        let product = b.op(MatMul { transpose_b: true, ..MatMul::default() }, &[queries, heads]);
        let scores = b.op(Sub, &[product, mask]);
        let weights = b.op(Op::Softmax { log: false }, &[scores]);
        let result = b.op(MatMul::default(), &[weights, heads]);
        vec![transpose(b, result, &[0, 2, 1, 3])]
    });
    assert_eq!(steps, [Unary::Neg.into(), Attention::new(0.25, true).into()]);
}

#[test]
fn a_bias_for_each_head_joins_the_product_before_the_split() {
    let steps = of_rows(|b, x| {
        let weights = b.weights(&[24, 12]);
        let shape = b.ints(&[3], &[-1, 3, 4]);
        let bias = b.weights(&[3, 1]);
        let product = b.op(MatMul::default(), &[x, weights]);
        let heads = b.op(Reshape::To, &[product, shape]);
        let biased = b.op(Add, &[heads, bias]);
        b.with(Mul, biased, 0.5)
    });
    let epilogue = Epilogue { scale: true, bias: true, ..Epilogue::default() };
    assert_eq!(steps, [MatMul { epilogue, ..MatMul::default() }.into(), Reshape::To.into()]);
}

#[test]
fn feeds_that_agreed_by_chance_may_broadcast_later() {
    let mut b = Builder::default();
    let x = b.feed(&[-1, 4]);
    let y = b.feed(&[-1, 4]);
    let weights = b.weights(&[4, 4]);
    let product = b.op(MatMul::default(), &[x, weights]);
    let sum = b.op(Add, &[product, y]);
    let model = Model::new(vec![b.returning(&[sum])], "all");
    let feeds = |rows: [usize; 2]| rows.map(|rows| noise(&[rows, 4], rows));
    assert!(!model.steps(0, &feeds([3, 3])).contains(&Add.into()));
    for rows in [[5, 5], [5, 1], [1, 5], [5, 5]] {
        assert_eq!(model.run(0, &feeds(rows)).unwrap()[0].shape(), [5, 4]);
    }
    // The first compilation assumed equal rows and fused the addition. The second assumes nothing.
    assert_eq!(model.lowerings(), 2);
}

#[test]
fn a_residual_block_is_one_convolution() {
    let steps = optimise(&[&[2, 6, 6, 5]], |b| {
        let x = b.feed(&[-1, 6, 6, 5]);
        let sides = b.ints(&[4, 2], &[0, 0, 1, 1, 2, 0, 0, 0]);
        let zero = b.number(0.0);
        let padded = b.op(Op::Pad(PadMode::Constant), &[x, sides, zero]);
        let filter = b.weights(&[3, 3, 5, 5]);
        let mut y = b.op(conv(Padding::Valid, Epilogue::default()), &[padded, filter]);
        for step in [Add, Mul, Sub] {
            let vector = b.weights(&[5]);
            y = b.op(step, &[y, vector]);
        }
        let sum = b.op(Add, &[x, y]);
        vec![b.op(Unary::Relu, &[sum])]
    });
    let all = Epilogue { scale: true, bias: true, residual: true, activation: Some(Unary::Relu) };
    assert_eq!(steps, [conv(Padding::Explicit(vec![[1, 1], [2, 0]]), all)]);
}

#[test]
fn zeros_enter_a_max_pool() {
    let steps = optimise(&[&[1, 5, 5, 2]], |b| {
        let x = b.feed(&[1, 5, 5, 2]);
        let sides = b.ints(&[4, 2], &[0, 0, 1, 1, 1, 1, 0, 0]);
        let zero = b.number(0.0);
        let padded = b.op(Op::Pad(PadMode::Constant), &[x, sides, zero]);
        let window = b.ints(&[4], &[1, 2, 2, 1]);
        vec![b.op(Pool { kind: PoolKind::Max, padding: Padding::Valid }, &[padded, window, window])]
    });
    let padding = Padding::Explicit(vec![[1, 1]; 2]);
    assert_eq!(steps, [Pool { kind: PoolKind::ZeroPaddedMax, padding }.into()]);
}

/// Merging a mean of 1e6 with the division would round it too coarsely, so a second step stays.
#[test]
fn a_normalisation_joins_its_product_unless_the_mean_is_large() {
    let steps = |mean: f32| {
        of_rows(|b, x| {
            let weights = b.weights(&[24, 8]);
            let offset = b.weights(&[8]);
            let product = b.op(MatMul::default(), &[x, weights]);
            let centred = b.with(Sub, product, mean);
            let scaled = b.with(Div, centred, 58.4);
            b.op(Add, &[scaled, offset])
        })
    };
    assert_eq!([123.7, 1e6].map(|mean| steps(mean).len()), [1, 2]);
}

#[test]
fn a_fetched_product_keeps_its_own_step() {
    let steps = optimise(&[&[4, 4]], |b| {
        let x = b.feed(&[4, 4]);
        let product = b.op(MatMul::default(), &[x, x]);
        vec![b.op(Unary::Relu, &[product]), product]
    });
    assert_eq!(steps, [MatMul::default().into(), Unary::Relu.into()]);
}

#[test]
fn a_bias_fuses_through_a_computed_reshape() {
    let steps = optimise(&[&[2, 3, 8]], |b| {
        let x = b.feed(&[-1, -1, 8]);
        let shape = b.op(Op::Shape(DType::I32), &[x]);
        let leading = b.ints(&[2], &[0, 1]);
        let axis = b.ints(&[], &[0]);
        let leading = b.op(Gather::default(), &[shape, leading, axis]);
        let width = b.ints(&[1], &[6]);
        let target = b.op(Op::Concat, &[leading, width, axis]);
        let flat = b.ints(&[2], &[-1, 8]);
        let rows = b.op(Reshape::To, &[x, flat]);
        let weights = b.weights(&[8, 6]);
        let bias = b.weights(&[6]);
        let product = b.op(MatMul::default(), &[rows, weights]);
        let restored = b.op(Reshape::To, &[product, target]);
        vec![b.op(Add, &[restored, bias])]
    });
    let kernels: Vec<_> = steps.into_iter().filter(Op::needs_kernel).collect();
    let epilogue = Epilogue { bias: true, ..Epilogue::default() };
    assert_eq!(kernels, [MatMul { epilogue, ..MatMul::default() }.into()]);
}

/// The 23 element-wise ops need two chains, since one holds at most 16.
#[test]
fn chains_join_branches_and_stay_bounded() {
    let steps = of_rows(|b, x| {
        let mut left = b.op(Unary::Tanh, &[x]);
        let right = b.op(Unary::Abs, &[x]);
        for _ in 0..10 {
            let scaled = b.with(Mul, left, 0.9);
            left = b.op(Sub, &[x, scaled]);
        }
        b.op(Mul, &[right, left])
    });
    assert!(matches!(steps[..], [Op::Chain(_), Op::Chain(_)]), "{steps:?}");
}

#[test]
fn a_chain_has_no_more_inputs_than_every_back_end_takes() {
    // Each selection adds three inputs and two ops. Eight fit a chain's 16 ops, but would have 25
    // inputs where 19 are allowed.
    let steps = optimise(&[&[5, 24][..]; 25], |b| {
        let first = b.feed(&[5, 24]);
        let last = (0..8).fold(first, |so_far, _| {
            let [left, right, other] = [(); 3].map(|()| b.feed(&[5, 24]));
            let is_less = b.op(Less, &[left, right]);
            b.op(Op::Select, &[is_less, other, so_far])
        });
        vec![last]
    });
    assert!(matches!(steps[..], [Op::Chain(_), Op::Chain(_)]), "{steps:?}");
}

#[test]
fn a_pass_can_be_left_out() {
    let mut b = Builder::default();
    let x = b.feed(&[3]);
    let gate = b.op(Unary::Sigmoid, &[x]);
    let swish = b.op(Mul, &[x, gate]);
    let model = Model::new(vec![b.returning(&[swish])], "-activations, -chains,-unheard-of");
    assert_eq!(model.steps(0, &[noise(&[3], 0)]), [Unary::Sigmoid.into(), Mul.into()]);
    assert!("attention".parse::<tenon_runtime::Passes>().is_err());
}
