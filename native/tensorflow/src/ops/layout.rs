//! `data_format`, and the attributes that have a number for each axis. Core is channels-last.

use tenon_core::op::Padding;
use tenon_core::{Result, Shape, Value, ensure, error, refuse};

use crate::lower::Context;

/// Where a node's images have their channels.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    ChannelsLast,
    ChannelsFirst,
}

impl Layout {
    pub fn of(cx: &Context) -> Result<Self> {
        match cx.attr_or("data_format", "NHWC")? {
            "NHWC" | "NDHWC" => Ok(Self::ChannelsLast),
            "NCHW" | "NCDHW" => Ok(Self::ChannelsFirst),
            other => Err(error!(Unimplemented, "the data format {other} is not supported")),
        }
    }

    /// The node's axes in core's order.
    fn order(self, rank: usize) -> Vec<usize> {
        let mut axes: Vec<_> = (0..rank).collect();
        if self == Self::ChannelsFirst && rank > 1 {
            axes[1..].rotate_left(1);
        }
        axes
    }

    /// From the node's layout to channels-last.
    pub fn enter(self, cx: &Context, x: Value) -> Result<Value> {
        if self == Self::ChannelsLast { Ok(x) } else { cx.transpose(x, &self.order(cx.rank(x)?)) }
    }

    /// From channels-last to the node's layout.
    pub fn leave(self, cx: &Context, x: Value) -> Result<Value> {
        if self == Self::ChannelsLast {
            return Ok(x);
        }
        let mut axes: Vec<_> = (0..cx.rank(x)?).collect();
        if let [_, rest @ ..] = &mut axes[..] {
            rest.rotate_right(rest.len().min(1));
        }
        cx.transpose(x, &axes)
    }

    /// The node's input at this position, which has this rank, channels-last.
    pub fn image(self, cx: &Context, position: usize, rank: usize) -> Result<Value> {
        self.enter(cx, cx.ensure(cx.input(position)?, Shape::of_rank(rank))?)
    }

    /// A vector with a number for each axis, in core's order.
    pub fn per_axis(self, cx: &Context, vector: Value, rank: usize) -> Result<Value> {
        let vector = cx.ensure(vector, Shape::of_sizes(&[rank]))?;
        if self == Self::ChannelsLast { Ok(vector) } else { cx.pick(vector, self.order(rank)) }
    }

    /// An attribute with a number for each axis, in core's order.
    pub fn per_axis_attr(self, cx: &Context, name: &str, rank: usize) -> Result<Vec<usize>> {
        let numbers: Vec<usize> = cx.attr(name)?;
        ensure!(numbers.len() == rank, "{name} must have {rank} numbers, not {numbers:?}");
        Ok(self.order(rank).into_iter().map(|axis| numbers[axis]).collect())
    }

    /// The same for the spatial axes alone; the batch and the channels must have 1.
    pub fn spatial_attr(self, cx: &Context, name: &str, rank: usize) -> Result<Vec<usize>> {
        match self.per_axis_attr(cx, name, rank)?.as_slice() {
            [1, spatial @ .., 1] => Ok(spatial.to_vec()),
            _ => refuse!("{name} must be 1 for the batch and the channels"),
        }
    }

    pub fn padding(self, cx: &Context, rank: usize) -> Result<Padding> {
        let sides: Vec<usize> = cx.attr_or("explicit_paddings", Vec::new())?;
        match (cx.attr("padding")?, sides.len()) {
            ("VALID", 0) => return Ok(Padding::Valid),
            ("SAME", 0) => return Ok(Padding::Same),
            ("EXPLICIT", count) if count == 2 * rank => {}
            (padding, _) => refuse!("padding {padding} cannot have explicit_paddings {sides:?}"),
        }
        let pair = |axis: usize| [sides[2 * axis], sides[2 * axis + 1]];
        match self.order(rank).into_iter().map(pair).collect::<Vec<_>>().as_slice() {
            [[0, 0], spatial @ .., [0, 0]] => Ok(Padding::Explicit(spatial.to_vec())),
            _ => refuse!("the batch and the channels cannot be padded"),
        }
    }
}
