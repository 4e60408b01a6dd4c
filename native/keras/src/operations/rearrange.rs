//! `keras.ops.rearrange`, whose pattern is written as in einops: `b (h w) c -> b h (w c)`.

use std::collections::HashMap;

use tenon_core::{DType, Result, ensure, error, limit};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::floor_div;

use super::operands::Operands;
use super::table::Formula::One;
use super::table::{Table, row};
use crate::formulas::{permute, reshape_to, sizes_of};
use crate::layer::Argument;

pub const TABLE: Table = &[row("Rearrange", "tensor pattern **lengths", One(rearrange))];

/// Splits the input's axes into the named ones, orders those, and merges them again.
fn rearrange<'a>(operands: &Operands<'a>) -> Result<Expr<'a>> {
    let x = operands.first()?;
    let pattern: String = operands.required("pattern")?;
    let sides = pattern.split_once("->").and_then(|(from, to)| Some((groups(from)?, groups(to)?)));
    let (from, to) = sides.ok_or_else(|| operands.unsupported("pattern"))?;
    let own_sizes = sizes_of(x)?;
    let names = from.concat();
    limit::RANK.check(names.len().max(to.len()), "its pattern has too many axes")?;
    ensure!(from.len() == own_sizes.len(), "its pattern does not fit {} axes", own_sizes.len());

    let mut sizes = HashMap::new();
    if let Some(Argument::Dict(lengths)) = operands.get("lengths") {
        for (name, length) in lengths {
            sizes.insert(name.as_str(), operands.convert(length, DType::I32)?);
        }
    }
    let product = |sizes: &HashMap<&str, Expr<'a>>, group: &[&str]| {
        group.iter().filter_map(|name| sizes.get(name)).fold(x.builder.int(1), |all, &it| all * it)
    };
    for (group, &size) in from.iter().zip(&own_sizes) {
        let unknown = Vec::from_iter(group.iter().filter(|name| !sizes.contains_key(**name)));
        ensure!(unknown.len() <= 1, "it lacks the length of the axis '{}'", unknown[0]);
        let rest = floor_div(size, product(&sizes, group));
        sizes.extend(unknown.first().map(|&&name| (name, rest)));
    }

    let position = |name: &&str| {
        let found = names.iter().position(|known| known == name).map(|position| position as i64);
        found.ok_or_else(|| error!(InvalidArgument, "its input has no axis '{name}'"))
    };
    let order = to.concat().iter().map(position).collect::<Result<Vec<_>>>()?;
    let split = reshape_to(x, &Vec::from_iter(names.iter().map(|name| sizes[name])));
    let merged = Vec::from_iter(to.iter().map(|group| product(&sizes, group)));
    Ok(reshape_to(permute(split, &order), &merged))
}

/// The names in each axis of one side of a pattern, of which there is at least one.
fn groups(side: &str) -> Option<Vec<Vec<&str>>> {
    let mut groups = Vec::new();
    let mut rest = side;
    while let Some((before, opened)) = rest.split_once('(') {
        let (inside, after) = opened.split_once(')')?;
        groups.extend(before.split_whitespace().map(|name| vec![name]));
        groups.push(inside.split_whitespace().collect());
        rest = after;
    }
    groups.extend(rest.split_whitespace().map(|name| vec![name]));
    groups.iter().any(|group| !group.is_empty()).then_some(groups)
}
