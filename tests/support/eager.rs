//! Runs a case's graph node by node, as eager ops. No op then sees a constant or a static shape.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use prost::Message;
use tenon_engine::{
    Eager, EagerOp, EagerValue, Endpoint, Graph, ImportOptions, InputSpec, Node, OP_LIST, Result,
    proto,
};

use super::case::{Case, Model, Step};
use super::replay::{Setup, check, request};

/// Ops that mean something only in a graph, by the start of their names.
const GRAPH_ONLY: [&str; 8] =
    ["Enter", "Merge", "Ref", "Switch", "Temporary", "TensorArray", "Variable", "ControlTrigger"];

#[derive(Message)]
struct OpList {
    #[prost(message, repeated, tag = "1")]
    ops: Vec<proto::OpDef>,
}

static OPS: LazyLock<HashMap<String, proto::OpDef>> = LazyLock::new(|| {
    OpList::decode(OP_LIST).unwrap().ops.into_iter().map(|op| (op.name.clone(), op)).collect()
});

/// As [`super::replay`]. The result is `None` for a case that needs a graph.
pub fn replay_eagerly(case: &Case, setup: &Setup) -> Option<Result<(), String>> {
    let Model::Graph(bytes) = &case.model else { return None };
    let graph = Graph::new();
    graph.import(bytes.clone(), &ImportOptions::default()).ok()?;
    let is_graph_only = |id| {
        let node = graph.node(id).unwrap();
        !OPS.contains_key(node.op()) || GRAPH_ONLY.iter().any(|op| node.op().starts_with(op))
    };
    // A session fills a table when it is first used, if no run has asked for that.
    let fills_table = |id| graph.node(id).unwrap().op().starts_with("LookupTableImport");
    let ids = || 0..graph.len() as u32;
    let has_lazy_table = ids().any(fills_table) && case.steps[0].targets.is_empty();
    if ids().any(is_graph_only) || has_lazy_table {
        return None;
    }

    let eager = setup.engine.eager(&setup.session_options);
    graph.functions().iter().for_each(|function| eager.add_function(function).unwrap());
    let mut interpreter =
        Interpreter { graph, eager, setup, outputs: HashMap::new(), feeds: HashMap::new() };
    Some(case.steps.iter().try_for_each(|step| check(case, step, interpreter.run(step))))
}

struct Interpreter<'a> {
    graph: Graph,
    eager: Eager,
    setup: &'a Setup,
    /// The outputs of the nodes that have run in this step, or have ever declared a resource.
    outputs: HashMap<u32, Vec<EagerValue>>,
    feeds: HashMap<Endpoint, EagerValue>,
}

impl Interpreter<'_> {
    fn run(&mut self, step: &Step) -> Result<Vec<tenon_engine::Tensor>> {
        let request = request(&self.graph, step)?;
        let fed = step.feeds.iter().map(|(_, tensor)| tensor.clone().into());
        self.feeds = request.feeds.iter().copied().zip(fed).collect();
        let declares = |node: Arc<Node>| {
            // `BatchFunction` has a shared name too, for its queue.
            node.attribute_kind("shared_name").is_some() && node.op() != "BatchFunction"
        };
        self.outputs.retain(|&id, _| declares(self.graph.node(id).unwrap()));

        for &target in &request.targets {
            self.run_node(target)?;
        }
        request.fetches.iter().map(|&fetch| self.value(fetch)?.tensor().cloned()).collect()
    }

    fn value(&mut self, output: Endpoint) -> Result<EagerValue> {
        if let Some(feed) = self.feeds.get(&output) {
            return Ok(feed.clone());
        }
        self.run_node(output.node)?;
        Ok(self.outputs[&output.node][output.index as usize].clone())
    }

    fn run_node(&mut self, id: u32) -> Result<()> {
        if self.outputs.contains_key(&id) {
            return Ok(());
        }
        let node = self.graph.node(id)?;
        for &control_input in node.control_inputs() {
            self.run_node(control_input)?;
        }
        let values = node.inputs().iter().map(|&input| self.value(input)).collect::<Result<_>>()?;
        let attrs = node.attributes().into_iter().map(|(name, attr)| (name.into(), attr.clone()));
        let op = EagerOp {
            inputs: by_argument(&node, values)?,
            attrs: attrs.collect(),
            ..EagerOp::new(node.op())
        };
        self.outputs.insert(id, self.eager.run(&op, self.setup.run_options)?);
        Ok(())
    }
}

/// Groups a node's inputs as its op takes them.
fn by_argument(node: &Node, values: Vec<EagerValue>) -> Result<Vec<InputSpec<EagerValue>>> {
    let mut values = values.into_iter();
    let mut inputs = Vec::new();
    for argument in &OPS[node.op()].input_arg {
        let mut own = Vec::from_iter(values.by_ref().take(node.input_list_length(&argument.name)?));
        let is_list = !argument.number_attr.is_empty() || !argument.type_list_attr.is_empty();
        inputs.push(if is_list { InputSpec::List(own) } else { InputSpec::Single(own.remove(0)) });
    }
    Ok(inputs)
}
