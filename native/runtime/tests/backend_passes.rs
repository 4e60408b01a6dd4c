//! A back end's own passes and fused ops: the CPU's, and those of a back end that a test brings.
//!
//! In `Builder`, a size of -1 in a feed varies, and `with(op, x, n)` is `op(x, n)` for a number n.
//! `Model::new` takes graphs, which are run by position, and the passes to apply: `all`, `none`, or
//! `-name` for all but that one. `steps` lists the ops that are left after the passes.

mod support;

use std::sync::Arc;

use support::{Builder, Model, noise, optimise};
use tenon_core::op::{Binary, Conv, ConvKind, FusedOp, Padding, Unary};
use tenon_core::rewrite::{Pass, rewrite};
use tenon_core::{Backend, Fact, Graph, Kernel, Op, Result, Stream, Tensor, Value};
use tenon_cpu::fused::{Bands, WinogradConv};
use tenon_cpu::{CpuBackend, CpuOptions};
use tenon_runtime::RunOptions;

fn same_conv() -> Conv {
    Conv::new(ConvKind::Forward, vec![1, 1], vec![1, 1], Padding::Same)
}

/// A 3×3 convolution of one square image of 8 channels, and a feed for it.
fn convolution(side: usize) -> (Graph, [Tensor; 1]) {
    let mut b = Builder::default();
    let x = b.feed(&[1, side as i64, side as i64, 8]);
    let filter = b.weights(&[3, 3, 8, 8]);
    let y = b.op(same_conv(), &[x, filter]);
    (b.returning(&[y]), [noise(&[1, side, side, 8], 0)])
}

/// The name and the flops of each step in a profile that computes anything.
fn profile(model: &Model, feeds: &[Tensor]) -> Vec<(String, f64)> {
    let call = model.call(0, feeds.len());
    let (_, timings) = model.session.profile(&call, feeds, RunOptions::default()).unwrap();
    timings.into_iter().filter(|step| step.flops > 0.0).map(|step| (step.op, step.flops)).collect()
}

/// The CPU fuses ops on a large image into `Bands`, which takes a few rows at a time through all of
/// them. There are two links, since the `Tanh` has become part of the first convolution.
#[test]
fn large_images_go_through_their_ops_in_bands() {
    let steps = optimise(&[&[1, 90, 90, 16]], |b| {
        let x = b.feed(&[-1, 90, 90, 16]);
        let first = b.weights(&[1, 1, 16, 24]);
        let second = b.weights(&[1, 1, 24, 2]);
        let wide = b.op(same_conv(), &[x, first]);
        let squashed = b.op(Unary::Tanh, &[wide]);
        vec![b.op(same_conv(), &[squashed, second])]
    });
    let [step] = &steps[..] else { panic!("{steps:?}") };
    assert_eq!(step.as_fused().map(|Bands(chain)| chain.links.len()), Some(2));
    assert_eq!(step.name(), "Conv+Conv");
}

/// Winograd's method computes a 3×3 convolution in tiles of 2×2 or 4×4 outputs. A larger image gets
/// the larger tiles, and a tiny one keeps the plain convolution.
#[test]
fn winograd_takes_the_tiles_that_an_image_has_enough_of() {
    let tile_side = |image_side: usize| {
        let (graph, feeds) = convolution(image_side);
        let steps = Model::new(vec![graph], "all").steps(0, &feeds);
        let [step] = &steps[..] else { panic!("{steps:?}") };
        assert_eq!(step.name(), "Conv");
        step.as_fused::<WinogradConv>().map(|winograd| winograd.tile_side)
    };
    assert_eq!([3, 14, 28].map(tile_side), [None, Some(2), Some(4)]);
}

#[test]
fn winograd_can_be_left_out_and_is_profiled_as_a_convolution() {
    let (graph, feeds) = convolution(14);
    let with = Model::new(vec![graph.clone()], "all");
    let without = Model::new(vec![graph], "-winograd");
    assert_eq!(without.steps(0, &feeds), [same_conv().into()]);

    let flops = 2.0 * (14 * 14 * 8 * 9 * 8) as f64;
    assert_eq!(profile(&with, &feeds), [("Conv".to_owned(), flops)]);
    assert_eq!(profile(&without, &feeds), profile(&with, &feeds));
}

/// The end of a stage of a residual network, and the two strided convolutions that start the next.
/// Returns the outputs, and the sum that those two read.
fn end_of_stage(b: &mut Builder, side: i64, taps: usize) -> (Vec<Value>, Value) {
    let x = b.feed(&[-1, side, side + 1, 4]);
    let [wide, narrow] = [taps, 1].map(|taps| b.weights(&[taps, taps, 4, 4]));
    let inner = b.op(same_conv(), &[x, wide]);
    let inner = b.op(Unary::Relu, &[inner]);
    let branch = b.op(same_conv(), &[inner, narrow]);
    let sum = b.op(Binary::Add, &[branch, x]);
    let sum = b.op(Binary::Mul, &[sum, sum]);
    let outputs = [3, 5].map(|channels| {
        let filter = b.weights(&[1, 1, 4, channels]);
        b.op(Conv { strides: vec![2, 2], ..same_conv() }, &[sum, filter])
    });
    (outputs.to_vec(), sum)
}

fn strides_of(steps: &[Op]) -> Vec<usize> {
    steps
        .iter()
        .filter_map(|op| if let Op::Conv(conv) = op { Some(conv.strides[0]) } else { None })
        .collect()
}

#[test]
fn pixels_that_no_strided_reader_needs_are_not_computed() {
    for (side, taps) in [(6, 3), (7, 3), (7, 2), (1, 4)] {
        let steps = optimise(&[&[2, side, side + 1, 4]], |b| end_of_stage(b, side as i64, taps).0);
        assert_eq!(strides_of(&steps), [2, 1, 1, 1], "{steps:?}");
    }
}

#[test]
fn an_image_that_is_also_read_whole_is_computed_whole() {
    let steps = optimise(&[&[2, 6, 7, 4]], |b| {
        let (outputs, sum) = end_of_stage(b, 6, 3);
        [outputs, vec![sum]].concat()
    });
    assert_eq!(strides_of(&steps), [1, 1, 2, 2], "{steps:?}");
}

/// A fused op that computes `Neg`. It claims 7 flops, so that a profile shows whose count it uses.
#[derive(Debug)]
struct OwnNeg;

impl FusedOp for OwnNeg {
    fn name(&self) -> String {
        "OwnNeg".to_owned()
    }

    fn infer(&self, inputs: &[&Fact]) -> Result<Vec<Fact>> {
        Op::Unary(Unary::Neg).infer(inputs)
    }

    fn is_parameter(&self, _: usize, _: usize) -> bool {
        false
    }

    fn flops(&self, _: &[&Fact], _: &[Fact]) -> f64 {
        7.0
    }
}

/// The CPU, with a pass that replaces `Neg` by [`OwnNeg`] instead of its own passes.
struct WithOwnNeg(CpuBackend);

fn replace_neg(old: &Graph) -> Result<Graph> {
    rewrite(old, |graph, value| match graph.as_unary(value) {
        Some((Unary::Neg, x)) => graph.fuse(OwnNeg, &[x], &[value]).map(Some),
        _ => Ok(None),
    })
}

impl Backend for WithOwnNeg {
    fn prepare(&self, op: &Op, inputs: &[&Fact], outputs: &[Fact]) -> Result<Arc<dyn Kernel>> {
        match op.as_fused() {
            Some(OwnNeg) => self.0.prepare(&Unary::Neg.into(), inputs, outputs),
            None => self.0.prepare(op, inputs, outputs),
        }
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        self.0.stream()
    }

    fn passes(&self) -> &[Pass] {
        const PASS: Pass =
            Pass { name: "ownneg", starts_from: |op| matches!(op, Op::Unary(_)), run: replace_neg };
        &[PASS]
    }
}

#[test]
fn any_back_end_can_bring_a_pass_and_an_op() {
    let mut b = Builder::default();
    let x = b.feed(&[-1]);
    let y = b.op(Unary::Neg, &[x]);
    let graph = b.returning(&[y]);
    let feeds = [Tensor::new(&[2], &[1f32, -2.0]).unwrap()];

    for (passes, name, flops) in
        [("all", "OwnNeg", 7.0), ("-ownneg", "Neg", 2.0), ("none", "Neg", 2.0)]
    {
        let backend = Arc::new(WithOwnNeg(CpuBackend::new(CpuOptions::default())));
        let model = Model::on(backend, vec![graph.clone()], passes);
        assert_eq!(model.run(0, &feeds).unwrap()[0].data::<f32>(), [-1.0, 2.0]);
        assert_eq!(profile(&model, &feeds), [(name.to_owned(), flops)]);
    }
}
