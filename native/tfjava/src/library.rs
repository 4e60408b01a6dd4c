//! The library as a whole: its version and its ops, and the features that it refuses.

use std::sync::Arc;

use tenon_engine::identity::VERSION;
use tenon_engine::{OP_LIST, error};

use crate::buffer::Buffer;
use crate::javacpp::{Fresh, LentText, Memory, Method, Ptr, Size, Void, java_classes};
use crate::status::Status;

/// The size of the C struct `TF_AllocatorAttributes`, which Java asks for when it starts.
const ALLOCATOR_ATTRIBUTES_BYTES: i32 = 9;

struct OpLibrary;
struct Server;

/// A function that frees a tensor's memory. Java makes one when it starts.
pub struct TensorDeallocator;

java_classes! {
    OpLibrary => "TF_Library",
    Server => "TF_Server",
    TensorDeallocator => "Deallocator_Pointer_long_Pointer",
}

pub fn methods() -> Vec<Method> {
    vec![
        Method::function("TF_Version", || LentText::of(VERSION)),
        Method::function("TF_GetAllOpList", || Ptr::new(Buffer::new(OP_LIST))),
        Method::function("TF_ALLOCATOR_ATTRIBUTES_STRUCT_SIZE", || ALLOCATOR_ATTRIBUTES_BYTES),
        Method::member("allocate", Fresh::<TensorDeallocator>::mark),
        Method::function("TF_LoadLibrary", load_library),
        Method::function("TF_RegisterFilesystemPlugin", load_plugin),
        Method::function("TF_NewServer", new_server),
    ]
}

fn load_library(file: String, status: Arc<Status>) -> Option<Ptr<OpLibrary>> {
    status.report(|| {
        Err(error!(
            Unimplemented,
            "Tenon cannot load '{file}', which is built on TensorFlow's C++; the ops of TensorFlow \
             Text and of decision forests are built in, so for those remove this call"
        ))
    })
}

fn load_plugin(file: String, status: Arc<Status>) {
    load_library(file, status);
}

fn new_server(_definition: Memory<Void>, _: Size, status: Arc<Status>) -> Option<Ptr<Server>> {
    status.report(|| Err(error!(Unimplemented, "Tenon runs in one process, and has no Server")))
}
