//! The kernels of TensorFlow 1's quantised graphs.
//!
//! A quantised tensor is integers, its *levels*, that come with a *range*: two float32 inputs with
//! the numbers that the lowest and the highest level stand for. TensorFlow converts between levels
//! and numbers by several formulas, which round differently. Each kernel uses the one that gives
//! TensorFlow's levels, so the order and the precision of the arithmetic here all matter.
//!
//! | File | What it holds |
//! |---|---|
//! | `grid` | the formulas that most kernels share |
//! | `map` | applying a formula to each element |
//! | `convert` | quantising and dequantising, in each mode |
//! | `requantize` | moving levels to another range |
//! | `operands` | preparing the operands of products, sums and rectifiers |
//! | `normalise` | batch and instance normalisation |
//! | `resize` | bilinear resizing in fixed point |

mod convert;
mod grid;
mod map;
mod normalise;
mod operands;
mod requantize;
mod resize;

pub use convert::{Dequantize, Mode, Quantize, Scheme};
pub use normalise::{BatchNorm, InstanceNorm};
pub use operands::{Addends, LevelOf, ProductRange, ZeroPoint, zero_point};
pub use requantize::{CommonRange, Requantize, UsedRange};
pub use resize::ResizeLevels;
