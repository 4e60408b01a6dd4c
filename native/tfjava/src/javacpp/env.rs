//! The few calls to the JVM that each native method makes.
//!
//! They go straight through JNI's table of functions, since a small run makes dozens of them.

use std::ffi::CStr;
use std::ptr;

use jni::strings::JNIString;
use jni::sys::{JNI_VERSION_1_8, JNIEnv, JavaVM, jclass, jmethodID, jobject, jvalue};
use tenon_engine::{Error, ErrorKind, Result, error};

/// Calls one of JNI's functions. The caller answers for its arguments.
macro_rules! jni {
    ($env:expr, $function:ident $(, $argument:expr)*) => {{
        let raw = $env.raw();
        ((**raw).v1_2.$function)(raw $(, $argument)*)
    }};
}
pub(super) use jni;

/// The JVM as the calling thread sees it. It cannot move to another thread.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Env(*mut JNIEnv);

/// A reference to a Java object, or null. It is valid until the native method returns.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Object(pub(super) jobject);

/// A reference that keeps its object alive for good, and that any thread may use.
#[derive(Clone, Copy)]
pub struct Permanent(Object);

// SAFETY: JNI lets any thread use a global reference.
unsafe impl Send for Permanent {}
// SAFETY: as for `Send`.
unsafe impl Sync for Permanent {}

impl Permanent {
    pub fn get(self) -> Object {
        self.0
    }
}

impl Object {
    pub const NULL: Self = Self(ptr::null_mut());

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }
}

impl Default for Object {
    fn default() -> Self {
        Self::NULL
    }
}

impl From<Object> for jvalue {
    fn from(object: Object) -> Self {
        Self { l: object.0 }
    }
}

impl Env {
    /// The calling thread's view of a JVM, if the thread is attached to it.
    ///
    /// # Safety
    ///
    /// `vm` must be a running JVM.
    pub unsafe fn of(vm: *mut JavaVM) -> Option<Self> {
        let mut env = ptr::null_mut();
        // SAFETY: the caller vouches for `vm`, and `env` can be written.
        unsafe { ((**vm).v1_2.GetEnv)(vm, &raw mut env, JNI_VERSION_1_8) };
        (!env.is_null()).then_some(Self(env.cast()))
    }

    pub fn raw(self) -> *mut JNIEnv {
        self.0
    }

    pub fn has_exception(self) -> bool {
        // SAFETY: it takes no arguments.
        unsafe { jni!(self, ExceptionCheck) }
    }

    pub fn clear_exception(self) {
        // SAFETY: it takes no arguments.
        unsafe { jni!(self, ExceptionClear) }
    }

    /// The result of a call, unless that has thrown. The exception stays pending, and so reaches
    /// Java in place of the error.
    pub fn unless_thrown<T>(self, result: T) -> Result<T> {
        if self.has_exception() { Err(error!(Internal, "Java has thrown")) } else { Ok(result) }
    }

    /// Throws an error, unless an exception is pending already.
    pub fn throw(self, error: &Error) {
        if self.has_exception() {
            return;
        }
        let class = match error.kind() {
            ErrorKind::InvalidArgument => c"java/lang/IllegalArgumentException",
            ErrorKind::OutOfRange => c"java/lang/IndexOutOfBoundsException",
            ErrorKind::Unimplemented => c"java/lang/UnsupportedOperationException",
            _ => c"java/lang/IllegalStateException",
        };
        if let Ok(class) = self.find_class(class) {
            let message = JNIString::new(error.to_string());
            // SAFETY: the class is a `Throwable`, and the message is in modified UTF-8.
            unsafe { jni!(self, ThrowNew, class, message.as_ptr()) };
        }
    }

    /// Loads and initialises a class.
    pub fn find_class(self, name: &CStr) -> Result<jclass> {
        // SAFETY: the name ends in a zero.
        self.unless_thrown(unsafe { jni!(self, FindClass, name.as_ptr()) })
    }

    /// An instance method of an object's class.
    pub fn method(self, object: Object, name: &CStr, descriptor: &CStr) -> Result<jmethodID> {
        // SAFETY: the object is a live reference, and both texts end in a zero.
        self.unless_thrown(unsafe {
            let class = jni!(self, GetObjectClass, object.0);
            jni!(self, GetMethodID, class, name.as_ptr(), descriptor.as_ptr())
        })
    }

    /// Calls a static method that returns an object.
    ///
    /// # Safety
    ///
    /// The arguments must fit the descriptor.
    pub unsafe fn call_static(
        self,
        [class, name, descriptor]: [&CStr; 3],
        arguments: &[jvalue],
    ) -> Result<Object> {
        let class = self.find_class(class)?;
        // SAFETY: the texts end in a zero, and the caller vouches for the arguments.
        unsafe {
            let method = jni!(self, GetStaticMethodID, class, name.as_ptr(), descriptor.as_ptr());
            let method = self.unless_thrown(method)?;
            let result = jni!(self, CallStaticObjectMethodA, class, method, arguments.as_ptr());
            self.unless_thrown(Object(result))
        }
    }

    pub fn permanent(self, object: Object) -> Permanent {
        // SAFETY: the object is a live reference or null.
        Permanent(Object(unsafe { jni!(self, NewGlobalRef, object.0) }))
    }

    /// Frees the references that `work` makes, as soon as it has ended.
    pub fn with_own_frame<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        const EXPECTED_REFERENCES: i32 = 16;
        // SAFETY: it takes only a number.
        self.unless_thrown(unsafe { jni!(self, PushLocalFrame, EXPECTED_REFERENCES) })?;
        let result = work();
        // SAFETY: this is the frame from above, and no reference is passed out of it.
        unsafe { jni!(self, PopLocalFrame, ptr::null_mut()) };
        result
    }

    pub fn new_string(self, text: &str) -> Result<Object> {
        let text = JNIString::new(text);
        // SAFETY: the text is in modified UTF-8.
        self.unless_thrown(Object(unsafe { jni!(self, NewStringUTF, text.as_ptr()) }))
    }
}
