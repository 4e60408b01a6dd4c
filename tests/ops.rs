//! Checks that every supported op occurs in some test, and that `docs/ops.md` lists those ops and
//! gives a reason for each of the others. With `TENON_REWRITE` set, that page is rewritten.

#[allow(dead_code, reason = "only the cases' models are needed")]
#[path = "support/case.rs"]
mod case;

use std::collections::HashSet;
use std::path::Path;
use std::{env, fs};

use case::{Model, case_files, read_cases};
use walkdir::WalkDir;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/ops.md");
const LEFT_OUT: &str = include_str!("ops-left-out.txt");

/// The byte that starts the field `op` of a serialized `NodeDef`: field 2, with a length.
const OP_FIELD_TAG: u8 = 0x12;

/// The table of the ops that Tenon lacks, with a row for each family of [`LEFT_OUT`].
fn left_out_rows() -> String {
    let supported: HashSet<_> = tenon_engine::supported_ops().collect();
    // Those that start with an underscore exist only inside a running TensorFlow.
    let is_lacking = |op: &&str| !op.starts_with('_') && !supported.contains(op);
    let mut lacking = Vec::from_iter(tenon_engine::registered_ops().filter(is_lacking));

    let lines =
        Vec::from_iter(LEFT_OUT.lines().filter(|line| !line.is_empty() && !line.starts_with('#')));
    let mut rows = String::new();
    for [family, reason, patterns] in lines.as_chunks().0 {
        let mut ops = Vec::new();
        for pattern in patterns.split(' ') {
            let before = ops.len();
            ops.extend(lacking.extract_if(.., |op| matches(pattern, op)));
            assert!(ops.len() > before, "no op that Tenon lacks is left for {pattern}");
        }
        rows += &format!("| {family} | {} | {reason} |\n", ops.len());
    }
    assert!(lacking.is_empty(), "tests/ops-left-out.txt has no reason for {lacking:?}");
    rows
}

/// Whether a name fits a pattern in which `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == name };
    let Some(name) = name.strip_prefix(start) else { return false };
    (0..=name.len()).any(|skipped| matches(rest, &name[skipped..]))
}

fn page() -> String {
    let mut ops = Vec::from_iter(tenon_engine::supported_ops());
    ops.sort_unstable();
    let rows = ops.chunk_by(|a, b| a[..1] == b[..1]);
    let rows: String =
        rows.map(|row| format!("| {} | {} |\n", &row[0][..1], row.join(", "))).collect();
    format!(
        "# Supported ops

Tenon runs these {} ops of TensorFlow, [TensorFlow Text](text.md) and [decision forests](forests.md).
A model may hold others, as long as a run does not need them. `missingOps` tells which a signature lacks, and you can
[supply those in Java](java-api.md#ops-that-tenon-lacks). A few [differ from TensorFlow's](differences.md).

| | Ops |
|---|---|
{rows}
## What is left out

Each other op that those libraries register is in one of these families, which
[a list](../tests/ops-left-out.txt) spells out.

| Family | Ops | Why |
|---|--:|---|
{}
This page is generated from the code: `TENON_REWRITE=1 cargo test --release --test ops`.
",
        ops.len(),
        left_out_rows()
    )
}

#[test]
fn the_page_lists_the_supported_ops() {
    if env::var_os("TENON_REWRITE").is_some() {
        fs::write(PAGE, page()).unwrap();
    }
    let is_current = fs::read_to_string(PAGE).unwrap().lines().eq(page().lines());
    assert!(is_current, "docs/ops.md is stale: run this test with TENON_REWRITE=1");
}

#[test]
fn every_op_occurs_in_a_fixture_or_a_test() {
    let mut untested: HashSet<_> = tenon_engine::supported_ops().collect();
    let mut mark_tested = |bytes: &[u8]| named_in(bytes).for_each(|name| _ = untested.remove(name));
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    for case in case_files(&root.join("tests")).flat_map(|file| read_cases(&file)) {
        // Models in files of their own are found below.
        if let Model::Graph(bytes) = case.model {
            mark_tested(&bytes);
        }
    }
    let files =
        ["java", "native", "tests"].into_iter().flat_map(|folder| WalkDir::new(root.join(folder)));
    for file in files.map(Result::unwrap) {
        // The lists of ops are left out below, since they define all ops and test none.
        let name = file.file_name().to_string_lossy();
        if name.ends_with("Test.java")
            || name == "tests.rs"
            || name.ends_with(".pb") && !name.ends_with("ops.pb")
        {
            mark_tested(&fs::read(file.path()).unwrap());
        }
    }
    assert!(untested.is_empty(), "no fixture or test has {untested:?}");
}

/// The texts in a file that could be an op's name: whatever follows the tag of a serialized node's
/// `op` field, and whatever lies between double quotes. Most are not, which does no harm.
fn named_in(bytes: &[u8]) -> impl Iterator<Item = &str> {
    let fields = (0..bytes.len()).filter_map(|at| match &bytes[at..] {
        [OP_FIELD_TAG, length, rest @ ..] => rest.get(..usize::from(*length)),
        _ => None,
    });
    fields.chain(bytes.split(|&byte| byte == b'"')).filter_map(|name| str::from_utf8(name).ok())
}
