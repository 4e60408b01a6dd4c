//! Checks by their profiles that TensorFlow 1's fused and quantised ops get the CPU's fast kernels.

use tenon_engine::{DType, Timing};

use crate::{FIXTURES, properties, support};

/// Each case of a family with its name, and the steps of its last run.
fn profiles(family: &str) -> Vec<(String, Vec<Timing>)> {
    let setup = properties::hostile::plain_setup("all");
    let profile = |case: support::Case| {
        let (graph, session) = support::open(&case.model, &setup).unwrap();
        let step = case.steps.last().unwrap();
        let call = session.call(support::request(&graph, step).unwrap());
        let feeds = Vec::from_iter(step.feeds.iter().map(|(_, tensor)| tensor.clone()));
        (case.name, session.profile(&call, &feeds, setup.run_options).unwrap().1)
    };
    let cases = support::read_cases(format!("{FIXTURES}/ops/{family}.cases.gz").as_ref());
    cases.into_iter().map(profile).collect()
}

fn profile(family: &str, program: &str) -> Vec<Timing> {
    profiles(family).into_iter().find(|(name, _)| *name == format!("{program}#2")).unwrap().1
}

fn ops(timings: &[Timing]) -> Vec<&str> {
    timings.iter().map(|timing| timing.op.as_str()).collect()
}

#[test]
fn loops_of_fused_cells_become_one_kernel() {
    for (name, timings) in profiles("cell_loops") {
        let ops = ops(&timings);
        let loops = ops.iter().filter(|&&op| op == "Recurrence").count();
        assert!(loops == 1 && !ops.contains(&"MatMul"), "{name} runs {ops:?}");
    }
}

#[test]
fn a_block_lstm_collects_only_the_outputs_that_are_read() {
    let timings = profile("cell_loops", "block_lstm");
    let layer = timings.iter().find(|timing| timing.op == "Recurrence").unwrap();
    // Two last states, and one sequence.
    let ranks = Vec::from_iter(layer.outputs.iter().map(|output| output.rank().unwrap()));
    assert_eq!(ranks, [2, 2, 3]);
}

#[test]
fn global_batch_norm_and_constant_dequantize_leave_only_the_convolution() {
    for program in ["inception_block", "quantized_weights"] {
        assert_eq!(ops(&profile("deployed", program)), ["Conv"], "{program}");
    }
}

#[test]
fn quantised_products_of_constant_weights_multiply_bytes() {
    let timings = profile("deployed", "quantized_nodes");
    let products = timings.iter().filter(|timing| ["MatMul", "Conv"].contains(&&*timing.op));
    let weight_types = Vec::from_iter(products.map(|timing| timing.inputs[1].dtype));
    assert_eq!(weight_types, [DType::I8; 3]);
}
