//! A double-array trie from pieces to their ids, which is built when a model is parsed.
//!
//! The child of a node for a byte lies at `base ^ byte`, and is there if that slot's parent is the
//! node. So all children of a node lie in one *block* of 256 slots.

use std::ops::Range;

use tenon_core::{Result, ensure};

use crate::text::quoted;
use crate::tokens::limits::reserve;

const BLOCK_SLOTS: usize = 256;
/// Only the newest blocks are searched for room, which keeps the time to build linear.
const OPEN_BLOCKS: usize = 8;
/// The parent of the root and of a free slot, and the id of a node at which no piece ends.
const NONE: u32 = u32::MAX;

/// The node of the empty string.
pub const ROOT: u32 = 0;

#[derive(Clone, Copy)]
struct Slot {
    base: u32,
    parent: u32,
    id: u32,
}

pub struct Trie {
    slots: Vec<Slot>,
}

impl Trie {
    /// A trie of these pieces, which must differ and not be empty.
    pub fn new(mut pieces: Vec<(&[u8], u32)>) -> Result<Self> {
        pieces.sort_unstable();
        for pair in pieces.windows(2) {
            ensure!(pair[0].0 != pair[1].0, "it has the piece {} twice", quoted(pair[0].0));
        }

        let mut builder = Builder::default();
        builder.add_block()?;
        builder.free[0].retain(|&slot| slot != 0);
        // Each node that has no children yet, with its depth and the pieces that pass through it.
        let mut pending = vec![(ROOT, 0, 0..pieces.len())];
        let mut branches = Vec::new();
        while let Some((node, depth, Range { mut start, end })) = pending.pop() {
            if start < end && pieces[start].0.len() == depth {
                builder.slots[node as usize].id = pieces[start].1;
                start += 1;
            }
            branches.clear();
            for group in pieces[start..end].chunk_by(|a, b| a.0[depth] == b.0[depth]) {
                branches.push((group[0].0[depth], start..start + group.len()));
                start += group.len();
            }
            if !branches.is_empty() {
                let base = builder.place_children(node, &branches)?;
                let children = branches.drain(..);
                pending.extend(
                    children.map(|(byte, below)| (base ^ u32::from(byte), depth + 1, below)),
                );
            }
        }
        builder.slots.shrink_to_fit();
        Ok(Self { slots: builder.slots })
    }

    pub fn memory_bytes(&self) -> usize {
        size_of_val(&self.slots[..])
    }

    #[inline]
    fn child(&self, node: u32, byte: u8) -> Option<u32> {
        let child = self.slots[node as usize].base ^ u32::from(byte);
        (self.slots[child as usize].parent == node).then_some(child)
    }

    /// The node that these bytes lead to from another.
    #[inline]
    pub fn descend(&self, node: u32, bytes: &[u8]) -> Option<u32> {
        bytes.iter().try_fold(node, |node, &byte| self.child(node, byte))
    }

    /// The id of the piece that ends at a node.
    #[inline]
    pub fn id(&self, node: u32) -> Option<u32> {
        Some(self.slots[node as usize].id).filter(|&id| id != NONE)
    }

    pub fn find(&self, piece: &[u8]) -> Option<u32> {
        self.id(self.descend(ROOT, piece)?)
    }

    /// The length and the id of each piece that a text starts with, from the shortest.
    #[inline]
    pub fn prefixes(&self, text: &[u8]) -> impl Iterator<Item = (usize, u32)> {
        let path = text.iter().scan(ROOT, |node, &byte| {
            *node = self.child(*node, byte)?;
            Some(*node)
        });
        (1..).zip(path).filter_map(|(length, node)| Some((length, self.id(node)?)))
    }
}

#[derive(Default)]
struct Builder {
    slots: Vec<Slot>,
    /// The free slots of each block, by their positions in it.
    free: Vec<Vec<u8>>,
}

impl Builder {
    fn add_block(&mut self) -> Result<()> {
        let count = self.slots.len() + BLOCK_SLOTS;
        ensure!(count < NONE as usize, "its pieces are too many or too long");
        reserve(&mut self.slots, BLOCK_SLOTS)?;
        self.slots.resize(count, Slot { base: 0, parent: NONE, id: NONE });
        self.free.push(Vec::from_iter(0..=u8::MAX));
        Ok(())
    }

    /// Takes a slot for each of a node's children, and returns the node's base.
    fn place_children(&mut self, node: u32, branches: &[(u8, Range<usize>)]) -> Result<u32> {
        let base = match self.find_base(branches) {
            Some(base) => base,
            None => {
                self.add_block()?;
                self.slots.len() - BLOCK_SLOTS
            }
        };
        self.slots[node as usize].base = base as u32;
        let free = &mut self.free[base / BLOCK_SLOTS];
        for &(byte, _) in branches {
            self.slots[base ^ usize::from(byte)].parent = node;
            let position = memchr::memchr(base as u8 ^ byte, free);
            free.swap_remove(position.expect("the slot was free"));
        }
        Ok(base as u32)
    }

    /// A base in an open block at which the slots of all these bytes are free.
    fn find_base(&self, branches: &[(u8, Range<usize>)]) -> Option<usize> {
        let is_free = |slot: usize| slot != ROOT as usize && self.slots[slot].parent == NONE;
        let fits =
            |base: &usize| branches.iter().all(|&(byte, _)| is_free(base ^ usize::from(byte)));
        let first_byte = branches[0].0;
        (self.free.len().saturating_sub(OPEN_BLOCKS)..self.free.len()).find_map(|block| {
            let base_for = |slot: &u8| block * BLOCK_SLOTS + usize::from(slot ^ first_byte);
            self.free[block].iter().map(base_for).find(fits)
        })
    }
}
