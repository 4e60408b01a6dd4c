//! Pointers to real memory: the arrays, structs and texts that the C API passes.
//!
//! These addresses are followed. As in C, the caller answers for them; where Java knows how many
//! elements there are, that is checked.

use std::cell::UnsafeCell;
use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::ptr;

use tenon_engine::{Result, ensure, error};

use super::class::{Class, JavaClass};
use super::env::{Env, Object};
use super::pointer::{Fresh, PointerObject, Ptr};
use super::values::{Argument, JavaType, Outcome};

/// A type that lies in native memory.
///
/// # Safety
///
/// Any bytes must be a valid value of it.
pub unsafe trait Element: Copy + JavaClass {}

/// A byte that Java points at with a plain `Pointer`, as for C's `void*`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Void(pub u8);

/// A struct that names an output or an input of an operation, such as `TF_Output`. `Kind` tells
/// those structs apart.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Port<Kind> {
    /// The operation's address.
    pub operation: u64,
    pub index: i32,
    kind: PhantomData<Kind>,
}

impl<Kind> Port<Kind> {
    pub fn new(operation: u64, index: i32) -> Self {
        Self { operation, index, kind: PhantomData }
    }

    pub fn cast<Other>(self) -> Port<Other> {
        Port::new(self.operation, self.index)
    }
}

/// A struct of so many bytes, whose fields are not looked at.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Struct<const BYTES: usize>([u8; BYTES]);

// SAFETY: it consists of bytes.
unsafe impl<const BYTES: usize> Element for Struct<BYTES> where Self: JavaClass {}

// SAFETY: it consists of integers.
unsafe impl<Kind: Copy> Element for Port<Kind> where Self: JavaClass {}

/// Implements [`Element`] from lines of the form `[generics] type => "class of JavaCPP"`.
macro_rules! elements {
    ($([$($generics:tt)*] $type:ty => $name:literal,)+) => {$(
        impl<$($generics)*> JavaClass for $type {
            fn class() -> &'static Class {
                // JavaCPP knows the sizes of its own classes.
                static CLASS: Class = Class::new(concat!("org/bytedeco/javacpp/", $name), 0);
                &CLASS
            }
        }

        // SAFETY: it is an integer.
        unsafe impl<$($generics)*> Element for $type {}
    )+};
}

elements! {
    [] Void => "Pointer",
    [] u8 => "BytePointer",
    [] i32 => "IntPointer",
    [] i64 => "LongPointer",
    [] usize => "SizeTPointer",
    [C: 'static] Ptr<C> => "PointerPointer",
}

/// Elements in native memory, from a pointer's position on. Null has none.
pub struct Memory<T> {
    start: *mut T,
    /// How many there are, if Java knows.
    length: Option<usize>,
}

impl<T: Element> Memory<T> {
    fn at(address: u64) -> Self {
        let length = (address == 0).then_some(0);
        Self { start: ptr::with_exposed_provenance_mut(address as usize), length }
    }

    pub fn is_null(&self) -> bool {
        self.start.is_null()
    }

    /// Where it starts.
    pub fn address(&self) -> usize {
        self.start.addr()
    }

    /// The same memory as elements of another type, of which the count is not known.
    pub fn cast<U: Element>(&self) -> Memory<U> {
        Memory::at(self.address() as u64)
    }

    /// The first element.
    pub fn get(&self) -> Result<T> {
        self.check(1)?;
        // SAFETY: the element is there, and is valid whatever its bytes.
        Ok(unsafe { self.start.read_unaligned() })
    }

    /// Replaces the first element.
    pub fn set(&self, element: T) -> Result<()> {
        self.write(&[element])
    }

    /// A copy of the first elements.
    pub fn read(&self, count: usize) -> Result<Vec<T>> {
        self.check(count)?;
        let mut elements = Vec::<T>::new();
        let exhausted = |_| error!(ResourceExhausted, "cannot allocate {count} elements");
        elements.try_reserve_exact(count).map_err(exhausted)?;
        if count == 0 {
            return Ok(elements);
        }
        // SAFETY: both sides have so many elements, which are valid whatever their bytes.
        unsafe {
            let bytes = count * size_of::<T>();
            ptr::copy_nonoverlapping(self.start.cast::<u8>(), elements.as_mut_ptr().cast(), bytes);
            elements.set_len(count);
        }
        Ok(elements)
    }

    /// Replaces the first elements.
    pub fn write(&self, elements: &[T]) -> Result<()> {
        self.check(elements.len())?;
        if elements.is_empty() {
            return Ok(());
        }
        // SAFETY: the memory has so many elements, and Rust holds no reference to it.
        unsafe {
            let bytes = size_of_val(elements);
            ptr::copy_nonoverlapping(elements.as_ptr().cast::<u8>(), self.start.cast(), bytes);
        }
        Ok(())
    }

    /// Makes an element of each item, such as a new handle, but only if there is room for them all.
    pub fn write_with<Item>(&self, items: Vec<Item>, make: impl FnMut(Item) -> T) -> Result<()> {
        self.check(items.len())?;
        self.write(&Vec::from_iter(items.into_iter().map(make)))
    }

    fn check(&self, count: usize) -> Result<()> {
        let length = self.length.unwrap_or(count);
        ensure!(
            count <= length,
            "the {} has {length} elements, not {count}",
            T::class().simple_name()
        );
        Ok(())
    }
}

impl Memory<Void> {
    /// A copy of the first bytes. A plain `Pointer` may count larger elements, so its capacity is
    /// not checked.
    pub fn read_bytes(&self, count: usize) -> Result<Vec<u8>> {
        self.cast::<u8>().read(count)
    }
}

impl<T: Element> Memory<Ptr<T>> {
    /// The memory that each of the first pointers points at.
    pub fn follow(&self, count: usize) -> Result<Vec<Memory<T>>> {
        Ok(self.read(count)?.into_iter().map(|pointer| Memory::at(pointer.address)).collect())
    }

    /// Takes over so many elements that Java has put in memory from `Pointer.malloc`, and frees that.
    /// The first pointer points at them, and is null afterwards.
    pub fn take_allocated(&self, count: usize) -> Result<Vec<T>> {
        let memory = Memory::<T>::at(self.get()?.address);
        self.set(Ptr::NULL)?;
        let elements = memory.read(count);
        // SAFETY: the C API says that it is from `malloc`, and that the caller owns it.
        unsafe { libc::free(memory.start.cast()) };
        elements
    }
}

impl Memory<u8> {
    /// The text up to the first zero. Null is the empty text.
    pub fn read_text(&self) -> String {
        if self.is_null() {
            return String::new();
        }
        // SAFETY: the C API says that it is a text, which ends in a zero.
        unsafe { CStr::from_ptr(self.start.cast()) }.to_string_lossy().into_owned()
    }
}

impl<T: Element> JavaType for Memory<T> {
    type Raw = Object;

    fn descriptor() -> String {
        T::class().descriptor()
    }
}

impl<T: Element> Argument for Memory<T> {
    unsafe fn from_java(env: Env, object: Object) -> Result<Self> {
        // SAFETY: the class is a `Pointer`.
        let pointer = unsafe { PointerObject::of(env, object) };
        let memory = Self::at(pointer.address());
        if memory.is_null() {
            return Ok(memory);
        }
        let position = pointer.position();
        let capacity = pointer.capacity();
        let length = (capacity > 0)
            .then(|| if position < 0 { 0 } else { (capacity - position).max(0) as usize });
        Ok(Self { start: memory.start.wrapping_offset(position as isize), length })
    }
}

impl<T: Element> Fresh<T> {
    /// Points it at so many elements of zeros, which Java is to free.
    pub fn allocate(&self, count: usize) -> Result<Memory<T>> {
        // SAFETY: `calloc` takes any sizes.
        let start: *mut c_void = unsafe { libc::calloc(count.max(1), size_of::<T>()) };
        if start.is_null() {
            return Err(error!(ResourceExhausted, "cannot allocate {count} elements"));
        }
        self.pointer.own(start.expose_provenance() as u64, count, libc::free)?;
        Ok(Memory { start: start.cast(), length: Some(count) })
    }
}

/// Elements as a result, in memory of their own that Java is to free.
pub struct ByValue<T>(pub Vec<T>);

impl<T: Element> JavaType for ByValue<T> {
    type Raw = Object;

    fn descriptor() -> String {
        T::class().descriptor()
    }
}

impl<T: Element> Outcome for ByValue<T> {
    fn into_java(self, env: Env) -> Result<Object> {
        let fresh = Fresh::<T>::new(env)?;
        fresh.allocate(self.0.len())?.write(&self.0)?;
        Ok(fresh.pointer.object)
    }
}

/// An array of Rust's that Java reads and writes through its address.
pub struct SharedArray<T>(Box<[UnsafeCell<T>]>);

// SAFETY: it is only reached through `Memory`, which takes no references, like any native memory.
unsafe impl<T: Send> Sync for SharedArray<T> {}

impl<T: Element> SharedArray<T> {
    pub fn new(elements: Vec<T>) -> Self {
        Self(elements.into_iter().map(UnsafeCell::new).collect())
    }

    /// It is valid for as long as the array lives.
    pub fn pointer(&self) -> Ptr<T> {
        Ptr::at(self.0.as_ptr().expose_provenance() as u64)
    }

    pub fn memory(&self) -> Memory<T> {
        Memory { start: UnsafeCell::raw_get(self.0.as_ptr()), length: Some(self.0.len()) }
    }

    pub fn read(&self) -> Result<Vec<T>> {
        self.memory().read(self.0.len())
    }
}
