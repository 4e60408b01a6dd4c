//! Replays TensorFlow's answers in `tests/fixtures`, on every instruction set that this CPU runs.
//!
//! `TENON_CASES`, a list of files and folders in the manner of `PATH`, replays those instead.

mod support;

use std::collections::HashSet;
use std::env;
use std::sync::Arc;

use tenon_core::Backend;
use tenon_cpu::{CpuBackend, CpuOptions, Isa};
use tenon_runtime::Passes;

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures");
const KNOWN_DIFFERENCES: &str = include_str!("known-differences.txt");

#[test]
fn with_all_passes() {
    replay_all(&Passes::default());
}

#[test]
fn with_no_passes() {
    replay_all(&"none".parse().unwrap());
}

fn replay_all(passes: &Passes) {
    let roots = env::var_os("TENON_CASES").unwrap_or(FIXTURES.into());
    let known: HashSet<_> =
        KNOWN_DIFFERENCES.lines().filter_map(|line| Some(line.split_once('\t')?.0)).collect();
    let backend = |isa| -> (Isa, Arc<dyn Backend>) {
        (isa, Arc::new(CpuBackend::new(CpuOptions { simd: Some(isa), ..CpuOptions::default() })))
    };
    let backends: Vec<_> = Isa::available().into_iter().map(backend).collect();

    let (mut passed, mut excused, mut failed) = (0, 0, 0);
    let files = env::split_paths(&roots).flat_map(|root| support::case_files(&root));
    for case in files.flat_map(|file| support::read_cases(&file)) {
        let outcome = backends.iter().try_for_each(|(isa, cpu)| {
            support::replay(&case, cpu, passes).map_err(|why| format!("{why} ({isa:?})"))
        });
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
