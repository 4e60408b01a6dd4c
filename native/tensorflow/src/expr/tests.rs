//! What the builder adds. The tests of Keras and TFLite files run its loops and branches.

use tenon_core::{DType, ErrorKind, Shape, Tensor};

use super::math::{less, relu};
use crate::{ModelBuilder, Weight};

fn vector(length: usize) -> Shape {
    Shape::of_sizes(&[length])
}

#[test]
fn nodes_are_named_by_scope_and_shared() {
    let model = ModelBuilder::default();
    let x = model.input("x:0", DType::F32, vector(2), &[]);
    let values = model.scoped("layer", || Ok([relu(x), relu(x), relu(-x)])).unwrap();
    let names = values.map(|value| value.node_name().unwrap());
    assert_eq!(names, ["layer/Relu", "layer/Relu", "layer/Relu_1"]);
    assert_eq!(x.node_name().unwrap(), "x_0");
}

#[test]
fn the_first_error_is_reported() {
    let model = ModelBuilder::default();
    let x = model.input("x", DType::F32, vector(2), &[]);
    let y = model.input("y", DType::F32, vector(3), &[]);
    let error = model.scoped("sum", || Ok(relu(x + y).shape().dtype())).unwrap_err();
    assert!(error.to_string().contains("sum/AddV2"), "{error}");

    let error = model.scoped("", || Ok(model.op("Rellu", &[x], &[]).dtype())).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unimplemented);
}

#[test]
fn nested_bodies_capture_values_and_variables() {
    let model = ModelBuilder::default();
    let x = model.input("x", DType::F32, vector(2), &[]);
    let value = Tensor::new(&[2], &[1f32, 2.0]).unwrap();
    let state = Weight { name: "state".into(), value, is_trainable: false, quantization: None };
    let state = model.variable(state);

    let last = model.while_loop(
        &[model.int(0), x],
        &[Shape::SCALAR, vector(2)],
        |values| Ok(less(values[0], 3.0)),
        |values| {
            let read = || {
                Ok(vec![model.effect("ReadVariableOp", &[state], &[("dtype", DType::F32.into())])])
            };
            let step = model.if_else(less(values[0], 1.0), read, || Ok(vec![x]))?[0];
            assert_eq!(step.fact().shape, vector(2));
            Ok(vec![values[0] + 1.0, values[1] + step])
        },
    );
    let y = last.unwrap()[1];
    assert_eq!(y.fact().shape, vector(2));
    model.signature("main", &[("x".into(), x)], &[("y".into(), y)]).unwrap();

    let graph_def = model.finish().unwrap().graph_def;
    let ops = Vec::from_iter(graph_def.node.iter().map(|node| node.op.as_str()));
    assert_eq!(ops, ["Placeholder", "VarHandleOp", "Const", "While", "Identity"]);
    assert_eq!(graph_def.library.unwrap().function.len(), 4);
}
