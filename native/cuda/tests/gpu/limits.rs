//! Work that is too much for one call of cuBLAS, for a kernel's arguments, or for a watchdog.

use tenon_core::DType::F32;
use tenon_core::op::{Binary, Chain, Link, MatMul, Unary};
use tenon_core::{ErrorKind, GpuOptions, Speed, Tensor};

use crate::support::{Caller, count, on_any_gpu, open, simulated};
use crate::trial::Trial;

const WATCHDOG: [(&str, &str); 1] = [("SIMULATED_CUDA_WATCHDOG", "1")];

/// A card that takes a second for a million operations, or for a megabyte.
fn slow() -> GpuOptions {
    let speed = Speed {
        launch_seconds: 0.0,
        round_trip_seconds: 0.0,
        transfer_bytes_per_second: 1e6,
        memory_bytes_per_second: 1e6,
        flops_per_second: 1e6,
    };
    GpuOptions { speed: Some(speed), ..GpuOptions::default() }
}

#[test]
fn a_batch_of_more_than_65535_products_is_right() {
    let Some(mut trial) = Trial::new() else { return };
    let inputs = [[140_001, 2, 3], [140_001, 3, 1]].map(|shape| trial.random(F32, &shape));
    trial.check(MatMul::default(), &inputs);
}

#[test]
fn a_chain_whose_arguments_would_not_fit_is_declined() {
    let sum_of = |inputs: usize| {
        let so_far = |term: usize| if term == 1 { 0 } else { inputs + term - 2 };
        let add = |term| Link { op: Binary::Add.into(), operands: vec![so_far(term), term] };
        let (chain, one) = (Chain { links: (1..inputs).map(add).collect() }, Tensor::scalar(1f32));
        Caller::on(0).run(chain, &vec![&one; inputs])
    };
    on_any_gpu(|| {
        // The `chains` pass joins so many at most.
        assert_eq!(sum_of(19).unwrap(), Tensor::scalar(19f32));
        let error = sum_of(20).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unimplemented);
        assert!(error.message().contains("4192 bytes of arguments"), "{error}");
    });
}

#[test]
fn under_a_watchdog_a_long_product_runs_in_pieces() {
    simulated(&WATCHDOG, || {
        let mut trial = Trial::open(slow()).unwrap();
        let transposed = MatMul { transpose_a: true, ..MatMul::default() };
        let cases: [(_, [&[usize]; 2]); 4] = [
            (MatMul::default(), [&[101, 50], &[50, 100]]),
            (transposed, [&[50, 101], &[50, 100]]),
            (transposed, [&[3, 50, 37], &[3, 50, 100]]),
            (MatMul::default(), [&[31, 20, 30], &[31, 30, 30]]),
        ];
        for (op, shapes) in cases {
            let inputs = shapes.map(|shape| trial.random(F32, shape));
            let waits = count("synchronisations", 0);
            trial.check(op, &inputs);
            assert!(count("synchronisations", 0) - waits >= 10, "{shapes:?}");
        }
    });
}

#[test]
fn under_a_watchdog_a_long_kernel_is_declined() {
    simulated(&WATCHDOG, || {
        let negate = |length| {
            let x = Tensor::zeros(F32, &[length]).unwrap();
            Caller::of(open(0, slow())).run(Unary::Neg, &[&x])
        };
        negate(10_000).unwrap();
        assert_eq!(negate(100_000).unwrap_err().kind(), ErrorKind::Unimplemented);
    });
}

#[test]
fn without_a_watchdog_nothing_is_cut() {
    simulated(&[], || {
        let mut trial = Trial::open(slow()).unwrap();
        let inputs = [[101, 50], [50, 100]].map(|shape| trial.random(F32, &shape));
        trial.check(MatMul::default(), &inputs);
        assert_eq!(count("gemms", 0), 1);
    });
}
