//! Removing and renaming files that others have open, which only Windows makes hard.
//!
//! - A program may open a file so that nobody can remove or rename it. Virus scanners and indexers
//!   do that for a moment to each new file.
//! - On network shares, on FAT and on NTFS before Windows 10 1809, a removed file keeps its name
//!   until its last reader has closed it. No other file can take the name, and its folder stays.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{fs, io, process, thread};

/// What the name of a file starts with between its renaming and its removal.
const REMOVED_PREFIX: &str = ".tenon-removed-";

/// How long a change waits for other programs to close a file.
const PATIENCE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(10);

const ERROR_ACCESS_DENIED: i32 = 5;
const ERROR_SHARING_VIOLATION: i32 = 32;

/// Renames a file or a folder. On Windows it tries again while something may be open there.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let start = Instant::now();
    loop {
        let outcome = fs::rename(from, to);
        let code = outcome.as_ref().err().and_then(io::Error::raw_os_error);
        let may_be_open = matches!(code, Some(ERROR_ACCESS_DENIED | ERROR_SHARING_VIOLATION));
        if !cfg!(windows) || !may_be_open || start.elapsed() > PATIENCE {
            return outcome;
        }
        thread::sleep(PAUSE);
    }
}

/// Removes a file, and frees its name at once. On Windows the file waits in `folder`, under another
/// name, until its readers have closed it.
pub fn remove_file(file: &Path, folder: &Path) -> io::Result<()> {
    static REMOVALS: AtomicU64 = AtomicU64::new(0);

    if !cfg!(windows) || !fs::symlink_metadata(file)?.is_file() {
        return fs::remove_file(file);
    }
    let number = REMOVALS.fetch_add(1, Ordering::Relaxed);
    let renamed = folder.join(format!("{REMOVED_PREFIX}{}-{number}", process::id()));
    rename(file, &renamed)?;
    // The name is free. If this fails, `remove_leftovers` tries again.
    fs::remove_file(renamed).ok();
    Ok(())
}

/// Removes the files that [`remove_file`] has moved into a folder and left there, as when its
/// process was killed.
pub fn remove_leftovers(folder: &Path) {
    if cfg!(windows) {
        for (file, _) in super::starting_with(&folder.join(REMOVED_PREFIX)) {
            fs::remove_file(file).ok();
        }
    }
}
