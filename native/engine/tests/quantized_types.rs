//! Tensors of a quantised type are plain integers, and graphs and files keep the declared type.

use std::path::Path;

use tempfile::TempDir;
use tenon_engine::{
    Attr, Checkpoint, DataType, Engine, Graph, ImportOptions, LoadOptions, ModelSpec, PathFeed,
    Request, Result, RunOptions, Session, SessionOptions, Tensor, Text, VariableSpec,
};

const QUINT8: DataType = DataType(12);

/// A `GraphDef` in text, with a constant, a placeholder, and a variable that `save` writes.
const NODES: &str = r#"
  node { name: "stored" op: "Const" attr { key: "dtype" value { type: DT_QUINT8 } }
    attr { key: "value" value { tensor {
      dtype: DT_QUINT8 tensor_shape { dim { size: 2 } } int_val: [3, 250] } } } }
  node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_QUINT8 } } }
  node { name: "levels" op: "VariableV2" attr { key: "dtype" value { type: DT_QUINT8 } }
    attr { key: "shape" value { shape { dim { size: 2 } } } } }
  node { name: "assign" op: "Assign" input: ["levels", "x"]
    attr { key: "T" value { type: DT_QUINT8 } } }
  node { name: "read" op: "Identity" input: "levels" attr { key: "T" value { type: DT_QUINT8 } } }
  node { name: "floats" op: "Cast" input: "stored"
    attr { key: "SrcT" value { type: DT_QUINT8 } } attr { key: "DstT" value { type: DT_FLOAT } } }
  node { name: "prefix" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }
  node { name: "names" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }
  node { name: "slices" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }
  node { name: "write" op: "SaveV2" input: ["prefix", "names", "slices", "stored"]
    attr { key: "dtypes" value { list { type: DT_QUINT8 } } } }"#;

fn imported(bytes: Vec<u8>) -> Graph {
    let graph = Graph::new();
    graph.import(bytes, &ImportOptions::default()).unwrap();
    graph
}

fn bytes(levels: [u8; 2]) -> Tensor {
    Tensor::new(&[2], &levels).unwrap()
}

/// Runs a node, and gives its outputs.
fn run(session: &Session, node: &str, feeds: &[(&str, Tensor)]) -> Result<Vec<Tensor>> {
    let graph = session.graph();
    let request = Request {
        feeds: feeds.iter().map(|(name, _)| graph.find_output(name)).collect::<Result<_>>()?,
        fetches: graph.find_output(node).into_iter().collect(),
        targets: vec![graph.find(node)?],
        ..Request::default()
    };
    let feeds = Vec::from_iter(feeds.iter().map(|(_, tensor)| tensor.clone()));
    let options = RunOptions { paths: &PathFeed::all(&feeds), ..RunOptions::default() };
    session.run(&session.call(request), &feeds, options)
}

fn stored_types(prefix: &Path) -> Vec<DataType> {
    let weights = Checkpoint::open(prefix).unwrap().weights().unwrap();
    weights.iter().map(|weight| weight.data_type).collect()
}

#[test]
fn levels_are_fed_and_fetched_as_integers() {
    let session = Engine::default().session(&imported(NODES.into()), &SessionOptions::default());
    run(&session, "assign", &[("x", bytes([7, 200]))]).unwrap();
    assert_eq!(run(&session, "read", &[]).unwrap(), [bytes([7, 200])]);
    assert_eq!(run(&session, "floats", &[]).unwrap()[0].data::<f32>(), [3.0, 250.0]);
    assert!(run(&session, "assign", &[("x", Tensor::new(&[2], &[7i8, 1]).unwrap())]).is_err());
}

#[test]
fn an_exported_constant_keeps_its_type() {
    let graph = imported(imported(NODES.into()).export().unwrap());
    let node = graph.node(graph.find("stored").unwrap()).unwrap();
    assert_eq!(node.output_types(), [QUINT8]);
    let value = node.attributes().into_iter().find(|(name, _)| *name == "value");
    let Some((_, Attr::Tensor(literal))) = value else { panic!("a constant has a value") };
    assert_eq!(literal.data_type(), QUINT8);
    assert_eq!(literal.tensor().unwrap(), bytes([3, 250]));
}

#[test]
fn a_checkpoint_keeps_the_type() {
    let folder = TempDir::new().unwrap();
    let prefix = folder.path().join("checkpoint");
    let text = |text: &str| Tensor::new(&[1], &[Text::from(text)]).unwrap();
    let feeds =
        [("prefix", text(prefix.to_str().unwrap())), ("names", text("w")), ("slices", text(""))];
    let session = Engine::default().session(&imported(NODES.into()), &SessionOptions::default());
    run(&session, "write", &feeds).unwrap();
    assert_eq!(stored_types(&prefix), [QUINT8]);
}

#[test]
fn a_saved_model_restores_its_levels() {
    let folder = TempDir::new().unwrap();
    let graph = imported(NODES.into());
    let node = graph.find("levels").unwrap();
    let variables = vec![VariableSpec { node, value: bytes([9, 129]), is_trainable: false }];
    let spec = ModelSpec { tags: vec!["serve".into()], variables, ..ModelSpec::default() };
    graph.save_model(folder.path(), &spec).unwrap();
    assert_eq!(stored_types(&folder.path().join("variables/variables")), [QUINT8]);

    let model = Engine::default().load(folder.path(), &LoadOptions::default()).unwrap();
    assert_eq!(run(&model.session, "read", &[]).unwrap(), [bytes([9, 129])]);
}
