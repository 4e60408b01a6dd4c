//! The rule for each class of layer.

use crate::layer::{Description, Rule};
use crate::{layers, model, operations};

/// The rule for a layer or an op, if it is one of Keras's own and Tenon has it.
pub fn find(description: &Description) -> Option<Rule> {
    if description.is_operation {
        return operations::find(&description.class);
    }
    let rules = layers::rules().chain(model::RULES);
    let op_layers = operations::LAYERS.iter().chain(operations::MEMBER_LAYERS);
    rules.chain(op_layers).find(|(class, _)| *class == description.class).map(|&(_, rule)| rule)
}

/// The classes of the layers that Tenon runs, by family, and then the ops that it runs.
pub fn supported_layers() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    let families = layers::FAMILIES.iter().map(|(family, tables)| {
        (*family, tables.iter().copied().flatten().map(|&(class, _)| class).collect())
    });
    let (classes, functions) = operations::names();
    families.chain([
        ("Op layers of Keras 2", operations::LAYERS.iter().map(|&(class, _)| class).collect()),
        ("Functions in those", functions),
        ("Ops of Keras 3", classes),
    ])
}
