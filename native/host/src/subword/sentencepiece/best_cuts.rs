//! The n best cuts of a text, by an A* search through its lattice, from the text's end.
//!
//! An edge's best score tells exactly what the rest of a path can add, so complete paths are found
//! in order. Of paths that tie, the binary heap decides which comes first, as SentencePiece's does.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::{iter, mem};

use tenon_core::{Result, account};

use super::lattice::{Cut, Lattice};
use super::vocabulary::Segment;
use crate::tokens::limits::{Watch, push};

/// Ties can make the search for the best cuts explode. So once it has this many open paths, it
/// keeps ten for each cut that is asked for, and at most [`MAX_KEPT_PATHS`].
const MAX_OPEN_PATHS: usize = 100_000;
const KEPT_PATHS_PER_CUT: usize = 10;
const MAX_KEPT_PATHS: usize = 512;

/// A segment of a path, and the link of the segment after it. Paths share their ends.
struct Link {
    segment: Segment,
    next: Option<usize>,
}

/// A path from some position to the text's end. Paths are ordered by their promise alone.
struct Path {
    /// `None` once it is complete.
    start: Option<usize>,
    first_link: Option<usize>,
    score: f32,
    /// The score of the best cut that ends with this path.
    promise: f32,
}

/// Up to `count` cuts, from the best. There is at least one.
pub fn best_cuts(lattice: &Lattice, count: usize) -> Result<Vec<Cut>> {
    if count == 1 {
        return Ok(vec![lattice.best_cut()?]);
    }
    let mut cuts = Vec::new();
    let mut links: Vec<Link> = Vec::new();
    let empty =
        Path { start: Some(lattice.text_length), first_link: None, score: 0.0, promise: 0.0 };
    let mut open = BinaryHeap::from([empty]);
    let mut watch = Watch::default();
    let mut segment_count = 0;
    let mut links_in_use = 0;
    while cuts.len() < count
        && let Some(path) = open.pop()
    {
        watch.step()?;
        match path.start {
            None => {
                let mut segments = Vec::new();
                for link in iter::successors(path.first_link, |&link| links[link].next) {
                    push(&mut segments, links[link].segment)?;
                }
                segment_count += segments.capacity();
                account::admit(segment_count * size_of::<Segment>())?;
                cuts.push(Cut { segments, score: path.score });
            }
            // The score is summed from the end, so it is rounded unlike the promise. The path must
            // wait for its turn once more.
            Some(0) => open.push(Path { start: None, promise: path.score, ..path }),
            Some(position) => {
                for edge in lattice.arriving(position) {
                    open.push(Path {
                        start: Some(edge.start),
                        first_link: Some(links.len()),
                        score: edge.score + path.score,
                        promise: edge.best_score + path.score,
                    });
                    push(&mut links, Link { segment: edge.segment, next: path.first_link })?;
                }
            }
        }
        if open.len() >= MAX_OPEN_PATHS {
            let kept_count = MAX_KEPT_PATHS.min(count * KEPT_PATHS_PER_CUT);
            let mut kept = Vec::from_iter(iter::from_fn(|| open.pop()).take(kept_count));
            // Waiting until the links have doubled keeps the time for this linear.
            if links.len() >= 2 * links_in_use {
                drop_unused_links(&mut kept, &mut links);
                links_in_use = links.len();
            }
            open.clear();
            // One by one, since the heap's layout decides among ties.
            kept.into_iter().for_each(|path| open.push(path));
        }
    }
    Ok(cuts)
}

/// Keeps only the links that these paths use.
fn drop_unused_links(kept: &mut [Path], links: &mut Vec<Link>) {
    // A link leads only to older ones. So one pass finds those in use, and another moves them.
    let mut is_used = vec![false; links.len()];
    for link in kept.iter().filter_map(|path| path.first_link) {
        is_used[link] = true;
    }
    for (position, link) in links.iter().enumerate().rev() {
        if is_used[position]
            && let Some(next) = link.next
        {
            is_used[next] = true;
        }
    }
    let mut new_positions = Vec::with_capacity(links.len());
    for (link, is_used) in mem::take(links).into_iter().zip(is_used) {
        new_positions.push(links.len());
        if is_used {
            links.push(Link { next: link.next.map(|next| new_positions[next]), ..link });
        }
    }
    for path in kept {
        path.first_link = path.first_link.map(|link| new_positions[link]);
    }
}

impl Ord for Path {
    fn cmp(&self, other: &Self) -> Ordering {
        self.promise.total_cmp(&other.promise)
    }
}

impl PartialOrd for Path {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Path {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Path {}
