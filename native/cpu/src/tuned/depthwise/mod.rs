//! Depthwise convolution and its transpose, in which each channel is convolved on its own; and
//! convolution in groups of a few channels, which is a sum of depthwise ones.
//!
//! A task takes some lines (rows of pixels) and some channels of the output. It cuts them into
//! *tiles* of a few pixels of a line, and lists the *tap rows* of each for the inner loop. A tap is
//! one position in the filter. A tap row is some adjacent taps in one line of the filter, with the
//! input pixels that the tile reads through them.
//!
//! | File | What it holds |
//! |---|---|
//! | `task` | the tiles of a task, and the calls of the inner loop |
//! | `transposed` | the tiles of a transposed convolution |
//! | `groups` | a filter with groups as several depthwise ones |
//! | `kernel` | the inner loop |

mod groups;
mod kernel;
mod task;
mod transposed;

pub(super) use groups::split_filter;
pub(super) use kernel::DepthwiseKernels;
use kernel::{BLOCK_CHANNELS, DepthwiseKernel};
use task::Task;
use tenon_core::op::{Conv, ConvGeometry, ConvKind, WindowAxis};

use super::codec::Encoder;
use super::epilogue::PreparedEpilogue;
use super::{Site, Work, even_part, floats};
use crate::fused::{Encoding, Grid};
use crate::simd::Arithmetic;

/// About how many multiply-adds a core does in a nanosecond here, where each needs a load.
const MULTIPLY_ADDS_PER_NANO: usize = 24;

/// Storing a result takes about as long as so many taps.
const STORE_COST_IN_TAPS: usize = 4;

/// So many lines are computed together where possible. They share most of their input.
const LINES_TOGETHER: usize = 7;

const TASKS_PER_THREAD: usize = 2;

/// The plan for one shape.
struct DepthwisePlan {
    /// The depth, height and width of the forward convolution, even for a transposed one.
    axes: [WindowAxis; 3],
    channels: usize,
    /// The channels of a group, which is the number of depthwise filters that are summed.
    group_len: usize,
    kernel: DepthwiseKernel,
    /// How many pixels apart a tap row's input pixels are. The single-tap kernel is compiled for a
    /// stride of 1, and gets the true one this way.
    pixel_spacing: usize,
    input: Encoding,
    /// If there is one, tiles are staged in scratch, and then encoded.
    encoder: Option<Encoder>,
}

/// Plans a convolution whose groups have one channel each, or whose filter was split.
pub(super) fn specialize(geometry: ConvGeometry, conv: &Conv, site: Site) -> Option<Work> {
    let routines = &site.machine.routines;
    let ConvGeometry { batch, axes, in_channels: channels, groups, .. } = geometry;
    let [depth, height, width] = axes;
    let is_transposed = conv.kind == ConvKind::Transposed;
    let group_len = channels / groups;

    let input = site.encoding(0);
    let (kernels, arithmetic) = match input {
        Encoding::Plain if group_len > 1 => (&routines.vector.small_groups, Arithmetic::Float32),
        Encoding::Plain => (&routines.vector.depthwise, Arithmetic::Float32),
        Encoding::BFloat16 => (&routines.bfloat16.as_ref().ok()?.depthwise, Arithmetic::BFloat16),
        // A pass has moved the scale into the epilogue.
        Encoding::Levels(Grid { dtype: Grid::NATIVE, scale: 1.0, .. }) => {
            (&routines.vector.depthwise_of_levels, Arithmetic::Int8)
        }
        _ => return None,
    };
    if (1..site.inputs.len()).any(|at| site.encoding(at) != Encoding::Plain) {
        return None;
    }

    // A kernel stores float32, and the narrow type that it reads. Any other output is staged.
    let direct = PreparedEpilogue::for_site(conv.epilogue, arithmetic, &site);
    let (epilogue, encoder) = match direct.filter(|it| it.is_stored_directly(arithmetic)) {
        Some(epilogue) => (epilogue, None),
        None if is_transposed || conv.epilogue.residual => return None,
        None => (
            PreparedEpilogue::new(conv.epilogue, &routines.vector.functions)?,
            Some(Encoder::new(site.output_encoding(), routines)?),
        ),
    };

    // Usual filters have a kernel that takes a whole line of taps. Others go a tap at a time.
    let (kernel, pixel_spacing) = match kernels.for_line(width.taps, width.stride) {
        Some(kernel) if !is_transposed && width.dilation == 1 => (kernel, 1),
        _ => (kernels.single_tap, width.stride),
    };
    let plan = DepthwisePlan { axes, channels, group_len, kernel, pixel_spacing, input, encoder };
    let split_filter = site.split_filter.cloned();

    let image_lines =
        if is_transposed { depth.input * height.input } else { depth.output * height.output };
    let lines = batch * image_lines;
    let cost = depth.taps * height.taps * width.taps * group_len + STORE_COST_IN_TAPS;
    let nanos = (lines * width.output * channels).saturating_mul(cost) / MULTIPLY_ADDS_PER_NANO;
    let blocks = channels.div_ceil(BLOCK_CHANNELS);
    let [line_parts, channel_parts] = cut_into_tasks(lines, blocks, site.threads);

    site.work(move |machine, inputs, output| {
        let target = epilogue.target(inputs, output);
        let filter = split_filter.as_ref().map_or_else(|| floats(inputs[1]), |it| it.data());
        machine.threads.for_each(line_parts * channel_parts, nanos, |index| {
            let lines = even_part(lines, line_parts, index / channel_parts);
            let blocks = even_part(blocks, channel_parts, index % channel_parts);
            let own_channels =
                blocks.start * BLOCK_CHANNELS..channels.min(blocks.end * BLOCK_CHANNELS);
            let mut task = Task::new(&plan, inputs[0], filter, &target, own_channels);
            // SAFETY: the geometry is that of these tensors, and each task has its own results.
            unsafe { if is_transposed { task.run_transposed(lines) } else { task.run(lines) } };
        });
    })
}

/// Into how many parts the lines and the blocks of channels are cut. The ops before and after give
/// each thread some lines of a large image and some channels of a small one, and so does this.
fn cut_into_tasks(lines: usize, blocks: usize, threads: usize) -> [usize; 2] {
    if threads == 1 {
        return [1, 1];
    }
    let wanted = TASKS_PER_THREAD * threads;
    let tall_parts = (lines / LINES_TOGETHER).clamp(1, wanted);
    let channel_parts = wanted.div_ceil(tall_parts).min(blocks);
    [wanted.div_ceil(channel_parts).min(lines), channel_parts]
}
