//! The cases in which YDF's engines disagree.
//!
//! YDF's op picks an engine for each forest, and the results depend on that choice where values
//! are missing or odd. Tenon has one engine for all forests. To give the op's results, it works out
//! which the op would pick, and changes the conditions to match.

use super::condition::{Categories, Condition, Question};
use super::features::Input;

/// The most leaves in a tree that YDF gives to its QuickScorer engine.
const QUICK_SCORER_LEAVES: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    /// It takes any forest.
    Slow,
    /// It takes one whose conditions treat a missing category as the most frequent one. If there
    /// are oblique splits, they must also treat a missing number as the mean.
    Fast,
}

/// A tree's nodes, each before its children, and the child for "no" first. A leaf is `None`.
pub type Tree = Vec<Option<Condition>>;

/// What decides the choice, beside the conditions.
pub struct Eligibility {
    pub for_fast: bool,
    pub for_quick_scorer: bool,
}

/// Finds the engine that YDF would use, and makes the conditions answer as they do there.
pub fn imitate(trees: &mut [Tree], eligible: Eligibility) -> Engine {
    let is_oblique = |condition: &Condition| matches!(condition.question, Question::Oblique { .. });
    let has_oblique = trees.iter().flatten().flatten().any(is_oblique);
    let (imputes_numbers, imputes_categories) = check_imputation(trees);
    let is_fast = eligible.for_fast && imputes_categories && (imputes_numbers || !has_oblique);

    let asks_if_missing = trees.iter().flatten().flatten().any(|each| each.asks_if_missing);
    let is_small = trees.iter().all(|tree| tree.len() < 2 * QUICK_SCORER_LEAVES);
    let is_quick_scorer = eligible.for_quick_scorer && is_small && !asks_if_missing;

    for condition in trees.iter_mut().flatten().flatten() {
        if !is_fast {
            assume_sorted_sets(condition);
        } else if imputes_numbers {
            impute(condition);
        } else if is_quick_scorer
            && let Question::AtLeast { is_discretised: true, .. } = condition.question
        {
            // Unless it imputes, QuickScorer sends a missing discretised value to "no".
            condition.if_missing = false;
        }
    }
    if is_fast { Engine::Fast } else { Engine::Slow }
}

/// Whether the conditions on numbers, and those on categories, treat a missing value as its
/// column's mean or most frequent one. YDF looks at nothing below an oblique split.
fn check_imputation(trees: &[Tree]) -> (bool, bool) {
    let mut imputes_numbers = true;
    let mut imputes_categories = true;
    let mut subtrees_to_skip = 0usize;
    for node in trees.iter().flatten() {
        match node {
            None => subtrees_to_skip = subtrees_to_skip.saturating_sub(1),
            Some(_) if subtrees_to_skip > 0 => subtrees_to_skip += 1,
            Some(condition) => {
                let imputes = imputed_answer(condition) == condition.if_missing;
                match condition.question {
                    Question::AtLeast { .. } => imputes_numbers &= imputes,
                    Question::AnyOf { .. } => imputes_categories &= imputes,
                    Question::Oblique { .. } => subtrees_to_skip = 2,
                }
            }
        }
    }
    (imputes_numbers, imputes_categories)
}

/// The answer for a missing value, if the column's mean or most frequent category stands in for it.
fn imputed_answer(condition: &Condition) -> bool {
    match condition.question {
        _ if condition.asks_if_missing => true,
        Question::AtLeast { threshold, mean, is_discretised: true, .. } => mean >= threshold.into(),
        Question::AtLeast { threshold, mean, .. } => mean as f32 >= threshold,
        Question::AnyOf { source, ref categories } if source.feature.input != Input::Sets => {
            categories.contains(source.feature.most_frequent)
        }
        _ => condition.if_missing,
    }
}

fn impute(condition: &mut Condition) {
    condition.if_missing = imputed_answer(condition);
    if let Question::Oblique { terms, .. } = &mut condition.question {
        terms.iter_mut().for_each(|term| term.replacement = term.mean);
    }
}

/// The slow engine merges a set with a list of categories as if both were sorted.
fn assume_sorted_sets(condition: &mut Condition) {
    if let Question::AnyOf { source, categories: Categories::List(_) } = &mut condition.question {
        source.assumes_sorted = source.feature.input == Input::Sets;
    }
}
