//! The best tree of a directed graph, as dependency parsers need it.
//!
//! This is the algorithm of Chu, Liu and Edmonds, in time n². Each *group* of nodes takes the best
//! arc into it. Groups whose arcs form a cycle merge into a new group, which is then entered where
//! the least is lost by giving up an arc of the cycle.

use tenon_core::pattern::Part::Axis;
use tenon_core::pattern::{Pattern, match_shapes};
use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, refuse, stop};

use crate::elements::room;
use crate::integers::below;
use crate::kernel::HostKernel;

/// The source of a node that is only padding.
const PADDING: i32 = -1;

/// Finds the spanning tree with the greatest score for each graph of a batch.
///
/// It takes the int32 number of nodes in each graph, and float64 scores of the shape `[graphs,
/// targets, sources]`. A score on the diagonal is that of a root, and one that is not finite stands
/// for no arc. It gives each tree's score, and the source of each node, which for a root is itself.
pub struct MaxSpanningTree {
    /// Whether there may be several roots.
    pub is_forest: bool,
}

impl HostKernel for MaxSpanningTree {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let patterns: [&Pattern; 2] = [&[Axis('b')], &[Axis('b'), Axis('n'), Axis('n')]];
        let sizes = match_shapes(inputs, &patterns, "each graph needs a square matrix of scores")?;
        Ok(vec![sizes.shape(patterns[0]), sizes.shape(&patterns[1][..2])])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let shape = inputs[1].shape();
        let width = shape[1];
        let mut totals = Tensor::zeros(DType::F64, &shape[..1])?;
        let mut sources = Tensor::zeros(DType::I32, &shape[..2])?;
        sources.data_mut().fill(PADDING);

        for (graph, &node_count) in inputs[0].data::<i32>().iter().enumerate() {
            let node_count = below(node_count.into(), width + 1, "the number of nodes")?;
            let scores = &inputs[1].data::<f64>()[graph * width * width..];
            let score = |target: usize, source: usize| scores[target * width + source];
            let Some(tree) = self.solve(node_count, &score)? else {
                refuse!("graph {graph} has no spanning tree");
            };
            for (target, source) in tree.into_iter().enumerate() {
                totals.data_mut::<f64>()[graph] += score(target, source);
                sources.data_mut()[graph * width + target] = source as i32;
            }
        }
        Ok(vec![totals, sources])
    }
}

/// What taking an arc gains. Fewer roots count for more than any score.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Gain {
    roots_saved: i32,
    score: f64,
}

#[derive(Clone, Copy)]
struct Arc {
    gain: Gain,
    source: usize,
    target: usize,
}

struct Group {
    /// The best arc from each node, and last the best choice of a root. Merging takes them.
    arcs: Vec<Option<Arc>>,
    chosen: Option<Arc>,
    /// The group that it has been merged into.
    parent: Option<usize>,
}

impl MaxSpanningTree {
    /// The source of each node, if there is a tree.
    fn solve(
        &self,
        count: usize,
        score: &dyn Fn(usize, usize) -> f64,
    ) -> Result<Option<Vec<usize>>> {
        let groups = (0..count).map(|target| self.lone_node(target, count, score));
        let mut groups = groups.collect::<Result<Vec<_>>>()?;
        // The outermost group of each node.
        let mut group_of = Vec::from_iter(0..count);

        let mut current = 0;
        while current < groups.len() {
            stop::check()?;
            let enters = |arc: &Arc| arc.source == arc.target || group_of[arc.source] != current;
            let entering = groups[current].arcs.iter().flatten().copied().filter(enters);
            let Some(chosen) = entering.reduce(better) else { return Ok(None) };
            groups[current].chosen = Some(chosen);
            if let Some(cycle) = cycle_through(current, &groups, &group_of) {
                merge(&cycle, &mut groups);
                group_of.iter_mut().for_each(|it| *it = groups[*it].parent.unwrap_or(*it));
            }
            current += 1;
        }

        // From the outermost group in, an arc replaces the choices of all groups that it enters.
        let mut sources = vec![0; count];
        for group in (0..groups.len()).rev() {
            let Some(arc) = groups[group].chosen else { continue };
            sources[arc.target] = arc.source;
            let mut entered = arc.target;
            while entered != group {
                groups[entered].chosen = None;
                entered = groups[entered].parent.unwrap_or(group);
            }
        }
        let root_count = (0..count).filter(|&node| sources[node] == node).count();
        Ok((root_count == 1 || (self.is_forest && root_count > 0)).then_some(sources))
    }

    fn lone_node(
        &self,
        target: usize,
        count: usize,
        score: &dyn Fn(usize, usize) -> f64,
    ) -> Result<Group> {
        let arc = |source: usize| {
            let roots_saved = -i32::from(source == target && !self.is_forest);
            let gain = Gain { roots_saved, score: score(target, source) };
            gain.score.is_finite().then_some(Arc { gain, source, target })
        };
        let mut arcs = room(count + 1)?;
        arcs.extend((0..count).map(|source| arc(source).filter(|_| source != target)));
        arcs.push(arc(target));
        Ok(Group { arcs, chosen: None, parent: None })
    }
}

fn better(first: Arc, second: Arc) -> Arc {
    if second.gain > first.gain { second } else { first }
}

/// The groups on the cycle that a group's arc closes, if it closes one.
fn cycle_through(start: usize, groups: &[Group], group_of: &[usize]) -> Option<Vec<usize>> {
    let mut cycle = Vec::new();
    let mut group = start;
    loop {
        cycle.push(group);
        let arc = groups[group].chosen.filter(|arc| arc.source != arc.target)?;
        group = group_of[arc.source];
        if group == start {
            return Some(cycle);
        }
    }
}

/// Adds the group that takes the place of a cycle.
fn merge(cycle: &[usize], groups: &mut Vec<Group>) {
    let parent = groups.len();
    let mut merged: Vec<Option<Arc>> = vec![None; groups[cycle[0]].arcs.len()];
    for &member in cycle {
        let member = &mut groups[member];
        member.parent = Some(parent);
        let given_up = member.chosen.expect("a group on a cycle has an arc").gain;
        for (best, arc) in merged.iter_mut().zip(std::mem::take(&mut member.arcs)) {
            let Some(mut arc) = arc else { continue };
            arc.gain.roots_saved -= given_up.roots_saved;
            arc.gain.score -= given_up.score;
            *best = Some(best.map_or(arc, |best| better(best, arc)));
        }
    }
    groups.push(Group { arcs: merged, chosen: None, parent: None });
}
