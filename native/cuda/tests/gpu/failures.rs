//! Errors in the data, and errors of the driver.
//!
//! `SIMULATED_CUDA_FAIL` has the form `name:code[:first[:last]]`. It makes the simulated driver's
//! function of that name return the status code, in all calls or in those with these numbers.

use std::sync::Arc;

use tenon_core::op::{Binary, Unary};
use tenon_core::{ErrorKind, Origin, Result, Tensor};
use tenon_kernel_tester::Runner;

use crate::support::{check_run, count, on_any_gpu, ramp, runner_on, simulated};

/// Divides 600 by each divisor in turn, in nodes named by their positions.
fn divide(runner: &mut Runner, divisors: [i32; 3]) -> Result<i32> {
    let mut x = runner.upload(&Tensor::scalar(600))?;
    for (position, divisor) in divisors.into_iter().enumerate() {
        let divisor = runner.upload(&Tensor::scalar(divisor))?;
        let origin = Origin {
            name: position.to_string(),
            op: "Div".into(),
            device: None,
            unknown_device: None,
        };
        runner.stream.mark(&Arc::new(origin));
        x = runner.enqueue(Binary::Div, &[&x, &divisor])?;
    }
    Ok(runner.download(&x)?.data()[0])
}

#[test]
fn an_error_in_the_data_names_the_first_node_and_spares_the_next_run() {
    on_any_gpu(|| {
        let mut runner = runner_on(0);
        // The runs are repeated so that errors also come from a replayed CUDA graph.
        for _ in 0..4 {
            (0..3).for_each(|_| assert_eq!(divide(&mut runner, [2, 3, 5]).unwrap(), 20));
            for (divisors, node) in [([1, 0, 0], "node '1' (Div)"), ([1, 1, 0], "node '2' (Div)")] {
                let error = divide(&mut runner, divisors).unwrap_err();
                assert_eq!(error.kind(), ErrorKind::InvalidArgument);
                assert!(error.to_string().starts_with(node), "{error}");
            }
        }
    });
}

#[test]
fn looking_for_errors_in_the_data_costs_no_further_synchronisation() {
    simulated(&[], || {
        let mut runner = runner_on(0);
        divide(&mut runner, [1, 1, 1]).unwrap();
        let before = count("synchronisations", 0);
        divide(&mut runner, [1, 0, 1]).unwrap_err();
        assert_eq!(count("synchronisations", 0), before + 1);
    });
}

#[test]
fn a_refused_launch_is_named_and_spares_the_next_run() {
    simulated(&[("SIMULATED_CUDA_FAIL", "cuLaunchKernel:701:1:1")], || {
        let mut runner = runner_on(0);
        let error = divide(&mut runner, [1, 1, 1]).unwrap_err();
        assert!(error.message().contains("cuLaunchKernel failed with CUDA_ERROR_"), "{error}");
        assert_eq!(divide(&mut runner, [1, 2, 3]).unwrap(), 100);
        assert_eq!(divide(&mut runner, [0, 1, 1]).unwrap_err().kind(), ErrorKind::InvalidArgument);
    });
}

#[test]
fn a_sticky_error_asks_for_a_restart() {
    simulated(&[("SIMULATED_CUDA_FAIL", "cuStreamSynchronize:700")], || {
        let error = runner_on(0).run(Unary::Neg, &[ramp(3)]).unwrap_err();
        assert_eq!(
            error.message(),
            "cuStreamSynchronize failed with CUDA_ERROR_ILLEGAL_ADDRESS (700): the process must \
             restart to use the GPU again"
        );
    });
}

#[test]
fn a_run_that_cannot_be_captured_runs_plainly() {
    simulated(&[("SIMULATED_CUDA_FAIL", "cuGraphInstantiateWithFlags:2")], || {
        let mut runner = runner_on(0);
        (0..5).for_each(|seed| check_run(&mut runner, 4, seed));
        assert_eq!(count("graph_launches", 0), 0);
    });
}
