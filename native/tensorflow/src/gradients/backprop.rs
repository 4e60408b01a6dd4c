//! The backward pass: from the ys to the xs, each node passes gradients on to its inputs.
//!
//! The *ys* are the outputs that are differentiated, and the *xs* those with respect to which they
//! are.

use std::collections::{HashMap, HashSet};

use tenon_core::{Endpoint, Result, ensure, error, refuse};

use super::formulas;
use super::options::{GradientOptions, GradientRequest};
use super::paths::Paths;
use crate::expr::Builder;
use crate::expr::Expr;
use crate::expr::math::{identity, ones_like, zeros_like};
use crate::graph::{GraphEditor, inference_without_sizes};
use crate::node::is_valid_name;
use crate::{Graph, Node};

impl Graph {
    /// Adds the gradient of the sum of all elements of `ys` for each of `xs`, or on an error
    /// nothing. The elements are weighted by `dys`, unless that is empty.
    ///
    /// The nodes' names start with `prefix/`; an empty prefix stands for the first free one of
    /// `gradients`, `gradients_1` and so on. Calls between `xs` and `ys` are inlined.
    ///
    /// The graph adopts the nodes so far before each custom gradient is asked for, and keeps them
    /// after a later error.
    pub fn add_gradients(
        &self,
        prefix: &str,
        ys: &[Endpoint],
        xs: &[Endpoint],
        dys: &[Endpoint],
        options: &GradientOptions,
    ) -> Result<Vec<Endpoint>> {
        let counts_match = dys.is_empty() || dys.len() == ys.len();
        ensure!(counts_match, "there are {} ys, but {} dys", ys.len(), dys.len());

        let custom_ops = &options.custom_ops;
        let mut own_inference = options.ignores_declared_sizes.then(inference_without_sizes);
        let (mut state, mut stop) = self.edit_with(&mut own_inference, |mut editor| {
            let mut state = State::new(&mut editor, prefix, [ys, xs, dys], custom_ops)?;
            let (editor, stop) = Backprop::resume(editor, &mut state, |pass| {
                for (position, &y) in ys.iter().enumerate() {
                    pass.seed(y, dys.get(position).copied())?;
                }
                pass.run(xs, custom_ops)
            })?;
            Ok((editor, (state, stop)))
        })?;

        loop {
            let request = match stop {
                Stop::Finished(gradients) => return Ok(gradients),
                Stop::NeedsCustom(request) => request,
            };
            let node = self.node(request.node)?;
            let dxs = (options.add_custom)(&request).map_err(|error| node.blame(error))?;
            stop = self.edit_with(&mut own_inference, |editor| {
                for (&input, dx) in node.inputs.iter().zip(dxs) {
                    if let Some(dx) = dx.filter(|_| state.paths.is_active(input)) {
                        editor.data_type(dx).map_err(|error| node.blame(error))?;
                        state.partials.entry(input).or_default().push(dx);
                    }
                }
                Backprop::resume(editor, &mut state, |pass| pass.run(xs, custom_ops))
            })?;
        }
    }
}

/// The first of `gradients`, `gradients_1` and so on that no node's name starts with.
fn default_prefix(editor: &GraphEditor) -> String {
    let taken: HashSet<_> =
        editor.nodes().iter().filter_map(|node| node.name().split('/').next()).collect();
    let mut prefix = "gradients".to_owned();
    let mut number = 0;
    while taken.contains(prefix.as_str()) {
        number += 1;
        prefix = format!("gradients_{number}");
    }
    prefix
}

/// A caller's prefix without its last slash, if it is valid and no node lies under it.
fn checked(given: &str, editor: &GraphEditor) -> Result<String> {
    let prefix = given.strip_suffix('/').unwrap_or(given);
    let is_valid = is_valid_name(prefix);
    ensure!(is_valid, "the prefix '{given}' must be a name that has no ':' or leading '^'");
    for name in editor.nodes().iter().map(|node| node.name()) {
        if let Some(rest) = name.strip_prefix(prefix)
            && (rest.is_empty() || rest.starts_with('/'))
        {
            refuse!("prefix '{prefix}' conflicts with node '{name}'");
        }
    }
    Ok(prefix.to_owned())
}

/// How far a backward pass has got. It outlasts a pause for a custom gradient.
struct State {
    /// What the names of the new nodes start with.
    prefix: String,
    /// The id of the first of them.
    first_new_id: u32,
    /// The outputs that are *active*: those that depend on an x through differentiable ops.
    paths: Paths,
    /// The nodes that are yet to pass their gradients back, the next one last.
    pending: Vec<u32>,
    /// For each output, the parts of its gradient that its readers have passed back so far.
    partials: HashMap<Endpoint, Vec<Endpoint>>,
}

impl State {
    fn new(
        editor: &mut GraphEditor,
        prefix: &str,
        [ys, xs, dys]: [&[Endpoint]; 3],
        custom_ops: &HashSet<String>,
    ) -> Result<Self> {
        // Asking for an output's type fails if the output does not exist.
        for &output in ys.iter().chain(xs).chain(dys) {
            editor.data_type(output)?;
        }
        let prefix =
            if prefix.is_empty() { default_prefix(editor) } else { checked(prefix, editor)? };
        let paths = Paths::find(editor, ys, xs, custom_ops)?;
        let first_new_id = editor.nodes().len() as u32;
        let pending = paths.backwards().rev().collect();
        Ok(Self { prefix, first_new_id, paths, pending, partials: HashMap::new() })
    }
}

/// Why a backward pass has stopped.
enum Stop {
    /// It has the gradient of each x.
    Finished(Vec<Endpoint>),
    NeedsCustom(GradientRequest),
}

/// A backward pass while it adds nodes.
struct Backprop<'a> {
    builder: &'a Builder,
    state: &'a mut State,
}

impl<'a> Backprop<'a> {
    /// Lets `work` go on with a pass.
    fn resume(
        editor: GraphEditor,
        state: &mut State,
        work: impl FnOnce(&mut Backprop) -> Result<Stop>,
    ) -> Result<(GraphEditor, Stop)> {
        let builder = Builder::new(editor);
        let stop = work(&mut Backprop { builder: &builder, state })?;
        Ok((builder.finish(), stop))
    }

    fn run(&mut self, xs: &[Endpoint], custom_ops: &HashSet<String>) -> Result<Stop> {
        while let Some(id) = self.state.pending.pop() {
            if let Some(request) = self.pass_back(id, custom_ops)? {
                return Ok(Stop::NeedsCustom(request));
            }
        }
        xs.iter().map(|&x| self.result(x)).collect::<Result<_>>().map(Stop::Finished)
    }

    /// Gives a y its first gradient: `dy`, or else ones.
    fn seed(&mut self, y: Endpoint, dy: Option<Endpoint>) -> Result<()> {
        let builder = self.builder;
        let y = builder.expr(y);
        let dy = dy.map(|dy| builder.expr(dy));
        self.on_behalf_of(y.endpoint.node, |pass, _| {
            if let Some(dy) = dy {
                let wanted = y.fact();
                let given = dy.fact();
                let shapes_agree = wanted.shape.merge(&given.shape).is_some();
                let fits = y.data_type() == dy.data_type() && shapes_agree;
                ensure!(fits, "its dy must be {wanted}, not {given}");
            }
            if pass.state.paths.is_active(y.endpoint) {
                ensure!(y.data_type().dtype().is_ok(), "a y must be a tensor");
                pass.accumulate(y.endpoint, dy.unwrap_or_else(|| ones_like(y)));
            }
            Ok(())
        })
    }

    /// Applies a node's gradient rule. All the nodes that read it must have been passed back
    /// already, so that its outputs' gradients are complete. For a custom op it returns what the
    /// program is to be asked.
    fn pass_back(
        &mut self,
        id: u32,
        custom_ops: &HashSet<String>,
    ) -> Result<Option<GradientRequest>> {
        let builder = self.builder;
        self.on_behalf_of(id, |pass, node| {
            let outputs = 0..node.output_types.len() as u32;
            let dys = Vec::from_iter(outputs.map(|index| pass.total(Endpoint { node: id, index })));
            let wanted = Vec::from_iter(node.inputs.iter().map(|&x| pass.state.paths.is_active(x)));
            if dys.iter().all(Option::is_none) || !wanted.contains(&true) {
                return Ok(None);
            }
            if custom_ops.contains(&node.op) {
                let zeros = |index| zeros_like(builder.expr(Endpoint { node: id, index }));
                let dys = dys.iter().zip(0..).map(|(dy, index)| dy.unwrap_or_else(|| zeros(index)));
                let dys = dys.map(|dy| dy.endpoint).collect();
                return Ok(Some(GradientRequest {
                    node: id,
                    dys,
                    prefix: pass.state.prefix.clone(),
                }));
            }

            let rule = formulas::rule(&node.op)
                .ok_or_else(|| error!(Unimplemented, "op {} has no gradient", node.op))?;
            let gradients = rule.apply(builder, id, node, &dys, &wanted)?;
            for (&input, gradient) in node.inputs.iter().zip(gradients) {
                if let Some(gradient) = gradient {
                    pass.accumulate(input, gradient);
                }
            }
            Ok(None)
        })
    }

    /// The gradient of an x, as a node under the prefix. It is zeros if the ys depend on x in no
    /// differentiable way.
    fn result(&mut self, x: Endpoint) -> Result<Endpoint> {
        let builder = self.builder;
        self.on_behalf_of(x.node, |pass, _| {
            let dx = pass.total(x).unwrap_or_else(|| zeros_like(builder.expr(x).read()));
            let is_new = dx.endpoint.node >= pass.state.first_new_id;
            Ok(if is_new { dx.endpoint } else { identity(dx).endpoint })
        })
    }

    /// Has `work` add nodes for a forward node. They are named `prefix/forward_grad/Op` and share
    /// its device, and any error is reported as that node's.
    fn on_behalf_of<T>(
        &mut self,
        id: u32,
        work: impl FnOnce(&mut Self, &Node) -> Result<T>,
    ) -> Result<T> {
        let builder = self.builder;
        let node = builder.node(id);
        let scope = format!("{}/{}_grad", self.state.prefix, node.name);
        builder.set_device(&node.device);
        builder.scoped(&scope, || work(self, &node)).map_err(|error| node.blame(error))
    }

    fn accumulate(&mut self, output: Endpoint, partial: Expr<'a>) {
        self.state.partials.entry(output).or_default().push(partial.endpoint);
    }

    /// The sum of an output's partial gradients, if it has any.
    fn total(&mut self, output: Endpoint) -> Option<Expr<'a>> {
        let partials = self.state.partials.get_mut(&output)?;
        if partials.len() > 1 {
            let terms = Vec::from_iter(partials.iter().map(|&partial| self.builder.expr(partial)));
            *partials = vec![self.builder.op("AddN", &terms, &[]).endpoint];
        }
        partials.first().map(|&total| self.builder.expr(total))
    }
}
