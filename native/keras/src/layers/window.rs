//! What convolutions and poolings share: the place of the channels, and the window that slides.
//!
//! Their nodes always have the channels last. For `channels_first`, a layer transposes before and
//! after, and the passes cancel those transposes between layers.

use tenon_core::{Result, ensure};
use tenon_tensorflow::Attr;
use tenon_tensorflow::expr::Expr;

use crate::config::Origin;
use crate::formulas::{int_list, known_size, move_axis, pad, permute, rank_of, reverse, squeeze};
use crate::layer::{ANY, ANY_SHAPE, Setup};

/// The axes of a layer's input: the batch, `rank` spatial ones, and the channels.
#[derive(Clone, Copy)]
pub struct Layout {
    pub rank: usize,
    pub is_channels_first: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Padding {
    Valid,
    Same,
    /// Each output sees only its own time step and earlier ones.
    Causal,
    /// Theano's: there is an output wherever the window touches the input.
    Full,
}

/// A window's size, and how it moves.
#[derive(Clone)]
pub struct Window {
    pub layout: Layout,
    pub sizes: Vec<i64>,
    pub strides: Vec<i64>,
    pub dilations: Vec<i64>,
    pub padding: Padding,
    pub origin: Origin,
}

impl Layout {
    pub fn read(setup: &Setup) -> Result<Self> {
        let rank = setup.spatial_rank();
        let formats = [("channels_last", false), ("channels_first", true)];
        let is_stated = setup.has("data_format");
        let is_channels_first = setup.choice("data_format", &formats)?;
        let by_default = rank > 1 && setup.origin().prefers_channels_first;
        Ok(Self { rank, is_channels_first: if is_stated { is_channels_first } else { by_default } })
    }

    /// The spatial axes.
    pub fn axes(self) -> Vec<i64> {
        let first = if self.is_channels_first { 2 } else { 1 };
        (first..).take(self.rank).collect()
    }

    /// Fails unless x has these axes.
    pub fn check(self, x: Expr) -> Result<()> {
        let given = rank_of(x)?;
        ensure!(given == self.rank + 2, "its input must have {} axes, not {given}", self.rank + 2);
        Ok(())
    }

    /// x, which is in this layout, with its channels last.
    pub fn to_channels_last(self, x: Expr) -> Result<Expr> {
        self.check(x)?;
        if self.is_channels_first { move_axis(x, 1, -1) } else { Ok(x) }
    }

    /// y, which has its channels last, in this layout.
    pub fn restore(self, y: Expr) -> Result<Expr> {
        if self.is_channels_first { move_axis(y, -1, 1) } else { Ok(y) }
    }
}

impl Window {
    /// The window of a convolution.
    pub fn of_kernel(setup: &Setup) -> Result<Self> {
        setup.ignore(&["rank"]);
        let ones = vec![1; setup.spatial_rank()];
        let sizes = setup.sizes("kernel_size", ones.len())?;
        Self::read(setup, sizes, &ones, setup.sizes_or("dilation_rate", &ones)?)
    }

    /// The window of a pooling, which by default moves by its own size.
    pub fn of_pool(setup: &Setup) -> Result<Self> {
        let sizes = setup.sizes("pool_size", setup.spatial_rank())?;
        Self::read(setup, sizes.clone(), &sizes, vec![1; sizes.len()])
    }

    fn read(
        setup: &Setup,
        sizes: Vec<i64>,
        default_strides: &[i64],
        dilations: Vec<i64>,
    ) -> Result<Self> {
        let paddings = [
            ("valid", Padding::Valid),
            ("same", Padding::Same),
            ("causal", Padding::Causal),
            ("full", Padding::Full),
        ];
        Ok(Self {
            layout: Layout::read(setup)?,
            sizes,
            strides: setup.sizes_or("strides", default_strides)?,
            dilations,
            padding: setup.choice("padding", &paddings)?,
            origin: setup.origin(),
        })
    }

    /// The same window, moving by single steps over an input that keeps its size.
    pub fn keeping_size(&self) -> Self {
        let ones = vec![1; self.layout.rank];
        Self { strides: ones.clone(), dilations: ones, padding: Padding::Same, ..self.clone() }
    }

    /// How many elements it spans along a spatial axis, with the gaps.
    pub fn span(&self, axis: usize) -> i64 {
        (self.sizes[axis] - 1) * self.dilations[axis] + 1
    }

    /// The shape to declare for a kernel whose last axis has this size. Keras 1 has other layouts.
    pub fn kernel_shape(&self, last: i64) -> Vec<i64> {
        if self.origin.version.is_keras1() {
            return ANY_SHAPE.to_vec();
        }
        [&self.sizes[..], &[ANY, last]].concat()
    }

    /// A stored kernel in TensorFlow's layout: the spatial axes, the inputs, the outputs.
    pub fn standard_kernel<'a>(&self, mut kernel: Expr<'a>) -> Result<Expr<'a>> {
        let rank = self.layout.rank as i64;
        if self.origin.version.is_keras1() {
            // Theano's layout is the outputs, the inputs, the spatial axes. A 1D kernel is stored
            // as a 2D one of width 1, in either layout.
            let has_theano_layout = match rank {
                1 => [0, 1].map(|axis| known_size(kernel, axis)) != [Some(self.sizes[0]), Some(1)],
                _ => self.layout.is_channels_first,
            };
            if has_theano_layout {
                let order = (2..rank_of(kernel)? as i64).chain([1, 0]);
                kernel = permute(kernel, &Vec::from_iter(order));
            }
            if rank == 1 {
                kernel = squeeze(kernel, 1);
            }
        }
        Ok(if self.origin.is_theano { reverse(kernel, &Vec::from_iter(0..rank)) } else { kernel })
    }

    /// The convolution of x, which has its channels last. The kernel's shape implies any groups.
    pub fn convolve<'a>(&self, x: Expr<'a>, kernel: Expr<'a>) -> Result<Expr<'a>> {
        self.convolve_with(if self.layout.rank == 3 { "Conv3D" } else { "Conv2D" }, x, kernel)
    }

    /// As [`Self::convolve`], with another op of the same attributes.
    pub fn convolve_with<'a>(&self, op: &str, x: Expr<'a>, kernel: Expr<'a>) -> Result<Expr<'a>> {
        let inputs = [self.lift(self.pad(x)?, 1), self.lift(kernel, 0)];
        Ok(self.drop_lifted(x.builder.op(op, &inputs, &self.convolution_attrs())))
    }

    /// A pooling of x, which has its channels last. `op` is the one for two dimensions.
    pub fn pool<'a>(&self, op: &str, x: Expr<'a>) -> Result<Expr<'a>> {
        let op = if self.layout.rank == 3 { format!("{op}3D") } else { op.to_owned() };
        let [strides, padding, _] = self.convolution_attrs();
        let attrs = [strides, padding, ("ksize", self.for_all_axes(&self.sizes))];
        Ok(self.drop_lifted(x.builder.op(&op, &[self.lift(self.pad(x)?, 1)], &attrs)))
    }

    pub fn convolution_attrs(&self) -> [(&'static str, Attr); 3] {
        [
            ("strides", self.for_all_axes(&self.strides)),
            ("padding", if self.padding == Padding::Same { "SAME" } else { "VALID" }.into()),
            ("dilations", self.for_all_axes(&self.dilations)),
        ]
    }

    /// TensorFlow has no ops for one dimension, so there a tensor gets a height of 1 at this axis.
    pub fn lift<'a>(&self, x: Expr<'a>, axis: i64) -> Expr<'a> {
        if self.layout.rank == 1 { x.expand_dims(axis) } else { x }
    }

    /// Undoes [`Self::lift`] for a result.
    pub fn drop_lifted<'a>(&self, y: Expr<'a>) -> Expr<'a> {
        if self.layout.rank == 1 { squeeze(y, 1) } else { y }
    }

    fn for_all_axes(&self, spatial: &[i64]) -> Attr {
        let before: &[i64] = if self.layout.rank == 1 { &[1, 1] } else { &[1] };
        int_list(&[before, spatial, &[1]].concat())
    }

    /// Adds the zeros of the paddings that TensorFlow's ops lack.
    fn pad<'a>(&self, x: Expr<'a>) -> Result<Expr<'a>> {
        let pads_end = match self.padding {
            Padding::Valid | Padding::Same => return Ok(x),
            Padding::Causal => false,
            Padding::Full => true,
        };
        let mut amounts = vec![[0, 0]; self.layout.rank + 2];
        for axis in 0..self.layout.rank {
            let overhang = self.span(axis) - 1;
            amounts[axis + 1] = [overhang, if pads_end { overhang } else { 0 }];
        }
        pad(x, &amounts)
    }
}
