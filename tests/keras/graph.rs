//! The names, the weights and the attributes in a translated graph, and what its plan fuses.

use tenon_engine::{Attr, DType, Model, Request, RunOptions, Tensor};

use crate::{fixture, load, load_config};

fn attribute(model: &Model, node: &str, name: &str) -> Attr {
    let node = model.graph.node(model.graph.find(node).unwrap()).unwrap();
    node.attributes().into_iter().find(|(own, _)| *own == name).unwrap().1.clone()
}

#[test]
fn each_call_is_a_node_and_shared_weights_are_one_variable() {
    for name in ["keras2_nested.h5", "keras3_nested.keras"] {
        let model = load(&fixture(name)).unwrap();
        // `dense` is called twice, but another layer has the name `dense_1`.
        for node in ["x", "dense", "dense_1", "dense_2", "pair/tower/top", "pair_1/tower_1/top"] {
            model.graph.find(node).unwrap();
        }
        let kernels = model.weights.iter().filter_map(|it| it.name.strip_suffix("/kernel"));
        let wanted = ["dense", "dense_1", "pair/tower/frozen", "pair/tower/top"];
        assert_eq!(Vec::from_iter(kernels), wanted, "{name}");
    }
}

#[test]
fn a_layer_shared_between_models_has_one_kernel() {
    for version in [2, 3] {
        let model = load(&fixture(&format!("keras{version}_shared_between_models.keras"))).unwrap();
        assert_eq!(model.weights.iter().filter(|it| it.name.ends_with("/kernel")).count(), 3);
    }
}

#[test]
fn frozen_layers_and_statistics_are_not_trainable() {
    for name in ["keras2_nested.h5", "keras3_nested.keras"] {
        let trainable = load(&fixture(name)).unwrap().graph.trainable_variables().unwrap();
        let in_tower = trainable.iter().filter_map(|name| name.strip_prefix("pair/tower/"));
        let wanted =
            ["batch_normalization/beta", "batch_normalization/gamma", "top/bias", "top/kernel"];
        assert_eq!(Vec::from_iter(in_tower), wanted, "{name}");
    }
}

#[test]
fn the_lambda_of_old_inception_files_runs_and_any_name_will_do() {
    let json = r#"{"class_name": "Model", "config": {"layers": [
        {"class_name": "InputLayer", "name": "my input", "config": {"batch_input_shape": [1]}},
        {"class_name": "Lambda", "name": "_é (1):0", "config": {"function": ["code", null, null],
         "module": "keras.applications.inception_resnet_v2", "arguments": {"scale": 0.25}},
         "inbound_nodes": [[["my input", 0, 0], ["my input", 0, 0]]]}],
        "input_layers": [["my input", 0, 0]], "output_layers": [["_é (1):0", 0, 0]]}}"#;
    let x = Tensor::new(&[1], &[8f32]).unwrap();
    let outputs =
        load_config("inception", json).unwrap().call("serving_default", &[("my input", x)]);
    assert_eq!(outputs.unwrap()["_é (1):0"].data::<f32>(), [10.0]);
}

#[test]
fn rates_and_momenta_stay_on_their_nodes() {
    let model = load(&fixture("keras3_inactive.keras")).unwrap();
    assert_eq!(attribute(&model, "quarter", "_dropout_rate"), Attr::Float(0.25));
    let model = load(&fixture("keras2_normalization.keras")).unwrap();
    assert_eq!(attribute(&model, "batch", "_momentum"), Attr::Float(0.75));
}

#[test]
fn dropout_that_is_called_for_training_drops() {
    let json = r#"{"class_name": "Model", "config": {"layers": [
        {"class_name": "InputLayer", "name": "x", "config": {"batch_input_shape": [null]}},
        {"class_name": "Dropout", "name": "y", "config": {"rate": 0.75},
         "inbound_nodes": [[["x", 0, 0, {"training": true}]]]}],
        "input_layers": [["x", 0, 0]], "output_layers": [["y", 0, 0]]}}"#;
    let ones = Tensor::new(&[4000], &[1f32; 4000]).unwrap();
    let model = load_config("dropout", json).unwrap();
    let y = &model.call("serving_default", &[("x", ones)]).unwrap()["y"];
    assert!(y.data::<f32>().iter().all(|&it| it == 0.0 || it == 4.0));
    let kept = y.data::<f32>().iter().filter(|&&it| it == 4.0).count();
    assert!((800..1200).contains(&kept), "{kept}");
}

/// The ops of the plan that computes a node from zeros.
fn planned_ops(model: &Model, node: &str) -> String {
    let inputs = &model.signatures[0].inputs;
    let zeros = inputs.iter().map(|input| {
        let sizes = input.shape.dims().unwrap().iter().map(|dim| dim.size().unwrap_or(3));
        let dtype: DType = input.data_type.dtype().unwrap();
        Tensor::zeros(dtype, &Vec::from_iter(sizes)).unwrap()
    });
    let call = model.session.call(Request {
        feeds: inputs.iter().map(|input| input.endpoint).collect(),
        fetches: vec![model.graph.find_output(node).unwrap()],
        ..Request::default()
    });
    let (_, steps) =
        model.session.profile(&call, &Vec::from_iter(zeros), RunOptions::default()).unwrap();
    Vec::from_iter(steps.into_iter().map(|step| step.op)).join(" ")
}

#[test]
fn the_passes_recognise_the_layers() {
    for (file, node, fused) in [
        ("keras3_recurrent.keras", "lstm", "Recurrence"),
        ("keras3_recurrent.keras", "gru", "Recurrence"),
        ("keras3_recurrent.keras", "gru_1", "Recurrence"),
        ("keras3_normalization.keras", "layer_normalization", "LayerNorm"),
        ("keras3_activations.keras", "gelu_function", "Gelu"),
        ("keras3_wrapped.keras", "multi_head_attention", "Attention"),
        ("keras3_attention.keras", "multi_head_attention_1", "Attention"),
        ("keras2_attention.keras", "multi_head_attention_1", "Attention"),
    ] {
        let ops = planned_ops(&load(&fixture(file)).unwrap(), node);
        assert!(ops.contains(fused), "{node} of {file}: {ops}");
    }
}
