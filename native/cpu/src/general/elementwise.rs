//! What carries an element-wise function over tensors: broadcasting, and the threads.
//!
//! A function is compiled as one loop over slices of equal length. An input that broadcasts is
//! spelled out for it, a block at a time.

use std::array;

use tenon_core::{Element, Launch, Result, Strided, launch};

use super::Site;
use super::walk::{Cell, by_width, in_chunks, read};

const BLOCK: usize = 256;

/// A function of each element.
pub(crate) type Map<T, U = T> = Box<dyn Fn(&[T], &mut [U]) + Send + Sync>;

/// A function of each pair of elements.
pub(crate) type Zip<T, U = T> = Box<dyn Fn(&[T], &[T], &mut [U]) + Send + Sync>;

pub(super) fn map<T: Copy, U>(f: impl Fn(T) -> U + Send + Sync + 'static) -> Map<T, U> {
    Box::new(move |x, output| output.iter_mut().zip(x).for_each(|(slot, &x)| *slot = f(x)))
}

pub(super) fn zip<T: Clone, U>(f: impl Fn(T, T) -> U + Send + Sync + 'static) -> Zip<T, U> {
    Box::new(move |x, y, output| {
        for ((slot, x), y) in output.iter_mut().zip(x).zip(y) {
            *slot = f(x.clone(), y.clone());
        }
    })
}

/// Applies a function that takes about so many `steps` for each element.
pub(super) fn launch_map<T: Element, U: Element>(
    function: Map<T, U>,
    steps: usize,
    Site { threads, .. }: Site,
) -> Result<Launch> {
    launch(move |_, inputs, outputs| {
        let x = inputs[0].data();
        in_chunks(&threads, outputs[0].data_mut(), 1, steps, &|start, chunk| {
            function(&x[start..][..chunk.len()], chunk);
        });
        Ok(())
    })
}

pub(super) fn launch_zip<T: Element, U: Element>(
    function: Zip<T, U>,
    site: Site,
) -> Result<Launch> {
    let ([x_walk, y_walk], threads) = (walks(&site), site.threads);
    launch(move |_, inputs, outputs| {
        in_chunks(&threads, outputs[0].data_mut(), BLOCK, 2, &|start, chunk| {
            let mut x = Operand::new(&x_walk, inputs[0].data());
            let mut y = Operand::new(&y_walk, inputs[1].data());
            for (block, at) in chunk.chunks_mut(BLOCK).zip((start..).step_by(BLOCK)) {
                function(x.block(at, block.len()), y.block(at, block.len()), block);
            }
        });
        Ok(())
    })
}

pub(super) fn select(site: Site) -> Result<Launch> {
    by_width!(site.outputs[0].dtype, select_cells(site))
}

fn select_cells<T: Cell>(site: Site) -> Result<Launch> {
    let ([condition_walk, x_walk, y_walk], threads) = (walks(&site), site.threads);
    launch(move |_, inputs, outputs| {
        in_chunks(&threads, T::of_mut(&mut outputs[0]), BLOCK, 2, &|start, chunk| {
            let mut conditions = Operand::new(&condition_walk, inputs[0].bytes());
            let mut x = Operand::new(&x_walk, T::of(inputs[1]));
            let mut y = Operand::new(&y_walk, T::of(inputs[2]));
            for (block, at) in chunk.chunks_mut(BLOCK).zip((start..).step_by(BLOCK)) {
                let len = block.len();
                let pairs = x.block(at, len).iter().zip(y.block(at, len));
                let choices = conditions.block(at, len).iter().zip(pairs);
                for (slot, (&condition, (x, y))) in block.iter_mut().zip(choices) {
                    // Loading both sides lets the choice be a blend of vectors.
                    let (x, y) = (x.clone(), y.clone());
                    *slot = if condition != 0 { x } else { y };
                }
            }
        });
        Ok(())
    })
}

/// How each input is read to fill the output's shape.
fn walks<const N: usize>(site: &Site) -> [Strided; N] {
    let shape = site.outputs[0].sizes();
    array::from_fn(|input| Strided::broadcast(&site.inputs[input].sizes(), &shape).coalesced())
}

/// An input, seen in the output's shape.
struct Operand<'a, T> {
    walk: &'a Strided,
    elements: &'a [T],
    buffer: Option<[T; BLOCK]>,
}

impl<'a, T: Clone + Default> Operand<'a, T> {
    #[inline]
    fn new(walk: &'a Strided, elements: &'a [T]) -> Self {
        Self { walk, elements, buffer: None }
    }

    #[inline(never)]
    fn block(&mut self, start: usize, len: usize) -> &[T] {
        match *self.walk.strides {
            [1] => &self.elements[start..][..len],
            [0] => {
                let repeated = || array::from_fn(|_| self.elements[0].clone());
                &self.buffer.get_or_insert_with(repeated)[..len]
            }
            _ => {
                let buffer = self.buffer.get_or_insert_with(|| array::from_fn(|_| T::default()));
                read(self.walk, self.elements, start, &mut buffer[..len]);
                &buffer[..len]
            }
        }
    }
}
