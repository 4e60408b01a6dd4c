//! Compiled kernels on disk. It only saves time, so none of its failures is an error.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};

/// The file for one image. It ends in a checksum, since the driver trusts what it is given.
pub(crate) struct CacheEntry {
    folder: PathBuf,
    name: String,
}

impl CacheEntry {
    /// The entry in the user's cache folder, if there is one.
    pub fn of_user(compiler: &str, source: &str) -> Option<Self> {
        let caches = etcetera::choose_base_strategy().ok()?.cache_dir();
        Some(Self::new(&caches.join("tenon").join("cuda"), compiler, source))
    }

    fn new(folder: &Path, compiler: &str, source: &str) -> Self {
        let key = Sha256::new_with_prefix(compiler).chain_update([0]).chain_update(source);
        let name = key.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
        Self { folder: folder.into(), name }
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        let mut image = fs::read(self.folder.join(&self.name)).ok()?;
        let checksum = image.split_off(image.len().checked_sub(Sha256::output_size())?);
        (checksum == self.checksum(&image)).then_some(image)
    }

    pub fn write(&self, image: &[u8]) {
        if let Err(error) = self.replace(image) {
            log::debug!("cannot keep a kernel in {}: {error}", self.folder.display());
        }
    }

    /// Other processes see the old file or the new one, never a part.
    fn replace(&self, image: &[u8]) -> io::Result<()> {
        let mut folders = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(&self.folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&[image, &self.checksum(image)].concat())?;
        file.persist(self.folder.join(&self.name))?;
        Ok(())
    }

    fn checksum(&self, image: &[u8]) -> Vec<u8> {
        Sha256::new_with_prefix(&self.name).chain_update(image).finalize().to_vec()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_is_found_by_its_compiler_and_source_alone() {
        let home = tempfile::tempdir().unwrap();
        let entry = |compiler, source| CacheEntry::new(&home.path().join("new"), compiler, source);
        entry("sm_90", "a").write(b"image");
        assert_eq!(entry("sm_90", "a").read().unwrap(), b"image");
        assert_eq!((entry("sm_75", "a").read(), entry("sm_90", "b").read()), (None, None));
    }

    #[test]
    fn a_damaged_file_is_a_miss_until_it_is_written_again() {
        let home = tempfile::tempdir().unwrap();
        let entry = CacheEntry::new(home.path(), "sm_90", "a");
        entry.write(b"image");
        let file = home.path().join(&entry.name);
        let whole = fs::read(&file).unwrap();
        for damaged in [&[], &whole[..whole.len() - 1], &[b"I", &whole[1..]].concat()[..]] {
            fs::write(&file, damaged).unwrap();
            assert_eq!(entry.read(), None);
        }
        entry.write(b"image");
        assert!(entry.read().is_some());
    }

    #[test]
    fn a_folder_that_cannot_be_made_keeps_nothing() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let entry = CacheEntry::new(&file.path().join("below"), "sm_90", "a");
        entry.write(b"image");
        assert_eq!(entry.read(), None);
    }
}
