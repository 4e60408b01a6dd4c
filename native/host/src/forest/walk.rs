//! The flat trees, and the way of an example down them.
//!
//! A step down a tree has no branch, but must wait for the one before. So an example walks several
//! trees at once, whose steps the processor overlaps. A block of examples goes through one such
//! group of trees before the next, while its nodes are in the cache.

use tenon_core::Result;

use super::slots::{Block, Example, Slots, Test};
use crate::elements::room;

/// How many trees are walked at once.
const LANES: usize = 8;

/// So many steps are taken between two checks whether all trees have reached a leaf. Boosted trees
/// of the default depth need no check.
const STEPS_PER_CHECK: usize = 6;

/// A split or a leaf. A leaf's test never holds, so it leads to itself. Its threshold is one more
/// than its number in the forest.
#[derive(Clone, Copy)]
struct Node {
    test: Test,
    /// The index of the child for "no". The one for "yes" comes next.
    child: u32,
}

/// Trees that are walked at once.
struct Group {
    /// If there are too few trees, the first is repeated.
    roots: [u32; LANES],
    tree_count: usize,
    /// The most splits between a root and a leaf.
    depth: usize,
    has_general_tests: bool,
}

/// Trees of any size, whose nodes are in one array.
pub struct FlatTrees {
    nodes: Vec<Node>,
    groups: Vec<Group>,
    /// The most steps that an example takes, in all trees together.
    pub step_count: usize,
}

impl FlatTrees {
    pub fn new(trees: &[Vec<Option<Test>>]) -> Result<Self> {
        let mut nodes = room(trees.iter().map(Vec::len).sum())?;
        let mut leaf_count = 0;
        let mut groups = Vec::new();
        for trees in trees.chunks(LANES) {
            let mut roots = [nodes.len() as u32; LANES];
            let mut depth = 0;
            for (root, tree) in roots.iter_mut().zip(trees) {
                *root = nodes.len() as u32;
                depth = depth.max(append_tree(tree, &mut nodes, &mut leaf_count));
            }
            let has_general_tests = trees.iter().flatten().flatten().any(Test::is_general);
            groups.push(Group { roots, tree_count: trees.len(), depth, has_general_tests });
        }
        let step_count = groups.iter().map(|group| LANES * (group.depth + 1)).sum();
        Ok(Self { nodes, groups, step_count })
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&self.nodes[..]) + size_of_val(&self.groups[..])
    }

    /// Calls `arrive` with each example's position in the block, the index of a tree, and the
    /// numbers in the forest of its leaves in that tree and the next few.
    pub fn walk(&self, slots: &Slots, block: &Block, mut arrive: impl FnMut(usize, usize, &[u32])) {
        for (group, first_tree) in self.groups.iter().zip((0..).step_by(LANES)) {
            for (position, row) in block.rows().enumerate() {
                let leaves = if group.has_general_tests {
                    let example =
                        Example { batch: block.batch, index: block.start + position, row };
                    self.descend(group, move |test| slots.holds(test, &example))
                } else {
                    self.descend(group, move |test| test.holds(row))
                };
                arrive(position, first_tree, &leaves[..group.tree_count]);
            }
        }
    }

    /// The numbers of the leaves that an example reaches in a group, given its answer to any test.
    ///
    /// Inlined into a larger function, it would not keep the lanes in registers.
    #[inline(never)]
    fn descend(&self, group: &Group, holds: impl Fn(&Test) -> bool) -> [u32; LANES] {
        let nodes = &self.nodes[..];
        let mut lanes = group.roots;
        let mut steps_left = group.depth;
        loop {
            let steps = steps_left.min(STEPS_PER_CHECK);
            for _ in 0..steps {
                for lane in &mut lanes {
                    let node = &nodes[*lane as usize];
                    *lane = node.child + u32::from(holds(&node.test));
                }
            }
            steps_left -= steps;
            if steps_left == 0 || lanes.iter().all(|&lane| nodes[lane as usize].child == lane) {
                break;
            }
        }
        for lane in &mut lanes {
            *lane = nodes[*lane as usize].test.threshold - 1;
        }
        lanes
    }
}

/// Appends the nodes of a whole tree, its root first, and gives its depth.
fn append_tree(tree: &[Option<Test>], nodes: &mut Vec<Node>, leaf_count: &mut u32) -> usize {
    let unset = Node { test: Test::never(1), child: 0 };
    // The index and the depth of each node that is still to come, the next one last.
    let mut awaited = vec![(nodes.len() as u32, 0)];
    nodes.push(unset);
    let mut tree_depth = 0;
    for &test in tree {
        let (index, depth) = awaited.pop().expect("the tree is whole");
        tree_depth = tree_depth.max(depth);
        nodes[index as usize] = if let Some(test) = test {
            let child = nodes.len() as u32;
            nodes.extend([unset; 2]);
            awaited.extend([(child + 1, depth + 1), (child, depth + 1)]);
            Node { test, child }
        } else {
            *leaf_count += 1;
            Node { test: Test::never(*leaf_count), child: index }
        };
    }
    tree_depth
}
