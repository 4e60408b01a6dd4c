//! Cuts a Winograd convolution into tasks, and runs one.
//!
//! A task is a block of patches times a block of the filter's panels. It transforms its patches
//! into scratch memory, multiplies each element's matrix of `patches × channels` by that element's
//! weights, and transforms the products back. All of that stays in the core's cache.
//!
//! A *patch* is the square of input pixels that gives `side × side` results, and its transform has
//! one *element* for each of its pixels. A *panel* is a few vectors of output channels. A *strip*
//! is the few patches that the matrix product's inner loop takes at once.

use std::array;
use std::ops::Range;
use std::sync::Arc;

use tenon_core::op::{Conv, ConvGeometry, WindowAxis};

use super::kernels::PatchKernels;
use super::outliers::{PatchMethod, max_energy_ratio};
use super::patch::{Patch, PatchOutput};
use super::{MAX_RESULTS, patch_side};
use crate::fused::Encoding;
use crate::scratch::{LINE, Scratch};
use crate::simd::{Arithmetic, cache_bytes};
use crate::tuned::epilogue::{PreparedEpilogue, Target};
use crate::tuned::finish::StagedRows;
use crate::tuned::product::{BatchStrides, BatchedGemm, BlendStatistics, Packed};
use crate::tuned::{Site, Work, even_part, floats, inside_mask};

/// The part of the cache that a task's scratch should stay within, in percent.
const SCRATCH_PERCENT_OF_CACHE: usize = 38;

/// The fewest strips of the product in a block of patches. Weights that do not stay in the cache
/// are fetched again for each block, so those need more to make up for it.
const MIN_STRIPS: usize = 2;
const MIN_STRIPS_FOR_LARGE_WEIGHTS: usize = 8;

/// About how many multiply-adds a core does in a nanosecond, with the transforms counted in.
const MULTIPLY_ADDS_PER_NANO: usize = 32;

/// The plan for one shape.
struct WinogradPlan {
    /// The side of a patch's results.
    side: usize,
    height: WindowAxis,
    width: WindowAxis,
    in_channels: usize,
    out_channels: usize,
    kernels: PatchKernels,
    gemm: BatchedGemm,
    /// The lanes that the rows in scratch are padded to.
    lanes: usize,
    /// The input and its transform have this arithmetic's type. The products are float32.
    arithmetic: Arithmetic,
    patches: usize,
    patch_blocks: usize,
    panel_blocks: usize,
}

/// The position in the output of a patch's first result.
#[derive(Clone, Copy)]
struct PatchOrigin {
    image: usize,
    y: usize,
    x: usize,
}

/// A patch whose results are not just the transform of its products. Either it has an outlier and
/// is summed directly, or some of its windows hold only zeros and must sum to exactly zero.
struct UnusualPatch<'a> {
    /// Its position in the task's block.
    index: usize,
    method: PatchMethod,
    patch: Patch<'a>,
}

/// Plans a 3×3 convolution with `weights` that were packed from [`super::layout`] for this `side`.
pub(in crate::tuned) fn specialize(
    geometry: ConvGeometry,
    side: usize,
    conv: &Conv,
    weights: Arc<Packed>,
    site: Site,
) -> Option<Work> {
    let ConvGeometry { batch, axes: [_, height, width], in_channels, out_channels, .. } = geometry;
    let routines = &site.machine.routines;
    let tiles = site.factors(conv.precision)?.tiles;
    let arithmetic = tiles.arithmetic;
    let epilogue = PreparedEpilogue::for_site(conv.epilogue, arithmetic, &site)?;
    let kernels = match (arithmetic, site.encoding(0), side) {
        (Arithmetic::Float32, ..) => routines.vector.winograd.for_side(side),
        (Arithmetic::BFloat16, Encoding::BFloat16, 2) => routines.bfloat16.as_ref().ok()?.winograd,
        _ => return None,
    };
    let mut plan = WinogradPlan {
        side,
        height,
        width,
        in_channels,
        out_channels,
        kernels,
        lanes: tiles.lanes,
        arithmetic,
        gemm: BatchedGemm::new(tiles, weights),
        patches: batch * height.output.div_ceil(side) * width.output.div_ceil(side),
        patch_blocks: 1,
        panel_blocks: 1,
    };
    plan.choose_blocks(site.threads);

    let tasks = plan.patch_blocks * plan.panel_blocks;
    let multiply_adds = (plan.patches * plan.elements()).saturating_mul(in_channels * out_channels);
    let nanos = multiply_adds / MULTIPLY_ADDS_PER_NANO;
    site.work(move |machine, inputs, output| {
        let target = epilogue.target(inputs, output);
        machine.threads.for_each(tasks, nanos, |task| {
            // SAFETY: the geometry is that of these tensors, and each task runs once.
            unsafe { plan.run_task(task, inputs[0], floats(inputs[1]), &target) };
        });
    })
}

impl WinogradPlan {
    /// The elements of a transformed patch.
    fn elements(&self) -> usize {
        patch_side(self.side).pow(2)
    }

    fn choose_blocks(&mut self, threads: usize) {
        let budget = cache_bytes() * SCRATCH_PERCENT_OF_CACHE / 100 / size_of::<f32>();
        let in_words = self.in_channels.div_ceil(self.arithmetic.per_word());
        let weights_len = self.elements() * in_words * self.out_channels;
        let min_strips =
            if weights_len > 2 * budget { MIN_STRIPS_FOR_LARGE_WEIGHTS } else { MIN_STRIPS };
        let floats_per_patch = self.elements() * (in_words + self.out_channels);
        let tile_rows = self.gemm.tile_rows();
        let strips = (budget / floats_per_patch / tile_rows).max(min_strips);
        let blocks_for_cache = self.patches.div_ceil(strips * tile_rows);

        // With few patches and many filters, threads split the weights, though each must then
        // transform the same patches.
        if blocks_for_cache < threads && self.out_channels > self.patches {
            let most = threads.div_ceil(blocks_for_cache).min(self.gemm.panel_count());
            self.panel_blocks =
                (1..=most).rfind(|&blocks| threads.is_multiple_of(blocks)).unwrap_or(1);
        }
        let threads_per_panel_block = threads / self.panel_blocks;
        self.patch_blocks =
            blocks_for_cache.next_multiple_of(threads_per_panel_block).min(self.patches);
    }

    /// Safety: the tensors have the planned shapes, and no other thread runs the same task.
    unsafe fn run_task(&self, task: usize, x: &[u8], filter: &[f32], target: &Target) {
        let patches = even_part(self.patches, self.patch_blocks, task / self.panel_blocks);
        let panels =
            even_part(self.gemm.panel_count(), self.panel_blocks, task % self.panel_blocks);
        let channels = self.gemm.columns(panels.clone());

        let per_word = self.arithmetic.per_word();
        let input_strides = scratch_strides(
            patches.len(),
            self.in_channels.next_multiple_of(self.lanes) / per_word,
        );
        let product_strides =
            scratch_strides(patches.len(), channels.len().next_multiple_of(self.lanes));
        let input_len = self.elements() * input_strides.matrix;
        let product_len = self.elements() * product_strides.matrix;
        let mut scratch = Scratch::new();
        let (transformed, products) =
            scratch.floats(input_len + product_len).split_at_mut(input_len);

        let statistics = self.gemm.statistics();
        let mut unusual = Vec::new();
        for (index, origin) in self.origins(patches.clone()).enumerate() {
            let row = transformed[index * input_strides.row..].as_mut_ptr();
            let patch =
                self.patch(x, origin, statistics, row.cast(), input_strides.matrix * per_word);
            // SAFETY: pixels outside the input are marked as such, and each element has room.
            let method = unsafe { (self.kernels.transform_patch)(&patch) };
            if method != PatchMethod::ORDINARY {
                unusual.push(UnusualPatch { index, method, patch });
            }
        }

        self.gemm.multiply(
            patches.len(),
            panels,
            transformed,
            input_strides,
            products,
            product_strides,
        );

        // A narrow epilogue is a step of its own, so each patch's bare results are staged for it.
        let mut staging = Scratch::new();
        let staged_len = self.side.pow(2) * self.out_channels;
        let staged = (per_word > 1).then(|| staging.floats(staged_len).as_mut_ptr());
        let staged_target = staged.map(Target::at);
        let whole_offsets = self.result_offsets(self.side, self.side);
        let mut unusual = unusual.iter().peekable();
        for (index, origin) in self.origins(patches).enumerate() {
            let (lines, columns) = self.results_inside(origin);
            let is_whole = lines == self.side && columns == self.side;
            let offsets =
                if is_whole { whole_offsets } else { self.result_offsets(lines, columns) };
            let pixel =
                (origin.image * self.height.output + origin.y) * self.width.output + origin.x;
            let rows = offsets.map(|offset| pixel * self.out_channels + offset);
            let output = PatchOutput {
                products: products[index * product_strides.row..].as_ptr(),
                element_stride: product_strides.matrix,
                target: staged_target.as_ref().unwrap_or(target),
                rows: if staged.is_some() {
                    array::from_fn(|result| result * self.out_channels)
                } else {
                    rows
                },
                channels: channels.clone(),
            };

            // SAFETY: the rows are those of results inside the output, which are this task's. The
            // staging has a row for each result of the patch.
            unsafe {
                self.store_patch(unusual.next_if(|patch| patch.index == index), filter, &output);
                for first in (0..lines).map(|line| line * self.side) {
                    let rows = &rows[first..][..columns];
                    match staged {
                        None => target.activate(rows, channels.clone()),
                        Some(staged) => {
                            let sums = staged.add(output.rows[first] + channels.start);
                            let stride = self.out_channels;
                            target.finish(&StagedRows {
                                sums,
                                stride,
                                rows,
                                columns: channels.clone(),
                            });
                        }
                    }
                }
            }
        }
    }

    /// Stores a patch's results by the method that it needs. Safety: the patch and output are
    /// valid.
    #[inline(always)]
    unsafe fn store_patch(
        &self,
        unusual: Option<&UnusualPatch>,
        filter: &[f32],
        output: &PatchOutput,
    ) {
        // SAFETY: the caller guarantees what the kernels require.
        unsafe {
            let Some(UnusualPatch { method, patch, .. }) = unusual else {
                return (self.kernels.store_results)(output);
            };
            match *method {
                PatchMethod::Direct => (self.kernels.convolve_directly)(patch, filter, output),
                PatchMethod::Transformed { zero_windows } => {
                    (self.kernels.store_results)(output);
                    (self.kernels.store_zeros)(zero_windows, output);
                }
            }
        }
    }

    /// How many lines and columns of a patch's results are inside the output.
    #[inline]
    fn results_inside(&self, origin: PatchOrigin) -> (usize, usize) {
        (self.side.min(self.height.output - origin.y), self.side.min(self.width.output - origin.x))
    }

    /// The offset of each result from a patch's first. Those outside the output get zero, which is
    /// harmless since the first result is stored last.
    fn result_offsets(&self, lines: usize, columns: usize) -> [usize; MAX_RESULTS] {
        let mut offsets = [0; MAX_RESULTS];
        for line in 0..lines {
            for column in 0..columns {
                offsets[line * self.side + column] =
                    (line * self.width.output + column) * self.out_channels;
            }
        }
        offsets
    }

    /// Describes the patch of `x` at this origin.
    #[inline]
    fn patch<'a>(
        &self,
        x: &[u8],
        origin: PatchOrigin,
        statistics: &'a BlendStatistics,
        transformed: *mut u8,
        element_stride: usize,
    ) -> Patch<'a> {
        let Self { height, width, in_channels, .. } = *self;
        // In the padding these wrap around, and so do the offsets that are made from them.
        let top = origin.y.wrapping_sub(height.before);
        let left = origin.x.wrapping_sub(width.before);
        let line = (origin.image * height.input).wrapping_add(top);
        let pixel = line.wrapping_mul(width.input).wrapping_add(left);

        let pixel_bytes = in_channels * size_of::<f32>() / self.arithmetic.per_word();

        let count = patch_side(self.side);
        let inside = |start: usize, size: usize| {
            let is_all_inside = start < size && start + count <= size;
            if is_all_inside { (1 << count) - 1 } else { inside_mask(start, count, 1, size) }
        };
        let (result_lines, result_columns) = self.results_inside(origin);
        Patch {
            corner: x.as_ptr().wrapping_add(pixel.wrapping_mul(pixel_bytes)),
            line_stride: width.input * in_channels,
            channels: in_channels,
            lines_inside: inside(top, height.input),
            columns_inside: inside(left, width.input),
            result_lines,
            result_columns,
            channel_gains: &statistics.row_gains,
            filter_has_zeros: statistics.has_isolated_zeros,
            max_energy_ratio: max_energy_ratio(self.arithmetic),
            transformed,
            element_stride,
        }
    }

    /// The origins of some patches. Only the first costs divisions.
    fn origins(&self, patches: Range<usize>) -> impl Iterator<Item = PatchOrigin> {
        let side = self.side;
        let height = self.height.output;
        let width = self.width.output;
        let patches_down = height.div_ceil(side);
        let patches_across = width.div_ceil(side);
        let patch_line = patches.start / patches_across;
        let first = PatchOrigin {
            image: patch_line / patches_down,
            y: patch_line % patches_down * side,
            x: patches.start % patches_across * side,
        };

        let next = move |&PatchOrigin { image, y, x }: &PatchOrigin| {
            Some(if x + side < width {
                PatchOrigin { image, y, x: x + side }
            } else if y + side < height {
                PatchOrigin { image, y: y + side, x: 0 }
            } else {
                PatchOrigin { image: image + 1, y: 0, x: 0 }
            })
        };
        std::iter::successors(Some(first), next).take(patches.len())
    }
}

/// How scratch holds a matrix for each element, with a row of so many words for each patch.
fn scratch_strides(patches: usize, row: usize) -> BatchStrides {
    // An odd number of cache lines puts the elements of a patch into different sets of the cache.
    let cache_lines = (patches * row).div_ceil(LINE) | 1;
    BatchStrides { matrix: cache_lines * LINE, row }
}
