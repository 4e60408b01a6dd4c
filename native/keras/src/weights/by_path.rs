//! The layout of `.keras` and `.weights.h5` files: a tree that follows Python's attributes.
//!
//! An object's own weights are `vars/0`, `vars/1` and so on. A model's layers are under `layers`,
//! named by their class and a number, as in `layers/dense_1`; their own names play no part. A layer
//! that several models share is stored only where it is first met.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::rc::Rc;

use tenon_core::{Result, Tensor, ensure, limit};

use super::{Identity, as_declared, identity};
use crate::files::{Bundle, Group};
use crate::layer::{Layer, Stored, snake_case};

/// The attributes under which Keras has stored a model's layers. The second is that of Keras 2.13.
const LAYER_LISTS: [&str; 2] = ["layers", "_layer_checkpoint_dependencies"];
const VARS: &str = "vars";
/// Groups at the top that hold the state of training.
const TRAINING_STATE: [&str; 2] = ["optimizer", "metrics"];

/// The groups of the weights' files, with the shards merged.
#[derive(Default)]
struct Tree {
    children: BTreeMap<String, Tree>,
    /// Its numbered arrays, each as its group and its name.
    arrays: BTreeMap<usize, (Group, String)>,
    /// Its other arrays, such as a lookup's `idf_weights`.
    named_arrays: BTreeMap<String, Group>,
}

struct Filler<'a> {
    bundle: Option<&'a Bundle>,
    /// What was stored for each layer so far.
    filled: HashMap<Identity, Rc<Stored>>,
}

pub fn fill(model: &Layer, shards: &[Group], bundle: Option<&Bundle>) -> Result<()> {
    let mut tree = Tree::default();
    for shard in shards {
        tree.add(shard, 0, &mut HashSet::new())?;
    }
    Filler { bundle, filled: HashMap::new() }.fill(model, Some(&tree), "assets")
}

impl Filler<'_> {
    /// Fills a layer and those inside it. `folder` is where its assets would be.
    fn fill(&mut self, layer: &Layer, tree: Option<&Tree>, folder: &str) -> Result<()> {
        // A config repeats a shared layer in each model, but only its first place has a group.
        let stored = match (tree, self.filled.get(&identity(layer))) {
            (None, Some(earlier)) if earlier.weights.len() >= layer.parts.weights.len() => {
                earlier.clone()
            }
            _ => Rc::new(Stored {
                weights: weights_of(layer, tree)?,
                assets: self.assets_of(layer, folder)?,
            }),
        };
        self.filled.insert(identity(layer), layer.stored.get_or_init(|| stored).clone());

        let mut listed = Vec::new();
        for child in layer.parts.children.iter().filter(|child| !child.layer.is_operation) {
            match &child.attribute {
                Some(path) => {
                    let subtree = tree.and_then(|tree| tree.at(path));
                    self.fill(&child.layer, subtree, &format!("{folder}/{path}"))?;
                }
                None => listed.push(&*child.layer),
            }
        }

        let has_list = |name: &&str| tree.is_some_and(|tree| tree.children.contains_key(*name));
        let list_name = LAYER_LISTS.into_iter().find(has_list).unwrap_or(LAYER_LISTS[0]);
        let list = tree.and_then(|tree| tree.children.get(list_name));
        for (layer, name) in listed.iter().zip(self.group_names(&listed, list)) {
            let subtree = list.and_then(|list| list.children.get(&name));
            self.fill(layer, subtree, &format!("{folder}/{list_name}/{name}"))?;
        }
        Ok(())
    }

    /// The name of the group of each of a model's layers.
    fn group_names(&self, layers: &[&Layer], list: Option<&Tree>) -> Vec<String> {
        // For each class: the position of each of its layers, and whether that may be a shared one.
        let mut by_class: HashMap<String, Vec<(usize, bool)>> = HashMap::new();
        let mut met = HashSet::new();
        for (position, &layer) in layers.iter().enumerate() {
            let key = identity(layer);
            let is_repeated = self.filled.contains_key(&key) || met.contains(&key);
            by_class.entry(snake_case(&layer.class)).or_default().push((position, is_repeated));
            add_identities(layer, &mut met);
        }

        let mut names = vec![String::new(); layers.len()];
        for (class, mut members) in by_class {
            // The numbers rise, but versions of Keras differ in which they skip. So where the
            // counts agree, the groups are dealt out in order.
            let mut numbers = list.map_or(Vec::new(), |list| list.numbers_of(&class));
            if numbers.len() == members.iter().filter(|(_, is_repeated)| !is_repeated).count() {
                members.retain(|(_, is_repeated)| !is_repeated);
            } else if numbers.len() != members.len() {
                numbers = Vec::from_iter(0..members.len());
            }
            for ((position, _), number) in members.into_iter().zip(numbers) {
                names[position] =
                    if number == 0 { class.clone() } else { format!("{class}_{number}") };
            }
        }
        names
    }

    fn assets_of(&self, layer: &Layer, folder: &str) -> Result<BTreeMap<String, Vec<u8>>> {
        let mut assets = BTreeMap::new();
        for name in &layer.parts.assets {
            let path = format!("{folder}/{name}");
            if let Some(bundle) = self.bundle.filter(|bundle| bundle.has(&path)) {
                assets.insert(name.clone(), bundle.read(&path)?.to_vec());
            }
        }
        Ok(assets)
    }
}

/// Adds the identities of a layer and of all that are inside it.
fn add_identities(layer: &Layer, identities: &mut HashSet<Identity>) {
    identities.insert(identity(layer));
    layer.parts.children.iter().for_each(|child| add_identities(&child.layer, identities));
}

fn weights_of(layer: &Layer, tree: Option<&Tree>) -> Result<Vec<(String, Tensor)>> {
    if layer.parts.takes_any_weights {
        return tree.map_or(Ok(Vec::new()), |tree| tree.all_weights(""));
    }
    // The layer itself is an owner even if it declares nothing, so that a surplus is noticed.
    let mut owners = vec![""];
    owners.extend(layer.parts.weights.iter().map(|weight| weight.owner.as_str()));
    owners.dedup();
    let mut arrays = Vec::new();
    for owner in owners.into_iter().filter_map(|owner| tree?.at(owner)) {
        arrays.extend(owner.own_weights()?);
    }
    as_declared(layer, arrays)
}

impl Tree {
    /// Adds what is under a group. `seen` has the groups so far, since links can form cycles.
    fn add(&mut self, group: &Group, depth: usize, seen: &mut HashSet<u64>) -> Result<()> {
        ensure!(seen.insert(group.address()), "its HDF5 groups are linked in a cycle, or twice");
        let (groups, arrays) = group.member_names()?;
        for name in arrays {
            match name.parse() {
                Ok(number) => self.arrays.extend([(number, (group.clone(), name))]),
                Err(_) => self.named_arrays.extend([(name, group.clone())]),
            }
        }
        for name in groups {
            if depth == 0 && TRAINING_STATE.contains(&name.as_str()) {
                continue;
            }
            // On Windows, some versions of Keras join the names of a path with backslashes.
            let depth = depth + name.split('\\').count();
            limit::NESTING.check(depth, "its HDF5 groups are nested too deeply")?;
            if let Some(child) = group.child(&name)? {
                self.make(&name).add(&child, depth, seen)?;
            }
        }
        Ok(())
    }

    fn make(&mut self, path: &str) -> &mut Self {
        path.split('\\').fold(self, |tree, name| tree.children.entry(name.to_owned()).or_default())
    }

    /// The tree at a path of attributes. Some of those have an underscore in some versions.
    fn at(&self, path: &str) -> Option<&Self> {
        path.split('/').filter(|name| !name.is_empty()).try_fold(self, |tree, name| {
            tree.children.get(name).or_else(|| tree.children.get(&format!("_{name}")))
        })
    }

    /// The numbers of its children `class`, `class_1` and so on, in order.
    fn numbers_of(&self, class: &str) -> Vec<usize> {
        let number_of = |name: &String| match name.strip_prefix(class)? {
            "" => Some(0),
            suffix => suffix.strip_prefix('_')?.parse().ok(),
        };
        let mut numbers = Vec::from_iter(self.children.keys().filter_map(number_of));
        numbers.sort_unstable();
        numbers
    }

    fn own_weights(&self) -> Result<Vec<Tensor>> {
        let arrays = self.children.get(VARS).into_iter().flat_map(|vars| vars.arrays.values());
        arrays.map(|(group, name)| group.array(name)).collect()
    }

    /// Its own weights, and then those of the objects in it, named by their paths and numbers.
    fn all_weights(&self, prefix: &str) -> Result<Vec<(String, Tensor)>> {
        let own = self.own_weights()?.into_iter().enumerate();
        let mut weights = Vec::from_iter(own.map(|(at, array)| (format!("{prefix}{at}"), array)));
        for (name, group) in self.children.get(VARS).into_iter().flat_map(|it| &it.named_arrays) {
            weights.push((format!("{prefix}{name}"), group.array(name)?));
        }
        // A generator of random numbers has a state, but Keras does not count that as a weight.
        for (name, child) in self.children.iter().filter(|(name, _)| !name.ends_with("generator")) {
            weights.extend(child.all_weights(&format!("{prefix}{name}/"))?);
        }
        Ok(weights)
    }
}
