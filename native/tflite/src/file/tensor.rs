//! What a file says of a tensor: its type, its shape, and what its integers stand for.

use tenon_core::{DType, Dim, Result, Shape, element_count, ensure, error};
use tenon_tensorflow::Quantization;

use super::table::Table;
use crate::schema;

/// Converters join the names of all fused nodes, so names are long. They are cut to this many
/// characters for their nodes.
const MAX_NODE_NAME_LENGTH: usize = 2048;

pub struct TensorInfo<'a> {
    pub name: String,
    /// The schema's name of its type, such as `INT4`.
    pub type_name: &'static str,
    /// Its sizes. An open axis has any one, usually 1.
    pub sizes: Vec<usize>,
    /// Its shape, with the open axes unknown.
    pub shape: Shape,
    /// Whether the file states its rank. If not, no sizes may mean a scalar or any shape.
    pub has_rank: bool,
    pub quantization: Option<Quantization>,
    pub blocks: Option<Blocks>,
    /// Whether it is the state of a recurrent operator, which is kept between calls.
    pub is_variable: bool,
    /// A constant's elements as they are stored, or nothing.
    pub data: &'a [u8],
    pub(super) sparsity: Table<'a>,
}

/// Quantisation with a scale for each block of elements. The scales are a tensor of their own.
pub struct Blocks {
    pub scales: usize,
    pub zero_points: Option<usize>,
    /// A block's size along each axis.
    pub sizes: Vec<i64>,
}

impl<'a> TensorInfo<'a> {
    pub(super) fn read(table: Table<'a>, buffers: &[&'a [u8]]) -> Result<Self> {
        let name = table.text("name")?;
        Self::read_fields(table, buffers)
            .map_err(|error| error.context(format_args!("tensor '{name}'")))
            .map(|tensor| Self { name, ..tensor })
    }

    fn read_fields(table: Table<'a>, buffers: &[&'a [u8]]) -> Result<Self> {
        if table.flag("external_buffer")? {
            return Err(error!(
                Unimplemented,
                "its elements are in another file, which is not read"
            ));
        }
        let stated = table.ints("shape")?;
        // Some converters mark open axes in the shape itself.
        let sizes = Vec::from_iter(stated.iter().map(|&size| usize::try_from(size).unwrap_or(1)));
        element_count(&sizes)?;
        let signature = table.ints("shape_signature")?;
        let marked = if signature.len() == sizes.len() { &signature } else { &stated };
        let dim = |(&mark, &size)| if mark < 0i64 { Dim::UNKNOWN } else { Dim::from(size) };

        let parameters = table.table("quantization", schema::QUANTIZATION_PARAMETERS)?;
        let mut tensor = Self {
            name: String::new(),
            type_name: table.choice("type", schema::TENSOR_TYPE)?,
            shape: marked.iter().zip(&sizes).map(dim).collect(),
            has_rank: table.flag("has_rank")?,
            quantization: None,
            blocks: read_blocks(parameters, sizes.len())?,
            is_variable: table.flag("is_variable")?,
            data: match table.int("buffer")? {
                // A file without constants need not have the empty first buffer.
                0 if buffers.is_empty() => &[],
                _ => buffers[table.index("buffer", buffers.len(), "buffer")?],
            },
            sparsity: table.table("sparsity", schema::SPARSITY_PARAMETERS)?,
            sizes,
        };
        // Old converters leave scales on float tensors, where they mean nothing.
        if tensor.dtype().is_ok_and(DType::is_integer) {
            tensor.quantization = read_quantization(parameters, &tensor.sizes)?;
        }
        Ok(tensor)
    }

    /// The type that holds its elements.
    pub fn dtype(&self) -> Result<DType> {
        dtype_named(self.type_name)
    }

    /// The bits that the file has for each element.
    pub fn bits(&self) -> Result<usize> {
        Ok(match self.type_name {
            "INT2" => 2,
            "INT4" | "UINT4" => 4,
            _ => self.dtype()?.width() * 8,
        })
    }

    /// Whether the file has its elements. One with no elements needs no bytes for them.
    pub fn is_constant(&self) -> bool {
        !self.data.is_empty() || self.sizes.contains(&0) || self.is_sparse()
    }

    pub fn is_sparse(&self) -> bool {
        self.sparsity.is_present()
    }

    pub fn node_name(&self) -> String {
        Self::valid_node_name(&self.name)
    }

    /// A name with an underscore for each character that TensorFlow forbids in a node's.
    pub fn valid_node_name(name: &str) -> String {
        let allowed =
            |c: char| if c.is_ascii_alphanumeric() || "_./-".contains(c) { c } else { '_' };
        let name = String::from_iter(name.chars().take(MAX_NODE_NAME_LENGTH).map(allowed));
        let starts_well = name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '.');
        if starts_well { name } else { format!("tensor{name}") }
    }
}

/// Tenon's type for one of the schema's. Integers of under 8 bits each get a byte.
pub fn dtype_named(name: &str) -> Result<DType> {
    Ok(match name {
        "BFLOAT16" => DType::BF16,
        "BOOL" => DType::Bool,
        "COMPLEX64" => DType::Complex64,
        "COMPLEX128" => DType::Complex128,
        "FLOAT16" => DType::F16,
        "FLOAT32" => DType::F32,
        "FLOAT64" => DType::F64,
        "INT2" | "INT4" | "INT8" => DType::I8,
        "INT16" => DType::I16,
        "INT32" => DType::I32,
        "INT64" => DType::I64,
        "STRING" => DType::String,
        "UINT4" | "UINT8" => DType::U8,
        "UINT16" => DType::U16,
        "UINT32" => DType::U32,
        "UINT64" => DType::U64,
        _ => return Err(error!(Unimplemented, "Tenon has no tensors of type {name}")),
    })
}

fn read_quantization(parameters: Table, sizes: &[usize]) -> Result<Option<Quantization>> {
    let scales = parameters.numbers::<f32>("scale")?;
    if scales.iter().all(|&scale| scale == 0.0) {
        return Ok(None);
    }
    let count = scales.len();
    let mut zero_points = parameters.numbers::<i64>("zero_point")?;
    if zero_points.len() <= 1 {
        zero_points.resize(count, zero_points.first().copied().unwrap_or(0));
    }
    ensure!(zero_points.len() == count, "it has {count} scales, but not as many zero points");

    // Old converters give a depthwise convolution's bias the axis of its filter.
    let has_no_choice = count == 1 || sizes.len() == 1;
    let axis = if has_no_choice { 0 } else { parameters.int("quantized_dimension")? as usize };
    let fits = count == 1 || sizes.get(axis) == Some(&count);
    ensure!(fits, "its {count} scales do not fit axis {} of the shape {sizes:?}", axis as i64);
    Ok(Some(Quantization { scales, zero_points, axis }))
}

fn read_blocks(parameters: Table, rank: usize) -> Result<Option<Blocks>> {
    let details = parameters.union("details", schema::QUANTIZATION_DETAILS)?;
    match details.name() {
        "NONE" => return Ok(None),
        "BlockwiseQuantization" => {}
        other => return Err(error!(Unimplemented, "it has a {other}")),
    }
    let mut sizes = details.ints("block_shape")?;
    if sizes.is_empty() {
        // The blocks lie along the last axis.
        sizes = vec![1; rank.saturating_sub(1)];
        sizes.push(details.int("block_size")?);
    }
    Ok(Some(Blocks {
        scales: details.int("scales")? as usize,
        zero_points: usize::try_from(details.int("zero_points")?).ok(),
        sizes,
    }))
}
