//! Finding a model, and its weights.

use std::fs::{self, File};
use std::io::Write;

use tenon_engine::ErrorKind;
use tenon_engine::files::{is_archive, unpack};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use crate::{assert_refused, fixture, load, load_with_weights, scratch};

#[test]
fn contents_decide_the_format() {
    let path = scratch("contents").join("saved_model.pb");
    for name in ["keras3_dicts.keras", "keras2_rewritten.hdf5"] {
        fs::copy(fixture(name), &path).unwrap();
        assert!(!is_archive(&path));
        assert_eq!(load(&path).unwrap().signatures[0].name, "serving_default");
    }
}

#[test]
fn a_zip_around_a_model_is_unpacked() {
    let folder = scratch("zip");
    let path = folder.join("download.zip");
    let mut zip = ZipWriter::new(File::create(&path).unwrap());
    let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    zip.start_file("model.keras", stored).unwrap();
    zip.write_all(&fs::read(fixture("keras3_dicts.keras")).unwrap()).unwrap();
    zip.finish().unwrap();

    assert!(is_archive(&path));
    unpack(&path, &folder.join("unpacked")).unwrap();
    load(&folder.join("unpacked")).unwrap();
}

#[test]
fn a_truncated_version_is_passed_over() {
    for name in ["keras3_dicts.keras", "keras2_nested.h5", "keras2_rewritten.hdf5"] {
        let whole = fs::read(fixture(name)).unwrap();
        let folder = scratch("versions");
        let write = |version: &str, bytes: &[u8]| {
            fs::create_dir_all(folder.join(version)).unwrap();
            fs::write(folder.join(version).join(name), bytes).unwrap();
        };
        write("1", &whole);
        for length in [0, 3, 20, 100, whole.len() / 2, whole.len() - 1] {
            write("2", &whole[..length]);
            let model = load(&folder).unwrap_or_else(|error| panic!("{name}, {length}: {error}"));
            assert_eq!(model.version, Some(1));
        }
        let error = assert_refused(load(&folder.join("2").join(name)), &["truncated"]);
        assert_eq!(error.kind(), ErrorKind::DataLoss);
    }
}

#[test]
fn weights_are_found_beside_a_config_unless_that_is_ambiguous() {
    let folder = scratch("beside");
    let config = folder.join("architecture.json");
    let copy = |from: &str, to: &str| fs::copy(fixture(from), folder.join(to)).unwrap();
    copy("separate/keras2_lists.json", "architecture.json");
    fs::write(folder.join("labels.json"), r#"{"0": "cat"}"#).unwrap();
    assert_refused(load(&config), &["no weights", "withWeights"]);

    copy("separate/keras2_lists.h5", "epoch-1.hdf5");
    load(&config).unwrap();
    load(&folder).unwrap();

    // A whole model can give its weights too.
    copy("keras2_rewritten.hdf5", "epoch-2.hdf5");
    assert_refused(load(&config), &["epoch-1.hdf5", "epoch-2.hdf5", "withWeights"]);
    load_with_weights(&config, &folder.join("epoch-2.hdf5")).unwrap();
    load_with_weights(&config, &fixture("separate/keras2_checkpoint")).unwrap();
}

#[test]
fn weights_from_layers_with_other_names_go_by_order() {
    let config = fs::read_to_string(fixture("separate/keras2_lists.json")).unwrap();
    let path = scratch("renamed").join("model.json");
    fs::write(&path, config.replace("\"first\"", "\"renamed\"")).unwrap();
    let model = load_with_weights(&path, &fixture("separate/keras2_lists.h5")).unwrap();
    assert!(model.weights.iter().any(|weight| weight.name == "renamed/kernel"));
}
