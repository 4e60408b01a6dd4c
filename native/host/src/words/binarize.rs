//! The bits of a token's characters, as features for a network.

use tenon_core::pattern::Part::{Axis, Size};
use tenon_core::pattern::match_shapes;
use tenon_core::{Fact, Result, Shape, Tensor, Text, element_count};

use crate::kernel::FillKernel;
use crate::unicode::characters;

/// Gives a row of float32 zeros and ones for each string of a vector: the bits of its first code
/// points, lowest first. A short string is padded with zeros.
pub struct Binarize {
    /// How many characters a row has room for.
    pub character_count: usize,
    /// How many bits of each are kept.
    pub bit_count: usize,
    /// The code point of a malformed sequence.
    pub replacement: i32,
}

impl FillKernel for Binarize {
    fn shape(&self, inputs: &[&Fact]) -> Result<Shape> {
        let sizes = match_shapes(inputs, &[&[Axis('n')]], "the strings must be a vector")?;
        let width = element_count(&[self.character_count, self.bit_count])?;
        Ok(sizes.shape(&[Axis('n'), Size(width)]))
    }

    fn fill(&self, inputs: &[Tensor], output: &mut Tensor) -> Result<()> {
        let rows = output.data_mut::<f32>().chunks_exact_mut(self.character_count * self.bit_count);
        for (row, text) in rows.zip(inputs[0].data::<Text>()) {
            for (bits, (character, _)) in row.chunks_exact_mut(self.bit_count).zip(characters(text))
            {
                let mut code = character.map_or(self.replacement, |valid| valid as i32);
                for bit in bits {
                    *bit = (code & 1) as f32;
                    code >>= 1;
                }
            }
        }
        Ok(())
    }
}
