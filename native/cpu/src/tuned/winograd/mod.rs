//! 3×3 convolution by Winograd's minimal filtering, F(2×2, 3×3) and F(4×4, 3×3).
//!
//! A *patch* of `side + 2` pixels square gives a tile of `side` results square. With `d` for the
//! patch and `g` for the filter, the results are `Aᵀ [(G g Gᵀ) ⊙ (Bᵀ d B)] A`. Summed over the
//! input channels, the element-wise product becomes one matrix product for each *element* of the
//! transformed patch. That takes 16 multiplications in place of 36 for a side of 2, and 36 in place
//! of 144 for a side of 4.
//!
//! Each result gets a rounding error in proportion to all the pixels of its patch, not only to
//! those of its own window. So a patch with an outlier is computed directly, which takes about 4.5
//! times as long. Below the bound for an outlier, the error stays within about 1e-4 of a pixel's
//! results in float32.
//!
//! | File | What it holds |
//! |---|---|
//! | `plan` | how a convolution is cut into tasks, and the three stages of a task |
//! | `transforms` | the matrices `G`, `Bᵀ` and `Aᵀ` |
//! | `kernels` | the inner loops that transform a patch and its products |
//! | `patch` | the arguments of those loops |
//! | `outliers`, `direct` | which patches must not be transformed, and how those are computed |

mod direct;
mod kernels;
mod outliers;
mod patch;
mod plan;
#[cfg(test)]
mod tests;
mod transforms;

pub(super) use kernels::{PatchKernels, WinogradKernels};
pub(super) use plan::specialize;
pub(super) use transforms::layout;

/// The side of the filter.
const TAPS: usize = 3;

/// The side of the largest tile of results, and its pixels.
const MAX_SIDE: usize = 4;
const MAX_RESULTS: usize = MAX_SIDE * MAX_SIDE;

/// The side of the patch that gives a tile of results of this side.
const fn patch_side(side: usize) -> usize {
    side + TAPS - 1
}

/// The side of the tile of results that a patch of this side gives.
const fn result_side(patch_side: usize) -> usize {
    patch_side + 1 - TAPS
}
