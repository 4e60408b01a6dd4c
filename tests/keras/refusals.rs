//! Files that cannot be loaded, each of which must say why.

use std::fs;

use crate::{assert_refused, fixture, load, load_config, load_with_weights, scratch};

/// The config of a `Sequential` with an input of three axes, and then these layers.
fn sequential(layers: &[&str]) -> String {
    let input =
        r#"{"class_name": "InputLayer", "config": {"name": "x", "batch_shape": [1, 2, 3]}}"#;
    let layers = [&[input], layers].concat().join(", ");
    format!(r#"{{"class_name": "Sequential", "config": {{"layers": [{layers}]}}}}"#)
}

#[test]
fn all_unknown_arguments_and_values_are_listed() {
    let json = sequential(&[
        r#"{"class_name": "Flatten", "config": {"name": "a", "order": "F"}}"#,
        r#"{"class_name": "MaxPooling1D", "config": {"name": "b", "pool_size": 2, "padding": "wrap"}}"#,
        r#"{"class_name": "Dense", "config": {"name": "c", "units": 1, "dtype": "int4_from_float32"}}"#,
        r#"{"class_name": "RNN", "config": {"name": "d", "cell":
            {"class_name": "LSTMCell", "config": {"units": 1, "peephole": true}}}}"#,
        r#"{"class_name": "Add", "module": "mine", "config": {"name": "e"}}"#,
    ]);
    let words = [
        "'a': Flatten: the argument 'order' is not known",
        r#"'b': MaxPooling1D: padding="wrap" is not supported"#,
        "only int8 is supported, not int4",
        "'d': LSTMCell: the argument 'peephole' is not known",
        "'e': the class Add is custom",
    ];
    assert_refused(load_config("unknown", &json), &words);
}

#[test]
fn bad_connections_are_refused() {
    let model = |inbound: &str| {
        format!(
            r#"{{"class_name": "Model", "config": {{"layers": [
            {{"class_name": "InputLayer", "name": "x", "config": {{"batch_input_shape": [1]}}}},
            {{"class_name": "ReLU", "name": "y", "config": {{}}, "inbound_nodes": [[{inbound}]]}}],
            "input_layers": [["x", 0, 0]], "output_layers": [["y", 0, 0]]}}}}"#
        )
    };
    load_config("connections", &model(r#"["x", 0, 0]"#)).unwrap();
    for (inbound, words) in [
        (r#"["y", 0, 0]"#, "in a cycle"),
        (r#"["z", 0, 0]"#, "a layer 'z', which it lacks"),
        (r#"["x", 0, 1]"#, "'x' has no output 1"),
        (r#"["x", 0, 0, {"gain": 2}]"#, "the argument 'gain' of its call is not known"),
    ] {
        assert_refused(load_config("connections", &model(inbound)), &[words]);
    }
}

#[test]
fn deep_nesting_is_refused_and_a_long_chain_loads() {
    let layer = r#"{"class_name": "ReLU", "config": {}}"#;
    let nest = |depth| (0..depth).fold(layer.to_owned(), |inner, _| sequential(&[&inner]));
    load_config("depth", &nest(30)).unwrap();
    assert_refused(load_config("depth", &nest(1000)), &["nested too deeply"]);
    load_config("depth", &sequential(&[layer; 3000])).unwrap();
}

#[test]
fn a_file_of_weights_is_no_model() {
    for name in ["separate/keras2_lists.h5", "separate/keras3_tree.weights.h5"] {
        assert_refused(load(&fixture(name)), &["only a model's weights", "JSON config"]);
    }
    assert_refused(load(&fixture("refused/empty.h5")), &["holds no Keras model"]);
}

#[test]
fn bad_weights_name_their_fault() {
    for (name, words) in [
        ("absurd", "claims the shape [536870912, 1]"),
        ("cycle", "in a cycle"),
        ("deep", "tenon.limit.nesting"),
        ("empty", "has 1 weights, but the file holds 0"),
        ("external_link", "external link"),
        ("external_storage", "external storage"),
        ("repeated_text", "more text than it can hold"),
        ("virtual", "virtual data"),
        ("wrong_shape", "has the shape [?, 1], but [1, 2] in the file"),
    ] {
        let weights = fixture(&format!("refused/{name}.h5"));
        assert_refused(load_with_weights(&fixture("refused/dense.json"), &weights), &[words]);
    }
}

#[test]
fn a_zip_that_claims_an_absurd_size_is_refused() {
    /// The start of an entry's record at the end of a zip, and the place of its size in that.
    const RECORD_MAGIC: &[u8] = b"PK\x01\x02";
    const SIZE_OFFSET: usize = 24;
    let mut bytes = fs::read(fixture("keras3_dicts.keras")).unwrap();
    let record = bytes.windows(RECORD_MAGIC.len()).rposition(|it| it == RECORD_MAGIC).unwrap();
    bytes[record + SIZE_OFFSET..][..4].copy_from_slice(&3_000_000_000u32.to_le_bytes());

    let path = scratch("absurd").join("model.keras");
    fs::write(&path, bytes).unwrap();
    assert_refused(load(&path), &["claims 3000000000 bytes"]);
}

#[test]
fn configs_that_expand_exponentially_are_refused() {
    let wrap =
        |inner| format!(r#"{{"class_name": "Bidirectional", "config": {{"layer": {inner}}}}}"#);
    let cell = r#"{"class_name": "GRU", "config": {"units": 1}}"#.to_owned();
    let wrapped = (0..40).fold(cell, |inner, _| wrap(inner));
    assert_refused(load_config("expansion", &sequential(&[&wrapped])), &["nested too deeply"]);

    // Each model calls the one inside it twice.
    let call_twice = |inner: String| {
        format!(
            r#""class_name": "Model", "config": {{"layers": [
            {{"class_name": "InputLayer", "name": "x", "config": {{"batch_input_shape": [1]}}}},
            {{{inner}, "name": "y", "inbound_nodes": [[["x", 0, 0]], [["y", 0, 0]]]}}],
            "input_layers": [["x", 0, 0]], "output_layers": [["y", 1, 0]]}}"#
        )
    };
    let layer = r#""class_name": "ReLU", "config": {}"#.to_owned();
    let model = (0..30).fold(layer, |inner, _| call_twice(inner));
    assert_refused(load_config("expansion", &format!("{{{model}}}")), &["tenon.limit.nodes"]);
}
