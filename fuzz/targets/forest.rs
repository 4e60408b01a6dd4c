//! Fuzzes the readers of a decision forest's files. An input is the contents of its header, its
//! data spec, the header of its kind and its nodes, with a separator after each. A forest that
//! loads is then run.
//!
//! Any error is fine but an internal one, on which `tolerate` panics.

#![no_main]

use std::fs;

use tenon_fuzz::properties::forest::load_and_run;
use tenon_fuzz::scratch;

const SEPARATOR: &[u8] = b"<next file>";

/// The names under which each part is written.
const FILES: [&[&str]; 4] = [
    &["header.pb"],
    &["data_spec.pb"],
    &["gradient_boosted_trees_header.pb", "random_forest_header.pb", "isolation_forest_header.pb"],
    &["nodes-00000-of-00001"],
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut rest = input;
    for names in FILES {
        let end = rest.windows(SEPARATOR.len()).position(|window| window == SEPARATOR);
        let Some(end) = end else { return };
        names.iter().for_each(|name| fs::write(scratch().join(name), &rest[..end]).unwrap());
        rest = &rest[end + SEPARATOR.len()..];
    }
    load_and_run(scratch(), "").ok();
});
