//! The rules that lower TensorFlow's ops: a file for each family, with its table at the top.

mod graph;
mod matmul;

use std::collections::HashMap;
use std::sync::LazyLock;

use tenon_core::{Result, Value};

use crate::lower::{Context, Lowered};

/// The ops of one family, each with its rule.
type Table = &'static [(&'static str, Rule)];

const FAMILIES: &[Table] = &[graph::OPS, matmul::OPS];

/// How a node becomes core's ops. The variants differ in what the node gives.
#[derive(Clone, Copy)]
pub enum Rule {
    /// One tensor.
    One(fn(&Context) -> Result<Value>),
    /// Any number of tensors.
    Many(fn(&Context) -> Result<Vec<Value>>),
    /// Outputs that need not be tensors.
    Any(fn(&Context) -> Result<Vec<Lowered>>),
}

impl Rule {
    pub fn apply(self, cx: &Context) -> Result<Vec<Lowered>> {
        match self {
            Self::One(rule) => Ok(vec![Lowered::Value(rule(cx)?)]),
            Self::Many(rule) => Ok(rule(cx)?.into_iter().map(Lowered::Value).collect()),
            Self::Any(rule) => rule(cx),
        }
    }
}

pub fn rule(op: &str) -> Option<Rule> {
    static RULES: LazyLock<HashMap<&str, Rule>> =
        LazyLock::new(|| FAMILIES.iter().copied().flatten().copied().collect());
    RULES.get(op).copied()
}
