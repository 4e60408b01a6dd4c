//! Ops and preprocessing layers whose refusals or results no answers of Keras can show.

use tenon_engine::{Model, Request, Result, RunOptions, Tensor};

use crate::{assert_refused, load_config};

/// The input of [`model`], as an argument of Keras 3.
const X: &str = r#"{"class_name": "__keras_tensor__", "config": {"keras_history": ["x", 0, 0]}}"#;

/// Loads a model of one layer, whose input is a matrix. `fields` describe the layer.
fn model(test: &str, version: &str, dtype: &str, fields: &str) -> Result<Model> {
    let json = format!(
        r#"{{"class_name": "Functional", "keras_version": "{version}", "config": {{"layers": [
        {{"class_name": "InputLayer", "name": "x",
          "config": {{"batch_shape": [1, 2], "dtype": "{dtype}"}}}},
        {{"name": "y", {fields}}}],
        "input_layers": [["x", 0, 0]], "output_layers": [["y", 0, 0]]}}}}"#
    );
    load_config(test, &json)
}

/// An op of Keras 3, called with these arguments after the input.
fn operation(test: &str, class: &str, config: &str, more: &str) -> Result<Model> {
    let fields = format!(
        r#""module": "keras.src.ops.numpy", "class_name": "{class}", "config": {{{config}}},
        "inbound_nodes": [{{"args": [{X}{more}], "kwargs": {{}}}}]"#
    );
    model(test, "3.16.0", "float32", &fields)
}

/// A layer of Keras 2, called with these keywords.
fn layer(test: &str, dtype: &str, class: &str, config: &str, keywords: &str) -> Result<Model> {
    let fields = format!(
        r#""class_name": "{class}", "config": {{{config}}},
        "inbound_nodes": [["x", 0, 0, {{{keywords}}}]]"#
    );
    model(test, "2.15.0", dtype, &fields)
}

fn run(model: &Model, input: Tensor) -> Result<Tensor> {
    let signature = &model.signatures[0];
    let feeds = vec![signature.inputs[0].endpoint];
    let fetches = vec![signature.outputs[0].endpoint];
    let call = model.session.call(Request { feeds, fetches, ..Request::default() });
    Ok(model.session.run(&call, &[input], RunOptions::default())?.remove(0))
}

#[test]
fn unknown_ops_and_arguments_of_keras3_are_named() {
    for (class, config, more, words) in [
        ("SVD", "", "", "the op SVD"),
        ("Sum", r#""where": true"#, "", "the argument 'where' is not known"),
        ("Exp", r#""dtype": "int8""#, "", r#"dtype="int8" is not supported"#),
        ("Exp", "", ", 1", "too many arguments"),
        ("Add", "", "", "lacks the argument 'x2'"),
        ("Pad", r#""pad_width": 1, "mode": "wrap""#, "", r#"mode="wrap" is not supported"#),
        ("Norm", r#""ord": "nuc""#, "", r#"ord="nuc" is not supported"#),
        ("GetItem", "", ", [[0, 1]]", "an index must be a single integer"),
    ] {
        assert_refused(operation("unknown_ops", class, config, more), &[words]);
    }
}

#[test]
fn absurd_arguments_are_refused() {
    for (class, config, words) in [
        ("Split", r#""indices_or_sections": 2000000000"#, "2000000000 parts"),
        ("Unstack", r#""num": 2000000000"#, "2000000000 parts"),
        ("Diff", r#""n": 2000000000"#, "order is too high"),
        ("Sum", r#""axis": 9223372036854775807"#, "axis=9223372036854775807"),
        ("Swapaxes", r#""axis1": 0, "axis2": 7"#, "axis 7"),
        ("MaxPool", r#""pool_size": 2"#, "3 to 5 axes"),
    ] {
        assert_refused(operation("absurd_ops", class, config, ""), &[words]);
    }
}

#[test]
fn the_op_layers_of_keras2_reach_no_file() {
    let load = |class, config, keywords| layer("op_layers", "string", class, config, keywords);
    for (class, config, keywords, words) in [
        ("TFOpLambda", r#""function": "io.read_file""#, "", "tf.io.read_file is not supported"),
        ("TFOpLambda", r#""function": "raw_ops.ReadFile""#, "", "tf.raw_ops.ReadFile"),
        ("TFOpLambda", r#""function": "identity""#, r#""deep": 1"#, "the argument 'deep'"),
        ("TensorFlowOpLayer", r#""node_def": {"op": "ReadFile"}"#, "", r#"the op "ReadFile""#),
        ("TensorFlowOpLayer", r#""node_def": {"op": "WriteFile"}"#, "", r#"the op "WriteFile""#),
        ("InstanceProperty", r#""attr_name": "row_splits""#, "", "row_splits"),
    ] {
        assert_refused(load(class, config, keywords), &[words]);
    }
}

#[test]
fn a_comparison_of_keras2_needs_its_second_operand() {
    let config = r#""function": "__operators__.eq""#;
    let load = |keywords| layer("comparison", "int64", "TFOpLambda", config, keywords);
    assert_refused(load(""), &["lacks the argument 'other'"]);

    let input = Tensor::new(&[1, 2], &[3i64, 4]).unwrap();
    assert_eq!(run(&load(r#""other": 4"#).unwrap(), input).unwrap().bytes(), [0, 1]);
}

#[test]
fn preprocessing_that_cannot_run_says_why() {
    // This file exists, and has lines that would do as tokens.
    let path =
        format!(r#""vocabulary": {:?}"#, concat!(env!("CARGO_MANIFEST_DIR"), "/rustfmt.toml"));
    let custom = r#""standardize": {"class_name": "function", "config": "clean"}"#;
    for (class, config, words) in [
        ("StringLookup", path.as_str(), "the path of a file"),
        ("StringLookup", "", "lacks its vocabulary"),
        ("StringLookup", r#""vocabulary": ["a", "a"]"#, "a token twice"),
        ("StringLookup", r#""vocabulary": [1]"#, "not of string"),
        ("StringLookup", r#""num_oov_indices": 99999999999"#, "num_oov_indices=99999999999"),
        ("TextVectorization", custom, r#"standardize is the custom function "clean""#),
        ("TextVectorization", r#""ngrams": 2000000000"#, "ngrams=2000000000"),
        ("TextVectorization", r#""ragged": true"#, "ragged=true"),
        ("Discretization", r#""num_bins": 3"#, "never adapted"),
        ("RandomFlip", r#""always": true"#, "the argument 'always' is not known"),
    ] {
        assert_refused(layer("preprocessing", "string", class, config, ""), &[words]);
    }
    let augmenting = layer("preprocessing", "float32", "RandomFlip", "", r#""training": true"#);
    assert_refused(augmenting, &["training=True"]);
}

#[test]
fn an_unknown_token_fails_the_run_if_there_is_no_index_for_it() {
    let config = r#""vocabulary": [5, 7], "num_oov_indices": 0, "mask_token": 0"#;
    let model = layer("no_oov", "int64", "IntegerLookup", config, "").unwrap();
    let look_up = |tokens: [i64; 2]| run(&model, Tensor::new(&[1, 2], &tokens).unwrap());
    assert_eq!(look_up([7, 0]).unwrap().data::<i64>(), [2, 0]);
    assert!(look_up([7, 6]).unwrap_err().message().contains("not in the vocabulary"));
}

#[test]
fn random_functions_draw_anew_in_each_run() {
    let fields = r#""class_name": "TFOpLambda", "config": {"function": "random.FUNCTION"},
        "inbound_nodes": [["_CONSTANT_VALUE", -1, [1000], {KEYWORDS}]]"#;
    for (function, keywords) in
        [("normal", r#""mean": 5.0, "stddev": 0.5"#), ("uniform", r#""minval": 4, "maxval": 6"#)]
    {
        let fields = fields.replace("FUNCTION", function).replace("KEYWORDS", keywords);
        let model = model("random", "2.15.0", "int64", &fields).unwrap();
        let draw = || run(&model, Tensor::new(&[1, 2], &[0i64, 0]).unwrap()).unwrap();
        let mean = draw().data::<f32>().iter().sum::<f32>() / 1000.0;
        assert!((mean - 5.0).abs() < 0.2, "the mean of {function} is {mean}");
        assert!(draw() != draw());
    }
}
