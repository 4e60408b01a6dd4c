//! Writing checkpoints, and merging them. One that is there is replaced whole or not at all.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crc32c::{crc32c, crc32c_append};
use prost::Message;
use prost::encoding::encode_varint;
use tenon_core::{DType, Error, Result, Shape, Tensor, Text, ensure, error};

use super::layout::{all_files, index_path, shard_files, shard_path};
use super::region::{self, Region, SliceSpec};
use super::{Checkpoint, HEADER_KEY, LITTLE_ENDIAN, checksum, table};
use crate::DataType;
use crate::file::{self, replace};
use crate::proto::{BundleEntryProto, BundleHeaderProto, VersionDef};

/// The version of the format that TensorFlow writes and reads.
const BUNDLE_VERSION: i32 = 1;

/// A tensor to write, as `SaveV2` takes it.
#[derive(Clone, Copy)]
pub struct SavedTensor<'a> {
    /// Its key in the checkpoint.
    pub name: &'a [u8],
    /// It is empty, unless the tensor is a piece of a larger one: `10 4 5,2:-` says that it is rows
    /// 5 and 6 of a 10×4 matrix.
    pub slice: &'a [u8],
    /// Its value, on the host.
    pub tensor: &'a Tensor,
    /// The type that the checkpoint gives it: the tensor's own, or a quantised one.
    pub data_type: DataType,
}

impl<'a> SavedTensor<'a> {
    /// A tensor that is not a piece of a larger one.
    pub fn whole(name: &'a str, tensor: &'a Tensor) -> Self {
        Self { name: name.as_bytes(), slice: b"", tensor, data_type: tensor.dtype().into() }
    }
}

/// Writes a checkpoint of one shard.
pub fn save<'a>(prefix: &Path, tensors: impl Iterator<Item = SavedTensor<'a>>) -> Result<()> {
    replace_checkpoint(prefix, |draft| write_draft(prefix, draft, tensors))
}

/// Writes the files that [`save`] would, but into a draft folder that does not have them yet.
pub fn write_draft<'a>(
    prefix: &Path,
    draft: &Path,
    tensors: impl Iterator<Item = SavedTensor<'a>>,
) -> Result<()> {
    let mut index = Index::default();
    let mut shard = Vec::new();
    let mut offset = 0;
    for SavedTensor { name, slice, tensor, data_type } in tensors {
        let blame =
            |error: Error| error.context(format!("tensor '{}'", String::from_utf8_lossy(name)));
        let key = match slice {
            [] => name.to_vec(),
            _ => index.list_piece(name, slice, tensor, data_type).map_err(blame)?,
        };
        let stored = StoredTensor::new(tensor).map_err(blame)?;
        let size = stored.size() as i64;
        let crc32c = checksum::masked(stored.crc);
        let entry = new_entry(data_type, tensor.shape());
        index.add(&key, BundleEntryProto { offset, size, crc32c, ..entry })?;
        shard.push(stored);
        offset += size;
    }

    let write_shard = |file: &mut dyn Write| shard.iter().try_for_each(|stored| stored.write(file));
    write_in_draft(&shard_path(prefix, 0, 1), draft, write_shard)?;
    index.write(prefix, draft, 1)
}

/// Makes one checkpoint of several, which it then removes. Their shards become its own, and are
/// not copied if the file system has hard links.
pub fn merge(parts: &[PathBuf], prefix: &Path) -> Result<()> {
    let mut index = Index::default();
    let mut shards = Vec::new();
    for part in parts {
        let checkpoint = Checkpoint::open(part)?;
        for key in checkpoint.keys() {
            let mut entry = checkpoint.entry(key)?;
            entry.shard_id = entry.shard_id.saturating_add(shards.len() as i32);
            index.add(key, entry)?;
        }
        for shard in checkpoint.shard_paths() {
            fs::metadata(&shard).map_err(|cause| file::read_error(&shard, &cause))?;
            shards.push(shard);
        }
    }

    let shard_count = shards.len() as i32;
    replace_checkpoint(prefix, |draft| {
        for (number, shard) in (0..).zip(&shards) {
            let path = shard_path(prefix, number, shard_count);
            replace::link_or_copy(shard, &path_in_draft(&path, draft))
                .map_err(|cause| file::write_error(&path, &cause))?;
        }
        index.write(prefix, draft, shard_count)
    })?;

    for part in parts {
        // The merged checkpoint may have replaced a part. In doubt, a part stays.
        if matches!(same_file::is_same_file(index_path(part), index_path(prefix)), Ok(false)) {
            for file in all_files(part) {
                // A file that cannot be removed does no harm.
                replace::remove(&file).ok();
            }
        }
    }
    Ok(())
}

/// An index that is being written: entries by their keys, in the order that the file has them.
#[derive(Default)]
struct Index(BTreeMap<Vec<u8>, BundleEntryProto>);

impl Index {
    /// Adds an entry. Only a partitioned tensor may come again, with more of its pieces.
    fn add(&mut self, key: &[u8], entry: BundleEntryProto) -> Result<()> {
        ensure!(key != HEADER_KEY, "a tensor's name cannot be empty");
        let Some(known) = self.0.get_mut(key) else {
            self.0.insert(key.to_vec(), entry);
            return Ok(());
        };

        let name = String::from_utf8_lossy(key);
        let are_partitioned = !known.slices.is_empty() && !entry.slices.is_empty();
        ensure!(are_partitioned, "tensor '{}' is saved twice", name.escape_debug());
        let agree = known.dtype == entry.dtype && known.shape == entry.shape;
        ensure!(agree, "the pieces of tensor '{name}' differ in its type or its shape");
        known.slices.extend(entry.slices);
        Ok(())
    }

    /// Lists a piece in the entry of the whole tensor, and returns the key for the piece's own.
    fn list_piece(
        &mut self,
        name: &[u8],
        slice_text: &[u8],
        piece: &Tensor,
        data_type: DataType,
    ) -> Result<Vec<u8>> {
        let slice_text = String::from_utf8_lossy(slice_text);
        let SliceSpec { sizes, slice } = SliceSpec::parse(&slice_text)?;
        let region = Region::of_slice(&slice, &sizes);
        let fits = region.is_some_and(|region| region.sizes() == piece.shape());
        ensure!(fits, "it is {piece}, which does not suit the slice '{slice_text}'");

        let key = region::piece_key(name, &slice);
        self.add(name, BundleEntryProto { slices: vec![slice], ..new_entry(data_type, &sizes) })?;
        Ok(key)
    }

    fn write(&self, prefix: &Path, draft: &Path, num_shards: i32) -> Result<()> {
        let version = Some(VersionDef { producer: BUNDLE_VERSION, ..VersionDef::default() });
        let header = BundleHeaderProto { num_shards, endianness: LITTLE_ENDIAN, version };
        let entries = self.0.iter().map(|(key, entry)| (&key[..], entry.encode_to_vec()));
        let table =
            table::encode([(HEADER_KEY, header.encode_to_vec())].into_iter().chain(entries));
        write_in_draft(&index_path(prefix), draft, |file| file.write_all(&table))
    }
}

/// An entry that has only a type and a shape.
fn new_entry(data_type: DataType, sizes: &[usize]) -> BundleEntryProto {
    let shape = Some((&Shape::of_sizes(sizes)).into());
    BundleEntryProto { dtype: data_type.0, shape, ..BundleEntryProto::default() }
}

/// A tensor as a shard holds it. Its elements are not copied.
struct StoredTensor<'a> {
    /// For strings, their lengths and the checksum of those. For numbers it is empty.
    lengths: Vec<u8>,
    /// Each string, or all the numbers.
    contents: Vec<&'a [u8]>,
    crc: u32,
}

impl<'a> StoredTensor<'a> {
    fn new(tensor: &'a Tensor) -> Result<Self> {
        match tensor.dtype() {
            DType::Variant => Err(error!(Unimplemented, "a variant cannot be saved")),
            DType::String => Ok(Self::of_strings(tensor.data())),
            _ => {
                let bytes = tensor.bytes();
                Ok(Self { lengths: Vec::new(), contents: vec![bytes], crc: crc32c(bytes) })
            }
        }
    }

    fn of_strings(strings: &'a [Text]) -> Self {
        let mut lengths = Vec::new();
        for string in strings {
            encode_varint(string.len() as u64, &mut lengths);
        }
        let mut crc = checksum::of_lengths(strings.iter().map(Vec::len));
        let stored_crc = checksum::masked(crc).to_le_bytes();
        lengths.extend(stored_crc);

        // The tensor's checksum goes on from that of the lengths, over all that follows them.
        crc = crc32c_append(crc, &stored_crc);
        for string in strings {
            crc = crc32c_append(crc, string);
        }
        Self { lengths, contents: strings.iter().map(Vec::as_slice).collect(), crc }
    }

    fn size(&self) -> usize {
        self.lengths.len() + self.contents.iter().map(|bytes| bytes.len()).sum::<usize>()
    }

    fn write(&self, file: &mut dyn Write) -> io::Result<()> {
        file.write_all(&self.lengths)?;
        self.contents.iter().try_for_each(|bytes| file.write_all(bytes))
    }
}

fn replace_checkpoint(prefix: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    replace::replace_set(&index_path(prefix), || shard_files(prefix), write)
}

fn path_in_draft(file: &Path, draft: &Path) -> PathBuf {
    draft.join(file.file_name().unwrap_or_default())
}

/// Writes a file into the draft folder. An error names the path that the file is meant for.
fn write_in_draft(
    path: &Path,
    draft: &Path,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    replace::write_new(&path_in_draft(path, draft), fill)
        .map_err(|cause| file::write_error(path, &cause))
}
