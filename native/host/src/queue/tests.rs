//! What TensorFlow's answers cannot show: runs that fail, overlap, or would block.

use std::sync::Arc;

use tenon_core::{DType, ErrorKind, Resources, Result, Shape, Tensor};

use super::QueueAction::{self, Close, DequeueMany, DequeueUpTo, EnqueueMany};
use super::{NewQueue, Queue, QueueKernel};
use crate::components::Components;
use crate::testing::Run;

const CAPACITY: usize = 4;

/// Does something to the session's one queue, and gives the numbers that come out.
fn act(run: &Run, action: QueueAction, input: &Tensor) -> Result<Vec<i32>> {
    let components = Components::new(vec![DType::I32], vec![Shape::SCALAR])?;
    let queue = Queue { name: "numbers".into(), components, capacity: CAPACITY };
    let handle = run.apply(&NewQueue(Arc::new(queue)), &[])?;
    let outputs =
        run.apply(&QueueKernel { action, dtypes: vec![DType::I32] }, &[&handle[0], input])?;
    Ok(outputs.iter().flat_map(Tensor::data).copied().collect())
}

fn enqueue(run: &Run, numbers: &[i32]) -> Result<Vec<i32>> {
    act(run, EnqueueMany, &Tensor::new(&[numbers.len()], numbers)?)
}

fn dequeue(run: &Run, count: i32) -> Result<Vec<i32>> {
    act(run, DequeueMany, &Tensor::scalar(count))
}

fn close(run: &Run) {
    act(run, Close, &Tensor::scalar(0)).unwrap();
}

fn assert_would_block(outcome: Result<Vec<i32>>) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::FailedPrecondition);
    assert!(error.message().contains("cannot wait"), "{error}");
}

#[test]
fn a_failed_run_leaves_the_queue_as_it_was() {
    let session = Resources::default();
    let filling = Run::begin(&session);
    enqueue(&filling, &[1, 2, 3]).unwrap();
    filling.commit();

    let failing = Run::begin(&session);
    let succeeding = Run::begin(&session);
    assert_eq!(dequeue(&failing, 1).unwrap(), [1]);
    assert_eq!(dequeue(&succeeding, 1).unwrap(), [2]);
    enqueue(&failing, &[4, 5]).unwrap();
    assert_eq!(dequeue(&failing, 2).unwrap(), [3, 4]);
    close(&failing);
    drop(failing);
    succeeding.commit();

    let run = Run::begin(&session);
    enqueue(&run, &[6, 7]).unwrap();
    assert_eq!(dequeue(&run, 4).unwrap(), [1, 3, 6, 7]);
}

#[test]
fn an_op_that_would_block_fails() {
    let session = Resources::default();
    let producer = Run::begin(&session);
    let other = Run::begin(&session);
    enqueue(&producer, &[1, 2, 3]).unwrap();
    assert_would_block(dequeue(&other, 1));
    assert_would_block(enqueue(&other, &[4, 5]));

    // The queue does not end while elements are on their way.
    close(&other);
    assert_would_block(dequeue(&other, 1));
    producer.commit();
    assert_eq!(act(&other, DequeueUpTo, &Tensor::scalar(9)).unwrap(), [1, 2, 3]);
    assert_eq!(dequeue(&other, 1).unwrap_err().kind(), ErrorKind::OutOfRange);
}
