//! Matrix products, which `MatMul`, convolution and attention all share.
//!
//! A product multiplies a *left* matrix of `rows × depth` by a *right* one of `depth × columns`.
//!
//! | Word | Meaning |
//! |---|---|
//! | panel | a few vectors' worth of the right matrix's columns, packed so that they are read in order |
//! | block | some panels over part of the depth, small enough for a core's second-level cache |
//! | tile | the results of a few left rows and one panel, which stay in registers while they are summed |
//! | strip | the tiles of the same left rows, for all the panels of a block |
//! | word | 32 bits of elements: one float32, two bfloat16 or four 8-bit levels |
//! | step | one vector multiply-add for each vector of a tile, which takes one word of the depth |
//!
//! Constant right matrices are packed once, and others a block at a time. The left matrix is read
//! where it lies, through a list of pointers, so a convolution needs no im2col copy. Each tile gets
//! the epilogue before it is stored. Meanwhile the next block is prefetched, so that weights which
//! come from main memory cost no time of their own.
//!
//! | File | What it holds |
//! |---|---|
//! | `factors`, `kernels` | the choice of float32, bfloat16 or int8, and the inner loops of each |
//! | `gemm`, `blocking` | the loops over blocks and tiles, and the choice of their sizes |
//! | `tile` | the micro-kernel |
//! | `left`, `windows` | where a tile finds its left rows, in a matrix and in a convolution's input |
//! | `layout`, `pack`, `interleave` | the right matrix as given, and packed |
//! | `blend`, `cache` | the right matrix transformed, and shared |
//! | `staged`, `gather`, `levels` | the further steps of a narrow product: its sums, left rows and zero points |
//! | `batched`, `gemv` | many small products, and a matrix times a vector |

mod batched;
mod blend;
mod blocking;
mod cache;
mod factors;
mod gather;
mod gemm;
mod gemv;
mod interleave;
mod kernels;
mod layout;
mod left;
mod levels;
mod pack;
mod staged;
mod tile;
mod windows;

pub(super) use batched::{BatchStrides, BatchedGemm};
pub(super) use blend::BlendStatistics;
pub(super) use blocking::{MULTIPLY_ADDS_PER_NANO, Parallelism};
pub(super) use cache::WeightCache;
pub(super) use factors::Factors;
pub(super) use gemm::{Gemm, Operands};
pub(super) use gemv::{Gemv, VectorSide, gemv};
pub(super) use kernels::TileKernels;
pub(super) use layout::Layout;
pub(super) use left::Left;
pub(super) use pack::Packed;
pub(super) use windows::{SlidingAxis, Windows};
