//! What the leaves of a forest hold, and how their sums become predictions.
//!
//! Each example has a row of sums, to which its leaf in each tree adds. Sums are in float32 and in
//! the order of the trees, as in YDF's fast engines.

use tenon_core::{Result, ensure, error, refuse};

use super::engine::{Eligibility, Engine};
use super::messages::{self, BoostedHeader, loss, task};

/// YDF keeps the exponent of a Poisson regression within this distance from zero.
const POISSON_LIMIT: f32 = 19.0;
const EULER_GAMMA: f32 = 0.577_215_7;

/// How a forest combines its trees.
pub enum Ensemble {
    /// The trees add to initial predictions. With several of those, they take turns.
    Boosted(BoostedHeader),
    /// Each tree votes for a class.
    Votes,
    /// Each tree gives a distribution over the classes.
    Distributions,
    /// The mean of the trees' values, or of their estimates of a treatment's effect.
    Mean,
    /// An example is the more anomalous the fewer splits isolate it.
    Isolation { examples_per_tree: i64 },
}

/// The values of all leaves, in the order of the files.
#[derive(Default)]
pub struct Leaves {
    /// If each leaf adds to one sum: which, and how much.
    pub terms: Vec<(u32, f32)>,
    /// If each leaf adds to all sums: a row for each.
    pub rows: Vec<f32>,
}

impl Leaves {
    /// Adds the values of the leaves with these numbers to an example's sums.
    #[inline]
    pub fn add(&self, leaves: &[u32], sums: &mut [f32]) {
        let leaves = leaves.iter().map(|&leaf| leaf as usize);
        match sums {
            _ if self.terms.is_empty() => {
                for leaf in leaves {
                    let row = &self.rows[leaf * sums.len()..];
                    sums.iter_mut().zip(row).for_each(|(sum, value)| *sum += value);
                }
            }
            // A lone sum stays in a register.
            [sum] => *sum = leaves.fold(*sum, |sum, leaf| sum + self.terms[leaf].1),
            _ => {
                for (position, value) in leaves.map(|leaf| self.terms[leaf]) {
                    sums[position as usize] += value;
                }
            }
        }
    }

    pub fn heap_bytes(&self) -> usize {
        size_of_val(&self.terms[..]) + size_of_val(&self.rows[..])
    }
}

/// From the leaves of a forest to its predictions.
pub struct Output {
    ensemble: Ensemble,
    tree_count: usize,
    /// The length of an example's row of sums. In a random forest the first class is the one for
    /// labels out of the vocabulary, which has a sum but no prediction.
    pub sum_count: usize,
    /// The length of its row of predictions.
    pub width: usize,
}

impl Output {
    /// `width` is the number of classes that are predicted, or else 1.
    pub fn new(ensemble: Ensemble, task: i32, tree_count: usize, width: usize) -> Result<Self> {
        let sum_count = match &ensemble {
            Ensemble::Boosted(header) => check_boosted(header, task, width)?,
            Ensemble::Votes | Ensemble::Distributions => width + 1,
            Ensemble::Mean | Ensemble::Isolation { .. } => {
                ensure!(width == 1, "this kind of forest cannot classify");
                1
            }
        };
        Ok(Self { ensemble, tree_count, sum_count, width })
    }

    /// Which of YDF's engines take such a forest.
    pub fn eligibility(&self, leaves: &Leaves) -> Eligibility {
        let for_fast = match self.ensemble {
            // They take two classes to mean one tree in each round.
            Ensemble::Boosted(_) => self.sum_count != 2,
            Ensemble::Votes => leaves.terms.iter().all(|&(class, _)| class > 0),
            _ => true,
        };
        let is_boosted = matches!(self.ensemble, Ensemble::Boosted(_));
        Eligibility { for_fast, for_quick_scorer: is_boosted && self.sum_count == 1 }
    }

    /// Appends the value of a leaf that is in this tree, and so many splits below its root.
    pub fn add_leaf(
        &self,
        leaves: &mut Leaves,
        node: messages::Node,
        tree: usize,
        depth: usize,
    ) -> Result<()> {
        let lacking = || error!(DataLoss, "a leaf lacks the value that this kind of forest needs");
        let tree_count = self.tree_count as f32;
        let term = match self.ensemble {
            Ensemble::Boosted(_) => {
                ((tree % self.sum_count) as u32, node.regressor.ok_or_else(lacking)?.top_value)
            }
            Ensemble::Votes => {
                let class = node.classifier.ok_or_else(lacking)?.top_value;
                let is_known = usize::try_from(class).is_ok_and(|class| class < self.sum_count);
                ensure!(is_known, "a leaf votes for class {class}, which the label lacks");
                (class as u32, 1.0 / tree_count)
            }
            Ensemble::Distributions => {
                let distribution = node.classifier.and_then(|classifier| classifier.distribution);
                let messages::Distribution { counts, sum } = distribution.ok_or_else(lacking)?;
                ensure!(counts.len() == self.sum_count, "a leaf has other classes than the label");
                let total = sum * f64::from(tree_count);
                let share = |count: f64| if total > 0.0 { (count / total) as f32 } else { 0.0 };
                leaves.rows.extend(counts.into_iter().map(share));
                return Ok(());
            }
            Ensemble::Mean => {
                let effects = node.uplift.unwrap_or_default().treatment_effect;
                match (node.regressor.map(|regressor| regressor.top_value), &effects[..]) {
                    (Some(value), _) | (None, &[value]) => (0, value / tree_count),
                    _ => return Err(lacking()),
                }
            }
            Ensemble::Isolation { .. } => {
                let leaf = node.anomaly_detection.ok_or_else(lacking)?;
                let path = depth as f32 + mean_path_length(leaf.num_examples_without_weight);
                (0, path / tree_count)
            }
        };
        leaves.terms.push(term);
        Ok(())
    }

    /// Writes one example's predictions.
    pub fn finish(&self, engine: Engine, sums: &[f32], predictions: &mut [f32]) {
        match &self.ensemble {
            Ensemble::Boosted(header) => finish_boosted(header, engine, sums, predictions),
            Ensemble::Votes | Ensemble::Distributions => match (engine, sums) {
                (Engine::Fast, &[_, _, second]) => split_certainty(second, predictions),
                _ => {
                    let total = if engine == Engine::Slow { sums.iter().sum() } else { 1.0 };
                    for (prediction, sum) in predictions.iter_mut().zip(&sums[1..]) {
                        *prediction = (sum / total).clamp(0.0, 1.0);
                    }
                }
            },
            Ensemble::Mean => predictions[0] = sums[0],
            &Ensemble::Isolation { examples_per_tree } => {
                let usual = mean_path_length(examples_per_tree);
                predictions[0] = if usual == 0.0 { 0.0 } else { (-sums[0] / usual).exp2() };
            }
        }
    }
}

/// Checks that a boosted forest's loss fits its label, and gives the number of trees in a round.
fn check_boosted(header: &BoostedHeader, task: i32, width: usize) -> Result<usize> {
    let per_round = match (task == task::CLASSIFICATION, header.loss) {
        (true, loss::MULTINOMIAL_LOG_LIKELIHOOD) => header.initial_predictions.len(),
        (true, loss::BINOMIAL_LOG_LIKELIHOOD | loss::BINARY_FOCAL_LOSS)
        | (
            false,
            loss::SQUARED_ERROR
            | loss::MEAN_AVERAGE_ERROR
            | loss::POISSON
            | loss::LAMBDA_MART_NDCG
            | loss::LAMBDA_MART_NDCG5
            | loss::XE_NDCG_MART
            | loss::COX_PROPORTIONAL_HAZARD,
        ) => 1,
        (_, loss) => refuse!("its loss {loss} is unknown for task {task}"),
    };
    // One sum serves two classes, and two classes may have one logit.
    let fits_label = per_round == width || matches!((per_round, width), (1, 2) | (2, 1));
    let agrees = header.initial_predictions.len() == per_round
        && usize::try_from(header.num_trees_per_iter) == Ok(per_round);
    ensure!(fits_label && agrees, "its initial predictions and its rounds do not fit the label");
    Ok(per_round)
}

fn finish_boosted(header: &BoostedHeader, engine: Engine, sums: &[f32], predictions: &mut [f32]) {
    // YDF's slow engine applies the activation whatever the header says.
    let gives_logits = header.output_logits && engine == Engine::Fast;
    let initial = &header.initial_predictions;
    match (sums, predictions) {
        (&[sum], [prediction]) if header.loss == loss::POISSON && !gives_logits => {
            *prediction = (sum + initial[0]).clamp(-POISSON_LIMIT, POISSON_LIMIT).exp();
        }
        (&[sum], [prediction]) => *prediction = sum + initial[0],
        (&[sum], predictions) => {
            let logit = sum + initial[0];
            let second = if gives_logits { logit } else { 1.0 / (1.0 + (-logit).exp()) };
            split_certainty(second, predictions);
        }
        (&[first, second], [logit]) => *logit = (second + initial[1]) - (first + initial[0]),
        // The logits of many classes lack the initial predictions in YDF too.
        (sums, predictions) if gives_logits => predictions.copy_from_slice(sums),
        (sums, predictions) => {
            let logits = sums.iter().zip(initial).map(|(sum, initial)| sum + initial);
            let greatest = logits.clone().fold(f32::NEG_INFINITY, f32::max);
            for (prediction, logit) in predictions.iter_mut().zip(logits) {
                *prediction = (logit - greatest).exp();
            }
            let total: f32 = predictions.iter().sum();
            predictions.iter_mut().for_each(|prediction| *prediction /= total);
        }
    }
}

/// The probabilities of two classes, given that of the second.
fn split_certainty(second: f32, predictions: &mut [f32]) {
    let second = second.clamp(0.0, 1.0);
    predictions.copy_from_slice(&[1.0 - second, second]);
}

/// How many random splits isolate one of `n` examples, on average: `2 H(n − 1) − 2 (n − 1) / n`,
/// where `ln(x) + γ` stands in for the harmonic number `H(x)`.
fn mean_path_length(example_count: i64) -> f32 {
    let n = example_count as f32;
    match example_count {
        ..=1 => 0.0,
        2 => 1.0,
        _ => 2.0 * ((n - 1.0).ln() + EULER_GAMMA) - 2.0 * (n - 1.0) / n,
    }
}
