//! The names of a graph's nodes and of those in the functions that it calls, and the search for one.

use std::collections::BTreeSet;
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

/// The ids of the graph's nodes that a search is limited to, if it is limited.
pub struct Scope(Option<BTreeSet<u32>>);

impl Scope {
    /// What these outputs need. With none, it is the whole graph.
    pub fn new(contents: &Contents, within: &[Endpoint]) -> Result<Self> {
        within.iter().try_for_each(|&output| contents.check_output(output))?;
        Ok(Self((!within.is_empty()).then(|| needed_ids(&contents.nodes, &[], within, &[]))))
    }

    pub fn contains(&self, id: u32) -> bool {
        self.0.as_ref().is_none_or(|ids| ids.contains(&id))
    }
}

/// All nodes, each call followed by its own.
pub struct Listing<'a> {
    entries: Vec<Entry<'a>>,
    is_whole_graph: bool,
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

impl Entry<'_> {
    /// Whether an ending of its name says enough to stand for it. TensorFlow names the constant in
    /// `2 * a` after the op's parameter, as `mul/x`. Whoever writes just `x` hardly means that.
    fn answers_to(&self, ending: &str) -> bool {
        self.op != "Const" || ending.contains('/')
    }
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
        let scope = Scope::new(contents, within)?;
        let mut listing = Self { entries: Vec::new(), is_whole_graph: within.is_empty() };
        let mut expansion = 0;
        for (id, node) in (0..).zip(&contents.nodes) {
            let is_in_scope = scope.contains(id);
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

    /// The inner node in scope with this full name, or else the only one whose name ends with it.
    pub fn find(&self, name: &str) -> Result<InnerNode> {
        let inner = || self.entries.iter().filter(|entry| entry.is_inner);
        let exact = inner().find(|entry| entry.name == name);
        let mut matches = Vec::from_iter(exact.filter(|entry| entry.is_in_scope));
        if matches.is_empty() {
            let ending = format!("/{name}");
            matches.extend(inner().filter(|it| it.is_in_scope && it.name.ends_with(&ending)));
        }

        let Some(&first) = matches.first() else {
            return Err(if exact.is_some() { out_of_scope(name) } else { self.unknown_name(name) });
        };
        matches.retain(|entry| entry.enclosure.is_none());
        match (&matches[..], first.enclosure) {
            ([only], _) if only.answers_to(name) => Ok(self.inner_node(only)),
            ([only], _) => Err(only_a_constant(name, only)),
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
        for entry in self.entries.iter().filter(|entry| entry.is_in_scope) {
            let full = entry.name.as_str();
            if !entry.is_inner {
                own_names.push(full);
            } else if entry.enclosure.is_none() {
                let before_ending = full.rmatch_indices('/').nth(slashes);
                let ending = before_ending.map(|(slash, _)| &full[slash + 1..]);
                inner_names.extend(ending.filter(|ending| entry.answers_to(ending)));
                inner_names.push(full);
            }
        }
        // Of equally near names the last is suggested.
        let hint = suggestion(name, inner_names.into_iter().chain(own_names));
        let owner = if self.is_whole_graph { "the graph" } else { "it" };
        error!(NotFound, "{owner} has no node named '{name}'{hint}")
    }
}

/// The error for a node that the scope lacks. Whoever has set the scope says whose it is.
pub fn out_of_scope(name: &str) -> Error {
    error!(NotFound, "node '{name}' belongs to another part of the graph")
}

fn only_a_constant(name: &str, constant: &Entry) -> Error {
    error!(
        NotFound,
        "no node is named '{name}'; if you mean the constant '{}', give at least its last two parts",
        constant.name
    )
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
