//! Prefix beam search over one sequence.
//!
//! A *prefix* is the labels that some paths have spelled so far. The *beam* holds the likeliest
//! ones. At each step a prefix may stay as it is, or be extended by a label. Prefixes form a tree,
//! in which an extension is a child, so that the paths which reach one prefix in both ways are
//! added up. All probabilities are logarithms.
//!
//! The results depend on what is pruned, so this prunes as TensorFlow does. Of prefixes that are
//! exactly as likely, the one that was found first wins. TensorFlow leaves that to its heap.

use std::cmp::Ordering;
use std::collections::{BinaryHeap, HashMap};

use tenon_core::{Result, account, stop};

use super::logits::{Real, log_add, log_normalizer};
use crate::elements::room;

/// The position of the empty prefix in the tree.
const ROOT: usize = 0;

/// Some labels and their score.
pub(super) struct Decoding<T> {
    pub labels: Vec<usize>,
    pub score: T,
}

/// A prefix, as a shorter one and the label that follows it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Edge {
    parent: usize,
    label: usize,
}

/// A prefix that has been in the beam.
struct Prefix {
    /// The empty prefix has none.
    edge: Option<Edge>,
    /// Its position in the beam, while it is there.
    rank: Option<usize>,
}

/// The probability of the paths that spell a prefix, by the class that they end in.
#[derive(Clone, Copy)]
struct Odds<T> {
    in_blank: T,
    in_label: T,
    total: T,
}

#[derive(Clone, Copy)]
struct Entry<T> {
    prefix: usize,
    odds: Odds<T>,
}

#[derive(Clone, Copy)]
enum Origin {
    /// The prefix at this position of the beam stays as it is.
    Kept(usize),
    Extended(Edge),
}

/// A prefix that competes for the next beam. A better one sorts first.
struct Candidate<T> {
    origin: Origin,
    odds: Odds<T>,
    /// How many candidates were found before it in this step.
    arrival: usize,
}

/// What has become of an entry of the beam during a step.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    /// It is among the candidates.
    Alive,
    /// It is not, but may still be extended.
    Displaced,
    /// Its parent has offered it anew, and in vain. It is not extended either.
    Rejected,
}

pub(super) struct BeamSearch<T> {
    width: usize,
    tree: Vec<Prefix>,
    children: HashMap<Edge, usize>,
    /// The likeliest prefix comes first.
    beam: Vec<Entry<T>>,
    /// While a prefix is extended: for each label, the rank of that child if the beam has it.
    child_ranks: Vec<Option<usize>>,
}

impl<T: Real> BeamSearch<T> {
    pub fn new(width: usize, classes: usize) -> Result<Self> {
        let certain = Odds { in_blank: T::zero(), in_label: T::neg_infinity(), total: T::zero() };
        let mut child_ranks = room(classes)?;
        child_ranks.resize(classes, None);
        Ok(Self {
            width,
            tree: vec![Prefix { edge: None, rank: Some(0) }],
            children: HashMap::new(),
            beam: vec![Entry { prefix: ROOT, odds: certain }],
            child_ranks,
        })
    }

    /// Takes in the logits of one step, of which the last is the blank's.
    pub fn advance(&mut self, logits: &[T]) -> Result<()> {
        stop::check()?;
        let normalizer = log_normalizer(logits);
        let capacity = self.width.min(self.beam.len().saturating_mul(logits.len()));
        let mut contest = Contest::new(capacity)?;
        for rank in 0..self.beam.len() {
            contest.keep(self.odds_of_staying(rank, logits, normalizer));
        }
        self.extend(&logits[..logits.len() - 1], normalizer, &mut contest);
        self.adopt(contest.candidates.into_sorted_vec())
    }

    /// The labels at this position of the beam, if it is that long.
    pub fn decoding(&self, rank: usize) -> Result<Option<Decoding<T>>> {
        let Some(entry) = self.beam.get(rank) else { return Ok(None) };
        let edges = std::iter::successors(self.edge(entry), |edge| self.tree[edge.parent].edge);
        let mut labels = room(edges.clone().count())?;
        labels.extend(edges.map(|edge| edge.label));
        labels.reverse();
        Ok(Some(Decoding { labels, score: entry.odds.total }))
    }

    fn edge(&self, entry: &Entry<T>) -> Option<Edge> {
        self.tree[entry.prefix].edge
    }

    /// The probability of the paths to an entry that can go on to spell this label. A label that
    /// repeats the last one needs a blank between them.
    fn before(&self, entry: &Entry<T>, label: usize) -> T {
        let repeats = self.edge(entry).is_some_and(|edge| edge.label == label);
        if repeats { entry.odds.in_blank } else { entry.odds.total }
    }

    /// The odds of a prefix after a step that is a blank, repeats its last label, or leads to it
    /// from its parent.
    fn odds_of_staying(&self, rank: usize, logits: &[T], normalizer: T) -> Odds<T> {
        let entry = &self.beam[rank];
        let mut in_label = entry.odds.in_label;
        if let Some(Edge { parent, label }) = self.edge(entry) {
            if let Some(parent_rank) = self.tree[parent].rank {
                in_label = log_add(in_label, self.before(&self.beam[parent_rank], label));
            }
            in_label = in_label + (logits[label] - normalizer);
        }
        let in_blank = entry.odds.total + logits[logits.len() - 1] - normalizer;
        Odds { in_blank, in_label, total: log_add(in_blank, in_label) }
    }

    /// Offers the children of each entry that could still have a candidate among them.
    fn extend(&mut self, label_logits: &[T], normalizer: T, contest: &mut Contest<T>) {
        // For each entry, the labels and the ranks of its children in the beam.
        let mut families = vec![Vec::new(); self.beam.len()];
        for (rank, entry) in self.beam.iter().enumerate() {
            if let Some(Edge { parent, label }) = self.edge(entry)
                && let Some(parent_rank) = self.tree[parent].rank
            {
                families[parent_rank].push((label, rank));
            }
        }

        for (rank, family) in families.iter().enumerate() {
            let entry = self.beam[rank];
            if contest.fates[rank] == Fate::Rejected || !contest.admits(entry.odds.total) {
                continue;
            }
            for &(label, child_rank) in family {
                self.child_ranks[label] = Some(child_rank);
            }
            for (label, &logit) in label_logits.iter().enumerate() {
                let child_rank = self.child_ranks[label].take();
                if child_rank.is_some_and(|child| contest.fates[child] == Fate::Alive) {
                    continue;
                }
                let total = logit - normalizer + self.before(&entry, label);
                if contest.admits(total) {
                    let odds = Odds { in_blank: T::neg_infinity(), in_label: total, total };
                    contest.enter(Origin::Extended(Edge { parent: entry.prefix, label }), odds);
                } else if let Some(child) = child_rank {
                    contest.fates[child] = Fate::Rejected;
                }
            }
        }
    }

    /// Makes these candidates the beam. Only now do the new ones get a place in the tree.
    fn adopt(&mut self, winners: Vec<Candidate<T>>) -> Result<()> {
        let prefix_bytes = size_of::<Prefix>() + size_of::<(Edge, usize)>();
        account::admit((self.tree.len() + winners.len()) * prefix_bytes)?;
        for entry in &self.beam {
            self.tree[entry.prefix].rank = None;
        }

        let mut beam = room(winners.len())?;
        for (rank, Candidate { origin, odds, .. }) in winners.into_iter().enumerate() {
            let prefix = match origin {
                Origin::Kept(old_rank) => self.beam[old_rank].prefix,
                // A prefix that comes back keeps its place, since its children may have stayed.
                Origin::Extended(edge) => *self.children.entry(edge).or_insert_with(|| {
                    self.tree.push(Prefix { edge: Some(edge), rank: None });
                    self.tree.len() - 1
                }),
            };
            self.tree[prefix].rank = Some(rank);
            beam.push(Entry { prefix, odds });
        }
        self.beam = beam;
        Ok(())
    }
}

/// The best candidates of one step so far.
struct Contest<T> {
    capacity: usize,
    /// The worst is on top.
    candidates: BinaryHeap<Candidate<T>>,
    /// What a new candidate must beat.
    threshold: T,
    arrivals: usize,
    /// The fate of each entry of the beam.
    fates: Vec<Fate>,
}

impl<T: Real> Contest<T> {
    fn new(capacity: usize) -> Result<Self> {
        let candidates = room(capacity)?.into();
        Ok(Self {
            capacity,
            candidates,
            threshold: T::neg_infinity(),
            arrivals: 0,
            fates: Vec::new(),
        })
    }

    /// Enters the next entry of the beam, with its odds after the step.
    fn keep(&mut self, odds: Odds<T>) {
        self.enter(Origin::Kept(self.fates.len()), odds);
        self.fates.push(Fate::Alive);
    }

    fn admits(&self, total: T) -> bool {
        total > self.threshold
    }

    /// Adds a candidate, in place of the worst one if there is no room.
    fn enter(&mut self, origin: Origin, odds: Odds<T>) {
        if self.candidates.len() == self.capacity
            && let Some(Candidate { origin: Origin::Kept(rank), .. }) = self.candidates.pop()
        {
            self.fates[rank] = Fate::Displaced;
        }
        self.candidates.push(Candidate { origin, odds, arrival: self.arrivals });
        self.arrivals += 1;
        if self.candidates.len() == self.capacity
            && let Some(worst) = self.candidates.peek()
        {
            self.threshold = worst.odds.total;
        }
    }
}

impl<T: Real> Ord for Candidate<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        let own = self.odds.total;
        let others = other.odds.total;
        // NaN counts as the worst, which keeps the order total.
        let by_odds =
            others.partial_cmp(&own).unwrap_or_else(|| own.is_nan().cmp(&others.is_nan()));
        by_odds.then(self.arrival.cmp(&other.arrival))
    }
}

impl<T: Real> PartialOrd for Candidate<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T: Real> PartialEq for Candidate<T> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<T: Real> Eq for Candidate<T> {}
