//! The rule for each class of layer.

use crate::layer::{Description, Rule};
use crate::{layers, model, operations};

/// The rule for a layer or an op, if it is one of Keras's own and Tenon has it.
pub fn find(description: &Description) -> Option<Rule> {
    if description.is_operation {
        return operations::find(&description.class);
    }
    let mut rules = layers::rules().chain(model::RULES);
    rules.find(|(class, _)| *class == description.class).map(|&(_, rule)| rule)
}

/// The classes of the layers that Tenon runs, by family.
pub fn supported_layers() -> impl Iterator<Item = (&'static str, Vec<&'static str>)> {
    layers::FAMILIES.iter().map(|(family, tables)| {
        (*family, tables.iter().copied().flatten().map(|&(class, _)| class).collect())
    })
}
