//! TensorFlow's files and ops, and their lowering.
