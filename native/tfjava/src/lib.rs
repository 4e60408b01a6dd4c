//! Tenon in place of the native library of TensorFlow Java, from 0.3 to 1.1.
//!
//! Those jars call TensorFlow's C API through bindings that JavaCPP has generated: the static
//! methods of `org.tensorflow.internal.c_api.global.tensorflow`, and a pointer class for each C
//! type. This library implements the native methods that the jars and their clients call. For any
//! other the JVM throws an `UnsatisfiedLinkError` that names it. All the work is `tenon_engine`'s.
//!
//! Each module uses only those below it in this table:
//!
//! | Module | Job |
//! |---|---|
//! | `gradients`, `session`, `eager` | differentiating and running graphs, and running single ops |
//! | `graph` | building and inspecting graphs, loops and functions |
//! | `attrs` | setting attributes, for graphs and eager ops alike |
//! | `tensor` | tensors, whose memory Java writes |
//! | `library` | the version and the list of ops |
//! | `status`, `buffer` | how errors and serialized messages cross |
//! | `process` | the engine, the system properties and the logs |
//! | `javacpp` | calling conventions, handles and native memory |
//!
//! # Adding a native method
//!
//! Write a function whose parameters stand for the Java method's, in the types that `javacpp`
//! lists, and name it in its module's `methods`. The JNI descriptor follows from those types.

// Beside `javacpp`, only `JNI_OnLoad` and `tensor::blocks` have unsafe code.
#![deny(unsafe_code)]

mod attrs;
mod buffer;
mod eager;
mod gradients;
mod graph;
#[allow(unsafe_code)]
mod javacpp;
mod library;
mod process;
mod session;
mod status;
mod tensor;

use std::ffi::c_void;

use jni::sys::{JavaVM, jint};

use crate::javacpp::JavaClass;

/// Binds the native methods. The JVM calls this when it loads the library.
///
/// # Safety
///
/// `vm` must be the JVM that the calling thread is attached to.
#[allow(unsafe_code)]
#[unsafe(no_mangle)]
pub unsafe extern "system" fn JNI_OnLoad(vm: *mut JavaVM, _reserved: *mut c_void) -> jint {
    let modules = [
        buffer::methods,
        eager::methods,
        gradients::methods,
        graph::methods,
        library::methods,
        session::methods,
        status::methods,
        tensor::methods,
    ];
    let structs = [tensor::StringSlot::class()];
    // SAFETY: the caller vouches for `vm`.
    unsafe { javacpp::bind(vm, modules.iter().flat_map(|methods| methods()), &structs) }
}
