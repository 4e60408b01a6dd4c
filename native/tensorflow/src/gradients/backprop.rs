//! The backward pass: from the ys to the xs, each node passes gradients on to its inputs.
//!
//! The *ys* are the outputs that are differentiated, and the *xs* those with respect to which they
//! are.

use std::collections::{HashMap, HashSet};

use tenon_core::{Endpoint, Result, ensure, error, refuse};

use super::formulas;
use super::paths::Paths;
use crate::expr::Builder;
use crate::expr::Expr;
use crate::expr::math::{identity, ones_like, zeros_like};
use crate::graph::GraphEditor;
use crate::node::is_valid_name;
use crate::{Graph, Node};

impl Graph {
    /// Adds the gradient of the sum of all elements of `ys` for each of `xs`, or on an error
    /// nothing. The elements are weighted by `dys`, unless that is empty.
    ///
    /// The nodes' names start with `prefix/`; an empty prefix stands for the first free one of
    /// `gradients`, `gradients_1` and so on. Calls between `xs` and `ys` are inlined.
    pub fn add_gradients(
        &self,
        prefix: &str,
        ys: &[Endpoint],
        xs: &[Endpoint],
        dys: &[Endpoint],
    ) -> Result<Vec<Endpoint>> {
        let counts_match = dys.is_empty() || dys.len() == ys.len();
        ensure!(counts_match, "there are {} ys, but {} dys", ys.len(), dys.len());

        self.edit(|mut editor| {
            // Asking for an output's type fails if the output does not exist.
            for &output in ys.iter().chain(xs).chain(dys) {
                editor.data_type(output)?;
            }
            let prefix =
                if prefix.is_empty() { default_prefix(&editor) } else { checked(prefix, &editor)? };
            let paths = Paths::find(&mut editor, ys, xs)?;

            let first_new_id = editor.nodes().len() as u32;
            let builder = Builder::new(editor);
            let partials = HashMap::new();
            let mut backprop =
                Backprop { builder: &builder, prefix, first_new_id, paths, partials };
            let gradients = backprop.run(ys, xs, dys)?;
            Ok((builder.finish(), gradients))
        })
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

/// One backward pass.
struct Backprop<'a> {
    builder: &'a Builder,
    /// What the names of the new nodes start with.
    prefix: String,
    /// The id of the first of them.
    first_new_id: u32,
    /// The nodes to visit, and the outputs that are *active*: those that depend on an x through
    /// differentiable ops.
    paths: Paths,
    /// For each output, the parts of its gradient that its readers have passed back so far.
    partials: HashMap<Endpoint, Vec<Expr<'a>>>,
}

impl<'a> Backprop<'a> {
    fn run(&mut self, ys: &[Endpoint], xs: &[Endpoint], dys: &[Endpoint]) -> Result<Vec<Endpoint>> {
        for (position, &y) in ys.iter().enumerate() {
            self.seed(y, dys.get(position).copied())?;
        }
        for id in Vec::from_iter(self.paths.backwards()) {
            self.pass_back(id)?;
        }
        xs.iter().map(|&x| self.result(x)).collect()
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
            if pass.paths.is_active(y.endpoint) {
                ensure!(y.data_type().dtype().is_ok(), "a y must be a tensor");
                pass.accumulate(y.endpoint, dy.unwrap_or_else(|| ones_like(y)));
            }
            Ok(())
        })
    }

    /// Applies a node's gradient rule. All the nodes that read it must have been passed back
    /// already, so that its outputs' gradients are complete.
    fn pass_back(&mut self, id: u32) -> Result<()> {
        let builder = self.builder;
        self.on_behalf_of(id, |pass, node| {
            let outputs = 0..node.output_types.len() as u32;
            let dys = Vec::from_iter(outputs.map(|index| pass.total(Endpoint { node: id, index })));
            let wanted = Vec::from_iter(node.inputs.iter().map(|&x| pass.paths.is_active(x)));
            if dys.iter().all(Option::is_none) || !wanted.contains(&true) {
                return Ok(());
            }

            let rule = formulas::rule(&node.op)
                .ok_or_else(|| error!(Unimplemented, "op {} has no gradient", node.op))?;
            let gradients = rule.apply(builder, id, node, &dys, &wanted)?;
            for (&input, gradient) in node.inputs.iter().zip(gradients) {
                if let Some(gradient) = gradient {
                    pass.accumulate(input, gradient);
                }
            }
            Ok(())
        })
    }

    /// The gradient of an x, as a node under the prefix. It is zeros if the ys depend on x in no
    /// differentiable way.
    fn result(&mut self, x: Endpoint) -> Result<Endpoint> {
        let builder = self.builder;
        self.on_behalf_of(x.node, |pass, _| {
            let dx = pass.total(x).unwrap_or_else(|| zeros_like(builder.expr(x).read()));
            let is_new = dx.endpoint.node >= pass.first_new_id;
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
        let scope = format!("{}/{}_grad", self.prefix, node.name);
        builder.set_device(&node.device);
        builder.scoped(&scope, || work(self, &node)).map_err(|error| node.blame(error))
    }

    fn accumulate(&mut self, output: Endpoint, partial: Expr<'a>) {
        self.partials.entry(output).or_default().push(partial);
    }

    /// The sum of an output's partial gradients, if it has any.
    fn total(&mut self, output: Endpoint) -> Option<Expr<'a>> {
        let partials = self.partials.get_mut(&output)?;
        if partials.len() > 1 {
            *partials = vec![self.builder.op("AddN", partials, &[])];
        }
        partials.first().copied()
    }
}
