//! `TextVectorization`: standardising texts, splitting them, and looking their tokens up.

use tenon_core::{DType, Result, Tensor, ensure, error};
use tenon_tensorflow::expr::Expr;
use tenon_tensorflow::expr::math::range;

use super::encoding::Mode;
use super::lookup::Lookup;
use crate::config::{FromJson, Json, Size, brief};
use crate::formulas::{
    int_list, known_size, rank_of, reshape_to, search_sorted, size_of, sizes_of, squeeze, take,
};
use crate::layer::{Forward, Rules, Setup};

pub const RULES: Rules = &[("TextVectorization", text_vectorization)];

/// The printable ASCII characters that are neither letters, digits nor the space.
const PUNCTUATION: &str = r"[!-/:-@\[-`{-~]";
/// A bound on the tokens of an n-gram, far above any that is useful.
const MAX_NGRAM_WIDTH: i64 = 1 << 10;

#[derive(Clone, Copy, Default)]
struct Standardization {
    lowers: bool,
    strips_punctuation: bool,
}

const STANDARDIZATIONS: &[(&str, Standardization)] = &[
    ("lower", Standardization { lowers: true, strips_punctuation: false }),
    ("strip_punctuation", Standardization { lowers: false, strips_punctuation: true }),
    ("lower_and_strip_punctuation", Standardization { lowers: true, strips_punctuation: true }),
];

/// Splits each text of a vector.
type Splitter = for<'a> fn(Expr<'a>) -> Tokens<'a>;

const SPLITTERS: &[(&str, Splitter)] = &[("whitespace", words), ("character", characters)];

/// The tokens of some texts, one text after another.
#[derive(Clone, Copy)]
struct Tokens<'a> {
    values: Expr<'a>,
    /// Where each text's tokens start, and then where the last text's end, as int64.
    splits: Expr<'a>,
}

fn text_vectorization(setup: &Setup) -> Result<Forward> {
    let standardization = built_in(setup, "standardize", STANDARDIZATIONS)?.unwrap_or_default();
    let splitter = built_in(setup, "split", SPLITTERS)?;
    let widths = ngram_widths(setup)?;
    let length = setup.optional("output_sequence_length")?.map(|Size(length)| length);
    setup.require("ragged", false)?;
    let lookup = Lookup::read(setup, DType::String)?;
    if lookup.mode == Mode::OneHot || setup.json("output_mode").is_null() {
        return Err(setup.unsupported("output_mode"));
    }

    Ok(Forward::new(move |call| {
        let (mut tokens, mut sizes) = tokenize(standardization.apply(call.input()?), splitter)?;
        if let Some(widths) = &widths {
            tokens = tokens.ngrams(widths);
        }
        let vocabulary = lookup.vocabulary(call)?;
        let indices = lookup.indices(call, &vocabulary, tokens.values)?;

        let rows = if lookup.mode == Mode::Int {
            tokens.padded(indices, length)
        } else {
            let texts = size_of(tokens.splits, 0) - 1.0;
            let depth = lookup.depth(&vocabulary);
            let indices = indices.cast(DType::I32);
            let counts = lookup.mode.count(indices, tokens.text_of_each(), texts, depth, None);
            lookup.finish(call, &vocabulary, counts)?
        };
        let stated_length = length.filter(|_| lookup.mode == Mode::Int);
        sizes.push(stated_length.map_or_else(|| size_of(rows, 1), |it| call.builder().int(it)));
        Ok(reshape_to(rows, &sizes))
    }))
}

/// Reads an argument that is `None`, the name of a built-in way, or a Python function.
fn built_in<T: Copy>(setup: &Setup, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
    let json = setup.json(key);
    if json.is_null() {
        return Ok(None);
    }
    setup.choice(key, choices).map(Some).map_err(|_| {
        let name = brief(json.get("config").unwrap_or(json));
        error!(Unimplemented, "its {key} is the custom function {name}")
    })
}

/// One number stands for all widths up to it.
fn ngram_widths(setup: &Setup) -> Result<Option<Vec<i64>>> {
    let is_valid = |width: &i64| (1..=MAX_NGRAM_WIDTH).contains(width);
    let widths = match setup.json("ngrams") {
        Json::Null => return Ok(None),
        list @ Json::Array(_) => Vec::from_json(list).filter(|it: &Vec<_>| it.iter().all(is_valid)),
        most => i64::from_json(most).filter(is_valid).map(|most| (1..=most).collect()),
    };
    widths.map(Some).ok_or_else(|| setup.unsupported("ngrams"))
}

/// The tokens, and the sizes of the axes along which the texts lie. Without a splitter, the last
/// axis already holds the tokens of each text.
fn tokenize(mut x: Expr, splitter: Option<Splitter>) -> Result<(Tokens, Vec<Expr>)> {
    if let Some(split) = splitter {
        if rank_of(x)? > 1 {
            ensure!(known_size(x, -1) == Some(1), "the last axis of its input must have size 1");
            x = squeeze(x, -1);
        }
        return Ok((split(x.flatten()), sizes_of(x)?));
    }
    let mut sizes = sizes_of(x)?;
    let length = sizes.pop().unwrap_or_else(|| x.builder.int(1));
    let texts = sizes.iter().fold(x.builder.int(1), |count, &size| count * size);
    let splits = (range(texts + 1.0) * length).cast(DType::I64);
    Ok((Tokens { values: x.flatten(), splits }, sizes))
}

fn words(texts: Expr) -> Tokens {
    let builder = texts.builder;
    // An empty separator stands for any run of white space.
    let words = texts.binary("StringSplitV2", builder.constant(Tensor::scalar(Vec::<u8>::new())));
    let text_of_each = take(words.output(0), builder.int(0), 1);
    let texts = range(size_of(texts, 0) + 1.0).cast(DType::I64);
    let splits = search_sorted("LowerBound", text_of_each, texts).cast(DType::I64);
    Tokens { values: words.output(1), splits }
}

fn characters(texts: Expr) -> Tokens {
    let builder = texts.builder;
    let decoded = builder.op("UnicodeDecode", &[texts], &[("input_encoding", "UTF-8".into())]);
    let code_points = decoded.output(1);
    let one_by_one = range(size_of(code_points, 0) + 1.0).cast(DType::I64);
    let attrs = [("output_encoding", "UTF-8".into())];
    let values = builder.op("UnicodeEncode", &[code_points, one_by_one], &attrs);
    Tokens { values, splits: decoded.output(0) }
}

impl Standardization {
    fn apply(self, mut texts: Expr) -> Expr {
        if self.lowers {
            texts = texts.unary("StringLower");
        }
        if self.strips_punctuation {
            let attrs = [("pattern", PUNCTUATION.into()), ("rewrite", "".into())];
            texts = texts.builder.op("StaticRegexReplace", &[texts], &attrs);
        }
        texts
    }
}

impl<'a> Tokens<'a> {
    fn ngrams(self, widths: &[i64]) -> Self {
        let attrs = [
            ("ngram_widths", int_list(widths)),
            ("separator", " ".into()),
            ("left_pad", "".into()),
            ("right_pad", "".into()),
            ("pad_width", 0i64.into()),
            ("preserve_short_sequences", false.into()),
        ];
        let ngrams = self.values.builder.op("StringNGrams", &[self.values, self.splits], &attrs);
        Self { values: ngrams.output(0), splits: ngrams.output(1) }
    }

    /// The position of each token's text, as int32.
    fn text_of_each(self) -> Expr<'a> {
        let positions = range(size_of(self.values, 0)).cast(DType::I64);
        search_sorted("UpperBound", self.splits, positions) - 1.0
    }

    /// The tokens' indices with a row for each text, cut or padded with zeros to a length. Without
    /// a length, it is that of the longest text.
    fn padded(self, indices: Expr<'a>, length: Option<i64>) -> Expr<'a> {
        let builder = indices.builder;
        let shape = builder.ints(&[-1, length.unwrap_or(-1)]).cast(DType::I64);
        let attrs = [("row_partition_types", ["ROW_SPLITS"].into_iter().collect())];
        builder.op(
            "RaggedTensorToTensor",
            &[shape, indices, indices.scalar(0.0), self.splits],
            &attrs,
        )
    }
}
