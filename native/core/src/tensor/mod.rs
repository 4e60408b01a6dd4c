//! Tensors: dense, row-major arrays of one element type, on any device.

mod element;
mod host_buffer;
mod object;
mod storage;
mod strided;
mod writable;

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use smallvec::SmallVec;

pub use element::{Bool, Complex32, Complex64, Element, Text, bf16, f16};
pub use host_buffer::HostBuffer;
pub use object::Object;
pub use storage::{DeviceBuffer, Storage};
pub use strided::Strided;
pub use writable::WritableMemory;

use self::object::Variants;
use crate::{DType, Device, Result, account, dispatch, ensure, error, limit, refuse};

/// No tensor has more elements, so that its size in bytes fits an `isize` for the widest type.
const MAX_ELEMENTS: usize = isize::MAX as usize / size_of::<Text>();

/// `Debug` prints the elements of tensors up to this size.
const MAX_PRINTED_ELEMENTS: usize = 32;

/// The sizes of a tensor's axes. Up to five need no allocation.
pub type Sizes = SmallVec<[usize; 5]>;

/// The number of elements in a shape, or an error if the shape is too large to address.
///
/// Empty shapes are held to the same bound, so that no product of some of the sizes overflows.
pub fn element_count(shape: &[usize]) -> Result<usize> {
    check_rank(shape.len())?;
    let bound = shape.iter().try_fold(1usize, |count, &size| count.checked_mul(size.max(1)));
    ensure!(bound.is_some_and(|bound| bound <= MAX_ELEMENTS), "shape {shape:?} is too large");
    Ok(shape.iter().product())
}

/// Refuses a rank over the limit.
#[inline]
pub(crate) fn check_rank(rank: usize) -> Result<()> {
    // TensorFlow reports this as an invalid argument, so only the limit's message is used.
    ensure!(
        rank <= limit::RANK.get(),
        "{}",
        limit::RANK.exceeded(format_args!("rank {rank} is too high"))
    );
    Ok(())
}

/// A dense, row-major array. Clones share their storage, which only a sole owner can write.
#[derive(Clone)]
pub struct Tensor {
    dtype: DType,
    shape: Sizes,
    /// The number of elements, which is the product of the shape.
    len: usize,
    storage: Arc<Storage>,
}

impl Tensor {
    /// A host tensor of zeros, or of empty strings.
    pub fn zeros(dtype: DType, shape: &[usize]) -> Result<Self> {
        let len = element_count(shape)?;
        ensure!(dtype != DType::Variant, "a variant has no zero");
        let storage = if dtype == DType::String {
            // Strings are not charged to the session's account, but must still fit its limit.
            account::admit(len * size_of::<Text>())?;
            let mut strings = Vec::new();
            strings
                .try_reserve_exact(len)
                .map_err(|_| error!(ResourceExhausted, "cannot allocate {len} strings"))?;
            strings.resize(len, Text::new());
            Storage::Strings(strings)
        } else {
            Storage::Host(HostBuffer::zeroed(len * dtype.width())?)
        };
        Ok(Self { dtype, shape: shape.into(), len, storage: Arc::new(storage) })
    }

    /// A host tensor with a copy of the elements.
    pub fn new<T: Element>(shape: &[usize], elements: &[T]) -> Result<Self> {
        let len = element_count(shape)?;
        let given = elements.len();
        ensure!(len == given, "shape {shape:?} takes {len} elements, not {given}");
        let mut tensor = Self::zeros(T::DTYPE, shape)?;
        tensor.data_mut().clone_from_slice(elements);
        Ok(tensor)
    }

    /// A host tensor of rank 0.
    pub fn scalar<T: Element>(element: T) -> Self {
        Self::new(&[], &[element]).expect("one element fits in memory")
    }

    /// A host tensor with a copy of fixed-width elements, in native byte order.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        ensure!(dtype != DType::String, "strings have no fixed width");
        let wanted = element_count(shape)? * dtype.width();
        let given = bytes.len();
        ensure!(wanted == given, "{dtype}{shape:?} takes {wanted} bytes, not {given}");
        let mut tensor = Self::zeros(dtype, shape)?;
        tensor.bytes_mut().copy_from_slice(bytes);
        Ok(tensor)
    }

    /// A host tensor of an integer type; an element that the type cannot hold is an error.
    pub fn from_ints(dtype: DType, shape: &[usize], ints: &[i64]) -> Result<Self> {
        let out_of_range = |int: &i64| error!(InvalidArgument, "{int} does not fit in {dtype}");
        dispatch!(dtype, integers, T => {
            let elements = ints.iter().map(|int| T::try_from(*int).map_err(|_| out_of_range(int)));
            Self::new(shape, &elements.collect::<Result<Vec<_>>>()?)
        }, _ => refuse!("{dtype} is not an integer type"))
    }

    /// A scalar variant.
    pub fn from_object(object: impl Any + Send + Sync) -> Self {
        let storage = Arc::new(Storage::Object(Object(Box::new(object))));
        Self { dtype: DType::Variant, shape: Sizes::new(), len: 1, storage }
    }

    /// A tensor of variants, from a scalar one for each element.
    pub fn from_variants(shape: &[usize], elements: Vec<Self>) -> Result<Self> {
        let len = element_count(shape)?;
        let given = elements.len();
        ensure!(len == given, "shape {shape:?} takes {len} variants, not {given}");
        // A single variant is stored as itself, so that a reshape can make a scalar of it.
        let storage = match &elements[..] {
            [only] => only.storage.clone(),
            _ => Self::from_object(Variants(elements)).storage,
        };
        Ok(Self { dtype: DType::Variant, shape: shape.into(), len, storage })
    }

    /// One element of a tensor of variants, as a scalar. Panics unless there is such an element.
    pub fn variant(&self, position: usize) -> Self {
        assert!(self.dtype == DType::Variant && position < self.len);
        match self.object::<Variants>() {
            Some(Variants(elements)) => elements[position].clone(),
            None => Self { shape: Sizes::new(), ..self.clone() },
        }
    }

    /// A variant's object, if it has this type.
    pub fn object<T: Any>(&self) -> Option<&T> {
        if let Storage::Object(object) = &*self.storage { object.0.downcast_ref() } else { None }
    }

    /// A variant's object for writing, if it has this type. A shared one is cloned first.
    pub fn object_mut<T: Any + Clone + Send + Sync>(&mut self) -> Option<&mut T> {
        if Arc::get_mut(&mut self.storage).is_none() {
            *self = Self::from_object(self.object::<T>()?.clone());
        }
        if let Storage::Object(object) = self.storage_mut() {
            object.0.downcast_mut()
        } else {
            None
        }
    }

    /// A tensor over existing storage, whose contents it takes as they are.
    #[inline]
    pub fn from_storage(dtype: DType, shape: &[usize], storage: Arc<Storage>) -> Result<Self> {
        let len = element_count(shape)?;
        let fits = match &*storage {
            Storage::Strings(strings) => dtype == DType::String && len <= strings.len(),
            Storage::Object(object) => dtype == DType::Variant && len == object.variant_count(),
            other => dtype.width() > 0 && len * dtype.width() <= other.capacity(),
        };
        ensure!(fits, "{dtype}{shape:?} does not fit in its storage");
        Ok(Self { dtype, shape: Sizes::from_slice(shape), len, storage })
    }

    /// The same storage under another shape with as many elements.
    pub fn reshaped(&self, shape: &[usize]) -> Result<Self> {
        ensure!(element_count(shape)? == self.len, "cannot reshape {self} to {shape:?}");
        Ok(Self { shape: shape.into(), ..self.clone() })
    }

    /// The element type.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The size of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether some axis has size 0.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The size of the elements in bytes; zero for strings.
    #[inline]
    pub fn byte_len(&self) -> usize {
        self.len * self.dtype.width()
    }

    /// Where the elements are.
    #[inline]
    pub fn device(&self) -> Device {
        self.storage.device()
    }

    /// The storage, whose address also identifies a constant.
    #[inline]
    pub fn storage(&self) -> &Arc<Storage> {
        &self.storage
    }

    /// Gives up the storage, for reuse.
    #[inline]
    pub fn into_storage(self) -> Arc<Storage> {
        self.storage
    }

    /// The elements. Panics unless they are of type `T` and on the host.
    #[inline]
    pub fn data<T: Element>(&self) -> &[T] {
        assert_eq!(self.dtype, T::DTYPE);
        &T::view(&self.storage).expect("the tensor is on the host")[..self.len]
    }

    /// The elements, for writing. Panics as [`Self::data`] does, or if the storage is shared.
    #[inline]
    pub fn data_mut<T: Element>(&mut self) -> &mut [T] {
        assert_eq!(self.dtype, T::DTYPE);
        let len = self.len;
        &mut T::view_mut(self.storage_mut()).expect("the tensor is on the host")[..len]
    }

    /// The elements' bytes. Panics unless they have a fixed width and are on the host.
    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &self.storage.bytes().expect("the tensor is plain host memory")[..self.byte_len()]
    }

    /// The elements' bytes, for writing. Panics as [`Self::bytes`] does, or if they are shared.
    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        let len = self.byte_len();
        &mut self.storage_mut().bytes_mut().expect("the tensor is plain host memory")[..len]
    }

    /// The elements of a host tensor of any integer type, widened; `None` for other types.
    #[allow(clippy::unnecessary_cast)]
    pub fn ints(&self) -> Option<Vec<i64>> {
        dispatch!(self.dtype, integers, T => {
            Some(self.data::<T>().iter().map(|&int| int as i64).collect())
        }, _ => None)
    }

    /// The elements of a host tensor of any float type, widened; `None` for other types.
    #[allow(clippy::useless_conversion)]
    pub fn floats(&self) -> Option<Vec<f64>> {
        dispatch!(self.dtype, floats, T => {
            Some(self.data::<T>().iter().map(|&float| f64::from(float)).collect())
        }, _ => None)
    }

    #[inline]
    fn storage_mut(&mut self) -> &mut Storage {
        Arc::get_mut(&mut self.storage).expect("only a sole owner writes a tensor")
    }
}

/// Tensors are equal when they hold the same bits, so NaN equals itself and 0 differs from -0.
impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        let same_contents = || match (&*self.storage, &*other.storage) {
            (Storage::Host(_), Storage::Host(_)) => self.bytes() == other.bytes(),
            (Storage::Strings(_), Storage::Strings(_)) => {
                self.data::<Text>() == other.data::<Text>()
            }
            _ => false,
        };
        self.dtype == other.dtype
            && self.shape == other.shape
            && (Arc::ptr_eq(&self.storage, &other.storage) || same_contents())
    }
}

impl fmt::Display for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.dtype, self.shape)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")?;
        if self.len > MAX_PRINTED_ELEMENTS || self.device() != Device::Cpu {
            return Ok(());
        }
        dispatch!(self.dtype, reals, T => write!(f, " {:?}", self.data::<T>()), _ => Ok(()))
    }
}
