//! Importing, exporting and lowering graphs, well-formed and not.

use std::fs;
use std::path::{Path, PathBuf};

use prost::Message;
use tenon_core::{DType, Dim, ErrorKind, Frontend, Op, Request, Result, Shape};
use tenon_formats::proto::{GraphDef, NodeDef};

use crate::{Attr, Graph, SavedModel, attr};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/models").join(name)
}

/// A node whose tensors are float32.
fn node(name: &str, op: &str, inputs: &[&str]) -> NodeDef {
    let type_attr = if op == "Placeholder" { "dtype" } else { "T" };
    NodeDef {
        name: name.into(),
        op: op.into(),
        input: inputs.iter().map(|&input| input.into()).collect(),
        attr: attr::encode(&vec![(type_attr.into(), Attr::Type(DType::F32.into()))]),
        ..NodeDef::default()
    }
}

/// A serialized `GraphDef` with a placeholder `x` and then these nodes.
fn graph_def(nodes: impl IntoIterator<Item = NodeDef>) -> Vec<u8> {
    let node = [node("x", "Placeholder", &[])].into_iter().chain(nodes).collect();
    GraphDef { node, ..GraphDef::default() }.encode_to_vec()
}

fn import(bytes: Vec<u8>) -> Result<Graph> {
    let graph = Graph::new();
    graph.import(bytes, "").map(|()| graph)
}

/// Lowers a request for one fetch, with feeds of rank 2.
fn lower(graph: &Graph, feeds: &[&str], fetch: &str) -> Result<tenon_core::Graph> {
    let request = Request {
        feeds: feeds.iter().map(|name| graph.find_output(name)).collect::<Result<_>>()?,
        fetches: vec![graph.find_output(fetch)?],
        ..Request::default()
    };
    graph.lower(&request, &vec![2; feeds.len()])
}

/// How many unary ops a lowered graph has. In these tests, that is how many `Neg` nodes were
/// needed.
fn count_unary(graph: &tenon_core::Graph) -> usize {
    graph.nodes().iter().filter(|node| matches!(node.op, Op::Unary(_))).count()
}

#[test]
fn a_truncated_graph_is_refused_or_has_whole_nodes() {
    let bytes = graph_def([node("y", "Neg", &["x"]), node("z", "Neg", &["y"])]);
    let mut accepted = Vec::new();
    for length in 0..bytes.len() {
        match import(bytes[..length].to_vec()) {
            Ok(graph) => accepted.push(graph.len()),
            Err(error) => assert!(error.message().contains("truncated"), "{error}"),
        }
    }
    // The format has no end mark, so a cut between two nodes leaves a valid graph.
    assert_eq!(accepted, [0, 1, 2]);
}

#[test]
fn a_truncated_or_missing_file_is_refused_by_name() {
    type Read = fn(&Path) -> Result<()>;
    let read_graph: Read = |path| Graph::new().import_file(path, "");
    let read_model: Read = |path| SavedModel::read(path.parent().unwrap(), &["serve"]).map(drop);
    for (name, read) in [("cnn.pb", read_graph), ("classic/saved_model.pb", read_model)] {
        let bytes = fs::read(fixture(name)).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(fixture(name).file_name().unwrap());
        assert_eq!(read(&path).unwrap_err().kind(), ErrorKind::NotFound);
        for length in [0, 1, 2, 10, bytes.len() / 2, bytes.len() - 1] {
            fs::write(&path, &bytes[..length]).unwrap();
            let error = read(&path).unwrap_err().to_string();
            assert!(
                error.contains(path.to_str().unwrap()) && error.contains("truncated"),
                "{error}"
            );
        }
        read(&fixture(name)).unwrap();
    }
}

#[test]
fn a_wrong_tag_lists_the_right_ones() {
    let error = SavedModel::read(&fixture("classic"), &["train"]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert!(error.message().contains("\"train\"") && error.message().contains("\"serve\""));
}

#[test]
fn an_unknown_name_suggests_the_nearest() {
    let graph = import(graph_def([node("logits", "Neg", &["x"]), node("loss", "Neg", &["x"])]));
    let graph = graph.unwrap();
    let error = graph.find_output("logist:0").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NotFound);
    assert_eq!(error.message(), "the graph has no node named 'logist'; did you mean 'logits'?");
    assert!(!graph.find("unrelated").unwrap_err().message().contains("did you mean"));
    assert_eq!(graph.find_output("logits:1").unwrap_err().kind(), ErrorKind::OutOfRange);

    let dangling = graph_def([node("first", "Neg", &["x"]), node("y", "Neg", &["frist"])]);
    assert_eq!(
        import(dangling).unwrap_err().to_string(),
        "node 'y' (Neg): its input 'frist' does not exist; did you mean 'first'?"
    );
}

#[test]
fn a_missing_feed_is_named() {
    let graph = import(graph_def([node("y", "Neg", &["x"])])).unwrap();
    let error = lower(&graph, &[], "y").unwrap_err().to_string();
    assert!(error.starts_with("node 'x' (Placeholder): this placeholder must be fed"), "{error}");
}

#[test]
fn an_export_from_jax_gets_advice() {
    let no_types = ["Tin", "Tout"].map(|name| (name.to_owned(), Attr::List(Vec::new())));
    let attr = attr::encode(&no_types.to_vec());
    let module = NodeDef { attr, ..node("module", "XlaCallModule", &[]) };
    let graph = import(graph_def([module, node("y", "Neg", &["x", "^module"])])).unwrap();
    let error = lower(&graph, &["x"], "y").unwrap_err().to_string();
    assert!(error.contains(".keras") && error.contains("TFLiteConverter"), "{error}");
}

/// A graph with two kinds of unsupported op: `RiscAbs`, which Tenon lacks, and custom ops,
/// which TensorFlow lacks too.
fn partly_supported() -> Graph {
    let nodes = [
        node("a", "CustomOp", &["x"]),
        node("b", "Neg", &["a"]),
        node("c", "RiscAbs", &["b"]),
        node("d", "Neg", &["c"]),
        node("aside", "OtherCustomOp", &["x"]),
        node("plain", "Neg", &["x"]),
    ];
    import(graph_def(nodes)).unwrap()
}

#[test]
fn all_the_unsupported_ops_of_a_run_are_listed() {
    let error = lower(&partly_supported(), &["x"], "d").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unimplemented);
    assert!(error.message().ends_with(": CustomOp (node 'a'), RiscAbs (node 'c')"));
}

#[test]
fn unsupported_nodes_block_only_the_runs_that_need_them() {
    let graph = partly_supported();
    for (feed, fetch) in [("x", "plain"), ("a", "b"), ("c", "d")] {
        assert_eq!(count_unary(&lower(&graph, &[feed], fetch).unwrap()), 1);
    }
}

#[test]
fn a_cycle_is_refused_unless_it_is_a_loop() {
    let cycle = |op, inputs| import(graph_def([node("a", "Neg", inputs), node("b", op, &["a"])]));
    for inputs in [&["a"][..], &["b"], &["x", "^b"]] {
        assert_eq!(cycle("Neg", inputs).unwrap_err().message(), "it is part of a cycle");
    }
    assert_eq!(cycle("NextIteration", &["b"]).unwrap().len(), 3);
}

#[test]
fn a_long_chain_needs_no_deep_stack() {
    const LENGTH: usize = 200_000;
    let name = |i: usize| if i == 0 { "x".to_owned() } else { format!("n{i}") };
    // The last node comes first, so that a walk in the file's order goes all the way down.
    let chain = (1..=LENGTH).rev().map(|i| node(&name(i), "Neg", &[&name(i - 1)]));
    let graph = import(graph_def(chain)).unwrap();
    assert_eq!(count_unary(&lower(&graph, &["x"], &name(LENGTH)).unwrap()), LENGTH);
    let last = graph.find_output(&name(LENGTH)).unwrap();
    assert_eq!(graph.output_shape(last).unwrap(), Shape::UNKNOWN);
}

#[test]
fn a_prefix_lets_a_graph_be_imported_twice() {
    let graph = Graph::new();
    let bytes = graph_def([node("y", "Neg", &["x"])]);
    graph.import(bytes.clone(), "left").unwrap();
    graph.import(bytes.clone(), "right/").unwrap();
    assert!(graph.import(bytes, "left").unwrap_err().message().contains("'left/x' already"));
    assert_eq!(graph.len(), 4);
    assert_eq!(count_unary(&lower(&graph, &["right/x"], "right/y").unwrap()), 1);
    assert!(lower(&graph, &["left/x"], "right/y").unwrap_err().to_string().contains("'right/x'"));
}

#[test]
fn shapes_are_inferred_through_calls() {
    let graph = SavedModel::read(&fixture("transformer"), &["serve"]).unwrap().graph;
    let shape = graph.output_shape(graph.find_output("StatefulPartitionedCall").unwrap()).unwrap();
    assert_eq!(shape, Shape::from(vec![Dim::UNKNOWN, Dim::UNKNOWN, 12.into()]));
}

#[test]
fn an_export_keeps_what_was_imported() {
    let model = fs::read(fixture("transformer/saved_model.pb")).unwrap();
    let mut model = tenon_formats::proto::SavedModel::decode(&model[..]).unwrap();
    let with_functions = model.meta_graphs.remove(0).graph_def.unwrap().encode_to_vec();
    // The order of functions and of a map's entries, and a tensor's encoding, mean nothing.
    let respell = |node: &mut NodeDef| node.attr = attr::encode(&attr::decode(node.attr.clone()));
    let decode = |bytes: &[u8]| {
        let mut graph = GraphDef::decode(bytes).unwrap();
        graph.node.iter_mut().for_each(respell);
        let functions = &mut graph.library.get_or_insert_default().function;
        functions.sort_by_key(|function| function.signature.clone().unwrap().name);
        for function in functions {
            function.ret.sort_by_key(|ret| ret.key.clone());
            function.node_def.iter_mut().for_each(respell);
        }
        graph
    };
    for original in [fs::read(fixture("cnn.pb")).unwrap(), with_functions] {
        let exported = import(original.clone()).unwrap().export();
        assert!(decode(&exported) == decode(&original));
        assert!(import(exported.clone()).unwrap().export() == exported);
    }
}
