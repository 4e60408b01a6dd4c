//! What a session's precision, and the passes for halves and for 8 bits, do to a graph.
//!
//! The results of whole models are compared with TensorFlow's and LiteRT's in `tests/cases.rs`.
//! These tests check which kernels are chosen, and what is not rounded.

mod support;

use std::sync::Arc;

use support::{Builder, Model, noise};
use tenon_core::op::{
    Binary, Conv, ConvKind, MatMul, Padding, Precision, Reduce, Reduction, Reshape, Unary,
};
use tenon_core::{Backend, DType, Graph, Op, Tensor, Value};
use tenon_cpu::fused::{Encoding, Narrow, WinogradConv};
use tenon_cpu::{CpuBackend, CpuOptions, Isa};
use tenon_runtime::RunOptions;

fn has_bfloat16() -> bool {
    CpuBackend::new(CpuOptions::default()).why_not_bfloat16().is_none()
}

fn in_bfloat16(model: Model) -> Model {
    model.map_session(|session| session.with_precision(Precision::BFloat16))
}

/// The size of the difference between two results, over that of the first.
fn error(exact: &Tensor, actual: &Tensor) -> f64 {
    let [exact, actual] = [exact, actual].map(|tensor| tensor.floats().unwrap());
    let squares: f64 = exact.iter().zip(actual).map(|(a, b)| (a - b).powi(2)).sum();
    (squares / exact.iter().map(|a| a * a).sum::<f64>()).sqrt()
}

fn conv(b: &mut Builder, x: Value, filter: &[usize]) -> Value {
    let filter = b.weights(filter);
    b.op(Conv::new(ConvKind::Forward, vec![1, 1], vec![1, 1], Padding::Same), &[x, filter])
}

fn dense(b: &mut Builder, x: Value, shape: &[usize]) -> Value {
    let weights = b.weights(shape);
    b.op(MatMul::default(), &[x, weights])
}

/// So many 3×3 convolutions with rectifiers, and a feed for them.
fn convolutions(count: usize) -> (Graph, [Tensor; 1]) {
    let mut b = Builder::default();
    let mut x = b.feed(&[1, 12, 12, 64]);
    for _ in 0..count {
        let y = conv(&mut b, x, &[3, 3, 64, 64]);
        x = b.op(Unary::Relu, &[y]);
    }
    (b.returning(&[x]), [noise(&[1, 12, 12, 64], 0)])
}

#[test]
fn only_a_session_that_allows_it_rounds_to_bfloat16() {
    let mut b = Builder::default();
    let x = b.feed(&[9, 40]);
    let y = dense(&mut b, x, &[40, 24]);
    let graph = b.returning(&[y]);
    let feeds = [noise(&[9, 40], 0)];

    for passes in ["all", "none"] {
        let plain = || Model::new(vec![graph.clone()], passes);
        assert_eq!(plain().steps(0, &feeds), [MatMul::default().into()]);
        let [exact, rounded] =
            [plain(), in_bfloat16(plain())].map(|model| model.run(0, &feeds).unwrap());
        let error = error(&exact[0], &rounded[0]);
        let expected = if has_bfloat16() { 1e-4..2e-2 } else { 0.0..1e-6 };
        assert!(expected.contains(&error), "{error} with {passes}");
    }
}

#[test]
fn a_cpu_without_the_instructions_stays_in_float32_and_says_why() {
    let (graph, feeds) = convolutions(1);
    let portable = CpuOptions { simd: Some(Isa::Portable), ..CpuOptions::default() };
    let plain = || Model::on(Arc::new(CpuBackend::new(portable)), vec![graph.clone()], "all");
    let model = in_bfloat16(plain());
    assert_eq!(model.run(0, &feeds).unwrap(), plain().run(0, &feeds).unwrap());

    let reasons = |model: &Model| {
        let report =
            model.session.placement(&model.call(0, 1), &feeds, RunOptions::default()).unwrap();
        Vec::from_iter(report.nodes.into_iter().map(|node| node.reason))
    };
    let explains =
        |reason: &String| reason.contains("in float32, since") && reason.contains("bfloat16");
    assert!(reasons(&model).iter().any(explains), "{:?}", reasons(&model));
    assert!(!reasons(&plain()).iter().any(explains));
}

#[test]
fn images_stay_narrow_between_convolutions_and_few_of_those_use_winograd() {
    let (graph, feeds) = convolutions(5);
    let steps = in_bfloat16(Model::new(vec![graph], "-bands")).steps(0, &feeds);
    let narrow = Vec::from_iter(
        steps.iter().filter_map(Op::as_fused::<Narrow>).filter(|it| it.op.name() == "Conv"),
    );
    if !has_bfloat16() {
        return assert!(narrow.is_empty());
    }

    let mut expected = vec![Encoding::BFloat16; 4];
    expected.push(Encoding::Plain);
    assert_eq!(Vec::from_iter(narrow.iter().map(|it| it.output)), expected);
    let tile_sides =
        narrow.iter().filter_map(|it| Some(it.op.as_fused::<WinogradConv>()?.tile_side));
    assert_eq!(Vec::from_iter(tile_sides), [2, 2]);
}

/// The residual of a transformer, and what softmax reads, would lose small changes to large values.
#[test]
fn what_is_no_operand_of_a_product_is_not_rounded() {
    let mut b = Builder::default();
    let x = b.feed(&[4, 32]);
    let offset = b.with(Binary::Add, x, 1000.0);
    let product = dense(&mut b, offset, &[32, 32]);
    let nothing = b.with(Binary::Minimum, product, -1e9);
    let zeros = b.with(Binary::Add, nothing, 1e9);
    let sum = b.op(Binary::Add, &[offset, zeros]);
    let y = b.op(Op::Softmax { log: false }, &[sum]);
    let graph = b.returning(&[y]);

    let feeds = [noise(&[4, 32], 0)];
    let plain = || Model::new(vec![graph.clone()], "all");
    let [exact, rounded] =
        [plain(), in_bfloat16(plain())].map(|model| model.run(0, &feeds).unwrap());
    assert!(error(&exact[0], &rounded[0]) < 1e-6);
}

/// The variance is a small difference of two large means.
#[test]
fn a_normalisation_after_a_convolution_reads_float32() {
    let mut b = Builder::default();
    let x = b.feed(&[1, 12, 12, 16]);
    let y = conv(&mut b, x, &[1, 1, 16, 16]);
    let y = b.with(Binary::Add, y, 200.0);
    let axes = b.ints(&[2], &[1, 2]);
    let squares = b.op(Unary::Square, &[y]);
    let [mean, mean_square] = [y, squares]
        .map(|it| b.op(Reduce { reduction: Reduction::Mean, keep_dims: true }, &[it, axes]));
    let square_of_mean = b.op(Unary::Square, &[mean]);
    let variance = b.op(Binary::Sub, &[mean_square, square_of_mean]);
    let factor = b.op(Unary::Rsqrt, &[variance]);
    let centred = b.op(Binary::Sub, &[y, mean]);
    let normalised = b.op(Binary::Mul, &[centred, factor]);
    let z = conv(&mut b, normalised, &[1, 1, 16, 16]);
    let graph = b.returning(&[z]);

    let feeds = [noise(&[1, 12, 12, 16], 0)];
    let plain = || Model::new(vec![graph.clone()], "all");
    let [exact, rounded] =
        [plain(), in_bfloat16(plain())].map(|model| model.run(0, &feeds).unwrap());
    let error = error(&exact[0], &rounded[0]);
    assert!(error < 3e-2, "{error}");
}

#[test]
fn a_product_that_only_selects_is_not_rounded() {
    let mut b = Builder::default();
    let x = b.feed(&[3, 2]);
    let swap = b.op(Op::Const(Tensor::new(&[2, 2], &[0f32, 1.0, 1.0, 0.0]).unwrap()), &[]);
    let y = b.op(MatMul::default(), &[x, swap]);
    let x = Tensor::new(&[3, 2], &[1001f32, 1002.0, 1003.0, 1004.0, 1005.0, 1006.0]).unwrap();
    let y = in_bfloat16(Model::new(vec![b.returning(&[y])], "all")).run(0, &[x]).unwrap();
    assert_eq!(y[0].data::<f32>(), [1002.0, 1001.0, 1004.0, 1003.0, 1006.0, 1005.0]);
}

/// `relu(x × weights + bias)` twice, with everything cast to a type and the result cast back.
fn mixed_layers(dtype: DType) -> Graph {
    let mut b = Builder::default();
    let feed = b.feed(&[8, 16]);
    let mut x = b.op(Op::Cast(dtype), &[feed]);
    for _ in 0..2 {
        let [weights, bias] = [&[16, 16][..], &[16]].map(|shape| {
            let master = b.weights(shape);
            b.op(Op::Cast(dtype), &[master])
        });
        let product = b.op(MatMul::default(), &[x, weights]);
        let biased = b.op(Binary::Add, &[product, bias]);
        x = b.op(Unary::Relu, &[biased]);
    }
    let y = b.op(Op::Cast(DType::F32), &[x]);
    b.returning(&[y])
}

#[test]
fn a_model_of_halves_gets_the_fusion_of_its_twin() {
    let feeds = [noise(&[8, 16], 0)];
    let twin = Model::new(vec![mixed_layers(DType::F32)], "all").run(0, &feeds).unwrap();
    for dtype in [DType::F16, DType::BF16] {
        let [plain, optimised] =
            ["none", "all"].map(|passes| Model::new(vec![mixed_layers(dtype)], passes));
        let mut names = Vec::from_iter(optimised.steps(0, &feeds).iter().map(Op::name));
        names.retain(|name| !name.starts_with("Cast"));
        assert_eq!(names, ["MatMul", "MatMul"], "{dtype}");

        let [plain, optimised] =
            [plain, optimised].map(|model| error(&twin[0], &model.run(0, &feeds).unwrap()[0]));
        assert!(optimised <= 1.5 * plain, "{optimised} against {plain} in {dtype}");
    }
}

/// Only values that follow from a product may be more exact than TensorFlow's.
#[test]
fn halves_that_follow_from_no_product_are_still_rounded() {
    let mut b = Builder::default();
    let feed = b.feed(&[1, 1]);
    let x = b.op(Op::Cast(DType::F16), &[feed]);
    let one = b.number(1.0);
    let one = b.op(Op::Cast(DType::F16), &[one]);
    // Float16 has no odd numbers from 2048 on.
    let sum = b.op(Binary::Add, &[x, one]);
    let square = b.op(MatMul::default(), &[x, x]);
    let outputs = [sum, square].map(|half| b.op(Op::Cast(DType::F32), &[half]));

    let feeds = [Tensor::new(&[1, 1], &[2048.4f32]).unwrap()];
    let results = Model::new(vec![b.returning(&outputs)], "all").run(0, &feeds).unwrap();
    assert_eq!(results[0].data::<f32>(), [2048.0]);
    assert_eq!(results[1].data::<f32>(), [f32::INFINITY]);
}

#[test]
fn all_readers_of_a_half_see_the_same_number() {
    let mut b = Builder::default();
    let feed = b.feed(&[40, 16]);
    let weights = b.weights(&[16, 40]);
    let operands = [feed, weights].map(|it| b.op(Op::Cast(DType::BF16), &[it]));
    let y = b.op(MatMul::default(), &operands);
    let shape = b.ints(&[3], &[1, 40, 40]);
    let copy = b.op(Op::Reshape(Reshape::To), &[y, shape]);
    let whole = b.op(Unary::Floor, &[copy]);
    let fraction = b.op(Binary::Sub, &[y, whole]);
    let fraction = b.op(Op::Cast(DType::F32), &[fraction]);

    let results =
        Model::new(vec![b.returning(&[fraction])], "all").run(0, &[noise(&[40, 16], 0)]).unwrap();
    assert!(results[0].data::<f32>().iter().all(|fraction| (0.0..=1.0).contains(fraction)));
}
