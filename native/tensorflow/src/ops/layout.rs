//! The attribute `data_format`, and the attributes that have a number for each axis of an image.
//!
//! Core's ops take images with their channels last. The rule for a node whose channels come first
//! transposes its inputs, and transposes its output back.

use tenon_core::op::Padding;
use tenon_core::{Result, Shape, Value, ensure, error, refuse};

use crate::lower::Context;

/// The rank of a batch of images that have a height and a width.
pub const RANK_2D: usize = 4;
/// The rank of a batch of images that also have a depth.
pub const RANK_3D: usize = 5;

/// The rank of the node's first input, for an op that takes images of either rank. If it is not
/// known, the data format tells: its name has a letter for each axis.
pub fn image_rank(cx: &Context) -> Result<usize> {
    match cx.known_rank(cx.input(0)?) {
        Some(rank) => Ok(rank),
        None => Ok(cx.attr::<&str>("data_format")?.len()),
    }
}

/// Where a node's images have their channels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    /// `[batch, spatial axes.., channels]`.
    ChannelsLast,
    /// `[batch, channels, spatial axes..]`.
    ChannelsFirst,
}

impl Layout {
    /// The node's layout. An op that has no `data_format` has its channels last.
    pub fn of(cx: &Context) -> Result<Self> {
        match cx.attr_or("data_format", "NHWC")? {
            "NHWC" | "NDHWC" | "CHANNELS_LAST" => Ok(Self::ChannelsLast),
            "NCHW" | "NCDHW" | "CHANNELS_FIRST" => Ok(Self::ChannelsFirst),
            other => Err(error!(Unimplemented, "the data format {other} is not supported")),
        }
    }

    /// The node's axes, in channels-last order.
    fn channels_last_axes(self, rank: usize) -> Vec<usize> {
        let mut axes = Vec::from_iter(0..rank);
        if self == Self::ChannelsFirst && rank > 1 {
            axes[1..].rotate_left(1);
        }
        axes
    }

    /// Transposes images from the node's layout to channels-last.
    pub fn to_channels_last(self, cx: &Context, x: Value) -> Result<Value> {
        if self == Self::ChannelsLast {
            return Ok(x);
        }
        cx.transpose(x, &self.channels_last_axes(cx.rank(x)?))
    }

    /// Transposes images from channels-last back to the node's layout.
    pub fn restore(self, cx: &Context, x: Value) -> Result<Value> {
        if self == Self::ChannelsLast {
            return Ok(x);
        }
        let mut axes = Vec::from_iter(0..cx.rank(x)?);
        if axes.len() > 1 {
            axes[1..].rotate_right(1);
        }
        cx.transpose(x, &axes)
    }

    /// The node's input at this position, which must have this rank, with its channels last.
    pub fn image_input(self, cx: &Context, position: usize, rank: usize) -> Result<Value> {
        let x = cx.ensure(cx.input(position)?, Shape::of_rank(rank))?;
        self.to_channels_last(cx, x)
    }

    /// Puts a vector that must have a number for each axis into channels-last order.
    pub fn per_axis(self, cx: &Context, vector: Value, rank: usize) -> Result<Value> {
        let vector = cx.ensure(vector, Shape::of_sizes(&[rank]))?;
        match self {
            Self::ChannelsLast => Ok(vector),
            Self::ChannelsFirst => cx.pick(vector, self.channels_last_axes(rank)),
        }
    }

    /// An attribute that must have a number for each axis, in channels-last order.
    pub fn per_axis_attr(self, cx: &Context, name: &str, rank: usize) -> Result<Vec<usize>> {
        let numbers: Vec<usize> = cx.attr(name)?;
        ensure!(numbers.len() == rank, "{name} must have {rank} numbers, not {numbers:?}");
        Ok(self.channels_last_axes(rank).into_iter().map(|axis| numbers[axis]).collect())
    }

    /// The numbers of such an attribute for the spatial axes. Those for the others must be 1.
    pub fn spatial_attr(self, cx: &Context, name: &str, rank: usize) -> Result<Vec<usize>> {
        match self.per_axis_attr(cx, name, rank)?.as_slice() {
            [1, spatial @ .., 1] => Ok(spatial.to_vec()),
            _ => refuse!("{name} must be 1 for the batch and the channels"),
        }
    }

    /// The padding that the attributes `padding` and `explicit_paddings` describe.
    pub fn padding(self, cx: &Context, rank: usize) -> Result<Padding> {
        let explicit: Vec<usize> = cx.attr_or("explicit_paddings", Vec::new())?;
        match cx.attr("padding")? {
            "VALID" if explicit.is_empty() => Ok(Padding::Valid),
            "SAME" if explicit.is_empty() => Ok(Padding::Same),
            "EXPLICIT" if explicit.len() == 2 * rank => self.explicit_padding(&explicit),
            other => refuse!("padding {other} cannot have explicit_paddings {explicit:?}"),
        }
    }

    /// Reads a list that has the padding before and after each of the node's axes.
    fn explicit_padding(self, numbers: &[usize]) -> Result<Padding> {
        let (pairs, _) = numbers.as_chunks::<2>();
        let axes = self.channels_last_axes(pairs.len());
        match Vec::from_iter(axes.into_iter().map(|axis| pairs[axis])).as_slice() {
            [[0, 0], spatial @ .., [0, 0]] => Ok(Padding::Explicit(spatial.to_vec())),
            _ => refuse!("the batch and the channels cannot be padded"),
        }
    }
}
