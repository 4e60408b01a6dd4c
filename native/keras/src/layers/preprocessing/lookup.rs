//! The layers that find each token's index in a vocabulary.
//!
//! The indices start with one for the mask token, if there is one and the output is of indices.
//! Then come those for *out-of-vocabulary* (OOV) tokens, and then the vocabulary's own.

use tenon_core::{DType, Result, Tensor, ensure, error};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::{equal, floor_mod, greater_equal, not_equal, select};

use super::categories::Salt;
use super::encoding::Mode;
use super::vocabulary::{Source, Token, Vocabulary};
use crate::config::Size;
use crate::formulas::{pad, reduce};
use crate::layer::{Call, Forward, Rules, Setup};

pub const RULES: Rules = &[
    ("IntegerLookup", |setup| lookup_layer(setup, DType::I64)),
    ("StringLookup", |setup| lookup_layer(setup, DType::String)),
];

const UNKNOWN_TEXT: &[u8] = b"[UNK]";
/// What a table gives for a token that it lacks, and the index of a token that counts for nothing.
const NO_INDEX: f64 = -1.0;
/// A bound on `num_oov_indices`, each of which takes memory while the model loads.
const MAX_OOV_INDICES: i64 = 1 << 22;

/// A lookup, as its config describes it.
pub struct Lookup {
    pub mode: Mode,
    source: Source,
    mask_token: Option<Token>,
    oov_token: Token,
    oov_count: i64,
    /// How an unknown token picks its OOV index. Without a hash, an integer's remainder does.
    oov_hash: Option<Salt>,
    /// The length of the output's vectors, if that is not the size of the vocabulary.
    padded_depth: Option<i64>,
}

impl Lookup {
    /// Reads the arguments that `TextVectorization` has too. The others are as in that layer.
    pub fn read(setup: &Setup, dtype: DType) -> Result<Self> {
        // The encoding only says how Python shows the tokens.
        setup.ignore(&["encoding"]);
        let max_tokens = setup.optional("max_tokens")?.map(|Size(size)| size);
        let is_padded = setup.flag("pad_to_max_tokens")?;
        Ok(Self {
            mode: Mode::read(setup)?,
            source: Source::read(setup, dtype)?,
            mask_token: Some(Token::Text(Vec::new())),
            oov_token: Token::Text(UNKNOWN_TEXT.to_vec()),
            oov_count: 1,
            oov_hash: Some(Salt::NONE),
            padded_depth: max_tokens.filter(|_| is_padded),
        })
    }

    pub fn vocabulary(&self, call: &Call) -> Result<Vocabulary> {
        let mask = self.mask_token.iter().take(self.first_oov_index() as usize);
        let oov = std::iter::repeat_n(&self.oov_token, self.oov_count as usize);
        self.source.load(call.stored(), &Vec::from_iter(mask.chain(oov)))
    }

    /// The length of the output's vectors.
    pub fn depth(&self, vocabulary: &Vocabulary) -> i64 {
        self.padded_depth.unwrap_or(self.first_token_index() + vocabulary.tokens.len() as i64)
    }

    /// The int64 index of each token.
    pub fn indices<'a>(
        &self,
        call: &Call<'a>,
        vocabulary: &Vocabulary,
        tokens: Expr<'a>,
    ) -> Result<Expr<'a>> {
        let builder = call.builder();
        let tokens = tokens.cast(self.source.dtype);
        let (keys, values) = self.entries(vocabulary)?;
        let table = builder.table(&call.path_of("table"), keys, values);
        let first_oov = self.first_oov_index() as f64;
        let default = if self.oov_count == 1 { first_oov } else { NO_INDEX };
        let default = builder.scalar(DType::I64, default);
        let mut indices = builder.op("LookupTableFindV2", &[table, tokens, default], &[]);

        if self.oov_count > 1 {
            let bucket = match self.oov_hash {
                Some(salt) => salt.hash(tokens, self.oov_count),
                None => floor_mod(tokens, self.oov_count as f64),
            };
            indices = select(greater_equal(indices, 0.0), indices, bucket + first_oov);
        }
        let is_token = self.mask_token.as_ref().map(|it| not_equal(tokens, it.constant(builder)));
        if self.oov_count == 0 {
            require_known(is_token.map_or(indices, |is_token| select(is_token, indices, 0.0)));
        }
        let mask_index = if self.mode == Mode::Int { 0.0 } else { NO_INDEX };
        Ok(is_token.map_or(indices, |is_token| select(is_token, indices, mask_index)))
    }

    /// Gives float32 vectors their weights if they have any, and the type that Keras gives them.
    pub fn finish<'a>(
        &self,
        call: &Call<'a>,
        vocabulary: &Vocabulary,
        vectors: Expr<'a>,
    ) -> Result<Expr<'a>> {
        if self.mode != Mode::TfIdf {
            return Ok(vectors.cast(if call.version().is_keras3() {
                DType::I64
            } else {
                call.dtype
            }));
        }
        let missing = || error!(InvalidArgument, "the file lacks its idf_weights");
        let weights = vocabulary.idf_weights.as_ref().ok_or_else(missing)?;
        let lacking = self.depth(vocabulary) - weights.len() as i64;
        ensure!(lacking >= 0, "it has more idf_weights than tokens");
        let weights = call.builder().constant(Tensor::new(&[weights.len()], weights)?);
        Ok(vectors * pad(weights.cast(DType::F32), &[[0, lacking]])?)
    }

    /// The token of each index.
    fn tokens<'a>(&self, call: &Call<'a>, vocabulary: &Vocabulary) -> Result<Expr<'a>> {
        let builder = call.builder();
        let indices = call.input()?.cast(DType::I64);
        let (values, keys) = self.entries(vocabulary)?;
        let table = builder.table(&call.path_of("table"), keys, values);
        let inputs = [table, indices, self.oov_token.constant(builder)];
        let tokens = builder.op("LookupTableFindV2", &inputs, &[]);
        let masked = |mask: &Token| select(equal(indices, 0.0), mask.constant(builder), tokens);
        Ok(self.mask_token.as_ref().map_or(tokens, masked))
    }

    /// The vocabulary's tokens, and their indices.
    fn entries(&self, vocabulary: &Vocabulary) -> Result<(Tensor, Tensor)> {
        let count = vocabulary.tokens.len();
        let indices = Vec::from_iter((self.first_token_index()..).take(count));
        Ok((
            Token::vector(&vocabulary.tokens, self.source.dtype)?,
            Tensor::new(&[count], &indices)?,
        ))
    }

    fn first_oov_index(&self) -> i64 {
        i64::from(self.mask_token.is_some() && self.mode == Mode::Int)
    }

    fn first_token_index(&self) -> i64 {
        self.first_oov_index() + self.oov_count
    }
}

fn lookup_layer(setup: &Setup, dtype: DType) -> Result<Forward> {
    let is_text = dtype == DType::String;
    let inverts = setup.flag("invert")?;
    let token_type = setup.get_or("vocabulary_dtype", dtype)?;
    let hashes = setup.choice("oov_method", &[("floormod", is_text), ("farmhash", true)])?;
    let salt = Salt::read(setup)?;
    let unknown = if is_text { Token::Text(UNKNOWN_TEXT.to_vec()) } else { Token::Int(-1) };
    let lookup = Lookup {
        mask_token: setup.optional("mask_token")?,
        oov_token: setup.get_or("oov_token", unknown)?,
        oov_count: setup.get_or("num_oov_indices", 1)?,
        oov_hash: hashes.then_some(salt),
        ..Lookup::read(setup, dtype)?
    };
    if !(0..=MAX_OOV_INDICES).contains(&lookup.oov_count) {
        return Err(setup.unsupported("num_oov_indices"));
    }
    ensure!(!inverts || lookup.mode == Mode::Int, "only indices can be inverted");

    let forward = Forward::new(move |call| {
        let vocabulary = lookup.vocabulary(call)?;
        if inverts {
            return Ok(lookup.tokens(call, &vocabulary)?.cast(token_type));
        }
        let indices = lookup.indices(call, &vocabulary, call.input()?)?;
        if lookup.mode == Mode::Int {
            return Ok(indices);
        }
        let vectors = lookup.mode.vectors(indices, lookup.depth(&vocabulary), None)?;
        lookup.finish(call, &vocabulary, vectors)
    });
    Ok(forward.without_autocast())
}

/// Makes a run fail if a token has no index, as Keras does.
fn require_known(indices: Expr) {
    let builder = indices.builder;
    let are_known = reduce("All", greater_equal(indices, 0.0).flatten(), &[0], false);
    let message = b"a token is not in the vocabulary, and num_oov_indices is 0";
    builder.effect("Assert", &[are_known, builder.constant(Tensor::scalar(message.to_vec()))], &[]);
}
