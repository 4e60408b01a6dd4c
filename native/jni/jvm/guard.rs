//! The one way in from Java, and the one way that errors and panics leave.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use jni::errors::LogErrorAndDefault;
use jni::strings::{JNIStr, JNIString};
use jni::{Env, EnvUnowned, jni_str};
use tenon_engine::{Error, ErrorKind, error};

/// An error at the edge between Java and Rust. It is Tenon's or JNI's, so that `?` works on both.
pub struct EdgeError(Error);

/// The result of code that calls both the engine and the JVM.
pub type EdgeResult<T> = Result<T, EdgeError>;

impl From<Error> for EdgeError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<EdgeError> for Error {
    fn from(EdgeError(error): EdgeError) -> Self {
        error
    }
}

impl From<jni::errors::Error> for EdgeError {
    fn from(error: jni::errors::Error) -> Self {
        Self(error!(Internal, "a call to the JVM failed: {error}"))
    }
}

/// Runs a native method's body. If it fails or panics, Java gets an exception.
pub fn guard<'local, T: Default>(
    mut env: EnvUnowned<'local>,
    body: impl FnOnce(&mut Env<'local>) -> EdgeResult<T>,
) -> T {
    let guarded = |env: &mut Env<'local>| -> jni::errors::Result<T> {
        let error = match catch_unwind(AssertUnwindSafe(|| body(env))) {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(EdgeError(error))) => error,
            Err(payload) => describe_panic(&*payload),
        };
        throw(env, &error);
        // The JVM ignores the result of a method that has thrown.
        Ok(T::default())
    };
    env.with_env(guarded).resolve::<LogErrorAndDefault>()
}

fn describe_panic(payload: &(dyn Any + Send)) -> Error {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or_else(|| payload.downcast_ref::<&str>().copied());
    error!(Internal, "internal panic: {}", message.unwrap_or("no message"))
}

fn throw(env: &mut Env, error: &Error) {
    // An exception that the JVM has raised already, such as `OutOfMemoryError`, says more.
    if !env.exception_check() {
        // Given a name, `throw_new` would ask the thread's context class loader, which may have
        // another copy of Tenon. `find_class` asks the loader of the native method.
        let message = JNIString::new(error.to_string());
        let class = env.find_class(exception_class(error.kind()));
        // Success and failure both leave an exception pending, so there is nothing to handle.
        let _ = class.and_then(|class| env.throw_new(class, message));
    }
}

/// The exception for a kind of error. The standard ones are those that TensorFlow's Java API
/// throws, except for a cancelled run.
fn exception_class(kind: ErrorKind) -> &'static JNIStr {
    use ErrorKind::*;
    match kind {
        InvalidArgument => jni_str!("java/lang/IllegalArgumentException"),
        FailedPrecondition | ResourceExhausted => jni_str!("java/lang/IllegalStateException"),
        OutOfRange => jni_str!("java/lang/IndexOutOfBoundsException"),
        Unimplemented => jni_str!("java/lang/UnsupportedOperationException"),
        PermissionDenied => jni_str!("java/lang/SecurityException"),
        Cancelled => jni_str!("java/util/concurrent/CancellationException"),
        DeadlineExceeded => jni_str!("dev/tenon/DeadlineExceededException"),
        Incomplete => jni_str!("dev/tenon/IncompleteModelException"),
        NotFound | DataLoss | Internal => jni_str!("dev/tenon/TenonException"),
    }
}
