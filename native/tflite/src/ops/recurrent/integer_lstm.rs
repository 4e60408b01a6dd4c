//! Where LiteRT's integer LSTM rounds. It holds the gates and the cell state c in 16 bits, and the
//! output h in 8. All values here are the real numbers that those integers stand for.

use tenon_core::{DType, Result, Tensor, ensure, error};
use tenon_tensorflow::expr::Expr;

use super::fixed_point;
use crate::graph::Context;
use crate::graph::quantize::Grid;

/// The integer bits of a gate before its activation.
const GATE_BITS: i32 = 3;
/// The most integer bits that c can have.
const MAX_CELL_BITS: i32 = 6;
/// The scale of an int16 with no integer bits, such as an activation's result.
pub const UNIT_SCALE: f32 = 1.0 / 32768.0;

pub struct IntegerKernel<'a> {
    pub cell: Grid,
    /// h before any projection, and after it.
    pub hidden: Grid,
    pub output: Grid,
    pub sigmoid: Function<'a>,
    pub tanh: Function<'a>,
    /// The tanh of c. LiteRT has none for a c whose range is under ±1.
    pub cell_tanh: Option<Function<'a>>,
}

/// A function of an int16, as a table of all its results.
pub struct Function<'a> {
    argument: Grid,
    results: Expr<'a>,
}

impl<'a> IntegerKernel<'a> {
    /// The states h and c are the inputs from position `states` on.
    pub fn new(cx: &Context<'a>, states: usize) -> Result<Self> {
        // The intermediates are the four gates and then h.
        let &[_, _, _, _, hidden] = &cx.operator.intermediates[..] else {
            return Err(error!(Unimplemented, "an integer LSTM must have gates of 16 bits"));
        };
        let output = Grid::required(cx.input(states)?)?;
        let cell = Grid::required(cx.input(states + 1)?)?;
        let cell_bits = (cell.quantization.scales[0] / UNIT_SCALE).log2().round() as i32;
        ensure!(cell_bits <= MAX_CELL_BITS, "its cell state's scale is too large");
        let cell_tanh = (cell_bits >= 0).then(|| Function::new(cx, fixed_point::tanh, cell_bits));
        Ok(Self {
            cell,
            hidden: intermediate_grid(cx, hidden, DType::I8)?,
            output,
            sigmoid: Function::new(cx, fixed_point::sigmoid, GATE_BITS)?,
            tanh: Function::new(cx, fixed_point::tanh, GATE_BITS)?,
            cell_tanh: cell_tanh.transpose()?,
        })
    }

    /// How a gate's products are held. A gate that is then normalised has a scale of its own.
    pub fn gate_grid(cx: &Context, gate: usize, is_normalized: bool) -> Result<Grid> {
        if is_normalized {
            intermediate_grid(cx, cx.operator.intermediates[gate], DType::I16)
        } else {
            Ok(int16_grid(GATE_BITS))
        }
    }
}

impl<'a> Function<'a> {
    fn new(cx: &Context<'a>, function: fn(i32, i32) -> i32, integer_bits: i32) -> Result<Self> {
        let arguments = i16::MIN..=i16::MAX;
        cx.translator.storage.reserve(arguments.len() * size_of::<f32>())?;
        let result = |x: i16| function(x.into(), integer_bits) as f32 * UNIT_SCALE;
        let results = Vec::from_iter(arguments.map(result));
        let results = cx.builder.constant(Tensor::new(&[results.len()], &results)?);
        Ok(Self { argument: int16_grid(integer_bits), results })
    }

    pub fn apply(&self, x: Expr<'a>) -> Expr<'a> {
        self.results.gather((self.argument.level(x) - f64::from(i16::MIN)).cast(DType::I32))
    }
}

fn int16_grid(integer_bits: i32) -> Grid {
    Grid::symmetric(vec![UNIT_SCALE * 2f32.powi(integer_bits)], DType::I16)
}

/// Only the scale and the zero point of an intermediate count, and not its type.
fn intermediate_grid(cx: &Context, index: usize, dtype: DType) -> Result<Grid> {
    let quantization = Grid::required(cx.tensor(index))?.quantization;
    Ok(Grid { quantization, ..Grid::symmetric(Vec::new(), dtype) })
}
