//! How arguments and results cross, and the types that are no pointers.

use std::marker::PhantomData;

use tenon_engine::{Result, ensure, error};

use super::env::{Env, Object, jni};

/// A Rust type that stands for a Java type in a native method's signature.
pub trait JavaType {
    /// The type as JNI passes it.
    type Raw: Copy;

    /// The type as a JNI descriptor spells it.
    fn descriptor() -> String;
}

/// A parameter of a native method.
pub trait Argument: JavaType + Sized {
    /// # Safety
    ///
    /// `raw` must be of the Java type that the descriptor names.
    unsafe fn from_java(env: Env, raw: Self::Raw) -> Result<Self>;
}

/// The result of a native method.
pub trait Outcome: JavaType<Raw: Default> {
    fn into_java(self, env: Env) -> Result<Self::Raw>;
}

/// An `int` that counts something, and so is not negative.
pub struct Count(pub usize);

/// A `long` that counts something, and so is not negative.
pub struct Size(pub usize);

/// Implements the traits from lines of the form `type => "descriptor"`.
macro_rules! primitives {
    ($($type:ty => $descriptor:literal,)+) => {$(
        impl JavaType for $type {
            type Raw = Self;

            fn descriptor() -> String {
                $descriptor.into()
            }
        }

        impl Argument for $type {
            unsafe fn from_java(_: Env, raw: Self) -> Result<Self> {
                Ok(raw)
            }
        }

        impl Outcome for $type {
            fn into_java(self, _: Env) -> Result<Self> {
                Ok(self)
            }
        }
    )+};
}

primitives! {
    () => "V",
    bool => "Z",
    i8 => "B",
    i32 => "I",
    i64 => "J",
    f32 => "F",
}

/// Implements the traits from lines of the form `type => primitive`.
macro_rules! counts {
    ($($type:ty => $primitive:ty,)+) => {$(
        impl JavaType for $type {
            type Raw = $primitive;

            fn descriptor() -> String {
                <$primitive>::descriptor()
            }
        }

        impl Argument for $type {
            unsafe fn from_java(_: Env, raw: $primitive) -> Result<Self> {
                let negative = |_| error!(InvalidArgument, "a count cannot be {raw}");
                raw.try_into().map(Self).map_err(negative)
            }
        }

        impl Outcome for $type {
            fn into_java(self, _: Env) -> Result<$primitive> {
                self.0.try_into().map_err(|_| error!(OutOfRange, "{} is too many", self.0))
            }
        }
    )+};
}

counts! {
    Count => i32,
    Size => i64,
}

impl<T: JavaType> JavaType for Result<T> {
    type Raw = T::Raw;

    fn descriptor() -> String {
        T::descriptor()
    }
}

impl<T: Outcome> Outcome for Result<T> {
    fn into_java(self, env: Env) -> Result<T::Raw> {
        self?.into_java(env)
    }
}

impl<T: JavaType> JavaType for Option<T> {
    type Raw = T::Raw;

    fn descriptor() -> String {
        T::descriptor()
    }
}

impl<T: Argument<Raw = Object>> Argument for Option<T> {
    unsafe fn from_java(env: Env, raw: Object) -> Result<Self> {
        // SAFETY: the descriptor is the same.
        if raw.is_null() { Ok(None) } else { unsafe { T::from_java(env, raw).map(Some) } }
    }
}

/// `None` is null, or zero.
impl<T: Outcome> Outcome for Option<T> {
    fn into_java(self, env: Env) -> Result<T::Raw> {
        self.map_or(Ok(T::Raw::default()), |value| value.into_java(env))
    }
}

impl JavaType for String {
    type Raw = Object;

    fn descriptor() -> String {
        "Ljava/lang/String;".into()
    }
}

impl Argument for String {
    unsafe fn from_java(env: Env, string: Object) -> Result<Self> {
        ensure!(!string.is_null(), "a name must not be null");
        // SAFETY: it is a string, and the buffer has its length.
        unsafe {
            let length = jni!(env, GetStringLength, string.0);
            let mut units = vec![0; length as usize];
            jni!(env, GetStringRegion, string.0, 0, length, units.as_mut_ptr());
            Ok(Self::from_utf16_lossy(&units))
        }
    }
}

impl Outcome for String {
    fn into_java(self, env: Env) -> Result<Object> {
        env.new_string(&self)
    }
}

/// A Java array of a primitive type. Null counts as empty.
pub struct Array<T> {
    env: Env,
    object: Object,
    length: usize,
    element: PhantomData<T>,
}

impl<T: JavaType> JavaType for Array<T> {
    type Raw = Object;

    fn descriptor() -> String {
        format!("[{}", T::descriptor())
    }
}

impl<T: JavaType> Argument for Array<T> {
    unsafe fn from_java(env: Env, object: Object) -> Result<Self> {
        let mut length = 0;
        if !object.is_null() {
            // SAFETY: it is an array.
            length = unsafe { jni!(env, GetArrayLength, object.0) };
        }
        Ok(Self { env, object, length: length as usize, element: PhantomData })
    }
}

impl<T> Array<T> {
    /// The count as JNI takes it, if the array has so many elements.
    fn checked(&self, count: usize) -> Result<i32> {
        ensure!(count <= self.length, "the array has {} elements, not {count}", self.length);
        Ok(count as i32)
    }
}

/// The type of an [`Array`]'s elements.
pub trait Primitive: JavaType + Copy + Default {
    /// # Safety
    ///
    /// The array must be of this type, and both it and `to` must have `count` elements.
    unsafe fn copy_out(env: Env, array: Object, count: i32, to: *mut Self);

    /// # Safety
    ///
    /// As for [`Self::copy_out`].
    unsafe fn copy_in(env: Env, array: Object, count: i32, from: *const Self);
}

/// Implements [`Primitive`] from lines of the form `type => JNI's getter, and its setter`.
macro_rules! array_elements {
    ($($type:ty => $get:ident $set:ident,)+) => {$(
        impl Primitive for $type {
            unsafe fn copy_out(env: Env, array: Object, count: i32, to: *mut Self) {
                // SAFETY: the caller vouches for the type and the count.
                unsafe { jni!(env, $get, array.0, 0, count, to) }
            }

            unsafe fn copy_in(env: Env, array: Object, count: i32, from: *const Self) {
                // SAFETY: the caller vouches for the type and the count.
                unsafe { jni!(env, $set, array.0, 0, count, from) }
            }
        }
    )+};
}

array_elements! {
    i8 => GetByteArrayRegion SetByteArrayRegion,
    i32 => GetIntArrayRegion SetIntArrayRegion,
    i64 => GetLongArrayRegion SetLongArrayRegion,
    f32 => GetFloatArrayRegion SetFloatArrayRegion,
}

impl<T: Primitive> Array<T> {
    /// Its first elements.
    pub fn read(&self, count: usize) -> Result<Vec<T>> {
        let java_count = self.checked(count)?;
        let mut elements = vec![T::default(); count];
        if count > 0 {
            // SAFETY: the array is of this type, and both sides have so many elements.
            unsafe { T::copy_out(self.env, self.object, java_count, elements.as_mut_ptr()) };
        }
        Ok(elements)
    }

    /// Replaces its first elements.
    pub fn write(&self, elements: &[T]) -> Result<()> {
        let count = self.checked(elements.len())?;
        if count > 0 {
            // SAFETY: the array is of this type, and both sides have so many elements.
            unsafe { T::copy_in(self.env, self.object, count, elements.as_ptr()) };
        }
        Ok(())
    }
}
