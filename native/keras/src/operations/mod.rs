//! The ops that `x / 255` or `keras.ops` leave in a config.

use crate::layer::{Rule, Rules};

/// The ops of Keras 3, by class.
const RULES: Rules = &[];

/// The rule for an op of Keras 3.
pub fn find(class: &str) -> Option<Rule> {
    RULES.iter().find(|(name, _)| *name == class).map(|&(_, rule)| rule)
}
