//! Keeps `docs/ops.md` in step with the code. With `TENON_REWRITE` set, it rewrites the page.

use std::{env, fs};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/ops.md");

fn page() -> String {
    let mut ops = Vec::from_iter(tenon_tensorflow::supported_ops());
    ops.sort_unstable();
    let rows = ops.chunk_by(|a, b| a[..1] == b[..1]);
    let rows: String =
        rows.map(|row| format!("| {} | {} |\n", &row[0][..1], row.join(", "))).collect();
    format!(
        "# Supported ops

Tenon runs these {} of TensorFlow's ops. A model may hold others, as long as a run does not need them.
`missingOps` tells which a signature lacks, and you can
[supply those in Java](java-api.md#ops-that-tenon-lacks).

| | Ops |
|---|---|
{rows}
This page is generated from the code: `TENON_REWRITE=1 cargo test --release --test ops`.
",
        ops.len()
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
