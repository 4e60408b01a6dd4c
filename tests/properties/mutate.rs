//! Makes small random changes to a graph and its feeds. Most of the graph stays valid, so a mutant
//! passes the first checks and reaches the code behind them.
//!
//! A choice that is listed twice in a table is twice as likely.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use arbitrary::{Result, Unstructured};
use prost::Message;
use proto::{AttrValue, Dim, GraphDef, NodeDef, TensorProto, TensorShapeProto};
use tenon_engine::{DType, DataType, Tensor, Text, proto, supported_ops};

use crate::support::Step;

const MOST_CHANGES: usize = 4;
const MOST_ELEMENTS: usize = 1 << 16;

/// Integers at which some type overflows.
const EXTREMES: [i64; 10] =
    [255, 256, 65_536, 1 << 31, (1 << 31) - 1, -1 << 31, 1 << 32, 1 << 62, i64::MAX, i64::MIN];
const SMALL_INTS: RangeInclusive<i64> = -3..=9;
const SIZES: [usize; 9] = [0, 0, 1, 1, 2, 3, 5, 17, 65];
const FLOATS: [f32; 8] = [0.0, -1.0, 0.5, 1e-30, 1e9, f32::MAX, f32::NEG_INFINITY, f32::NAN];
const WORDS: [&str; 8] = ["", "SAME", "VALID", "EXPLICIT", "NCHW", "NHWC", "NCDHW", "REFLECT"];

/// The types that cases mostly have, and that are thus worth replacing.
const COMMON_TYPES: [DType; 7] =
    [DType::F32, DType::F32, DType::F64, DType::I32, DType::I32, DType::String, DType::I64];
/// TensorFlow's codes for its types, with some that Tenon lacks.
const TYPE_CODES: RangeInclusive<i32> = 1..=23;

/// What a change applies to.
#[derive(Clone, Copy)]
enum Subject {
    Feed,
    Type,
    Node,
}

const SUBJECTS: [Subject; 10] = {
    use Subject::{Feed, Node, Type};
    [Feed, Feed, Feed, Feed, Type, Node, Node, Node, Node, Node]
};

static OPS: LazyLock<Vec<&str>> =
    LazyLock::new(|| supported_ops().filter(|op| !uses_files(op.as_bytes())).collect());

/// Whether a serialized graph, or an op's name, mentions an op that could touch files. Those are
/// never mutated, since a changed path could make a test write anywhere.
pub fn uses_files(graph: &[u8]) -> bool {
    let has = |word: &str| graph.windows(word.len()).any(|part| part == word.as_bytes());
    ["File", "Save", "Restore", "Checkpoint", "Print", "FromPath"].into_iter().any(has)
}

/// A case after some changes.
pub struct Mutant {
    pub graph: GraphDef,
    pub steps: Vec<Step>,
}

impl Mutant {
    pub fn new(graph: &[u8], steps: &[Step], choices: &mut Unstructured) -> Self {
        let mut mutant = Self { graph: GraphDef::decode(graph).unwrap(), steps: steps.to_vec() };
        for _ in 0..choices.int_in_range(1..=MOST_CHANGES).unwrap_or(1) {
            // A change that has nothing to choose from is left out.
            mutant.change(choices).ok();
        }
        mutant
    }

    fn change(&mut self, choices: &mut Unstructured) -> Result<()> {
        match choices.choose(&SUBJECTS)? {
            Subject::Feed => {
                let (name, feed) = pick(&mut pick(&mut self.steps, choices)?.feeds, choices)?;
                change_tensor(feed, choices)?;
                // Otherwise the placeholder would refuse most new shapes.
                let is_fed = |node: &&mut NodeDef| name.split(':').next() == Some(&node.name);
                for node in self.graph.node.iter_mut().filter(is_fed) {
                    node.attr.retain(|attr| attr.key != "shape");
                }
            }
            Subject::Type => self.change_type(choices)?,
            Subject::Node => {
                let functions = self.graph.library.iter_mut().flat_map(|all| &mut all.function);
                let mut bodies = Vec::from_iter(functions.map(|function| &mut function.node_def));
                bodies.push(&mut self.graph.node);
                change_node(pick(&mut bodies, choices)?, choices)?;
            }
        }
        Ok(())
    }

    /// Replaces one type by another throughout, with zeros for its values.
    fn change_type(&mut self, choices: &mut Unstructured) -> Result<()> {
        let old = DataType::from(*choices.choose(&COMMON_TYPES)?).0;
        let new = choices.int_in_range(TYPE_CODES)?;
        let attrs = self.graph.node.iter_mut().flat_map(|node| &mut node.attr);
        for value in attrs.flat_map(|attr| &mut attr.value) {
            let listed = value.list.iter_mut().flat_map(|list| &mut list.r#type);
            listed.chain(&mut value.r#type).filter(|at| **at == old).for_each(|at| *at = new);
            for tensor in value.tensor.iter_mut().filter(|tensor| tensor.dtype == old) {
                let tensor_shape = tensor.tensor_shape.take();
                **tensor = TensorProto { dtype: new, tensor_shape, ..TensorProto::default() };
            }
        }
        for (_, feed) in self.steps.iter_mut().flat_map(|step| &mut step.feeds) {
            let zeros = DataType(new).dtype().and_then(|dtype| Tensor::zeros(dtype, feed.shape()));
            if DataType::from(feed.dtype()).0 == old
                && let Ok(zeros) = zeros
            {
                *feed = zeros;
            }
        }
        Ok(())
    }
}

fn pick<'a, T>(items: &'a mut [T], choices: &mut Unstructured) -> Result<&'a mut T> {
    Ok(&mut items[choices.choose_index(items.len())?])
}

fn int(choices: &mut Unstructured) -> Result<i64> {
    if choices.ratio(1, 4)? {
        choices.choose(&EXTREMES).copied()
    } else {
        choices.int_in_range(SMALL_INTS)
    }
}

/// Replaces, removes or inserts an item.
fn change_list<T>(items: &mut Vec<T>, new: T, choices: &mut Unstructured) -> Result<()> {
    match choices.int_in_range(0..=5)? {
        0 => items.insert(choices.int_in_range(0..=items.len())?, new),
        1 => drop(items.remove(choices.choose_index(items.len())?)),
        _ => *pick(items, choices)? = new,
    }
    Ok(())
}

fn change_text(text: &mut Text, choices: &mut Unstructured) -> Result<()> {
    match choices.int_in_range(0..=5)? {
        0 => *text = choices.choose(&WORDS)?.as_bytes().into(),
        1 => text.truncate(choices.choose_index(text.len())?),
        _ => change_list(text, choices.arbitrary()?, choices)?,
    }
    Ok(())
}

/// Changes one node's op, one of its inputs, or mostly one of its attributes. Attributes that are a
/// type are left to `change_type`.
fn change_node(nodes: &mut [NodeDef], choices: &mut Unstructured) -> Result<()> {
    let sources = nodes.iter().flat_map(|node| node.input.iter().chain([&node.name]));
    let source = (*choices.choose(&Vec::from_iter(sources))?).clone();
    let node = pick(nodes, choices)?;
    match choices.int_in_range(0..=7)? {
        0 => node.op = (*choices.choose(&OPS)?).into(),
        1 => change_list(&mut node.input, source, choices)?,
        _ => {
            let values = node.attr.iter_mut().flat_map(|attr| &mut attr.value);
            let mut values = Vec::from_iter(values.filter(|value| value.r#type.is_none()));
            change_attr(pick(&mut values, choices)?, choices)?;
        }
    }
    Ok(())
}

fn change_attr(value: &mut AttrValue, choices: &mut Unstructured) -> Result<()> {
    match value {
        AttrValue { i: Some(old), .. } => *old = int(choices)?,
        AttrValue { f: Some(old), .. } => *old = *choices.choose(&FLOATS)?,
        AttrValue { b: Some(old), .. } => *old = !*old,
        AttrValue { s: Some(text), .. } => change_text(text, choices)?,
        AttrValue { shape: Some(shape), .. } => change_shape(shape, choices)?,
        AttrValue { tensor: Some(tensor), .. } => change_literal(tensor, choices)?,
        AttrValue { list: Some(list), .. } => match choices.int_in_range(0..=3)? {
            0 | 1 if !list.shape.is_empty() => {
                change_shape(pick(&mut list.shape, choices)?, choices)?
            }
            0 | 1 if !list.s.is_empty() => change_text(pick(&mut list.s, choices)?, choices)?,
            _ if !list.r#type.is_empty() => {
                change_list(&mut list.r#type, choices.int_in_range(TYPE_CODES)?, choices)?
            }
            _ if !list.f.is_empty() => {
                change_list(&mut list.f, *choices.choose(&FLOATS)?, choices)?
            }
            _ => change_list(&mut list.i, int(choices)?, choices)?,
        },
        _ => {}
    }
    Ok(())
}

fn change_shape(shape: &mut TensorShapeProto, choices: &mut Unstructured) -> Result<()> {
    shape.unknown_rank = choices.ratio(1, 8)?;
    change_list(&mut shape.dim, Dim { size: int(choices)?, name: String::new() }, choices)
}

/// Changes a constant's shape, or one of its elements.
fn change_literal(literal: &mut TensorProto, choices: &mut Unstructured) -> Result<()> {
    let mut content = literal.tensor_content.to_vec();
    match (choices.int_in_range(0..=2)?, DataType(literal.dtype).dtype()) {
        (0, _) | (_, Err(_)) => {
            content.clear();
            change_shape(literal.tensor_shape.get_or_insert_default(), choices)?;
        }
        (_, Ok(DType::String)) => change_text(pick(&mut literal.string_val, choices)?, choices)?,
        (_, Ok(dtype)) if !content.is_empty() => change_element(dtype, &mut content, choices)?,
        (_, Ok(DType::I64)) => change_list(&mut literal.int64_val, int(choices)?, choices)?,
        (_, Ok(DType::F32)) => literal.float_val = vec![*choices.choose(&FLOATS)?],
        _ => change_list(&mut literal.int_val, int(choices)? as i32, choices)?,
    }
    literal.tensor_content = content.into();
    Ok(())
}

fn change_element(dtype: DType, bytes: &mut [u8], choices: &mut Unstructured) -> Result<()> {
    let new = match dtype.real_part() {
        DType::F32 => i64::from(choices.choose(&FLOATS)?.to_bits()),
        DType::F64 => f64::from(*choices.choose(&FLOATS)?).to_bits() as i64,
        DType::Bool => choices.int_in_range(0..=1)?,
        _ => int(choices)?,
    };
    // Of a complex number it changes one part.
    let width = dtype.real_part().width().max(1);
    let position = choices.choose_index(bytes.len() / width)?;
    bytes[position * width..][..width].copy_from_slice(&new.to_le_bytes()[..width]);
    Ok(())
}

/// Changes an element, or the shape, which the old elements then fill as often as they fit.
fn change_tensor(tensor: &mut Tensor, choices: &mut Unstructured) -> Result<()> {
    let dtype = tensor.dtype();
    let mut shape = tensor.shape().to_vec();
    let changes_shape = choices.ratio(2, 5)?;
    if changes_shape {
        change_list(&mut shape, *choices.choose(&SIZES)?, choices)?;
    }
    if shape.iter().product::<usize>() > MOST_ELEMENTS {
        return Ok(());
    }
    let mut new = Tensor::zeros(dtype, &shape).unwrap();
    if dtype == DType::String {
        repeat(tensor.data::<Text>(), new.data_mut());
    } else {
        repeat(tensor.bytes(), new.bytes_mut());
    }
    match dtype {
        _ if changes_shape => {}
        DType::String => change_text(pick(new.data_mut(), choices)?, choices)?,
        _ => change_element(dtype, new.bytes_mut(), choices)?,
    }
    *tensor = new;
    Ok(())
}

fn repeat<T: Clone>(old: &[T], new: &mut [T]) {
    new.iter_mut().zip(old.iter().cycle()).for_each(|(new, old)| new.clone_from(old));
}
