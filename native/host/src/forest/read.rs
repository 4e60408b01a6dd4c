//! From the messages in a forest's files to its kind, its classes and its trees.

use tenon_core::account::{self, Charge};
use tenon_core::{DType, Result, Tensor, Text, ensure, error};

use super::condition::Condition;
use super::engine::Tree;
use super::features::{Features, column};
use super::files::{Files, HEADER, Storage, decode};
use super::messages::{
    BoostedHeader, DataSpec, Header, IsolationHeader, Item, Node, RandomHeader, task,
};
use super::output::{Ensemble, Leaves, Output};

/// A label of integers has no list of its classes, so nothing else bounds their number.
const MAX_CLASSES: i64 = 1 << 20;

/// The nodes and the terms of a forest are numbered in 32 bits. Each takes at least 16 of the bytes
/// that are counted while it is read.
const MAX_READ_BYTES: u64 = 16 * i32::MAX as u64;

/// What the header of one kind of forest says.
pub struct Kind {
    /// The name of that header's file, without the prefix.
    pub file: &'static str,
    pub ensemble: Ensemble,
    pub storage: Storage,
}

impl Kind {
    pub fn read(files: &Files, header: &Header) -> Result<Self> {
        let file;
        let (storage, ensemble) = match &header.name[..] {
            b"GRADIENT_BOOSTED_TREES" => {
                file = "gradient_boosted_trees_header.pb";
                let own: BoostedHeader = files.message(file)?;
                let storage = Storage::new(own.num_trees, own.num_node_shards, &own.node_format);
                (storage, Ensemble::Boosted(own))
            }
            b"RANDOM_FOREST" => {
                file = "random_forest_header.pb";
                let own: RandomHeader = files.message(file)?;
                let ensemble = match header.task {
                    task::CLASSIFICATION if own.winner_take_all_inference => Ensemble::Votes,
                    task::CLASSIFICATION => Ensemble::Distributions,
                    _ => Ensemble::Mean,
                };
                (Storage::new(own.num_trees, own.num_node_shards, &own.node_format), ensemble)
            }
            b"ISOLATION_FOREST" => {
                file = "isolation_forest_header.pb";
                let own: IsolationHeader = files.message(file)?;
                let storage = Storage::new(own.num_trees, own.num_node_shards, &own.node_format);
                (storage, Ensemble::Isolation { examples_per_tree: own.num_examples_per_trees })
            }
            other => {
                let name = String::from_utf8_lossy(other);
                let error = error!(DataLoss, "'{name}' is no kind of forest that Tenon knows");
                return Err(files.blame(HEADER, error));
            }
        };
        Ok(Self { file, ensemble, storage: storage.map_err(|error| files.blame(file, error))? })
    }
}

/// A string for each column of the predictions: a class, "logit", or else an empty one.
pub fn column_names(header: &Header, spec: &DataSpec) -> Result<Tensor> {
    if header.task != task::CLASSIFICATION {
        return Tensor::zeros(DType::String, &[1]);
    }
    let label = column(spec, header.label_col_idx)?.categorical.unwrap_or_default();
    // Category 0 is for labels out of the vocabulary, and is never predicted.
    let class_count = label.number_of_unique_values.saturating_sub(1);
    ensure!((1..=MAX_CLASSES).contains(&class_count), "a label cannot have {class_count} classes");
    if class_count == 2 && !header.classification_outputs_probabilities {
        return Tensor::new(&[1], &[Text::from("logit")]);
    }

    let mut tensor = Tensor::zeros(DType::String, &[class_count as usize])?;
    let names = tensor.data_mut::<Text>();
    if label.is_already_integerized {
        for (name, category) in names.iter_mut().zip(1..) {
            *name = format!("{category}").into();
        }
        return Ok(tensor);
    }
    for item in &label.items {
        let Item { key, value } = decode(item)?;
        let class = usize::try_from(value.unwrap_or_default().index.saturating_sub(1));
        if let Some(name) = class.ok().and_then(|class| names.get_mut(class)) {
            *name = key;
        }
    }
    Ok(tensor)
}

/// Reads the nodes, and charges their memory as it goes.
///
/// A node names no children: those of a split just follow it. So a file cannot make a cycle.
pub fn read_trees(
    files: &Files,
    storage: &Storage,
    features: &Features,
    output: &Output,
    charge: &mut Charge,
) -> Result<(Vec<Tree>, Leaves)> {
    let mut trees = Vec::new();
    let mut leaves = Leaves::default();
    let mut tree = Tree::new();
    // The depths of the tree's nodes that are still to come, the next one last.
    let mut awaited = Vec::new();
    let mut tree_bytes = 0;

    files.read_nodes(storage, &mut |record| {
        let count = storage.tree_count;
        ensure!(trees.len() < count, "it has more than the {count} trees of its header");
        let mut node: Node = decode(record)?;
        let depth = awaited.pop().unwrap_or(0);
        let condition = node.condition.take().map(|message| Condition::new(message, features));
        let condition = condition.transpose()?;
        if condition.is_some() {
            awaited.extend([depth + 1; 2]);
        } else {
            output.add_leaf(&mut leaves, node, trees.len(), depth)?;
        }

        let node_bytes =
            size_of_val(&condition) + condition.as_ref().map_or(0, Condition::heap_bytes);
        account::admit(node_bytes)?;
        tree_bytes += node_bytes;
        ensure!((tree_bytes as u64) < MAX_READ_BYTES, "it has too many nodes");
        charge.set(tree_bytes + leaves.heap_bytes());

        tree.push(condition);
        if awaited.is_empty() {
            tree.shrink_to_fit();
            trees.push(std::mem::take(&mut tree));
        }
        Ok(())
    })?;

    if trees.len() < storage.tree_count {
        let error =
            error!(DataLoss, "it ends after {} of {} trees", trees.len(), storage.tree_count);
        return Err(files.blame(&storage.last_shard(), error));
    }
    leaves.terms.shrink_to_fit();
    leaves.rows.shrink_to_fit();
    Ok((trees, leaves))
}
