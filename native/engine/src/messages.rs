//! TensorFlow's serialized messages that users hand to a binding, or expect from it. A binding
//! calls these, and so needs no protobuf code of its own.
//!
//! | Message | Use |
//! |---|---|
//! | `ConfigProto` | [`SessionConfig::parse`] |
//! | `RunOptions` | [`RunConfig::parse`] |
//! | `Example` | [`example`] |
//! | `RunMetadata` | [`run_metadata`] |
//! | `PredictionLog` | [`warm_up`] |

pub use tenon_formats::config::{RunConfig, SessionConfig};
pub use tenon_formats::example::{Feature, example};
pub use tenon_formats::run_metadata::{NodeExecution, device_name, run_metadata};
pub use tenon_formats::warm_up;
