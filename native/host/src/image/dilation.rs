//! Grey-scale dilation: `y[p] = max(x[p + tap] + filter[tap])`, for each channel by itself.
//!
//! A *tap* is one pixel of the filter. Those that fall on the padding take no part. Erosion is the
//! dilation of the negated image, negated again.

use tenon_core::op::{Padding, WindowAxis};
use tenon_core::{Dim, Element, Error, Fact, Result, Shape, Tensor, dispatch, ensure, stop};

use super::{ImageSizes, Windows};
use crate::FillKernel;
use crate::elements::room;
use crate::inputs::unpack;

/// Dilates images. A window whose sums all are NaN or the type's lowest value gives that value.
///
/// Inputs: `images`, and a `filter` as `[height, width, channels]`, both of one real type.
#[derive(Clone)]
pub struct Dilation {
    /// The distance between neighbouring windows, as `[height, width]`.
    pub strides: [usize; 2],
    /// The distance between neighbouring taps, as `[height, width]`.
    pub rates: [usize; 2],
    /// `Same` or `Valid`.
    pub padding: Padding,
}

/// Neighbouring elements of the output that one tap reads neighbouring elements of the input for.
/// Each of the three positions is that of a pixel's first channel.
struct Run {
    output: usize,
    input: usize,
    filter: usize,
    length: usize,
}

/// Is told of each element of a run that raises a maximum, by its position in the run.
type Recorder<'a> = &'a mut dyn FnMut(&Run, usize);

impl Dilation {
    fn windows(&self, taps: [usize; 2]) -> Result<Windows> {
        Windows::new(&taps, &self.rates, &self.strides, self.padding.clone())
    }

    /// The windows along the height and along the width.
    fn axes(&self, images: &Tensor, filter: &Tensor) -> Result<[WindowAxis; 2]> {
        let &taps = unpack(filter.shape());
        let [_depth, vertical, horizontal] = self.windows(taps)?.axes(images);
        Ok([vertical, horizontal])
    }

    /// Visits every tap of every window, tap by tap in row-major order.
    fn for_each_run(&self, inputs: &[Tensor], visit: &mut dyn FnMut(Run)) -> Result<()> {
        let [images, filter] = unpack(inputs);
        let ImageSizes { batch, height, width, channels } = ImageSizes::of(images);
        let [vertical, horizontal] = self.axes(images, filter)?;

        for tap in 0..vertical.taps * horizontal.taps {
            stop::check()?;
            let source_column = |column| horizontal.source(column, tap % horizontal.taps);
            let mut inside = (0..horizontal.output).filter_map(|at| Some((at, source_column(at)?)));
            // With a stride of 1, the windows of a row read one run of pixels.
            let (columns, pixels) = if horizontal.stride == 1 {
                (Vec::from_iter(inside.next()), 1 + inside.count())
            } else {
                (inside.collect(), 1)
            };

            for line in 0..batch * vertical.output {
                let (image, row) = (line / vertical.output, line % vertical.output);
                let Some(y) = vertical.source(row, tap / horizontal.taps) else { continue };
                for &(column, x) in &columns {
                    visit(Run {
                        output: (line * horizontal.output + column) * channels,
                        input: ((image * height + y) * width + x) * channels,
                        filter: tap * channels,
                        length: pixels * channels,
                    });
                }
            }
        }
        Ok(())
    }

    /// Writes the maxima.
    fn dilate<T: Element + Copy + PartialOrd>(
        &self,
        inputs: &[Tensor],
        output: &mut Tensor,
        lowest: T,
        add: impl Fn(T, T) -> T,
        mut record: Option<Recorder>,
    ) -> Result<()> {
        let ImageSizes { width, channels, .. } = ImageSizes::of(output);
        let [images, filter] = unpack(inputs).each_ref().map(Tensor::data::<T>);
        let maxima = output.data_mut::<T>();
        maxima.fill(lowest);

        // The present tap's channels, repeated along a row so that the loop over a run is flat.
        let mut weights = room(width * channels)?;
        let mut present_tap = None;
        self.for_each_run(inputs, &mut |run| {
            if present_tap.replace(run.filter) != Some(run.filter) {
                weights.clear();
                (0..width)
                    .for_each(|_| weights.extend_from_slice(&filter[run.filter..][..channels]));
            }
            let maxima = &mut maxima[run.output..][..run.length];
            let sums = images[run.input..].iter().zip(&weights).map(|(&x, &weight)| add(x, weight));
            if let Some(record) = &mut record {
                for (element, (maximum, sum)) in maxima.iter().zip(sums.clone()).enumerate() {
                    if sum > *maximum {
                        record(&run, element);
                    }
                }
            }
            for (maximum, sum) in maxima.iter_mut().zip(sums) {
                *maximum = if sum > *maximum { sum } else { *maximum };
            }
        })
    }

    /// [`Self::dilate`] for the inputs' type. As in TensorFlow, sums of integers wrap around.
    fn dilate_any(
        &self,
        inputs: &[Tensor],
        output: &mut Tensor,
        record: Option<Recorder>,
    ) -> Result<()> {
        let dtype = output.dtype();
        let undefined = || Err(Error::undefined_for(dtype));
        if dtype.is_float() {
            dispatch!(dtype, floats, T => {
                self.dilate(inputs, output, T::MIN, |x, weight| x + weight, record)
            }, _ => undefined())
        } else {
            dispatch!(dtype, integers, T => {
                self.dilate(inputs, output, T::MIN, T::wrapping_add, record)
            }, _ => undefined())
        }
    }
}

impl FillKernel for Dilation {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        let [images, filter] = unpack(inputs);
        let &[batch, _, _, channels] = unpack(&images.dims_of_rank(4, "the images")?);
        let &[height, width, filter_channels] = unpack(&filter.dims_of_rank(3, "the filter")?);
        let fits = channels.merge(filter_channels).is_some();
        ensure!(fits, "the filter has {filter_channels} channels, but the images {channels}");

        Ok(match height.size().zip(width.size()) {
            Some(taps) => self.windows(taps.into())?.pooled_dims(images)?.into(),
            None => vec![batch, Dim::UNKNOWN, Dim::UNKNOWN, channels].into(),
        })
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        self.dilate_any(inputs, output, None)
    }
}

/// An input of a dilation.
#[derive(Clone, Copy, PartialEq)]
pub enum DilationInput {
    /// The images.
    Images,
    /// The filter.
    Filter,
}

/// For each result of a dilation, where the term that its gradient goes to lies in one input. Of
/// equal sums the first counts.
///
/// Inputs: those of [`Dilation`]. Output: int64 row-major positions.
pub struct DilationPositions {
    /// The forward op.
    pub dilation: Dilation,
    /// What the positions are in.
    pub input: DilationInput,
}

impl FillKernel for DilationPositions {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        self.dilation.shape(inputs)
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let [images, filter] = unpack(inputs);
        let ImageSizes { height, width, channels, .. } = ImageSizes::of(images);
        let [vertical, horizontal] = self.dilation.axes(images, filter)?;
        let mut maxima = Tensor::zeros(images.dtype(), output.shape())?;
        let positions = output.data_mut::<i64>();

        // A window in which no sum exceeds the lowest value takes its first pixel or its first tap.
        let first = |axis: WindowAxis, at: usize| (at * axis.stride).saturating_sub(axis.before);
        for (window, slots) in positions.chunks_mut(channels).enumerate() {
            let (line, column) = (window / horizontal.output, window % horizontal.output);
            let y = line / vertical.output * height + first(vertical, line % vertical.output);
            let pixel = match self.input {
                DilationInput::Images => y * width + first(horizontal, column),
                DilationInput::Filter => 0,
            };
            for (slot, position) in slots.iter_mut().zip(pixel * channels..) {
                *slot = position as i64;
            }
        }

        let mut record = |run: &Run, element: usize| {
            positions[run.output + element] = match self.input {
                DilationInput::Images => run.input + element,
                DilationInput::Filter => run.filter + element % channels,
            } as i64;
        };
        self.dilation.dilate_any(inputs, &mut maxima, Some(&mut record))
    }
}
