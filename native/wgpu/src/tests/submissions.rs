//! Tests the bounds on what one submission to the GPU's queue holds. A stream submits early once
//! its work would take 50 ms at the card's stated speed, since the system resets a GPU that is busy
//! for long.

use std::sync::Arc;
use std::{mem, slice};

use tenon_core::op::{
    Attention, Binary, ConvKind, Gather, MatMul, Padding, Reduce, Reduction, Scan, Unary,
};
use tenon_core::{DType, Fact, GpuOptions, Op, Speed, Tensor, lock};
use tenon_kernel_tester::{KernelTester, Random, conv, ints, vector};

use super::{open, tester_on};
use crate::device::Gpu;

/// A card on which the tests' small tensors would take a second or so.
const SLOW: Speed = Speed {
    launch_seconds: 0.0,
    round_trip_seconds: 0.0,
    transfer_bytes_per_second: 1e12,
    memory_bytes_per_second: 1e6,
    flops_per_second: 1e7,
};

const FAST: Speed = Speed { memory_bytes_per_second: 1e12, flops_per_second: 1e13, ..SLOW };

/// A tester, and the device whose submissions are counted.
struct SubmissionCounter {
    gpu: Arc<Gpu>,
    tester: KernelTester,
}

impl SubmissionCounter {
    fn new(speed: Option<Speed>) -> Option<Self> {
        let gpu = Arc::new(open()?);
        let tester = tester_on(gpu.clone(), GpuOptions { speed, ..GpuOptions::default() });
        Some(Self { gpu, tester })
    }

    fn count(&mut self, work: impl FnOnce(&mut KernelTester)) -> u64 {
        let before = *lock(&self.gpu.submissions);
        work(&mut self.tester);
        *lock(&self.gpu.submissions) - before
    }
}

#[test]
fn a_long_dispatch_is_cut_into_short_submissions_with_the_same_result() {
    let Some(mut slow) = SubmissionCounter::new(Some(SLOW)) else { return };
    let mut fast = SubmissionCounter::new(Some(FAST)).unwrap();
    let mut random = Random::in_quarters(0);
    let mut floats = |shape: &[usize]| random.floats(shape);

    let dense = conv(ConvKind::Forward, &[1, 1], Padding::Same);
    let depthwise = conv(ConvKind::Depthwise, &[1, 1], Padding::Same);
    let sum = Reduce { reduction: Reduction::Sum, keep_dims: false };
    let scan = Scan { product: false, exclusive: false, reverse: false };
    let attention = Attention::new(0.25, false);
    let cases: [(Op, Vec<Tensor>); 8] = [
        (Unary::Neg.into(), vec![floats(&[100_003])]),
        (MatMul::default().into(), vec![floats(&[300, 70]), floats(&[70, 301])]),
        (dense.into(), vec![floats(&[1, 40, 41, 8]), floats(&[3, 3, 8, 20])]),
        (depthwise.into(), vec![floats(&[1, 40, 41, 8]), floats(&[3, 3, 8, 1])]),
        (sum.into(), vec![floats(&[300, 501]), ints(&[1])]),
        (scan.into(), vec![floats(&[3000, 31]), Tensor::scalar(1)]),
        (Op::Softmax { log: false }, vec![floats(&[300, 501])]),
        (attention.into(), vec![floats(&[8, 70, 16]); 3]),
    ];
    for (op, inputs) in cases {
        let submissions = slow.count(|tester| tester.check(op.clone(), &inputs));
        assert!(submissions >= 10, "{submissions} submissions for {op:?}");
        assert_eq!(fast.count(|tester| tester.check(op.clone(), &inputs)), 1);
    }

    // Only the last index is bad, so the error comes from the last of the submissions.
    let inputs = [floats(&[9000, 3]), vector(&Vec::from_iter(0..9001)), Tensor::scalar(0)];
    slow.tester.check_refusal(Gather::default(), &inputs);
}

/// Uploads a one and adds it to a total on the GPU, so many times, and then waits once.
fn count_up(tester: &mut KernelTester, iterations: usize) {
    let runner = tester.subject();
    let one = Tensor::scalar(1f32);
    let facts = [Fact::like(&one), Fact::like(&one)];
    let (mut add, _) = runner.compile(&Binary::Add.into(), &facts).unwrap();

    let mut total = runner.upload(&Tensor::scalar(0f32)).unwrap();
    let mut term = runner.allocate(DType::F32, &[]).unwrap();
    let mut next_total = runner.allocate(DType::F32, &[]).unwrap();
    for _ in 0..iterations {
        runner.stream.copy(&one, &mut term).unwrap();
        add(&mut *runner.stream, &[&total, &term], slice::from_mut(&mut next_total)).unwrap();
        mem::swap(&mut total, &mut next_total);
    }
    assert_eq!(runner.download(&total).unwrap(), Tensor::scalar(iterations as f32));
}

#[test]
fn a_loop_that_alternates_copies_and_dispatches_stays_within_metals_command_buffers() {
    let Some(mut counter) = SubmissionCounter::new(None) else { return };
    // On Metal each iteration takes three command buffers, and 4,096 of them are too many.
    assert!(counter.count(|tester| count_up(tester, 1400)) > 1);
    assert_eq!(counter.count(|tester| count_up(tester, 100)), 1);
}

#[test]
fn many_short_dispatches_add_up_to_a_submissions_time() {
    let Some(mut slow) = SubmissionCounter::new(Some(SLOW)) else { return };
    assert!(slow.count(|tester| count_up(tester, 100)) >= 10);
}
