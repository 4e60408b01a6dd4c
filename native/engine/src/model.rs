//! A model that was loaded from its files, and is ready to be called.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use tenon_core::{Device, Request, Result, Tensor, ensure, error, stack};
use tenon_formats::model_files::ForeignFile;
use tenon_formats::suggestion;
use tenon_runtime::{Machine, RunOptions};
use tenon_tensorflow::{SavedModel, Signature, SignatureTensor};

use crate::graph::Graph;
use crate::options::LoadOptions;
use crate::session::{Session, with_stack};
use crate::translation::{self, ModelFormat};

/// A graph, the ways to call it, and a session that holds its weights.
pub struct Model {
    /// The kind of file that it came from.
    pub format: ModelFormat,
    /// The graph.
    pub graph: Graph,
    /// A session in which the variables are restored and the tables are filled.
    pub session: Session,
    /// The signatures, in the order of their names.
    pub signatures: Vec<Signature>,
    /// The variables by name, each with an output that reads it.
    pub weights: Vec<SignatureTensor>,
    /// The names of two outputs by which a run saves a checkpoint: the one that is fed its path
    /// prefix, and the one that is fetched. Both are empty if the model has no saver.
    pub saver: [String; 2],
    /// Whether later runs may read the model's files.
    pub has_assets: bool,
    /// The version that was chosen from a folder of numbered ones.
    pub version: Option<u64>,
}

impl Model {
    pub(crate) fn load(machine: &Arc<Machine>, path: &Path, options: &LoadOptions) -> Result<Self> {
        // `SavedModel::load` calls this itself, since it starts over if the files turn out to be
        // incomplete or are replaced while the variables are restored.
        let start = |saved: &SavedModel| start_session(machine, saved, options);
        let translate = |file: ForeignFile| translation::translate(file, options);
        let load = || SavedModel::load(path, &options.tags, options.devices, &translate, start);
        let (saved, session) = with_stack(stack::deep_bytes(), options.interrupts, load)?;
        Ok(Self {
            format: ModelFormat::of(&saved),
            graph: Graph { nodes: saved.graph },
            session,
            signatures: saved.signatures,
            weights: saved.weights,
            saver: saved.saver,
            has_assets: saved.has_assets,
            version: saved.version,
        })
    }

    /// Runs a signature on inputs by name, and returns all its outputs by name.
    pub fn call(
        &self,
        signature: &str,
        inputs: &[(&str, Tensor)],
    ) -> Result<BTreeMap<String, Tensor>> {
        let signature = find("signature", signature, &self.signatures, |known| &known.name)?;
        let mut request = Request::default();
        let mut feeds = Vec::new();
        for (name, tensor) in inputs {
            let input = find("input", name, &signature.inputs, |known| &known.name)?;
            request.feeds.push(input.endpoint);
            feeds.push(tensor.clone());
        }
        request.fetches = signature.outputs.iter().map(|output| output.endpoint).collect();

        let call = self.session.call(request);
        let blame = |error| signature.blame(error, call.request(), &self.graph.nodes);
        let results = self.session.run(&call, &feeds, RunOptions::default()).map_err(blame)?;
        let names = signature.outputs.iter().map(|output| output.name.clone());
        Ok(names.zip(results).collect())
    }
}

/// Opens a model's session, and makes the runs that restore and initialise it.
fn start_session(
    machine: &Arc<Machine>,
    saved: &SavedModel,
    options: &LoadOptions,
) -> Result<Session> {
    // Ignoring them would give the results of other weights than were asked for.
    let uses_weights = options.weights.is_none() || ModelFormat::of(saved) == ModelFormat::Keras;
    ensure!(uses_weights, "only a Keras model can be given a separate file of weights");

    let graph = Graph { nodes: saved.graph.clone() };
    let mut session = Session::open(machine, &graph, &options.session);
    let interrupts = match options.startup_timeout {
        Some(timeout) => options.interrupts.with_timeout(timeout),
        None => options.interrupts,
    };
    for startup in &saved.startup {
        let run_options = RunOptions {
            // Loading touches no GPU. The first run there uploads the weights that it reads.
            device: Some(Device::Cpu),
            paths: &startup.paths,
            interrupts,
            ..RunOptions::default()
        };
        session.run(&session.call(startup.request.clone()), &startup.feeds, run_options)?;
    }
    session.finish_loading(saved.signatures.clone(), options.forgoes_reset);
    Ok(session)
}

/// The item that has a name. `kind` says in an error what the items are.
fn find<'a, T>(kind: &str, name: &str, items: &'a [T], name_of: fn(&T) -> &str) -> Result<&'a T> {
    items.iter().find(|item| name_of(item) == name).ok_or_else(|| {
        let hint = suggestion(name, items.iter().map(name_of));
        error!(InvalidArgument, "there is no {kind} '{name}'{hint}")
    })
}
