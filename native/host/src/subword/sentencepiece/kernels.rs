//! The kernels of SentencePiece. All have effects, since they use the model that the session keeps.

use std::sync::{Arc, Mutex};

use tenon_core::pattern::{ANY_SHAPE, SCALAR, match_shapes};
use tenon_core::{Bool, DType, Dim, Element, Environment, Fact, Result, Shape, Tensor, Text};
use tenon_core::{account, ensure, error, lock};

use super::decoder::decode;
use super::encoder::{Choice, Encoder};
use super::model::Model;
use crate::elements::{collect, room};
use crate::inputs::unpack;
use crate::kernel::HostKernel;
use crate::tokens::batch::{Output, detokenize_batch, text_shape, token_shapes, tokenize_batch};

/// SentencePiece's bounds on `nbest_size`. Sampling refuses more, and `return_nbest` gives no more.
const MAX_SAMPLED_CUTS: i32 = 512;
const MAX_RETURNED_CUTS: i32 = 1024;

const FLAGS_COMPLAINT: &str = "add_bos, add_eos and reverse must be scalars";

/// A model as a graph declares it. The first run that needs it parses it for its whole session.
pub struct Declaration {
    /// The name under which a session keeps it.
    pub name: String,
    /// A `ModelProto` message.
    pub serialized: Vec<u8>,
}

impl Declaration {
    fn model(&self, environment: Environment) -> Result<Arc<Model>> {
        let slot = environment.resources.cache::<Mutex<Option<Arc<Model>>>>(&self.name);
        let mut slot = lock(&slot);
        if let Some(model) = &*slot {
            return Ok(model.clone());
        }
        let context = || format!("cannot read the SentencePiece model '{}'", self.name);
        let model = Model::parse(&self.serialized).map_err(|error| error.context(context()))?;
        Ok(slot.insert(Arc::new(model)).clone())
    }
}

fn flags(inputs: [&Tensor; 3]) -> [bool; 3] {
    inputs.map(|flag| flag.data::<Bool>()[0].get())
}

/// Cuts texts into tokens.
///
/// Inputs: the texts; `nbest_size` (int32) and `alpha` (float32), each a scalar or a vector with an
/// element for each text; and the scalars `add_bos`, `add_eos` and `reverse`. An `nbest_size` of 0
/// or 1 asks for the best cut. Any other asks for a random one of so many, or of all if negative.
pub struct Tokenize {
    /// The model.
    pub declaration: Arc<Declaration>,
    /// The outputs, in order.
    pub outputs: Vec<Output>,
    /// Whether each of a text's `nbest_size` best cuts becomes a row, in place of a random one.
    pub returns_several: bool,
}

impl Tokenize {
    fn choice(&self, nbest_size: &Tensor, alpha: &Tensor, position: usize) -> Result<Choice> {
        let size: i32 = setting(nbest_size, position, "nbest_size")?;
        if self.returns_several {
            ensure!(size >= 1, "return_nbest needs an nbest_size of at least 1, not {size}");
            return Ok(Choice::SeveralBest(size.min(MAX_RETURNED_CUTS) as usize));
        }
        ensure!(size <= MAX_SAMPLED_CUTS, "nbest_size {size} is over {MAX_SAMPLED_CUTS}");
        Ok(match size {
            0 | 1 => Choice::Best,
            _ => Choice::Sample {
                among: size.try_into().ok(),
                alpha: setting(alpha, position, "alpha")?,
            },
        })
    }
}

/// The value of an input for the text at a position.
fn setting<T: Element + Copy>(input: &Tensor, position: usize, name: &str) -> Result<T> {
    let value = input.data().get(if input.shape().is_empty() { 0 } else { position });
    value
        .copied()
        .ok_or_else(|| error!(InvalidArgument, "{name} has no element for text {position}"))
}

impl HostKernel for Tokenize {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        let [texts, nbest_size, alpha] = unpack(inputs);
        match_shapes(&inputs[3..], &[SCALAR; 3], FLAGS_COMPLAINT)?;
        let ranks = [nbest_size, alpha].map(|input| input.shape.rank().unwrap_or(0));
        ensure!(
            ranks.iter().all(|&rank| rank <= 1),
            "nbest_size and alpha must be scalars or vectors"
        );
        ensure!(!self.returns_several || ranks[0] == 0, "return_nbest needs a scalar nbest_size");

        let rows = if self.returns_several { Dim::UNKNOWN } else { texts.shape.count() };
        Ok(token_shapes(&self.outputs, rows))
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [texts, nbest_size, alpha, add_bos, add_eos, reverse] = unpack(&inputs);
        let texts = texts.data::<Text>();
        let model = self.declaration.model(environment)?;
        let framing = model.framing(flags([add_bos, add_eos, reverse]))?;
        let gives_offsets = self.outputs.contains(&Output::Starts);

        tokenize_batch(texts, &self.outputs, environment.workers, &|positions, tokens| {
            let mut encoder = Encoder::new(&model, framing, gives_offsets);
            for position in positions {
                encoder.encode(
                    &texts[position],
                    self.choice(nbest_size, alpha, position)?,
                    tokens,
                )?;
            }
            Ok(())
        })
    }

    fn has_effects(&self) -> bool {
        true
    }
}

/// Joins rows of tokens into texts.
///
/// Inputs: the tokens, as int32 ids or as strings; their row splits; and the scalars `add_bos`,
/// `add_eos` and `reverse`. Output: a vector with a string for each row.
pub struct Detokenize(pub Arc<Declaration>);

impl HostKernel for Detokenize {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        match_shapes(inputs, &[ANY_SHAPE, ANY_SHAPE, SCALAR, SCALAR, SCALAR], FLAGS_COMPLAINT)?;
        Ok(vec![text_shape(inputs[1])])
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [tokens, row_splits, add_bos, add_eos, reverse] = unpack(&inputs);
        let model = self.0.model(environment)?;
        let framing = model.framing(flags([add_bos, add_eos, reverse]))?;
        let vocabulary = &model.vocabulary;

        detokenize_batch(tokens.len(), row_splits, environment.workers, &|positions, text| {
            let mut row = room(positions.len())?;
            for position in positions {
                let piece = match tokens.dtype() {
                    DType::String => &tokens.data::<Text>()[position],
                    _ => vocabulary.checked_text(tokens.data()[position])?,
                };
                row.push((vocabulary.id(piece), &piece[..]));
            }
            decode(&model, framing, row, text)
        })
    }

    fn has_effects(&self) -> bool {
        true
    }
}

/// What a [`Lookup`] asks of a vocabulary.
#[derive(Clone, Copy, PartialEq)]
pub enum Question {
    /// The piece of each int32 id of its input.
    Pieces,
    /// The int32 id of each string of its input. One that is no piece gets the unknown piece's.
    Ids,
    /// The number of pieces, as an int32 scalar. It takes no input.
    Size,
}

/// Looks something up in a model's vocabulary. It has one output.
pub struct Lookup {
    /// The model.
    pub declaration: Arc<Declaration>,
    /// What it looks up.
    pub question: Question,
}

impl HostKernel for Lookup {
    fn shapes(&self, inputs: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![inputs.first().map_or(Shape::SCALAR, |input| input.shape.clone())])
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let model = self.declaration.model(environment)?;
        let vocabulary = &model.vocabulary;
        let answer = match self.question {
            Question::Pieces => {
                let mut bytes = 0;
                let pieces = inputs[0].data().iter().map(|&id| {
                    let piece = vocabulary.checked_text(id)?;
                    bytes += piece.len();
                    account::admit(bytes).map(|()| piece.clone())
                });
                collect(inputs[0].shape(), pieces)?
            }
            Question::Ids => {
                let pieces = inputs[0].data::<Text>().iter();
                collect(inputs[0].shape(), pieces.map(|piece| Ok(vocabulary.id(piece) as i32)))?
            }
            Question::Size => Tensor::scalar(vocabulary.pieces.len() as i32),
        };
        Ok(vec![answer])
    }

    fn has_effects(&self) -> bool {
        true
    }
}
