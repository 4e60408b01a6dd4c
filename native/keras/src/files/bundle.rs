//! The files of a `.keras` model, in its zip or in a folder.

use std::cell::{Cell, RefCell};
use std::io::{Cursor, Read};
use std::path::{Path, PathBuf};

use tenon_core::{Result, error, limit, refuse};
use tenon_formats::file::{self, keras, locate};
use zip::ZipArchive;

use super::hdf5::MAX_DEFLATE_RATIO;

/// A `.keras` model's files, by their relative paths.
pub struct Bundle {
    place: Place,
    /// How much has been read from it.
    read_bytes: Cell<usize>,
}

enum Place {
    Zip { archive: RefCell<ZipArchive<Cursor<Vec<u8>>>>, length: usize },
    Folder(PathBuf),
}

impl Bundle {
    pub fn zip(bytes: Vec<u8>) -> Result<Self> {
        let length = bytes.len();
        let archive = ZipArchive::new(Cursor::new(bytes))
            .map_err(|cause| error!(DataLoss, "the zip is truncated or damaged ({cause})"))?;
        let place = Place::Zip { archive: RefCell::new(archive), length };
        Ok(Self { place, read_bytes: Cell::new(0) })
    }

    pub fn folder(folder: &Path) -> Self {
        Self { place: Place::Folder(folder.to_owned()), read_bytes: Cell::new(0) }
    }

    /// Whether a config is that of an unzipped `.keras` file.
    pub fn is_config_of_folder(config: &Path) -> bool {
        let folder = Self::folder(file::folder_of(config));
        config.ends_with(keras::CONFIG)
            && (folder.has(keras::WEIGHTS) || folder.has(keras::WEIGHTS_INDEX))
    }

    pub fn has(&self, name: &str) -> bool {
        match &self.place {
            Place::Zip { archive, .. } => archive.borrow().index_for_name(name).is_some(),
            Place::Folder(folder) => {
                locate::inside(name).is_some_and(|it| folder.join(it).is_file())
            }
        }
    }

    /// A whole file.
    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        let bytes = match (&self.place, locate::inside(name)) {
            (_, None) => refuse!("the name '{name}' leads out of the model"),
            (Place::Folder(folder), Some(relative)) => file::read(&folder.join(relative))?,
            (Place::Zip { archive, length }, _) => unzip(&mut archive.borrow_mut(), *length, name)?,
        };
        self.read_bytes.update(|total| total.saturating_add(bytes.len()));
        limit::UNZIPPED_BYTES.check(self.read_bytes.get(), "its files are too large")?;
        Ok(bytes)
    }
}

fn unzip(
    archive: &mut ZipArchive<Cursor<Vec<u8>>>,
    archive_length: usize,
    name: &str,
) -> Result<Vec<u8>> {
    let damaged = |cause: &dyn std::fmt::Display| {
        error!(DataLoss, "its entry '{name}' is truncated or damaged ({cause})")
    };
    let entry = archive.by_name(name).map_err(|cause| damaged(&cause))?;
    let size = usize::try_from(entry.size()).unwrap_or(usize::MAX);
    limit::FILE_BYTES.check(size, &format!("its entry '{name}' has {size} bytes"))?;
    if size / MAX_DEFLATE_RATIO > archive_length {
        return Err(damaged(&format!("it claims {size} bytes, in a zip of {archive_length}")));
    }

    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size).map_err(|cause| error!(ResourceExhausted, "{cause}"))?;
    // Asking for one byte more reaches the entry's end, where its checksum is compared.
    entry.take(size as u64 + 1).read_to_end(&mut bytes).map_err(|cause| damaged(&cause))?;
    if bytes.len() != size {
        return Err(damaged(&"its size is not the one that it declares"));
    }
    Ok(bytes)
}
