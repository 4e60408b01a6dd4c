//! Convolution as matrix products, one for each group of channels. The left matrix has a row for
//! each position of the window, which holds the input under it. The right matrix is the filter,
//! whose positions are called *taps*.
//!
//! Filters with small groups and those chosen for Winograd's method go to kernels of their own. A
//! transposed convolution is several ordinary ones, one for each *phase*: the output positions that
//! have the same remainders modulo the strides.

use tenon_core::Fact;
use tenon_core::op::{Conv, ConvGeometry, ConvKind, WindowAxis};

use super::epilogue::PreparedEpilogue;
use super::phases::{self, Phase};
use super::product::{Gemm, Layout, Left, Operands, Parallelism, SlidingAxis, Windows};
use super::{Site, Work, depthwise, winograd};
use crate::fused::Encoding;

/// Describes where a constant filter holds its right matrices, so that they can be copied once into
/// the order in which the product reads them (*packed*). It is empty for any other filter.
pub(super) fn weight_layouts(
    conv: &Conv,
    winograd_tile: Option<usize>,
    inputs: &[&Fact],
    output: &Fact,
) -> Vec<Layout> {
    let Some(filter) = inputs[1].constant().filter(|filter| !filter.is_empty()) else {
        return Vec::new();
    };
    if let Some(side) = winograd_tile
        && let [3, 3, in_channels, out_channels] = *filter.shape()
    {
        return vec![winograd::layout(side, in_channels, out_channels)];
    }
    // If the channels are not known yet, this assumes one group. Should that prove wrong, the
    // filter is packed in each launch.
    let x = if conv.kind == ConvKind::Transposed { output } else { inputs[0] };
    let channels = x.last_size();
    let filter = FilterShape::new(conv, filter.shape(), channels);
    if filter.is_depthwise() { Vec::new() } else { filter.layouts(conv) }
}

/// A filter of `[depth, height, width, group_in, groups × group_out]`. "In" and "out" are those of
/// the forward convolution, even for a transposed one.
struct FilterShape {
    taps: [usize; 3],
    group_in: usize,
    group_out: usize,
    groups: usize,
}

impl FilterShape {
    fn new(conv: &Conv, sizes: &[usize], in_channels: Option<usize>) -> Self {
        let (taps, &[rows, columns]) = sizes.split_last_chunk().expect("a filter has channels");
        let taps = to_three_axes(taps);
        if conv.kind == ConvKind::Depthwise {
            return Self { taps, group_in: 1, group_out: columns, groups: rows };
        }
        let groups = in_channels.map_or(1, |channels| channels / rows).max(1);
        Self { taps, group_in: rows, group_out: columns / groups, groups }
    }

    /// Whether each channel of the output comes from the same channel of the input alone.
    fn is_depthwise(&self) -> bool {
        self.groups > 1 && self.group_in == 1 && self.group_out == 1
    }

    /// The filter as right matrices, with a layout for each phase.
    fn layouts(&self, conv: &Conv) -> Vec<Layout> {
        if conv.kind != ConvKind::Transposed {
            return vec![self.forward_layout()];
        }
        let strides = to_three_axes(&conv.strides);
        let dilations = to_three_axes(&conv.dilations);
        let layout =
            |phase| self.transposed_layout(phases::taps(self.taps, strides, dilations, phase));
        phases::all(strides).map(layout).collect()
    }

    /// Each group's matrix is its own columns of the filter.
    fn forward_layout(&self) -> Layout {
        let depth = self.taps.iter().product::<usize>() * self.group_in;
        Layout {
            matrix_stride: self.group_out,
            row_stride: self.groups * self.group_out,
            ..Layout::row_major(self.groups, depth, self.group_out)
        }
    }

    /// Each group's matrix has the transposes of its part of these taps, one below the other.
    fn transposed_layout(&self, taps: Vec<usize>) -> Layout {
        let out_channels = self.groups * self.group_out;
        Layout {
            matrix_stride: self.group_out,
            tap_offsets: taps.into_iter().map(|tap| tap * self.group_in * out_channels).collect(),
            column_stride: out_channels,
            ..Layout::column_major(self.groups, self.group_out, self.group_in)
        }
    }
}

/// Pads the sizes of one to three spatial axes to depth, height and width.
fn to_three_axes(sizes: &[usize]) -> [usize; 3] {
    let mut padded = [1; 3];
    padded[3 - sizes.len()..].copy_from_slice(sizes);
    padded
}

/// A convolution in the direction in which it runs. A transposed one reads what its geometry calls
/// the output, and writes the input.
struct DirectedConv {
    geometry: ConvGeometry,
    is_transposed: bool,
    read_channels: usize,
    written_channels: usize,
}

/// The product for one phase, and the offset of its first result.
struct PhaseProduct {
    gemm: Gemm,
    first_result: usize,
}

/// The left matrix of one phase, which has so many rows, and the offset of its first result.
struct PhaseRows {
    left: Left,
    count: usize,
    first_result: usize,
}

/// Plans a convolution. `winograd_tile` is the side of the tiles, if a pass has chosen Winograd's
/// method.
pub(super) fn specialize(conv: &Conv, winograd_tile: Option<usize>, site: Site) -> Option<Work> {
    let geometry = conv.geometry(site.inputs, site.output);
    let ConvGeometry { in_channels, groups, .. } = geometry;
    let filter = FilterShape::new(conv, &site.inputs[1].sizes(), Some(in_channels));
    if filter.is_depthwise() || site.split_filter.is_some() {
        return depthwise::specialize(geometry, conv, site);
    }
    if let Some(side) = winograd_tile
        && groups == 1
        && let [weights] = site.weights
    {
        return winograd::specialize(geometry, side, conv, weights.clone(), site);
    }

    let factors = site.factors(conv.precision)?;
    let epilogue = PreparedEpilogue::for_site(conv.epilogue, factors.arithmetic(), &site)?;
    let layouts = filter.layouts(conv);
    let has_range_per_pixel =
        matches!(factors.left, Encoding::DynamicRange(it) if !it.is_per_image);
    // Without layouts there are too many phases. The general kernel then takes the op.
    if layouts.is_empty() || has_range_per_pixel {
        return None;
    }

    let directed = DirectedConv::new(geometry, conv.kind);
    let parallelism = Parallelism { batch: groups, threads: site.threads };
    let mut products = Vec::new();
    for (layout, phase) in layouts.into_iter().zip(directed.phases()) {
        if let Some(PhaseRows { left, count, first_result }) = directed.rows_of(phase) {
            let gemm = Gemm::new(&factors, left, count, layout, site.weights, parallelism)?;
            products.push(PhaseProduct { gemm: gemm.with_epilogue(&epilogue), first_result });
        }
    }

    let group_read_bytes = directed.read_channels / groups * factors.left.width();
    let group_writes = directed.written_channels / groups;
    site.work(move |machine, inputs, output| {
        let ranges = &factors.ranges(machine, inputs[0], geometry.batch);
        let target = epilogue.target(inputs, output);
        for PhaseProduct { gemm, first_result } in &products {
            let operands = |group| Operands {
                left: &inputs[0][group * group_read_bytes..],
                ranges,
                right: inputs[1],
                right_matrix: group,
                output_row: *first_result,
                output_column: group * group_writes,
            };
            // SAFETY: the geometry is that of these tensors, and each group has its own channels.
            unsafe { gemm.run_batch(&machine.threads, groups, operands, &target) };
        }
    })
}

impl DirectedConv {
    fn new(geometry: ConvGeometry, kind: ConvKind) -> Self {
        let ConvGeometry { in_channels, out_channels, .. } = geometry;
        let is_transposed = kind == ConvKind::Transposed;
        Self {
            geometry,
            is_transposed,
            read_channels: if is_transposed { out_channels } else { in_channels },
            written_channels: if is_transposed { in_channels } else { out_channels },
        }
    }

    /// A forward convolution counts as a single phase.
    fn phases(&self) -> impl Iterator<Item = Phase> {
        phases::all(self.geometry.axes.map(|axis| if self.is_transposed { axis.stride } else { 1 }))
    }

    /// Returns `None` for a phase that has no position in the output.
    fn rows_of(&self, phase: Phase) -> Option<PhaseRows> {
        let ConvGeometry { batch, axes, groups, .. } = self.geometry;
        let [depth, height, width] =
            axes.map(|axis| if self.is_transposed { axis.input } else { axis.output });
        let line_len = width * self.written_channels;
        let output_strides = [height * line_len, line_len, self.written_channels];

        let mut sliding = [0, 1, 2].map(|i| forward_axis(axes[i], output_strides[i]));
        let mut first_result = 0;
        if self.is_transposed {
            for i in 0..3 {
                sliding[i] = phases::sliding_axis(axes[i], phase[i], output_strides[i]);
                first_result += phases::first_position(axes[i], phase[i]) * output_strides[i];
            }
        }
        let rows = batch * sliding.iter().map(|axis| axis.positions).product::<usize>();
        if rows == 0 {
            return None;
        }

        let channels = self.read_channels;
        let left = if self.is_pointwise() {
            Left::RowMajor { stride: channels }
        } else {
            let image_len = depth * output_strides[0];
            Left::Windows(Box::new(Windows::new(sliding, channels, channels / groups, image_len)))
        };
        Some(PhaseRows { left, count: rows, first_result })
    }

    /// Whether each window is just one whole pixel, so that the input is a plain matrix.
    fn is_pointwise(&self) -> bool {
        let is_unit =
            |axis: &WindowAxis| axis.taps == 1 && axis.stride == 1 && axis.input == axis.output;
        self.geometry.groups == 1 && self.geometry.axes.iter().all(is_unit)
    }
}

/// Describes an axis of a forward convolution in the form that the matrix product takes.
fn forward_axis(axis: WindowAxis, output_stride: usize) -> SlidingAxis {
    let WindowAxis { input, output: positions, taps, stride, dilation, before } = axis;
    let start = -(before as isize);
    SlidingAxis { input, positions, taps, stride, dilation, start, output_stride }
}
