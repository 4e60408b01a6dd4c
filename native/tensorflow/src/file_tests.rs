//! Tests of reading graphs and models from files: protobuf's text format, files of other formats,
//! and the paths of assets.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use prost::Message;
use tempfile::TempDir;
use tenon_core::{ErrorKind, Result, Tensor};
use tenon_formats::file::message;
use tenon_formats::proto::{self, AssetFileDef, MetaGraphDef};

use crate::{Attr, Graph, SavedModel};

const NO_TAGS: &[&str] = &[];

/// A graph in protobuf's text format, with all the syntax that hand-written files have. Its nodes
/// are out of order. It has no `versions`, so it counts as written by the oldest TensorFlow.
const TEXT: &str = r#"# né
node { name: 'y' op: "Add" input: ["x", "c"]; device: "/job:ps/task:3/gpu:7"
  attr { key: "T" value { type: 1 } }
  attr: [{ key: "later" value < s: "\303\251\x41\u6728\n" '"' > }, { key: "_output_shapes"
    value { list { shape { dim { size: 0x63 } } } } }] }
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
  attr { key: "shape" value { shape {} } } }
node { name: "c" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
  attr { key: "value" value { tensor {
    dtype: DT_FLOAT, tensor_shape { dim { size: 4 } } float_val: [-inf, 1e-1f] float_val: 2 } } } }
node { name: "custom" op: "NewerThanTenon" input: "y" attr { key: "n" value { i: -010 } } }
"#;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures").join(name)
}

fn import(bytes: impl Into<Vec<u8>>) -> Result<Graph> {
    let graph = Graph::new();
    graph.import(bytes, "").map(|()| graph)
}

#[test]
fn an_old_graph_in_text_keeps_its_meaning_and_all_that_is_not_understood() {
    let graph = import(import(TEXT).unwrap().export()).unwrap();
    let attr = |node, name| {
        let node = graph.node(graph.find(node).unwrap()).unwrap();
        crate::attr::find(&node.attrs, name).unwrap().clone()
    };
    // A tensor that lists too few values repeats the last one.
    let repeated = Tensor::new(&[4], &[f32::NEG_INFINITY, 0.1, 2.0, 2.0]).unwrap();
    assert_eq!(attr("c", "value"), repeated.into());
    assert_eq!(attr("y", "later"), Attr::String("éA木\n\"".into()));
    // The text has `-010`, which is octal.
    assert_eq!(attr("custom", "n"), Attr::Int(-8));
    // In so old a graph, a placeholder's empty shape means an unknown rank. The `_output_shapes`
    // attribute of `y` is ignored, so the rank of `y` is unknown too.
    assert_eq!(graph.output_shape(graph.find_output("y").unwrap()).unwrap().rank(), None);
}

#[test]
fn text_may_be_saved_by_any_editor() {
    let marked = format!("\u{feff}{}", TEXT.replace('\n', "\r\n"));
    let utf16 = |bytes: fn(u16) -> [u8; 2]| marked.encode_utf16().flat_map(bytes).collect();
    let plain = import(TEXT).unwrap().export();
    for saved in [marked.clone().into_bytes(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        assert_eq!(import(saved).unwrap().export(), plain);
    }
}

#[test]
fn a_model_in_text_is_the_model_in_binary() {
    let read = |bytes| {
        let message::Model::Saved(mut graphs) = message::model(bytes).unwrap() else {
            panic!("it is a SavedModel");
        };
        let mut graph_def = graphs.remove(0).graph_def.unwrap();
        // These two fields are protobuf maps that an export does not sort, and the two files may
        // have their entries in different orders.
        for function in &mut graph_def.library.as_mut().unwrap().function {
            function.arg_attr.clear();
            function.control_ret.sort_by_key(|entry| entry.key.clone());
        }
        import(graph_def.encode_to_vec()).unwrap().export()
    };
    let packed = File::open(fixture("files/vocabulary.pbtxt.gz")).unwrap();
    let mut text = Vec::new();
    GzDecoder::new(packed).read_to_end(&mut text).unwrap();
    assert!(read(text) == read(fs::read(fixture("files/vocabulary/saved_model.pb")).unwrap()));
}

#[test]
fn a_mistake_in_text_is_given_with_its_line() {
    let deep = "node { attr { value {".to_owned() + &" func { attr { value {".repeat(100_000);
    for (text, complaint) in [
        ("node {\n inputs: 'x' }", "line 2: NodeDef has no 'inputs'; did you mean 'input'?"),
        ("node {\n\n name: x }", "line 3: expected a value of string, not 'x'"),
        ("node { name: 'x }\n}", "line 1: a string lacks its closing quote"),
        ("node { name {} }", "line 1: expected a value of string"),
        (
            "versions { producer: 2147483648 }",
            "line 1: expected a value of int32, not '2147483648'",
        ),
        ("node {} }", "line 1: expected a name or a value, not '}'"),
        ("node { attr { value { type: DT_FLAOT", "did you mean 'DT_FLOAT'?"),
        ("item { id: 1 }", "GraphDef has no 'item'"),
        (&deep, "nested over 100 deep"),
    ] {
        let error = import(text).unwrap_err();
        assert!(error.message().contains(complaint), "{error}");
    }

    // Text that ends anywhere inside the first node is refused.
    let first_bracket = TEXT.find('{').unwrap();
    let end_of_node = TEXT.find("\nnode { name: \"x\"").unwrap();
    for length in first_bracket..end_of_node {
        assert!(import(&TEXT.as_bytes()[..length]).is_err());
    }
}

#[test]
fn another_format_is_named_with_the_way_on() {
    let folder = TempDir::new().unwrap();
    let [saved, frozen, meta] =
        ["models/classic/saved_model.pb", "models/cnn.pb", "files/training/model.ckpt-1.meta"]
            .map(|name| fs::read(fixture(name)).unwrap());
    let as_model = |bytes: &[u8]| {
        fs::write(folder.path().join("saved_model.pb"), bytes).unwrap();
        SavedModel::read(folder.path(), NO_TAGS).unwrap_err().to_string()
    };
    // Each case has the first bytes of a file, and words of the error: the format's name, and what
    // the user can do about it.
    for (bytes, words) in [
        (&b"\x89HDF\r\n\x1a\n"[..], [".h5", "SavedModel.load"]),
        (b"PK\x03\x04 and 26 bytes of a header metadata.json", [".keras", "SavedModel.load"]),
        (b"\x1c\0\0\0TFL3", [".tflite", "SavedModel.load"]),
        (b"\x08\x07\x12\x07pytorch", [".onnx", "onnx2tf"]),
        (b"version https://git-lfs.github.com/spec/v1\n", ["LFS", "git lfs pull"]),
        (b"\x1f\x8b\x08", [".tar.gz", "unpack"]),
        (b"\n\n<!DOCTYPE html>", ["web page", "raw file"]),
    ] {
        for error in [as_model(bytes), import(bytes).unwrap_err().to_string()] {
            assert!(words.iter().all(|word| error.contains(word)), "{error}");
        }
    }
    assert!(as_model(&frozen).contains("a GraphDef, not a SavedModel"));
    assert!(as_model(TEXT.as_bytes()).contains("Graph.importGraphDef"));
    assert!(import(saved).unwrap_err().message().contains("a SavedModel, not a GraphDef"));
    assert!(import(meta).unwrap_err().message().contains("a MetaGraphDef, not a GraphDef"));
}

#[test]
fn an_asset_cannot_lie_outside_its_model() {
    let folder = TempDir::new().unwrap();
    for filename in ["../../secret".into(), folder.path().join("secret").display().to_string()] {
        let meta_graph = MetaGraphDef {
            graph_def: Some(message::graph_def(TEXT.into()).unwrap()),
            asset_file_def: vec![AssetFileDef { filename, tensor_info: None }],
            ..MetaGraphDef::default()
        };
        let model =
            proto::SavedModel { saved_model_schema_version: 1, meta_graphs: vec![meta_graph] };
        fs::write(folder.path().join("saved_model.pb"), model.encode_to_vec()).unwrap();
        let error = SavedModel::read(folder.path(), NO_TAGS).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::PermissionDenied);
    }
}
