//! NumPy's indexing, as TensorFlow's `StridedSlice` encodes it.

use crate::{Dim, Fact, Result, Shape, Strided, ensure};

/// (x, *begin*, *end*, *strides*): position `i` of the three parameters is one item between
/// NumPy's brackets, and bit `i` of each mask says what kind of item.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct StridedSlice {
    /// The item has no begin.
    pub begin_mask: u64,
    /// The item has no end.
    pub end_mask: u64,
    /// The item is `...`.
    pub ellipsis_mask: u64,
    /// The item is `None`, a new axis.
    pub new_axis_mask: u64,
    /// The item is one index, and its axis goes.
    pub shrink_mask: u64,
}

/// One axis of the input or of the result, once the ellipsis is spelled out.
enum Item {
    NewAxis,
    Index(Dim),
    Range { start: Dim, count: Dim, step: Dim },
}

impl StridedSlice {
    pub(super) fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        let Some(items) = self.items(inputs)? else { return Ok(Shape::UNKNOWN) };
        let size = |item: &Item| match item {
            Item::NewAxis => Some(Dim::ONE),
            Item::Index(_) => None,
            Item::Range { count, .. } => Some(*count),
        };
        Ok(items.iter().filter_map(size).collect())
    }

    pub(super) fn walk(&self, inputs: &[&Fact]) -> Strided {
        let items = self.items(inputs).ok().flatten().expect("the rule checked the slice");
        let ranges = items.into_iter().filter_map(|item| match item {
            Item::NewAxis => None,
            Item::Index(index) => Some([index, Dim::ONE, Dim::ONE]),
            Item::Range { start, count, step } => Some([start, count, step]),
        });
        let mut walk = Strided::contiguous(&inputs[0].sizes());
        for (axis, range) in ranges.enumerate() {
            let [start, count, step] = range.map(|dim| dim.known().expect("the slice is concrete"));
            walk.narrow(axis, start.max(0) as usize, count as usize, step as isize);
        }
        walk
    }

    fn items(&self, inputs: &[&Fact]) -> Result<Option<Vec<Item>>> {
        let begin = inputs[1].list_parameter("begin")?;
        let end = inputs[2].list_parameter("end")?;
        let steps = inputs[3].list_parameter("strides")?;
        let (Some(dims), Some(begin), Some(end), Some(steps)) =
            (inputs[0].dims(), begin, end, steps)
        else {
            return Ok(None);
        };
        let count = begin.len();
        ensure!(
            end.len() == count && steps.len() == count,
            "begin, end and strides differ in length"
        );
        ensure!(count < 64, "a slice has at most 63 items");
        ensure!(self.ellipsis_mask.count_ones() <= 1, "a slice has at most one ellipsis");
        let is = |mask: u64, item: usize| mask >> item & 1 == 1;
        let indexed =
            (0..count).filter(|&i| !is(self.ellipsis_mask | self.new_axis_mask, i)).count();
        ensure!(indexed <= dims.len(), "{indexed} indices are too many for rank {}", dims.len());

        let whole = |&count: &Dim| Item::Range { start: 0.into(), count, step: Dim::ONE };
        let (mut items, mut axes) = (Vec::new(), dims.iter());
        for i in 0..count {
            if is(self.ellipsis_mask, i) {
                items.extend(axes.by_ref().take(dims.len() - indexed).map(whole));
            } else if is(self.new_axis_mask, i) {
                items.push(Item::NewAxis);
            } else {
                let size = *axes.next().expect("there is an axis for each index");
                ensure!(steps[i].known() != Some(0), "stride {i} is zero");
                let bound = |mask, given: Dim| (!is(mask, i)).then_some(given);
                items.push(match is(self.shrink_mask, i) {
                    true => index(size, begin[i], steps[i])?,
                    false => range(
                        size,
                        bound(self.begin_mask, begin[i]),
                        bound(self.end_mask, end[i]),
                        steps[i],
                    ),
                });
            }
        }
        items.extend(axes.map(whole));
        Ok(Some(items))
    }
}

fn index(size: Dim, index: Dim, step: Dim) -> Result<Item> {
    ensure!(step.known().is_none_or(|step| step > 0), "a single index takes no negative stride");
    let (Some(size), Some(index)) = (size.known(), index.known()) else {
        return Ok(Item::Index(Dim::UNKNOWN));
    };
    ensure!((-size..size).contains(&index), "index {index} is outside an axis of size {size}");
    Ok(Item::Index(Dim::constant(index.rem_euclid(size))))
}

fn range(size: Dim, begin: Option<Dim>, end: Option<Dim>, step: Dim) -> Item {
    let from_start = begin.is_none_or(|begin| begin.known() == Some(0));
    let (start, count) = match clamp(size, begin, end, step) {
        Some((start, count)) => (Dim::constant(start), Dim::constant(count)),
        None if step == Dim::ONE && from_start && end.is_none_or(|end| end.same(size)) => {
            (0.into(), size)
        }
        None if step.known() == Some(-1) && begin.or(end).is_none() => (Dim::UNKNOWN, size),
        None => (Dim::UNKNOWN, Dim::UNKNOWN),
    };
    Item::Range { start, count, step }
}

/// The first position and the number of positions, if all is known.
fn clamp(size: Dim, begin: Option<Dim>, end: Option<Dim>, step: Dim) -> Option<(i64, i64)> {
    let (size, step) = (size.known()?, step.known()?);
    let (low, high) = if step > 0 { (0, size) } else { (-1, size - 1) };
    let bound = |given: Option<Dim>, default: i64| match given {
        None => Some(default),
        Some(given) => given.known().map(|at| if at < 0 { at + size } else { at }.clamp(low, high)),
    };
    let (first, last) = if step > 0 { (low, high) } else { (high, low) };
    let (start, stop) = (bound(begin, first)?, bound(end, last)?);
    let distance = ((stop - start) * step.signum()).max(0) as u64;
    Some((start, distance.div_ceil(step.unsigned_abs()) as i64))
}
