//! The names of a graph's nodes and of those in the functions that it calls, and the search for one.

use std::iter;

use tenon_core::{Endpoint, Error, Result, error, limit};
use tenon_formats::suggestion;

use crate::Node;
use crate::function::{Function, Library};
use crate::graph::Contents;
use crate::lower::check_expansion;
use crate::node::needed_ids;

/// How many of the nodes that a name fits are shown in an error.
const MOST_SHOWN_MATCHES: usize = 4;

/// A name of this length counts as one more node towards the limit on expansion.
const NAME_BYTES_PER_NODE: usize = 256;

/// A node inside a call. It is known by names, which stay the same if gradients inline that call.
pub struct InnerNode {
    pub name: String,
    /// The full names of the calls that it is inside, outermost first.
    pub calls: Vec<String>,
}

/// All nodes, each call followed by its own.
pub struct Listing<'a> {
    entries: Vec<Entry<'a>>,
}

struct Entry<'a> {
    name: String,
    op: &'a str,
    /// `None` for one of the graph's own nodes.
    caller: Option<Caller<'a>>,
    /// Whether it has a caller, or had one before gradients inlined that.
    is_inner: bool,
    /// The position of the outermost loop or branch that it is inside, if there is one.
    enclosure: Option<usize>,
    /// Whether the outputs that the search is limited to need it, or the call that it is inside.
    is_in_scope: bool,
}

#[derive(Clone, Copy)]
struct Caller<'a> {
    position: usize,
    /// The function that it calls.
    function: &'a Function,
    /// Whether it runs the function once, unlike a loop or a branch.
    is_plain_call: bool,
}

impl<'a> Listing<'a> {
    /// Unless `within` is empty, the scope is what those outputs need.
    pub fn new(contents: &'a Contents, within: &[Endpoint]) -> Result<Self> {
        within.iter().try_for_each(|&output| contents.check_output(output))?;
        let scope = needed_ids(&contents.nodes, &[], within, &[]);

        let mut listing = Self { entries: Vec::new() };
        let mut expansion = 0;
        for (id, node) in (0..).zip(&contents.nodes) {
            let is_in_scope = within.is_empty() || scope.contains(&id);
            let mut pending = vec![(&**node, None)];
            while let Some((node, caller)) = pending.pop() {
                let position = listing.push(node, caller, is_in_scope);
                if caller.is_some() {
                    expansion += 1 + listing.entries[position].name.len() / NAME_BYTES_PER_NODE;
                    check_expansion(expansion)?;
                }
                for caller in listing.calls_of(position, node, &contents.library) {
                    pending.extend(caller.function.nodes().rev().map(|node| (node, Some(caller))));
                }
            }
        }
        Ok(listing)
    }

    /// Adds a node, and returns its position.
    fn push(&mut self, node: &'a Node, caller: Option<Caller<'a>>, is_in_scope: bool) -> usize {
        let mut name = node.name.clone();
        let mut enclosure = None;
        if let Some(Caller { position, is_plain_call, .. }) = caller {
            let call = &self.entries[position];
            name = format!("{}/{name}", call.name);
            enclosure = call.enclosure.or((!is_plain_call).then_some(position));
        }
        let is_inner = caller.is_some() || node.is_inlined;
        self.entries.push(Entry { name, op: &node.op, caller, is_inner, enclosure, is_in_scope });
        self.entries.len() - 1
    }

    /// The calls that the node at a position makes. Those that no run could make are left out,
    /// since they recurse or are nested too deep.
    fn calls_of(&self, position: usize, node: &'a Node, library: &'a Library) -> Vec<Caller<'a>> {
        let outer = || self.callers(&self.entries[position]);
        if outer().count() >= limit::NESTING.get() {
            return Vec::new();
        }
        let is_new =
            |function: &&Function| !outer().any(|caller| std::ptr::eq(caller.function, *function));
        let is_plain_call = library.is_plain_call(node);
        let functions = library.functions_of(node).filter(is_new);
        functions.map(|function| Caller { position, function, is_plain_call }).collect()
    }

    /// The calls around a node, innermost first.
    fn callers(&self, entry: &Entry<'a>) -> impl Iterator<Item = Caller<'a>> {
        iter::successors(entry.caller, |caller| self.entries[caller.position].caller)
    }

    /// The names of the nodes in scope that a request can name.
    pub fn into_names(self) -> Vec<String> {
        let is_listed = |entry: &Entry| entry.is_in_scope && entry.enclosure.is_none();
        self.entries.into_iter().filter(is_listed).map(|entry| entry.name).collect()
    }

    /// The inner node with this full name, or else the only one in scope whose name ends with it.
    pub fn find(&self, name: &str) -> Result<InnerNode> {
        let inner = || self.entries.iter().filter(|entry| entry.is_inner);
        let mut matches = Vec::from_iter(inner().find(|entry| entry.name == name));
        if matches.is_empty() {
            let ending = format!("/{name}");
            matches.extend(inner().filter(|it| it.is_in_scope && it.name.ends_with(&ending)));
        }

        let Some(&first) = matches.first() else { return Err(self.unknown_name(name)) };
        matches.retain(|entry| entry.enclosure.is_none());
        match (&matches[..], first.enclosure) {
            ([only], _) => Ok(self.inner_node(only)),
            ([], Some(position)) => Err(enclosed(first, &self.entries[position])),
            _ => Err(ambiguous(name, &matches)),
        }
    }

    fn inner_node(&self, entry: &Entry<'a>) -> InnerNode {
        let name_of = |caller: Caller| self.entries[caller.position].name.clone();
        let mut calls = Vec::from_iter(self.callers(entry).map(name_of));
        calls.reverse();
        InnerNode { name: entry.name.clone(), calls }
    }

    fn unknown_name(&self, name: &str) -> Error {
        // The name may be meant as an ending, so it is also compared with endings of as many parts.
        let slashes = name.matches('/').count();
        let mut inner_names = Vec::new();
        let mut own_names = Vec::new();
        for entry in &self.entries {
            let full = entry.name.as_str();
            if !entry.is_inner {
                own_names.push(full);
            } else if entry.is_in_scope && entry.enclosure.is_none() {
                let before_ending = full.rmatch_indices('/').nth(slashes);
                inner_names.extend(before_ending.map(|(slash, _)| &full[slash + 1..]));
                inner_names.push(full);
            }
        }
        // Of equally near names the last is suggested.
        let hint = suggestion(name, inner_names.into_iter().chain(own_names));
        error!(NotFound, "the graph has no node named '{name}'{hint}")
    }
}

fn enclosed(entry: &Entry, enclosure: &Entry) -> Error {
    error!(
        InvalidArgument,
        "node '{}' is inside a loop or a branch, so a run gives it no one value; name an output \
         of '{}' ({}) instead",
        entry.name,
        enclosure.name,
        enclosure.op
    )
}

fn ambiguous(name: &str, matches: &[&Entry]) -> Error {
    let shown = matches.iter().take(MOST_SHOWN_MATCHES).map(|entry| format!("'{}'", entry.name));
    let shown = Vec::from_iter(shown).join(", ");
    let more = if matches.len() > MOST_SHOWN_MATCHES { " and others" } else { "" };
    error!(
        InvalidArgument,
        "the names of {} nodes end with '{name}', so give more of one: {shown}{more}",
        matches.len()
    )
}
