//! Importing graphs into each other, and writing them as models.

use std::fs;

use tempfile::TempDir;
use tenon_engine::{
    Attr, Endpoint, Engine, ErrorKind, Graph, ImportOptions, LoadOptions, ModelSpec, Request,
    RunOptions, SessionOptions, SignatureSpec, Tensor, Text, VariableSpec,
};

/// A `GraphDef` in text. It computes `y = x * scale`, and its node `init` reads the file at `path`
/// into the variable `note`.
const NODES: &str = r#"
  node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
  node { name: "path" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }
  node { name: "scale" op: "VariableV2" attr { key: "dtype" value { type: DT_FLOAT } }
    attr { key: "shape" value { shape {} } } }
  node { name: "y" op: "Mul" input: ["x", "scale", "^x"]
    attr { key: "T" value { type: DT_FLOAT } }
    attr { key: "_class" value { list { s: ["loc:@x", "loc:@scale"] } } } }
  node { name: "read" op: "ReadFile" input: "path" }
  node { name: "note" op: "VariableV2" attr { key: "dtype" value { type: DT_STRING } }
    attr { key: "shape" value { shape {} } } }
  node { name: "init" op: "Assign" input: ["note", "read"]
    attr { key: "T" value { type: DT_STRING } } }"#;

fn imported() -> Graph {
    let graph = Graph::new();
    graph.import(NODES.into(), &ImportOptions::default()).unwrap();
    graph
}

fn output(graph: &Graph, name: &str) -> Endpoint {
    graph.find_output(name).unwrap()
}

fn attribute(graph: &Graph, node: &str, wanted: &str) -> Attr {
    let node = graph.node(graph.find(node).unwrap()).unwrap();
    node.attributes().into_iter().find(|(name, _)| *name == wanted).unwrap().1.clone()
}

#[test]
fn an_import_reads_the_graphs_own_outputs_and_leaves_out_the_rest() {
    let graph = imported();
    let before = graph.len();
    let y = output(&graph, "y");
    let options = ImportOptions {
        prefix: "again".into(),
        input_map: vec![("x:0".into(), y), ("^x".into(), y)],
        outputs: vec!["y".into()],
        shared_name_prefix: "other".into(),
        ..ImportOptions::default()
    };
    graph.import(NODES.into(), &options).unwrap();

    // Only `again/y` and `again/scale` are new. The import's `x` is mapped to the graph's own `y`.
    assert_eq!(graph.len(), before + 2);
    let product = graph.node(graph.find("again/y").unwrap()).unwrap();
    assert_eq!(product.inputs(), [y, output(&graph, "again/scale")]);
    assert_eq!(product.control_inputs(), [y.node]);
    let colocation = Attr::List(vec![Attr::String("loc:@again/scale".into())]);
    assert_eq!(attribute(&graph, "again/y", "_class"), colocation);
    assert_eq!(attribute(&graph, "scale", "shared_name"), Attr::String("".into()));
    assert_eq!(attribute(&graph, "again/scale", "shared_name"), Attr::String("other/scale".into()));
}

#[test]
fn an_input_map_that_does_not_fit_adds_nothing() {
    let graph = imported();
    let before = graph.len();
    let refusal = |name: &str, replacement: &str| {
        let input_map = vec![(name.into(), output(&graph, replacement))];
        let options = ImportOptions { prefix: "again".into(), input_map, ..Default::default() };
        graph.import(NODES.into(), &options).unwrap_err().to_string()
    };
    assert!(refusal("scales", "y").contains("did you mean 'scale'?"));
    assert!(refusal("x", "path").contains("must be float32, but is string"));
    assert_eq!(graph.len(), before);
}

/// Nodes of which one has two outputs.
const UNPACKING: &str = r#"
  node { name: "pair" op: "Placeholder" attr { key: "dtype" value { type: DT_INT32 } } }
  node { name: "split" op: "Unpack" input: "pair"
    attr { key: "T" value { type: DT_INT32 } } attr { key: "num" value { i: 2 } } }"#;

#[test]
fn a_replacement_is_checked_though_nothing_reads_it() {
    let graph = imported();
    graph.import(UNPACKING.into(), &ImportOptions::default()).unwrap();
    let refusal = |name: &str, replacement: &str| {
        let options = ImportOptions {
            prefix: "again".into(),
            input_map: vec![(name.into(), output(&graph, replacement))],
            outputs: vec!["path".into()],
            ..ImportOptions::default()
        };
        let error = graph.import(NODES.into(), &options).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument);
        error.to_string()
    };
    assert!(refusal("x:7", "y").contains("has no output 7"));
    assert!(refusal("y", "split:1").contains("'split:1' of the input 'y' must be float32"));
}

#[test]
fn a_node_is_imported_by_its_name_though_its_first_output_is_replaced() {
    let graph = Graph::new();
    graph.import(UNPACKING.into(), &ImportOptions::default()).unwrap();
    let count_imported = |prefix: &str, wanted: &str| {
        let before = graph.len();
        let options = ImportOptions {
            prefix: prefix.into(),
            input_map: vec![("split:0".into(), output(&graph, "split:1"))],
            outputs: vec![wanted.into()],
            ..ImportOptions::default()
        };
        graph.import(UNPACKING.into(), &options).unwrap();
        graph.len() - before
    };
    assert_eq!(count_imported("node", "split"), 2);
    assert_eq!(count_imported("second", "split:1"), 2);
    assert_eq!(count_imported("first", "split:0"), 0);
}

#[test]
fn anonymous_resources_stay_apart_under_a_shared_name_prefix() {
    let variable = |name: &str| {
        format!(
            r#"node {{ name: "{name}" op: "VarHandleOp"
              attr {{ key: "dtype" value {{ type: DT_FLOAT }} }}
              attr {{ key: "shape" value {{ shape {{}} }} }}
              attr {{ key: "shared_name" value {{ s: "cd2c89b7-88b7-44c8-ad83-06c2a9158347" }} }} }}"#
        )
    };
    let graph = Graph::new();
    let options = ImportOptions { shared_name_prefix: "own".into(), ..ImportOptions::default() };
    graph.import((variable("a") + &variable("b")).into(), &options).unwrap();
    assert_eq!(attribute(&graph, "a", "shared_name"), Attr::String("own/a".into()));
    assert_eq!(attribute(&graph, "b", "shared_name"), Attr::String("own/b".into()));
}

#[test]
fn a_saved_graph_loads_with_its_variables_and_assets() {
    let folder = TempDir::new().unwrap();
    let note = folder.path().join("note.txt");
    fs::write(&note, "hello").unwrap();

    let graph = imported();
    let keyed = |name: &str| (name.to_owned(), output(&graph, name));
    let scale = VariableSpec {
        node: graph.find("scale").unwrap(),
        value: Tensor::scalar(3.0f32),
        is_trainable: true,
    };
    let mut spec = ModelSpec {
        tags: vec!["serve".into()],
        signatures: vec![SignatureSpec {
            name: "scaled".into(),
            inputs: vec![keyed("x")],
            outputs: vec![keyed("y"), keyed("note")],
        }],
        variables: vec![scale],
        init_op: graph.id("init"),
        assets: vec![(output(&graph, "path"), note.clone())],
    };
    let export = folder.path().join("model");
    graph.save_model(&export, &spec).unwrap();
    fs::remove_file(&note).unwrap();

    // Neither a lost asset nor a value of the wrong type harms the model that is there.
    assert!(graph.save_model(&export, &spec).unwrap_err().message().contains("note.txt"));
    spec.variables[0].value = Tensor::scalar(3i32);
    assert!(graph.save_model(&export, &spec).unwrap_err().message().contains("value is int32"));

    let model = Engine::default().load(&export, &LoadOptions::default()).unwrap();
    let outputs = model.call("scaled", &[("x", Tensor::scalar(2.0f32))]).unwrap();
    assert_eq!(outputs["y"].data::<f32>(), [6.0]);
    assert_eq!(outputs["note"].data::<Text>(), [b"hello"]);
    assert_eq!(Vec::from_iter(model.graph.trainable_variables().unwrap()), ["scale"]);
    assert_eq!(Vec::from_iter(model.graph.asset_outputs().unwrap()), ["path:0"]);
}

#[test]
fn the_handle_of_a_queue_is_not_taken_for_strings() {
    let nodes = r#"
      node { name: "queue" op: "FIFOQueue"
        attr { key: "component_types" value { list { type: DT_INT32 } } } }
      node { name: "length" op: "StringLength" input: "queue" }"#;
    let graph = Graph::new();
    graph.import(nodes.into(), &ImportOptions::default()).unwrap();
    let session = Engine::default().session(&graph, &SessionOptions::default());
    for fetch in ["length", "queue"] {
        let request = Request { fetches: vec![output(&graph, fetch)], ..Request::default() };
        let error = session.run(&session.call(request), &[], RunOptions::default()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{error}");
    }
}
