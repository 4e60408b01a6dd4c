//! The walk over the nodes that some outputs need, into the functions that they call.

use std::cell::{Cell, RefCell};
use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use tenon_core::op::Input;
use tenon_core::{DType, Endpoint, Error, Graph, Origin, Result, Shape, Value, ensure, error};

use super::{Context, Lowered};
use crate::attr::Attrs;
use crate::function::Library;
use crate::{DataType, Node, ops};

/// Calls are inlined by recursion, on the caller's stack.
const DEEPEST_CALL: usize = 64;
/// A few functions that each call the next twice would otherwise expand without end.
const MOST_INLINED_NODES: usize = 1 << 21;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Run,
    /// Nothing is fed and nothing will run.
    Shapes,
}

/// A core graph as it grows, and what has gone wrong on the way.
pub struct Lowering {
    pub graph: RefCell<Graph>,
    pub purpose: Purpose,
    /// Each op that has no rule, with the first node that has it.
    unsupported: RefCell<BTreeMap<String, String>>,
    first_error: RefCell<Option<Error>>,
    inlined_nodes: Cell<usize>,
}

/// What is lowered so far of the graph's own nodes, or of one call's.
#[derive(Default)]
pub struct Frame {
    /// The node that made the call, whose name and device the nodes inherit.
    pub caller: Option<Arc<Origin>>,
    pub depth: usize,
    pub feeds: HashMap<Endpoint, Lowered>,
    /// A node has no outputs here while its inputs are being lowered.
    pub outputs: HashMap<u32, Vec<Lowered>>,
}

impl Frame {
    /// Only a loop's back edge reads an output that is not lowered yet.
    pub fn get(&self, at: Endpoint) -> Lowered {
        let computed = || self.outputs.get(&at.node)?.get(at.index as usize);
        self.feeds.get(&at).or_else(computed).cloned().unwrap_or(Lowered::Missing)
    }

    /// The nodes to lower for the sake of these outputs, and for their own sake.
    fn needs<'a>(
        &'a self,
        nodes: &'a [Arc<Node>],
        outputs: &'a [Endpoint],
        targets: &'a [u32],
    ) -> impl DoubleEndedIterator<Item = u32> {
        let is_fed = |at: &Endpoint| self.feeds.contains_key(at);
        let only_stands_for_feed = move |node: u32| {
            let op = nodes[node as usize].op();
            op == "_Arg" || (op.starts_with("Placeholder") && is_fed(&Endpoint { node, index: 0 }))
        };
        let sources = outputs.iter().filter(move |at| !is_fed(at)).map(|at| at.node);
        sources.chain(targets.iter().copied().filter(move |&node| !only_stands_for_feed(node)))
    }
}

impl Lowering {
    pub fn new(purpose: Purpose) -> Self {
        Self {
            graph: RefCell::default(),
            purpose,
            unsupported: RefCell::default(),
            first_error: RefCell::default(),
            inlined_nodes: Cell::default(),
        }
    }

    /// Lowers what these outputs and then these targets need, each node after its dependencies.
    /// The only error is that a limit is reached; the others wait for [`Self::finish`].
    pub fn evaluate(
        &self,
        nodes: &[Arc<Node>],
        library: &Library,
        frame: &mut Frame,
        outputs: &[Endpoint],
        targets: &[u32],
    ) -> Result<()> {
        let mut stack: Vec<_> =
            frame.needs(nodes, outputs, targets).rev().map(|id| (id, false)).collect();
        while let Some((id, is_ready)) = stack.pop() {
            let node = &nodes[id as usize];
            if is_ready {
                let lowered = self.node(node, library, frame).unwrap_or_else(|error| {
                    self.first_error.borrow_mut().get_or_insert(error);
                    self.stand_ins(node)
                });
                frame.outputs.insert(id, lowered);
                self.check_expansion()?;
            } else if let Entry::Vacant(outputs) = frame.outputs.entry(id) {
                outputs.insert(Vec::new());
                stack.push((id, true));
                // Control inputs go on last and so come off first: a variable that one of them
                // writes is then read after the write.
                let sources = frame.needs(nodes, &node.inputs, &[]).rev();
                let controls = frame.needs(nodes, &[], &node.control_inputs).rev();
                stack.extend(sources.chain(controls).map(|id| (id, false)));
            }
        }
        Ok(())
    }

    /// Lowers one node whose inputs are lowered.
    pub fn node(&self, node: &Node, library: &Library, frame: &Frame) -> Result<Vec<Lowered>> {
        let origin = node.origin(frame.caller.as_deref());
        self.graph.borrow_mut().set_origins(vec![origin.clone()]);
        let inputs = node.inputs.iter().map(|&input| frame.get(input)).collect();
        let cx = Context { lowering: self, library, node, origin, depth: frame.depth, inputs };
        let outputs = match ops::rule(&node.op) {
            Some(rule) => rule.apply(&cx),
            None if library.function(&node.op).is_some() => cx.call(&node.op, &node.attrs),
            None => {
                let mut unsupported = self.unsupported.borrow_mut();
                unsupported.entry(node.op.clone()).or_insert_with(|| cx.origin.name.clone());
                return Ok(self.stand_ins(node));
            }
        };
        outputs.and_then(|outputs| self.checked(node, outputs)).map_err(|error| cx.blame(error))
    }

    /// Later rules rely on the declared types, which a constant or a function may contradict.
    fn checked(&self, node: &Node, outputs: Vec<Lowered>) -> Result<Vec<Lowered>> {
        let (given, declared) = (outputs.len(), node.output_types.len());
        ensure!(given == declared, "it gives {given} outputs, but declares {declared}");
        for (output, &declared) in outputs.iter().zip(&node.output_types) {
            if let Lowered::Value(value) = output {
                let given = DataType::from(self.graph.borrow().fact(*value).dtype);
                ensure!(given == declared, "it gives {given}, but declares {declared}");
            }
        }
        Ok(outputs)
    }

    pub fn stand_ins(&self, node: &Node) -> Vec<Lowered> {
        let stand_in = |data_type: &DataType| {
            let value = data_type.dtype().and_then(|dtype| self.stand_in(dtype, Shape::UNKNOWN));
            value.map_or(Lowered::Missing, Lowered::Value)
        };
        node.output_types.iter().map(stand_in).collect()
    }

    /// A value of which only this is known, in a graph that will not run.
    pub fn stand_in(&self, dtype: DType, shape: Shape) -> Result<Value> {
        self.graph.borrow_mut().add(Input { position: usize::MAX, dtype, shape }, &[])
    }

    fn check_expansion(&self) -> Result<()> {
        if self.inlined_nodes.get() <= MOST_INLINED_NODES {
            return Ok(());
        }
        let too_many =
            || error!(ResourceExhausted, "calls expand to over {MOST_INLINED_NODES} nodes");
        Err(self.first_error.borrow().clone().unwrap_or_else(too_many))
    }

    /// Gives the next walk the whole allowance for inlining.
    pub fn reset_expansion(&self) {
        self.inlined_nodes.set(0);
    }

    /// The graph, if every node could be lowered.
    pub fn finish(self) -> Result<Graph> {
        let describe = |(op, node): (&String, &String)| format!("{op} (node '{node}')");
        let unsupported: Vec<_> = self.unsupported.borrow().iter().map(describe).collect();
        if !unsupported.is_empty() {
            let list = unsupported.join(", ");
            return Err(error!(Unimplemented, "the run needs ops that Tenon lacks: {list}"));
        }
        self.first_error.into_inner().map_or(Ok(self.graph.into_inner()), Err)
    }
}

impl Context<'_> {
    /// Inlines a function, with the node's inputs as its arguments, and returns its results.
    pub fn call(&self, name: &str, attrs: &Attrs) -> Result<Vec<Lowered>> {
        let Self { lowering, library, .. } = self;
        let function = library.function(name);
        let function = function.ok_or_else(|| error!(NotFound, "there is no function '{name}'"))?;
        if self.depth == DEEPEST_CALL {
            // A function that calls itself would fail here once for each of its paths.
            lowering.inlined_nodes.set(usize::MAX);
            return Err(error!(ResourceExhausted, "calls are nested over {DEEPEST_CALL} deep"));
        }
        let body = function.instantiate(attrs, library);
        let body = body.map_err(|error| error.context(format!("in function '{name}'")))?;
        lowering.inlined_nodes.update(|count| count.saturating_add(body.nodes.len() + 1));

        let argument_type = |at: &Endpoint| body.nodes[at.node as usize].output_type(at.index);
        let wanted = body.arguments.iter().map(argument_type).collect::<Result<Vec<_>>>()?;
        let fits = wanted == self.node.input_types()?;
        let names = || wanted.iter().map(DataType::to_string).collect::<Vec<_>>().join(", ");
        ensure!(fits, "function '{name}' takes ({})", names());

        let (caller, depth) = (Some(self.origin.clone()), self.depth + 1);
        let mut frame = Frame { caller, depth, ..Frame::default() };
        for (&argument, input) in body.arguments.iter().zip(&self.inputs) {
            let is_reference = matches!(input, Lowered::Reference(_));
            let input = if is_reference { self.forward(input)? } else { input.clone() };
            frame.feeds.insert(argument, input);
        }
        lowering.evaluate(&body.nodes, library, &mut frame, &body.results, &body.effects)?;
        lowering.graph.borrow_mut().set_origins(vec![self.origin.clone()]);
        body.results.iter().map(|&result| self.forward(&frame.get(result))).collect()
    }
}
