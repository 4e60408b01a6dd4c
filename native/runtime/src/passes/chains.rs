//! Fuses element-wise ops, so that their values pass through memory once.

use tenon_core::op::{Chain, Link};
use tenon_core::{Graph, Node, Op, Result, Value};

use super::draft::Draft;
use super::{Context, rewrite};

/// A chain has at most this many links, which bounds a kernel's registers.
const MOST_LINKS: usize = 16;

/// A CUDA kernel has 4,096 bytes of arguments, of which each input takes 208.
const MOST_INPUTS: usize = 19;

pub(super) fn run(graph: &Graph, _: &Context<'_>) -> Result<Graph> {
    rewrite(graph, |draft, value| {
        let value = with_comparison(draft, value)?.unwrap_or(value);
        if links_of(draft, value).is_none() {
            return Ok(None);
        }
        let mut links = 1;
        // An input with a smaller shape stays out: the chain would compute it for every element.
        let mut joins = |&input: &Value| {
            let own = links_of(draft, input)
                .filter(|_| draft.has_one_use(input) && draft.same_shape(input, value));
            own.filter(|own| links + own.len() <= MOST_LINKS)
                .inspect(|own| links += own.len())
                .is_some()
        };
        let mut members: Vec<_> =
            draft.producer(value).inputs.iter().copied().filter(&mut joins).collect();
        if members.is_empty() {
            return Ok(Some(value));
        }
        members.push(value);
        let (chain, inputs) = join(draft, &members, links_of);
        if inputs.len() > MOST_INPUTS {
            return Ok(Some(value));
        }
        draft.fuse(chain, &inputs, &members).map(Some)
    })
}

/// A chain of a `Select` or a `Cast` and the comparison of floats before it, whose booleans then
/// never reach memory. Each reader of a comparison makes it anew.
fn with_comparison(draft: &mut Draft, value: Value) -> Result<Option<Value>> {
    let node = draft.producer(value);
    let compares_floats = |&&mask: &&Value| {
        draft
            .as_binary(mask)
            .is_some_and(|(function, x, _)| function.is_predicate() && draft.is_f32(x))
    };
    let takes_mask = matches!(node.op, Op::Select | Op::Cast(_)) && draft.is_f32(value);
    let Some(&mask) = node.inputs.first().filter(|_| takes_mask).filter(compares_floats) else {
        return Ok(None);
    };
    let (chain, inputs) =
        join(draft, &[mask, value], |draft, value| Some(vec![link_of(draft.producer(value))]));
    draft.fuse(chain, &inputs, &[mask, value]).map(Some)
}

/// A node's op, on its inputs in order.
pub(super) fn link_of(node: &Node) -> Link {
    Link { op: node.op.clone(), operands: (0..node.inputs.len()).collect() }
}

/// The links that compute a value from its node's inputs, if it can be part of a chain.
fn links_of(draft: &Draft, value: Value) -> Option<Vec<Link>> {
    let node = draft.producer(value);
    match &node.op {
        Op::Chain(chain) => Some(chain.links.clone()),
        Op::Unary(_) | Op::Binary(_) if draft.is_f32(value) => Some(vec![link_of(node)]),
        _ => None,
    }
}

/// One chain that computes the members in order, and its inputs.
pub(super) fn join(
    draft: &Draft,
    members: &[Value],
    links_of: fn(&Draft, Value) -> Option<Vec<Link>>,
) -> (Chain, Vec<Value>) {
    let mut inputs = Vec::new();
    for input in members.iter().flat_map(|&member| &draft.producer(member).inputs) {
        if !members.contains(input) && !inputs.contains(input) {
            inputs.push(*input);
        }
    }
    // The value that each position holds, where it has a name in the graph.
    let mut held: Vec<_> = inputs.iter().copied().map(Some).collect();
    let mut links = Vec::new();
    for &member in members {
        let find = |input: &Value| held.iter().position(|&value| value == Some(*input));
        let mut positions: Vec<_> = draft.producer(member).inputs.iter().filter_map(find).collect();
        for Link { op, operands } in links_of(draft, member).into_iter().flatten() {
            links.push(Link {
                op,
                operands: operands.iter().map(|&operand| positions[operand]).collect(),
            });
            positions.push(held.len());
            held.push(None);
        }
        held[inputs.len() + links.len() - 1] = Some(member);
    }
    (Chain { links }, inputs)
}
