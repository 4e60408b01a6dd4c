//! Opening a checkpoint, and reading tensors from it.
//!
//! A checkpoint is an *index* file, which has an *entry* with the type, shape and place of each
//! tensor, and *shard* files with the tensors' bytes. Their paths start with one *prefix*.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use crc32c::{crc32c, crc32c_append};
use prost::Message;
use tenon_core::{DType, Error, Result, Shape, Sizes, Tensor, element_count, ensure, error, lock};

use super::layout::{index_path, prefix_of, shard_path};
use super::region::{self, PIECE_KEY_START, Region};
use super::{HEADER_KEY, LITTLE_ENDIAN, OBJECT_GRAPH, checksum, table};
use crate::file::{foreign, locate, replace, versions};
use crate::proto::{BundleEntryProto, BundleHeaderProto};
use crate::{DataType, file, strings, suggestion};

/// A checkpoint whose index has been read. Threads may share it.
pub struct Checkpoint {
    prefix: PathBuf,
    shard_count: i32,
    /// The shards are opened together with the index, so that they still match it if the files are
    /// replaced later. The list ends before the first that did not open.
    shards: Vec<Arc<Shard>>,
    /// Each key of the index, with its encoded entry.
    entries: HashMap<Vec<u8>, Vec<u8>>,
}

/// What a checkpoint's index says of a weight.
#[derive(Clone, Debug)]
pub struct WeightInfo {
    /// The name by which [`Checkpoint::weight`] reads it.
    pub name: String,
    /// Its type, which may be one that Tenon has no tensors of.
    pub data_type: DataType,
    /// Its whole shape, even if it is stored in pieces.
    pub shape: Shape,
}

/// A part of a tensor that is stored by itself. A tensor that is not partitioned has one.
struct Piece {
    region: Region,
    entry: BundleEntryProto,
}

impl Checkpoint {
    /// Opens the checkpoint that a path names by its prefix or by one of its files, or that of a
    /// model, or the latest in a folder.
    pub fn find(path: &Path) -> Result<Self> {
        versions::newest_complete(path, |versions| {
            let checkpoint = Self::open(&locate::checkpoint(path, versions)?)?;
            // In a folder of numbered versions, an incomplete one must fail now, while an older one
            // can still be tried.
            if versions.number().is_some() {
                checkpoint.check_complete()?;
            }
            Ok(checkpoint)
        })
    }

    /// Opens the files whose paths start with this prefix.
    pub fn open(prefix: &Path) -> Result<Self> {
        Self::read_whole(prefix, Ok)
    }

    /// Opens a checkpoint and has `read` read from it. Both are done again if it was replaced
    /// meanwhile.
    pub fn read_whole<T>(prefix: &Path, read: impl Fn(Self) -> Result<T>) -> Result<T> {
        let index = index_path(prefix);
        if prefix.is_file() && !replace::exists(&index) {
            return Err(not_a_prefix(prefix));
        }
        replace::read_set(&index, |index| {
            let opened = Self::from_index(&prefix_of(index), &file::read(index)?);
            read(opened.map_err(|error| error.context(index.display()))?)
        })
    }

    /// The name, the type and the shape of each weight, in no order.
    pub fn weights(&self) -> Result<Vec<WeightInfo>> {
        let mut weights = Vec::new();
        for key in self.keys() {
            // Neither the pieces of a partitioned tensor nor TensorFlow 2's record of its Python
            // objects are weights of their own.
            if key.starts_with(&[PIECE_KEY_START]) || key == OBJECT_GRAPH {
                continue;
            }
            let entry = self.entry(key)?;
            weights.push(WeightInfo {
                name: String::from_utf8_lossy(key).into_owned(),
                data_type: DataType(entry.dtype),
                shape: Shape::of_sizes(&sizes_of(&entry)?),
            });
        }
        Ok(weights)
    }

    /// The weight of this name, with all its pieces joined.
    pub fn weight(&self, name: &str) -> Result<Tensor> {
        let dtype = match self.entry(name.as_bytes()) {
            Ok(entry) => DataType(entry.dtype).dtype()?,
            // The entry is missing or corrupt. `read` then fails whatever type it is given, and its
            // message names the checkpoint.
            Err(_) => DType::F32,
        };
        self.read(name.as_bytes(), b"", dtype)
    }

    /// The tensor of this name, which must have this type.
    ///
    /// Unless the slice is empty, it picks a part: `10 4 5,2:-` is rows 5 and 6 of a 10×4 matrix.
    pub fn read(&self, name: &[u8], slice: &[u8], dtype: DType) -> Result<Tensor> {
        let prefix = self.prefix.display();
        let shown = String::from_utf8_lossy(name);
        if !self.entries.contains_key(name) {
            let hint = suggestion(&shown, self.keys().flat_map(str::from_utf8));
            return Err(error!(NotFound, "checkpoint {prefix} has no tensor '{shown}'{hint}"));
        }
        self.read_slice(name, &String::from_utf8_lossy(slice), dtype)
            .map_err(|error| error.context(format!("tensor '{shown}' of checkpoint {prefix}")))
    }

    pub(super) fn keys(&self) -> impl Iterator<Item = &[u8]> {
        self.entries.keys().map(Vec::as_slice)
    }

    pub(super) fn entry(&self, key: &[u8]) -> Result<BundleEntryProto> {
        let bytes = self.entries.get(key).ok_or_else(|| error!(DataLoss, "a piece is missing"))?;
        BundleEntryProto::decode(&bytes[..]).map_err(|_| corrupt("its entry"))
    }

    pub(super) fn shard_paths(&self) -> impl Iterator<Item = PathBuf> {
        (0..self.shard_count).map(|number| shard_path(&self.prefix, number, self.shard_count))
    }

    fn from_index(prefix: &Path, index: &[u8]) -> Result<Self> {
        let mut entries = table::entries(index).or_else(|error| {
            // If the file is of another known format, such as a Git LFS pointer, say so.
            foreign::refuse(index)?;
            Err(error)
        })?;
        let header = entries.remove(HEADER_KEY);
        let header = header.and_then(|bytes| BundleHeaderProto::decode(&*bytes).ok());
        let header = header.ok_or_else(|| error!(DataLoss, "it has no header"))?;
        if header.endianness != LITTLE_ENDIAN {
            return Err(error!(Unimplemented, "it was written on a big-endian machine"));
        }

        let shard_count = header.num_shards;
        let open = |number| Shard::open(shard_path(prefix, number, shard_count)).ok();
        let shards = (0..shard_count).map_while(open).collect();
        Ok(Self { prefix: prefix.to_owned(), shard_count, shards, entries })
    }

    /// Fails if a shard is missing or too short, as one is that is still being copied.
    fn check_complete(&self) -> Result<()> {
        for key in self.keys() {
            self.shard_holding(&self.entry(key)?)?;
        }
        Ok(())
    }

    /// Reads a part of a tensor, which may span several of its stored pieces.
    fn read_slice(&self, name: &[u8], slice: &str, dtype: DType) -> Result<Tensor> {
        let entry = self.entry(name)?;
        let sizes = sizes_of(&entry)?;
        let wanted =
            if slice.is_empty() { Region::whole(&sizes) } else { Region::parse(slice, &sizes)? };
        let mut pieces = self.pieces(name, entry, &sizes)?;
        if let Some(piece) = pieces.iter().find(|piece| piece.region == wanted) {
            return self.read_piece(piece, dtype);
        }

        pieces.retain(|piece| piece.region.overlap_count(&wanted) > 0);
        let overlaps = pieces.iter().map(|piece| piece.region.overlap_count(&wanted));
        if overlaps.fold(0, usize::saturating_add) != element_count(&wanted.sizes())? {
            return Err(error!(DataLoss, "its stored pieces do not make up what is asked for"));
        }
        let mut tensor = Tensor::zeros(dtype, &wanted.sizes())?;
        for piece in &pieces {
            piece.region.copy_overlap(&self.read_piece(piece, dtype)?, &wanted, &mut tensor);
        }
        Ok(tensor)
    }

    /// The pieces of the tensor with this name, entry and sizes.
    fn pieces(&self, name: &[u8], entry: BundleEntryProto, sizes: &[usize]) -> Result<Vec<Piece>> {
        if entry.slices.is_empty() {
            return Ok(vec![Piece { region: Region::whole(sizes), entry }]);
        }
        let mut pieces = Vec::new();
        for slice in &entry.slices {
            let region = Region::of_slice(slice, sizes).ok_or_else(|| corrupt("its partition"))?;
            pieces.push(Piece { region, entry: self.entry(&region::piece_key(name, slice))? });
        }
        Ok(pieces)
    }

    fn read_piece(&self, Piece { region, entry }: &Piece, dtype: DType) -> Result<Tensor> {
        let stored_type = DataType(entry.dtype);
        ensure!(stored_type.is_stored_as(dtype), "it is {stored_type}, not {dtype}");
        let sizes = region.sizes();
        let bytes = self.shard_holding(entry)?.read(entry)?;

        let (tensor, crc) = match dtype {
            DType::String => decode_strings(&sizes, bytes.bytes())?,
            _ => decode_numbers(dtype, &sizes, bytes)?,
        };
        if !checksum::matches(crc, entry.crc32c) {
            return Err(error!(DataLoss, "it is corrupt: its checksum does not match"));
        }
        Ok(tensor)
    }

    /// An entry's shard, once it is known to be long enough to hold the entry.
    fn shard_holding(&self, entry: &BundleEntryProto) -> Result<Arc<Shard>> {
        let opened = usize::try_from(entry.shard_id).ok().and_then(|id| self.shards.get(id));
        let shard = match opened {
            Some(shard) => shard.clone(),
            None => Shard::open(shard_path(&self.prefix, entry.shard_id, self.shard_count))?,
        };
        shard.check_length(
            entry.offset.cast_unsigned().saturating_add(entry.size.cast_unsigned()),
        )?;
        Ok(shard)
    }
}

/// An open file with tensors' bytes.
struct Shard {
    path: PathBuf,
    /// A read moves the file's position, so readers take turns.
    file: Mutex<File>,
}

impl Shard {
    fn open(path: PathBuf) -> Result<Arc<Self>> {
        let file = File::open(&path).map_err(|cause| file::read_error(&path, &cause))?;
        Ok(Arc::new(Self { path, file: Mutex::new(file) }))
    }

    /// Fails if the file has fewer bytes than are needed.
    fn check_length(&self, needed: u64) -> Result<()> {
        let path = &self.path;
        let metadata =
            lock(&self.file).metadata().map_err(|cause| file::read_error(path, &cause))?;
        if metadata.len() >= needed {
            return Ok(());
        }
        // A short file may be a stand-in, such as a Git LFS pointer, which gets an error of its
        // own.
        foreign::refuse(&file::head(path)).map_err(|error| error.context(path.display()))?;
        Err(error!(DataLoss, "{} is truncated", path.display()))
    }

    /// An entry's bytes. They are a tensor, so that one of numbers can take over their memory.
    fn read(&self, entry: &BundleEntryProto) -> Result<Tensor> {
        let unreadable = |cause| file::read_error(&self.path, &cause);
        let mut bytes = Tensor::zeros(DType::U8, &[entry.size as usize])?;
        let mut file = lock(&self.file);
        file.seek(SeekFrom::Start(entry.offset.cast_unsigned())).map_err(unreadable)?;
        file.read_exact(bytes.bytes_mut()).map_err(unreadable)?;
        Ok(bytes)
    }
}

/// A tensor of numbers from its stored bytes, and their checksum.
fn decode_numbers(dtype: DType, sizes: &[usize], bytes: Tensor) -> Result<(Tensor, u32)> {
    if element_count(sizes)? * dtype.width() != bytes.len() {
        return Err(corrupt("its size"));
    }
    let crc = crc32c(bytes.bytes());
    Ok((Tensor::from_storage(dtype, sizes, bytes.into_storage())?, crc))
}

/// A tensor of strings from its stored bytes, and their checksum. The bytes are each string's
/// length as a varint, a 4-byte checksum of the lengths, and then the strings. The result's
/// checksum starts from that of the lengths, and goes on over all that follows them.
fn decode_strings(sizes: &[usize], mut bytes: &[u8]) -> Result<(Tensor, u32)> {
    let lengths = strings::take_lengths(element_count(sizes)?, &mut bytes)?;
    let crc = crc32c_append(checksum::of_lengths(lengths.iter().copied()), bytes);
    let after_checksum = bytes.get(size_of::<u32>()..).ok_or_else(|| corrupt("its size"))?;
    Ok((strings::split(sizes, &lengths, after_checksum)?, crc))
}

fn sizes_of(entry: &BundleEntryProto) -> Result<Sizes> {
    match entry.shape.as_ref().map_or(Shape::SCALAR, Shape::from).sizes() {
        Some(sizes) if element_count(&sizes).is_ok() => Ok(sizes),
        _ => Err(corrupt("its shape")),
    }
}

/// The error for a file that was given as a checkpoint's prefix, and has no index beside it.
fn not_a_prefix(path: &Path) -> Error {
    let error = match foreign::Format::detect(&file::head(path)) {
        Some(format) => format.refusal(),
        None => error!(
            InvalidArgument,
            "it has no .index file; if it is a checkpoint from before TensorFlow 0.12, restore it \
             there and save it again"
        ),
    };
    error.context(path.display())
}

fn corrupt(what: &str) -> Error {
    error!(DataLoss, "{what} is corrupt")
}
