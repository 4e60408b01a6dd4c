//! Leaving out the nodes that only control edges lead to, unless they have effects.
//!
//! TensorFlow makes a function's results wait for every node that reads a variable. A run that
//! feeds a late layer would so need all the earlier layers, and their inputs. Here such a node gives
//! way to a *stand-in*: a `NoOp` that waits for whatever the node would have waited for. So the
//! nodes that do run keep their order.

use std::collections::HashSet;
use std::sync::Arc;

use tenon_core::{Endpoint, Request, Result};

use super::effects::Effect;
use super::opening::Opened;
use crate::Node;
use crate::function::Library;
use crate::node::{OpKind, needed_ids};
use crate::op_def::OpDef;

/// How a search has come to a node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Unreached,
    /// A node that does not run reads it.
    ByUnusedInput,
    ByControlEdge,
    /// The node runs.
    Needed,
}

/// Redirects the control edges to nodes that need not run.
pub fn prune(opened: &mut Opened, library: &Library) -> Result<()> {
    if has_branches_or_loops(opened) {
        return Ok(());
    }
    let feeds = HashSet::from_iter(opened.request.feeds.iter().copied());
    let reaches = search(opened, &feeds, library);
    let is_needed = |id: u32| reaches[id as usize] == Reach::Needed;

    // The stand-ins follow the nodes, in the same order.
    let count = opened.nodes.len() as u32;
    let redirect = |id: u32| if is_needed(id) { id } else { count + id };
    let mut no_op = Node { op: "NoOp".into(), ..Node::default() };
    no_op.define(OpDef::registered(&no_op.op))?;

    let mut stand_ins = Vec::new();
    for (id, node) in (0..).zip(&mut opened.nodes) {
        let awaited = node.control_inputs.iter().copied().chain(producers(&node.inputs, &feeds));
        let control_inputs = awaited.map(redirect).collect();
        stand_ins.push(Arc::new(Node { control_inputs, ..no_op.clone() }));

        if is_needed(id) && !node.control_inputs.is_empty() {
            Arc::make_mut(node).control_inputs.iter_mut().for_each(|id| *id = redirect(*id));
        }
    }
    opened.nodes.extend(stand_ins);
    Ok(())
}

/// In TensorFlow 1's branches and loops, control edges also say whether a node runs at all.
fn has_branches_or_loops(Opened { nodes, request, .. }: &Opened) -> bool {
    let Request { feeds, fetches, targets, .. } = request;
    let steers = |&id: &u32| matches!(nodes[id as usize].kind(), OpKind::Switch | OpKind::Enter);
    needed_ids(nodes, feeds, fetches, targets).iter().any(steers)
}

/// How each node is reached from the request's fetches and targets.
fn search(opened: &Opened, feeds: &HashSet<Endpoint>, library: &Library) -> Vec<Reach> {
    let Opened { nodes, request, entries } = opened;
    let roots = producers(&request.fetches, feeds).chain(request.targets.iter().copied());
    let mut pending = Vec::from_iter(roots.map(|id| (id, Reach::Needed)));
    let mut reaches = vec![Reach::Unreached; nodes.len()];
    while let Some((id, mut reach)) = pending.pop() {
        if reach <= reaches[id as usize] {
            continue;
        }
        let node = &nodes[id as usize];
        if reach != Reach::Needed && runs_for_effect(Effect::of(node, library), reach) {
            reach = Reach::Needed;
        }
        reaches[id as usize] = reach;

        pending.extend(node.control_inputs.iter().map(|&id| (id, Reach::ByControlEdge)));
        // All of a call's nodes wait for its entry, but need only the arguments that they read.
        if !entries.contains(&id) {
            let onward = if reach == Reach::Needed { reach } else { Reach::ByUnusedInput };
            pending.extend(producers(&node.inputs, feeds).map(|id| (id, onward)));
        }
    }
    reaches
}

fn runs_for_effect(effect: Effect, reach: Reach) -> bool {
    match effect {
        Effect::None => false,
        // TensorFlow gives an op a control edge if it has an effect.
        Effect::Unknown => reach == Reach::ByControlEdge,
        Effect::Some => true,
    }
}

/// The nodes that give those of some outputs that are not fed.
fn producers(outputs: &[Endpoint], feeds: &HashSet<Endpoint>) -> impl Iterator<Item = u32> {
    outputs.iter().filter(|output| !feeds.contains(output)).map(|output| output.node)
}
