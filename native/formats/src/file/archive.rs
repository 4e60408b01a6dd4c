//! Unpacking a zipped model.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::path::Path;

use tenon_core::{Error, Result, error, limit, refuse};
use zip::ZipArchive;
use zip::result::ZipError;

use super::{foreign, keras, locate, versions};

/// What even an empty file or folder takes on a disk.
const MIN_ENTRY_BYTES: u64 = 4096;

type Archive = ZipArchive<BufReader<File>>;

/// Whether the path is that of a zip that has to be unpacked, by its contents. A `.keras` file is a
/// zip too, but is loaded as it is.
pub fn is_archive(path: &Path) -> bool {
    let is_keras = || File::open(path).is_ok_and(|file| keras::is_model_zip(BufReader::new(file)));
    super::head(path).starts_with(foreign::ZIP_MAGIC) && !is_keras()
}

/// Writes a zip's files into an empty folder. It makes no links, so nothing can lead out of that.
pub fn unpack(zip: &Path, folder: &Path) -> Result<()> {
    let file = File::open(zip).map_err(|cause| super::read_error(zip, &cause))?;
    unpack_file(file, folder).map_err(|error| error.context(zip.display()))
}

fn unpack_file(file: File, folder: &Path) -> Result<()> {
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(unreadable)?;
    check_unpacked_size(&mut archive)?;
    for index in 0..archive.len() {
        unpack_entry(&mut archive, index, folder)?;
    }
    Ok(())
}

/// Checks the sum of the sizes that the entries declare against the limit. `unpack_entry` then
/// refuses an entry that is larger than it declares.
fn check_unpacked_size(archive: &mut Archive) -> Result<()> {
    let mut total = 0u64;
    for index in 0..archive.len() {
        let size = archive.by_index_raw(index).map_err(unreadable)?.size();
        total = total.saturating_add(size.max(MIN_ENTRY_BYTES));
    }
    let total = total.try_into().unwrap_or(usize::MAX);
    limit::UNZIPPED_BYTES.check(total, &format!("it unpacks to {total} bytes"))
}

fn unpack_entry(archive: &mut Archive, index: usize, folder: &Path) -> Result<()> {
    let entry = archive.by_index(index).map_err(unreadable)?;
    // macOS writes names in UTF-8 without saying so, and Windows may write backslashes.
    let name = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
    let Some(relative) = locate::inside(&name) else {
        refuse!("the zip's entry '{name}' leads out of it");
    };
    if relative.iter().any(|part| part == locate::MACOS_METADATA) {
        return Ok(());
    }

    let path = folder.join(relative);
    if name.ends_with('/') {
        // Folders are made for the files in them. An empty folder whose name is a number is made
        // too, so that loading passes over that version of the model with a warning, as it would be
        // outside a zip.
        if versions::number_of(&path).is_some() {
            fs::create_dir_all(&path).map_err(|cause| super::write_error(&path, &cause))?;
        }
        return Ok(());
    }

    super::create_parent_folders(&path)?;
    let declared_size = entry.size();
    let mut contents = entry.take(declared_size.saturating_add(1));
    let size = File::create(&path)
        .and_then(|mut file| io::copy(&mut contents, &mut file))
        .map_err(|cause| error!(DataLoss, "cannot unpack its entry '{name}': {cause}"))?;
    if size > declared_size {
        return Err(error!(DataLoss, "its entry '{name}' is larger than it declares"));
    }
    Ok(())
}

fn unreadable(cause: ZipError) -> Error {
    error!(DataLoss, "the zip is truncated or cannot be read ({cause})")
}
