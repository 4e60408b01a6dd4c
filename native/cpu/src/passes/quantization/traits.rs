//! What the pass knows of each value of the graph that it is building.

use tenon_core::op::{Binary, PoolKind, Unary};
use tenon_core::{DType, Graph, Node, Op, Value};

use crate::fused::{Encoding, Grid, Narrow};
use crate::passes::moves::{may_pad_with_nonzero, moved_inputs};

/// What holds for all results of one node.
#[derive(Clone, Copy)]
pub(super) struct NodeTraits {
    /// Whether they depend on constants and variables alone.
    pub is_constant: bool,
    /// An infinity counts too, since arithmetic can turn it into NaN.
    pub may_have_nan: bool,
    pub on_grid: Option<OnGrid>,
}

/// The grid that all of a float tensor's numbers lie on.
#[derive(Clone, Copy)]
pub(super) struct OnGrid {
    pub grid: Grid,
    /// Whether the pass `narrow` can follow it back to levels. Otherwise it has to be encoded anew,
    /// which loses nothing.
    pub is_stored_so: bool,
}

/// The traits of each node of a growing graph.
#[derive(Default)]
pub(super) struct Traits(Vec<NodeTraits>);

impl Traits {
    pub fn of(&mut self, graph: &Graph, value: Value) -> NodeTraits {
        while self.0.len() <= value.node {
            let node = &graph.nodes()[self.0.len()];
            let is_derived =
                node.op.is_pure() && self.of_each(&node.inputs).all(|it| it.is_constant);
            self.0.push(NodeTraits {
                is_constant: is_derived || matches!(node.op, Op::Read(_)),
                may_have_nan: self.may_have_nan(node, is_derived),
                on_grid: self.on_grid(graph, node),
            });
        }
        self.0[value.node]
    }

    fn of_each(&self, values: &[Value]) -> impl Iterator<Item = NodeTraits> {
        values.iter().map(|value| self.0[value.node])
    }

    fn may_have_nan(&self, node: &Node, is_derived_from_constants: bool) -> bool {
        if node.outputs.iter().all(|output| !output.dtype.is_float()) {
            return false;
        }
        if let Op::Const(tensor) = &node.op {
            return tensor.dtype() != DType::F32
                || !tensor.data::<f32>().iter().all(|x| x.is_finite());
        }
        let keeps_finite = is_derived_from_constants || keeps_finite(node);
        !keeps_finite || self.of_each(&node.inputs).any(|it| it.may_have_nan)
    }

    fn on_grid(&self, graph: &Graph, node: &Node) -> Option<OnGrid> {
        if let Some(Encoding::Levels(grid)) = Narrow::decoded_by(&node.op) {
            return Some(OnGrid { grid, is_stored_so: true });
        }
        let (sources, is_move) = match &node.op {
            _ if may_pad_with_nonzero(graph, node) => return None,
            // These choose among their input's numbers and zero.
            Op::Unary(Unary::Relu) => (1, false),
            Op::Pool(pool) if pool.kind != PoolKind::Average => (1, false),
            Op::Resize(resize) if !resize.bilinear => (1, false),
            _ => (moved_inputs(node)?, node.outputs.len() == 1),
        };
        let sources: Vec<OnGrid> =
            self.of_each(&node.inputs[..sources]).map(|it| it.on_grid).collect::<Option<_>>()?;
        let grid = sources.first()?.grid;
        let is_stored_so = is_move && sources.iter().all(|source| source.is_stored_so);
        sources.iter().all(|source| source.grid == grid).then_some(OnGrid { grid, is_stored_so })
    }
}

/// Whether an op's results are finite if its inputs are, and are as small as levels make them.
fn keeps_finite(node: &Node) -> bool {
    use Binary::{Add, Maximum, Minimum, Mul, Sub};
    use Unary::{HardSwish, LeakyRelu, Relu, Relu6, Sigmoid, Swish, Tanh};

    match &node.op {
        Op::MatMul(_) | Op::Conv(_) | Op::Pool(_) | Op::Resize(_) | Op::Cast(DType::F32) => true,
        Op::Binary(Add | Sub | Mul | Maximum | Minimum) => true,
        Op::Unary(Relu | Relu6 | LeakyRelu(_) | Sigmoid | Swish | HardSwish | Tanh) => true,
        op => Narrow::decoded_by(op).is_some() || moved_inputs(node).is_some(),
    }
}
