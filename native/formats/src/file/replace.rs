//! Replacing files whole or not at all, wherever the process is killed.
//!
//! A checkpoint or a `SavedModel` is a set of files, and no file system swaps several at once. But
//! each set has a *key file* that every reader opens first: the index, or `saved_model.pb`. So:
//!
//! 1. The new set is written to a hidden draft folder, which is then renamed `KEY.tenon-staged`.
//! 2. The old files are removed, the key file first.
//! 3. The new files are linked into place, the key file last.
//! 4. The staged folder is removed, its key file first.
//!
//! Whenever the key file exists, the set around it is whole. While it does not, TensorFlow fails
//! and Tenon reads the staged copy. The next writer finishes or clears what a killed one has left.
//!
//! The tests stop after each change to the disk, load what is there, and write again from there.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use same_file::Handle;
use tenon_core::{Result, error};

pub(crate) use super::disk::link_or_copy;
use super::disk::{self, DRAFT, WriteLock};
pub use super::disk::{STAGED, remove, write_new};
use super::{create_parent_folders, folder_of, open_files, with_suffix, write_error};

/// How often a set is read before Tenon gives up on a writer that keeps replacing it.
const MAX_READS: usize = 8;

/// Replaces the set of files around a key file.
///
/// `write` puts the new set into the empty folder that it is given. `old_files` lists what belongs
/// to the set in place, apart from the key file, in an order in which it can be removed.
pub fn replace_set(
    key: &Path,
    old_files: impl Fn() -> Vec<PathBuf>,
    write: impl FnOnce(&Path) -> Result<()>,
) -> Result<()> {
    let unwritable = |cause| write_error(key, &cause);
    create_parent_folders(key)?;
    let in_place = Vec::from_iter(old_files().into_iter().chain([key.to_owned()]));
    for path in &in_place {
        if disk::is_folder(path) && !disk::is_own_folder(path) {
            return Err(write_error(path, &io::ErrorKind::IsADirectory.into()));
        }
    }
    let _lock = WriteLock::acquire(key).map_err(unwritable)?;
    for folder in BTreeSet::from_iter(in_place.iter().map(|path| folder_of(path))) {
        open_files::remove_leftovers(folder);
    }

    // A writer that was killed may have left the only whole set in the staged folder.
    if current(key) != key {
        publish(key, &old_files()).map_err(unwritable)?;
    }
    discard_staged(key).map_err(unwritable)?;

    let draft = disk::hidden(key, DRAFT);
    disk::create_folder(&draft).map_err(unwritable)?;
    if let Err(error) = write(&draft).and_then(|()| stage(&draft, key).map_err(unwritable)) {
        remove(&draft).ok();
        return Err(error);
    }
    publish(key, &old_files()).map_err(unwritable)?;
    discard_staged(key).map_err(unwritable)
}

/// Makes a finished draft folder the staged one.
fn stage(draft: &Path, key: &Path) -> io::Result<()> {
    disk::sync_folders_of(&disk::files_in(draft)?);
    disk::rename(draft, &staged_folder(key))
}

/// Puts the staged files in place of the old ones. It can be repeated after a kill.
fn publish(key: &Path, old_files: &[PathBuf]) -> io::Result<()> {
    // Each sync keeps the order of these phases through a loss of power too.
    let sync = || disk::sync_folders_of(&[key.to_owned()]);
    sync();
    remove(key)?;
    sync();
    for file in old_files {
        remove(file)?;
    }

    let staged = staged_folder(key);
    let staged_key = staged_key(key);
    let mut published = Vec::new();
    for file in disk::files_in(&staged)?.iter().filter(|&file| *file != staged_key) {
        let target = folder_of(key).join(file.strip_prefix(&staged).expect("it was found there"));
        fs::create_dir_all(folder_of(&target))?;
        link_or_copy(file, &target)?;
        published.push(target);
    }
    disk::sync_folders_of(&published);

    link_or_copy(&staged_key, key)?;
    sync();
    Ok(())
}

/// Removes the staged folder and the draft folder, if they exist.
fn discard_staged(key: &Path) -> io::Result<()> {
    remove(&disk::hidden(key, DRAFT))?;
    let staged = staged_folder(key);
    // Removing a folder takes many steps, and no reader must take half of the staged one for a set.
    // So its key file goes first. Windows would not rename the folder while a reader is in it.
    if disk::is_folder(&staged) {
        disk::remove_file(&staged_key(key), folder_of(key))?;
    }
    remove(&staged)
}

/// Replaces a single file. What is no plain file, such as a pipe or a link, is written in place.
pub fn replace_file(path: &Path, contents: &[u8]) -> Result<()> {
    create_parent_folders(path)?;
    let unwritable = |cause| write_error(path, &cause);
    let write_in_place = || fs::write(path, contents).map_err(unwritable);

    let old = fs::symlink_metadata(path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file() || old.permissions().readonly()) {
        return write_in_place();
    }
    // Without permission to write in the folder there is no lock, and there can be no draft.
    let Ok(_lock) = WriteLock::acquire(path) else { return write_in_place() };

    let draft = disk::hidden(path, DRAFT);
    let Err(cause) = write_and_rename(&draft, path, contents, old) else { return Ok(()) };
    remove(&draft).ok();
    // A file that is mounted by itself, as into a container, cannot be renamed over.
    let is_mounted = cause.kind() == io::ErrorKind::ResourceBusy;
    if is_mounted { write_in_place() } else { Err(unwritable(cause)) }
}

/// Writes a draft with the old file's permissions, and moves it over that file.
fn write_and_rename(
    draft: &Path,
    path: &Path,
    contents: &[u8],
    old: Option<Metadata>,
) -> io::Result<()> {
    remove(draft)?;
    write_new(draft, |file| file.write_all(contents))?;
    if let Some(old) = old {
        fs::set_permissions(draft, old.permissions())?;
    }
    disk::rename(draft, path)
}

/// Where a key file is to be read: in its place, or else in the staged folder if that has it.
pub fn current(key: &Path) -> PathBuf {
    let staged = staged_key(key);
    if !key.exists() && staged.is_file() { staged } else { key.to_owned() }
}

/// Whether there is such a key file, in its place or staged.
pub fn exists(key: &Path) -> bool {
    // The place is checked twice, because a writer may publish the file and remove the staged
    // folder between the first two checks.
    key.exists() || staged_key(key).is_file() || key.exists()
}

/// Reads the set around a key file. `read` is told where that file is at the moment, and is called
/// again if the set was replaced meanwhile.
pub fn read_set<T>(key: &Path, mut read: impl FnMut(&Path) -> Result<T>) -> Result<T> {
    for _ in 0..MAX_READS {
        let before = KeyFile::find(key);
        let outcome = read(&before.path);
        if KeyFile::find(key) == before {
            return outcome;
        }
    }
    Err(error!(DataLoss, "{} was replaced each time that it was read; try again", key.display()))
}

/// A key file at one moment. It differs after any replacement of its set.
#[derive(PartialEq)]
struct KeyFile {
    path: PathBuf,
    /// It keeps the file open, so that no later file can get the same inode.
    identity: Option<Handle>,
}

impl KeyFile {
    fn find(key: &Path) -> Self {
        let path = current(key);
        // Opening a pipe would disturb it.
        let identity = if path.is_file() { Handle::from_path(&path).ok() } else { None };
        Self { path, identity }
    }
}

fn staged_folder(key: &Path) -> PathBuf {
    with_suffix(key, STAGED)
}

fn staged_key(key: &Path) -> PathBuf {
    staged_folder(key).join(key.file_name().unwrap_or_default())
}
