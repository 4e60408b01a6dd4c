//! Splitting strings by their bytes.

use tenon_core::pattern::Part::Axis;
use tenon_core::pattern::{VECTOR, match_shapes};
use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, Text, ensure, refuse};

use super::pieces::{ROW_SPLITS, piece_shapes, split_each};
use crate::elements::collect;
use crate::inputs::unpack;
use crate::kernel::HostKernel;
use crate::sparse::splits::Splits;
use crate::text::quoted;
use crate::tokens::batch::Tokens;

/// Splits a vector of strings into uint8s. It gives those, row splits, and int32 starts and ends.
pub struct SplitIntoBytes;

impl HostKernel for SplitIntoBytes {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        match_shapes(inputs, &[VECTOR], "the strings must be a vector")?;
        Ok(piece_shapes())
    }

    fn run(&self, inputs: Vec<Tensor>, _: Environment) -> Result<Vec<Tensor>> {
        let strings = inputs[0].data::<Text>();
        let rows = Splits::of_lengths(strings.iter().map(Text::len))?;
        ensure!(i32::try_from(rows.longest()).is_ok(), "a string is too long for int32 offsets");

        let shape = [rows.total()];
        let offsets = |shift: i32| {
            let positions = strings.iter().flat_map(|text| 0..text.len() as i32);
            collect(&shape, positions.map(|position| Ok(position + shift)))
        };
        let bytes = collect(&shape, strings.iter().flatten().copied().map(Ok))?;
        Ok(vec![bytes, rows.tensor(DType::I64)?, offsets(0)?, offsets(1)?])
    }
}

/// Cuts tokens out of a vector of strings, and gives them with their row splits.
///
/// It takes the strings, int32 starts and ends, and the row splits that tell their strings.
pub struct SplitAtOffsets;

impl HostKernel for SplitAtOffsets {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let complaint = "the inputs must be vectors, with as many ends as starts";
        match_shapes(inputs, &[VECTOR, &[Axis('n')], &[Axis('n')], VECTOR], complaint)?;
        Ok(vec![Shape::of_rank(1); 2])
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [strings, starts, ends, splits] = unpack(&inputs);
        let rows = Splits::within(splits, starts.len())?;
        ensure!(rows.len() >= strings.len(), "{splits} lacks a row for each of {strings}");

        let cut = |position: usize, text: &[u8], tokens: &mut Tokens| {
            for token in rows.row(position) {
                let [start, end] = [starts, ends].map(|offsets| offsets.data::<i32>()[token]);
                let bytes = start as usize..end as usize;
                if text.get(bytes.clone()).is_none() {
                    refuse!("{} has no bytes from {start} to {end}", quoted(text));
                }
                tokens.push_slice(text, bytes)?;
            }
            Ok(())
        };
        let mut outputs = split_each(strings, ROW_SPLITS, environment.workers, &cut)?;
        outputs.truncate(2);
        Ok(outputs)
    }
}
