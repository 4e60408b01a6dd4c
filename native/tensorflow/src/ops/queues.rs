//! Queues. Their kernels are in [`tenon_host::queue`].
//!
//! A queue's handle exists in a run, as a variant. The ops without `V2` are TensorFlow 1's, whose
//! handles are declared as strings.

use std::sync::Arc;

use tenon_core::{Result, Shape, Value};
use tenon_host::components::Components;
use tenon_host::queue::QueueAction::{
    self, Close, Dequeue, DequeueMany, DequeueUpTo, Enqueue, EnqueueMany, IsClosed, Size,
};
use tenon_host::queue::{NewQueue, Queue, QueueKernel};

use super::Rule::{Many, One};
use super::Table;
use crate::lower::Context;

pub const OPS: Table = &[
    ("FIFOQueue", One(declare)),
    ("FIFOQueueV2", One(declare)),
    ("QueueClose", Many(|cx| on_queue(cx, Close))),
    ("QueueCloseV2", Many(|cx| on_queue(cx, Close))),
    ("QueueDequeue", Many(|cx| on_queue(cx, Dequeue))),
    ("QueueDequeueMany", Many(|cx| on_queue(cx, DequeueMany))),
    ("QueueDequeueManyV2", Many(|cx| on_queue(cx, DequeueMany))),
    ("QueueDequeueUpTo", Many(|cx| on_queue(cx, DequeueUpTo))),
    ("QueueDequeueUpToV2", Many(|cx| on_queue(cx, DequeueUpTo))),
    ("QueueDequeueV2", Many(|cx| on_queue(cx, Dequeue))),
    ("QueueEnqueue", Many(|cx| on_queue(cx, Enqueue))),
    ("QueueEnqueueMany", Many(|cx| on_queue(cx, EnqueueMany))),
    ("QueueEnqueueManyV2", Many(|cx| on_queue(cx, EnqueueMany))),
    ("QueueEnqueueV2", Many(|cx| on_queue(cx, Enqueue))),
    ("QueueIsClosed", Many(|cx| on_queue(cx, IsClosed))),
    ("QueueIsClosedV2", Many(|cx| on_queue(cx, IsClosed))),
    ("QueueSize", Many(|cx| on_queue(cx, Size))),
    ("QueueSizeV2", Many(|cx| on_queue(cx, Size))),
];

fn declare(cx: &Context) -> Result<Value> {
    let dtypes = cx.dtypes_attr("component_types")?;
    let mut shapes: Vec<Shape> = cx.attr("shapes")?;
    if shapes.is_empty() {
        shapes.resize(dtypes.len(), Shape::UNKNOWN);
    }
    let queue = Queue {
        name: cx.resource_name()?,
        components: Components::new(dtypes, shapes)?,
        // A negative capacity sets no bound.
        capacity: usize::try_from(cx.attr::<i64>("capacity")?).unwrap_or(usize::MAX),
    };
    cx.variant_on_host(NewQueue(Arc::new(queue)), &[])
}

fn on_queue(cx: &Context, action: QueueAction) -> Result<Vec<Value>> {
    cx.on_host(QueueKernel { action, dtypes: cx.output_dtypes()? })
}
