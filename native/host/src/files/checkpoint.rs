//! The kernels of a saver, which is the part of a graph that writes and restores checkpoints. A
//! checkpoint's *prefix* is the path that the names of all its files start with.
//!
//! [`Save`] and [`Restore`] start with three inputs: the checkpoint's prefix, the tensors' names,
//! and for each the slice of it that is meant, or an empty string for all of it.

use std::fs;
use std::path::{Path, PathBuf};

use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, Text, ensure};
use tenon_formats::DataType;
use tenon_formats::checkpoint::{self, Checkpoint, SavedTensor};
use tenon_formats::file::{self, replace};

use super::prefix::{PrefixPolicy, is_temporary};
use super::whole::text;
use crate::kernel::HostKernel;

/// The number of inputs that say what is read or written: the prefix, the names and the slices.
const LISTING_INPUTS: usize = 3;

/// Reads tensors from a checkpoint.
pub struct Restore {
    /// The type of each tensor.
    pub dtypes: Vec<DType>,
    /// Which checkpoints may be read.
    pub prefixes: PrefixPolicy,
}

impl HostKernel for Restore {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        check_listing(inputs, self.dtypes.len())?;
        Ok(vec![Shape::UNKNOWN; self.dtypes.len()])
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let prefix = self.prefixes.readable(environment, text(&inputs[0]))?;
        let names = inputs[1].data::<Text>();
        let slices = inputs[2].data::<Text>();
        Checkpoint::read_whole(&prefix, |checkpoint| {
            let dtypes = self.dtypes.iter().enumerate();
            dtypes.map(|(i, &dtype)| checkpoint.read(&names[i], &slices[i], dtype)).collect()
        })
    }

    fn has_effects(&self) -> bool {
        true
    }
}

/// Writes a checkpoint of the inputs that follow the first three.
pub struct Save {
    /// The type that the checkpoint gives each tensor.
    pub data_types: Vec<DataType>,
    /// Which checkpoints may be written.
    pub prefixes: PrefixPolicy,
}

impl HostKernel for Save {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        check_listing(inputs, inputs.len() - LISTING_INPUTS)?;
        Ok(Vec::new())
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let prefix = self.prefixes.writable(environment, text(&inputs[0]))?;
        let names = inputs[1].data::<Text>();
        let slices = inputs[2].data::<Text>();
        let tensors = inputs[LISTING_INPUTS..].iter().enumerate();
        let tensors = tensors.map(|(i, tensor)| SavedTensor {
            name: &names[i],
            slice: &slices[i],
            tensor,
            data_type: self.data_types[i],
        });
        checkpoint::save(&prefix, tensors)?;
        Ok(Vec::new())
    }

    fn has_effects(&self) -> bool {
        true
    }
}

/// Makes one checkpoint of a sharded saver's parts. It takes their prefixes, and that of the result.
pub struct MergeCheckpoints {
    /// Whether the folders of the parts are removed afterwards.
    pub removes_folders: bool,
    /// Whether a part that does not exist is left out, instead of being an error.
    pub skips_missing: bool,
    /// Which checkpoints may be written. Merging moves the parts' files, so it writes those too.
    pub prefixes: PrefixPolicy,
}

impl HostKernel for MergeCheckpoints {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        check_count(inputs[1], 1, "the prefix")?;
        Ok(Vec::new())
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let mut parts = Vec::new();
        for prefix in inputs[0].data::<Text>() {
            let part = self.prefixes.writable(environment, prefix)?;
            if !self.skips_missing || replace::exists(&checkpoint::index_path(&part)) {
                parts.push(part);
            }
        }
        ensure!(!parts.is_empty(), "there is no checkpoint to merge");

        let merged = self.prefixes.writable(environment, text(&inputs[1]))?;
        checkpoint::merge(&parts, &merged)?;
        if self.removes_folders {
            remove_folders(&parts, &merged, |folder| {
                self.prefixes.writable(environment, folder.as_os_str().as_encoded_bytes()).is_ok()
            });
        }
        Ok(Vec::new())
    }

    fn has_effects(&self) -> bool {
        true
    }
}

/// Removes the folders of the parts that were merged, and those that killed savers have left beside
/// the result. A folder that holds anything else stays, and failures are ignored.
fn remove_folders(parts: &[PathBuf], merged: &Path, is_permitted: impl Fn(&Path) -> bool) {
    let mut temporary_folders = Vec::new();
    for (path, suffix) in file::starting_with(merged) {
        if is_temporary(&suffix) && !path.is_symlink() && is_permitted(&path) {
            remove_leftover_parts(&path);
            temporary_folders.push(path);
        }
    }

    let own_folders = parts.iter().map(|part| file::folder_of(part));
    for folder in own_folders.filter(|folder| is_permitted(folder)) {
        fs::remove_dir(folder).ok();
    }
    for folder in temporary_folders {
        fs::remove_dir(folder).ok();
    }
}

/// Removes the files of parts, such as `part-00000-of-00002.index`, from a temporary folder.
fn remove_leftover_parts(folder: &Path) {
    // The names with a dot are those of files that were still being written.
    let candidates = ["part-", ".part-"].map(|start| file::starting_with(&folder.join(start)));
    for (path, suffix) in candidates.concat() {
        // Spark and Hadoop call their files `part-` too, so the rest of the name must fit.
        if checkpoint::is_of_part(&suffix) {
            replace::remove(&path).ok();
        }
    }
}

/// Checks a prefix, and so many names and slices.
fn check_listing(inputs: &[&Fact], count: usize) -> Result<()> {
    check_count(inputs[0], 1, "the checkpoint's prefix")?;
    check_count(inputs[1], count, "the names")?;
    check_count(inputs[2], count, "the slices")
}

fn check_count(input: &Fact, count: usize, what: &str) -> Result<()> {
    let fits = input.shape.count().merge(count.into()).is_some();
    ensure!(fits, "{what} must have {count} element(s), not the shape {}", input.shape);
    Ok(())
}
