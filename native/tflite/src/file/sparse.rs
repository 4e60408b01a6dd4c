//! Sparse constants, in the format of the Tensor Algebra Compiler (TACO).
//!
//! Some axes may be cut into blocks, which adds an axis for the position within a block. The stored
//! elements are the leaves of a tree with a *level* for each axis, in any order. A dense level has
//! every index, and a compressed one lists the indices below each of its parents, as in CSR.

use tenon_core::{Result, Strided, Tensor, ensure, error};

use super::table::{Table, check_index};
use crate::schema;

struct Level {
    size: usize,
    /// How far one step along it goes in the dense tensor.
    stride: usize,
    compressed: Option<Compressed>,
}

/// The children of parent `p` have the indices `indices[segments[p]..segments[p + 1]]`.
struct Compressed {
    segments: Vec<usize>,
    indices: Vec<usize>,
}

/// The dense tensor of these sizes that has the stored elements, and zeros elsewhere.
pub fn densify(sparsity: Table, stored: &Tensor, sizes: &[usize]) -> Result<Tensor> {
    let mut dense = Tensor::zeros(stored.dtype(), sizes)?;
    if dense.is_empty() {
        return Ok(dense);
    }
    let levels = read_levels(sparsity, sizes)?;

    let width = stored.dtype().width();
    let mut elements = stored.bytes().chunks_exact(width);
    let target = dense.bytes_mut();
    visit(&levels, 0, 0, &mut |offset| {
        let too_few = || error!(InvalidArgument, "it has more sparse indices than elements");
        target[offset * width..][..width].copy_from_slice(elements.next().ok_or_else(too_few)?);
        Ok(())
    })?;
    Ok(dense)
}

/// Calls `leaf` with the dense offset of each element below a node, which is the one at `position`
/// among those of its level.
fn visit(
    levels: &[Level],
    position: usize,
    offset: usize,
    leaf: &mut dyn FnMut(usize) -> Result<()>,
) -> Result<()> {
    let Some((level, deeper)) = levels.split_first() else { return leaf(offset) };
    let mut visit_child = |child, index| visit(deeper, child, offset + index * level.stride, leaf);
    match &level.compressed {
        None => (0..level.size).try_for_each(|it| visit_child(position * level.size + it, it)),
        Some(Compressed { segments, indices }) => (segments[position]..segments[position + 1])
            .try_for_each(|child| visit_child(child, indices[child])),
    }
}

/// The levels from the root down, checked so that [`visit`] stays within every list.
fn read_levels(sparsity: Table, sizes: &[usize]) -> Result<Vec<Level>> {
    let order = sparsity.ints("traversal_order")?;
    let blocked_axes = sparsity.ints("block_map")?;
    let metadata = sparsity.tables("dim_metadata", schema::DIMENSION_METADATA, Ok)?;
    let level_count = sizes.len() + blocked_axes.len();
    let mut sorted = order.clone();
    sorted.sort_unstable();
    ensure!(
        sorted.into_iter().eq(0..level_count as i64)
            && metadata.len() == level_count
            && blocked_axes.len() <= sizes.len(),
        "its sparse format does not describe each axis once"
    );

    // The size and the stride of each axis, and then of each axis within a block.
    let strides = Strided::contiguous(sizes).strides;
    let mut axes = Vec::from_iter(sizes.iter().zip(strides).map(|(&size, it)| (size, it as usize)));
    for axis in blocked_axes {
        let axis = check_index(axis, sizes.len(), "axis")?;
        let level = order.iter().position(|&it| it == axes.len() as i64).expect("each is there");
        let block = metadata[level].int("dense_size")? as usize;
        let (size, stride) = axes[axis];
        ensure!(size.is_multiple_of(block), "its sparse blocks do not divide axis {axis}");
        axes[axis] = (size / block, stride * block);
        axes.push((block, stride));
    }

    let mut levels = Vec::new();
    let mut parent_count = 1;
    for (axis, table) in order.into_iter().zip(metadata) {
        let (size, stride) = axes[axis as usize];
        let compressed = match table.choice("format", schema::DIMENSION_TYPE)? {
            "DENSE" => None,
            _ => Some(Compressed::read(table, parent_count, size)?),
        };
        parent_count = compressed.as_ref().map_or(parent_count * size, |it| it.indices.len());
        levels.push(Level { size, stride, compressed });
    }
    Ok(levels)
}

impl Compressed {
    fn read(table: Table, parent_count: usize, size: usize) -> Result<Self> {
        let segments = index_vector(table, "array_segments")?;
        let indices = index_vector(table, "array_indices")?;
        ensure!(
            segments.len() > parent_count
                && segments.is_sorted()
                && segments[parent_count] <= indices.len()
                && indices.len() <= parent_count * size
                && indices.iter().all(|&index| index < size),
            "its sparse indices do not fit its shape"
        );
        Ok(Self { segments, indices })
    }
}

fn index_vector(table: Table, name: &str) -> Result<Vec<usize>> {
    let vector = table.union(name, schema::SPARSE_INDEX_VECTOR)?;
    Ok(match vector.name() {
        "Uint8Vector" => vector.numbers::<u8>("values")?.into_iter().map(usize::from).collect(),
        "Uint16Vector" => vector.numbers::<u16>("values")?.into_iter().map(usize::from).collect(),
        _ => vector.numbers::<u32>("values")?.into_iter().map(|index| index as usize).collect(),
    })
}
