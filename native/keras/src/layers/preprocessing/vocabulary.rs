//! Finding a lookup's tokens and their weights, which are in its config or beside it.

use std::collections::HashSet;

use tenon_core::{DType, Result, Tensor, ensure, error, refuse};
use tenon_tensorflow::expr::{Builder, Expr};

use crate::config::{Bytes, FromJson, Json};
use crate::layer::{Setup, Stored};

/// Where a `.keras` file keeps a vocabulary. The second is that of a `TextVectorization`'s lookup.
const ASSETS: [&str; 2] = ["vocabulary.txt", "_lookup_layer/vocabulary.txt"];
const IDF_WEIGHTS: &str = "idf_weights";

/// What a lookup has an index for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Token {
    Text(Vec<u8>),
    Int(i64),
}

/// What a config says of a vocabulary.
pub struct Source {
    /// The type of the tokens: string or int64.
    pub dtype: DType,
    tokens: Option<Vec<Token>>,
    /// Whether the config names a file in place of the tokens.
    is_path: bool,
    idf_weights: Option<Vec<f64>>,
    /// How many tokens there were when the model was saved, with the special ones.
    stated_size: Option<i64>,
}

pub struct Vocabulary {
    /// The tokens that follow the special ones.
    pub tokens: Vec<Token>,
    /// The inverse document frequency of each index, if there are any.
    pub idf_weights: Option<Vec<f64>>,
}

impl FromJson for Token {
    fn from_json(json: &Json) -> Option<Self> {
        if let Some(Bytes(text)) = Bytes::from_json(json) {
            return Some(Self::Text(text));
        }
        // A NumPy integer is written as an array with no axes.
        i64::from_json(json).or_else(|| i64::from_json(&json["config"]["value"])).map(Self::Int)
    }
}

impl Token {
    pub fn constant<'a>(&self, builder: &'a Builder) -> Expr<'a> {
        builder.constant(match self {
            Self::Text(text) => Tensor::scalar(text.clone()),
            Self::Int(int) => Tensor::scalar(*int),
        })
    }

    /// A vector of tokens, which must all be of this type.
    pub fn vector(tokens: &[Self], dtype: DType) -> Result<Tensor> {
        let mut texts = Vec::new();
        let mut ints = Vec::new();
        for token in tokens {
            match (token, dtype) {
                (Self::Text(text), DType::String) => texts.push(text.clone()),
                (Self::Int(int), DType::I64) => ints.push(*int),
                _ => refuse!("its vocabulary has a token that is not of {dtype}"),
            }
        }
        let shape = [tokens.len()];
        if dtype == DType::String {
            Tensor::new(&shape, &texts)
        } else {
            Tensor::new(&shape, &ints)
        }
    }
}

impl Source {
    pub fn read(setup: &Setup, dtype: DType) -> Result<Self> {
        setup.ignore(&["has_input_vocabulary"]);
        ASSETS.iter().for_each(|path| setup.asset(path));
        setup.take_data();
        let is_path = setup.json("vocabulary").is_string();
        Ok(Self {
            dtype,
            tokens: if is_path { None } else { setup.optional("vocabulary")? },
            is_path,
            idf_weights: setup.optional(IDF_WEIGHTS)?,
            stated_size: setup.optional("vocabulary_size")?,
        })
    }

    /// The vocabulary, which may be listed with or without the special tokens before it.
    pub fn load(&self, stored: &Stored, special: &[&Token]) -> Result<Vocabulary> {
        let asset = ASSETS.iter().find_map(|path| stored.assets.get(*path));
        let mut tokens = match (&self.tokens, asset) {
            (Some(tokens), _) => tokens.clone(),
            (None, Some(text)) => self.parse(text)?,
            (None, None) if self.is_path => refuse!(
                "its vocabulary is the path of a file, which Tenon does not read. In Python, give \
                the layer its tokens as a list, and save the model again"
            ),
            (None, None) => refuse!(
                "the file lacks its vocabulary. One that `adapt` has learned is kept only in a \
                .keras file"
            ),
        };
        let lists_special = tokens.iter().take(special.len()).eq(special.iter().copied());
        if lists_special {
            tokens.drain(..special.len());
        }
        let distinct: HashSet<&Token> = tokens.iter().collect();
        ensure!(distinct.len() == tokens.len(), "its vocabulary has a token twice");

        let saved = stored.weights.iter().find(|(name, _)| name.ends_with(IDF_WEIGHTS));
        let stated = || {
            let weights = self.idf_weights.as_ref()?;
            // Unknown tokens weigh as much as the average one.
            let average = weights.iter().sum::<f64>() / weights.len() as f64;
            let unlisted = if lists_special { 0 } else { special.len() };
            Some([&vec![average; unlisted][..], weights].concat())
        };
        let idf_weights = saved.and_then(|(_, weights)| weights.floats()).or_else(stated);
        Ok(Vocabulary { tokens, idf_weights })
    }

    /// Reads a token from each line.
    fn parse(&self, text: &[u8]) -> Result<Vec<Token>> {
        let mut lines = Vec::from_iter(text.split(|&byte| byte == b'\n'));
        // Python on Windows ends every line but the last with a carriage return.
        let ended = lines.len() - 1;
        if lines[..ended].iter().all(|line| line.ends_with(b"\r")) {
            lines[..ended].iter_mut().for_each(|line| *line = &line[..line.len() - 1]);
        }
        // The last token may itself be empty, which only the stated size tells.
        if lines[ended].is_empty() && self.stated_size != Some(lines.len() as i64) {
            lines.pop();
        }

        let token = |line: &[u8]| match self.dtype {
            DType::String => Some(Token::Text(line.to_vec())),
            _ => str::from_utf8(line).ok()?.trim().parse().ok().map(Token::Int),
        };
        let damaged = || error!(DataLoss, "its vocabulary has a line that is no integer");
        lines.into_iter().map(token).collect::<Option<_>>().ok_or_else(damaged)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines_of(text: &str, stated_size: i64) -> Vec<Vec<u8>> {
        let source = Source {
            dtype: DType::String,
            tokens: None,
            is_path: false,
            idf_weights: None,
            stated_size: Some(stated_size),
        };
        let tokens = source.parse(text.as_bytes()).unwrap();
        Token::vector(&tokens, DType::String).unwrap().data().to_vec()
    }

    #[test]
    fn only_the_carriage_returns_of_windows_are_dropped() {
        assert_eq!(lines_of("\r\na\r\nb", 3), [&b""[..], b"a", b"b"]);
        assert_eq!(lines_of("\na\r\nb", 3), [&b""[..], b"a\r", b"b"]);
    }

    #[test]
    fn the_stated_size_tells_whether_the_last_token_is_empty() {
        assert_eq!(lines_of("a\n", 2), [&b"a"[..], b""]);
        assert_eq!(lines_of("a\n", 1), [b"a"]);
    }
}
