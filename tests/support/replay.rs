//! Runs a case.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use tenon_core::{Backend, Error, ErrorKind, FileAccess, PathFeed, Request, Result, Tensor};
use tenon_runtime::{Devices, Machine, Passes, Policy, RunOptions, Session};
use tenon_tensorflow::{Graph, SavedModel};

use super::case::{Case, Model, Step};
use super::compare::compare;

/// Where and how cases run.
pub struct Setup {
    pub cpu: Arc<dyn Backend>,
    pub machine: Arc<Machine>,
    pub passes: Passes,
    pub policy: Policy,
    pub options: RunOptions<'static>,
}

impl Setup {
    pub fn session(&self, graph: &Arc<Graph>) -> Session {
        let devices = Devices::new(self.cpu.clone(), self.machine.clone(), Default::default());
        let files = FileAccess { readable: graph.folders(), writable: Vec::new() };
        Session::new(graph.clone(), devices, self.passes.clone(), self.policy.clone())
            .allowing(files)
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
        case.steps.iter().try_for_each(|step| {
            let results = run(&graph, &session, step, setup.options);
            if !step.refused.is_empty() {
                return expect_refusal(results);
            }
            let results = results.map_err(|error| error.to_string())?;
            assert_eq!(results.len(), step.fetches.len());
            step.fetches.iter().zip(&results).try_for_each(|((name, want), got)| {
                compare(want, got, case.tolerance).map_err(|how| format!("{name}: {how}"))
            })
        })
    };
    catch_unwind(AssertUnwindSafe(run_steps)).unwrap_or_else(|_| Err("it panicked".to_owned()))
}

fn open(model: &Model, setup: &Setup) -> Result<(Arc<Graph>, Session)> {
    let (mut graph, mut startup) = (Arc::new(Graph::new()), Vec::new());
    match model {
        Model::Graph(bytes) => graph.import(bytes.clone(), "")?,
        Model::GraphFile(path) => graph.import_file(path, "")?,
        Model::Saved { folder, tags } => {
            SavedModel { graph, startup, .. } = SavedModel::read(folder, tags)?;
        }
    }
    let session = setup.session(&graph);
    for run in startup {
        let options = RunOptions { paths: &PathFeed::all(&run.feeds), ..setup.options };
        session.run(&session.call(run.request), &run.feeds, options)?;
    }
    Ok((graph, session))
}

pub fn run(
    graph: &Graph,
    session: &Session,
    step: &Step,
    options: RunOptions,
) -> Result<Vec<Tensor>> {
    let fetches = step.fetches.iter().map(|(name, _)| name).chain(&step.refused);
    let request = Request {
        feeds: step.feeds.iter().map(|(name, _)| graph.find_output(name)).collect::<Result<_>>()?,
        fetches: fetches.map(|name| graph.find_output(name)).collect::<Result<_>>()?,
        targets: step.targets.iter().map(|name| graph.find(name)).collect::<Result<_>>()?,
    };
    let feeds: Vec<_> = step.feeds.iter().map(|(_, tensor)| tensor.clone()).collect();
    // A case is what TensorFlow did, to which any string may be a path.
    let options = RunOptions { paths: &PathFeed::all(&feeds), ..options };
    tenon_cpu::without_subnormals(|| session.run(&session.call(request), &feeds, options))
}

/// A missing op or a fault of Tenon's is no verdict on the input.
fn expect_refusal(outcome: Result<Vec<Tensor>, Error>) -> Result<(), String> {
    match outcome {
        Ok(_) => Err("bad input was accepted".to_owned()),
        Err(error) if matches!(error.kind(), ErrorKind::Unimplemented | ErrorKind::Internal) => {
            Err(error.to_string())
        }
        Err(_) => Ok(()),
    }
}
