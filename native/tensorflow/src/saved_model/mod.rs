//! A graph with its signatures and its checkpoint: a `SavedModel`, or a `.meta` file.

mod object_graph;
mod startup;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use startup::{StartupRun, init_op};
use tenon_core::{Endpoint, Result, Shape, error};

use crate::file::message::{self, Model};
use crate::file::{self, locate};
use crate::node::split_output_name;
use crate::proto::{MetaGraphDef, SignatureDef, TensorInfo};
use crate::{DataType, DeviceFields, Graph};

/// One of the graphs of a `SavedModel`, and what a session needs to serve it.
#[derive(Debug)]
pub struct SavedModel {
    /// The graph.
    pub graph: Arc<Graph>,
    /// The tags of the graph that was chosen.
    pub tags: Vec<String>,
    /// The signatures, by name.
    pub signatures: Vec<Signature>,
    /// The variables by name, each with an output that reads it.
    pub weights: Vec<SignatureTensor>,
    /// What a new session runs first, in order: it restores the variables, then initialises.
    pub startup: Vec<StartupRun>,
    /// The output to feed a prefix, and the one to fetch, to save; empty if there is no saver.
    pub saver: [String; 2],
    /// Whether later runs may read its files too.
    pub has_assets: bool,
}

/// A way to call a model. Sparse and ragged tensors, which are several outputs each, are left out.
#[derive(Clone, Debug)]
pub struct Signature {
    /// Such as `serving_default`.
    pub name: String,
    /// Such as `tensorflow/serving/predict`.
    pub method: String,
    /// What it takes, by name.
    pub inputs: Vec<SignatureTensor>,
    /// What it gives, by name.
    pub outputs: Vec<SignatureTensor>,
}

/// An input or an output of a [`Signature`], or a weight.
#[derive(Clone, Debug)]
pub struct SignatureTensor {
    /// Its name in the signature, or that of the variable.
    pub name: String,
    /// Where it is in the graph.
    pub endpoint: Endpoint,
    /// Its type.
    pub data_type: DataType,
    /// Its shape, as it is declared.
    pub shape: Shape,
}

impl SavedModel {
    /// Reads the graph that has exactly these tags. If there is only one, none need be given.
    ///
    /// The path is that of the model's file, of its checkpoint, or of a folder that leads to them.
    pub fn read(path: &Path, tags: &[impl AsRef<str>]) -> Result<Self> {
        Self::read_with(path, tags, DeviceFields::default())
    }

    /// As [`Self::read`], with changes to the device fields.
    pub fn read_with(path: &Path, tags: &[impl AsRef<str>], devices: DeviceFields) -> Result<Self> {
        let (path, checkpoint) = locate::model(path)?;
        let (bytes, folder) = (file::read(&path)?, file::folder_of(&path));
        let tags = tags.iter().map(AsRef::as_ref).collect();
        let load = || match message::model(bytes)? {
            Model::Saved(graphs) => {
                let meta_graph = choose(graphs, &tags)?;
                let assets = startup::assets(folder, &meta_graph)?;
                Self::new(meta_graph, devices, checkpoint.or_else(|| variables(folder)), &assets)
            }
            Model::Meta(meta_graph) => {
                let prefix =
                    checkpoint.map_or_else(|| locate::checkpoint_of_meta_graph(&path), Ok)?;
                // It is the only graph there is, and as a rule it has no tags.
                Self::new(*meta_graph, devices, Some(prefix), &[])
            }
        };
        let model = load().map_err(|error| error.context(path.display()))?;
        model.graph.note_source(&path);
        Ok(model)
    }

    fn new(
        mut meta_graph: MetaGraphDef,
        devices: DeviceFields,
        checkpoint: Option<PathBuf>,
        assets: &[(String, PathBuf)],
    ) -> Result<Self> {
        let graph = Graph::new();
        graph.import_proto(meta_graph.graph_def.take().unwrap_or_default(), "", devices)?;
        let mut signatures = Vec::new();
        for entry in &mut meta_graph.signature_def {
            let def = entry.value.get_or_insert_default();
            for default in def.defaults.iter_mut().filter_map(|entry| entry.value.as_mut()) {
                // A view would keep the whole file in memory.
                default.tensor_content = default.tensor_content.to_vec().into();
            }
            if !entry.key.starts_with("__saved_model_") {
                signatures.push(Signature::new(&entry.key, def, &graph));
            }
        }
        signatures.sort_by(|a, b| a.name.cmp(&b.name));
        let tags = tags_of(&meta_graph).into_iter().map(str::to_owned).collect();
        let (weights, node_count) = (weights(&graph), graph.len());
        let startup = startup::runs(&graph, &meta_graph, checkpoint, assets)?;
        let saver = meta_graph.saver_def.clone().unwrap_or_default();
        let saver = [saver.filename_tensor_name, saver.save_tensor_name];
        graph.set_meta_graph(meta_graph, node_count, &startup);
        let has_assets = !assets.is_empty();
        Ok(Self { graph: Arc::new(graph), tags, signatures, weights, startup, saver, has_assets })
    }
}

/// The prefix of a `SavedModel`'s checkpoint. A model without variables has none of its files.
fn variables(folder: &Path) -> Option<PathBuf> {
    let folder = folder.join("variables");
    let mut names = folder.read_dir().ok()?.flatten().map(|entry| entry.file_name());
    let has_any = names.any(|name| name.as_encoded_bytes().starts_with(b"variables"));
    has_any.then(|| folder.join("variables"))
}

/// TensorFlow follows each handle with a node that does nothing but read it.
fn weights(graph: &Graph) -> Vec<SignatureTensor> {
    let (nodes, mut weights) = (graph.nodes(), BTreeMap::new());
    for (id, node) in (0..).zip(&nodes).filter(|(_, node)| node.control_inputs.is_empty()) {
        let variable = match node.op() {
            "ReadVariableOp" => &nodes[node.inputs[0].node as usize],
            "Variable" | "VariableV2" => node,
            _ => continue,
        };
        if matches!(variable.op(), "VarHandleOp" | "Variable" | "VariableV2") {
            weights.entry(variable.name()).or_insert_with(|| SignatureTensor {
                name: variable.name.clone(),
                endpoint: Endpoint { node: id, index: 0 },
                data_type: node.output_types[0],
                shape: variable.attr("shape").unwrap_or(Shape::UNKNOWN),
            });
        }
    }
    weights.into_values().collect()
}

impl Signature {
    fn new(name: &str, def: &SignatureDef, graph: &Graph) -> Self {
        let inputs = def.inputs.iter().map(|entry| (&entry.key, &entry.value));
        let outputs = def.outputs.iter().map(|entry| (&entry.key, &entry.value));
        let (inputs, outputs) = (dense_tensors(inputs, graph), dense_tensors(outputs, graph));
        Self { name: name.to_owned(), method: def.method_name.clone(), inputs, outputs }
    }
}

fn dense_tensors<'a>(
    entries: impl Iterator<Item = (&'a String, &'a Option<TensorInfo>)>,
    graph: &Graph,
) -> Vec<SignatureTensor> {
    let tensor = |(name, info): (&String, &Option<TensorInfo>)| {
        let info = info.as_ref()?;
        let (node, index) = split_output_name(info.name.as_deref()?);
        let endpoint = Endpoint { node: graph.id(node)?, index };
        let data_type = graph.node(endpoint.node).ok()?.output_type(index).ok()?;
        let shape = info.tensor_shape.as_ref().map_or(Shape::UNKNOWN, Shape::from);
        Some(SignatureTensor { name: name.clone(), endpoint, data_type, shape })
    };
    let mut tensors: Vec<_> = entries.filter_map(tensor).collect();
    tensors.sort_by(|a, b| a.name.cmp(&b.name));
    tensors
}

fn tags_of(meta_graph: &MetaGraphDef) -> BTreeSet<&str> {
    meta_graph.meta_info_def.iter().flat_map(|info| &info.tags).map(String::as_str).collect()
}

fn choose(mut graphs: Vec<MetaGraphDef>, tags: &BTreeSet<&str>) -> Result<MetaGraphDef> {
    let offered: Vec<_> = graphs.iter().map(tags_of).collect();
    let chosen = match offered.len() {
        1 if tags.is_empty() => Some(0),
        _ => offered.iter().position(|own| own == tags),
    };
    let missing = || error!(NotFound, "no graph has the tags {tags:?}; there are {offered:?}");
    let chosen = chosen.ok_or_else(missing)?;
    Ok(graphs.swap_remove(chosen))
}
