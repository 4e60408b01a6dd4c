//! Runs a case, which is a model with recorded runs, and compares the results with TensorFlow's.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tenon_engine::{
    Engine, Error, ErrorKind, Graph, ImportOptions, LoadOptions, PathFeed, Request, Result,
    RunOptions, Session, SessionOptions, Tensor,
};

use super::case::{Case, Model, Step};
use super::compare::compare;

/// Where and how cases run.
pub struct Setup {
    pub engine: Arc<Engine>,
    pub session_options: SessionOptions,
    pub run_options: RunOptions<'static>,
}

impl Setup {
    pub fn session(&self, graph: &Graph) -> Session {
        self.engine.session(graph, &self.session_options)
    }
}

/// Runs the case's steps in one session, and says how the first wrong one went wrong.
pub fn replay(case: &Case, setup: &Setup) -> Result<(), String> {
    let run_steps = || {
        let (graph, session) = match open(&case.model, setup) {
            Ok(opened) => opened,
            // A bad constant may be refused as early as the import.
            Err(error) if !case.steps[0].refused.is_empty() => return expect_refusal(Err(error)),
            Err(error) => return Err(error.to_string()),
        };
        let run_step = |step| check(case, step, run(&graph, &session, step, setup.run_options));
        case.steps.iter().try_for_each(run_step)
    };
    catch_unwind(AssertUnwindSafe(run_steps)).unwrap_or_else(|_| Err("it panicked".to_owned()))
}

/// Compares the outcome of a step with TensorFlow's.
pub fn check(case: &Case, step: &Step, results: Result<Vec<Tensor>>) -> Result<(), String> {
    if !step.refused.is_empty() {
        return expect_refusal(results);
    }
    let results = results.map_err(|error| error.to_string())?;
    assert_eq!(results.len(), step.fetches.len());
    step.fetches.iter().zip(&results).try_for_each(|((name, want), got)| {
        compare(want, got, case.tolerance).map_err(|how| format!("{name}: {how}"))
    })
}

/// Loads a model into a new session.
pub fn open(model: &Model, setup: &Setup) -> Result<(Graph, Session)> {
    let graph = Graph::new();
    match model {
        Model::Graph(bytes) => graph.import(bytes.clone(), &ImportOptions::default())?,
        Model::GraphFile(path) => graph.import_file(path, &ImportOptions::default())?,
        Model::Saved { folder, tags } => {
            let session = setup.session_options.clone();
            let options = LoadOptions { tags: tags.clone(), session, ..LoadOptions::default() };
            let model = setup.engine.load(folder, &options)?;
            return Ok((model.graph, model.session));
        }
    }
    let session = setup.session(&graph);
    Ok((graph, session))
}

/// The request of a run. It fetches the outputs that have expected results, and those that must be
/// refused.
pub fn request(graph: &Graph, step: &Step) -> Result<Request> {
    let fetches = step.fetches.iter().map(|(name, _)| name).chain(&step.refused);
    Ok(Request {
        feeds: step.feeds.iter().map(|(name, _)| graph.find_output(name)).collect::<Result<_>>()?,
        fetches: fetches.map(|name| graph.find_output(name)).collect::<Result<_>>()?,
        targets: step.targets.iter().map(|name| graph.find(name)).collect::<Result<_>>()?,
        ..Request::default()
    })
}

/// Does one run.
pub fn run(
    graph: &Graph,
    session: &Session,
    step: &Step,
    options: RunOptions,
) -> Result<Vec<Tensor>> {
    let request = request(graph, step)?;
    let feeds: Vec<_> = step.feeds.iter().map(|(_, tensor)| tensor.clone()).collect();
    // Tenon opens a file only if the feed that names it is declared a path. TensorFlow, which
    // recorded the case, has no such rule, so all feeds are declared.
    let options = RunOptions { paths: &PathFeed::all(&feeds), ..options };
    session.run(&session.call(request), &feeds, options)
}

/// Checks that bad input was refused. An error for an op that Tenon lacks, or for a fault of its
/// own, does not count as a refusal.
fn expect_refusal(outcome: Result<Vec<Tensor>, Error>) -> Result<(), String> {
    match outcome {
        Ok(_) => Err("bad input was accepted".to_owned()),
        Err(error) if matches!(error.kind(), ErrorKind::Unimplemented | ErrorKind::Internal) => {
            Err(error.to_string())
        }
        Err(_) => Ok(()),
    }
}
