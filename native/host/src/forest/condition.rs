//! What a node asks of an example. YDF's seven kinds of condition become three.

use tenon_core::{Result, ensure, refuse};

use super::features::{Categorical, Feature, Features, Input, Numerical};
use super::messages::{self, NodeCondition};

/// A question, and its answer for an example whose value is missing.
pub struct Condition {
    pub question: Question,
    pub if_missing: bool,
    /// Whether it asks only if the value is missing. Then no other value satisfies the question.
    pub asks_if_missing: bool,
}

pub enum Question {
    /// Whether a number is at least the threshold.
    AtLeast { position: usize, threshold: f32, mean: f64, is_discretised: bool },
    /// Whether a category, or any in a set, is among these.
    AnyOf { source: Source, categories: Categories },
    /// Whether a weighted sum of numbers is at least the threshold.
    Oblique { terms: Vec<Term>, threshold: f32 },
}

/// Where a question finds an example's categories.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Source {
    pub feature: Categorical,
    /// Whether an item of a set is overlooked if a greater one comes before it.
    pub assumes_sorted: bool,
}

pub enum Categories {
    /// In ascending order.
    List(Vec<u32>),
    /// A bit for each category, the lowest bit of a byte first.
    Bitmap(Vec<u8>),
}

pub struct Term {
    pub position: usize,
    pub weight: f32,
    pub mean: f32,
    /// What stands in for a missing value. If that is NaN, the whole sum counts as missing.
    pub replacement: f32,
}

impl Categories {
    pub fn contains(&self, category: u32) -> bool {
        match self {
            Self::List(list) => list.binary_search(&category).is_ok(),
            Self::Bitmap(bytes) => {
                bytes.get(category as usize / 8).is_some_and(|byte| byte >> (category % 8) & 1 == 1)
            }
        }
    }

    /// Calls `visit` with each category that is less than `end`.
    pub fn for_each_below(&self, end: u32, visit: impl FnMut(u32)) {
        match self {
            Self::List(list) => list.iter().copied().filter(|&each| each < end).for_each(visit),
            Self::Bitmap(bytes) => {
                let all = (0..end).take(bytes.len().saturating_mul(8));
                all.filter(|&each| self.contains(each)).for_each(visit);
            }
        }
    }

    pub fn heap_bytes(&self) -> usize {
        match self {
            Self::List(list) => size_of_val(&list[..]),
            Self::Bitmap(bytes) => bytes.len(),
        }
    }
}

impl Condition {
    pub fn new(message: NodeCondition, features: &Features) -> Result<Self> {
        let mut kinds = message.condition.unwrap_or_default();
        let asks_if_missing = kinds.na_condition.is_some();
        let question = match kinds.oblique_condition.take() {
            Some(oblique) => weighted_sum(oblique, features)?,
            None => match features.get(message.attribute)? {
                Feature::Numerical(feature) => about_number(kinds, feature)?,
                &Feature::Categorical(feature) => about_categories(kinds, feature)?,
            },
        };
        Ok(Self { question, if_missing: message.na_value || asks_if_missing, asks_if_missing })
    }

    pub fn heap_bytes(&self) -> usize {
        match &self.question {
            Question::AtLeast { .. } => 0,
            Question::AnyOf { categories, .. } => categories.heap_bytes(),
            Question::Oblique { terms, .. } => size_of_val(&terms[..]),
        }
    }
}

fn about_number(kinds: messages::Condition, feature: &Numerical) -> Result<Question> {
    let is_discretised = kinds.discretized_higher_condition.is_some();
    let threshold = if kinds.na_condition.is_some() {
        // No number is at least NaN.
        f32::NAN
    } else if let Some(higher) = kinds.higher_condition {
        higher.threshold
    } else if let Some(higher) = kinds.discretized_higher_condition {
        let bin = higher.threshold;
        let boundary = usize::try_from(i64::from(bin) - 1).ok();
        match boundary.and_then(|boundary| feature.boundaries.get(boundary)) {
            Some(&least) => least,
            None => refuse!("a node compares with bin {bin}, which its column lacks"),
        }
    } else {
        refuse!("a node's condition does not fit its numerical column");
    };
    let &Numerical { position, mean, .. } = feature;
    Ok(Question::AtLeast { position, threshold, mean, is_discretised })
}

fn about_categories(kinds: messages::Condition, feature: Categorical) -> Result<Question> {
    let categories = if kinds.na_condition.is_some() {
        Categories::List(Vec::new())
    } else if kinds.true_value_condition.is_some() && feature.input == Input::Booleans {
        Categories::List(vec![1])
    } else if let Some(contains) = kinds.contains_bitmap_condition {
        Categories::Bitmap(contains.elements_bitmap)
    } else if let Some(contains) = kinds.contains_condition {
        // A negative one becomes too large for any example to have it.
        let mut list = Vec::from_iter(contains.elements.into_iter().map(i32::cast_unsigned));
        list.sort_unstable();
        Categories::List(list)
    } else {
        refuse!("a node's condition does not fit its categorical column");
    };
    Ok(Question::AnyOf { source: Source { feature, assumes_sorted: false }, categories })
}

fn weighted_sum(oblique: messages::Oblique, features: &Features) -> Result<Question> {
    let messages::Oblique { attributes, weights, threshold, na_replacements } = oblique;
    let count = attributes.len();
    let is_whole = weights.len() == count && [0, count].contains(&na_replacements.len());
    ensure!(is_whole, "an oblique split lacks a weight or a replacement for a column");

    let mut terms = Vec::with_capacity(count);
    for (index, (column, weight)) in attributes.into_iter().zip(weights).enumerate() {
        let &Feature::Numerical(Numerical { position, mean, .. }) = features.get(column)? else {
            refuse!("an oblique split has column {column}, which is not numerical");
        };
        let replacement = na_replacements.get(index).copied().unwrap_or(f32::NAN);
        terms.push(Term { position, weight, mean: mean as f32, replacement });
    }
    Ok(Question::Oblique { terms, threshold })
}
