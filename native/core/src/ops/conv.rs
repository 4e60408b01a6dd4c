//! Convolution over one to three spatial axes.
//!
//! An op's comment starts with its inputs, in parentheses. Those in italics are parameters, whose
//! elements its shape rule, `infer`, reads. The rule works on `Fact`s: what is known of a value's
//! type, shape and elements.

use super::window::Window;
use super::{Epilogue, Padding, Precision, WindowAxis, common_dtype};
use crate::{DType, Dim, Fact, Result, Shape, ensure, refuse};

/// What a [`Conv`] reads, and how its filter is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConvKind {
    /// (x, filter `[taps…, in / groups, out]`). The shapes imply the number of groups.
    Forward,
    /// (x, filter `[taps…, in, multiplier]`). In memory this is a `Forward` filter with `in`
    /// groups.
    Depthwise,
    /// (y, filter, *shape*): the gradient of a `Forward` convolution with respect to an x of this
    /// shape, where y is the gradient of its result.
    Transposed,
}

/// A convolution of `[batch, spatial…, channels]`. Its inputs are those of its [`ConvKind`], and
/// then the operands of its epilogue.
#[derive(Clone, Debug, PartialEq)]
pub struct Conv {
    /// Which convolution.
    pub kind: ConvKind,
    /// The distance between windows, on each spatial axis.
    pub strides: Vec<usize>,
    /// The distance between a window's taps, on each spatial axis. A tap is one position of the
    /// filter.
    pub dilations: Vec<usize>,
    /// Zeros around the input.
    pub padding: Padding,
    /// The scale, bias, residual and activation that are applied before the result is stored.
    pub epilogue: Epilogue,
    /// What float32 operands may be rounded to.
    pub precision: Precision,
}

/// A forward convolution, with the filter read as `[depth, height, width, in / groups, out]`.
/// A transposed one has the geometry of the convolution that it runs backwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConvGeometry {
    /// The number of images.
    pub batch: usize,
    /// Depth, height and width; missing ones are [`WindowAxis::UNIT`].
    pub axes: [WindowAxis; 3],
    /// The input's channels, over all groups.
    pub in_channels: usize,
    /// The output's channels, over all groups.
    pub out_channels: usize,
    /// Each group maps its consecutive share of the input's channels to its share of the output's.
    pub groups: usize,
}

impl Conv {
    /// A convolution with nothing after it.
    pub fn new(
        kind: ConvKind,
        strides: Vec<usize>,
        dilations: Vec<usize>,
        padding: Padding,
    ) -> Self {
        let epilogue = Epilogue::default();
        Self { kind, strides, dilations, padding, epilogue, precision: Precision::default() }
    }

    pub(crate) fn infer(&self, inputs: &[&Fact]) -> Result<Fact> {
        let dtype = common_dtype(&inputs[..2], DType::is_real)?;
        let spatial = self.strides.len();
        ensure!((1..=3).contains(&spatial), "a convolution has one to three spatial axes");
        ensure!(self.dilations.len() == spatial, "there must be a dilation for each stride");
        let input = inputs[0].dims_of_rank(spatial + 2, "the input")?;
        let filter = inputs[1].dims_of_rank(spatial + 2, "the filter")?;

        let shape = match self.kind {
            ConvKind::Transposed => {
                let asked = Fact::new(dtype, inputs[2].shape_parameter("the result's shape")?);
                self.transposed_shape(input, &filter, &asked)?
            }
            _ => self.forward_shape(&input, &filter)?,
        };
        let result = Fact::new(dtype, shape);
        self.epilogue.check(inputs, &result)?;
        Ok(result)
    }

    /// The shape that was asked for, once it is checked that convolving it would give the input.
    fn transposed_shape(&self, input: Vec<Dim>, filter: &[Dim], asked: &Fact) -> Result<Shape> {
        let mut asked = asked.dims_of_rank(input.len(), "the result")?;
        // The input may know more of the batch. A mismatch is reported below.
        asked[0] = input[0].merge(asked[0]).unwrap_or(asked[0]);
        let forward = self.forward_shape(&asked, filter)?;

        let input = Shape::from(input);
        let asked = Shape::from(asked);
        let fits = forward.merge(&input).is_some();
        ensure!(fits, "convolving {asked} gives {forward}, so its transpose cannot take {input}");
        Ok(asked)
    }

    /// The shape of the convolution of x, when it is not transposed.
    fn forward_shape(&self, x: &[Dim], filter: &[Dim]) -> Result<Shape> {
        let mut dims = vec![x[0]];
        for axis in 0..self.strides.len() {
            dims.push(match (filter[axis].size(), &self.padding) {
                (Some(taps), _) => self.window(axis, taps)?.output(x[axis + 1])?,
                // With this padding the size does not depend on the number of taps.
                (None, Padding::Same) => self.window(axis, 1)?.output(x[axis + 1])?,
                (None, _) => Dim::UNKNOWN,
            });
        }

        let channels = x[x.len() - 1];
        let Some(out_channels) = self.out_channels(channels, filter) else {
            refuse!("a filter of shape {} does not suit {channels} channels", Shape::from(filter));
        };
        dims.push(out_channels);
        Ok(dims.into())
    }

    /// The output's channels, or `None` if the filter does not suit the input's.
    fn out_channels(&self, in_channels: Dim, filter: &[Dim]) -> Option<Dim> {
        let &[filter_in, filter_out] = filter.last_chunk()?;
        if self.kind == ConvKind::Depthwise {
            return Some(in_channels.merge(filter_in)? * filter_out);
        }
        let Some(in_channels) = in_channels.size() else { return Some(filter_out) };
        let Some(per_group) = filter_in.size() else {
            return Some(filter_out);
        };

        // The channels of both the input and the output must divide evenly into the groups.
        let groups = in_channels.checked_div(per_group)?;
        let divides = groups > 0
            && groups * per_group == in_channels
            && filter_out.size().is_none_or(|out_channels| out_channels % groups == 0);
        divides.then_some(filter_out)
    }

    fn window(&self, axis: usize, taps: usize) -> Result<Window> {
        Window::new(taps, self.strides[axis], self.dilations[axis], self.padding.of_axis(axis))
    }

    /// The convolution to compute.
    pub fn geometry(&self, inputs: &[&Fact], output: &Fact) -> ConvGeometry {
        // x and y are the input and the output of the forward convolution.
        let is_transposed = self.kind == ConvKind::Transposed;
        let x = if is_transposed { output } else { inputs[0] }.sizes();
        let y = if is_transposed { inputs[0] } else { output }.sizes();
        let filter = inputs[1].sizes();
        let spatial = self.strides.len();

        let slide = |axis| self.window(axis, filter[axis])?.slide(x[axis + 1]);
        let axes = (0..spatial).map(|axis| slide(axis).expect("the rule checked the window"));
        let in_channels = x[spatial + 1];
        let per_group = if self.kind == ConvKind::Depthwise { 1 } else { filter[spatial] };
        ConvGeometry {
            batch: x[0],
            axes: WindowAxis::volume(axes),
            in_channels,
            out_channels: y[spatial + 1],
            groups: in_channels / per_group,
        }
    }
}
