//! Damages the files and the messages that the fixtures feed to parsers.

use std::sync::LazyLock;

use fastrand::Rng;
use tenon_engine::{DType, Tensor, Text};

use super::hostile::{CASES, run_steps};
use crate::support::Step;

const PARSERS: [&str; 5] =
    ["DecodeAndCropJpeg", "DecodeWebP", "DeserializeSparse", "ExtractJpegShape", "ParseTensor"];

/// The graphs with one of those ops, each with a run that feeds it sound strings first.
static SOUND_RUNS: LazyLock<Vec<(&[u8], &Step)>> = LazyLock::new(|| {
    let has_parser = |graph: &[u8]| {
        PARSERS.iter().any(|op| graph.windows(op.len()).any(|bytes| bytes == op.as_bytes()))
    };
    let feeds_strings = |step: &Step| {
        step.feeds
            .first()
            .is_some_and(|(_, feed)| feed.dtype() == DType::String && !feed.is_empty())
    };
    let runs = CASES.iter().map(|(graph, steps)| (&graph[..], &steps[0]));
    runs.filter(|(graph, step)| step.refused.is_empty() && feeds_strings(step) && has_parser(graph))
        .collect()
});

/// Runs one of them with a few bytes changed, which must end in a result or in an error.
pub fn run(random: &mut Rng) {
    let (graph, step) = SOUND_RUNS[random.usize(..SOUND_RUNS.len())];
    let mut step = step.clone();
    let feed = &mut step.feeds[0].1;
    let mut strings = feed.data::<Text>().to_vec();
    for _ in 0..random.usize(1..4) {
        let position = random.usize(..strings.len());
        damage(&mut strings[position], random);
    }
    *feed = Tensor::new(feed.shape(), &strings).unwrap();
    run_steps(graph.to_vec(), &[step], "none");
}

fn damage(bytes: &mut Text, random: &mut Rng) {
    if bytes.is_empty() {
        return;
    }
    let position = random.usize(..bytes.len());
    // Most changes keep the length, since a parser notices any other one early.
    match random.u8(..10) {
        0 => bytes.truncate(position),
        1 => bytes.insert(position, random.u8(..)),
        2 => bytes[position] = 0,
        3 => bytes[position] = u8::MAX,
        4..7 => bytes[position] = random.u8(..),
        _ => bytes[position] ^= 1 << random.u8(..8),
    }
}
