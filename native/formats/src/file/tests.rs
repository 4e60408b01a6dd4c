//! Finding files from paths, and unpacking zips.

use std::fs::{self, File};

use tempfile::TempDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::versions::Versions;
use super::{locate, unpack};

/// A folder with these files. Each has the text of a `checkpoint` file that was moved from Windows.
fn folder_with(files: &[&str]) -> TempDir {
    let folder = TempDir::new().unwrap();
    for path in files.iter().map(|file| folder.path().join(file)) {
        super::create_parent_folders(&path).unwrap();
        fs::write(path, r#"model_checkpoint_path: "C:\\old\\m-2""#).unwrap();
    }
    folder
}

#[test]
fn a_path_leads_to_the_file_that_is_meant() {
    let training = ["checkpoint", "m-1.meta", "m-1.index", "m-2.index", "eval/events"];
    let versions = ["a/9/saved_model.pb", "a/10/saved_model.pbtxt", "a/temp-11/saved_model.pb"];
    let cluttered = ["__MACOSX/m/x", ".git/x", "README", "m/saved_model.pb", "m/7/saved_model.pb"];
    // Each case has the folder's files, the path that the user gives, and then the model's file and
    // the checkpoint's prefix that must be found.
    for (files, given, file, prefix) in [
        (&versions[..], "", "a/10/saved_model.pbtxt", None),
        (&versions, "a/9/saved_model.pb", "a/9/saved_model.pb", None),
        (&cluttered, "", "m/saved_model.pb", None),
        (&training, "", "m-1.meta", Some("m-2")),
        (&training, "checkpoint", "m-1.meta", Some("m-2")),
        (&training, "m-1", "m-1.meta", Some("m-1")),
        (&training, "m-2.data-00000-of-00001", "m-1.meta", Some("m-2")),
    ] {
        let folder = folder_with(files);
        let at = |name| folder.path().join(name);
        assert_eq!(
            locate::model(&at(given), &mut Versions::default()).unwrap(),
            locate::ModelLocation { file: at(file), checkpoint: prefix.map(at) }
        );
    }
    let two = folder_with(&["a.pb", "b.pb", "labels.pbtxt"]);
    let error = locate::graph(two.path(), &mut Versions::default()).unwrap_err();
    assert!(error.message().ends_with("name one: [a.pb, b.pb]"));
    let none = folder_with(&["notes.txt"]);
    let error = locate::model(none.path(), &mut Versions::default()).unwrap_err();
    assert!(error.message().ends_with("it holds [notes.txt]"));
}

#[test]
fn a_zip_cannot_write_outside_its_folder() {
    let folder = TempDir::new().unwrap();
    let zip = folder.path().join("model.zip");
    let inner = folder.path().join("a/b");
    let absolute = folder.path().join("escaped");
    for name in ["../../escaped", "x\\..\\..\\..\\escaped", absolute.to_str().unwrap()] {
        let mut writer = ZipWriter::new(File::create(&zip).unwrap());
        writer.start_file(name, SimpleFileOptions::default()).unwrap();
        writer.finish().unwrap();
        assert!(unpack(&zip, &inner).unwrap_err().message().contains("leads out"));
    }
    let mut writer = ZipWriter::new(File::create(&zip).unwrap());
    // Nor can an entry escape through a symbolic link that an earlier entry declares.
    writer.add_symlink("link", "../..", SimpleFileOptions::default()).unwrap();
    writer.start_file("link/escaped", SimpleFileOptions::default()).unwrap();
    writer.finish().unwrap();
    assert!(unpack(&zip, &inner).is_err() && !absolute.exists());
}

#[test]
fn a_stated_path_names_no_drive_device_or_stream() {
    for name in ["C:file", r"C:\file", r"..\file", r"\\host\share", "a/NUL", "con", "file:stream"] {
        // Elsewhere these are names like any other.
        assert_eq!(locate::inside(name).is_none(), cfg!(windows), "{name}");
    }
    for name in ["a/b.txt", "./a", "console", "größe 語.txt", ".hidden"] {
        assert_eq!(locate::inside(name), Some(name.into()));
    }
}
