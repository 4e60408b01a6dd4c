//! One *stage* of the fused op `Bands`, which runs consecutive ops on images a *band* at a time: a
//! few *lines*, or rows of pixels. A stage is one of those ops. It knows which lines of its
//! operands a band reads, and plans the op's ordinary kernel for that band.

use std::ops::Range;

use tenon_core::op::{Conv, ConvKind, Padding, Pool, WindowAxis};
use tenon_core::{Fact, Op, Shape, Tensor};

use super::{Tuned, Work, is_data};
use crate::fused::{LinkFacts, Narrow, WinogradConv, as_conv, on_floats};

/// The sizes of a batch of images.
#[derive(Clone, Copy)]
pub(super) struct ImageSizes {
    pub batch: usize,
    pub height: usize,
    pub width: usize,
    pub channels: usize,
    /// The bytes of an element.
    element_width: usize,
}

impl ImageSizes {
    const RANK: usize = 4;

    /// The sizes of a value, with ones in front if it has a lower rank and is broadcast.
    fn of(value: &Fact) -> Self {
        let own = value.sizes();
        let mut sizes = [1; Self::RANK];
        sizes[Self::RANK - own.len()..].copy_from_slice(&own);
        let [batch, height, width, channels] = sizes;
        Self { batch, height, width, channels, element_width: value.dtype.width() }
    }

    /// The bytes in one line.
    pub fn line_len(&self) -> usize {
        self.width * self.channels * self.element_width
    }

    /// The bytes in one image.
    pub fn image_len(&self) -> usize {
        self.height * self.line_len()
    }

    /// The bytes of these lines, in memory that starts with line `first`.
    pub fn bytes_of(&self, lines: &Range<usize>, first: usize) -> Range<usize> {
        (lines.start - first) * self.line_len()..(lines.end - first) * self.line_len()
    }

    /// The sizes of so many lines of one image.
    fn band(&self, lines: usize) -> [usize; Self::RANK] {
        [1, lines, self.width, self.channels]
    }
}

/// Which lines of its first operand a line of an op's output depends on.
#[derive(Clone, Copy)]
enum ReceptiveField {
    /// The line of the same number, as in an element-wise op.
    SameLine,
    /// The lines under a window, as in a convolution or pooling.
    Window { height: WindowAxis, width: WindowAxis },
    /// One line, which gives `factor` lines of the output, as in a transposed convolution whose
    /// windows do not overlap.
    Upsampled { factor: usize },
    /// All lines, as in any other transposed convolution.
    WholeImage,
}

/// The lines of an operand that some lines of the output read.
pub(super) struct SourceLines {
    pub lines: Range<usize>,
    /// The lines of padding above and below them.
    pub padding: [usize; 2],
}

/// One of the ops that run in bands, on concrete shapes.
pub(super) struct Stage<'a> {
    kernel: &'a Tuned,
    /// The positions of its operands among the chain's values.
    pub operands: &'a [usize],
    pub operand_facts: Vec<&'a Fact>,
    pub output: ImageSizes,
    field: ReceptiveField,
    /// Its bands start at multiples of this many lines.
    pub line_alignment: usize,
    /// The work for one line of its output.
    pub line_flops: f64,
}

impl<'a> Stage<'a> {
    /// The stage of a link, unless its result is empty or is no batch of images.
    pub fn new(kernel: &'a Tuned, link: LinkFacts<'a>) -> Option<Self> {
        let LinkFacts { link, operands: operand_facts, results } = link;
        let result = &results[0];
        if result.rank() != Some(ImageSizes::RANK) || result.sizes().contains(&0) {
            return None;
        }

        let output = ImageSizes::of(result);
        let field = ReceptiveField::of(&kernel.op, &operand_facts, result);
        // A band must not split the lines of one upsampled line, or of one Winograd tile.
        let line_alignment = match field {
            ReceptiveField::Upsampled { factor } => factor,
            ReceptiveField::WholeImage => output.height,
            _ => on_floats(&kernel.op)
                .as_fused::<WinogradConv>()
                .map_or(1, |winograd| winograd.tile_side),
        };
        let line_flops =
            kernel.op.flops(&operand_facts, results) / (output.batch * output.height) as f64;
        Some(Self {
            kernel,
            line_flops,
            operands: &link.operands,
            operand_facts,
            output,
            field,
            line_alignment,
        })
    }

    /// The sizes of an operand that is read by lines, or `None` for a filter or a parameter.
    pub fn image_operand(&self, operand: usize) -> Option<ImageSizes> {
        let fact = self.operand_facts[operand];
        let is_filter = operand == 1 && as_conv(&self.kernel.op).is_some();
        (is_data(fact) && !is_filter).then(|| ImageSizes::of(fact))
    }

    /// The lines of an operand that these lines of the output read.
    pub fn source_lines(&self, operand: usize, lines: &Range<usize>) -> SourceLines {
        let height = self.image_operand(operand).map_or(1, |sizes| sizes.height);
        let field = if operand == 0 { self.field } else { ReceptiveField::SameLine };
        let lines = match field {
            ReceptiveField::Window { height: axis, .. } => {
                let (lines, padding) = axis.reach(lines.clone());
                return SourceLines { lines, padding };
            }
            ReceptiveField::SameLine if height > 1 => lines.clone(),
            // An operand of one line is broadcast to all.
            ReceptiveField::SameLine | ReceptiveField::WholeImage => 0..height,
            ReceptiveField::Upsampled { factor } => {
                lines.start / factor..lines.end.div_ceil(factor)
            }
        };
        SourceLines { lines, padding: [0, 0] }
    }

    /// Plans the op's kernel for these lines of one image.
    pub fn plan(&self, lines: &Range<usize>, threads: usize) -> Option<Work> {
        let operands = 0..self.operands.len();
        let mut facts = Vec::from_iter(operands.map(|operand| self.band_fact(operand, lines)));
        let band_sizes = self.output.band(lines.len());

        let op = match self.field {
            ReceptiveField::SameLine => self.kernel.op.clone(),
            // Only the bands at the top and the bottom of the image have padding there.
            ReceptiveField::Window { width, .. } => {
                let vertical = self.source_lines(0, lines).padding;
                // The padding at the left and right stays as it is for the whole image.
                let (_, horizontal) = width.reach(0..width.output);
                with_padding(&self.kernel.op, Padding::Explicit(vec![vertical, horizontal]))?
            }
            // A transposed convolution is told its output's shape by its third input.
            ReceptiveField::Upsampled { .. } | ReceptiveField::WholeImage => {
                let shape = band_sizes.map(|size| size as i64);
                facts[2] = Fact::of(Tensor::new(&[ImageSizes::RANK], &shape).ok()?);
                self.kernel.op.clone()
            }
        };

        let facts = Vec::from_iter(&facts);
        let output = op.infer(&facts).ok()?.pop()?;
        if output.sizes()[..] != band_sizes {
            return None;
        }
        self.kernel.plan(&op, &facts, &output, threads)
    }

    /// The part of an operand that these lines of the output read, at the operand's own rank.
    fn band_fact(&self, operand: usize, lines: &Range<usize>) -> Fact {
        let whole = self.operand_facts[operand];
        let Some(sizes) = self.image_operand(operand) else { return whole.clone() };
        let band = sizes.band(self.source_lines(operand, lines).lines.len());
        whole.with_shape(Shape::of_sizes(&band[ImageSizes::RANK - whole.sizes().len()..]))
    }
}

impl ReceptiveField {
    fn of(op: &Op, operands: &[&Fact], output: &Fact) -> Self {
        if let Op::Pool(pool) = on_floats(op) {
            let [_, height, width] = pool.geometry(operands).axes;
            return Self::Window { height, width };
        }
        let Some(conv) = as_conv(op) else { return Self::SameLine };
        let [_, height, width] = conv.geometry(operands, output).axes;
        if conv.kind != ConvKind::Transposed {
            return Self::Window { height, width };
        }

        // The axis is that of the forward convolution, so its input is this op's output.
        let windows_tile_image = height.taps == height.stride
            && height.dilation == 1
            && height.before == 0
            && height.input == height.output * height.stride;
        if windows_tile_image {
            Self::Upsampled { factor: height.stride }
        } else {
            Self::WholeImage
        }
    }
}

/// A convolution or a pooling with other padding.
fn with_padding(op: &Op, padding: Padding) -> Option<Op> {
    match op {
        Op::Pool(pool) => Some(Pool { padding, kind: pool.kind }.into()),
        Op::Conv(conv) => Some(Conv { padding, ..conv.clone() }.into()),
        _ => {
            if let Some(narrow) = op.as_fused::<Narrow>() {
                return Some(
                    Narrow { op: with_padding(&narrow.op, padding)?, ..narrow.clone() }.into(),
                );
            }
            let mut winograd = op.as_fused::<WinogradConv>()?.clone();
            winograd.conv.padding = padding;
            Some(winograd.into())
        }
    }
}
