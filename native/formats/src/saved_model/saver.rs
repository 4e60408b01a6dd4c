//! The nodes that save a model's variables to a checkpoint and restore them, as those of
//! TensorFlow 1's `tf.train.Saver` do, and the lists in which a loader finds the variables.

use prost::Message;
use tenon_core::{DType, Result, Shape, Tensor, Text};

use super::TRAINABLE_COLLECTION;
use crate::proto::{
    AttrEntry, AttrValue, BytesList, CollectionDef, CollectionDefEntry, ListValue, MetaGraphDef,
    NodeDef, SaverDef, VariableDef,
};
use crate::{DataType, Literal};

/// `SaverDef.CheckpointFormatVersion.V2`: an index and its shards.
const CHECKPOINT_FORMAT_V2: i32 = 2;

/// The prefix that the saver uses if none is fed.
const DEFAULT_PREFIX: &str = "model";

/// A variable of a model that is written.
pub struct Variable {
    /// The name of its node, which is also its key in the checkpoint.
    pub name: String,
    /// How its node gives access to it.
    pub kind: VariableKind,
    /// The type that its node declares.
    pub data_type: DataType,
    /// The value to store, on the host.
    pub value: Tensor,
    /// Whether fine-tuning should change it, as it should not a moving average or a counter.
    pub is_trainable: bool,
}

/// TensorFlow's two kinds of variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VariableKind {
    /// A `VarHandleOp`, whose output is a handle.
    Resource,
    /// A `Variable` or a `VariableV2`, whose output is a reference to the value.
    Reference,
}

impl Variable {
    fn type_code(&self) -> i32 {
        self.data_type.0
    }
}

/// Adds a saver for the variables to a `MetaGraphDef` and its graph. Returns, for each variable, the
/// output that reads its value from the checkpoint.
pub fn add(meta_graph: &mut MetaGraphDef, variables: &[Variable]) -> Result<Vec<String>> {
    let mut nodes = SaverNodes::new(&mut meta_graph.graph_def.get_or_insert_default().node);
    let file_inputs = nodes.add_file_inputs(variables)?;
    let save = nodes.add_save(&file_inputs, variables);
    let restore = nodes.add_restore(&file_inputs, variables);

    add_collections(meta_graph, variables, &save, &restore);
    meta_graph.saver_def = Some(SaverDef {
        filename_tensor_name: format!("{}:0", file_inputs.prefix),
        save_tensor_name: format!("{}:0", save.saved_prefix),
        restore_op_name: restore.restore_all,
        version: CHECKPOINT_FORMAT_V2,
        ..SaverDef::default()
    });
    Ok(restore.values)
}

/// Lists all the variables, and the trainable ones, where a loader looks for them.
fn add_collections(
    meta_graph: &mut MetaGraphDef,
    variables: &[Variable],
    save: &SaveNames,
    restore: &RestoreNames,
) {
    let mut defs = Vec::new();
    for (index, variable) in variables.iter().enumerate() {
        defs.push(VariableDef {
            variable_name: format!("{}:0", variable.name),
            initializer_name: restore.assignments[index].clone(),
            snapshot_name: format!("{}:0", save.reads[index]),
            is_resource: variable.kind == VariableKind::Resource,
            trainable: variable.is_trainable,
            ..VariableDef::default()
        });
    }
    meta_graph.collection_def.push(collection("variables", &defs));
    defs.retain(|def| def.trainable);
    meta_graph.collection_def.push(collection(TRAINABLE_COLLECTION, &defs));
}

/// The names of the nodes that `SaveV2` and `RestoreV2` both take first.
struct FileInputs {
    /// The placeholder for the checkpoint's prefix.
    prefix: String,
    keys: String,
    slices: String,
}

impl FileInputs {
    fn to_vec(&self) -> Vec<String> {
        vec![self.prefix.clone(), self.keys.clone(), self.slices.clone()]
    }
}

/// The names of the nodes that write the checkpoint.
struct SaveNames {
    /// For each variable, the node that reads it.
    reads: Vec<String>,
    /// Fetching this writes the checkpoint, and gives its prefix.
    saved_prefix: String,
}

/// The names of the nodes that read the checkpoint.
struct RestoreNames {
    /// For each variable, the output that has its stored value.
    values: Vec<String>,
    /// For each variable, the node that gives it its stored value.
    assignments: Vec<String>,
    /// Running this runs all the assignments.
    restore_all: String,
}

/// Appends nodes to a graph, under a scope that it does not use yet.
struct SaverNodes<'a> {
    nodes: &'a mut Vec<NodeDef>,
    scope: String,
}

impl<'a> SaverNodes<'a> {
    fn new(nodes: &'a mut Vec<NodeDef>) -> Self {
        // A graph that was itself loaded from an export has the first scope already.
        let mut scope = ".save/".to_owned();
        let mut attempts = 0;
        while nodes.iter().any(|node| node.name.starts_with(&scope)) {
            attempts += 1;
            scope = format!(".save_{attempts}/");
        }
        Self { nodes, scope }
    }

    /// Adds a node, and returns its name.
    fn add(&mut self, op: &str, input: Vec<String>, attr: Vec<AttrEntry>) -> String {
        let name = format!("{}{op}_{}", self.scope, self.nodes.len());
        let node = NodeDef { name: name.clone(), op: op.into(), input, attr, ..Default::default() };
        self.nodes.push(node);
        name
    }

    fn add_save(&mut self, file_inputs: &FileInputs, variables: &[Variable]) -> SaveNames {
        let reads = Vec::from_iter(variables.iter().map(|variable| self.add_read(variable)));
        let mut inputs = file_inputs.to_vec();
        inputs.extend_from_slice(&reads);
        let save = self.add("SaveV2", inputs, vec![dtypes_attr(variables)]);

        let prefix_after_save = vec![file_inputs.prefix.clone(), format!("^{save}")];
        let string = type_attr("T", DataType::from(DType::String).0);
        let saved_prefix = self.add("Identity", prefix_after_save, vec![string]);
        SaveNames { reads, saved_prefix }
    }

    fn add_restore(&mut self, file_inputs: &FileInputs, variables: &[Variable]) -> RestoreNames {
        let restore = self.add("RestoreV2", file_inputs.to_vec(), vec![dtypes_attr(variables)]);
        let values = Vec::from_iter((0..variables.len()).map(|index| format!("{restore}:{index}")));
        let mut assignments = Vec::new();
        for (variable, value) in variables.iter().zip(&values) {
            assignments.push(self.add_assignment(variable, value.clone()));
        }

        let after_all = assignments.iter().map(|name| format!("^{name}")).collect();
        let restore_all = self.add("NoOp", after_all, Vec::new());
        RestoreNames { values, assignments, restore_all }
    }

    fn add_file_inputs(&mut self, variables: &[Variable]) -> Result<FileInputs> {
        let default_prefix = self.add_constant(Tensor::scalar(Text::from(DEFAULT_PREFIX)));
        let scalar =
            AttrValue { shape: Some(Box::new((&Shape::SCALAR).into())), ..Default::default() };
        let attrs =
            vec![type_attr("dtype", DataType::from(DType::String).0), attr("shape", scalar)];
        let prefix = self.add("PlaceholderWithDefault", vec![default_prefix], attrs);

        let keys = Vec::from_iter(variables.iter().map(|each| Text::from(each.name.as_bytes())));
        let keys = self.add_constant(Tensor::new(&[variables.len()], &keys)?);
        // An empty slice specification stands for the whole tensor.
        let slices = self.add_constant(Tensor::zeros(DType::String, &[variables.len()])?);
        Ok(FileInputs { prefix, keys, slices })
    }

    fn add_constant(&mut self, value: Tensor) -> String {
        let tensor = Literal::from(value).to_proto();
        let dtype = type_attr("dtype", tensor.dtype);
        let value = AttrValue { tensor: Some(tensor.into()), ..AttrValue::default() };
        self.add("Const", Vec::new(), vec![dtype, attr("value", value)])
    }

    fn add_read(&mut self, variable: &Variable) -> String {
        let (op, type_name) = match variable.kind {
            VariableKind::Resource => ("ReadVariableOp", "dtype"),
            VariableKind::Reference => ("Identity", "T"),
        };
        self.add(op, vec![variable.name.clone()], vec![type_attr(type_name, variable.type_code())])
    }

    fn add_assignment(&mut self, variable: &Variable, value: String) -> String {
        let (op, type_name) = match variable.kind {
            VariableKind::Resource => ("AssignVariableOp", "dtype"),
            VariableKind::Reference => ("Assign", "T"),
        };
        let inputs = vec![variable.name.clone(), value];
        self.add(op, inputs, vec![type_attr(type_name, variable.type_code())])
    }
}

fn attr(name: &str, value: AttrValue) -> AttrEntry {
    AttrEntry { key: name.into(), value: Some(value) }
}

fn type_attr(name: &str, code: i32) -> AttrEntry {
    attr(name, AttrValue { r#type: Some(code), ..AttrValue::default() })
}

fn dtypes_attr(variables: &[Variable]) -> AttrEntry {
    let codes = variables.iter().map(Variable::type_code).collect();
    let list = ListValue { r#type: codes, ..ListValue::default() };
    attr("dtypes", AttrValue { list: Some(list.into()), ..AttrValue::default() })
}

fn collection(name: &str, variables: &[VariableDef]) -> CollectionDefEntry {
    let list = BytesList { value: variables.iter().map(Message::encode_to_vec).collect() };
    let def = CollectionDef { bytes_list: Some(list.into()), ..CollectionDef::default() };
    CollectionDefEntry { key: name.into(), value: Some(def) }
}
