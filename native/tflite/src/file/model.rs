//! A model's subgraphs, operators and signatures.

use std::collections::BTreeSet;

use tenon_core::{Result, ensure, limit};

use super::table::{Reader, Table, check_index};
use super::tensor::TensorInfo;
use crate::schema;

/// The only version of the schema that LiteRT loads.
const SCHEMA_VERSION: i64 = 3;
/// The index of an optional tensor that is left out.
const NO_TENSOR: i64 = -1;
const DEFAULT_SIGNATURE: &str = "serving_default";

/// The options that name one subgraph each, in the order of [`Operator::subgraphs`].
const SUBGRAPH_FIELDS: [(&str, &str); 8] = [
    ("IF", "then_subgraph_index"),
    ("IF", "else_subgraph_index"),
    ("WHILE", "cond_subgraph_index"),
    ("WHILE", "body_subgraph_index"),
    ("CALL_ONCE", "init_subgraph_index"),
    ("STABLEHLO_COMPOSITE", "decomposition_subgraph_index"),
    ("STABLEHLO_REDUCE_WINDOW", "body_subgraph_index"),
    ("STABLEHLO_SCATTER", "update_computation_subgraph_index"),
];

pub struct Model<'a> {
    pub subgraphs: Vec<Subgraph<'a>>,
    /// The file's own, or else one for its first subgraph.
    pub signatures: Vec<Signature>,
    pub file_size: usize,
}

/// A function. Its operators are in the order in which they run, and name tensors by their indices.
pub struct Subgraph<'a> {
    pub tensors: Vec<TensorInfo<'a>>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    pub operators: Vec<Operator<'a>>,
}

pub struct Operator<'a> {
    /// Such as `CONV_2D`, or a custom operator's own name.
    pub name: String,
    pub is_custom: bool,
    /// An optional one that is left out is `None`.
    pub inputs: Vec<Option<usize>>,
    pub outputs: Vec<usize>,
    /// Tensors without values, which tell how an integer LSTM quantises its inner results.
    pub intermediates: Vec<usize>,
    pub options: Table<'a>,
    pub custom_options: &'a [u8],
    /// The subgraphs that it calls.
    pub subgraphs: Vec<usize>,
}

/// A way to call a subgraph. Its inputs and outputs are keys, each with the index of its tensor.
pub struct Signature {
    pub name: String,
    pub subgraph: usize,
    pub inputs: Vec<(String, usize)>,
    pub outputs: Vec<(String, usize)>,
}

/// The parts of a model that its subgraphs refer to by index.
struct Shared<'a> {
    operator_codes: Vec<Table<'a>>,
    buffers: Vec<&'a [u8]>,
    subgraph_count: usize,
}

impl<'a> Model<'a> {
    pub fn read(reader: &'a Reader<'a>) -> Result<Self> {
        let root = reader.root(schema::MODEL)?;
        let version = root.int("version")?;
        ensure!(
            version == SCHEMA_VERSION,
            "its schema has version {version}, not {SCHEMA_VERSION}"
        );

        let subgraphs = root.tables("subgraphs", schema::SUB_GRAPH, Ok)?;
        ensure!(!subgraphs.is_empty(), "it has no subgraph");
        let read_buffer = |buffer: Table<'a>| buffer.large_bytes("data", "offset", "size");
        let shared = Shared {
            operator_codes: root.tables("operator_codes", schema::OPERATOR_CODE, Ok)?,
            buffers: root.tables("buffers", schema::BUFFER, read_buffer)?,
            subgraph_count: subgraphs.len(),
        };
        let subgraphs = subgraphs.into_iter().map(|table| Subgraph::read(table, &shared));
        let subgraphs: Vec<_> = subgraphs.collect::<Result<_>>()?;

        let read_signature = |table| Signature::read(table, &subgraphs);
        let mut signatures =
            root.tables("signature_defs", schema::SIGNATURE_DEF, read_signature)?;
        if signatures.is_empty() {
            signatures.push(Signature::by_tensor_names(&subgraphs[0]));
        }
        Ok(Self { subgraphs, signatures, file_size: reader.file_size() })
    }
}

impl<'a> Subgraph<'a> {
    fn read(table: Table<'a>, shared: &Shared<'a>) -> Result<Self> {
        let mut count = 0;
        let tensors = table.tables("tensors", schema::TENSOR, |tensor| {
            count += 1;
            limit::NODES.check(count, "it has too many tensors")?;
            TensorInfo::read(tensor, &shared.buffers)
        })?;
        let read_operator = |operator| Operator::read(operator, shared, tensors.len());
        Ok(Self {
            inputs: tensor_indices(table, "inputs", tensors.len())?,
            outputs: tensor_indices(table, "outputs", tensors.len())?,
            operators: table.tables("operators", schema::OPERATOR, read_operator)?,
            tensors,
        })
    }
}

impl<'a> Operator<'a> {
    fn read(table: Table<'a>, shared: &Shared<'a>, tensor_count: usize) -> Result<Self> {
        let codes = &shared.operator_codes;
        let code = codes[table.index("opcode_index", codes.len(), "operator code")?];
        // Old files have only the first field, which is too narrow for codes over 127.
        let number = code.int("deprecated_builtin_code")?.max(code.int("builtin_code")?);
        let builtin = schema::BUILTIN_OPERATOR.get(number as usize).copied();
        let name = match builtin {
            Some("CUSTOM") => code.text("custom_code")?,
            Some(name) => name.to_owned(),
            None => format!("builtin operator {number}"),
        };

        // The second union was added when the first had run out of tags.
        let mut options = table.union("builtin_options", schema::BUILTIN_OPTIONS)?;
        if !options.is_present() {
            options = table.union("builtin_options2", schema::BUILTIN_OPTIONS2)?;
        }
        let mut subgraphs = options.ints("branch_subgraph_indices")?;
        for (_, field) in SUBGRAPH_FIELDS.iter().filter(|(owner, _)| builtin == Some(owner)) {
            subgraphs.push(options.int(field)?);
        }

        let optional_tensor = |index| match index {
            NO_TENSOR => Ok(None),
            _ => check_index(index, tensor_count, "tensor").map(Some),
        };
        let subgraph = |index| check_index(index, shared.subgraph_count, "subgraph");
        Ok(Self {
            name,
            is_custom: builtin == Some("CUSTOM"),
            inputs: table
                .ints("inputs")?
                .into_iter()
                .map(optional_tensor)
                .collect::<Result<_>>()?,
            outputs: tensor_indices(table, "outputs", tensor_count)?,
            intermediates: tensor_indices(table, "intermediates", tensor_count)?,
            options,
            custom_options: table.large_bytes(
                "custom_options",
                "large_custom_options_offset",
                "large_custom_options_size",
            )?,
            subgraphs: subgraphs.into_iter().map(subgraph).collect::<Result<_>>()?,
        })
    }
}

impl Signature {
    fn read(table: Table, subgraphs: &[Subgraph]) -> Result<Self> {
        let subgraph = table.index("subgraph_index", subgraphs.len(), "subgraph")?;
        let tensor_count = subgraphs[subgraph].tensors.len();
        let entry = |entry: Table| {
            Ok((entry.text("name")?, entry.index("tensor_index", tensor_count, "tensor")?))
        };
        let name = table.text("signature_key")?;
        Ok(Self {
            name: if name.is_empty() { DEFAULT_SIGNATURE.to_owned() } else { name },
            subgraph,
            inputs: table.tables("inputs", schema::TENSOR_MAP, entry)?,
            outputs: table.tables("outputs", schema::TENSOR_MAP, entry)?,
        })
    }

    fn by_tensor_names(first: &Subgraph) -> Self {
        let entries = |indices: &[usize]| {
            // A tensor may be listed twice, and its name may be long.
            let distinct = BTreeSet::from_iter(indices);
            distinct.into_iter().map(|&index| (first.tensors[index].name.clone(), index)).collect()
        };
        Self {
            name: DEFAULT_SIGNATURE.to_owned(),
            subgraph: 0,
            inputs: entries(&first.inputs),
            outputs: entries(&first.outputs),
        }
    }
}

fn tensor_indices(table: Table, field: &str, tensor_count: usize) -> Result<Vec<usize>> {
    table.ints(field)?.into_iter().map(|index| check_index(index, tensor_count, "tensor")).collect()
}
