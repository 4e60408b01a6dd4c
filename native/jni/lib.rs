//! The JNI edge.
