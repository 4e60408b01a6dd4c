//! The calling conventions of JavaCPP's bindings, so that a native method is a plain Rust function.
//!
//! Each C pointer crosses as an object of a subclass of JavaCPP's `Pointer`, which has an address,
//! and a position and a capacity in elements. For the C API's opaque types that address is an id
//! in a table and is never followed, so a stale one is an error.
//!
//! | In Java | In Rust |
//! |---|---|
//! | `int`, `long`, `float`, `byte`, `boolean`, `String` | `i32`, `i64`, `f32`, `i8`, `bool`, `String` |
//! | an `int` or a `long` that counts something | [`Count`], [`Size`] |
//! | `int[]` and other arrays | [`Array`] |
//! | an opaque pointer | `Arc<T>` for its object, which is [`Held`]; [`Ptr`] for its address |
//! | a pointer to elements, such as `IntPointer` or `TF_Output` | [`Memory`] |
//! | a `BytePointer` to text | [`CText`] as an argument, [`LentText`] as a result |
//! | a result that Java is to free | [`Owned`], [`ByValue`] |
//! | `this`, in a constructor or a setter | [`Fresh`], [`This`] |
//! | a `FunctionPointer` that Java implements | [`Callback`] |
//! | an argument that may be null | `Option` |
//! | an exception | `Result` |

mod callback;
mod class;
mod env;
mod held;
mod memory;
mod method;
mod pointer;
mod text;
mod values;

pub use callback::Callback;
pub(crate) use class::java_classes;
pub use class::{Class, JavaClass};
pub(crate) use held::held_types;
pub use held::{Held, Owned, Table, delete};
pub use memory::{ByValue, Element, Memory, Port, SharedArray, Struct, Void};
pub use method::{Method, bind};
pub use pointer::{Fresh, Ptr, This};
pub use text::{CText, LentText};
pub use values::{Argument, Array, Count, Primitive, Size};
