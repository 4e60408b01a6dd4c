//! Gives Tenon bad input, which must end in a result or in an error that blames the input.
//! The fuzzers use this too.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use arbitrary::Unstructured;
use tenon_engine::{
    Backends, Endpoint, Engine, EngineOptions, ErrorKind, Graph, ImportOptions, Interrupts, Result,
    RunOptions, SessionOptions,
};

use super::mutate::{Mutant, uses_files};
use crate::support::{Case, Model, Setup, Step, case_files, read_cases, run};

const SESSION_BYTES: u64 = 16 << 20;
const PATIENCE: Duration = Duration::from_millis(100);

/// The recorded cases of single ops and small programs, each a serialized GraphDef and its runs.
/// Those that could touch files are left out.
pub static CASES: LazyLock<Vec<(Vec<u8>, Vec<Step>)>> = LazyLock::new(|| {
    // This file is also compiled in the crate `fuzz`, which lies one folder further down.
    let mut above = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors();
    let fixtures = above.find_map(|root| root.join("tests/fixtures").canonicalize().ok()).unwrap();
    let folders = ["ops", "extensions"].map(|name| fixtures.join(name));
    let inline = |case: Case| match case.model {
        Model::Graph(graph) if !uses_files(&graph) => Some((graph, case.steps)),
        _ => None,
    };
    let files = folders.iter().flat_map(|folder| case_files(folder));
    files.flat_map(|file| read_cases(&file)).filter_map(inline).collect()
});

/// A setup that runs on one thread of the CPU, with the passes that are named, such as "none".
pub fn plain_setup(passes: &str) -> Setup {
    let cpu_only = EngineOptions { backends: Backends::CPU_ONLY, ..EngineOptions::default() };
    let mut session_options = SessionOptions::default();
    session_options.cpu.threads = Some(NonZeroUsize::MIN);
    session_options.passes = passes.parse().unwrap();
    let engine = Arc::new(Engine::new(&cpu_only));
    Setup { engine, session_options, run_options: RunOptions::default() }
}

/// Damages one of the cases as the choices say, and runs it.
pub fn run_mutant(choices: &mut Unstructured) {
    let (graph, steps) = choices.choose(&CASES).unwrap();
    let passes = if choices.ratio(1, 4).unwrap_or(false) { "none" } else { "all" };
    let Mutant { graph, steps } = Mutant::new(graph, steps, choices);
    run_steps(prost::Message::encode_to_vec(&graph), &steps, passes);
}

/// Imports a graph, does its runs, and asks for its shapes and a gradient. Any of that may fail,
/// but not with an internal error.
pub fn run_steps(graph_def: Vec<u8>, steps: &[Step], passes: &str) {
    let graph = Graph::new();
    if tolerate(graph.import(graph_def, &ImportOptions::default())).is_none() {
        return;
    }
    let setup = tight_setup(passes);
    let session = setup.session(&graph);
    for step in steps {
        tolerate(run(&graph, &session, step, setup.run_options));
    }
    let outputs = inspect(&graph);
    if let (Some(x), Some(y)) = (outputs.first(), outputs.last()) {
        tolerate(graph.add_gradients("gradients", &[*y], &[*x], &[]));
    }
}

/// A setup with little memory, and with little time from now on.
pub fn tight_setup(passes: &str) -> Setup {
    let mut setup = plain_setup(passes);
    setup.session_options.memory_limit = Some(SESSION_BYTES);
    setup.run_options.interrupts =
        Interrupts { deadline: Some(Instant::now() + PATIENCE), ..Interrupts::default() };
    setup
}

/// Exports the graph and infers all its shapes. Returns its outputs.
pub fn inspect(graph: &Graph) -> Vec<Endpoint> {
    tolerate(graph.export());
    let outputs_of = |node| {
        let count = graph.node(node).unwrap().output_types().len() as u32;
        (0..count).map(move |index| Endpoint { node, index })
    };
    let outputs = (0..graph.len() as u32).flat_map(outputs_of);
    outputs.filter(|&output| tolerate(graph.output_shape(output)).is_some()).collect()
}

/// Turns an error into `None`, but panics on an internal one, which is a fault of Tenon's.
#[track_caller]
pub fn tolerate<T>(outcome: Result<T>) -> Option<T> {
    outcome.inspect_err(|error| assert_ne!(error.kind(), ErrorKind::Internal, "{error}")).ok()
}
