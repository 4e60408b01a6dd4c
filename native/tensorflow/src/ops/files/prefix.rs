//! Which prefixes a saver may use.
//!
//! TensorFlow's API feeds a saver its prefix as a plain string. Such a string counts as a path
//! where it reaches a saver and no other file op, and it lets only savers use that path.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use tenon_core::op::Control;
use tenon_core::{Environment, Graph, Node, Op, PathKind, Result, Value};

/// [`Environment::readable`] or [`Environment::writable`].
pub type Permit<'a> = fn(&Environment<'a>, &[u8]) -> Result<PathBuf>;

/// A checkpoint's files lie beside its prefix. So the prefix must be fed, or lie inside a folder
/// that is allowed; it is not enough that it is such a folder.
pub fn permit<'a>(
    environment: Environment<'a>,
    permit: Permit<'a>,
    prefix: &[u8],
) -> Result<PathBuf> {
    if let Ok(prefix) = str::from_utf8(prefix)
        && is_fed(environment, prefix)
    {
        return Ok(prefix.into());
    }
    let permitted = permit(&environment, prefix)?;
    permit(&environment, &[prefix, b".index"].concat()).map(|_| permitted)
}

fn is_fed(Environment { fed, .. }: Environment, prefix: &str) -> bool {
    let covers = |(_, path): &(usize, &[u8])| {
        let rest = str::from_utf8(path).ok().and_then(|path| prefix.strip_prefix(path));
        rest.is_some_and(|rest| rest.is_empty() || is_scratch(rest))
    };
    let reaches_only_savers =
        |(position, _)| fed.graph.is_some_and(|graph| saver_feeds(graph).contains(&position));
    fed.of_kind(PathKind::Declared).any(|path| covers(&path))
        || fed.of_kind(PathKind::SaverPrefix).filter(covers).any(reaches_only_savers)
}

/// A sharded saver writes its parts to a folder `PREFIX_temp` or `PREFIX_temp_UUID`, and then merges
/// them. This tells whether what follows the prefix names that folder or a part in it.
pub fn is_scratch(after_prefix: &str) -> bool {
    // A graph has the separator of the system that it was made on.
    const SEPARATORS: [char; 2] = ['/', '\\'];
    const UUID_DIGITS: usize = 32;
    let (folder, part) = after_prefix.split_once(SEPARATORS).unwrap_or((after_prefix, ""));
    let is_uuid = |id: &str| id.len() == UUID_DIGITS && id.bytes().all(|it| it.is_ascii_hexdigit());
    let is_folder = folder == "_temp" || folder.strip_prefix("_temp_").is_some_and(is_uuid);
    is_folder && part != ".." && !part.contains(SEPARATORS)
}

#[derive(Clone, Copy)]
enum FileOp {
    /// An op of a saver, whose first inputs are so many prefixes.
    Saver(usize),
    Other,
}

fn file_op(node: &Node) -> Option<FileOp> {
    let origin = node.origins.first().filter(|_| matches!(node.op, Op::Host(_)))?;
    match &*origin.op {
        "RestoreV2" | "SaveV2" => Some(FileOp::Saver(1)),
        "MergeV2Checkpoints" => Some(FileOp::Saver(2)),
        "ReadFile"
        | "WriteFile"
        | "InitializeTableFromTextFile"
        | "InitializeTableFromTextFileV2" => Some(FileOp::Other),
        _ => None,
    }
}

/// The positions of the feeds that reach a saver's prefix, and no other file op.
fn saver_feeds(graph: &Graph) -> HashSet<usize> {
    let (mut prefixes, mut others) = (Vec::new(), Vec::new());
    for node in graph.nodes() {
        match file_op(node) {
            Some(FileOp::Saver(count)) => prefixes.extend(node.inputs.iter().take(count)),
            Some(FileOp::Other) => others.extend(&node.inputs),
            None => {}
        }
    }
    &feeds_behind(graph, prefixes) - &feeds_behind(graph, others)
}

/// The positions of the feeds that these values are computed from, through loops and variables too.
fn feeds_behind(graph: &Graph, mut pending: Vec<Value>) -> HashSet<usize> {
    let mut updates: HashMap<_, Vec<Value>> = HashMap::new();
    let mut assigned: HashMap<_, Vec<Value>> = HashMap::new();
    for Node { op, inputs, .. } in graph.nodes() {
        match op {
            Op::Control(Control::Update) => {
                updates.entry(inputs[0].node).or_default().push(inputs[1])
            }
            Op::Assign(variable) | Op::Patch(variable) => {
                assigned.entry(&variable.name).or_default().extend(inputs)
            }
            _ => {}
        }
    }
    let (mut seen, mut feeds) = (HashSet::new(), HashSet::new());
    while let Some(value) = pending.pop() {
        let node = graph.producer(value);
        // What a file holds is not the string that named it.
        if !seen.insert(value.node) || file_op(node).is_some() {
            continue;
        }
        pending.extend(&node.inputs);
        pending.extend(updates.remove(&value.node).unwrap_or_default());
        match &node.op {
            Op::Input(input) => drop(feeds.insert(input.position)),
            Op::Read(variable) => {
                pending.extend(assigned.remove(&variable.name).unwrap_or_default())
            }
            _ => {}
        }
    }
    feeds
}
