//! Reading a user's files. They are never mapped: truncating a mapped file would kill the process.

use std::io;
use std::path::Path;

use prost::Message;
use prost::bytes::Bytes;
use tenon_core::{Error, ErrorKind, Result, error};

/// A failure to read this file, as the kind of error that tells the caller what to do.
pub fn read_error(path: &Path, cause: &io::Error) -> Error {
    let kind = match cause.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => ErrorKind::NotFound,
        io::ErrorKind::PermissionDenied => ErrorKind::PermissionDenied,
        io::ErrorKind::OutOfMemory => ErrorKind::ResourceExhausted,
        io::ErrorKind::IsADirectory | io::ErrorKind::InvalidInput => ErrorKind::InvalidArgument,
        _ => ErrorKind::DataLoss,
    };
    Error::new(kind, format!("cannot read {}: {cause}", path.display()))
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|cause| read_error(path, &cause))
}

/// Decodes a message, which `what` names. Its weights are views of the bytes.
pub fn decode<M: Message + Default>(bytes: Vec<u8>, what: &str) -> Result<M> {
    let length = bytes.len();
    M::decode(Bytes::from(bytes)).map_err(|cause| {
        error!(InvalidArgument, "the {length} bytes are truncated or are not a {what} ({cause})")
    })
}
