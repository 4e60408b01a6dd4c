//! Conditions that are known before a run, such as a test of a rank.

use std::cmp::Ordering;

use tenon_core::op::{Binary, Reduce, Reduction, Unary};
use tenon_core::{Bool, DType, Dim, Graph, Op, Value};

use super::scope::original;

/// How many ops back a condition is followed.
const FARTHEST: usize = 8;
const MOST_ELEMENTS: usize = 64;

/// The value of one boolean, if it is the same in every run.
pub fn truth(condition: Value, graph: &Graph) -> Option<bool> {
    if let [truth] = truths(condition, graph, FARTHEST)?[..] { Some(truth) } else { None }
}

fn truths(value: Value, graph: &Graph, reach: usize) -> Option<Vec<bool>> {
    let value = original(value, graph);
    let (node, fact, reach) = (graph.producer(value), graph.fact(value), reach.checked_sub(1)?);
    let count = fact.shape.count().size().filter(|&count| count <= MOST_ELEMENTS)?;
    let logical = |input: usize| truths(node.inputs[input], graph, reach);
    let numbers = |input: usize| graph.fact(node.inputs[input]).elements();
    let zero = || Some(vec![Dim::from(0)]);
    match node.op {
        _ if fact.dtype != DType::Bool => None,
        Op::Const(ref tensor) => Some(tensor.data::<Bool>().iter().map(|x| x.get()).collect()),
        Op::Reshape(_) | Op::Expect(_) => logical(0),
        Op::Unary(Unary::LogicalNot) => Some(logical(0)?.iter().map(|x| !x).collect()),
        Op::Cast(_) => pairwise(count, numbers(0), zero(), |x, y| compare(Binary::NotEqual, x, y)),
        Op::Binary(op @ (Binary::LogicalAnd | Binary::LogicalOr)) => {
            // One side may settle it alone.
            let (sides, decisive) = ([logical(0), logical(1)], op == Binary::LogicalOr);
            if sides.iter().flatten().any(|side| side[..] == [decisive]) {
                return Some(vec![decisive; count]);
            }
            let [x, y] = sides;
            pairwise(count, x, y, |x, y| Some(if x == decisive { x } else { y }))
        }
        Op::Binary(op) => pairwise(count, numbers(0), numbers(1), |x, y| compare(op, x, y)),
        Op::Reduce(Reduce { reduction, .. }) if count == 1 => match reduction {
            Reduction::Min => Some(vec![!logical(0)?.contains(&false)]),
            Reduction::Max => Some(vec![logical(0)?.contains(&true)]),
            _ => None,
        },
        _ => None,
    }
}

/// Each operand has one element or all of them.
fn pairwise<T: Copy>(
    count: usize,
    x: Option<Vec<T>>,
    y: Option<Vec<T>>,
    function: impl Fn(T, T) -> Option<bool>,
) -> Option<Vec<bool>> {
    let [x, y] = [x, y].map(|all| all.filter(|all| [1, count].contains(&all.len())));
    let (x, y) = (x?, y?);
    (0..count).map(|at| function(x[at % x.len()], y[at % y.len()])).collect()
}

fn compare(op: Binary, x: Dim, y: Dim) -> Option<bool> {
    let order = if x.same(y) { Ordering::Equal } else { x.known()?.cmp(&y.known()?) };
    Some(match op {
        Binary::Equal => order.is_eq(),
        Binary::NotEqual => order.is_ne(),
        Binary::Less => order.is_lt(),
        Binary::LessEqual => order.is_le(),
        Binary::Greater => order.is_gt(),
        Binary::GreaterEqual => order.is_ge(),
        _ => return None,
    })
}
