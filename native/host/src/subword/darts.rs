//! Reads a trie in the double-array format of the library Darts-clone, in place.
//!
//! The trie is an array of 32-bit *units*, with the root first. The child of a node for a byte lies
//! at `index ^ offset ^ byte`, and is there if that unit's label is the byte. A node at which a key
//! ends has its value in the unit at `index ^ offset`.
//!
//! Every index is checked, so a damaged trie only lacks keys or has wrong ones.

use tenon_core::{Result, error};

/// A unit that holds a value has the top bit set, and so has no byte as its label.
const VALUE_FLAG: u32 = 1 << 31;
const LABEL_MASK: u32 = VALUE_FLAG | 0xFF;
const HAS_VALUE: u32 = 1 << 8;
/// If this is set, the offset counts blocks of 256 units.
const HAS_LONG_OFFSET: u32 = 1 << 9;
const OFFSET_SHIFT: u32 = 10;

/// A serialized trie from strings to 31-bit values.
#[derive(Clone, Copy)]
pub struct Darts<'a>(&'a [[u8; 4]]);

/// A node of a trie.
#[derive(Clone, Copy)]
pub struct Node {
    pub index: u32,
    unit: u32,
}

impl Node {
    #[inline]
    fn children(self) -> u32 {
        let scale = if self.unit & HAS_LONG_OFFSET == 0 { 0 } else { u8::BITS };
        self.index ^ (self.unit >> OFFSET_SHIFT << scale)
    }
}

impl<'a> Darts<'a> {
    pub fn new(units: &'a [[u8; 4]]) -> Self {
        Self(units)
    }

    #[inline]
    pub fn root(self) -> Option<Node> {
        self.node(0)
    }

    #[inline]
    pub fn node(self, index: u32) -> Option<Node> {
        Some(Node { index, unit: u32::from_le_bytes(*self.0.get(index as usize)?) })
    }

    #[inline]
    pub fn child(self, node: Node, byte: u8) -> Option<Node> {
        let label = u32::from(byte);
        self.node(node.children() ^ label).filter(|child| child.unit & LABEL_MASK == label)
    }

    /// The node that these bytes lead to from another.
    #[inline]
    pub fn descend(self, node: Node, bytes: &[u8]) -> Option<Node> {
        bytes.iter().try_fold(node, |node, &byte| self.child(node, byte))
    }

    /// The value of the key that ends at a node.
    #[inline]
    pub fn value(self, node: Node) -> Option<u32> {
        if node.unit & HAS_VALUE == 0 {
            return None;
        }
        Some(self.node(node.children())?.unit & !VALUE_FLAG)
    }

    /// The length and the value of each key that a text starts with, from the shortest.
    #[inline]
    pub fn prefixes(self, text: &'a [u8]) -> impl Iterator<Item = (usize, u32)> {
        // Only a trie with a cycle has a path of more steps than it has units.
        let bytes = text[..text.len().min(self.0.len())].iter();
        let path = bytes.scan(self.root(), move |node, &byte| {
            *node = self.child((*node)?, byte);
            *node
        });
        (1..).zip(path).filter_map(move |(length, node)| Some((length, self.value(node)?)))
    }
}

/// SentencePiece's normalisation rules: a trie of strings, and what each is replaced by.
#[derive(Clone, Copy)]
pub struct Rules<'a> {
    /// Each value is where a replacement starts.
    pub trie: Darts<'a>,
    /// Each ends in a zero byte.
    pub replacements: &'a [u8],
}

impl<'a> Rules<'a> {
    /// The length of the longest rule that a text starts with, and its replacement.
    #[inline]
    pub fn longest(self, text: &[u8]) -> Result<Option<(usize, &'a [u8])>> {
        let Some((length, start)) = self.trie.prefixes(text).last() else { return Ok(None) };
        let rest = self.replacements.get(start as usize..).unwrap_or_default();
        match memchr::memchr(0, rest) {
            Some(end) => Ok(Some((length, &rest[..end]))),
            None => Err(error!(
                DataLoss,
                "the SentencePiece model is damaged: a normalisation rule has no replacement"
            )),
        }
    }
}
