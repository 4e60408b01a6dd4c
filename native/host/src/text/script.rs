//! The scripts of code points.

use tenon_core::{Fact, Result, Shape, Tensor};

use crate::kernel::FillKernel;
use crate::unicode::ScriptFinder;

/// Gives ICU's code for the script of each int32 code point, and -1 for any other number.
pub struct UnicodeScript;

impl FillKernel for UnicodeScript {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        Ok(inputs[0].shape.clone())
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let mut finder = ScriptFinder::default();
        for (script, &code) in output.data_mut().iter_mut().zip(inputs[0].data()) {
            *script = finder.script(code);
        }
        Ok(())
    }
}
