//! Fuzzes the readers of Keras's files. The input is loaded as a model, and then as the weights of
//! a small one. A JSON config gets that model's weights.
//!
//! Any error is fine but an internal one, on which `tolerate` panics.

#![no_main]

use std::fs;
use std::path::Path;

use tenon_engine::LoadOptions;
use tenon_fuzz::properties::hostile::{tight_setup, tolerate};
use tenon_fuzz::scratch;

const FOLDER: &str =
    concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/model_files/keras/separate");

libfuzzer_sys::fuzz_target!(init: tenon_engine::limit::set("fileBytes", 1 << 24).unwrap(), |bytes: &[u8]| {
    let file = scratch().join("model");
    fs::write(&file, bytes).unwrap();
    let setup = tight_setup("all");
    let load = |model: &Path, weights: Option<&Path>| {
        let options = LoadOptions {
            session: setup.session_options.clone(),
            weights: weights.map(Path::to_owned),
            ..LoadOptions::default()
        };
        tolerate(setup.engine.load(model, &options));
    };

    let folder = Path::new(FOLDER);
    if bytes.starts_with(b"{") {
        load(&file, Some(&folder.join("keras3_tree.weights.h5")));
    } else {
        load(&file, None);
        load(&folder.join("keras3_tree.json"), Some(&file));
    }
});
