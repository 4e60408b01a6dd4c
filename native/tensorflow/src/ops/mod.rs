//! The rules that lower TensorFlow's ops: a file for each family, with its table at the top.
//!
//! A rule reads its node's attributes and inputs from a `Context`, and adds core's ops to it. Many
//! ops become a few others: `OneHot` is a range, a comparison and a select. The same rule serves
//! runs and shape inference. A new family's table must be listed in [`FAMILIES`].

mod binary;
mod boxes;
mod cells;
mod complex;
mod compose;
mod control;
mod conv;
mod cross;
mod ctc;
mod datasets;
mod debug;
mod diagonal;
mod einsum;
mod example;
pub mod files;
mod forests;
mod formula;
mod fourier;
mod fractional_pool;
mod fused_conv;
mod gradient;
mod graph;
mod histogram;
mod image;
mod index;
mod layout;
mod linalg;
mod lists;
mod matmul;
mod media;
mod normalise;
mod pool;
mod quantise;
mod quantized;
mod queues;
mod ragged;
mod random;
mod reduce;
mod round_trip;
mod scatter;
mod search;
mod segment;
mod serialized;
mod sets;
mod shape;
mod space;
mod sparse;
mod special;
mod subwords;
mod tables;
mod text;
mod training;
mod unary;
mod variables;
mod windows;
mod words;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use self::files::uses_files;
use crate::lower::{Rule, Table};

const FAMILIES: &[Table] = &[
    binary::OPS,
    boxes::OPS,
    cells::OPS,
    complex::OPS,
    control::OPS,
    conv::OPS,
    cross::OPS,
    ctc::OPS,
    datasets::OPS,
    debug::OPS,
    diagonal::OPS,
    einsum::OPS,
    example::OPS,
    files::OPS,
    forests::OPS,
    fourier::OPS,
    fractional_pool::OPS,
    fused_conv::OPS,
    gradient::ACTIVATIONS,
    gradient::OPS,
    graph::OPS,
    histogram::OPS,
    image::OPS,
    index::OPS,
    linalg::OPS,
    lists::arrays::OPS,
    lists::optional::OPS,
    lists::tensor_lists::OPS,
    matmul::OPS,
    media::OPS,
    normalise::OPS,
    pool::OPS,
    quantise::OPS,
    quantized::OPS,
    queues::OPS,
    ragged::OPS,
    random::OPS,
    reduce::OPS,
    round_trip::OPS,
    scatter::OPS,
    search::OPS,
    segment::OPS,
    serialized::OPS,
    sets::OPS,
    shape::OPS,
    space::OPS,
    sparse::OPS,
    special::OPS,
    subwords::OPS,
    tables::OPS,
    text::OPS,
    training::OPS,
    unary::OPS,
    variables::OPS,
    windows::OPS,
    words::OPS,
];

/// The names of the ops that Tenon runs, in no order.
pub fn supported_ops() -> impl Iterator<Item = &'static str> {
    FAMILIES.iter().copied().flatten().map(|&(op, _)| op)
}

/// Tenon's rule for an op, if it has one.
pub fn rule(op: &str) -> Option<Rule> {
    static RULES: LazyLock<HashMap<&str, Rule>> =
        LazyLock::new(|| FAMILIES.iter().copied().flatten().copied().collect());
    RULES.get(op).copied()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::op_def::OpDef;

    #[test]
    fn each_rule_is_for_a_different_op_of_tensorflow() {
        let mut seen = std::collections::HashSet::new();
        for (op, _) in FAMILIES.iter().copied().flatten() {
            assert!(OpDef::registered(op).is_some(), "{op} is not an op");
            assert!(seen.insert(op), "{op} has two rules");
        }
    }
}
