//! The files of a `.keras` model, in its zip or in a folder.

use std::cell::{Cell, RefCell};
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use tenon_core::{Result, error, limit, refuse};
use tenon_formats::file::{self, keras, locate};
use zip::{CompressionMethod, ZipArchive};

use super::hdf5::MAX_DEFLATE_RATIO;

type Archive = ZipArchive<Cursor<Bytes>>;

/// A `.keras` model's files, by their relative paths.
pub struct Bundle {
    place: Place,
    /// How much has been read from it.
    read_bytes: Cell<usize>,
}

enum Place {
    Zip { archive: RefCell<Archive>, whole: Bytes },
    Folder(PathBuf),
}

impl Bundle {
    pub fn zip(bytes: Vec<u8>) -> Result<Self> {
        let whole = Bytes::from(bytes);
        let archive = ZipArchive::new(Cursor::new(whole.clone()))
            .map_err(|cause| error!(DataLoss, "the zip is truncated or damaged ({cause})"))?;
        let place = Place::Zip { archive: RefCell::new(archive), whole };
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
    pub fn read(&self, name: &str) -> Result<Bytes> {
        let bytes = match (&self.place, locate::inside(name)) {
            (_, None) => refuse!("the name '{name}' leads out of the model"),
            (Place::Folder(folder), Some(relative)) => file::read(&folder.join(relative))?.into(),
            (Place::Zip { archive, whole }, _) => unzip(&mut archive.borrow_mut(), whole, name)?,
        };
        self.read_bytes.update(|total| total.saturating_add(bytes.len()));
        limit::UNZIPPED_BYTES.check(self.read_bytes.get(), "its files are too large")?;
        Ok(bytes)
    }
}

fn unzip(archive: &mut Archive, whole: &Bytes, name: &str) -> Result<Bytes> {
    let archive_length = whole.len();
    let damaged = |cause: &dyn std::fmt::Display| {
        error!(DataLoss, "its entry '{name}' is truncated or damaged ({cause})")
    };
    let entry = archive.by_name(name).map_err(|cause| damaged(&cause))?;
    let size = usize::try_from(entry.size()).unwrap_or(usize::MAX);
    limit::FILE_BYTES.check(size, &format!("its entry '{name}' has {size} bytes"))?;
    if size / MAX_DEFLATE_RATIO > archive_length {
        return Err(damaged(&format!("it claims {size} bytes, in a zip of {archive_length}")));
    }

    // Keras does not compress its weights, so they need no copy.
    let is_stored = entry.compression() == CompressionMethod::Stored;
    let stored_at = entry.data_start().filter(|_| is_stored);
    // Asking for one byte more reaches the entry's end, where its checksum is compared.
    let mut contents = entry.take(size as u64 + 1);
    let mut inflated = Vec::new();
    let length = if stored_at.is_some() {
        io::copy(&mut contents, &mut io::sink())
    } else {
        inflated.try_reserve_exact(size).map_err(|cause| error!(ResourceExhausted, "{cause}"))?;
        io::copy(&mut contents, &mut inflated)
    };
    if length.map_err(|cause| damaged(&cause))? != size as u64 {
        return Err(damaged(&"its size is not the one that it declares"));
    }
    Ok(match stored_at {
        Some(start) => whole.slice(start as usize..start as usize + size),
        None => inflated.into(),
    })
}
