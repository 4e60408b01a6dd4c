//! What is known of a value: the input and output of every shape rule.

use std::fmt;

use crate::{DType, Dim, Result, Shape, Sizes, Tensor, ensure, limit};

/// Integer tensors up to this size are tracked element by element. It admits paddings of rank 32.
const MAX_TRACKED_ELEMENTS: usize = 64;

/// A value's type, and as much as is known of its shape and its elements.
///
/// Before a run a fact may be partial. In a run every shape is concrete, and so are the
/// elements of an op's [parameters](crate::Op::is_parameter).
#[derive(Clone, Debug)]
pub struct Fact {
    /// The element type, which is always known.
    pub dtype: DType,
    /// The shape.
    pub shape: Shape,
    contents: Contents,
}

/// What is known of a value's elements.
#[derive(Clone, Debug)]
enum Contents {
    Unknown,
    Constant(Tensor),
    /// The elements of a small integer tensor, of which at least one is not a constant. Each is a
    /// `Dim`, which may be a product of sizes that are known only in a run.
    Symbolic(Vec<Dim>),
}

impl Fact {
    /// A value whose elements are not known.
    pub fn new(dtype: DType, shape: impl Into<Shape>) -> Self {
        Self { dtype, shape: shape.into(), contents: Contents::Unknown }
    }

    /// The type and shape of a tensor, without its elements.
    pub fn like(tensor: &Tensor) -> Self {
        Self::new(tensor.dtype(), Shape::of_sizes(tensor.shape()))
    }

    /// A value that is this host tensor.
    pub fn of(tensor: Tensor) -> Self {
        let like = Self::like(&tensor);
        Self { contents: Contents::Constant(tensor), ..like }
    }

    /// A value of this type with another shape, and unknown elements.
    #[must_use]
    pub fn with_shape(&self, shape: impl Into<Shape>) -> Self {
        Self::new(self.dtype, shape)
    }

    /// The type and the known sizes alone, which mean the same in any graph.
    #[must_use]
    pub fn without_symbols(&self) -> Self {
        let plain = |dim: &Dim| dim.known().map_or(Dim::UNKNOWN, Dim::constant);
        self.with_shape(self.dims().map_or(Shape::UNKNOWN, |dims| dims.iter().map(plain).collect()))
    }

    /// Adds what is known of the elements. `elements` is called only for a small integer tensor.
    pub(crate) fn with_elements(mut self, elements: impl FnOnce() -> Option<Vec<Dim>>) -> Self {
        let Some(sizes) = self.tracked_sizes() else { return self };
        let Some(mut elements) = elements() else { return self };
        if self.dtype == DType::I32 {
            elements.iter_mut().for_each(|element| *element = element.wrapped_to_i32());
        }

        let constants: Option<Vec<i64>> = elements.iter().map(|dim| dim.known()).collect();
        self.contents = match constants {
            Some(ints) => Tensor::from_ints(self.dtype, &sizes, &ints)
                .map_or(Contents::Unknown, Contents::Constant),
            None => Contents::Symbolic(elements),
        };
        self
    }

    /// The axes, if the rank is known.
    pub fn dims(&self) -> Option<&[Dim]> {
        self.shape.dims()
    }

    /// The rank, if it is known.
    pub fn rank(&self) -> Option<usize> {
        self.shape.rank()
    }

    /// The size of the last axis, such as an image's channels, if it is known.
    pub fn last_size(&self) -> Option<usize> {
        self.dims()?.last()?.size()
    }

    /// The sizes of a concrete fact. Panics on a partial one.
    pub fn sizes(&self) -> Sizes {
        self.shape.sizes().expect("shapes are concrete in a run")
    }

    /// The bytes of its elements, if each size that is not known is 1.
    pub fn estimated_bytes(&self) -> f64 {
        let sizes = self.dims().unwrap_or_default().iter().map(|dim| dim.size().unwrap_or(1));
        sizes.fold(self.dtype.width() as f64, |bytes, size| bytes * size as f64)
    }

    /// The value itself, if it is known.
    pub fn constant(&self) -> Option<&Tensor> {
        if let Contents::Constant(tensor) = &self.contents { Some(tensor) } else { None }
    }

    /// The elements of an integer constant.
    pub fn ints(&self) -> Option<Vec<i64>> {
        self.constant()?.ints()
    }

    /// Each element of a small int32 or int64 tensor of known shape, as far as it is known.
    pub fn elements(&self) -> Option<Vec<Dim>> {
        let count = self.tracked_sizes()?.iter().product();
        Some(match &self.contents {
            Contents::Unknown => vec![Dim::UNKNOWN; count],
            Contents::Constant(tensor) => tensor.ints()?.into_iter().map(Dim::constant).collect(),
            Contents::Symbolic(elements) => elements.clone(),
        })
    }

    /// The one element of an integer tensor, if it is a size in every run. A product of sizes is
    /// not, since it may wrap around.
    pub fn as_size(&self) -> Option<Dim> {
        match self.elements()?[..] {
            [size] if size.is_size() && size.is_simple() => Some(size),
            _ => None,
        }
    }

    /// The sizes, if this is an integer tensor that is small enough for its elements to be tracked.
    fn tracked_sizes(&self) -> Option<Sizes> {
        if !self.dtype.is_index() || self.shape.count().size()? > MAX_TRACKED_ELEMENTS {
            return None;
        }
        self.shape.sizes()
    }

    /// The axes of an input that must have this rank; `what` names it in the error.
    pub fn dims_of_rank(&self, rank: usize, what: &str) -> Result<Vec<Dim>> {
        let Some(dims) = self.dims() else { return Ok(vec![Dim::UNKNOWN; rank]) };
        ensure!(dims.len() == rank, "{what} must have rank {rank}, not shape {}", self.shape);
        Ok(dims.to_vec())
    }

    /// Checks that a parameter is one integer, and returns it if it is known.
    pub fn int_parameter(&self, what: &str) -> Result<Option<i64>> {
        let single = self.shape.count().known().is_none_or(|count| count == 1);
        ensure!(self.dtype.is_integer() && single, "{what} must be one integer, not {self}");
        Ok(self.ints().map(|ints| ints[0]))
    }

    /// Checks that a parameter is a list of integers, where a scalar counts as a list of one.
    /// If the length is known, this returns the integers as far as they are known.
    pub fn list_parameter(&self, what: &str) -> Result<Option<Vec<Dim>>> {
        let is_list = self.dtype.is_integer() && self.rank().is_none_or(|rank| rank <= 1);
        ensure!(is_list, "{what} must be a vector of integers, not {self}");
        if let Some(ints) = self.ints() {
            return Ok(Some(ints.into_iter().map(Dim::constant).collect()));
        }

        if let Some(elements) = self.elements() {
            // These elements become sizes of axes, which do not wrap around as an int32 product
            // does. So a product with a huge constant factor is taken as unknown. Ordinary ones
            // such as batch × length are kept, since passes need them to prove shapes equal.
            let trusted = |dim: Dim| if dim.overflows_easily() { Dim::UNKNOWN } else { dim };
            return Ok(Some(elements.into_iter().map(trusted).collect()));
        }

        // The bound keeps a model from claiming a list that would exhaust memory.
        let length = self.shape.count().size().filter(|&length| length <= limit::RANK.get());
        Ok(length.map(|length| vec![Dim::UNKNOWN; length]))
    }

    /// Checks that a parameter is a list of sizes, and returns the shape with those sizes.
    pub fn shape_parameter(&self, what: &str) -> Result<Shape> {
        let Some(dims) = self.list_parameter(what)? else { return Ok(Shape::UNKNOWN) };
        let negative = dims.iter().any(|dim| dim.known().is_some_and(|size| size < 0));
        ensure!(!negative, "{what} must not be negative: {}", Shape::from(dims));
        Ok(dims.into())
    }
}

impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.dtype, self.shape)
    }
}
