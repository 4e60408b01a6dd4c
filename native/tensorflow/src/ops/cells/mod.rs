//! TensorFlow 1's fused recurrent cells.
//!
//! They become the products and the element-wise ops that Keras's layers consist of. So every back
//! end runs them, an output that is not read is never computed, and the CPU's pass `recurrence`
//! makes one kernel of a loop around them.

mod dense;
mod gru;
mod lstm;
mod sequence;

use self::lstm::GateOrder;
use super::Rule::Many;
use super::Table;

pub const OPS: Table = &[
    ("BlockLSTM", Many(|cx| lstm::whole_sequence(cx, GateOrder::CandidateFirst))),
    ("BlockLSTMV2", Many(|cx| lstm::whole_sequence(cx, GateOrder::ForgetFirst))),
    ("GRUBlockCell", Many(gru::one_step)),
    ("LSTMBlockCell", Many(lstm::one_step)),
];
