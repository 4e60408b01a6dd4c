//! What the native methods need of the JVM itself: exceptions, arrays, interrupts, and calls into
//! Java.

mod arrays;
mod guard;
mod interrupt;

pub use arrays::{copy_from_java, copy_to_java, reserve};
pub use guard::{EdgeResult, guard};
pub use interrupt::interruptibly;
use jni::objects::JObject;
use jni::refs::{Global, Weak};
use jni::{Env, JavaVM};
use tenon_engine::with_subnormals;

/// A reference that keeps a Java object alive, and that any thread may use.
pub type GlobalObject = Global<JObject<'static>>;

/// A reference that any thread may use until its Java object is collected.
pub type WeakObject = Weak<JObject<'static>>;

/// Makes calls into Java from any thread. An exception that they throw is caught, and becomes the
/// error.
///
/// A run flushes subnormal floats to zero, and Java must keep them. Only some JVMs switch that mode
/// by themselves: the one for Windows does not.
pub fn with_java<T, E>(calls: impl FnOnce(&mut Env) -> Result<T, E>) -> Result<T, E>
where
    E: From<jni::errors::Error>,
{
    with_subnormals(|| JavaVM::singleton()?.attach_current_thread_for_scope(calls))
}
