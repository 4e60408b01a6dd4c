//! What TensorFlow's answers cannot show: failed and concurrent runs, extreme sizes, and shuffles.

use std::collections::HashMap;
use std::sync::Arc;
use std::{iter, thread};

use tenon_core::{Bool, DType, ErrorKind, Resources, Shape, Tensor, error, stop};

use super::BuildDataset::{self, Batch, Cache, Concatenate, Range, Repeat, Shuffle, Skip, Take};
use super::{GetNext, NewIterator, NewSeeds, StartIterator};
use crate::components::Components;
use crate::testing::{Run, run_alone};

fn int(int: i64) -> Tensor {
    Tensor::scalar(int)
}

fn flag(is_set: bool) -> Tensor {
    Tensor::scalar(Bool::from(is_set))
}

fn build(kernel: BuildDataset, inputs: &[&Tensor]) -> Tensor {
    run_alone(&kernel, inputs).unwrap().remove(0)
}

fn range(stop: i64) -> Tensor {
    build(Range(DType::I64), &[&int(0), &int(stop), &int(1)])
}

fn shuffled(dataset: &Tensor, buffer_size: i64, seed: i64, reshuffles: bool) -> Tensor {
    let seeds = run_alone(&NewSeeds, &[&int(seed), &int(0), &flag(reshuffles)]).unwrap();
    build(Shuffle, &[dataset, &int(buffer_size), &seeds[0]])
}

fn integers() -> Components {
    Components::new(vec![DType::I64], vec![Shape::UNKNOWN]).unwrap()
}

fn iterator(dataset: &Tensor) -> Tensor {
    let kernel = NewIterator { name: None, components: Arc::new(integers()) };
    let handle = run_alone(&kernel, &[]).unwrap().remove(0);
    run_alone(&StartIterator, &[dataset, &handle]).unwrap();
    handle
}

/// The number that a run gets from an iterator, unless that is at its end.
fn next(run: &Run, iterator: &Tensor) -> Option<i64> {
    match run.apply(&GetNext(integers()), &[iterator]) {
        Ok(element) => Some(element[0].data()[0]),
        Err(error) if error.kind() == ErrorKind::OutOfRange => None,
        Err(error) => panic!("{error}"),
    }
}

fn rest(iterator: &Tensor) -> Vec<i64> {
    let resources = Resources::default();
    let run = Run::begin(&resources);
    iter::from_fn(|| next(&run, iterator)).collect()
}

fn all(dataset: &Tensor) -> Vec<i64> {
    rest(&iterator(dataset))
}

fn sorted(numbers: &[i64]) -> Vec<i64> {
    let mut numbers = numbers.to_vec();
    numbers.sort_unstable();
    numbers
}

#[test]
fn a_failed_run_gives_its_elements_back() {
    let resources = Resources::default();
    let iterator = iterator(&range(5));
    let failing = Run::begin(&resources);
    let succeeding = Run::begin(&resources);
    assert_eq!(next(&failing, &iterator), Some(0));
    assert_eq!(next(&succeeding, &iterator), Some(1));
    assert_eq!(next(&failing, &iterator), Some(2));

    failing.apply(&StartIterator, &[&range(1), &iterator]).unwrap();
    assert_eq!(next(&failing, &iterator), Some(0));
    assert_eq!(next(&succeeding, &iterator), Some(3));
    drop(failing);
    succeeding.commit();
    assert_eq!(rest(&iterator), [0, 2, 4]);
}

#[test]
fn an_element_that_cannot_be_read_fails_once() {
    let vector = build(BuildDataset::Tensors, &[&Tensor::zeros(DType::I64, &[2]).unwrap()]);
    let mixed = build(Concatenate, &[&vector, &range(3)]);
    let iterator = iterator(&build(Batch, &[&mixed, &int(2), &flag(false)]));

    let next = || run_alone(&GetNext(integers()), &[&iterator]);
    assert_eq!(next().unwrap_err().kind(), ErrorKind::InvalidArgument);
    assert_eq!(next().unwrap()[0].data::<i64>(), [1, 2]);
}

#[test]
fn concurrent_runs_get_each_element_once() {
    let resources = Resources::default();
    let iterator = iterator(&range(3000));
    let consume = || {
        let mut kept = Vec::new();
        for attempt in 0.. {
            let run = Run::begin(&resources);
            let Some(number) = next(&run, &iterator) else { break };
            if attempt % 3 != 0 {
                run.commit();
                kept.push(number);
            }
        }
        kept
    };
    let kept = thread::scope(|scope| {
        [(); 4].map(|()| scope.spawn(consume)).map(|thread| thread.join().unwrap())
    });
    assert_eq!(sorted(&kept.concat()), Vec::from_iter(0..3000));
}

#[test]
fn counts_of_any_size_cost_nothing() {
    let endless = build(Repeat, &[&range(10), &int(-1)]);
    let skipped = build(Skip, &[&endless, &int(i64::MAX)]);
    assert_eq!(all(&build(Take, &[&skipped, &int(4)])), [7, 8, 9, 0]);
    assert_eq!(all(&build(Skip, &[&endless, &int(-1)])), []);
    assert_eq!(all(&build(Repeat, &[&range(0), &int(-1)])), []);

    let batches = build(Batch, &[&endless, &int(4), &flag(false)]);
    let too_far = iterator(&build(Skip, &[&batches, &int(i64::MAX)]));
    let error = run_alone(&GetNext(integers()), &[&too_far]).unwrap_err();
    assert!(error.message().contains("beyond position"), "{error}");
}

#[test]
fn a_long_batch_can_be_stopped() {
    let no_numbers = build(BuildDataset::Tensors, &[&Tensor::zeros(DType::I64, &[0]).unwrap()]);
    let endless = build(Repeat, &[&no_numbers, &int(-1)]);
    let iterator = iterator(&build(Batch, &[&endless, &int(1 << 50), &flag(false)]));
    let cancelled = || Err(error!(Cancelled, "the run was cancelled"));
    let outcome = stop::watching(&cancelled, || run_alone(&GetNext(integers()), &[&iterator]));
    assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn datasets_nest_to_any_depth() {
    let nothing = range(0);
    let nested = (0..100_000).fold(range(2), |inner, _| build(Concatenate, &[&inner, &nothing]));
    assert_eq!(all(&nested), [0, 1]);
}

#[test]
fn a_shuffle_moves_no_element_further_ahead_than_its_buffer() {
    let order = all(&shuffled(&range(103), 10, 7, true));
    assert_eq!(sorted(&order), Vec::from_iter(0..103));
    assert_ne!(order, sorted(&order));
    assert!((0..).zip(&order).all(|(position, &source)| source < position + 10));
}

#[test]
fn a_shuffle_gives_each_order_equally_often() {
    let dataset = shuffled(&range(4), 4, 1, true);
    let mut counts = HashMap::new();
    for _ in 0..2400 {
        *counts.entry(all(&dataset)).or_insert(0) += 1;
    }
    // Each of the 24 counts has a mean of 100, and a standard deviation of 10.
    assert_eq!(counts.len(), 24);
    assert!(counts.values().all(|count| (60..140).contains(count)), "{counts:?}");
}

#[test]
fn seeds_and_passes_decide_the_order() {
    let shuffle = |seed, reshuffles| shuffled(&range(50), 50, seed, reshuffles);
    assert_eq!(all(&shuffle(1, true)), all(&shuffle(1, true)));
    assert_ne!(all(&shuffle(1, true)), all(&shuffle(2, true)));
    assert_ne!(all(&shuffle(0, true)), all(&shuffle(0, true)));

    let changes_order = |dataset: Tensor| {
        let twice = all(&build(Repeat, &[&dataset, &int(2)]));
        let derived = || build(Take, &[&dataset, &int(-1)]);
        [twice[..50] != twice[50..], all(&derived()) != all(&derived())]
    };
    assert_eq!(changes_order(shuffle(1, true)), [true; 2]);
    assert_eq!(changes_order(shuffle(0, false)), [false; 2]);
    let cached = build(Cache, &[&shuffle(1, true), &Tensor::scalar(Vec::<u8>::new())]);
    assert_eq!(changes_order(cached), [false; 2]);
}
