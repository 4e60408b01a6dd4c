//! Ops that run one at a time, and feeds that their owner goes on writing.

use tenon_engine::{
    Attr, DType, DataType, Eager, EagerOp, EagerValue, Engine, ErrorKind, InputSpec, Result,
    RunOptions, SessionOptions, Shape, Tensor, WritableMemory,
};

fn context(memory_limit: Option<u64>) -> Eager {
    Engine::default().eager(&SessionOptions { memory_limit, ..SessionOptions::default() })
}

fn try_run(
    eager: &Eager,
    op: &str,
    inputs: &[&EagerValue],
    attrs: &[(&str, Attr)],
) -> Result<Vec<EagerValue>> {
    let op = EagerOp {
        inputs: inputs.iter().map(|&input| InputSpec::Single(input.clone())).collect(),
        attrs: attrs.iter().map(|(name, attr)| (name.to_string(), attr.clone())).collect(),
        ..EagerOp::new(op)
    };
    eager.run(&op, RunOptions::default())
}

fn run(eager: &Eager, op: &str, inputs: &[&EagerValue], attrs: &[(&str, Attr)]) -> EagerValue {
    try_run(eager, op, inputs, attrs).unwrap().remove(0)
}

fn floats(elements: &[f32]) -> EagerValue {
    Tensor::new(&[elements.len()], elements).unwrap().into()
}

fn int(element: i32) -> EagerValue {
    Tensor::scalar(element).into()
}

fn elements(value: &EagerValue) -> &[f32] {
    value.tensor().unwrap().data()
}

fn float_type(name: &str) -> (&str, Attr) {
    (name, DType::F32.into())
}

fn variable(eager: &Eager, shared_name: &str, value: &EagerValue) -> EagerValue {
    let attrs = [
        float_type("dtype"),
        ("shape", Shape::UNKNOWN.into()),
        ("shared_name", shared_name.into()),
    ];
    let handle = run(eager, "VarHandleOp", &[], &attrs);
    try_run(eager, "AssignVariableOp", &[&handle, value], &[]).unwrap();
    handle
}

fn read(eager: &Eager, handle: &EagerValue) -> Result<EagerValue> {
    Ok(try_run(eager, "ReadVariableOp", &[handle], &[float_type("dtype")])?.remove(0))
}

fn draw(eager: &Eager, seed: i64) -> Vec<f32> {
    let shape = Tensor::new(&[1], &[4]).unwrap().into();
    let attrs = [float_type("dtype"), ("seed", seed.into())];
    elements(&run(eager, "RandomUniform", &[&shape], &attrs)).to_vec()
}

#[test]
fn one_plan_serves_any_shapes_and_parameters() {
    let eager = context(None);
    let x: EagerValue = Tensor::new(&[2, 2], &[1f32, 2.0, 3.0, 4.0]).unwrap().into();

    assert_eq!(elements(&run(&eager, "Sum", &[&x, &int(0)], &[])), [4.0, 6.0]);
    assert_eq!(elements(&run(&eager, "Sum", &[&x, &int(1)], &[])), [3.0, 7.0]);
    assert_eq!(elements(&run(&eager, "Sum", &[&floats(&[5.0, 6.0]), &int(0)], &[])), [11.0]);
    let error = try_run(&eager, "Sum", &[&x, &int(2)], &[]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidArgument);
}

#[test]
fn variables_are_distinct_unless_they_share_a_name() {
    let eager = context(None);
    let first = variable(&eager, "", &floats(&[1.0]));
    let _second = variable(&eager, "", &floats(&[2.0]));
    let named = variable(&eager, "v", &floats(&[3.0]));
    drop(variable(&eager, "v", &floats(&[4.0])));

    assert_eq!(first.data_type(), DataType::RESOURCE);
    let same_handle = run(&eager, "Identity", &[&first], &[]);
    assert_eq!(elements(&read(&eager, &same_handle).unwrap()), [1.0]);
    assert_eq!(elements(&read(&eager, &named).unwrap()), [4.0]);
    assert!(read(&context(None), &first).unwrap_err().message().contains("another eager"));

    try_run(&eager, "DestroyResourceOp", &[&named], &[]).unwrap();
    assert_eq!(read(&eager, &named).unwrap_err().kind(), ErrorKind::FailedPrecondition);
}

#[test]
fn a_variable_is_freed_with_its_handle() {
    // The session could hold only a few of these variables.
    let eager = context(Some(8 << 20));
    let megabyte = floats(&vec![1.0; 1 << 18]);
    for _ in 0..40 {
        let handle = variable(&eager, "", &run(&eager, "Neg", &[&megabyte], &[]));
        assert_eq!(elements(&read(&eager, &handle).unwrap())[0], -1.0);
    }
}

#[test]
fn variables_and_streams_outlive_the_plans_that_use_them() {
    let eager = context(None);
    let handle = variable(&eager, "", &floats(&[7.0]));
    let named_like_an_op = variable(&eager, "LeakyRelu", &floats(&[8.0]));
    let first_draw = draw(&eager, 1);
    for slope in 0..5000 {
        run(&eager, "LeakyRelu", &[&floats(&[-1.0])], &[("alpha", (slope as f32).into())]);
    }

    assert_eq!(elements(&read(&eager, &handle).unwrap()), [7.0]);
    assert_eq!(elements(&read(&eager, &named_like_an_op).unwrap()), [8.0]);
    assert_ne!(draw(&eager, 1), first_draw);
}

#[test]
fn a_seeded_op_goes_on_in_its_stream() {
    let eager = context(None);
    let first = draw(&eager, 1);

    assert_eq!(draw(&eager, 2), draw(&context(None), 2));
    assert_ne!(draw(&eager, 1), first);
}

#[test]
fn what_outlives_a_run_does_not_change_with_a_writable_feed() {
    let eager = context(None);
    let mut memory = WritableMemory::zeroed(8).unwrap();
    let feed = memory.view(DType::F32, &[2]).unwrap().into();
    let any_shape = int(-1);

    let result = run(&eager, "Identity", &[&feed], &[]);
    let handle = variable(&eager, "", &feed);
    let empty =
        run(&eager, "EmptyTensorList", &[&any_shape, &int(-1)], &[float_type("element_dtype")]);
    let list = run(&eager, "TensorListPushBack", &[&empty, &feed], &[]);
    drop(feed);
    memory.bytes_mut().expect("nothing has kept the feed").fill(0xff);

    let item = run(
        &eager,
        "TensorListGetItem",
        &[&list, &int(0), &any_shape],
        &[float_type("element_dtype")],
    );
    for kept in [result, read(&eager, &handle).unwrap(), item] {
        assert_eq!(elements(&kept), [0.0, 0.0]);
    }
}

#[test]
fn a_plan_does_not_keep_a_writable_parameter() {
    let eager = context(None);
    let mut memory = WritableMemory::zeroed(4).unwrap();
    let axis = memory.view(DType::I32, &[]).unwrap().into();

    assert_eq!(run(&eager, "ExpandDims", &[&floats(&[1.0, 2.0]), &axis], &[]).shape(), [1, 2]);
    drop(axis);
    assert!(memory.bytes_mut().is_some());
}
