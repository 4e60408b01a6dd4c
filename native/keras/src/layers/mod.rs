//! The rules of Keras's layers. Related layers share a file, which starts with a table of them.

mod activation;
mod activation_functions;
mod dense;
mod quantized;
mod regularization;
mod scaling;

use crate::layer::{Rule, Rules};

/// The tables of rules, by the family that the docs list them under.
pub const FAMILIES: &[(&str, &[Rules])] = &[
    ("Core", &[dense::RULES]),
    ("Activation", &[activation::RULES]),
    ("Regularisation", &[regularization::RULES]),
    ("Preprocessing", &[scaling::RULES]),
];

/// Each class with its rule.
pub fn rules() -> impl Iterator<Item = &'static (&'static str, Rule)> {
    FAMILIES.iter().flat_map(|(_, tables)| tables.iter().copied().flatten())
}
