//! Calling a `FunctionPointer` that a Java class implements, by its method `call`.

use std::convert::identity;
use std::ffi::CString;
use std::marker::PhantomData;

use jni::JavaVM;
use jni::sys::{jmethodID, jvalue};
use tenon_engine::{Result, ensure, error};

use super::class::JavaClass;
use super::env::{Env, Object, Permanent, jni};
use super::values::{Argument, JavaType, Outcome};

/// A function pointer of a class. It keeps its Java object alive.
pub struct Callback<C> {
    object: Permanent,
    class: PhantomData<fn() -> C>,
}

impl<C> Drop for Callback<C> {
    fn drop(&mut self) {
        if let Ok(env) = current_env() {
            // SAFETY: the reference is a global one, and nothing else has it.
            unsafe { jni!(env, DeleteGlobalRef, self.object.get().0) };
        }
    }
}

fn current_env() -> Result<Env> {
    // SAFETY: the JVM that has loaded the library is running.
    let env = JavaVM::singleton().ok().and_then(|vm| unsafe { Env::of(vm.get_raw()) });
    env.ok_or_else(|| error!(Internal, "this thread is not one of Java's"))
}

impl<C: JavaClass> JavaType for Callback<C> {
    type Raw = Object;

    fn descriptor() -> String {
        C::class().descriptor()
    }
}

impl<C: JavaClass> Argument for Callback<C> {
    unsafe fn from_java(env: Env, object: Object) -> Result<Self> {
        ensure!(!object.is_null(), "the {} is null", C::class().simple_name());
        Ok(Self { object: env.permanent(object), class: PhantomData })
    }
}

/// A type in which JNI passes an argument.
pub trait RawArgument {
    fn into_value(self) -> jvalue;
}

impl RawArgument for i32 {
    fn into_value(self) -> jvalue {
        jvalue { i: self }
    }
}

impl RawArgument for i64 {
    fn into_value(self) -> jvalue {
        jvalue { j: self }
    }
}

impl RawArgument for Object {
    fn into_value(self) -> jvalue {
        self.into()
    }
}

/// A type in which JNI gives a result.
pub trait RawResult {
    /// # Safety
    ///
    /// The method must be the object's, take these arguments and return this type.
    unsafe fn call(env: Env, object: Object, method: jmethodID, arguments: &[jvalue]) -> Self;
}

/// Implements [`RawResult`] from lines of the form `type => JNI's function, and a conversion`.
macro_rules! raw_results {
    ($($type:ty => $function:ident $convert:path,)+) => {$(
        impl RawResult for $type {
            unsafe fn call(env: Env, object: Object, method: jmethodID, arguments: &[jvalue]) -> Self {
                // SAFETY: the caller vouches for the method and its arguments.
                $convert(unsafe { jni!(env, $function, object.0, method, arguments.as_ptr()) })
            }
        }
    )+};
}

raw_results! {
    () => CallVoidMethodA identity,
    i32 => CallIntMethodA identity,
    Object => CallObjectMethodA Object,
}

/// The arguments of a call, as they are added one by one.
pub struct Arguments {
    env: Env,
    descriptors: String,
    values: Vec<jvalue>,
}

impl Arguments {
    pub fn add<T: Outcome<Raw: RawArgument>>(&mut self, argument: T) -> Result<()> {
        self.values.push(argument.into_java(self.env)?.into_value());
        self.descriptors += &T::descriptor();
        Ok(())
    }
}

impl<C> Callback<C> {
    /// Calls it on this thread, which must be inside a native method. If it throws, that exception
    /// reaches the caller of that method.
    pub fn call<R: Argument<Raw: RawResult>>(
        &self,
        add_arguments: impl FnOnce(&mut Arguments) -> Result<()>,
    ) -> Result<R> {
        let env = current_env()?;
        env.with_own_frame(|| {
            let mut arguments = Arguments { env, descriptors: String::new(), values: Vec::new() };
            add_arguments(&mut arguments)?;
            let descriptor = format!("({}){}", arguments.descriptors, R::descriptor());
            let descriptor = CString::new(descriptor).expect("no class has a zero in its name");
            let object = self.object.get();
            let method = env.method(object, c"call", &descriptor)?;
            // SAFETY: the method was found by the types of these arguments and of this result.
            unsafe {
                let result = R::Raw::call(env, object, method, &arguments.values);
                R::from_java(env, env.unless_thrown(result)?)
            }
        })
    }
}
