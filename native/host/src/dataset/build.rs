//! The kernels that make datasets, and the one that counts their elements.

use tenon_core::{Bool, DType, Environment, Fact, Result, Shape, Tensor, Text};
use tenon_core::{ensure, error, refuse};

use super::recipe::{Dataset, ENDLESS, Recipe};
use super::shuffle::{Seeds, Shuffle};
use crate::components::Components;
use crate::elements::common_row_count;
use crate::inputs::unpack;
use crate::integers::int;
use crate::kernel::HostKernel;

/// TensorFlow's cardinality of a dataset that never ends.
const INFINITE_CARDINALITY: i64 = -1;
/// TensorFlow's cardinality of a dataset of unknown length. As the size of a shuffle's buffer, it
/// asks for room for all elements.
const UNKNOWN_CARDINALITY: i64 = -2;

/// Makes a dataset. Counts and sizes are integer scalars.
pub enum BuildDataset {
    /// Takes tensors, which are the only element.
    Tensors,
    /// Takes tensors, whose slices along the first axis are the elements.
    Slices,
    /// Takes a start, a stop and a step. The numbers get this type.
    Range(DType),
    /// Takes a dataset, and how many elements to leave out. A negative count means all.
    Skip,
    /// Takes a dataset, and how many elements to keep. A negative count means all.
    Take,
    /// Takes a dataset, and how often to go through it. A negative count means without end.
    Repeat,
    /// Takes a dataset, the size of a batch, and whether to drop a last batch that is smaller.
    Batch,
    /// Takes datasets, which together must have these components. It ends with the shortest.
    Zip(Components),
    /// Takes two datasets with the same types.
    Concatenate,
    /// Takes a dataset, the size of the buffer, and what [`NewSeeds`](super::NewSeeds) gives.
    Shuffle,
    /// Takes a dataset and a file name, which must be empty.
    Cache,
}

impl HostKernel for BuildDataset {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![Shape::SCALAR])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let dataset = match self {
            Self::Tensors => tensors(inputs),
            Self::Slices => slices(inputs)?,
            Self::Range(dtype) => range(*dtype, unpack(&inputs))?,
            Self::Skip => skip(unpack(&inputs))?,
            Self::Take => take(unpack(&inputs))?,
            Self::Repeat => repeat(unpack(&inputs))?,
            Self::Batch => batch(unpack(&inputs))?,
            Self::Zip(components) => zip(components, &inputs)?,
            Self::Concatenate => concatenate(unpack(&inputs))?,
            Self::Shuffle => shuffle(unpack(&inputs))?,
            Self::Cache => cache(unpack(&inputs))?,
        };
        Ok(vec![Tensor::from_object(dataset)])
    }
}

/// Takes a dataset, and gives the number of its elements as an int64, or -1 if it never ends.
pub struct Cardinality;

impl HostKernel for Cardinality {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![Shape::SCALAR])
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let len = Dataset::of(&inputs[0])?.len;
        Ok(vec![Tensor::scalar(i64::try_from(len).unwrap_or(INFINITE_CARDINALITY))])
    }
}

fn tensors(components: Vec<Tensor>) -> Dataset {
    let dtypes = components.iter().map(Tensor::dtype).collect();
    Dataset::source(Recipe::Tensors(components), 1, dtypes)
}

fn slices(components: Vec<Tensor>) -> Result<Dataset> {
    let len = common_row_count(&components)?;
    let dtypes = components.iter().map(Tensor::dtype).collect();
    Ok(Dataset::source(Recipe::Slices(components), len as u64, dtypes))
}

fn range(dtype: DType, [start, stop, step]: &[Tensor; 3]) -> Result<Dataset> {
    let start = int(start, "the start")?;
    let stop = int(stop, "the stop")?;
    let step = int(step, "the step")?;
    ensure!(step != 0, "the step must not be 0");
    let leads_to_stop = (stop > start) == (step > 0);
    let len = if leads_to_stop { stop.abs_diff(start).div_ceil(step.unsigned_abs()) } else { 0 };
    Ok(Dataset::source(Recipe::Range { start, step }, len, vec![dtype]))
}

/// A count of which a negative one has no bound.
fn count_or_endless(count: &Tensor) -> Result<u64> {
    Ok(u64::try_from(int(count, "the count")?).unwrap_or(ENDLESS))
}

fn skip([input, count]: &[Tensor; 2]) -> Result<Dataset> {
    let count = count_or_endless(count)?;
    let len = match Dataset::of(input)?.len {
        ENDLESS if count != ENDLESS => ENDLESS,
        len => len.saturating_sub(count),
    };
    derived_from(input, Recipe::From(count), len)
}

fn take([input, count]: &[Tensor; 2]) -> Result<Dataset> {
    let len = Dataset::of(input)?.len.min(count_or_endless(count)?);
    derived_from(input, Recipe::From(0), len)
}

fn repeat([input, count]: &[Tensor; 2]) -> Result<Dataset> {
    let len = Dataset::of(input)?.len.saturating_mul(count_or_endless(count)?);
    derived_from(input, Recipe::Repeat, len)
}

fn batch([input, size, drops_remainder]: &[Tensor; 3]) -> Result<Dataset> {
    let size = int(size, "the batch size")?;
    ensure!(size > 0, "the batch size must be positive, not {size}");
    let size = size.cast_unsigned();
    let is_scalar = drops_remainder.shape().is_empty();
    ensure!(is_scalar, "drop_remainder must be a scalar, not {drops_remainder}");

    let len = match Dataset::of(input)?.len {
        ENDLESS => ENDLESS,
        len if drops_remainder.data::<Bool>()[0].get() => len / size,
        len => len.div_ceil(size),
    };
    derived_from(input, Recipe::Batch(size), len)
}

fn zip(components: &Components, inputs: &[Tensor]) -> Result<Dataset> {
    let mut len = ENDLESS;
    let mut dtypes = Vec::new();
    for input in inputs {
        let input = Dataset::of(input)?;
        len = len.min(input.len);
        dtypes.extend(&input.dtypes);
        let declared = components.dtypes.len();
        ensure!(dtypes.len() <= declared, "the datasets have more than {declared} components");
    }
    components.check_types(&dtypes, "an element of the datasets")?;
    Ok(Dataset { dtypes, ..Dataset::derived(Recipe::Zip, len, inputs)? })
}

fn concatenate(inputs: &[Tensor; 2]) -> Result<Dataset> {
    let first = Dataset::of(&inputs[0])?;
    let second = Dataset::of(&inputs[1])?;
    ensure!(first.dtypes == second.dtypes, "the two datasets' elements must have the same types");
    Dataset::derived(Recipe::Concatenate, first.len.saturating_add(second.len), inputs)
}

fn shuffle([input, buffer_size, seeds]: &[Tensor; 3]) -> Result<Dataset> {
    let len = Dataset::of(input)?.len;
    let window = match int(buffer_size, "the buffer size")? {
        UNKNOWN_CARDINALITY if len != ENDLESS => ENDLESS,
        size if size > 0 => size.cast_unsigned(),
        size => refuse!("the buffer size must be positive, not {size}"),
    };
    let seeds = Seeds::of(seeds)?;
    let mut dataset = derived_from(input, Recipe::Shuffle(Shuffle::new(seeds, window)), len)?;
    dataset.iterations.get_or_insert_with(|| seeds.iterations.clone());
    Ok(dataset)
}

fn cache([input, file_name]: &[Tensor; 2]) -> Result<Dataset> {
    ensure!(file_name.shape().is_empty(), "the file name must be one string, not {file_name}");
    if !file_name.data::<Text>()[0].is_empty() {
        return Err(error!(Unimplemented, "a cache must be in memory: give it an empty file name"));
    }
    derived_from(input, Recipe::Cache, Dataset::of(input)?.len)
}

fn derived_from(input: &Tensor, recipe: Recipe, len: u64) -> Result<Dataset> {
    Dataset::derived(recipe, len, std::slice::from_ref(input))
}
