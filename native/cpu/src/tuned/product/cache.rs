//! Shares packed weights between kernels, so that each constant is packed once for each layout.
//! *Packing* copies a matrix product's right operand into the order in which the inner loop reads
//! it. A `Layout` says where the tensor holds its matrices, for example transposed or not.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use tenon_core::{Fact, Result, lock, sweep};

use super::blend::pack_blended;
use super::kernels::TileKernels;
use super::layout::Layout;
use super::pack::Packed;
use crate::simd::Arithmetic;
use crate::threads::Threads;

#[derive(PartialEq, Eq, Hash)]
struct CacheKey {
    /// The address of the constant's storage. `Packed` keeps that storage alive, so no other tensor
    /// can have the address while the entry is live.
    address: usize,
    layout: Layout,
    arithmetic: Arithmetic,
}

/// The packed forms of constants. An entry lasts as long as some kernel uses it.
#[derive(Default)]
pub(in crate::tuned) struct WeightCache(Mutex<HashMap<CacheKey, Weak<Packed>>>);

impl WeightCache {
    /// Returns the weights packed from this layout, or `None` if they are not constant or are
    /// empty.
    pub fn pack(
        &self,
        weights: &Fact,
        layout: Layout,
        tiles: &TileKernels,
        threads: &Threads,
    ) -> Result<Option<Arc<Packed>>> {
        let Some(source) = weights.constant() else { return Ok(None) };
        if source.is_empty() || layout.depth() == 0 {
            return Ok(None);
        }

        let address = Arc::as_ptr(source.storage()).addr();
        let key = CacheKey { address, layout, arithmetic: tiles.arithmetic };
        let mut entries = lock(&self.0);
        if let Some(packed) = entries.get(&key).and_then(Weak::upgrade) {
            return Ok(Some(packed));
        }
        // If the map is full, this drops the entries that no kernel uses any more.
        sweep(&mut entries, |packed| packed.strong_count() > 0);

        // A layout with blends asks for linear combinations of the stored matrices, as Winograd's
        // transform of a filter does.
        let packed = Arc::new(if key.layout.blends.is_empty() {
            Packed::new(source, key.layout.clone(), tiles, threads)?
        } else {
            pack_blended(source, &key.layout, tiles, threads)?
        });
        entries.insert(key, Arc::downgrade(&packed));
        Ok(Some(packed))
    }
}
