//! The files of a forest. They lie in one folder, and their names start with one prefix.
//!
//! | File | Contents |
//! |---|---|
//! | `header.pb` | the kind of forest, its task, and which columns it takes |
//! | `data_spec.pb` | the type and the statistics of each column |
//! | `random_forest_header.pb` or the like | the number of trees, and how they are stored |
//! | `nodes-00000-of-00001` and so on | a record for each node |

use std::path::{Path, PathBuf};

use prost::Message;
use tenon_core::{Environment, Error, ErrorKind, PathKind, Result, account, ensure, error, stop};
use tenon_formats::file;
use tenon_formats::records::{Compression, take_tf_record};

pub const HEADER: &str = "header.pb";
pub const DATA_SPEC: &str = "data_spec.pb";

const GZIP_MAGIC: [u8; 3] = [0x1f, 0x8b, 0x08];
const NEWEST_BLOB_VERSION: u16 = 1;

/// The most that decoding multiplies a message's size by: two bytes can be an empty `Vec`.
const DECODED_BYTES_PER_BYTE: usize = size_of::<Vec<u8>>() / 2;

/// Where a forest is.
pub struct Files<'a> {
    folder: &'a str,
    prefix: &'a str,
    environment: Environment<'a>,
}

/// How a forest's nodes are stored.
pub struct Storage {
    pub tree_count: usize,
    shard_count: i32,
    /// Whether the shards are YDF's own "blob sequences", and not `TFRecord` files.
    has_blobs: bool,
}

impl Storage {
    pub fn new(tree_count: i64, shard_count: i32, format: &[u8]) -> Result<Self> {
        let tree_count = usize::try_from(tree_count)
            .map_err(|_| error!(InvalidArgument, "there cannot be {tree_count} trees"))?;
        ensure!(shard_count > 0, "there cannot be {shard_count} files of nodes");
        Ok(Self { tree_count, shard_count, has_blobs: format.starts_with(b"BLOB_SEQUENCE") })
    }

    pub fn last_shard(&self) -> String {
        self.shard(self.shard_count - 1)
    }

    /// The name of one file of nodes, without the prefix.
    fn shard(&self, index: i32) -> String {
        format!("nodes-{index:05}-of-{:05}", self.shard_count)
    }
}

impl<'a> Files<'a> {
    pub fn new(folder: &'a [u8], prefix: &'a str, environment: Environment<'a>) -> Result<Self> {
        let folder =
            str::from_utf8(folder).map_err(|_| error!(InvalidArgument, "a path is not UTF-8"))?;
        // A colon names a drive on Windows.
        let is_path = |letter| std::path::is_separator(letter) || (cfg!(windows) && letter == ':');
        ensure!(!prefix.contains(is_path), "the file prefix '{prefix}' must not name a folder");
        Ok(Self { folder, prefix, environment })
    }

    fn path(&self, name: &str) -> PathBuf {
        Path::new(self.folder).join(format!("{}{name}", self.prefix))
    }

    fn read(&self, name: &str) -> Result<Vec<u8>> {
        let path = self.path(name);
        // A folder that the program has fed as a path stands for the forest's files in it, as a
        // checkpoint's prefix does for its own.
        let mut fed = self.environment.fed.of_kind(PathKind::Declared);
        if !fed.any(|(_, fed)| fed == self.folder.as_bytes()) {
            self.environment.readable(path.as_os_str().as_encoded_bytes())?;
        }
        file::read(&path)
    }

    /// Names a file in an error about its contents.
    pub fn blame(&self, name: &str, error: Error) -> Error {
        // A file that makes no sense may be half copied. Loading then takes an older version.
        let error = match error.kind() {
            ErrorKind::InvalidArgument => Error::new(ErrorKind::DataLoss, error.message()),
            _ => error,
        };
        error.context(self.path(name).display())
    }

    /// Adds the other files that may be at fault to an error about one. A message that is cut
    /// between two fields still decodes, and only another file then shows what is missing.
    pub fn add_suspects(&self, own_header: &str, error: Error) -> Error {
        if error.kind() != ErrorKind::DataLoss {
            return error;
        }
        let suspects = [HEADER, DATA_SPEC, own_header].map(|name| format!("{}{name}", self.prefix));
        let message = error.message();
        error!(DataLoss, "{message}; if that file is whole, see {}", suspects.join(", "))
    }

    /// Reads a file that is one message.
    pub fn message<M: Message + Default>(&self, name: &str) -> Result<M> {
        decode(&self.read(name)?).map_err(|error| self.blame(name, error))
    }

    /// Gives `take` the record of each node, from one shard after the other.
    pub fn read_nodes(
        &self,
        storage: &Storage,
        take: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        for name in (0..storage.shard_count).map(|index| storage.shard(index)) {
            for_each_record(self.read(&name)?, storage.has_blobs, take)
                .map_err(|error| self.blame(&name, error))?;
        }
        Ok(())
    }
}

pub fn decode<M: Message + Default>(bytes: &[u8]) -> Result<M> {
    account::admit(bytes.len().saturating_mul(DECODED_BYTES_PER_BYTE))?;
    M::decode(bytes).map_err(|cause| error!(DataLoss, "it is truncated or corrupt ({cause})"))
}

fn for_each_record(
    stored: Vec<u8>,
    has_blobs: bool,
    take: &mut dyn FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let records = if has_blobs {
        unpack_blobs(stored)?
    } else if stored.starts_with(&GZIP_MAGIC) {
        Compression::Gzip.decompress(stored)?
    } else {
        stored
    };
    let mut rest = &records[..];
    while !rest.is_empty() {
        stop::check()?;
        take(if has_blobs { take_blob(&mut rest)? } else { take_tf_record(&mut rest)? })?;
    }
    Ok(())
}

/// The records of a blob sequence. Its first eight bytes are "BS", a version in two bytes, the kind
/// of compression, and padding.
fn unpack_blobs(mut stored: Vec<u8>) -> Result<Vec<u8>> {
    let Some(&header @ [b'B', b'S', low, high, compression, ..]) = stored.first_chunk::<8>() else {
        return Err(error!(DataLoss, "it does not start as a blob sequence does"));
    };
    let version = u16::from_le_bytes([low, high]);
    ensure!(version <= NEWEST_BLOB_VERSION, "its version {version} is unknown");
    stored.drain(..header.len());
    match (version, compression) {
        (0, _) | (_, 0) => Ok(stored),
        (_, 1) => Compression::Gzip.decompress(stored),
        _ => Err(error!(DataLoss, "its compression {compression} is unknown")),
    }
}

/// Takes one blob off the front: a length in four bytes, and then so many bytes.
fn take_blob<'a>(rest: &mut &'a [u8]) -> Result<&'a [u8]> {
    let split = rest
        .split_first_chunk()
        .and_then(|(&length, after)| after.split_at_checked(u32::from_le_bytes(length) as usize));
    let (blob, after) = split.ok_or_else(|| error!(DataLoss, "its last record is truncated"))?;
    *rest = after;
    Ok(blob)
}
