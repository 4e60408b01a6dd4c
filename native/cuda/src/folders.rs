//! Where CUDA's libraries may lie.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// Somewhere to look.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Place {
    /// `tenon.cuda.path`. If it has a library, no other copy will do.
    Chosen(PathBuf),
    /// Wherever the system's loader looks.
    System,
    /// A folder that exists, and who would have put CUDA there.
    Usual(PathBuf, &'static str),
}

/// The folders for libraries under a toolkit's or a conda environment's root.
const LIBRARY_FOLDERS: &[&str] = match cfg!(windows) {
    true => &["bin/x64", "bin", "Library/bin/x64", "Library/bin"],
    false => &["lib64", "lib"],
};
/// The folders for packages under a Python installation's root.
const PACKAGE_FOLDERS: &[&str] = match cfg!(windows) {
    true => &["Lib/site-packages"],
    false => &["lib*/python3*/site-packages", "lib/python3*/dist-packages"],
};
/// The folders of NVIDIA's wheels: one for all of CUDA 13, and one for each library of 12.
const WHEEL_FOLDERS: &[&str] = match cfg!(windows) {
    true => &["nvidia/cu13/bin/x86_64", "nvidia/cublas/bin", "nvidia/cuda_nvrtc/bin"],
    false => &["nvidia/cu13/lib", "nvidia/cublas/lib", "nvidia/cuda_nvrtc/lib"],
};
/// PyTorch for Windows has its own copies here, and installs no wheel of NVIDIA's.
const PYTORCH_FOLDERS: &[&str] = &["torch/lib"];

/// Where cuBLAS and NVRTC are looked for, in order, given the environment's variables.
pub(crate) fn places(
    chosen: Option<&Path>,
    variable: impl Fn(&str) -> Option<OsString>,
) -> Vec<Place> {
    // A relative entry would load code from wherever the program happens to run.
    let paths = |name: &str| -> Vec<PathBuf> {
        let list = variable(name).unwrap_or_default();
        env::split_paths(&list).filter(|path| path.is_absolute()).collect()
    };
    let mut pythons = [paths("VIRTUAL_ENV"), paths("CONDA_PREFIX")].concat();
    pythons.extend(paths("HOME").iter().map(|home| home.join(".local")));
    // An interpreter lies in its root or, as in `bin` and `Scripts`, just below.
    pythons.extend(paths("PATH").iter().flat_map(|path| path.ancestors().take(2)).map(Into::into));
    let packages = [
        paths("PYTHONPATH"),
        below(&pythons, PACKAGE_FOLDERS),
        // Where `pip install --user` puts them on Windows.
        below(&paths("APPDATA"), &["Python/Python3*/site-packages"]),
    ]
    .concat();

    let usual = |roots: &[PathBuf], patterns, source| {
        below(roots, patterns).into_iter().map(move |folder| Place::Usual(folder, source))
    };
    let all = (chosen.map(|folder| Place::Chosen(folder.into())).into_iter())
        .chain(usual(&paths("CUDA_HOME"), LIBRARY_FOLDERS, "CUDA_HOME"))
        .chain(usual(&paths("CUDA_PATH"), LIBRARY_FOLDERS, "CUDA_PATH"))
        .chain([Place::System])
        .chain(usual(&packages, WHEEL_FOLDERS, "pip"))
        .chain(usual(&packages, PYTORCH_FOLDERS, "PyTorch"))
        .chain(usual(&paths("CONDA_PREFIX"), LIBRARY_FOLDERS, "conda"))
        .chain(usual(&["/usr/local/cuda".into()], LIBRARY_FOLDERS, "the toolkit's default"));
    let mut places = Vec::new();
    for place in all {
        if !places.contains(&place) {
            places.push(place);
        }
    }
    places
}

/// The existing paths that match a pattern under a root.
pub(crate) fn below(roots: &[PathBuf], patterns: &[&str]) -> Vec<PathBuf> {
    let roots = roots.iter().filter_map(|root| root.to_str()).map(glob::Pattern::escape);
    let patterns = roots.flat_map(|root| patterns.iter().map(move |rest| format!("{root}/{rest}")));
    patterns.filter_map(|pattern| glob::glob(&pattern).ok()).flatten().flatten().collect()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn places_come_in_the_documented_order_and_once_each() {
        let temporary = tempfile::Builder::new().prefix("odd [name] ").tempdir().unwrap();
        let at = |path: &str| temporary.path().join(path);
        let wheels = [
            "venv/lib/python3.12/site-packages/nvidia/cu13/lib",
            "system/lib/python3/dist-packages/nvidia/cublas/lib",
            "venv/lib/python3.12/site-packages/torch/lib",
            "roaming/Python/Python312/site-packages/torch/lib",
        ];
        for folder in ["toolkit/lib64", "conda/lib"].iter().chain(&wheels) {
            std::fs::create_dir_all(at(folder)).unwrap();
        }
        let variable = |name: &str| match name {
            "CUDA_HOME" => Some(at("toolkit").into()),
            "CUDA_PATH" => Some(at("missing").into()),
            "VIRTUAL_ENV" => Some(at("venv").into()),
            "CONDA_PREFIX" => Some(at("conda").into()),
            "APPDATA" => Some(at("roaming").into()),
            "PATH" => env::join_paths([at("venv/bin"), at("system/bin")]).ok(),
            _ => None,
        };
        let expected = [
            Place::Chosen(at("chosen")),
            Place::Usual(at("toolkit/lib64"), "CUDA_HOME"),
            Place::System,
            Place::Usual(at(wheels[0]), "pip"),
            Place::Usual(at(wheels[1]), "pip"),
            Place::Usual(at(wheels[2]), "PyTorch"),
            Place::Usual(at(wheels[3]), "PyTorch"),
            Place::Usual(at("conda/lib"), "conda"),
        ];
        assert_eq!(places(Some(&at("chosen")), variable)[..8], expected);
    }
}
