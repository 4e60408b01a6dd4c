//! What a program assumes of its feeds: their ranks, and which of them agree in size.
//!
//! A model declares that its token ids and their mask are both `[?, ?]`, but not that they match.
//! Unless a pass knows that they do, either might broadcast, and little can be fused.

use std::collections::HashMap;

use tenon_core::Tensor;

/// For each axis of each feed, the first feed that has the same size on that axis.
#[derive(Clone, Debug)]
pub(crate) struct Pattern(Vec<Vec<usize>>);

impl Pattern {
    /// All that holds for these feeds, and in the `earlier` pattern of the same ranks.
    /// Sizes that agreed by chance thus cost one more compilation, and no further ones.
    pub fn of(feeds: &[Tensor], earlier: Option<&Self>) -> Self {
        let mut firsts = HashMap::new();
        let of_feed = |(feed, tensor): (usize, &Tensor)| {
            let first = |(axis, &size): (usize, &usize)| {
                let before = earlier.map(|pattern| pattern.0[feed][axis]);
                *firsts.entry((axis, size, before)).or_insert(feed)
            };
            tensor.shape().iter().enumerate().map(first).collect()
        };
        Self(feeds.iter().enumerate().map(of_feed).collect())
    }

    pub fn ranks(&self) -> Vec<usize> {
        self.0.iter().map(Vec::len).collect()
    }

    /// Each axis of a feed that agrees with an earlier feed, and that feed.
    pub fn twins(&self, feed: usize) -> impl Iterator<Item = (usize, usize)> {
        self.0[feed].iter().copied().enumerate().filter(move |&(_, first)| first != feed)
    }

    #[inline]
    pub fn has_ranks_of(&self, feeds: &[Tensor]) -> bool {
        self.0.iter().zip(feeds).all(|(axes, feed)| axes.len() == feed.shape().len())
    }

    #[inline]
    pub fn holds_for(&self, feeds: &[Tensor]) -> bool {
        let size = |feed: usize, axis: usize| feeds[feed].shape()[axis];
        self.has_ranks_of(feeds)
            && (1..feeds.len()).all(|feed| {
                self.twins(feed).all(|(axis, first)| size(feed, axis) == size(first, axis))
            })
    }
}
