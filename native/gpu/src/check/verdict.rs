//! What a card's self-test has found for each family of kernels, and its form in the cache on disk.

use std::collections::BTreeMap;
use std::fmt::Write;

use tenon_core::{Fact, Op, Speed};

use super::{Family, speed_from_text, speed_to_text};

/// How a family of kernels has fared.
#[derive(Clone, Debug, PartialEq)]
pub enum Outcome {
    /// Its answers were the CPU's.
    Passed,
    /// The driver's libraries have no matrix products for it on this card, for the reason given.
    /// That is no fault, and its other kernels have passed.
    Unsupported(String),
    /// A case gave a wrong answer or an error, as the text describes.
    Failed(String),
}

impl Outcome {
    /// Whether it is [`Self::Failed`].
    pub fn is_failure(&self) -> bool {
        matches!(self, Self::Failed(_))
    }
}

/// What a card is trusted with, and how fast it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Verdict {
    /// A family is missing if the back end has none of its kernels, or the check ended before it.
    outcomes: BTreeMap<Family, Outcome>,
    /// The card's speed. It is not measured on a card that fails at arithmetic or products.
    pub speed: Option<Speed>,
    /// How long the check took.
    pub seconds: f64,
    /// Whether it rests on a hang or on a driver's error, which another program may have caused.
    pub is_provisional: bool,
}

impl Verdict {
    /// The outcome of each family that was tried.
    pub fn outcomes(&self) -> impl Iterator<Item = (Family, &Outcome)> {
        self.outcomes.iter().map(|(&family, outcome)| (family, outcome))
    }

    /// Why nothing may run on the card, if nothing may.
    pub fn total_failure(&self) -> Option<String> {
        // A hang, or any other failure of the whole card, is recorded under `Transfers`.
        let Outcome::Failed(why) = self.outcomes.get(&Family::Transfers)? else { return None };
        Some(format!("it failed its check ({why})"))
    }

    /// Why an op may not run on the card, if it may not.
    pub fn objection(&self, op: &Op, inputs: &[&Fact], outputs: &[Fact]) -> Option<String> {
        let families = Family::needed_by(op, inputs, outputs);
        let multiplies = families.contains(&Family::Products);
        let is_fit = |family: &Family| match self.outcomes.get(family) {
            Some(Outcome::Passed) => true,
            // Only the family's matrix products are lacking, so other ops may run.
            Some(Outcome::Unsupported(_)) => !multiplies,
            Some(Outcome::Failed(_)) | None => false,
        };

        let family = families.into_iter().find(|family| !is_fit(family))?;
        let name = family.name();
        Some(match self.outcomes.get(&family) {
            Some(Outcome::Failed(why)) => format!("it failed the check of {name} ({why})"),
            Some(Outcome::Unsupported(why)) => {
                format!("it does not support products of {name} ({why})")
            }
            _ => format!("it has no kernels for {name}"),
        })
    }

    pub(super) fn has_passed(&self, family: Family) -> bool {
        self.outcomes.get(&family) == Some(&Outcome::Passed)
    }

    /// Adds the outcome of one case. A family keeps its worst outcome, and the first of equally bad
    /// ones.
    pub fn record(&mut self, family: Family, outcome: Outcome) {
        let known = self.outcomes.entry(family).or_insert(Outcome::Passed);
        if *known == Outcome::Passed || (outcome.is_failure() && !known.is_failure()) {
            *known = outcome;
        }
    }

    /// The form for the cache: a line for each field, and one for each family. The format may
    /// change, since only the build that wrote the text reads it.
    pub fn to_text(&self) -> String {
        let speed = self.speed.as_ref().map(speed_to_text).unwrap_or_default();
        let mut text = format!("{}\n{}\n{speed}\n", self.seconds, self.is_provisional);
        for (family, outcome) in self.outcomes() {
            let (word, why) = match outcome {
                Outcome::Passed => ("passed", ""),
                Outcome::Unsupported(why) => ("unsupported", why.as_str()),
                Outcome::Failed(why) => ("failed", why.as_str()),
            };
            _ = writeln!(text, "{}\t{word}\t{}", family.name(), why.replace('\n', " "));
        }
        text
    }

    /// Reads what [`Self::to_text`] wrote.
    pub fn from_text(text: &str) -> Option<Self> {
        let mut lines = text.lines();
        let seconds = lines.next()?.parse().ok()?;
        let is_provisional = lines.next()?.parse().ok()?;
        let speed = speed_from_text(lines.next()?);
        let outcomes = lines.map(parse_outcome).collect::<Option<_>>()?;
        Some(Self { outcomes, speed, seconds, is_provisional })
    }
}

fn parse_outcome(line: &str) -> Option<(Family, Outcome)> {
    let (name, rest) = line.split_once('\t')?;
    let family = Family::ALL.into_iter().find(|family| family.name() == name)?;
    let outcome = match rest.split_once('\t')? {
        ("passed", _) => Outcome::Passed,
        ("unsupported", why) => Outcome::Unsupported(why.into()),
        (_, why) => Outcome::Failed(why.into()),
    };
    Some((family, outcome))
}

#[cfg(test)]
mod tests {
    use tenon_core::DType;
    use tenon_core::op::{Attention, Conv, ConvKind, FilterGradient, MatMul, Padding, Unary, View};
    use tenon_core::{Shape, Speed};

    use super::*;

    /// A verdict in which one family has failed, and all others have passed.
    fn with_failure(failed: Family) -> Verdict {
        let mut verdict = Verdict::default();
        verdict.record(failed, Outcome::Failed("a case:\t1 for 2".into()));
        Family::ALL.into_iter().for_each(|family| verdict.record(family, Outcome::Passed));
        verdict
    }

    fn objection(failed: Family, op: impl Into<Op>, dtype: DType) -> Option<String> {
        let fact = Fact::new(dtype, Shape::UNKNOWN);
        with_failure(failed).objection(&op.into(), &[&fact], std::slice::from_ref(&fact))
    }

    #[test]
    fn an_op_needs_the_families_of_its_activation_and_its_type() {
        let mut dense = MatMul::default();
        assert_eq!(objection(Family::Exponentials, dense, DType::F32), None);
        dense.epilogue.activation = Some(Unary::Tanh);
        let why = objection(Family::Exponentials, dense, DType::F32).unwrap();
        assert_eq!(why, "it failed the check of exponentials (a case:\t1 for 2)");
        assert!(objection(Family::Float16, dense, DType::F16).is_some());
        assert_eq!(objection(Family::Float16, View::Transpose, DType::F16), None);
    }

    #[test]
    fn what_shares_the_kernel_of_products_fails_with_them() {
        let attention = Attention::new(1.0, false);
        let conv = Conv::new(ConvKind::Forward, vec![1], vec![1], Padding::Same);
        for op in [Op::from(attention), FilterGradient(conv.clone()).into(), conv.into()] {
            assert!(objection(Family::Products, op, DType::F32).is_some());
        }
    }

    #[test]
    fn a_type_without_products_keeps_its_other_kernels() {
        let mut verdict = with_failure(Family::Pooling);
        verdict.record(Family::BFloat16, Outcome::Unsupported("too old".into()));
        let fact = Fact::new(DType::BF16, Shape::UNKNOWN);
        let objects = |op: Op| verdict.objection(&op, &[&fact], &[]).is_some();
        assert!(objects(MatMul::default().into()) && !objects(Unary::Neg.into()));
    }

    #[test]
    fn a_family_that_was_never_tried_is_not_trusted() {
        let fact = Fact::new(DType::F32, Shape::UNKNOWN);
        assert!(Verdict::default().objection(&Unary::Neg.into(), &[&fact], &[]).is_some());
    }

    #[test]
    fn the_text_holds_all_of_a_verdict() {
        let mut verdict = with_failure(Family::Attention);
        verdict.record(Family::BFloat16, Outcome::Unsupported("too old".into()));
        assert_eq!(Verdict::from_text(&verdict.to_text()).as_ref(), Some(&verdict));
        verdict.seconds = 1.25;
        verdict.is_provisional = true;
        verdict.speed = Some(Speed {
            launch_seconds: 1e-6,
            round_trip_seconds: 2e-5,
            transfer_bytes_per_second: 3e10,
            memory_bytes_per_second: 4e11,
            flops_per_second: 5e12,
        });
        assert_eq!(Verdict::from_text(&verdict.to_text()), Some(verdict));
    }
}
