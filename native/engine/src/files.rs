//! Work on files that needs no session.
//!
//! `stack::deep` runs its closure with enough stack for deeply nested input, on another thread if
//! the caller's has too little.

use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use tenon_core::{Result, Tensor, error, stack};
pub use tenon_formats::file::is_archive;
use tenon_formats::{Checkpoint, file, saved_model};

/// While a save replaces a model, the new files wait in a folder whose name is that of the model's
/// main file with this suffix. Whoever copies a model must copy that folder too, since it may hold
/// the only whole set of files.
pub const STAGED_SUFFIX: &str = file::replace::STAGED;

/// The path that TensorFlow's APIs mean by a text, which is a path or a `file:` URI.
///
/// TensorFlow takes the rest of a URI as it stands, while `java.net.URI` escapes spaces in it. So
/// escapes are decoded unless a file has that very name.
pub fn local_path(location: &str) -> Result<PathBuf> {
    // One letter before the colon is a drive of Windows.
    let is_scheme = |text: &str| text.len() > 1 && text.chars().all(|c| c.is_ascii_alphanumeric());
    let rest = match location.split_once(':') {
        Some((scheme, rest)) if scheme.eq_ignore_ascii_case("file") && rest.starts_with('/') => {
            rest
        }
        Some((scheme, rest)) if is_scheme(scheme) && rest.starts_with("//") => {
            return Err(error!(
                Unimplemented,
                "File system scheme '{scheme}' not implemented: copy '{location}' to a local folder"
            ));
        }
        _ => return Ok(location.into()),
    };

    let path = if cfg!(windows) { windows_path(rest) } else { without_host(rest) };
    if Path::new(path).exists() {
        return Ok(path.into());
    }
    Ok(percent_decode_str(path).decode_utf8_lossy().into_owned().into())
}

/// The path in what follows `file:`. As in TensorFlow, a host's name is ignored.
fn without_host(rest: &str) -> &str {
    match rest.strip_prefix("//") {
        Some(host_and_path) => host_and_path.trim_start_matches(|c| c != '/'),
        None => rest,
    }
}

/// The same on Windows. There `Path.toUri` writes a network share's server as the host, and
/// `"file://" + path` puts a drive in the host's place.
fn windows_path(rest: &str) -> &str {
    let starts_with_drive = |path: &str| path.get(1..2) == Some(":");
    if let Some(host_and_path) = rest.strip_prefix("//") {
        let host = host_and_path.split('/').next().unwrap_or_default();
        if starts_with_drive(host) || host.starts_with('\\') {
            return host_and_path;
        }
        if !host.is_empty() && !host.eq_ignore_ascii_case("localhost") {
            return rest;
        }
    }
    let path = without_host(rest);
    path.strip_prefix('/').filter(|path| starts_with_drive(path)).unwrap_or(path)
}

/// Those of a folder's subfolders that are numbered versions, in the order that loading tries them.
pub fn versions_newest_first(mut folder_names: Vec<String>) -> Vec<String> {
    let number_of = |name: &String| file::versions::number_of(name.as_ref());
    folder_names.retain(|name| number_of(name).is_some());
    folder_names.sort_by_key(|name| std::cmp::Reverse(number_of(name)));
    folder_names
}

/// Opens the checkpoint that a path leads to: its prefix, one of its files, or a model's folder.
pub fn open_checkpoint(path: &Path) -> Result<Checkpoint> {
    stack::deep(|| Checkpoint::find(path))
}

/// Unpacks a zipped model into a folder.
pub fn unpack(zip: &Path, folder: &Path) -> Result<()> {
    stack::deep(|| file::unpack(zip, folder))
}

/// Writes a serialized `SavedModel` and its variables, by their keys in the checkpoint, to a
/// folder. A model that is there is replaced whole or not at all.
pub fn save_model(folder: &Path, model: &[u8], variables: &[(&str, Tensor)]) -> Result<()> {
    saved_model::write(folder, model, variables)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_is_a_path_or_a_file_uri() {
        let path = |location: &str| local_path(location).unwrap();
        for uri in ["file:/no/a%20b", "file:///no/a%20b/", "FILE://localhost/no/a b"] {
            assert_eq!(path(uri), Path::new("/no/a b"));
        }
        for plain in ["/no/a%20b", "models/v:1", "file:name", "C://models"] {
            assert_eq!(path(plain), Path::new(plain));
        }
        assert!(local_path("gs://bucket/model").unwrap_err().message().contains("scheme 'gs'"));
    }

    #[test]
    fn a_uri_of_windows_keeps_its_drive_or_its_server() {
        for rest in ["/C:/m", "//C:/m", "///C:/m", "//localhost/C:/m"] {
            assert_eq!(windows_path(rest), "C:/m");
        }
        for rest in ["//server/share/m", "////server/share/m"] {
            assert_eq!(windows_path(rest), "//server/share/m");
        }
        for path in [r"C:\m", r"\\server\share\m", r"\\?\C:\m"] {
            assert_eq!(windows_path(&format!("//{path}")), path);
        }
    }

    #[test]
    fn a_file_whose_name_looks_escaped_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("a%20b");
        std::fs::write(&file, "").unwrap();
        assert_eq!(local_path(&format!("file://{}", file.display())).unwrap(), file);
    }
}
