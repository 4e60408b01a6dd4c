//! The mechanism of translating. What each operator means is in `ops`.
//!
//! | File | Its job |
//! |---|---|
//! | `translator` | the walk over a subgraph's operators |
//! | `storage` | the nodes that hold constants, state and tables |
//! | `context` | what an operator's rule sees |
//! | `quantize` | the nodes that convert between integers and real numbers |

mod context;
pub mod quantize;
mod storage;
mod translator;

pub use context::{Context, Rule, Value};
pub use quantize::quantization_attrs;
pub use storage::{read_variable, write_variable};
pub use translator::Translator;
