//! The single changes to the disk that [`replace`](super::replace) is made of, and its lock. That
//! module writes a new set of files to a *draft* folder, renames that to the *staged* folder once
//! it is complete, and then links the files into place.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use same_file::Handle;

use super::{folder_of, open_files};

// The suffixes of the temporary files and folders beside a file. They carry Tenon's name, so that
// nothing of the user's is taken for one of them and removed.

/// The suffix of a folder with a complete new set of files, which are not all in place yet.
pub const STAGED: &str = ".tenon-staged";
/// The suffix of a file or a folder that is still being written.
pub const DRAFT: &str = ".tenon-draft";
const COPY: &str = ".tenon-copy";
const LOCK: &str = ".tenon-lock";

/// Writes a file that does not exist yet, and waits until it is on the disk.
pub fn write_new(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    fs::create_dir_all(folder_of(path))?;
    let mut file = BufWriter::new(kill_point(File::create_new(path))?);
    fill(&mut file)?;
    kill_point(sync_file(&file.into_inner()?))
}

/// Gives a file a second name in one step, also on a file system without hard links.
pub fn link_or_copy(file: &Path, name: &Path) -> io::Result<()> {
    let copy = hidden(name, COPY);
    remove(&copy)?;
    remove(name)?;
    if kill_point(fs::hard_link(file, name)).is_ok() {
        return Ok(());
    }
    write_new(&copy, |target| {
        io::copy(&mut File::open(file)?, target)?;
        Ok(())
    })?;
    rename(&copy, name)
}

/// Removes a file, or one of Tenon's own draft or staged folders, if there is one.
pub fn remove(path: &Path) -> io::Result<()> {
    if !is_own_folder(path) {
        return remove_file(path, folder_of(path));
    }
    // Windows may not remove a folder while a file in it is open.
    for file in files_in(path)? {
        ignore_missing(open_files::remove_file(&file, folder_of(path)))?;
    }
    ignore_missing(kill_point(fs::remove_dir_all(path)))
}

/// Removes a file, if there is one. On Windows it lies in `folder` until nobody has it open.
pub fn remove_file(file: &Path, folder: &Path) -> io::Result<()> {
    ignore_missing(kill_point(open_files::remove_file(file, folder)))
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    kill_point(open_files::rename(from, to))
}

pub fn create_folder(path: &Path) -> io::Result<()> {
    kill_point(fs::create_dir(path))
}

/// Whether it is a folder itself, and not a link to one.
pub fn is_folder(path: &Path) -> bool {
    fs::symlink_metadata(path).is_ok_and(|found| found.is_dir())
}

/// Whether it is a draft or a staged folder.
pub fn is_own_folder(path: &Path) -> bool {
    let name = path.to_string_lossy();
    is_folder(path) && (name.ends_with(DRAFT) || name.ends_with(STAGED))
}

/// A hidden neighbour of a file, named after it.
pub fn hidden(file: &Path, suffix: &str) -> PathBuf {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    file.with_file_name(format!(".{name}{suffix}"))
}

/// The files in a folder and below it, sorted, which puts a checkpoint's index after its shards.
pub fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name() {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

/// Waits until the folders of these files are on the disk, on the systems that can.
pub fn sync_folders_of(files: &[PathBuf]) {
    for folder in BTreeSet::from_iter(files.iter().map(|file| folder_of(file))) {
        File::open(folder).and_then(|folder| sync_file(&folder)).ok();
    }
}

fn sync_file(file: &File) -> io::Result<()> {
    // The tests write thousands of files, and cannot cut the power.
    if cfg!(test) { Ok(()) } else { file.sync_all() }
}

/// Counts it as success if the file was not there.
fn ignore_missing(outcome: io::Result<()>) -> io::Result<()> {
    match outcome {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(()),
        other => other,
    }
}

/// Wraps each change to the disk. The tests record here what a kill would leave behind.
fn kill_point<T>(outcome: io::Result<T>) -> io::Result<T> {
    #[cfg(test)]
    crate::kill_tests::record_state();
    outcome
}

/// Keeps other threads and processes from replacing the same file. A kill releases it.
pub struct WriteLock {
    path: PathBuf,
    _file: Handle,
}

impl WriteLock {
    /// Waits until no other writer holds the lock for this file.
    pub fn acquire(file: &Path) -> io::Result<Self> {
        let path = hidden(file, LOCK);
        loop {
            let opened = File::options().write(true).create(true).truncate(false).open(&path);
            let file = kill_point(opened)?;
            // A file system without locks still serves one writer at a time.
            let is_locked = file.lock().is_ok();
            let file = Handle::from_file(file)?;
            // The last holder removes the file, and a lock on a removed file keeps nobody out.
            if !is_locked || Handle::from_path(&path).is_ok_and(|named| named == file) {
                return Ok(Self { path, _file: file });
            }
        }
    }
}

impl Drop for WriteLock {
    fn drop(&mut self) {
        open_files::remove_file(&self.path, folder_of(&self.path)).ok();
    }
}
