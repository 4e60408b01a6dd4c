//! The rule of each operator. Related operators share a file, which starts with a table of them.
//!
//! | File | Its job |
//! |---|---|
//! | `activation`, `weights` | what several families share: fused activations; quantised weights and biases |
//! | `elementwise`, `reduce` | arithmetic |
//! | `dense`, `conv`, `image` | products, convolutions, pooling and resizing |
//! | `shape`, `index` | moving elements |
//! | `recurrent` | LSTM, RNN and SVDF |
//! | `control`, `state` | loops, branches and calls; variables, tables and random numbers |
//! | `stablehlo`, `windows` | the StableHLO operators that LiteRT runs |
//! | `custom` | Flex operators, and the custom ones that are common |

mod activation;
mod control;
mod conv;
mod custom;
mod dense;
mod elementwise;
mod image;
mod index;
mod recurrent;
mod reduce;
mod shape;
mod stablehlo;
mod state;
mod weights;
mod windows;

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::file::Operator;
use crate::graph::Rule;

/// Operators by name.
type Table = &'static [(&'static str, Rule)];

const BUILTIN_FAMILIES: &[Table] = &[
    control::OPERATORS,
    conv::OPERATORS,
    dense::OPERATORS,
    elementwise::OPERATORS,
    image::OPERATORS,
    index::OPERATORS,
    recurrent::OPERATORS,
    reduce::OPERATORS,
    shape::OPERATORS,
    stablehlo::OPERATORS,
    state::OPERATORS,
    windows::OPERATORS,
];

/// The names of the builtin and custom operators that are translated, apart from Flex operators.
pub fn supported_operators() -> impl Iterator<Item = &'static str> {
    BUILTIN_FAMILIES.iter().copied().flatten().chain(custom::OPERATORS).map(|&(name, _)| name)
}

pub fn rule_for(operator: &Operator) -> Option<Rule> {
    static BUILTINS: LazyLock<HashMap<&str, Rule>> =
        LazyLock::new(|| BUILTIN_FAMILIES.iter().copied().flatten().copied().collect());
    if operator.is_custom {
        custom::rule_for(&operator.name)
    } else {
        BUILTINS.get(operator.name.as_str()).copied()
    }
}
