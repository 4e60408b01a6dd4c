//! `TF_Buffer`, which carries a serialized message either way.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use tenon_engine::{Result, lock};

use crate::javacpp::{Memory, Method, Ptr, Size, Void, delete, held_types};

/// Java reads the bytes through their address, which is valid until they are replaced.
#[derive(Default)]
pub struct Buffer(Mutex<Cow<'static, [u8]>>);

held_types! { Buffer => "TF_Buffer", }

impl Buffer {
    pub fn new(bytes: impl Into<Cow<'static, [u8]>>) -> Self {
        Self(Mutex::new(bytes.into()))
    }

    pub fn set(&self, bytes: Vec<u8>) {
        *lock(&self.0) = bytes.into();
    }

    /// A copy of a buffer's bytes. Java passes null for a message that has none.
    pub fn bytes(buffer: Option<Arc<Self>>) -> Vec<u8> {
        buffer.map_or(Vec::new(), |buffer| lock(&buffer.0).to_vec())
    }
}

pub fn methods() -> Vec<Method> {
    vec![
        Method::function("TF_NewBuffer", || Ptr::new(Buffer::default())),
        Method::function("TF_NewBufferFromString", from_bytes),
        Method::function("TF_DeleteBuffer", delete::<Buffer>),
        Method::member("data", data),
        Method::member("length", |buffer: Arc<Buffer>| Size(lock(&buffer.0).len())),
    ]
}

fn from_bytes(bytes: Memory<Void>, Size(length): Size) -> Result<Ptr<Buffer>> {
    Ok(Ptr::new(Buffer::new(bytes.read_bytes(length)?)))
}

fn data(buffer: Arc<Buffer>) -> Ptr<Void> {
    Ptr::at(lock(&buffer.0).as_ptr().expose_provenance() as u64)
}
