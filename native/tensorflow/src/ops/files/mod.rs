//! Savers, and the other ops that read and write files. Their kernels are in [`tenon_host::files`].

mod access;

use tenon_core::{DType, Result, Value};
use tenon_host::dataset::BuildDataset;
use tenon_host::files::{
    MergeCheckpoints, PrefixPolicy, ReadFile, ReadRecords, Restore, Save, ShardedFilename,
    WriteFile,
};

pub use self::access::{refuse_writes, uses_files};
use super::Rule::{Many, One};
use super::Table;
use crate::lower::Context;

/// An op that reads or writes files must also be listed in [`access`].
pub const OPS: Table = &[
    ("MergeV2Checkpoints", Many(merge)),
    ("ReadFile", Many(|cx| cx.on_host(ReadFile))),
    ("RestoreV2", Many(restore)),
    ("SaveV2", Many(save)),
    ("ShardedFilename", Many(|cx| cx.on_host(ShardedFilename))),
    ("TFRecordDataset", One(|cx| dataset_of_records(cx, ReadRecords::TfRecords))),
    ("TFRecordDatasetV2", One(|cx| dataset_of_records(cx, ReadRecords::TfRecords))),
    ("TextLineDataset", One(|cx| dataset_of_records(cx, ReadRecords::Lines))),
    ("WriteFile", Many(|cx| cx.on_host(WriteFile))),
];

/// Decides which checkpoint prefixes a saver's kernel may use. It is given the function that finds
/// the feeds which reach a saver's prefix and no other file op.
const PREFIXES: PrefixPolicy = PrefixPolicy { saver_feeds: access::saver_feeds };

fn save(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(Save { data_types: cx.attr("dtypes")?, prefixes: PREFIXES })
}

fn restore(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(Restore { dtypes: cx.output_dtypes()?, prefixes: PREFIXES })
}

fn merge(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(MergeCheckpoints {
        removes_folders: cx.attr("delete_old_dirs")?,
        skips_missing: cx.attr("allow_missing_files")?,
        prefixes: PREFIXES,
    })
}

/// The files are read whole when the dataset is made, so the size of a buffer is of no use.
fn dataset_of_records(cx: &Context, kernel: ReadRecords) -> Result<Value> {
    const BUFFER_SIZE_POSITION: usize = 2;
    let mut inputs = cx.all_inputs()?;
    inputs.remove(BUFFER_SIZE_POSITION);
    let records = cx.on_host_with(kernel, &inputs, vec![DType::String])?;
    cx.variant_on_host(BuildDataset::Slices, &records)
}
