//! Seeded damage to the fixtures. A load may fail, but not by a panic or an internal error.
//!
//! `TENON_ROUNDS=10000` tries more changes of each file.

use std::fs::{self, File};
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use tenon_engine::ErrorKind;
use zip::ZipArchive;

use crate::{fixture, load, scratch};

/// What may take the place of a number, a string or a constant in a config.
const VALUES: [&str; 18] = [
    "null",
    "true",
    "false",
    "0",
    "1",
    "-1",
    "2",
    "3",
    "-5",
    "2147483647",
    "-9223372036854775808",
    "1e300",
    "NaN",
    "[]",
    "[1, 2]",
    "[[0]]",
    "{}",
    "\"\"",
];

fn rounds(default: u64) -> Range<u64> {
    0..std::env::var("TENON_ROUNDS").map_or(default, |text| text.parse().unwrap())
}

/// Loads a damaged file, and says whether it was refused.
fn is_refused(path: &Path, what: &str) -> bool {
    let loaded = std::panic::catch_unwind(|| load(path).err());
    let error = loaded.unwrap_or_else(|_| panic!("{what} causes a panic"));
    error
        .inspect(|error| assert_ne!(error.kind(), ErrorKind::Internal, "{what}: {error}"))
        .is_some()
}

#[test]
fn damaged_bytes() {
    let path = scratch("bytes").join("model");
    for name in ["keras2_cudnn.h5", "keras2_rewritten.hdf5", "keras3_lora.h5", "keras3_lora.keras"]
    {
        let whole = fs::read(fixture(name)).unwrap();
        // Most of a small HDF5 file is zeros that nothing reads.
        let places = Vec::from_iter((0..whole.len() - 8).filter(|&at| whole[at] != 0));
        let damage = |&seed: &u64| {
            let mut random = Rng::with_seed(seed);
            let mut bytes = whole.clone();
            for _ in 0..random.usize(1..4) {
                let start = places[random.usize(..places.len())] + random.usize(..4);
                let byte = [0, 0xff, random.u8(..)][random.usize(..3)];
                bytes[start..][..random.usize(1..5)].fill(byte);
            }
            fs::write(&path, bytes).unwrap();
            is_refused(&path, &format!("seed {seed} for {name}"))
        };
        assert!(rounds(500).filter(damage).count() > 0);
    }
}

#[test]
fn changed_configs() {
    let folder = scratch("configs");
    let mut files = Vec::from_iter(fixture("").read_dir().unwrap().map(|it| it.unwrap().path()));
    files.retain(|path: &PathBuf| path.extension().is_some_and(|suffix| suffix == "keras"));
    let mut refused = 0;
    for file in files {
        let mut archive = ZipArchive::new(File::open(&file).unwrap()).unwrap();
        archive.extract(&folder).unwrap();
        let mut config = String::new();
        archive.by_name("config.json").unwrap().read_to_string(&mut config).unwrap();

        let values = value_ranges(&config);
        for seed in rounds(20) {
            let mut random = Rng::with_seed(seed);
            let mut changed = config.clone();
            let range = values[random.usize(..values.len())].clone();
            changed.replace_range(range, VALUES[random.usize(..VALUES.len())]);
            fs::write(folder.join("config.json"), changed).unwrap();
            refused += usize::from(is_refused(&folder, &format!("seed {seed} for {file:?}")));
        }
    }
    assert!(refused > 0);
}

/// Where a config has values that are neither lists nor objects.
fn value_ranges(config: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut start = 0;
    for (end, delimiter) in config.match_indices(['[', ']', '{', '}', ',', ':']) {
        let is_key = delimiter == ":";
        if !is_key && !config[start..end].trim().is_empty() {
            ranges.push(start..end);
        }
        start = end + 1;
    }
    ranges
}
