//! What the fuzz targets share: a scratch folder, and those modules of the integration tests in
//! `tests` that read cases, damage them and run them on the CPU.

#![allow(dead_code)]

#[path = "../tests/properties"]
pub mod properties {
    pub mod forest;
    pub mod hostile;
    mod mutate;
    pub mod tokenizers;
}

#[path = "../tests/support"]
pub mod support {
    mod case;
    mod compare;
    mod replay;

    pub use case::{Case, Model, Step, case_files, read_cases};
    pub use replay::{Setup, run};
}

/// A folder for this process's files.
pub fn scratch() -> &'static std::path::Path {
    static FOLDER: std::sync::OnceLock<tempfile::TempDir> = std::sync::OnceLock::new();
    FOLDER.get_or_init(|| tempfile::tempdir().unwrap()).path()
}
