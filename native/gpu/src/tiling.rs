//! How a matrix product is cut into blocks of threads.

/// The part of a product's result that one block makes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tile {
    /// Its rows and columns.
    pub size: [usize; 2],
    /// The rows and columns that one thread holds.
    pub own: [usize; 2],
    /// How many blocks a multiprocessor has the registers for.
    pub resident: usize,
    /// The share of multiply-adds among the instructions of its inner loop.
    pub efficiency: f64,
}

impl Tile {
    /// The threads of a block.
    pub fn threads(&self) -> usize {
        self.size[0] / self.own[0] * (self.size[1] / self.own[1])
    }
}

/// So many products of `[rows, depth]` by `[depth, columns]`.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Products {
    pub count: usize,
    pub rows: usize,
    pub depth: usize,
    pub columns: usize,
}

/// A tile, and the number of parts that the depth is split into. A second kernel adds the parts.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub struct Tiling {
    pub tile: Tile,
    pub splits: usize,
}

// Estimates for a recent card. They only have to rank the choices.
const MULTIPLY_ADDS_PER_CYCLE: f64 = 128.0;
const OPERANDS_LOADED_PER_CYCLE: f64 = 16.0;
const ELEMENTS_MOVED_PER_CYCLE: f64 = 5.0;
const LAUNCH_CYCLES: f64 = 4000.0;
/// A block takes as long to start and to store its tile as to go through this much depth.
const OVERHEAD_DEPTH: usize = 32;
/// A multiprocessor with few threads waits for memory, as if it had this many more to run.
const IDLE_THREADS: f64 = 128.0;

const MOST_SPLITS: usize = 64;

impl Products {
    /// How many tiles lie down and across one product.
    pub fn tiles(&self, tile: Tile) -> [usize; 2] {
        [self.rows.div_ceil(tile.size[0]), self.columns.div_ceil(tile.size[1])]
    }

    /// The tiling that should end soonest. Panics if there are no tiles to choose from.
    pub fn tiling(&self, tiles: &[Tile], multiprocessors: usize) -> Tiling {
        let most_splits = (self.depth / OVERHEAD_DEPTH).clamp(1, MOST_SPLITS);
        let tilings = |&tile| (1..=most_splits).map(move |splits| Tiling { tile, splits });
        let timed = |tiling| (self.cycles(tiling, multiprocessors), tiling);
        let best = tiles.iter().flat_map(tilings).map(timed).min_by(|a, b| a.0.total_cmp(&b.0));
        best.expect("there is a tile").1
    }

    /// The time that the busiest multiprocessor takes.
    fn cycles(&self, Tiling { tile, splits }: Tiling, multiprocessors: usize) -> f64 {
        let [down, across] = self.tiles(tile);
        let blocks = (self.count * down * across * splits).div_ceil(multiprocessors) as f64;
        let [rows, columns] = tile.size.map(|size| size as f64);
        let step_cycles = rows * columns / (MULTIPLY_ADDS_PER_CYCLE * tile.efficiency)
            + (rows + columns) / OPERANDS_LOADED_PER_CYCLE;
        let block_cycles = step_cycles * (self.depth.div_ceil(splits) + OVERHEAD_DEPTH) as f64;
        let multiplying = (blocks + IDLE_THREADS / tile.threads() as f64) * block_cycles;
        if splits == 1 {
            return multiplying;
        }
        let moved = 2 * splits * self.count * self.rows * self.columns;
        multiplying + LAUNCH_CYCLES + (moved / multiprocessors) as f64 / ELEMENTS_MOVED_PER_CYCLE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LARGE: Tile = Tile { size: [128, 128], own: [8, 8], resident: 2, efficiency: 0.8 };
    const SMALL: Tile = Tile { size: [64, 64], own: [4, 4], resident: 3, efficiency: 0.6 };

    fn tiling(rows: usize, depth: usize, columns: usize) -> Tiling {
        Products { count: 1, rows, depth, columns }.tiling(&[LARGE, SMALL], 132)
    }

    #[test]
    fn much_work_takes_large_tiles_whole() {
        assert_eq!(tiling(100_000, 1024, 256), Tiling { tile: LARGE, splits: 1 });
    }

    #[test]
    fn few_tiles_are_split_if_they_are_deep() {
        let Tiling { tile, splits } = tiling(49, 4608, 512);
        assert_eq!(tile, SMALL);
        assert!(8 * splits > 100, "{splits} splits leave multiprocessors idle");
        assert_eq!(tiling(49, 64, 512), Tiling { tile: SMALL, splits: 1 });
    }
}
