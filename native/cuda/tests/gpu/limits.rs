//! Work that is too much for one call of cuBLAS, for a kernel's arguments, or for a watchdog. The
//! watchdog is the system's, which ends long kernels on a card that drives a display.
//! `count(name, device)` reads a counter of the simulated driver.

use tenon_core::DType::F32;
use tenon_core::op::{Binary, Chain, Link, MatMul, Unary};
use tenon_core::{Complex64, ErrorKind, GpuOptions, Op, Speed, Tensor};
use tenon_kernel_tester::Runner;

use crate::support::{count, default_tester, on_any_gpu, open, runner_on, simulated, tester_with};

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
    let Some(mut tester) = default_tester() else { return };
    let inputs = [[140_001, 2, 3], [140_001, 3, 1]].map(|shape| tester.random.tensor(F32, &shape));
    tester.check(MatMul::default(), &inputs);
}

#[test]
fn a_chain_whose_arguments_would_not_fit_is_declined() {
    let sum_of = |inputs: usize| {
        // The position of the running sum among the chain's values, which are the inputs and then
        // the links' results.
        let so_far = |term: usize| if term == 1 { 0 } else { inputs + term - 2 };
        let add = |term| Link { op: Binary::Add.into(), operands: vec![so_far(term), term] };
        let chain = Chain { links: (1..inputs).map(add).collect() };
        runner_on(0).run(chain, &vec![Tensor::scalar(1f32); inputs])
    };
    on_any_gpu(|| {
        // The `chains` pass fuses at most 19 inputs.
        assert_eq!(sum_of(19).unwrap(), Tensor::scalar(19f32));
        let error = sum_of(20).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unimplemented);
        assert!(error.message().contains("4192 bytes of arguments"), "{error}");
    });
}

#[test]
fn under_a_watchdog_a_long_product_runs_in_pieces() {
    simulated(&WATCHDOG, || {
        let mut tester = tester_with(slow()).unwrap();
        let transposed = MatMul { transpose_a: true, ..MatMul::default() };
        let cases: [(_, [&[usize]; 2]); 4] = [
            (MatMul::default(), [&[101, 50], &[50, 100]]),
            (transposed, [&[50, 101], &[50, 100]]),
            (transposed, [&[3, 50, 37], &[3, 50, 100]]),
            (MatMul::default(), [&[31, 20, 30], &[31, 30, 30]]),
        ];
        for (op, shapes) in cases {
            let inputs = shapes.map(|shape| tester.random.tensor(F32, shape));
            let waits = count("synchronisations", 0);
            tester.check(op, &inputs);
            assert!(count("synchronisations", 0) - waits >= 10, "{shapes:?}");
        }
    });
}

#[test]
fn under_a_watchdog_a_long_kernel_is_declined() {
    simulated(&WATCHDOG, || {
        let negate = |length| {
            let x = Tensor::zeros(F32, &[length]).unwrap();
            Runner::new(open(0, slow())).run(Unary::Neg, &[x])
        };
        negate(10_000).unwrap();
        assert_eq!(negate(100_000).unwrap_err().kind(), ErrorKind::Unimplemented);
    });
}

#[test]
fn complex128_is_declined_even_where_it_is_only_moved() {
    on_any_gpu(|| {
        let z = Tensor::scalar(Complex64::ONE);
        let error = runner_on(0).run(Op::Cast(z.dtype()), &[z]).unwrap_err();
        assert!(error.message().contains("no kernels for complex128"), "{error}");
    });
}

#[test]
fn without_a_watchdog_nothing_is_cut() {
    simulated(&[], || {
        let mut tester = tester_with(slow()).unwrap();
        let inputs = [[101, 50], [50, 100]].map(|shape| tester.random.tensor(F32, &shape));
        tester.check(MatMul::default(), &inputs);
        assert_eq!(count("gemms", 0), 1);
    });
}
