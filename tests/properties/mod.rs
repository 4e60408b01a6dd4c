//! Property tests on seeded random graphs and inputs. `TENON_SEEDS=0..100000` tries more seeds.

mod badly_scaled;
mod damaged_strings;
pub mod forest;
pub mod hostile;
mod mutate;
mod random_graph;
mod tokenizers;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arbitrary::Unstructured;
use badly_scaled::BadlyScaled;
use fastrand::Rng;
use random_graph::RandomGraph;
use tenon_engine::Passes;
use tokenizers::TOKENIZERS;

use crate::support::{compare, setting, setups};

#[test]
fn damaged_cases_end_in_results_or_errors() {
    for_seeds(0..20_000, |random| {
        let choices = Vec::from_iter((0..256).map(|_| random.u8(..)));
        hostile::run_mutant(&mut Unstructured::new(&choices));
    });
}

#[test]
fn damaged_tokenizer_models_end_in_results_or_errors() {
    for_seeds(0..1_000, |random| {
        let tokenizer = random.choice(TOKENIZERS.iter()).unwrap();
        let mut model = tokenizer.model.clone();
        for _ in 0..1 << random.u32(0..7) {
            // A FlatBuffer has its table at its start, and a SentencePiece model its settings at
            // its end.
            let near = random.usize(..model.len().min(100));
            let anywhere = random.usize(..model.len());
            let position =
                random.choice([near, model.len() - 1 - near, anywhere, anywhere]).unwrap();
            let flipped = model[position] ^ 1 << random.u32(..8);
            model[position] = random.choice([flipped, flipped, 0, u8::MAX]).unwrap();
        }
        if random.u8(..10) == 0 {
            model.truncate(random.usize(..model.len()));
        }
        tokenizer.run_with(&model);
    });
}

#[test]
fn damaged_files_and_messages_end_in_results_or_errors() {
    for_seeds(0..10_000, damaged_strings::run);
}

#[test]
fn random_graphs_agree_across_passes_and_devices() {
    let plain = hostile::plain_setup("none");
    let optimised = setups(&Passes::default());
    // A GPU compiles kernels for each graph.
    let count = if optimised[0].1.run_options.device.is_some() { 12 } else { 400 };
    for_seeds(0..count, |random| {
        let graph = RandomGraph::new(random);
        let wanted = graph.run(&plain);
        for (name, setup) in &optimised {
            for (want, got) in wanted.iter().zip(graph.run(setup)) {
                compare(want, &got, 1e-3).unwrap_or_else(|how| panic!("{name}: {how}\n{graph}"));
            }
        }
    });
}

#[test]
fn passes_keep_the_accuracy_of_the_graph_on_badly_scaled_data() {
    let plain = setups(&"none".parse().unwrap());
    let optimised = setups(&Passes::default());
    let count = if optimised[0].1.run_options.device.is_some() { 6 } else { 1500 };
    for_seeds(0..count, |random| {
        let graph = BadlyScaled::new(random);
        let exact = graph.run_in_float64(&hostile::plain_setup("none"));
        for ((name, plain), (_, optimised)) in plain.iter().zip(&optimised) {
            let outcome = badly_scaled::compare(&exact, &graph.run(plain), &graph.run(optimised));
            outcome.unwrap_or_else(|how| panic!("{name}: {how}\n{graph}"));
        }
    });
}

/// Tries every seed, and then names all that failed.
fn for_seeds(usual: Range<u64>, test: impl Fn(&mut Rng)) {
    let asked = setting::<String>("TENON_SEEDS").map(|range| {
        let (first, end) = range.split_once("..").expect("TENON_SEEDS is like 0..100");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let fails = |&seed: &u64| {
        catch_unwind(AssertUnwindSafe(|| test(&mut Rng::with_seed(seed))))
            .inspect_err(|_| eprintln!("that was seed {seed}"))
            .is_err()
    };
    let failed = Vec::from_iter(asked.unwrap_or(usual).filter(fails));
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
}
