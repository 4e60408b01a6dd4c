//! Replays TensorFlow's answers in `tests/fixtures`, on every instruction set that this CPU runs.
//! The tests of `forests`, `fused`, `model_files`, `placement` and `properties` share this program,
//! and its devices.
//!
//! - `TENON_CASES`, a list of files and folders in the manner of `PATH`, replays those instead.
//! - `TENON_SAMPLE=10` replays every tenth case.
//! - `TENON_DEVICE=gpu:1` replays on that GPU, and `TENON_SOFT_PLACEMENT=false` fails the cases
//!   that leave it. The GPU is CUDA's, or with `TENON_BACKEND=wgpu` any adapter.

mod forests;
mod fused;
mod model_files;
mod placement;
mod properties;
mod support;

use std::collections::HashSet;
use std::env;

use support::{setting, setups};
use tenon_engine::{DType, Passes};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
/// The cases that may fail, since they rest on behaviour that TensorFlow leaves unspecified. A line
/// has a case's name, a tab and the reason.
const KNOWN_DIFFERENCES: &str = include_str!("known-differences.txt");

#[test]
fn with_all_passes() {
    replay_all(&Passes::default());
}

#[test]
fn with_no_passes() {
    replay_all(&"none".parse().unwrap());
}

#[test]
fn layers_with_fake_quantization_multiply_bytes() {
    let setup = properties::hostile::plain_setup("all");
    let cases = support::read_cases(format!("{FIXTURES}/ops/quantized.cases.gz").as_ref());
    let weight_types = |case: &support::Case| {
        let (graph, session) = support::open(&case.model, &setup).unwrap();
        let step = case.steps.last().unwrap();
        let call = session.call(support::request(&graph, step).unwrap());
        let feeds = Vec::from_iter(step.feeds.iter().map(|(_, tensor)| tensor.clone()));
        let (_, timings) = session.profile(&call, &feeds, setup.run_options).unwrap();
        let products = timings.iter().filter(|timing| ["MatMul", "Conv"].contains(&&*timing.op));
        Vec::from_iter(products.map(|timing| timing.inputs[1].dtype))
    };
    let types = Vec::from_iter(cases.iter().map(weight_types));
    use DType::{F32, I8};
    assert_eq!(types, [&[I8, I8][..], &[I8, I8], &[I8, F32], &[I8], &[F32], &[F32], &[F32, F32]]);
}

#[test]
fn op_by_op_eagerly() {
    let setup = properties::hostile::plain_setup("all");
    replay_each(|case| support::replay_eagerly(case, &setup));
}

fn replay_all(passes: &Passes) {
    let setups = setups(passes);
    replay_each(|case| {
        Some(setups.iter().try_for_each(|(name, setup)| {
            support::replay(case, setup).map_err(|why| format!("{why} ({name})"))
        }))
    });
}

/// `replay` gives `None` for a case that it does not apply to.
fn replay_each(replay: impl Fn(&support::Case) -> Option<Result<(), String>>) {
    let roots = env::var_os("TENON_CASES").unwrap_or(FIXTURES.into());
    let known: HashSet<_> =
        KNOWN_DIFFERENCES.lines().filter_map(|line| Some(line.split_once('\t')?.0)).collect();

    let mut passed = 0;
    let mut excused = 0;
    let mut failed = 0;
    let files = env::split_paths(&roots).flat_map(|root| support::case_files(&root));
    let cases = files.flat_map(|file| support::read_cases(&file));
    for case in cases.step_by(setting("TENON_SAMPLE").unwrap_or(1)) {
        let Some(outcome) = replay(&case) else { continue };
        match outcome {
            Ok(()) => passed += 1,
            Err(_) if known.contains(case.name.as_str()) => excused += 1,
            Err(why) => {
                println!("FAIL {}: {why}", case.name);
                failed += 1;
            }
        }
    }
    println!("{passed} passed, {failed} failed, {excused} known differences");
    assert!(passed > 0 && failed == 0);
}
