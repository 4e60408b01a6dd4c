//! The entry points of NVIDIA's libraries, with the types and signatures of `cudarc`.
//!
//! They are resolved here, since `cudarc`'s own loader takes the first library on the system's
//! path and panics if a symbol is missing. Statuses stay integers, since a newer library may return
//! one that no enum lists.

mod cublas;
mod driver;
mod nvrtc;

pub(crate) use cublas::Cublas;
pub(crate) use driver::Driver;
pub(crate) use nvrtc::Nvrtc;
use tenon_core::{Error, ErrorKind};

/// A call that did not succeed.
#[derive(Debug)]
pub(crate) struct Failure {
    pub code: u32,
    error: Error,
}

impl Failure {
    fn new(call: &str, code: u32, name: &str, (kind, advice): (ErrorKind, &str)) -> Self {
        let error =
            Error::from_driver(kind, format!("{call} failed with {name} ({code}): {advice}"));
        Self { code, error }
    }

    /// One whose code is no longer known.
    pub fn other(error: Error) -> Self {
        Self { code: Driver::UNKNOWN, error }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

const OUT_OF_MEMORY: (ErrorKind, &str) =
    (ErrorKind::ResourceExhausted, "close tensors and sessions, or stop other work on the GPU");
const UNEXPECTED: (ErrorKind, &str) = (
    ErrorKind::Internal,
    "check the GPU with nvidia-smi; if it is well, report this, and meanwhile use \
     -Dtenon.gpu=false",
);

/// A library's opaque pointer, which its documentation allows any thread to use.
#[derive(Debug)]
pub(crate) struct Handle<T>(pub *mut T);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        Self(self.0)
    }
}

// SAFETY: the pointer is only ever given back to its library, in unsafe calls.
unsafe impl<T> Send for Handle<T> {}
// SAFETY: as for `Send`.
unsafe impl<T> Sync for Handle<T> {}

/// Declares a table of entry points with a method for each, whose statuses the table's `failure`
/// explains. For that it may use the function in brackets.
macro_rules! entry_points {
    ($table:ident $([$namer:ident: $namer_type:ty])?: $($name:ident($($argument:ident: $type:ty),*);)+) => {
        #[allow(non_snake_case)]
        pub(crate) struct $table {
            $($namer: $namer_type,)?
            $($name: unsafe extern "C" fn($($type),*) -> u32,)+
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl $table {
            /// Finds every entry point.
            ///
            /// # Safety
            /// The library is the one that the table describes, and stays loaded while it is used.
            pub unsafe fn resolve(library: &libloading::Library) -> Result<Self, String> {
                $(let _same_as_in_cudarc: unsafe fn($($type),*) -> _ = sys::$name;)+
                // SAFETY: the signatures are those of NVIDIA's headers.
                unsafe {
                    Ok(Self {
                        $($namer: super::symbol(library, stringify!($namer))?,)?
                        $($name: super::symbol(library, stringify!($name))?,)+
                    })
                }
            }

            $(
                /// # Safety
                /// As NVIDIA documents this call.
                pub unsafe fn $name(&self, $($argument: $type),*) -> Result<(), super::Failure> {
                    // SAFETY: the caller's promise.
                    match unsafe { (self.$name)($($argument),*) } {
                        0 => Ok(()),
                        code => Err(self.failure(stringify!($name), code)),
                    }
                }
            )+
        }
    };
}

use entry_points;

/// # Safety
/// `F` is the symbol's type.
unsafe fn symbol<F: Copy>(library: &libloading::Library, name: &str) -> Result<F, String> {
    // SAFETY: the caller's promise.
    unsafe { library.get(name) }.map(|symbol| *symbol).map_err(|_| format!("it has no {name}"))
}
