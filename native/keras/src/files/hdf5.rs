//! The little of HDF5 that Keras uses: groups, attributes of text, and arrays of numbers.
//!
//! The reader gets only a file's bytes, and no way to open other files. So external links and
//! external storage cannot be followed; they are looked for here only to say so in an error.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;

use bytes::Bytes;
use hdf5_reader::error::Error as Hdf5Error;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::attribute::AttributeMessage;
use hdf5_reader::messages::datatype::StringSize;
use hdf5_reader::messages::link::LinkTarget;
use hdf5_reader::{Attribute, Dataset, Datatype, Hdf5File, OpenOptions};
use tenon_core::{DType, Error, Result, Tensor, error, limit, refuse};

/// Deflate cannot shrink data by more than this factor, so a file that claims more is damaged.
pub const MAX_DEFLATE_RATIO: usize = 1032;

/// Attributes are not compressed, and none is read more often than this.
const MAX_TEXT_READS: usize = 4;

/// A group of an open file.
#[derive(Clone)]
pub struct Group {
    file: Rc<File>,
    group: hdf5_reader::group::Group,
}

struct File {
    contents: Hdf5File,
    /// How many more bytes of arrays a file of its length can hold.
    plausible_bytes: Cell<usize>,
    /// The same for attributes.
    plausible_text_bytes: Cell<usize>,
}

impl Group {
    /// The root group of a file.
    pub fn open(bytes: impl Into<Bytes>) -> Result<Self> {
        let bytes = bytes.into();
        let length = bytes.len();
        let plausible_bytes =
            length.saturating_mul(MAX_DEFLATE_RATIO).min(limit::UNZIPPED_BYTES.get());
        let options = OpenOptions::default()
            .with_chunk_cache_bytes(0)
            .with_max_chunk_bytes(plausible_bytes.min(limit::FILE_BYTES.get()))
            .with_max_object_header_bytes(length);
        let contents = guarded(|| Hdf5File::from_owner(bytes, options))?;

        let declared = contents.superblock().eof_address;
        if declared > length as u64 {
            return Err(error!(DataLoss, "it is truncated: it has {length} of {declared} bytes"));
        }
        let group = guarded(|| contents.root_group())?;
        let file = Rc::new(File {
            contents,
            plausible_bytes: Cell::new(plausible_bytes),
            plausible_text_bytes: Cell::new(length.saturating_mul(MAX_TEXT_READS)),
        });
        Self { file, group }.checked()
    }

    /// What tells it from the file's other groups, by whatever link it was reached.
    pub fn address(&self) -> u64 {
        self.group.address()
    }

    /// The names of its groups, and those of its arrays.
    pub fn member_names(&self) -> Result<(Vec<String>, Vec<String>)> {
        guarded(|| self.group.member_names())
    }

    /// The group at a relative path, if there is one.
    pub fn child(&self, path: &str) -> Result<Option<Self>> {
        let mut found = self.clone();
        for name in path.split('/').filter(|name| !name.is_empty()) {
            let child = guarded(|| match found.group.group(name) {
                Err(Hdf5Error::GroupNotFound(_)) => Ok(None),
                other => other.map(Some),
            })?;
            let Some(group) = child else { return Ok(None) };
            found = Self { file: found.file, group }.checked()?;
        }
        Ok(Some(found))
    }

    /// An attribute that is one string.
    pub fn text(&self, name: &str) -> Result<Option<String>> {
        Ok(self.texts(name)?.map(|texts| texts.concat()))
    }

    /// As [`Self::text`], from this group or else from the file's root.
    pub fn inherited_text(&self, name: &str) -> Result<Option<String>> {
        let root = Self { group: guarded(|| self.file.contents.root_group())?, ..self.clone() };
        Ok(self.text(name)?.or(root.text(name)?))
    }

    /// An attribute that is a list of strings. Keras splits a long one into `name0`, `name1` and so
    /// on, since an attribute has at most 64 KB.
    pub fn texts(&self, name: &str) -> Result<Option<Vec<String>>> {
        let attributes = guarded(|| self.group.raw_attributes())?;
        let find = |name: &str| attributes.iter().find(|attribute| attribute.name() == name);
        let parts = match find(name) {
            Some(whole) => vec![whole],
            None => (0..).map_while(|number| find(&format!("{name}{number}"))).collect(),
        };
        if parts.is_empty() {
            return Ok(None);
        }
        let lists = parts.into_iter().map(|part| self.strings_of(part.message()));
        let lists: Vec<_> = lists.collect::<Result<_>>()?;
        Ok(Some(lists.concat()))
    }

    /// The array at a relative path.
    pub fn array(&self, path: &str) -> Result<Tensor> {
        let read = || {
            let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
            let parent = self.child(folder)?.ok_or_else(|| error!(DataLoss, "it is missing"))?;
            self.file.read(&guarded(|| parent.group.dataset(name))?)
        };
        read().map_err(|error| error.context(format_args!("the array '{path}'")))
    }

    fn strings_of(&self, attribute: &AttributeMessage) -> Result<Vec<String>> {
        // An empty list is stored as an array of floats.
        if attribute.dataspace.dims.contains(&0) {
            return Ok(Vec::new());
        }
        let is_fixed =
            matches!(attribute.datatype, Datatype::String { size: StringSize::Fixed(_), .. });
        if is_fixed {
            self.file.count_text(attribute.raw_data.len())?;
            return guarded(|| Attribute::from_message(attribute.clone()).read_strings());
        }

        // Each string is a reference: a length, an address and an index. They are followed one at a
        // time, since thousands of them could all lead to the same long string.
        let reference_bytes = 2 * size_of::<u32>() + usize::from(self.group.offset_size());
        let count = attribute.dataspace.num_elements().map_or(0, |count| count as usize);
        let follow = |reference: &[u8]| {
            let bytes = guarded(|| self.group.resolve_vlen_reference_bytes(reference, 1))?;
            self.file.count_text(bytes.len() + reference_bytes)?;
            Ok(String::from_utf8_lossy(&bytes).into_owned())
        };
        attribute.raw_data.chunks_exact(reference_bytes).take(count).map(follow).collect()
    }

    fn checked(self) -> Result<Self> {
        self.file.refuse_external(self.address())?;
        Ok(self)
    }
}

impl File {
    fn count_text(&self, bytes: usize) -> Result<()> {
        let left = self.plausible_text_bytes.get().checked_sub(bytes);
        let damaged = || error!(DataLoss, "its attributes claim more text than it can hold");
        self.plausible_text_bytes.set(left.ok_or_else(damaged)?);
        Ok(())
    }

    fn read(&self, dataset: &Dataset) -> Result<Tensor> {
        self.refuse_external(dataset.address())?;
        let dtype = dtype_of(dataset.dtype())?;
        let sizes = dataset.shape().iter().map(|&size| size.try_into().unwrap_or(usize::MAX));
        let shape = Vec::from_iter(sizes);
        limit::RANK.check(shape.len(), "it has too many axes")?;

        let bytes = shape.iter().fold(dtype.width(), |total, &size| total.saturating_mul(size));
        let Some(left) = self.plausible_bytes.get().checked_sub(bytes) else {
            return Err(error!(DataLoss, "it claims the shape {shape:?}, too large for its file"));
        };
        self.plausible_bytes.set(left);
        limit::FILE_BYTES.check(bytes, &format!("it has {bytes} bytes"))?;

        let mut tensor = Tensor::zeros(dtype, &shape)?;
        if bytes > 0 {
            guarded(|| dataset.read_native_bytes_into(tensor.bytes_mut()))?;
        }
        Ok(tensor)
    }

    /// Fails if the group or the array at an address refers to another file.
    fn refuse_external(&self, address: u64) -> Result<()> {
        for message in &guarded(|| self.contents.get_or_parse_header(address))?.messages {
            match message {
                HdfMessage::ExternalFiles(_) => {
                    refuse!("it uses HDF5's external storage, which is never followed")
                }
                HdfMessage::Link(link) if matches!(link.target, LinkTarget::External { .. }) => {
                    refuse!("'{}' is an external link of HDF5, which is never followed", link.name)
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn dtype_of(datatype: &Datatype) -> Result<DType> {
    Ok(match *datatype {
        Datatype::FloatingPoint { size: 2, .. } => DType::F16,
        Datatype::FloatingPoint { size: 4, .. } => DType::F32,
        Datatype::FloatingPoint { size: 8, .. } => DType::F64,
        // HDF5 has no bfloat16, so h5py stores it as two bytes of no type.
        Datatype::Opaque { size: 2, .. } => DType::BF16,
        Datatype::FixedPoint { size: 1, signed: true, .. } => DType::I8,
        Datatype::FixedPoint { size: 2, signed: true, .. } => DType::I16,
        Datatype::FixedPoint { size: 4, signed: true, .. } => DType::I32,
        Datatype::FixedPoint { size: 8, signed: true, .. } => DType::I64,
        Datatype::FixedPoint { size: 1, signed: false, .. } => DType::U8,
        Datatype::FixedPoint { size: 2, signed: false, .. } => DType::U16,
        Datatype::FixedPoint { size: 4, signed: false, .. } => DType::U32,
        Datatype::FixedPoint { size: 8, signed: false, .. } => DType::U64,
        _ => return Err(error!(Unimplemented, "its elements are not numbers")),
    })
}

/// Calls the HDF5 reader. Should damage make it panic, that is an error like its others.
fn guarded<T>(read: impl FnOnce() -> Result<T, Hdf5Error>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(read)) {
        Ok(result) => result.map_err(explain),
        Err(_) => Err(error!(DataLoss, "its HDF5 is damaged")),
    }
}

fn explain(cause: Hdf5Error) -> Error {
    /// The layout class of a *virtual* array, which is made of parts of other files.
    const VIRTUAL_LAYOUT: u8 = 3;
    match cause {
        Hdf5Error::Context { source, .. } => explain(*source),
        Hdf5Error::UnsupportedLayoutClass(VIRTUAL_LAYOUT) => {
            error!(InvalidArgument, "it uses HDF5's virtual data, which is never followed")
        }
        Hdf5Error::UnsupportedFilter(filter) => {
            error!(Unimplemented, "it is compressed with {filter}; only gzip is supported")
        }
        _ => error!(DataLoss, "its HDF5 is truncated or damaged ({cause})"),
    }
}
