//! Writing a graph as a `SavedModel`, and what a loaded one says of its variables and assets.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tenon_core::{DType, Endpoint, Result, Shape, Tensor, ensure, refuse, stack};
use tenon_formats::saved_model::{
    self, Export, ExportedAsset, NamedSignature, SignatureOutput, Variable, VariableKind,
};
use tenon_formats::{DataType, meta_graph};
use tenon_tensorflow::Attr;

use crate::graph::Graph;

/// What makes a graph a model; see [`Graph::save_model`].
#[derive(Clone, Debug, Default)]
pub struct ModelSpec {
    /// The tags that a loader asks for, such as `serve`.
    pub tags: Vec<String>,
    /// The ways to call it.
    pub signatures: Vec<SignatureSpec>,
    /// The variables that loading restores.
    pub variables: Vec<VariableSpec>,
    /// The node that loading runs after that, usually to fill lookup tables.
    pub init_op: Option<u32>,
    /// Files to copy into the model. Each comes with a string output of the graph, which loading
    /// feeds with the path of the copy.
    pub assets: Vec<(Endpoint, PathBuf)>,
}

/// A signature of a [`ModelSpec`]. Its types and shapes are those that the graph infers.
#[derive(Clone, Debug, Default)]
pub struct SignatureSpec {
    /// Such as `serving_default`.
    pub name: String,
    /// The outputs that a call feeds, by key.
    pub inputs: Vec<(String, Endpoint)>,
    /// The outputs that a call fetches, by key.
    pub outputs: Vec<(String, Endpoint)>,
}

/// A variable of a [`ModelSpec`].
#[derive(Clone, Debug)]
pub struct VariableSpec {
    /// Its `VarHandleOp`, `Variable` or `VariableV2`, whose name is its key in the checkpoint.
    pub node: u32,
    /// The value to store, on the host.
    pub value: Tensor,
    /// Whether fine-tuning should change it, as it should not a moving average or a counter.
    pub is_trainable: bool,
}

impl Graph {
    /// Writes the graph to a folder as a `SavedModel`, which every version of TensorFlow loads. A
    /// model that is there is replaced whole or not at all.
    ///
    /// The file gets a saver for the variables. If the graph is a loaded model's, it also gets
    /// those of that model's assets that the init op needs. This graph does not change.
    pub fn save_model(&self, folder: &Path, spec: &ModelSpec) -> Result<()> {
        stack::deep(|| self.describe(spec, &self.assets_to_copy(spec)?)?.write(folder))
    }

    /// The names of the variables that a loaded model marks as trainable; none for other graphs.
    pub fn trainable_variables(&self) -> Result<BTreeSet<String>> {
        stack::deep(|| match self.nodes.to_meta_graph() {
            Some(meta_graph) => saved_model::trainable_variables(&meta_graph),
            None => Ok(BTreeSet::new()),
        })
    }

    /// The names of the outputs that stand for the paths of a loaded model's assets.
    pub fn asset_outputs(&self) -> Result<BTreeSet<String>> {
        stack::deep(|| meta_graph::asset_outputs(&self.nodes.to_meta_graph().unwrap_or_default()))
    }

    /// The listed assets, and any others of a loaded model that the init op needs.
    fn assets_to_copy(&self, spec: &ModelSpec) -> Result<Vec<(Endpoint, PathBuf)>> {
        let mut assets = spec.assets.clone();
        if let Some(init_op) = spec.init_op {
            self.node(init_op)?;
            let is_listed = |output| spec.assets.iter().any(|(listed, _)| *listed == output);
            let needed = self.nodes.assets_needed_by(init_op)?;
            assets.extend(needed.into_iter().filter(|&(output, _)| !is_listed(output)));
        }
        Ok(assets)
    }

    /// Checks a model's parts against the graph, and replaces their ids by names.
    fn describe<'a>(
        &self,
        spec: &ModelSpec,
        files: &'a [(Endpoint, PathBuf)],
    ) -> Result<Export<'a>> {
        let mut signatures = Vec::new();
        for signature in &spec.signatures {
            signatures.push(NamedSignature {
                name: signature.name.clone(),
                inputs: self.describe_outputs(&signature.inputs)?,
                outputs: self.describe_outputs(&signature.outputs)?,
            });
        }

        let mut variables = Vec::new();
        for variable in &spec.variables {
            variables.push(self.describe_variable(variable)?);
        }

        let mut assets = Vec::new();
        for (output, file) in files {
            let name = self.output_name(*output)?;
            let data_type = self.node(output.node)?.output_type(output.index)?;
            let is_string = data_type == DataType::from(DType::String);
            ensure!(is_string, "'{name}' is {data_type}, so it cannot be fed an asset's path");
            assets.push(ExportedAsset { output: name, file });
        }

        let init_op = match spec.init_op {
            Some(id) => Some(self.node(id)?.name().to_owned()),
            None => None,
        };
        let graph_def = self.nodes.to_graph_def();
        Ok(Export { graph_def, tags: spec.tags.clone(), signatures, variables, init_op, assets })
    }

    fn describe_outputs(&self, outputs: &[(String, Endpoint)]) -> Result<Vec<SignatureOutput>> {
        let mut described = Vec::new();
        for (key, output) in outputs {
            described.push(SignatureOutput {
                key: key.clone(),
                name: self.output_name(*output)?,
                data_type: self.node(output.node)?.output_type(output.index)?,
                shape: self.output_shape(*output)?,
            });
        }
        Ok(described)
    }

    /// Refuses a value that loading could not restore into the variable.
    fn describe_variable(&self, variable: &VariableSpec) -> Result<Variable> {
        let node = self.node(variable.node)?;
        let name = node.name();
        let kind = match node.op() {
            "VarHandleOp" => VariableKind::Resource,
            "Variable" | "VariableV2" => VariableKind::Reference,
            other => refuse!("'{name}' is a {other}, not a variable"),
        };

        let given_type = variable.value.dtype();
        let mut data_type = DataType::from(given_type);
        let given_shape = Shape::of_sizes(variable.value.shape());
        for (attr_name, attr) in node.attributes() {
            match (attr_name, attr) {
                ("dtype", Attr::Type(declared)) => {
                    data_type = declared.dereferenced();
                    let fits = data_type.is_stored_as(given_type);
                    ensure!(fits, "variable '{name}' is {declared}, but its value is {given_type}");
                }
                // The old `Variable` op declares a scalar for any shape.
                ("shape", Attr::Shape(declared))
                    if node.op() != "Variable" && !declared.admits(variable.value.shape()) =>
                {
                    refuse!(
                        "variable '{name}' has the shape {declared}, but its value {given_shape}"
                    )
                }
                _ => {}
            }
        }

        let value = variable.value.clone();
        Ok(Variable {
            name: name.to_owned(),
            kind,
            data_type,
            value,
            is_trainable: variable.is_trainable,
        })
    }

    fn output_name(&self, output: Endpoint) -> Result<String> {
        Ok(format!("{}:{}", self.node(output.node)?.name(), output.index))
    }
}
