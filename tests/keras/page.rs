//! Checks that `docs/keras.md` lists the supported layers. With `TENON_REWRITE` set, that list is
//! rewritten.

use std::{env, fs};

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/keras.md");
const TABLE_HEAD: &str = "| Family | Layers |\n|---|---|\n";

#[test]
fn the_page_lists_the_supported_layers() {
    let mut rows = String::new();
    for (family, mut classes) in tenon_engine::supported_layers() {
        classes.sort_unstable();
        rows += &format!("| {family} | {} |\n", classes.join(", "));
    }

    let page = fs::read_to_string(PAGE).unwrap().replace("\r\n", "\n");
    let (before, rest) = page.split_once(TABLE_HEAD).unwrap();
    let (_, after) = rest.split_once("\n\n").unwrap();
    let current = format!("{before}{TABLE_HEAD}{rows}\n{after}");
    if env::var_os("TENON_REWRITE").is_some() {
        fs::write(PAGE, current).unwrap();
    } else {
        assert!(page == current, "docs/keras.md is stale: run this test with TENON_REWRITE=1");
    }
}
