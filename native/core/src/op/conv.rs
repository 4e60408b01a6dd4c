//! Convolution over one to three spatial axes.

use super::window::Window;
use super::{Epilogue, Padding, WindowAxis, common_dtype};
use crate::{DType, Dim, Fact, Result, Shape, ensure, error};

/// What a [`Conv`] reads, and how its filter is laid out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConvKind {
    /// (x, filter `[taps…, in / groups, out]`). The shapes imply the number of groups.
    Forward,
    /// (x, filter `[taps…, in, multiplier]`): in memory, a `Forward` filter with `in` groups.
    Depthwise,
    /// (y, filter, *shape*): the gradient of a `Forward` convolution with respect to an x of this
    /// shape, given y in the place of its result.
    Transposed,
}

/// A convolution of `[batch, spatial…, channels]`. The epilogue's operands follow the kind's.
#[derive(Clone, Debug, PartialEq)]
pub struct Conv {
    /// Which convolution.
    pub kind: ConvKind,
    /// One for each spatial axis.
    pub strides: Vec<usize>,
    /// One for each spatial axis.
    pub dilations: Vec<usize>,
    /// Zeros around the input.
    pub padding: Padding,
    /// What follows the convolution.
    pub epilogue: Epilogue,
    /// The side, 2 or 4, of the tiles in which a back end may compute a plain 3×3 convolution by
    /// Winograd's method; or zero.
    pub winograd: usize,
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
        Self { kind, strides, dilations, padding, epilogue: Epilogue::default(), winograd: 0 }
    }

    pub(super) fn infer(&self, inputs: &[&Fact]) -> Result<Fact> {
        let dtype = common_dtype(&inputs[..2], DType::is_real)?;
        let spatial = self.strides.len();
        ensure!((1..=3).contains(&spatial), "a convolution has one to three spatial axes");
        ensure!(self.dilations.len() == spatial, "there must be a dilation for each stride");
        let given = inputs[0].dims_of_rank(spatial + 2, "the input")?;
        let filter = inputs[1].dims_of_rank(spatial + 2, "the filter")?;
        let shape = if self.kind == ConvKind::Transposed {
            let asked = Fact::new(dtype, inputs[2].shape_parameter("the result's shape")?);
            let mut asked = asked.dims_of_rank(spatial + 2, "the result")?;
            asked[0] = given[0].merge(asked[0]).unwrap_or(asked[0]);
            let forward = self.forward(&asked, &filter)?;
            let (given, asked) = (Shape::from(given), Shape::from(asked));
            let fits = forward.merge(&given).is_some();
            ensure!(
                fits,
                "convolving {asked} gives {forward}, so its transpose cannot take {given}"
            );
            asked
        } else {
            self.forward(&given, &filter)?
        };
        let result = Fact::new(dtype, shape);
        self.epilogue.check(inputs, &result)?;
        Ok(result)
    }

    fn forward(&self, x: &[Dim], filter: &[Dim]) -> Result<Shape> {
        let mut dims = vec![x[0]];
        for axis in 0..self.strides.len() {
            dims.push(match (filter[axis].size(), &self.padding) {
                (Some(taps), _) => self.window(axis, taps)?.output(x[axis + 1])?,
                (None, Padding::Same) => self.window(axis, 1)?.output(x[axis + 1])?,
                (None, _) => Dim::UNKNOWN,
            });
        }
        let (channels, &[reads, makes]) = (x[x.len() - 1], filter.last_chunk().expect("rank ≥ 3"));
        let mismatch = || {
            let filter = Shape::from(filter);
            error!(InvalidArgument, "a filter of shape {filter} does not suit {channels} channels")
        };
        if self.kind == ConvKind::Depthwise {
            dims.push(channels.merge(reads).ok_or_else(mismatch)? * makes);
            return Ok(dims.into());
        }
        if let (Some(channels), Some(reads)) = (channels.size(), reads.size()) {
            let groups = channels.checked_div(reads).filter(|&n| n > 0 && n * reads == channels);
            groups
                .filter(|n| makes.size().is_none_or(|makes| makes % n == 0))
                .ok_or_else(mismatch)?;
        }
        dims.push(makes);
        Ok(dims.into())
    }

    fn window(&self, axis: usize, taps: usize) -> Result<Window> {
        Window::new(taps, self.strides[axis], self.dilations[axis], self.padding.of_axis(axis))
    }

    /// The convolution to compute.
    pub fn geometry(&self, inputs: &[&Fact], output: &Fact) -> ConvGeometry {
        let (x, y) = match self.kind {
            ConvKind::Transposed => (output.sizes(), inputs[0].sizes()),
            _ => (inputs[0].sizes(), output.sizes()),
        };
        let (filter, spatial) = (inputs[1].sizes(), self.strides.len());
        let slide = |axis| self.window(axis, filter[axis])?.slide(x[axis + 1]);
        let axes = (0..spatial).map(|axis| slide(axis).expect("the rule checked the window"));
        let (in_channels, out_channels) = (x[spatial + 1], y[spatial + 1]);
        let reads = if self.kind == ConvKind::Depthwise { 1 } else { filter[spatial] };
        let (axes, groups) = (WindowAxis::volume(axes), in_channels / reads);
        ConvGeometry { batch: x[0], axes, in_channels, out_channels, groups }
    }
}
