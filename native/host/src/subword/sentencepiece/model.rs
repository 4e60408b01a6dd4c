//! A parsed model.

use prost::Message;
use tenon_core::account::Charge;
use tenon_core::{Result, Text, ensure, error};

use super::normalizer::Normalizer;
use super::vocabulary::Vocabulary;
use crate::sentencepiece_proto::{ModelProto, ModelType};
use crate::text::quoted;

pub struct Model {
    pub algorithm: ModelType,
    pub vocabulary: Vocabulary,
    pub normalizer: Normalizer,
    /// The rules that are applied to a decoded text.
    pub denormalizer: Option<Normalizer>,
    /// What the unknown piece is decoded to.
    pub unknown_surface: Text,
    bos_piece: Text,
    eos_piece: Text,
    _charge: Charge,
}

/// What is done to each row of tokens, after it is encoded or before it is decoded.
#[derive(Clone, Copy, Default)]
pub struct Framing {
    /// The ids to put before and after the row.
    pub bos: Option<u32>,
    pub eos: Option<u32>,
    /// Whether the row, with those two, is then reversed.
    pub is_reversed: bool,
}

impl Model {
    pub fn parse(serialized: &[u8]) -> Result<Self> {
        ensure!(!serialized.is_empty(), "it is empty");
        let model = ModelProto::decode(serialized)
            .map_err(|cause| error!(DataLoss, "it is cut short or damaged: {cause}"))?;
        let trainer = model.trainer_spec.unwrap_or_default();
        let vocabulary = Vocabulary::new(model.pieces, trainer.byte_fallback())?;

        let spec = model.normalizer_spec.unwrap_or_default();
        let normalizer = Normalizer::new(spec, trainer.treat_whitespace_as_suffix())?;
        let spec = model.denormalizer_spec.filter(|spec| !spec.precompiled_charsmap().is_empty());
        let denormalizer = spec.map(|spec| Normalizer::new(spec, false)).transpose()?;

        let mut charge = Charge::empty_on_host();
        let normalizers = denormalizer.iter().chain([&normalizer]).map(Normalizer::memory_bytes);
        charge.set(vocabulary.memory_bytes() + normalizers.sum::<usize>());

        let piece_or =
            |piece: &[u8], usual: &[u8]| if piece.is_empty() { usual } else { piece }.to_vec();
        Ok(Self {
            algorithm: trainer.model_type(),
            vocabulary,
            normalizer,
            denormalizer,
            unknown_surface: trainer.unk_surface().to_vec(),
            bos_piece: piece_or(trainer.bos_piece(), b"<s>"),
            eos_piece: piece_or(trainer.eos_piece(), b"</s>"),
            _charge: charge,
        })
    }

    /// The framing that an op's inputs `add_bos`, `add_eos` and `reverse` ask for.
    pub fn framing(&self, [adds_bos, adds_eos, is_reversed]: [bool; 3]) -> Result<Framing> {
        let id_of = |piece: &Text| {
            let id = self.vocabulary.id(piece);
            ensure!(
                id != self.vocabulary.unknown_id,
                "the model has no piece {} to add",
                quoted(piece)
            );
            Ok(id)
        };
        Ok(Framing {
            bos: adds_bos.then(|| id_of(&self.bos_piece)).transpose()?,
            eos: adds_eos.then(|| id_of(&self.eos_piece)).transpose()?,
            is_reversed,
        })
    }
}
