//! Copies along a strided walk.

use std::array;

use tenon_core::op::View;
use tenon_core::{Launch, Result, Strided, launch};

use super::Site;
use super::walk::{Cell, by_width, in_chunks, read};

/// The side of a tile. Its cache lines stay in the first cache while it is transposed.
const TILE: usize = 32;

pub(super) fn specialize(view: &View, site: Site) -> Result<Launch> {
    let routes = view.walks(site.inputs, site.outputs).into_iter().map(Route::new).collect();
    by_width!(site.dtype(), follow(routes, site))
}

enum Route {
    /// In the output's order.
    Direct(Strided),
    /// Tile by tile, since the input runs along the output's columns.
    Transposed { rows: Strided, columns: Strided },
}

impl Route {
    fn new(walk: Strided) -> Self {
        let rank = walk.sizes.len();
        let Some(axis) = walk.strides.iter().rposition(|stride| stride.abs() == 1) else {
            return Self::Direct(walk);
        };
        let columns = Strided { offset: 0, ..walk.select(axis + 1..rank) };
        if columns.count() < TILE || walk.strides[rank - 1] == 0 || walk.sizes[axis] < TILE / 4 {
            return Self::Direct(walk);
        }
        Self::Transposed { rows: walk.select(0..=axis), columns }
    }
}

fn follow<T: Cell>(routes: Vec<Route>, site: Site) -> Result<Launch> {
    let threads = site.threads;
    launch(move |_, inputs, outputs| {
        let source = T::of(inputs[0]);
        for (route, output) in routes.iter().zip(outputs).filter(|(_, output)| !output.is_empty()) {
            let target = T::of_mut(output);
            match route {
                Route::Direct(walk) if target.len() <= TILE * TILE && walk.strides == [1] => {
                    target.clone_from_slice(&source[walk.offset..][..target.len()]);
                }
                Route::Direct(walk) => in_chunks(&threads, target, 1, 1, &|start, chunk| {
                    read(walk, source, start, chunk);
                }),
                Route::Transposed { rows, columns } => {
                    let width = columns.count();
                    in_chunks(&threads, target, TILE * width, 3, &|start, chunk| {
                        for (i, band) in chunk.chunks_mut(TILE * width).enumerate() {
                            let starts = offsets(rows, start / width + i * TILE);
                            transpose_band(source, &starts, columns, band);
                        }
                    });
                }
            }
        }
        Ok(())
    })
}

/// Fills whole rows of the output, which begin at these offsets of the input.
fn transpose_band<T: Clone>(source: &[T], starts: &[usize], columns: &Strided, band: &mut [T]) {
    let width = columns.count();
    for first in (0..width).step_by(TILE) {
        let steps = offsets(columns, first);
        for (row, start) in band.chunks_exact_mut(width).zip(starts) {
            for (slot, &step) in row[first..].iter_mut().zip(&steps) {
                slot.clone_from(&source[start.wrapping_add(step)]);
            }
        }
    }
}

/// A tile's worth of a walk, which starts over at its end.
fn offsets(walk: &Strided, first: usize) -> [usize; TILE] {
    array::from_fn(|i| walk.offset_at(first + i))
}
