//! The kernels of the fast WordPiece tokenizer.

use tenon_core::{Environment, Fact, Result, Shape, Tensor, Text};

use super::flatbuffer::{Table, check_support};
use super::shapes::{detokenized_shapes, text_count};
use super::wordpiece_model::{
    CAN_DETOKENIZE, IS_SUFFIX, MODEL_NAME, Model, SUFFIX_MARK, VOCABULARY,
};
use crate::inputs::unpack;
use crate::kernel::HostKernel;
use crate::tokens::batch::{Output, detokenize_batch, token_shapes, tokenize_batch};
use crate::tokens::limits::{Watch, append};

/// Cuts texts into WordPiece tokens. Inputs: a vector of texts, and the model.
pub struct WordpieceTokenize {
    /// The outputs, in order.
    pub outputs: Vec<Output>,
}

impl HostKernel for WordpieceTokenize {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(token_shapes(&self.outputs, text_count(inputs)?))
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [texts, model] = unpack(&inputs);
        let texts = texts.data::<Text>();
        let model = Model::read(model)?;
        tokenize_batch(texts, &self.outputs, environment.workers, &|positions, tokens| {
            let mut watch = Watch::default();
            for text in &texts[positions] {
                watch.step()?;
                model.tokenize(text, tokens)?;
                tokens.end_row()?;
            }
            Ok(())
        })
    }
}

/// Joins WordPiece tokens into words, and those into texts with a space between them.
///
/// Inputs: the int32 ids, their row splits, and the model. Output: a string for each row.
pub struct WordpieceDetokenize;

impl HostKernel for WordpieceDetokenize {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        detokenized_shapes(inputs)
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [ids, row_splits, model] = unpack(&inputs);
        let ids = ids.data::<i32>();
        let table = Table::root(model, MODEL_NAME)?;
        let vocabulary = table.vocabulary(VOCABULARY)?;
        let suffix_flags = table.bytes(IS_SUFFIX)?;
        let suffix_mark = table.bytes(SUFFIX_MARK)?;
        let can_detokenize = table.flag(CAN_DETOKENIZE)?;

        detokenize_batch(ids.len(), row_splits, environment.workers, &|positions, text| {
            check_support(can_detokenize)?;
            for (position, &id) in ids[positions].iter().enumerate() {
                let token = vocabulary.get(id.into())?;
                let flag = suffix_flags.get(id as usize).ok_or_else(|| table.damaged(IS_SUFFIX))?;
                match (position, *flag != 0) {
                    // With no word to continue, the token keeps its mark.
                    (0, true) => append(text, suffix_mark)?,
                    (1.., false) => append(text, b" ")?,
                    _ => {}
                }
                append(text, token)?;
            }
            Ok(())
        })
    }
}
