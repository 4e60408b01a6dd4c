//! A graph with its signatures, variables and assets, as the message in `saved_model.pb`.

use std::collections::BTreeMap;
use std::mem;
use std::path::Path;

use prost::Message;
use tenon_core::{Result, Shape, Tensor, ensure, error};

use super::folder::write_with_assets;
use super::saver::{self, Variable};
use crate::DataType;
use crate::checkpoint::SavedTensor;
use crate::proto::{
    AssetFileDef, GraphDef, InputsEntry, MetaGraphDef, MetaInfoDef, OutputsEntry, SavedModel,
    SignatureDef, SignatureDefEntry, TensorInfo,
};

/// The only version of the `SavedModel` message that there has been.
const SCHEMA_VERSION: i64 = 1;

/// The method by which TensorFlow Serving calls a signature with any tensors.
const PREDICT_METHOD: &str = "tensorflow/serving/predict";

/// The pseudo-signature whose one output names the init op.
const INIT_SIGNATURE: &str = "__saved_model_init_op";

/// A model to write. All names are those of its graph's nodes and outputs.
pub struct Export<'a> {
    /// The graph. A saver's nodes are added to it.
    pub graph_def: GraphDef,
    /// The tags that a loader asks for, such as `serve`.
    pub tags: Vec<String>,
    /// The ways to call it.
    pub signatures: Vec<NamedSignature>,
    /// The variables that loading restores.
    pub variables: Vec<Variable>,
    /// The node that loading runs after that, usually to fill lookup tables.
    pub init_op: Option<String>,
    /// The files that go with it.
    pub assets: Vec<ExportedAsset<'a>>,
}

/// A signature of an [`Export`].
pub struct NamedSignature {
    /// Such as `serving_default`.
    pub name: String,
    /// The outputs that a call feeds.
    pub inputs: Vec<SignatureOutput>,
    /// The outputs that a call fetches.
    pub outputs: Vec<SignatureOutput>,
}

/// An output of the graph that a signature feeds or fetches.
pub struct SignatureOutput {
    /// What callers know it by.
    pub key: String,
    /// Its name in the graph, such as `dense/BiasAdd:0`.
    pub name: String,
    /// Its type.
    pub data_type: DataType,
    /// What is known of its shape.
    pub shape: Shape,
}

/// A file that is copied into a model.
pub struct ExportedAsset<'a> {
    /// The output that a loader feeds the copy's path.
    pub output: String,
    /// Where the file is. The copy has the same name.
    pub file: &'a Path,
}

impl Export<'_> {
    /// Writes the model to a folder. A model that is there is replaced whole or not at all.
    pub fn write(mut self, folder: &Path) -> Result<()> {
        let assets = mem::take(&mut self.assets);
        let keys = Vec::from_iter(self.variables.iter().map(|variable| variable.name.clone()));
        let data_types = Vec::from_iter(self.variables.iter().map(|variable| variable.data_type));
        let (mut meta_graph, values) = self.into_meta_graph()?;
        let asset_files = add_assets(&mut meta_graph, assets)?;

        let model = SavedModel {
            saved_model_schema_version: SCHEMA_VERSION,
            meta_graphs: vec![meta_graph],
        };
        let mut saved = Vec::new();
        for ((key, data_type), (_, value)) in keys.iter().zip(data_types).zip(&values) {
            saved.push(SavedTensor { data_type, ..SavedTensor::whole(key, value) });
        }
        write_with_assets(folder, &model.encode_to_vec(), &saved, &asset_files)
    }

    /// The model without its assets, and the value of each variable. A value comes with the name of
    /// the output by which the saver reads it from a checkpoint.
    pub(crate) fn into_meta_graph(self) -> Result<(MetaGraphDef, Vec<(String, Tensor)>)> {
        let mut meta_graph = MetaGraphDef {
            meta_info_def: Some(MetaInfoDef { tags: self.tags, ..MetaInfoDef::default() }),
            graph_def: Some(self.graph_def),
            signature_def: self.signatures.into_iter().map(NamedSignature::into_proto).collect(),
            ..MetaGraphDef::default()
        };
        meta_graph.signature_def.extend(self.init_op.map(init_signature));
        if self.variables.is_empty() {
            return Ok((meta_graph, Vec::new()));
        }
        let restored = saver::add(&mut meta_graph, &self.variables)?;
        let values = self.variables.into_iter().map(|variable| variable.value);
        Ok((meta_graph, restored.into_iter().zip(values).collect()))
    }
}

impl NamedSignature {
    fn into_proto(self) -> SignatureDefEntry {
        let mut def = SignatureDef { method_name: PREDICT_METHOD.into(), ..Default::default() };
        for input in self.inputs {
            def.inputs.push(InputsEntry { value: Some(input.to_proto()), key: input.key });
        }
        for output in self.outputs {
            def.outputs.push(OutputsEntry { value: Some(output.to_proto()), key: output.key });
        }
        SignatureDefEntry { key: self.name, value: Some(def) }
    }
}

impl SignatureOutput {
    fn to_proto(&self) -> TensorInfo {
        TensorInfo {
            dtype: self.data_type.0,
            tensor_shape: Some((&self.shape).into()),
            ..named(self.name.clone())
        }
    }
}

fn init_signature(init_op: String) -> SignatureDefEntry {
    let output = OutputsEntry { key: INIT_SIGNATURE.into(), value: Some(named(init_op)) };
    let def = SignatureDef { outputs: vec![output], ..SignatureDef::default() };
    SignatureDefEntry { key: INIT_SIGNATURE.into(), value: Some(def) }
}

/// Lists the assets in the `MetaGraphDef`, and returns the files to copy by their names.
fn add_assets<'a>(
    meta_graph: &mut MetaGraphDef,
    assets: Vec<ExportedAsset<'a>>,
) -> Result<BTreeMap<&'a str, &'a Path>> {
    let mut files = BTreeMap::new();
    for ExportedAsset { output, file } in assets {
        let shown = file.display();
        let name = file.file_name().and_then(|name| name.to_str());
        let name = name.ok_or_else(|| error!(InvalidArgument, "the asset {shown} has no name"))?;
        let first = *files.entry(name).or_insert(file);
        ensure!(first == file, "the assets {} and {shown} have the same name", first.display());

        let listed = AssetFileDef { tensor_info: Some(named(output)), filename: name.into() };
        meta_graph.asset_file_def.push(listed);
    }
    Ok(files)
}

fn named(name: String) -> TensorInfo {
    TensorInfo { name: Some(name), ..TensorInfo::default() }
}
