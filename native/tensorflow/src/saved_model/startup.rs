//! What a model's new session runs first: it restores the variables, and then initialises.

use std::path::Path;

use tenon_core::{PathFeed, PathKind, Request, Result, Tensor, Text, error};
use tenon_formats::meta_graph::{self, Asset};
use tenon_formats::model_files::Variables;
use tenon_formats::proto::{MetaGraphDef, SaverDef};

use super::object_graph;
use crate::Graph;
use crate::node::{needed_ids, split_output_name};

/// A run that is made for its effects.
#[derive(Clone, Debug, Default)]
pub struct StartupRun {
    /// What to run.
    pub request: Request,
    /// A tensor for each of the request's feeds.
    pub feeds: Vec<Tensor>,
    /// Those feeds that are the paths of the checkpoint and the assets, which file ops may use.
    pub paths: Vec<PathFeed>,
}

impl StartupRun {
    /// A run of these targets, in which each asset's path is fed.
    fn new(graph: &Graph, targets: Vec<u32>, assets: &[Asset]) -> Result<Self> {
        let mut run = Self::default();
        run.request.targets = targets;
        for asset in assets {
            run.feed_path(graph, &asset.tensor_name, &asset.path)?;
        }
        Ok(run)
    }

    fn feed_path(&mut self, graph: &Graph, output: &str, path: &Path) -> Result<()> {
        self.paths.push(PathFeed { position: self.feeds.len(), kind: PathKind::Declared });
        self.feed(graph, output, Tensor::scalar(Text::from(path.as_os_str().as_encoded_bytes())))
    }

    fn feed(&mut self, graph: &Graph, output: &str, value: Tensor) -> Result<()> {
        self.request.feeds.push(graph.find_output(output)?);
        self.feeds.push(value);
        Ok(())
    }
}

/// The run that restores the variables, and the run of the init op, as far as the model has them.
pub fn runs(
    graph: &Graph,
    meta_graph: &MetaGraphDef,
    variables: Variables,
    assets: &[Asset],
) -> Result<Vec<StartupRun>> {
    let mut runs = Vec::new();
    match (variables, &meta_graph.saver_def) {
        (Variables::Absent, _) if has_state_to_restore(graph, meta_graph, assets)? => {
            return Err(error!(
                NotFound,
                "it has variables to restore, but variables/variables.index is missing; copy the \
                 model's whole folder"
            ));
        }
        (Variables::Checkpoint(prefix), Some(saver)) => {
            runs.push(restore_from_checkpoint(graph, meta_graph, saver, &prefix, assets)?);
        }
        (Variables::Translated(values), Some(saver)) => {
            let restore_op = graph.find(node_name(&saver.restore_op_name))?;
            let mut restore = StartupRun::new(graph, vec![restore_op], assets)?;
            for (output, value) in values {
                restore.feed(graph, &output, value)?;
            }
            runs.push(restore);
        }
        _ => {}
    }
    if let Some(init_op) = meta_graph::init_op(meta_graph) {
        runs.push(StartupRun::new(graph, vec![graph.find(node_name(init_op))?], assets)?);
    }
    Ok(runs)
}

fn restore_from_checkpoint(
    graph: &Graph,
    meta_graph: &MetaGraphDef,
    saver: &SaverDef,
    prefix: &Path,
    assets: &[Asset],
) -> Result<StartupRun> {
    let restore_op = graph.find(node_name(&saver.restore_op_name))?;
    let prefix_feed = graph.find_output(&saver.filename_tensor_name)?;
    let mut targets = vec![restore_op];
    // The saver of a Keras 3 model leaves variables out, so nodes are added that restore those.
    targets.extend(object_graph::add_restores(graph, meta_graph, restore_op, prefix_feed, prefix)?);

    let mut restore = StartupRun::new(graph, targets, assets)?;
    restore.feed_path(graph, &saver.filename_tensor_name, prefix)?;
    Ok(restore)
}

/// Whether the model needs a checkpoint. One without variables or mutable tables may have a saver
/// all the same.
fn has_state_to_restore(
    graph: &Graph,
    meta_graph: &MetaGraphDef,
    assets: &[Asset],
) -> Result<bool> {
    let Some(saver) = &meta_graph.saver_def else { return Ok(false) };
    let Some(restore_op) = graph.id(node_name(&saver.restore_op_name)) else { return Ok(false) };

    let nodes = graph.nodes();
    let holds_state = |&id: &u32| {
        let node = &nodes[id as usize];
        node.is_variable() || node.op.starts_with("Mutable")
    };
    if needed_ids(&nodes, &[], &[], &[restore_op]).iter().any(holds_state) {
        return Ok(true);
    }

    // The saver may leave variables out. Those in which TensorFlow 2 keeps the paths of assets do
    // not count, since the init op sets them.
    let mut variables = object_graph::captured_variables(graph, meta_graph)?;
    let asset_nodes = assets.iter().filter_map(|asset| graph.id(node_name(&asset.tensor_name)));
    let asset_nodes = Vec::from_iter(asset_nodes);
    for node in nodes.iter().filter(|node| node.op() == "AssignVariableOp") {
        if let [handle, value] = node.inputs()
            && asset_nodes.contains(&value.node)
        {
            variables.remove(&handle.node);
        }
    }
    Ok(!variables.is_empty())
}

/// The node's name without any `:0` after it, since a file may name a node by one of its outputs.
fn node_name(name: &str) -> &str {
    split_output_name(name).0
}
