//! Binding Rust functions as native methods: the one way in from Java, and the one way that errors
//! and panics leave.

use std::any::Any;
use std::ffi::{CString, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use jni::sys::{JNI_ERR, JNI_VERSION_1_8, JNINativeMethod, JavaVM, jint};
use tenon_engine::{Error, Result, error};

use super::class::{self, Class, FUNCTIONS, JavaClass};
use super::env::{Env, Object, jni};
use super::held::Held;
use super::memory::{Element, Memory};
use super::pointer::{self, Fresh, Ptr, This};
use super::values::{Argument, Outcome};

/// A native method with its implementation.
pub struct Method {
    class: &'static Class,
    name: String,
    descriptor: String,
    entry: *mut c_void,
}

impl Method {
    /// One of the C API's functions.
    pub fn function<F: Native<Arguments>, Arguments>(name: impl Into<String>, _: F) -> Self {
        Self {
            class: &FUNCTIONS,
            name: name.into(),
            descriptor: F::descriptor(0),
            entry: F::static_entry(),
        }
    }

    /// The same function as a static method of a pointer class.
    pub fn of_class<C: JavaClass>(self) -> Self {
        Self { class: C::class(), ..self }
    }

    /// A method of the objects of a pointer class, which the function takes first.
    pub fn member<F: Member<Arguments>, Arguments>(name: impl Into<String>, _: F) -> Self {
        Self {
            class: F::class(),
            name: name.into(),
            descriptor: F::descriptor(1),
            entry: F::member_entry(),
        }
    }
}

/// A function whose arguments and result can cross.
pub trait Native<Arguments> {
    /// The JNI descriptor, without so many of the first arguments.
    fn descriptor(skipped: usize) -> String;

    /// What the JVM calls for a static method.
    fn static_entry() -> *mut c_void;
}

/// Such a function whose first argument is an object of a pointer class.
pub trait Member<Arguments>: Native<Arguments> {
    fn class() -> &'static Class;

    /// What the JVM calls for a method of that object.
    fn member_entry() -> *mut c_void;
}

/// An argument that can stand for `this`.
pub trait Receiver: Argument<Raw = Object> {
    type Class: JavaClass;
}

impl<C: JavaClass> Receiver for Ptr<C> {
    type Class = C;
}

impl<C: JavaClass> Receiver for Fresh<C> {
    type Class = C;
}

impl<T: Held> Receiver for Arc<T> {
    type Class = T;
}

impl<T: Element> Receiver for Memory<T> {
    type Class = T;
}

impl<T: Receiver> Receiver for This<T> {
    type Class = T::Class;
}

/// The only value of a function's type, so that an entry point needs no pointer to it.
fn function_of_type<F: Copy>() -> F {
    const { assert!(size_of::<F>() == 0, "a native method must not capture anything") };
    // SAFETY: the type has no bytes and is `Copy`, and its `Method` was made from a value of it.
    unsafe { std::mem::zeroed() }
}

/// Runs a native method's body. If it fails or panics, Java gets an exception.
fn guard<R: Outcome>(env: Env, body: impl FnOnce() -> Result<R>) -> R::Raw {
    let outcome = catch_unwind(AssertUnwindSafe(|| body()?.into_java(env)));
    outcome.unwrap_or_else(|payload| Err(describe_panic(&*payload))).unwrap_or_else(|error| {
        env.throw(&error);
        // The JVM ignores the result of a method that has thrown.
        R::Raw::default()
    })
}

fn describe_panic(payload: &(dyn Any + Send)) -> Error {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let message = formatted.or_else(|| payload.downcast_ref::<&str>().copied());
    error!(Internal, "internal panic: {}", message.unwrap_or("no message"))
}

/// Implements the traits for functions of these arguments, and of each shorter list.
macro_rules! natives {
    () => {
        natives!(@static);
    };
    ($this:ident $This:ident $(, $argument:ident $Type:ident)*) => {
        natives!(@static $this $This $(, $argument $Type)*);
        natives!($($argument $Type),*);

        impl<F, R, $This: Receiver, $($Type: Argument),*> Member<($This, $($Type,)*)> for F
        where
            F: Fn($This, $($Type),*) -> R + Copy,
            R: Outcome,
        {
            fn class() -> &'static Class {
                $This::Class::class()
            }

            fn member_entry() -> *mut c_void {
                extern "system" fn entry<F, R, $This: Receiver, $($Type: Argument),*>(
                    env: Env, $this: Object, $($argument: $Type::Raw),*
                ) -> R::Raw
                where
                    F: Fn($This, $($Type),*) -> R + Copy,
                    R: Outcome,
                {
                    natives!(@call env, $this $This $(, $argument $Type)*)
                }
                entry::<F, R, $This, $($Type),*> as *mut c_void
            }
        }
    };
    (@static $($argument:ident $Type:ident),*) => {
        impl<F, R, $($Type: Argument),*> Native<($($Type,)*)> for F
        where
            F: Fn($($Type),*) -> R + Copy,
            R: Outcome,
        {
            fn descriptor(skipped: usize) -> String {
                let arguments: &[String] = &[$($Type::descriptor()),*];
                format!("({}){}", arguments[skipped..].concat(), R::descriptor())
            }

            fn static_entry() -> *mut c_void {
                extern "system" fn entry<F, R, $($Type: Argument),*>(
                    env: Env, _class: Object, $($argument: $Type::Raw),*
                ) -> R::Raw
                where
                    F: Fn($($Type),*) -> R + Copy,
                    R: Outcome,
                {
                    natives!(@call env $(, $argument $Type)*)
                }
                entry::<F, R, $($Type),*> as *mut c_void
            }
        }
    };
    (@call $env:ident $(, $argument:ident $Type:ident)*) => {
        guard($env, || {
            // SAFETY: the JVM passes the types of the descriptor, which these types have spelled.
            $(let $argument = unsafe { $Type::from_java($env, $argument)? };)*
            Ok(function_of_type::<F>()($($argument),*))
        })
    };
}

natives!(a A, b B, c C, d D, e E, g G, h H, i I, j J, k K, l L, m M, n N);

/// Binds those of the methods that this version of TensorFlow Java declares, and returns what
/// `JNI_OnLoad` must. `structs` are the classes without methods whose size Java needs.
///
/// # Safety
///
/// `vm` must be the JVM that the calling thread is attached to.
pub unsafe fn bind(
    vm: *mut JavaVM,
    methods: impl Iterator<Item = Method>,
    structs: &[&Class],
) -> jint {
    // SAFETY: the caller vouches for `vm`. The `jni` crate keeps it as its singleton.
    let env = unsafe { Env::of(jni::JavaVM::from_raw(vm).get_raw()) };
    let Some(env) = env else { return JNI_ERR };
    let prepare = || {
        pointer::find_members(env)?;
        class::find_loader(env)?;
        structs.iter().try_for_each(|class| class.load(env).map(drop))
    };
    if env.with_own_frame(prepare).is_err() {
        return JNI_ERR;
    }

    let mut methods = Vec::from_iter(methods);
    methods.sort_by_key(|method| method.class.name);
    for of_class in methods.chunk_by(|a, b| a.class.name == b.class.name) {
        // Each version lacks some of the classes.
        if env.with_own_frame(|| bind_class(env, of_class)).is_err() {
            env.clear_exception();
        }
    }
    JNI_VERSION_1_8
}

fn bind_class(env: Env, methods: &[Method]) -> Result<()> {
    let class = methods[0].class.load(env)?;
    for method in methods {
        let [name, descriptor] = [&method.name, &method.descriptor]
            .map(|text| CString::new(text.as_str()).expect("no name has a zero"));
        let entry = JNINativeMethod {
            name: name.as_ptr().cast_mut(),
            signature: descriptor.as_ptr().cast_mut(),
            fnPtr: method.entry,
        };
        // SAFETY: the entry point takes and gives the types of the descriptor.
        unsafe { jni!(env, RegisterNatives, class.0, &raw const entry, 1) };
        // Each version lacks some of the methods.
        env.clear_exception();
    }
    Ok(())
}
