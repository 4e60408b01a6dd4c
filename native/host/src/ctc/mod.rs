//! Connectionist temporal classification (CTC), as speech and handwriting models use it.
//!
//! Such a model gives *logits* of `[time, batch, classes]`. One class is the *blank*, and the
//! others are *labels*. A *path* has a class for each time step, and spells the labels that are
//! left when its repeats are merged and its blanks dropped.
//!
//! | File | What it holds |
//! |---|---|
//! | `logits` | the logits with their lengths, and sums of probabilities as logarithms |
//! | `decode` | the two decoders |
//! | `beam` | the beam search over one sequence |
//! | `loss` | the loss and its gradient |

mod beam;
mod decode;
mod logits;
mod loss;

pub use decode::{BeamSearchDecoder, GreedyDecoder};
pub use loss::{Blank, CtcLoss, LossOutput};
