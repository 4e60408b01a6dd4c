//! Checkpoints that TensorFlow wrote, whole and damaged, and those that Tenon writes.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tenon_core::{DType, ErrorKind, Result, Tensor};

use super::{Checkpoint, SavedTensor, checksum, merge, save, table};

const INDEX: &str = "variables.index";
const SHARD: &str = "variables.data-00000-of-00001";

/// A copy of a model's checkpoint, to damage.
fn copy_of(model: &str) -> TempDir {
    let models = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures/models");
    let folder = TempDir::new().unwrap();
    for file in [INDEX, SHARD] {
        let original: PathBuf = [model, "variables", file].iter().collect();
        fs::copy(models.join(original), folder.path().join(file)).unwrap();
    }
    folder
}

fn open(folder: &TempDir) -> Result<Checkpoint> {
    Checkpoint::open(&folder.path().join("variables"))
}

/// Reads the four float32 weights of the fixture `classic`.
fn read_classic(folder: &TempDir) -> Result<Vec<Tensor>> {
    let checkpoint = open(folder)?;
    let read = |name: &&str| checkpoint.read(name.as_bytes(), b"", DType::F32);
    ["b1", "b2", "w1", "w2"].iter().map(read).collect()
}

#[test]
fn a_file_truncated_anywhere_is_refused_by_name() {
    for file in [INDEX, SHARD] {
        let folder = copy_of("classic");
        let path = folder.path().join(file);
        let bytes = fs::read(&path).unwrap();
        for length in 0..bytes.len() {
            fs::write(&path, &bytes[..length]).unwrap();
            let error = read_classic(&folder).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::DataLoss, "{error}");
            assert!(error.message().contains(file) && error.message().contains("truncated"));
        }
        fs::remove_file(&path).unwrap();
        assert_eq!(read_classic(&folder).unwrap_err().kind(), ErrorKind::NotFound);
    }
}

#[test]
fn a_changed_byte_never_gives_other_weights() {
    for file in [INDEX, SHARD] {
        let folder = copy_of("classic");
        let path = folder.path().join(file);
        let bytes = fs::read(&path).unwrap();
        let weights = read_classic(&folder).unwrap();
        for at in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[at] ^= 0x41;
            fs::write(&path, changed).unwrap();
            match read_classic(&folder) {
                // A change may go unnoticed only in the index's padding or in its unused metadata
                // block.
                Ok(read) => assert!(file == INDEX && read == weights),
                Err(error) => assert_eq!(error.kind(), ErrorKind::DataLoss, "{error}"),
            }
        }
    }
}

#[test]
fn a_wrong_name_type_or_slice_is_explained() {
    let folder = copy_of("partitioned");
    let checkpoint = open(&folder).unwrap();
    let complaint = |name: &str, slice: &str, dtype| {
        checkpoint.read(name.as_bytes(), slice.as_bytes(), dtype).unwrap_err().to_string()
    };
    assert!(complaint("float23", "", DType::F32).contains("did you mean 'float32'?"));
    assert!(complaint("float32", "", DType::I32).contains("it is float32, not int32"));
    assert!(complaint("float32", "200 3 -:-", DType::F32).contains("its shape [200, 2]"));
    for extents in ["-", "-:-:-", "199,2:-", "-1,1:-", "1,-1:-", "a:-"] {
        let slice = format!("200 2 {extents}");
        assert!(complaint("float32", &slice, DType::F32).contains("is not a slice"), "{slice}");
    }
}

#[test]
fn a_slice_may_span_stored_pieces() {
    let folder = copy_of("partitioned");
    let checkpoint = open(&folder).unwrap();
    let read = |slice: &[u8]| checkpoint.read(b"float32", slice, DType::F32).unwrap();
    let whole = read(b"");
    // These are the 80 rows from row 60 on, of a 200×2 matrix.
    let part = read(b"200 2 60,80:-");
    assert_eq!(part, Tensor::new(&[80, 2], &whole.data::<f32>()[120..280]).unwrap());
}

/// Some builds of TensorFlow compress the index.
#[test]
fn an_index_may_be_compressed() {
    let mut file = Vec::new();
    // Appends a block of one entry, and returns its offset and length.
    let mut append = |key: &[u8], value: &[u8]| {
        let lengths = [0, key.len() as u8, value.len() as u8];
        let restarts = [0u32.to_le_bytes(), 1u32.to_le_bytes()].concat();
        let contents = [&lengths[..], key, value, &restarts].concat();
        let mut block = snap::raw::Encoder::new().compress_vec(&contents).unwrap();
        let handle = [file.len() as u8, block.len() as u8];
        // The trailer is the kind of compression, where 1 is Snappy, and the checksum.
        block.push(1);
        block.extend(checksum::masked(crc32c::crc32c(&block)).to_le_bytes());
        file.extend(block);
        handle
    };
    let data = append(b"key", &[7; 100]);
    let index = append(b"key", &data);
    let original = fs::read(copy_of("classic").path().join(INDEX)).unwrap();
    let magic = original.last_chunk::<8>().unwrap();
    // The 48-byte footer has the handles of the unused metadata block and of the index block,
    // padding, and the magic number.
    file.extend([&[0, 0], &index[..], &[0; 36], magic].concat());
    assert_eq!(table::entries(&file).unwrap(), [(b"key".to_vec(), vec![7; 100])].into());
}

#[test]
fn what_is_saved_again_is_what_tensorflow_wrote() {
    let original = copy_of("classic");
    let folder = TempDir::new().unwrap();
    let names = ["b1", "b2", "w1", "w2"];
    let weights = read_classic(&original).unwrap();
    let listed = names.iter().zip(&weights).map(|(name, tensor)| SavedTensor::whole(name, tensor));
    save(&folder.path().join("variables"), listed).unwrap();
    let files = |folder: &TempDir| {
        let [index, shard] = [INDEX, SHARD].map(|file| fs::read(folder.path().join(file)).unwrap());
        (table::entries(&index).unwrap(), shard)
    };
    assert_eq!(files(&folder), files(&original));
}

#[test]
fn merged_pieces_are_read_as_one() {
    let folder = TempDir::new().unwrap();
    let words = |words: &[&str]| {
        Tensor::new(&[words.len()], &Vec::from_iter(words.iter().map(|&word| Vec::from(word))))
    };
    let first = words(&["né", ""]).unwrap();
    let last = words(&["木"]).unwrap();
    // Enough for an index of several blocks.
    let fillers = Vec::from_iter((0..5000).map(|n| (format!("filler/{n}"), Tensor::scalar(n))));
    let fillers = fillers.iter().map(|(name, tensor)| SavedTensor::whole(name, tensor));
    let parts = ["a", "b"].map(|part| folder.path().join(part));
    save(
        &parts[0],
        [SavedTensor { slice: b"3 0,2", ..SavedTensor::whole("words", &first) }].into_iter(),
    )
    .unwrap();
    save(
        &parts[1],
        fillers.chain([SavedTensor { slice: b"3 2,1", ..SavedTensor::whole("words", &last) }]),
    )
    .unwrap();
    let twice = merge(&[parts[0].clone(), parts[0].clone()], &folder.path().join("variables"));
    assert!(twice.unwrap_err().message().contains("saved twice"));
    merge(&parts, &folder.path().join("variables")).unwrap();

    let checkpoint = open(&folder).unwrap();
    assert_eq!(checkpoint.weight("words").unwrap(), words(&["né", "", "木"]).unwrap());
    assert_eq!(checkpoint.weight("filler/4999").unwrap(), Tensor::scalar(4999));
    assert_eq!(checkpoint.weights().unwrap().len(), 5001);
    // Only the merged index and its two shards are left.
    assert_eq!(folder.path().read_dir().unwrap().count(), 3);
}

#[test]
fn a_refused_save_leaves_the_old_checkpoint() {
    let folder = copy_of("classic");
    let weights = read_classic(&folder).unwrap();
    let prefix = folder.path().join("variables");
    // Each case adds one bad item after `b1`: the same name again, an empty name, or a slice that
    // is malformed or does not fit the tensor.
    for (name, slice) in [("b1", ""), ("", ""), ("b2", "4 0,4"), ("b2", "4 2,3"), ("b2", "x")] {
        let listed = [("b1", ""), (name, slice)];
        let listed = listed.map(|(name, slice)| SavedTensor {
            slice: slice.as_bytes(),
            ..SavedTensor::whole(name, &weights[1])
        });
        assert_eq!(
            save(&prefix, listed.into_iter()).unwrap_err().kind(),
            ErrorKind::InvalidArgument
        );
    }
    assert_eq!(read_classic(&folder).unwrap(), weights);
}

#[test]
fn a_git_lfs_pointer_is_named() {
    for file in [INDEX, SHARD] {
        let folder = copy_of("classic");
        fs::write(folder.path().join(file), "version https://git-lfs").unwrap();
        let error = read_classic(&folder).unwrap_err();
        assert!(error.message().contains(file) && error.message().contains("git lfs pull"));
    }
}
