//! Telling Keras's files by their contents. The crate `tenon_keras` reads them.

use std::io::{Read, Seek};

use zip::ZipArchive;

/// The entry of a `.keras` file that describes the model.
pub const CONFIG: &str = "config.json";
/// The entry that says which version of Keras wrote it.
pub const METADATA: &str = "metadata.json";
/// The entry with its weights.
pub const WEIGHTS: &str = "model.weights.h5";
/// What it has instead if its weights are in several files: their index.
pub const WEIGHTS_INDEX: &str = "model.weights.json";

const HDF5_MAGIC: &[u8] = b"\x89HDF";
/// HDF5 may follow a *user block* of other data. Its size is this, or this doubled any number of
/// times.
const MIN_USER_BLOCK_BYTES: usize = 512;
/// Where the name of a zip's first entry starts.
const FIRST_NAME_OFFSET: usize = 30;
/// A config names a class within so many bytes, however its keys are ordered and indented.
const CONFIG_START_BYTES: usize = 4096;

/// Whether a zip is a `.keras` file, or the start of one.
pub(super) fn is_model_zip(mut zip: impl Read + Seek) -> bool {
    if let Ok(archive) = ZipArchive::new(&mut zip) {
        let has_entry = |name| archive.index_for_name(name).is_some();
        return has_entry(CONFIG) && (has_entry(WEIGHTS) || has_entry(WEIGHTS_INDEX));
    }

    // A zip's list of entries is at its end, so of a truncated one only the first entry can tell.
    let mut start = Vec::new();
    let length = FIRST_NAME_OFFSET + WEIGHTS.len();
    zip.rewind().and_then(|()| zip.take(length as u64).read_to_end(&mut start)).ok();
    let name = start.get(FIRST_NAME_OFFSET..).unwrap_or_default();
    let agrees = |entry: &&str| entry.bytes().zip(name).all(|(wanted, &given)| wanted == given);
    [METADATA, CONFIG, WEIGHTS].iter().any(agrees)
}

/// Whether a file that starts with these bytes is HDF5.
pub fn is_hdf5(bytes: &[u8]) -> bool {
    let user_blocks = std::iter::successors(Some(MIN_USER_BLOCK_BYTES), |size| size.checked_mul(2));
    let mut starts = [0].into_iter().chain(user_blocks).map_while(|offset| bytes.get(offset..));
    starts.any(|start| start.starts_with(HDF5_MAGIC))
}

/// Whether a file that starts with these bytes is a model's config: a JSON object that names a
/// class, or a JSON string that holds one.
pub(super) fn is_config(bytes: &[u8]) -> bool {
    const KEY: &[u8] = b"class_name";
    // Keeping only visible ASCII drops a byte-order mark, white space, and the zeros of UTF-16.
    let text =
        Vec::from_iter(bytes.iter().take(CONFIG_START_BYTES).copied().filter(u8::is_ascii_graphic));
    let is_object = text.starts_with(b"{\"") || text.starts_with(b"\"{\\");
    is_object && text.windows(KEY.len()).any(|window| window == KEY)
}
