//! The bounds on what one submission holds.

use tenon_core::op::{
    Attention, Binary, Conv, ConvKind, Gather, MatMul, Padding, Reduce, Reduction, Scan, Unary,
};
use tenon_core::{Speed, lock};

use super::*;

/// A card on which the tests' small tensors would take a second or so.
const SLOW: Speed = Speed {
    launch_seconds: 0.0,
    round_trip_seconds: 0.0,
    transfer_bytes_per_second: 1e12,
    memory_bytes_per_second: 1e6,
    flops_per_second: 1e7,
};

impl Trial {
    fn submissions_of(&mut self, work: impl FnOnce(&mut Self)) -> u64 {
        let before = *lock(&self.backend.gpu.submissions);
        work(self);
        *lock(&self.backend.gpu.submissions) - before
    }
}

fn at_speed(speed: Speed) -> Option<Trial> {
    Some(Trial::new(open()?, GpuOptions { speed: Some(speed), ..GpuOptions::default() }))
}

#[test]
fn a_long_dispatch_is_cut_into_short_submissions_with_the_same_result() {
    let Some(mut slow) = at_speed(SLOW) else { return };
    let mut fast =
        at_speed(Speed { memory_bytes_per_second: 1e12, flops_per_second: 1e13, ..SLOW }).unwrap();
    let conv = |kind| Conv::new(kind, vec![1; 2], vec![1; 2], Padding::Same);
    let sum = Reduce { reduction: Reduction::Sum, keep_dims: false };
    let scan = Scan { product: false, exclusive: false, reverse: false };
    let attention = Attention { scale: 0.25, interleaved: false };
    let cases: [(Op, Vec<Tensor>); 8] = [
        (Unary::Neg.into(), vec![floats(&[100_003])]),
        (MatMul::default().into(), vec![floats(&[300, 70]), floats(&[70, 301])]),
        (conv(ConvKind::Forward).into(), vec![floats(&[1, 40, 41, 8]), floats(&[3, 3, 8, 20])]),
        (conv(ConvKind::Depthwise).into(), vec![floats(&[1, 40, 41, 8]), floats(&[3, 3, 8, 1])]),
        (sum.into(), vec![floats(&[300, 501]), vector(&[1])]),
        (scan.into(), vec![floats(&[3000, 31]), Tensor::scalar(1)]),
        (Op::Softmax { log: false }, vec![floats(&[300, 501])]),
        (attention.into(), vec![floats(&[8, 70, 16]); 3]),
    ];
    for (op, inputs) in cases {
        let submissions = slow.submissions_of(|trial| trial.check(op.clone(), &inputs));
        assert!(submissions >= 10, "{submissions} submissions for {op:?}");
        assert_eq!(fast.submissions_of(|trial| trial.check(op.clone(), &inputs)), 1);
    }
    let indices = vector(&Vec::from_iter(0..9001));
    slow.check_refusal(Gather::default(), &[floats(&[9000, 3]), indices, Tensor::scalar(0)]);
}

/// Adds a value from the host to a total on the GPU, so many times, and waits once.
fn add_up(trial: &mut Trial, turns: usize) {
    let one = Tensor::scalar(1f32);
    let (op, fact) = (Op::from(Binary::Add), Fact::like(&one));
    let (inputs, outputs) = ([&fact; 2], [fact.clone()]);
    let kernel = trial.backend.prepare(&op, &inputs, &outputs).unwrap();
    let mut launch = kernel.specialize(&inputs, &outputs).unwrap();
    let stream = &mut *trial.stream;
    let [mut term, mut total, next] = [(); 3].map(|()| allocate(stream, &fact).unwrap());
    let mut next = [next];
    stream.copy(&Tensor::scalar(0f32), &mut total).unwrap();
    for _ in 0..turns {
        stream.copy(&one, &mut term).unwrap();
        launch(stream, &[&total, &term], &mut next).unwrap();
        std::mem::swap(&mut total, &mut next[0]);
    }
    let mut result = [Tensor::scalar(0f32)];
    stream.download(&[&total], &mut result).unwrap();
    assert_eq!(result[0], Tensor::scalar(turns as f32));
}

#[test]
fn a_loop_that_alternates_copies_and_dispatches_stays_within_metals_command_buffers() {
    on_adapter(|trial| {
        // Each turn takes three there, of which 4,096 are too many.
        assert!(trial.submissions_of(|trial| add_up(trial, 1400)) > 1);
        assert_eq!(trial.submissions_of(|trial| add_up(trial, 100)), 1);
    });
}

#[test]
fn many_short_dispatches_add_up_to_a_submissions_time() {
    let Some(mut slow) = at_speed(SLOW) else { return };
    assert!(slow.submissions_of(|trial| add_up(trial, 100)) >= 10);
}
