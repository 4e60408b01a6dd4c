//! Keeps compiled kernels and verdicts on disk, under `tenon` in the user's cache folder. A verdict
//! is the result of a card's self-test.
//!
//! The cache only saves time. So it is safe to delete, and none of its failures is an error.

use std::fs::{self, DirBuilder, File, Metadata};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};

/// A folder's oldest files are deleted when it has more than this. Without a bound it would grow
/// with each version of Tenon.
const MAX_FILES: usize = 4096;

/// The file for one cached value, named by a hash of what the value depends on.
///
/// The file ends in a checksum, since a driver does not check the kernel that it is given.
pub struct CacheEntry {
    folder: PathBuf,
    name: String,
}

impl CacheEntry {
    /// An entry of `tenon/<section>` in the user's cache folder, if the user has one. It holds what
    /// a `maker`, such as a compiler, makes of a `subject`, such as a kernel's source.
    pub fn of_user(section: &str, maker: &str, subject: &str) -> Option<Self> {
        let caches = etcetera::choose_base_strategy().ok()?.cache_dir();
        Some(Self::new(&caches.join("tenon").join(section), maker, subject))
    }

    fn new(folder: &Path, maker: &str, subject: &str) -> Self {
        let key = Sha256::new_with_prefix(maker).chain_update([0]).chain_update(subject);
        let name = key.finalize().iter().map(|byte| format!("{byte:02x}")).collect();
        Self { folder: folder.into(), name }
    }

    /// The contents, unless the file is absent, damaged, or open to other users.
    pub fn read(&self) -> Option<Vec<u8>> {
        let mut file = File::open(self.folder.join(&self.name)).ok()?;
        if !is_ours_alone(&file.metadata().ok()?) {
            return None;
        }
        let mut contents = Vec::new();
        file.read_to_end(&mut contents).ok()?;

        let checksum_start = contents.len().checked_sub(Sha256::output_size())?;
        let checksum = contents.split_off(checksum_start);
        (checksum == self.checksum(&contents)).then_some(contents)
    }

    /// Replaces the contents, if the folder can be written.
    pub fn write(&self, contents: &[u8]) {
        if let Err(error) = self.replace(contents) {
            log::debug!("cannot write to the cache in {}: {error}", self.folder.display());
        }
    }

    /// Writes a temporary file and renames it, so that other processes never see half a file.
    fn replace(&self, contents: &[u8]) -> io::Result<()> {
        let mut folders = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
        folders.recursive(true).create(&self.folder)?;

        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(&[contents, &self.checksum(contents)].concat())?;
        file.persist(self.folder.join(&self.name))?;
        self.trim(MAX_FILES)
    }

    /// Deletes all but the newest `kept` files of the folder.
    fn trim(&self, kept: usize) -> io::Result<()> {
        let mut files = Vec::from_iter(fs::read_dir(&self.folder)?.flatten());
        if files.len() > kept {
            files.sort_by_cached_key(|file| file.metadata().and_then(|file| file.modified()).ok());
            for file in &files[..files.len() - kept] {
                fs::remove_file(file.path())?;
            }
        }
        Ok(())
    }

    /// The checksum covers the name too, so that one entry's file cannot pass for another's.
    fn checksum(&self, contents: &[u8]) -> Vec<u8> {
        Sha256::new_with_prefix(&self.name).chain_update(contents).finalize().to_vec()
    }
}

/// Anyone can compute a checksum, so a file counts only if no other user could have written it.
#[cfg(unix)]
fn is_ours_alone(file: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    const WRITABLE_BY_GROUP_OR_OTHERS: u32 = 0o022;
    file.uid() == rustix::process::geteuid().as_raw()
        && file.mode() & WRITABLE_BY_GROUP_OR_OTHERS == 0
}

/// The cache lies in the user's profile, which Windows closes to other users.
#[cfg(not(unix))]
fn is_ours_alone(_: &Metadata) -> bool {
    true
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
    #[cfg(unix)]
    fn a_file_that_another_user_could_write_is_a_miss() {
        use std::os::unix::fs::{PermissionsExt, chown};
        let home = tempfile::tempdir().unwrap();
        let entry = CacheEntry::new(home.path(), "sm_90", "a");
        let file = home.path().join(&entry.name);
        entry.write(b"image");
        fs::set_permissions(&file, fs::Permissions::from_mode(0o602)).unwrap();
        assert_eq!(entry.read(), None);
        entry.write(b"image");
        // Only root can give a file away.
        let is_given_away = chown(&file, Some(54321), None).is_ok();
        assert_eq!(entry.read().is_none(), is_given_away);
    }

    #[test]
    fn the_oldest_files_make_room() {
        let home = tempfile::tempdir().unwrap();
        let [old, new] = ["a", "b"].map(|source| CacheEntry::new(home.path(), "sm_90", source));
        [&old, &new].iter().for_each(|entry| entry.write(b"image"));
        let file = File::options().write(true).open(home.path().join(&old.name)).unwrap();
        file.set_modified(std::time::UNIX_EPOCH).unwrap();
        drop(file);
        new.trim(1).unwrap();
        assert!(old.read().is_none() && new.read().is_some());
    }

    #[test]
    fn a_folder_that_cannot_be_made_keeps_nothing() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let entry = CacheEntry::new(&file.path().join("below"), "sm_90", "a");
        entry.write(b"image");
        assert_eq!(entry.read(), None);
    }
}
