//! The methods of `Context` that the lowering rules for calls, branches and loops use.
//!
//! A *scope* is the branch or loop that an op belongs to, and the op runs only while that is
//! active.

use tenon_core::op::Control;
use tenon_core::{Endpoint, Result, Value, ensure, limit};
use tenon_formats::DataType;

use super::frame::Frame;
use super::{Context, Iteration, List, Lowered, Scope, Scoped};
use crate::attr::Attrs;
use crate::function::{Body, NodeList};
use crate::node::MUST_COMPILE;

impl Context<'_> {
    /// The inputs from position `first` on, as a function takes them: references to variables are
    /// read.
    pub fn arguments(&self, first: usize) -> Result<Vec<Lowered>> {
        self.inputs[first..].iter().map(|input| self.lowering.dereference(&input.value)).collect()
    }

    /// Inlines a function and returns its results. The arguments must have the types of the node's
    /// last inputs.
    pub fn call(&self, name: &str, attrs: &Attrs, arguments: &[Lowered]) -> Result<Vec<Lowered>> {
        let lowering = self.lowering;
        let function = self.library.find_function(name)?;
        if self.depth >= limit::NESTING.get() {
            // Counting more inlined nodes than any limit allows ends the whole lowering. A
            // recursive function would otherwise fail here once for each of its paths, of which
            // there can be exponentially many.
            lowering.count_expansion(usize::MAX);
            return Err(limit::NESTING.exceeded("calls are nested too deep"));
        }
        let body = function.instantiate(attrs, self.library)?;
        lowering.count_expansion(body.nodes.len() + 1);
        self.check_argument_types(name, &body, arguments.len())?;

        // The body is lowered like a graph of its own, whose feeds are the arguments.
        let mut frame = Frame {
            caller: Some(self.origin.clone()),
            depth: self.depth + 1,
            is_for_xla: self.is_for_xla || self.attr(MUST_COMPILE).unwrap_or(false),
            scope: self.scope(),
            ..Frame::default()
        };
        for (&parameter, argument) in body.arguments.iter().zip(arguments) {
            frame.feeds.insert(parameter, argument.clone());
        }
        let source = NodeList { nodes: &body.nodes, library: self.library };
        lowering.lower_needed(source, &mut frame, &body.results, &body.effects)?;

        // The ops that pass the results on carry the call's name. `require` takes a result out of
        // any branch within the body, and fails a run in which that branch was not taken.
        lowering.attribute_to(&self.origin);
        body.results.iter().map(|&at| self.forward(&lowering.require(frame.output(at))?)).collect()
    }

    /// Checks that a function takes the types of the node's last `count` inputs.
    fn check_argument_types(&self, name: &str, body: &Body, count: usize) -> Result<()> {
        let type_of = |at: &Endpoint| body.nodes[at.node as usize].output_type(at.index);
        let wanted = body.arguments.iter().map(type_of).collect::<Result<Vec<_>>>()?;
        let input_types = self.node.input_types()?;
        let given = &input_types[self.inputs.len() - count..];
        ensure!(wanted == given, "function '{name}' takes ({})", DataType::list(&wanted));
        Ok(())
    }

    /// The present scope: that of the ops that are added next.
    pub fn scope(&self) -> Scope {
        self.lowering.scope()
    }

    /// Whether the ops that are added next are inside a loop.
    pub fn is_in_loop(&self) -> bool {
        let graph = self.graph();
        let is_loop = |token| graph.producer(token).op == Control::Loop.into();
        self.scope().tokens(&graph).any(is_loop)
    }

    /// A loop's variable as a tensor.
    pub fn read(&self, variable: &Lowered) -> Result<Value> {
        self.lowering.read(variable)
    }

    /// A loop's variable as a list.
    pub fn read_list(&self, variable: &Lowered) -> Result<List> {
        self.lowering.list(variable)
    }

    /// The part of the present scope in which a condition has this value.
    pub fn when(&self, condition: Value, side: bool) -> Result<Scope> {
        self.lowering.when(self.scope(), condition, side)
    }

    /// The part of the present scope in which any of these is active.
    pub fn union(&self, scopes: impl IntoIterator<Item = Scope>) -> Result<Scope> {
        self.lowering.intersection(self.scope(), self.lowering.union(scopes)?)
    }

    /// Has `build` add its ops to a scope. If that is never active, the result is the default.
    pub fn within<T: Default>(&self, scope: Scope, build: impl FnOnce() -> Result<T>) -> Result<T> {
        if scope == Scope::Never { Ok(T::default()) } else { self.lowering.within(scope, build) }
    }

    /// Merges the values that several branches give, called arms, into the value of whichever
    /// branch is active.
    pub fn join(&self, arms: &[Scoped]) -> Result<Lowered> {
        self.lowering.join(arms)
    }

    /// Adds a loop, and returns its variables' last values. `lower_iteration` lowers the condition
    /// and the body, and may be called several times.
    pub fn add_loop(
        &self,
        initial: &[Lowered],
        lower_iteration: impl FnMut(&[Lowered]) -> Result<Iteration>,
    ) -> Result<Vec<Lowered>> {
        self.lowering.add_loop(&self.origin, initial, lower_iteration)
    }
}
