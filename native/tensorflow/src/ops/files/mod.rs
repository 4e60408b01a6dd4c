//! Savers, and the other ops that read and write files. Their kernels are in [`tenon_host::files`].

mod access;

use tenon_core::{Result, Value};
use tenon_host::files::{
    MergeCheckpoints, PrefixPolicy, ReadFile, Restore, Save, ShardedFilename, WriteFile,
};

pub use self::access::{refuse_writes, uses_files};
use super::Rule::Many;
use super::Table;
use crate::lower::Context;

/// An op that reads or writes files must also be listed in [`access`].
pub const OPS: Table = &[
    ("MergeV2Checkpoints", Many(merge)),
    ("ReadFile", Many(|cx| cx.on_host(ReadFile))),
    ("RestoreV2", Many(restore)),
    ("SaveV2", Many(|cx| cx.on_host(Save { prefixes: PREFIXES }))),
    ("ShardedFilename", Many(|cx| cx.on_host(ShardedFilename))),
    ("WriteFile", Many(|cx| cx.on_host(WriteFile))),
];

/// Decides which checkpoint prefixes a saver's kernel may use. It is given the function that finds
/// the feeds which reach a saver's prefix and no other file op.
const PREFIXES: PrefixPolicy = PrefixPolicy { saver_feeds: access::saver_feeds };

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
