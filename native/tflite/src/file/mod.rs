//! Reading a file. All that it gives has been checked to lie inside the file, and every index to
//! refer to something that exists.
//!
//! | File | Its job |
//! |---|---|
//! | `table` | FlatBuffers' tables, by the names of their fields |
//! | `flexbuffer` | the schemaless format of custom options |
//! | `model` | subgraphs, operators and signatures |
//! | `tensor` | a tensor's type, shape and quantisation |
//! | `data`, `sparse` | decoding a constant's elements |

mod data;
mod flexbuffer;
mod model;
mod sparse;
mod table;
mod tensor;

pub use flexbuffer::FlexValue;
pub use model::{Model, Operator, Signature, Subgraph};
pub use table::{Reader, Table};
pub use tensor::{Blocks, TensorInfo, dtype_named};
