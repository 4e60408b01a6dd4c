//! The rules of Keras's layers. Related layers share a file, which starts with a table of them.

pub mod activation;
pub mod activation_functions;
mod applications;
mod attention;
pub mod convolution;
mod dense;
mod locally_connected;
mod masking;
mod merging;
mod multi_head;
mod normalization;
pub mod pooling;
mod preprocessing;
mod quantized;
mod recurrent;
mod recurrent_cells;
mod regularization;
mod reshaping;
mod scaling;
pub mod window;
mod wrappers;

use self::preprocessing::{
    audio, augmentation, categories, composition, contrast, images, lookup, text,
};
use crate::layer::{Rule, Rules};

/// The tables of rules, by the family that the docs list them under.
pub const FAMILIES: &[(&str, &[Rules])] = &[
    ("Core", &[dense::RULES, masking::RULES]),
    ("Activation", &[activation::RULES]),
    ("Convolution", &[convolution::RULES, locally_connected::RULES]),
    ("Pooling", &[pooling::RULES]),
    ("Reshaping", &[reshaping::RULES]),
    ("Merging", &[merging::RULES]),
    ("Normalisation", &[normalization::RULES]),
    ("Regularisation", &[regularization::RULES]),
    ("Attention", &[attention::RULES, multi_head::RULES]),
    ("Recurrent", &[recurrent::RULES, wrappers::RULES]),
    ("Applications", &[applications::RULES]),
    (
        "Preprocessing",
        &[
            scaling::RULES,
            audio::RULES,
            categories::RULES,
            contrast::RULES,
            images::RULES,
            lookup::RULES,
            composition::RULES,
            text::RULES,
        ],
    ),
    ("Augmentation", &[augmentation::RULES]),
];

/// Each class with its rule.
pub fn rules() -> impl Iterator<Item = &'static (&'static str, Rule)> {
    FAMILIES.iter().flat_map(|(_, tables)| tables.iter().copied().flatten())
}
