//! A model's config: its JSON, the version of Keras that wrote it, and the reading of arguments.

mod from_json;
mod json;
pub mod keras1;
mod policy;
mod reader;
mod version;

pub use from_json::{Array, Bytes, FromJson, OneOrMore, Size};
pub use json::{Json, Object, brief, parse};
pub use policy::Policy;
pub use reader::Config;
pub use version::{Origin, Version, find_key};
