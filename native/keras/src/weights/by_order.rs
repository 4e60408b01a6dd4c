//! The layout of `.h5` files: a group for each of the model's own layers, with a list of weights.
//!
//! The list of a nested model or a wrapper holds the weights of all layers in it: first all that
//! are trainable, and then the others. Keras goes by that order and not by the weights' names,
//! which differ between versions and back ends. So does this.

use std::collections::HashMap;
use std::rc::Rc;

use tenon_core::{Result, Tensor, ensure, error};

use super::{as_declared, identity};
use crate::config::Version;
use crate::files::{Group, LAYER_NAMES};
use crate::layer::{Layer, Stored};

/// The state of an augmentation layer's random numbers, which some versions list as a weight.
const RANDOM_STATE: &str = "StateVar:0";

/// The weights that a file has for one of the model's own layers.
struct List {
    group: Group,
    names: Vec<String>,
}

/// A layer at any depth, with whether it or a model around it is frozen.
struct Member<'a> {
    layer: &'a Layer,
    is_frozen: bool,
}

pub fn fill(model: &Layer, root: &Group, version: Version) -> Result<()> {
    let mut lists = Vec::new();
    for name in root.texts(LAYER_NAMES)?.unwrap_or_default() {
        let missing = || error!(DataLoss, "the weights of layer '{name}' are missing");
        let group = root.child(&name)?.ok_or_else(missing)?;
        let mut names = group.texts("weight_names")?.unwrap_or_default();
        names.retain(|name| name.rsplit('/').next() != Some(RANDOM_STATE));
        if !names.is_empty() {
            lists.push((name, List { group, names }));
        }
    }

    let layers = Vec::from_iter(model.parts.children.iter().map(|child| &*child.layer));
    for (layer, list) in pair(&layers, &lists, version)? {
        fill_layer(layer, list, version)?;
    }
    Ok(())
}

/// Pairs layers with lists by name. If the weights were saved from a model whose layers had other
/// names, it pairs them in order.
fn pair<'a>(
    layers: &[&'a Layer],
    lists: &'a [(String, List)],
    version: Version,
) -> Result<Vec<(&'a Layer, &'a List)>> {
    let by_name: HashMap<&str, &List> = lists.iter().map(|(name, list)| (&**name, list)).collect();
    let needs_weights = |layer: &Layer| {
        let has_declared = |member: &Member| !member.layer.parts.weights.is_empty();
        by_name.contains_key(&*layer.name) || members(layer, version).iter().any(has_declared)
    };
    let layers = Vec::from_iter(layers.iter().copied().filter(|layer| needs_weights(layer)));
    ensure!(
        layers.len() == lists.len(),
        "the model has {} layers with weights, but the file holds weights for {}",
        layers.len(),
        lists.len()
    );

    let named = layers.iter().map(|&layer| Some((layer, *by_name.get(&*layer.name)?)));
    let in_order = || layers.iter().copied().zip(lists.iter().map(|(_, list)| list)).collect();
    Ok(named.collect::<Option<_>>().unwrap_or_else(in_order))
}

fn fill_layer(top: &Layer, list: &List, version: Version) -> Result<()> {
    let (open, declared): (Vec<_>, Vec<_>) =
        members(top, version).into_iter().partition(|it| it.layer.parts.takes_any_weights);

    // How many weights a supplied layer has is not known, so it takes those that bear its name, or
    // all of them if no other layer here has any.
    let mut names = Vec::from_iter(list.names.iter().map(String::as_str));
    let is_alone = open.len() == 1 && declared.iter().all(|it| it.layer.parts.weights.is_empty());
    for Member { layer, .. } in open {
        let is_own = |name: &mut &str| is_alone || name.split('/').any(|part| part == layer.name);
        let read = |name: &str| Ok((short_name(name, &layer.name), list.group.array(name)?));
        let weights = names.extract_if(.., is_own).map(read).collect::<Result<_>>()?;
        layer.stored.get_or_init(|| Rc::new(Stored { weights, ..Stored::default() }));
    }

    // A config repeats a layer that several inner models share, but the list has its weights once.
    // Only the count tells that from different layers of one name.
    let weight_count: usize = declared.iter().map(|it| it.layer.parts.weights.len()).sum();
    let mut firsts = HashMap::new();
    let (repeated, declared): (Vec<_>, Vec<_>) = declared.into_iter().partition(|it| {
        let first = *firsts.entry(identity(it.layer)).or_insert(it.layer);
        weight_count > names.len() && !std::ptr::eq(first, it.layer)
    });

    // Each place is a member's position and that of one of its weights. The sort is stable.
    let mut places = Vec::new();
    for (position, member) in declared.iter().enumerate() {
        places.extend((0..member.layer.parts.weights.len()).map(|weight| (position, weight)));
    }
    places.sort_by_key(|&(position, weight)| {
        let Member { layer, is_frozen } = declared[position];
        is_frozen || !layer.parts.weights[weight].is_trainable
    });
    ensure!(
        places.len() == names.len(),
        "layer '{}' ({}) has {} weights, but the file holds {} for it",
        top.name,
        top.class,
        places.len(),
        names.len()
    );

    let mut name_at: HashMap<(usize, usize), &str> = places.into_iter().zip(names).collect();
    for (position, Member { layer, .. }) in declared.into_iter().enumerate() {
        let own_names = (0..).map_while(|weight| name_at.remove(&(position, weight)));
        let arrays: Vec<Tensor> =
            own_names.map(|it| list.group.array(it)).collect::<Result<_>>()?;
        let weights = as_declared(layer, arrays)?;
        layer.stored.get_or_init(|| Rc::new(Stored { weights, ..Stored::default() }));
    }
    for Member { layer, .. } in repeated {
        layer
            .stored
            .get_or_init(|| firsts[&identity(layer)].stored.get().cloned().unwrap_or_default());
    }
    Ok(())
}

/// A layer and all that are inside it, in Keras's order.
fn members(top: &Layer, version: Version) -> Vec<Member<'_>> {
    let mut members = Vec::new();
    let mut pending = vec![(top, false)];
    while let Some((layer, is_in_frozen)) = pending.pop() {
        let is_frozen = is_in_frozen || !layer.is_trainable;
        members.push(Member { layer, is_frozen });
        // In Keras 2, a frozen model still lists first what its layers call trainable.
        let freezes_children = is_frozen && version.is_keras3();
        let children = layer.parts.children.iter().rev();
        pending.extend(children.map(|child| (&*child.layer, freezes_children)));
    }
    members
}

/// A weight's name after that of its layer: `block/dense/kernel:0` is `dense/kernel` in `block`.
fn short_name(name: &str, layer: &str) -> String {
    let name = name.strip_suffix(":0").unwrap_or(name);
    name.split_once(&format!("{layer}/")).map_or(name, |(_, rest)| rest).to_owned()
}
