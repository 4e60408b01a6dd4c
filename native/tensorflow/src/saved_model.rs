//! The `SavedModel` format: a folder with a graph, its signatures and a checkpoint.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenon_core::{Endpoint, Request, Result, Shape, Tensor, Text, error};

use crate::node::split_output_name;
use crate::proto::{self, AssetFileDef, CollectionDef, MetaGraphDef, SignatureDef, TensorInfo};
use crate::{DataType, DeviceFields, Graph, file};

/// The pseudo-signature whose one output names the init op.
const INIT_SIGNATURE: &str = "__saved_model_init_op";
/// Where older models name it, in order of preference.
const INIT_COLLECTIONS: [&str; 2] = ["saved_model_main_op", "legacy_init_op"];
const ASSETS_COLLECTION: &str = "saved_model_assets";

/// One of the graphs of a `SavedModel`, and what a session needs to serve it.
#[derive(Debug)]
pub struct SavedModel {
    /// The graph.
    pub graph: Arc<Graph>,
    /// The tags of the graph that was chosen.
    pub tags: Vec<String>,
    /// The signatures, by name.
    pub signatures: Vec<Signature>,
    /// What a new session runs first, in order: it restores the variables, then initialises.
    pub startup: Vec<StartupRun>,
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

/// An input or an output of a [`Signature`].
#[derive(Clone, Debug)]
pub struct SignatureTensor {
    /// Its name in the signature.
    pub name: String,
    /// Where it is in the graph.
    pub endpoint: Endpoint,
    /// Its type.
    pub data_type: DataType,
    /// Its shape, as the signature declares it.
    pub shape: Shape,
}

/// A run that is made for its effects.
#[derive(Clone, Debug)]
pub struct StartupRun {
    /// What to run.
    pub request: Request,
    /// A tensor for each of the request's feeds.
    pub feeds: Vec<Tensor>,
}

impl SavedModel {
    /// Reads the graph that has exactly these tags. If there is only one, none need be given.
    pub fn read(folder: &Path, tags: &[impl AsRef<str>]) -> Result<Self> {
        Self::read_with(folder, tags, DeviceFields::default())
    }

    /// As [`Self::read`], with changes to the device fields.
    pub fn read_with(
        folder: &Path,
        tags: &[impl AsRef<str>],
        devices: DeviceFields,
    ) -> Result<Self> {
        let path = folder.join("saved_model.pb");
        let bytes = file::read(&path)?;
        let tags = tags.iter().map(AsRef::as_ref).collect();
        let model = file::decode(bytes, "SavedModel")
            .and_then(|model| Self::new(folder, choose(model, &tags)?, devices));
        model.map_err(|error| error.context(path.display()))
    }

    fn new(folder: &Path, mut meta_graph: MetaGraphDef, devices: DeviceFields) -> Result<Self> {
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
        let startup = startup(folder, &meta_graph, &graph)?;
        graph.note_source(&folder.join("saved_model.pb"));
        graph.set_meta_graph(meta_graph);
        Ok(Self { graph: Arc::new(graph), tags, signatures, startup })
    }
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

fn choose(model: proto::SavedModel, tags: &BTreeSet<&str>) -> Result<MetaGraphDef> {
    let mut graphs = model.meta_graphs;
    let offered: Vec<_> = graphs.iter().map(tags_of).collect();
    let chosen = match offered.len() {
        0 => return Err(error!(InvalidArgument, "it has no graph, so it may be truncated")),
        1 if tags.is_empty() => Some(0),
        _ => offered.iter().position(|own| own == tags),
    };
    let missing = || error!(NotFound, "no graph has the tags {tags:?}; there are {offered:?}");
    let chosen = chosen.ok_or_else(missing)?;
    Ok(graphs.swap_remove(chosen))
}

fn startup(folder: &Path, meta_graph: &MetaGraphDef, graph: &Graph) -> Result<Vec<StartupRun>> {
    let run = |target: &str, paths: &[(String, PathBuf)]| {
        let feeds = paths.iter().map(|(name, _)| graph.find_output(name)).collect::<Result<_>>()?;
        let targets = vec![graph.find(split_output_name(target).0)?];
        let text = |path: &Path| Tensor::scalar(Text::from(path.as_os_str().as_encoded_bytes()));
        Ok(StartupRun {
            request: Request { feeds, fetches: Vec::new(), targets },
            feeds: paths.iter().map(|(_, path)| text(path)).collect(),
        })
    };
    let mut runs = Vec::new();
    let assets = assets(folder, meta_graph)?;
    let variables = folder.join("variables");
    // A model without variables has an empty folder or none. If it holds anything, a missing index
    // is an error to report now.
    let has_checkpoint = variables.read_dir().is_ok_and(|mut files| files.next().is_some());
    if let Some(saver) = meta_graph.saver_def.as_ref().filter(|_| has_checkpoint) {
        let prefix = (saver.filename_tensor_name.clone(), variables.join("variables"));
        runs.push(run(&saver.restore_op_name, &[&assets[..], &[prefix]].concat()));
    }
    runs.extend(init_op(meta_graph).map(|init| run(init, &assets)));
    runs.into_iter().collect()
}

fn collection<'a>(meta_graph: &'a MetaGraphDef, key: &str) -> Option<&'a CollectionDef> {
    meta_graph.collection_def.iter().find(|entry| entry.key == key)?.value.as_ref()
}

fn init_op(meta_graph: &MetaGraphDef) -> Option<&str> {
    match meta_graph.signature_def.iter().find(|entry| entry.key == INIT_SIGNATURE) {
        Some(entry) => entry.value.as_ref()?.outputs.first()?.value.as_ref()?.name.as_deref(),
        None => {
            let nodes = INIT_COLLECTIONS.iter().find_map(|key| collection(meta_graph, key))?;
            nodes.node_list.as_ref()?.value.first().map(String::as_str)
        }
    }
}

/// The outputs that stand for the paths of asset files, each with the path where it is now.
fn assets(folder: &Path, meta_graph: &MetaGraphDef) -> Result<Vec<(String, PathBuf)>> {
    let mut assets = meta_graph.asset_file_def.clone();
    let packed = collection(meta_graph, ASSETS_COLLECTION).and_then(|all| all.any_list.as_ref());
    if let Some(packed) = packed.filter(|_| assets.is_empty()) {
        let unpack = |any: &proto::Any| file::decode(any.value.clone(), "AssetFileDef");
        assets = packed.value.iter().map(unpack).collect::<Result<_>>()?;
    }
    let locate = |asset: AssetFileDef| {
        Some((asset.tensor_info?.name?, folder.join("assets").join(asset.filename)))
    };
    Ok(assets.into_iter().filter_map(locate).collect())
}
