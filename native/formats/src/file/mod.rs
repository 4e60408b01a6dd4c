//! A user's files: reading them within limits, and the errors that name them.
//!
//! | Module | Its job |
//! |---|---|
//! | [`locate`], [`versions`] | from the path that a user gives to the file that is meant |
//! | [`message`] | from a file's bytes, binary or text, to a graph or a model |
//! | [`foreign`], [`keras`] | recognising other formats |
//! | [`replace`] | writing a file or a set of files whole or not at all, and reading such a set |

mod archive;
mod disk;
pub mod foreign;
pub mod keras;
pub mod locate;
pub mod message;
mod node_count;
mod open_files;
pub mod replace;
#[cfg(test)]
mod tests;
mod text_format;
pub mod versions;

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub use archive::{is_archive, unpack};
use tenon_core::{Error, ErrorKind, Result, limit};

/// How much of a file [`head`] reads. That is enough for [`foreign`] to tell a format.
const HEAD_BYTES: u64 = 4096;

/// A failure to read this file, as the kind of error that tells the caller what to do.
pub fn read_error(path: &Path, cause: &io::Error) -> Error {
    Error::new(kind_of(cause), format!("cannot read {}: {cause}", path.display()))
}

/// As [`read_error`], for writing.
pub fn write_error(path: &Path, cause: &io::Error) -> Error {
    Error::new(kind_of(cause), format!("cannot write {}: {cause}", path.display()))
}

fn kind_of(cause: &io::Error) -> ErrorKind {
    use io::ErrorKind::*;
    match cause.kind() {
        NotFound | NotADirectory => ErrorKind::NotFound,
        PermissionDenied | ReadOnlyFilesystem => ErrorKind::PermissionDenied,
        OutOfMemory | StorageFull | QuotaExceeded => ErrorKind::ResourceExhausted,
        IsADirectory | InvalidInput | AlreadyExists => ErrorKind::InvalidArgument,
        _ => ErrorKind::DataLoss,
    }
}

/// A whole file, or a whole pipe, unless it is over the limit on a file's size.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let unreadable = |cause| read_error(path, &cause);
    let check_length = |length: u64| {
        let length = length.try_into().unwrap_or(usize::MAX);
        limit::FILE_BYTES.check(length, &format!("{} is too large", path.display()))
    };

    let file = File::open(path).map_err(unreadable)?;
    let length = file.metadata().map_err(unreadable)?.len();
    check_length(length)?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length as usize).map_err(|cause| unreadable(cause.into()))?;

    // A pipe states no length, and a file may grow. One byte over the limit is enough to tell.
    let most = (limit::FILE_BYTES.get() as u64).saturating_add(1);
    file.take(most).read_to_end(&mut bytes).map_err(unreadable)?;
    check_length(bytes.len() as u64)?;
    Ok(bytes)
}

/// Enough of a regular file to tell its format. It is empty for anything else, since a pipe would
/// lose what is read.
pub fn head(path: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    if path.is_file() {
        File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head)).ok();
    }
    head
}

/// The folder that a file is in. For a bare name that is `.`.
pub fn folder_of(path: &Path) -> &Path {
    match path.parent() {
        Some(folder) if !folder.as_os_str().is_empty() => folder,
        _ => Path::new("."),
    }
}

/// The path with more text at its end. Unlike `with_extension`, this replaces nothing.
pub fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// Makes the folders that lead to a file.
fn create_parent_folders(path: &Path) -> Result<()> {
    fs::create_dir_all(folder_of(path)).map_err(|cause| write_error(path, &cause))
}

/// The entries of a folder whose names start as this path's last name does. Each comes with the
/// rest of its name. A folder that cannot be read has none.
pub fn starting_with(start: &Path) -> Vec<(PathBuf, String)> {
    let Some(name) = start.file_name().and_then(|name| name.to_str()) else { return Vec::new() };
    let Ok(entries) = folder_of(start).read_dir() else { return Vec::new() };
    let mut found = Vec::new();
    for entry in entries.flatten() {
        if let Some(rest) = entry.file_name().to_str().and_then(|own| own.strip_prefix(name)) {
            found.push((with_suffix(start, rest), rest.to_owned()));
        }
    }
    found
}
