//! Nodes inside functions, in graphs that Keras would not write. Java's `InnerNodesTest` has
//! exported models.

use tenon_engine::{
    Bool, Engine, Graph, ImportOptions, Request, Result, RunOptions, Session, SessionOptions,
    Tensor,
};

const FLOAT: &str = r#"attr { key: "T" value { type: DT_FLOAT } }"#;

/// `heads(a, b)` gives `-a`, and what an op that nobody knows makes of `b`.
const HEADS: &str = r#"function {
  signature { name: "heads"
    input_arg { name: "a" type: DT_FLOAT } input_arg { name: "b" type: DT_FLOAT }
    output_arg { name: "first" type: DT_FLOAT } output_arg { name: "second" type: DT_FLOAT } }
  node_def { name: "early" op: "Neg" input: "a" FLOAT }
  node_def { name: "late" op: "Mystery" input: "b" }
  ret { key: "first" value: "early:y:0" } ret { key: "second" value: "late:out:0" } }"#;

/// `one(a)` gives 1, and does not read its argument.
const ONE: &str = r#"function {
  signature { name: "one"
    input_arg { name: "a" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT } }
  node_def { name: "value" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } }
    attr { key: "value" value { tensor { dtype: DT_FLOAT float_val: 1 } } } }
  ret { key: "y" value: "value:output:0" } }"#;

/// `endless(a)` calls itself twice.
const ENDLESS: &str = r#"function {
  signature { name: "endless"
    input_arg { name: "a" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT } }
  node_def { name: "square" op: "Square" input: "a" FLOAT }
  node_def { name: "left" op: "endless" input: "square:y:0" }
  node_def { name: "right" op: "endless" input: "left:y:0" }
  ret { key: "y" value: "right:y:0" } }"#;

/// A session on these nodes and the placeholders `a`, `b` and `flag`.
fn session(nodes: &str, function: &str) -> Session {
    let placeholder = |(name, dtype)| {
        format!(
            r#"node {{ name: "{name}" op: "Placeholder"
                 attr {{ key: "dtype" value {{ type: {dtype} }} }} }}"#
        )
    };
    let inputs = [("a", "DT_FLOAT"), ("b", "DT_FLOAT"), ("flag", "DT_BOOL")].map(placeholder);
    let text = format!("{} {nodes} library {{ {function} }}", inputs.concat());
    let text = text.replace(" FLOAT", &format!(" {FLOAT}"));

    let graph = Graph::new();
    graph.import(text.into_bytes(), &ImportOptions::default()).unwrap();
    Engine::default().session(&graph, &SessionOptions::default())
}

fn request(graph: &Graph, feeds: &[&str], fetch: &str) -> Result<Request> {
    let resolve = |name: &&str| graph.resolve_output(name, &[]);
    let feeds = feeds.iter().map(resolve).collect::<Result<_>>()?;
    Ok(Request { feeds, fetches: vec![resolve(&fetch)?], ..Request::default() })
}

fn run(session: &Session, feeds: &[(&str, Tensor)], fetch: &str) -> Result<f32> {
    let (names, tensors): (Vec<_>, Vec<_>) = feeds.iter().cloned().unzip();
    let call = session.call(request(session.graph(), &names, fetch)?);
    Ok(session.run(&call, &tensors, RunOptions::default())?[0].data::<f32>()[0])
}

fn three() -> Tensor {
    Tensor::scalar(3f32)
}

#[test]
fn an_op_that_only_other_nodes_need_may_be_missing() {
    let session = session(r#"node { name: "call" op: "heads" input: ["a", "b"] }"#, HEADS);
    assert_eq!(run(&session, &[("a", three())], "call/early").unwrap(), -3.0);
    assert_eq!(run(&session, &[("call/early", three())], "call:0").unwrap(), 3.0);

    let graph = session.graph();
    let missing = |fetch| graph.missing_ops(&request(graph, &[], fetch).unwrap()).unwrap().len();
    assert_eq!([missing("early"), missing("late"), missing("call")], [0, 1, 1]);
}

#[test]
fn a_call_in_a_branch_of_tensorflow_1_stays_in_it() {
    let nodes = r#"node { name: "switch" op: "Switch" input: ["a", "flag"] FLOAT }
                   node { name: "call" op: "one" input: "switch:1" }"#;
    let session = session(nodes, ONE);
    let value_if = |flag: bool| {
        run(&session, &[("a", three()), ("flag", Tensor::scalar(Bool::from(flag)))], "call/value")
    };
    assert_eq!(value_if(true).unwrap(), 1.0);
    assert!(value_if(false).is_err());
}

#[test]
fn a_function_that_calls_itself_is_listed_once() {
    let session = session(r#"node { name: "call" op: "endless" input: "a" }"#, ENDLESS);
    let names = session.graph().resolvable_names(&[]).unwrap();
    assert_eq!(names, ["a", "b", "flag", "call", "call/square", "call/left", "call/right"]);
    assert_eq!(run(&session, &[("a", three())], "square").unwrap(), 9.0);
}

#[test]
fn a_node_of_the_graph_goes_before_the_end_of_a_longer_name() {
    let nodes = r#"node { name: "call" op: "one" input: "a" }
                   node { name: "value" op: "Neg" input: "a" FLOAT }"#;
    assert_eq!(run(&session(nodes, ONE), &[("a", three())], "value").unwrap(), -3.0);
}
