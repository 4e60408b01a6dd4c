//! Texts that cross as a `BytePointer`.

use tenon_engine::Result;

use super::env::{Env, Object};
use super::memory::Memory;
use super::pointer::PointerObject;
use super::values::{Argument, JavaType, Outcome};

/// A text that ends in a zero, as an argument.
pub struct CText(pub String);

impl From<CText> for String {
    fn from(text: CText) -> Self {
        text.0
    }
}

impl JavaType for CText {
    type Raw = Object;

    fn descriptor() -> String {
        Memory::<u8>::descriptor()
    }
}

impl Argument for CText {
    unsafe fn from_java(env: Env, object: Object) -> Result<Self> {
        // SAFETY: the descriptor is the same.
        Ok(Self(unsafe { Memory::<u8>::from_java(env, object)? }.read_text()))
    }
}

/// A text as a result. It is not copied, so as in C it is valid while its owner is unchanged.
pub struct LentText {
    address: usize,
    length: usize,
}

impl LentText {
    pub fn of<T: AsRef<[u8]> + ?Sized>(text: &T) -> Self {
        let bytes = text.as_ref();
        // Java takes a length of zero for an unknown one, and then looks for a zero byte.
        let start = if bytes.is_empty() { c"".as_ptr().cast() } else { bytes.as_ptr() };
        Self { address: start.expose_provenance(), length: bytes.len() }
    }
}

impl JavaType for LentText {
    type Raw = Object;

    fn descriptor() -> String {
        Memory::<u8>::descriptor()
    }
}

impl Outcome for LentText {
    fn into_java(self, env: Env) -> Result<Object> {
        let pointer = PointerObject::new::<u8>(env)?;
        pointer.set_address(self.address as u64);
        pointer.set_length(self.length);
        Ok(pointer.object)
    }
}
