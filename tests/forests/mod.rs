//! The files of decision forests: which may be read, damage to them, and copies of them. The
//! forests' results are checked by the cases in `fixtures/extensions/forests`.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use tempfile::TempDir;
use tenon_engine::{
    Engine, ErrorKind, LoadOptions, Model, ModelSpec, Session, SignatureSpec, SignatureTensor,
    Tensor, Text, files,
};
use walkdir::WalkDir;

use crate::FIXTURES;
use crate::properties::forest::{fetch, forest_graph, load, load_and_run};
use crate::properties::hostile::{plain_setup, tight_setup};

/// The features of the forest `tf_record_`, by type.
const AGE_AND_COLOUR: [usize; 4] = [1, 0, 1, 0];

fn fixture(name: &str) -> PathBuf {
    Path::new(FIXTURES).join("extensions/forests").join(name)
}

/// The names and the contents of the files of a forest in the fixture `ops`.
fn files_of(prefix: &str) -> Vec<(String, Vec<u8>)> {
    const STEMS: [&str; 6] = ["header", "data_spec", "gradient", "random", "isolation", "nodes"];
    let mut files = Vec::new();
    for entry in WalkDir::new(fixture("ops/assets")).sort_by_file_name() {
        let entry = entry.unwrap();
        let name = entry.file_name().to_str().unwrap();
        if STEMS.iter().any(|stem| name.starts_with(&format!("{prefix}{stem}"))) {
            files.push((name.to_owned(), fs::read(entry.path()).unwrap()));
        }
    }
    files
}

fn copy_of(prefix: &str) -> TempDir {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in files_of(prefix) {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    folder
}

fn session_for(prefix: &str) -> Session {
    plain_setup("all").session(&forest_graph(prefix))
}

/// The scores that a copy of the fixture `served` gives an example that has no features.
fn scores_of(folder: &Path) -> (Vec<f32>, Model) {
    let model = Engine::default().load(folder, &LoadOptions::default()).unwrap();
    let example = Tensor::new(&[1], &[Text::new()]).unwrap();
    let outputs = model.call("serving_default", &[("inputs", example)]).unwrap();
    (outputs["scores"].data().to_vec(), model)
}

#[test]
fn damaged_files_end_in_results_or_in_errors_that_name_a_file() {
    let mut random = Rng::with_seed(0);
    let prefixes = [
        "binary_",
        "oblique_",
        "ranking_",
        "votes_",
        "averaged_",
        "anomalies_",
        "sharded_",
        "tf_record_",
    ];
    for prefix in prefixes {
        let folder = copy_of(prefix);
        assert_eq!(load_and_run(folder.path(), prefix).unwrap(), 2);
        let files = files_of(prefix);
        for _ in 0..250 {
            let (name, whole) = &files[random.usize(..files.len())];
            let mut bytes = whole.clone();
            let at = random.usize(..bytes.len());
            match random.u8(..4) {
                0 => bytes.truncate(at),
                1 => bytes[at] ^= 1 << random.u8(..8),
                2 => bytes[at] = random.u8(..),
                _ => drop(bytes.splice(at..at, [0xff; 4])),
            }
            fs::write(folder.path().join(name), bytes).unwrap();
            if let Err(error) = load_and_run(folder.path(), prefix) {
                let start = folder.path().join(prefix);
                assert!(error.message().contains(start.to_str().unwrap()), "{error}");
            }
            fs::write(folder.path().join(name), whole).unwrap();
        }
    }
}

#[test]
fn a_header_that_is_cut_short_is_named() {
    let folder = copy_of("binary_");
    for (name, whole) in files_of("binary_").iter().filter(|file| file.0.ends_with("header.pb")) {
        for length in 0..whole.len() {
            fs::write(folder.path().join(name), &whole[..length]).unwrap();
            if let Err(error) = load_and_run(folder.path(), "binary_") {
                assert!(error.message().contains(name), "cut to {length}: {error}");
            }
        }
        fs::write(folder.path().join(name), whole).unwrap();
    }
}

#[test]
fn a_missing_or_empty_file_is_named() {
    for (name, _) in files_of("sharded_") {
        let folder = copy_of("sharded_");
        let file = folder.path().join(&name);
        let failure = || load(&session_for("sharded_"), folder.path(), true).unwrap_err();
        fs::write(&file, []).unwrap();
        assert_eq!(failure().kind(), ErrorKind::DataLoss);
        assert!(failure().message().contains(&name), "{}", failure());
        fs::remove_file(&file).unwrap();
        assert_eq!(failure().kind(), ErrorKind::NotFound);
        assert!(failure().message().contains(&name), "{}", failure());
    }
}

#[test]
fn a_load_that_fails_leaves_the_forest_that_was_there() {
    let folder = copy_of("tf_record_");
    let session = session_for("tf_record_");
    let predict = || fetch(&session, "predict_1", AGE_AND_COLOUR);
    assert_eq!(predict().unwrap_err().kind(), ErrorKind::FailedPrecondition);

    load(&session, folder.path(), true).unwrap();
    let before = predict().unwrap();
    fs::write(folder.path().join("tf_record_nodes-00000-of-00001"), []).unwrap();
    load(&session, folder.path(), true).unwrap_err();
    assert_eq!(predict().unwrap().data::<f32>(), before.data::<f32>());
}

#[test]
fn only_a_folder_that_the_program_names_is_read() {
    let folder = copy_of("binary_");
    let error = load(&session_for("binary_"), folder.path(), false).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PermissionDenied);

    let mut setup = plain_setup("all");
    setup.session_options.files.readable.push(folder.path().into());
    load(&setup.session(&forest_graph("binary_")), folder.path(), false).unwrap();

    let inner = folder.path().join("inner");
    fs::create_dir(&inner).unwrap();
    let error = load(&session_for("../binary_"), &inner, true).unwrap_err();
    assert!(error.message().contains("must not name a folder"), "{error}");
}

/// A random forest of one tree, in which each split has a leaf for "yes" and goes on for "no".
fn chain_of_splits(depth: usize) -> TempDir {
    // A node's `condition`: column 0, the age, is at least 100. And a leaf's value, 2.
    const SPLIT: &[u8] = b"\x1a\x0b\x10\x00\x1a\x07\x12\x05\x0d\x00\x00\xc8\x42";
    const LEAF: &[u8] = b"\x12\x05\x0d\x00\x00\x00\x40";
    let blob = |node: &[u8]| [&(node.len() as u32).to_le_bytes(), node].concat();
    let nodes =
        [b"BS\0\0\0\0\0\0".to_vec(), blob(SPLIT).repeat(depth), blob(LEAF).repeat(depth + 1)];

    let folder = copy_of("tf_record_");
    let write = |name: &str, bytes: &[u8]| fs::write(folder.path().join(name), bytes).unwrap();
    write("tf_record_nodes-00000-of-00001", &nodes.concat());
    write("tf_record_random_forest_header.pb", b"\x08\x01\x10\x01\x3a\x0dBLOB_SEQUENCE");
    folder
}

#[test]
fn a_very_deep_tree_runs_and_counts_against_the_memory_limit() {
    const DEPTH: usize = 200_000;
    let folder = chain_of_splits(DEPTH);
    let session = session_for("tf_record_");
    load(&session, folder.path(), true).unwrap();
    assert_eq!(fetch(&session, "predict_1", AGE_AND_COLOUR).unwrap().data::<f32>(), [2.0; 5]);

    let small = tight_setup("all").session(&forest_graph("tf_record_"));
    let error = load(&small, folder.path(), true).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ResourceExhausted);
}

#[test]
fn an_export_loads_from_a_zip() {
    let folder = TempDir::new().unwrap();
    let archive = folder.path().join("model.zip");
    let mut zip = zip::ZipWriter::new(File::create(&archive).unwrap());
    for entry in WalkDir::new(fixture("served")).into_iter().map(Result::unwrap) {
        if entry.file_type().is_file() {
            let name = entry.path().strip_prefix(fixture("")).unwrap();
            zip.start_file_from_path(name, zip::write::SimpleFileOptions::default()).unwrap();
            zip.write_all(&fs::read(entry.path()).unwrap()).unwrap();
        }
    }
    zip.finish().unwrap();

    let unpacked = TempDir::new().unwrap();
    files::unpack(&archive, unpacked.path()).unwrap();
    assert_eq!(scores_of(unpacked.path()).0, scores_of(&fixture("served")).0);
}

/// Download caches keep a model's files as links.
#[cfg(unix)]
#[test]
fn the_assets_of_an_export_may_be_links() {
    let folder = TempDir::new().unwrap();
    for entry in WalkDir::new(fixture("served")).min_depth(1).into_iter().map(Result::unwrap) {
        let link = folder.path().join(entry.path().strip_prefix(fixture("served")).unwrap());
        if entry.file_type().is_dir() {
            fs::create_dir(link).unwrap();
        } else {
            std::os::unix::fs::symlink(entry.path(), link).unwrap();
        }
    }
    assert_eq!(scores_of(folder.path()).0, scores_of(&fixture("served")).0);
}

#[test]
fn a_model_that_is_written_again_keeps_its_assets() {
    let (scores, model) = scores_of(&fixture("served"));
    let keyed = |tensors: &[SignatureTensor]| {
        Vec::from_iter(tensors.iter().map(|tensor| (tensor.name.clone(), tensor.endpoint)))
    };
    let signature = &model.signatures[0];
    let spec = ModelSpec {
        tags: vec!["serve".into()],
        signatures: vec![SignatureSpec {
            name: signature.name.clone(),
            inputs: keyed(&signature.inputs),
            outputs: keyed(&signature.outputs),
        }],
        variables: Vec::new(),
        init_op: model.graph.id("NoOp"),
        assets: Vec::new(),
    };
    let folder = TempDir::new().unwrap();
    model.graph.save_model(folder.path(), &spec).unwrap();

    let asset_count = |model: &Path| fs::read_dir(model.join("assets")).unwrap().count();
    assert_eq!(asset_count(folder.path()), asset_count(&fixture("served")));
    assert_eq!(scores_of(folder.path()).0, scores);
}
