//! Tests of the form that loops and lists are lowered to. The tests that replay fixtures check
//! their results.

use tenon_core::op::Control;
use tenon_core::{DType, Dim, Endpoint, ErrorKind, Frontend, Op, Request, Result, Shape, Tensor};

use crate::{Attr, Graph, InputSpec, NodeSpec, Subgraph};

fn add(graph: &Graph, op: &str, inputs: &[Endpoint], attrs: &[(&str, Attr)]) -> Endpoint {
    let spec = NodeSpec {
        name: format!("n{}", graph.len()),
        op: op.into(),
        inputs: inputs.iter().copied().map(InputSpec::Single).collect(),
        attrs: attrs.iter().map(|(name, attr)| (name.to_string(), attr.clone())).collect(),
        ..NodeSpec::default()
    };
    Endpoint { node: graph.add(spec).unwrap(), index: 0 }
}

fn placeholder(graph: &Graph, dtype: Attr, shape: Shape) -> Endpoint {
    add(graph, "Placeholder", &[], &[("dtype", dtype), ("shape", Attr::Shape(shape))])
}

fn int(graph: &Graph, int: i32) -> Endpoint {
    let attrs = [("dtype", DType::I32.into()), ("value", Tensor::scalar(int).into())];
    add(graph, "Const", &[], &attrs)
}

/// Adds an op on a list whose elements are float32.
fn on_floats(graph: &Graph, op: &str, inputs: &[Endpoint]) -> Endpoint {
    add(graph, op, inputs, &[("element_dtype", DType::F32.into())])
}

/// A graph with a placeholder of the type of each of these outputs of another, and the
/// placeholders.
fn subgraph_for(outer: &Graph, variables: &[Endpoint]) -> (Graph, Vec<Endpoint>) {
    let subgraph = Graph::new();
    let mut placeholders = Vec::new();
    for variable in variables {
        let data_type = outer.node(variable.node).unwrap().output_type(variable.index).unwrap();
        placeholders.push(placeholder(&subgraph, Attr::Type(data_type), Shape::UNKNOWN));
    }
    (subgraph, placeholders)
}

/// Adds a loop of three iterations. `build_body` is given a counter followed by the `others`, and
/// gives the next values of the `others`. Their last values are returned.
fn thrice(
    graph: &Graph,
    others: &[Endpoint],
    build_body: impl FnOnce(&Graph, &[Endpoint]) -> Vec<Endpoint>,
) -> Vec<Endpoint> {
    let initial = [&[int(graph, 0)], others].concat();

    let (condition, variables) = subgraph_for(graph, &initial);
    let goes_on = add(&condition, "Less", &[variables[0], int(&condition, 3)], &[]);
    let condition = Subgraph { graph: &condition, outputs: &[goes_on] };

    let (body, variables) = subgraph_for(graph, &initial);
    let mut next = vec![add(&body, "Add", &[variables[0], int(&body, 1)], &[])];
    next.extend(build_body(&body, &variables));
    let body = Subgraph { graph: &body, outputs: &next };

    graph.while_loop("loop", &initial, condition, body).unwrap().split_off(1)
}

/// Lowers a request for one fetch. Each feed comes with its rank.
fn lower(graph: &Graph, feeds: &[(Endpoint, usize)], fetch: Endpoint) -> Result<tenon_core::Graph> {
    let (feeds, ranks): (_, Vec<_>) = feeds.iter().copied().unzip();
    graph.lower(&Request { feeds, fetches: vec![fetch], ..Request::default() }, &ranks)
}

/// How many variables the graph's loops change. Each has a `Carry` op, and a variable that only
/// passes through its loop has none.
fn count_carries(graph: &tenon_core::Graph) -> usize {
    graph.nodes().iter().filter(|node| matches!(node.op, Op::Control(Control::Carry(_)))).count()
}

/// Builds a loop that negates each of the first three rows of a placeholder `[?, ?, 4]`, as
/// `tf.map_fn` would. Returns the placeholder, the list of its rows, and the stacked results.
fn mapping(graph: &Graph) -> [Endpoint; 3] {
    let shape = vec![Dim::UNKNOWN, Dim::UNKNOWN, 4.into()].into();
    let x = placeholder(graph, DType::F32.into(), shape);
    let any_shape = int(graph, -1);
    let rows = add(graph, "TensorListFromTensor", &[x, any_shape], &[]);
    let results = on_floats(graph, "TensorListReserve", &[any_shape, int(graph, 3)]);
    let last = thrice(graph, &[rows, results], |body, variables| {
        let &[i, rows, results] = variables else { panic!("there are three variables") };
        let row = on_floats(body, "TensorListGetItem", &[rows, i, int(body, -1)]);
        let negated = add(body, "Neg", &[row], &[]);
        vec![rows, add(body, "TensorListSetItem", &[results, i, negated], &[])]
    });
    [x, rows, on_floats(graph, "TensorListStack", &[last[1], any_shape])]
}

#[test]
fn a_loop_gathers_from_its_input_and_keeps_the_batch_size() {
    let graph = Graph::new();
    let [x, _, stack] = mapping(&graph);
    let lowered = lower(&graph, &[(x, 3)], stack).unwrap();
    let input = &lowered.nodes()[0].outputs[0];
    let output = lowered.fact(lowered.outputs[0]);
    assert_eq!(output.dims().unwrap(), [3.into(), input.dims().unwrap()[1], 4.into()]);
    // The counter and the list of results change, and the list of rows does not.
    assert_eq!(count_carries(&lowered), 2);
    let negation = lowered.nodes().iter().find(|node| matches!(node.op, Op::Unary(_))).unwrap();
    assert!(matches!(lowered.producer(negation.inputs[0]).op, Op::Gather(_)));
}

#[test]
fn shapes_are_inferred_inside_and_after_a_loop() {
    let graph = Graph::new();
    let [.., stack] = mapping(&graph);
    let negation = (0..).find(|&node| graph.node(node).unwrap().op() == "Neg").unwrap();
    let shape = |output| graph.output_shape(output).unwrap().to_string();
    assert_eq!(shape(Endpoint { node: negation, index: 0 }), "[?, 4]");
    assert_eq!(shape(stack), "[3, ?, 4]");
}

#[test]
fn lists_and_the_inside_of_a_loop_stay_in_the_graph() {
    let graph = Graph::new();
    let [x, rows, stack] = mapping(&graph);
    let refusal = |feed, fetch| lower(&graph, &[feed], fetch).unwrap_err().to_string();
    assert!(refusal((x, 3), rows).contains("cannot be fetched"));
    assert!(refusal((rows, 0), stack).contains("cannot be fed"));
    assert!(refusal((x, 3), graph.find_output("loop/Merge").unwrap()).contains("inside a loop"));
}

#[test]
fn loops_nest_up_to_a_limit() {
    fn nest(graph: &Graph, x: Endpoint, depth: usize) -> Endpoint {
        match depth {
            0 => add(graph, "Neg", &[x], &[]),
            _ => thrice(graph, &[x], |body, v| vec![nest(body, v[1], depth - 1)])[0],
        }
    }
    let lowered = |depth| {
        let graph = Graph::new();
        let x = placeholder(&graph, DType::F32.into(), Shape::UNKNOWN);
        lower(&graph, &[(x, 1)], nest(&graph, x, depth))
    };
    // The default limit on nesting is 64, and each loop changes its counter and x.
    assert_eq!(count_carries(&lowered(64).unwrap()), 128);
    assert_eq!(lowered(65).unwrap_err().kind(), ErrorKind::ResourceExhausted);
}

#[test]
fn branches_nest_up_to_a_limit() {
    let graph = Graph::new();
    let flag = placeholder(&graph, DType::Bool.into(), Shape::SCALAR);
    // The value at each position is inside that many branches, each with a condition of its own.
    let mut values = vec![flag];
    let mut condition = flag;
    for depth in 0..300 {
        condition = add(&graph, "LogicalNot", &[condition], &[]);
        values.push(add(&graph, "Switch", &[values[depth], condition], &[]));
    }
    // Branches may nest four times as deep as the default limit on nesting, which is 64.
    assert!(lower(&graph, &[(flag, 0)], values[256]).is_ok());
    let error = lower(&graph, &[(flag, 0)], values[257]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ResourceExhausted);
}

#[test]
fn a_graph_with_a_loop_can_be_imported_twice() {
    let original = Graph::new();
    let graph = Graph::new();
    let [x, _, stack] = mapping(&original).map(|at| original.node(at.node).unwrap());
    let [left, right] = ["left", "right"].map(|prefix| {
        graph.import(original.export(), prefix).unwrap();
        [&x, &stack].map(|node| graph.find_output(&format!("{prefix}/{}", node.name())).unwrap())
    });
    let sum = add(&graph, "Add", &[left[1], right[1]], &[]);
    // The copies must stay two loops, of which each changes two variables.
    assert_eq!(count_carries(&lower(&graph, &[(left[0], 3), (right[0], 3)], sum).unwrap()), 4);
}
