//! Parsing JSON as Python writes it and as people save it.

use tenon_core::{Result, error, refuse};

/// Any JSON value.
pub type Json = serde_json::Value;
/// A JSON object. Its keys are sorted, which is also the order in which Keras flattens a dict.
pub type Object = serde_json::Map<String, Json>;

/// What Python writes for numbers that JSON lacks. They become strings, which floats are read from.
const NON_FINITE: [&str; 3] = ["NaN", "Infinity", "-Infinity"];

/// Parses a config. Python's tuples, which Keras marks as such, become plain lists.
pub fn parse(bytes: &[u8]) -> Result<Json> {
    let mut json = parse_text(&decode(bytes))?;
    // `json.dump(model.to_json(), file)` encodes a config twice.
    if let Json::String(inner) = &json {
        json = parse_text(inner)?;
    }
    unwrap_tuples(&mut json);
    Ok(json)
}

/// The start of a value's text, for a message.
pub fn brief(json: &Json) -> String {
    const MAX_CHARACTERS: usize = 60;
    let text = json.to_string();
    match text.char_indices().nth(MAX_CHARACTERS) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}

/// The text of UTF-8, or of UTF-16 with a byte-order mark.
fn decode(bytes: &[u8]) -> String {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&Vec::from_iter(rest.as_chunks().0.iter().copied().map(unit)))
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8_lossy(rest).into_owned(),
    }
}

/// The parser refuses more than 128 levels, which bounds every recursion over a config.
fn parse_text(text: &str) -> Result<Json> {
    match serde_json::from_str(&quote_non_finite(text)) {
        Ok(json) => Ok(json),
        Err(cause) if cause.is_eof() => Err(error!(DataLoss, "its config is truncated ({cause})")),
        Err(cause) if cause.to_string().starts_with("recursion limit") => {
            refuse!("its config is nested too deeply")
        }
        Err(cause) => refuse!("its config is not valid JSON ({cause})"),
    }
}

fn quote_non_finite(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len());
    let mut is_in_string = false;
    let mut is_escaped = false;
    let mut rest = text;
    while let Some(next) = rest.chars().next() {
        if !is_in_string && let Some(word) = NON_FINITE.iter().find(|it| rest.starts_with(**it)) {
            quoted.extend(["\"", word, "\""]);
            rest = &rest[word.len()..];
            continue;
        }
        is_in_string ^= next == '"' && !is_escaped;
        is_escaped = next == '\\' && !is_escaped;
        quoted.push(next);
        rest = &rest[next.len_utf8()..];
    }
    quoted
}

fn unwrap_tuples(json: &mut Json) {
    if json["class_name"] == "__tuple__" || json["class_name"] == "TensorShape" {
        // Keras 2's HDF5 files have the first form, and `.keras` files the others.
        let places = ["/items", "/config/value", "/config"];
        let items = places.iter().find_map(|place| json.pointer_mut(place).map(Json::take));
        *json = items.unwrap_or_default();
    }
    match json {
        Json::Array(elements) => elements.iter_mut().for_each(unwrap_tuples),
        Json::Object(fields) => fields.values_mut().for_each(unwrap_tuples),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn python_literals_are_quoted_outside_strings_only() {
        let parsed = parse(br#"{"a\"NaN": [NaN, -Infinity], "b\\": Infinity}"#).unwrap();
        assert_eq!(parsed, json!({"a\"NaN": ["NaN", "-Infinity"], "b\\": "Infinity"}));
    }

    #[test]
    fn encodings_and_tuples_make_no_difference() {
        let text = "{\r\n\"é\": {\"class_name\": \"__tuple__\", \"items\": [1]}}";
        let marked = format!("\u{feff}{text}");
        let utf16 = Vec::from_iter(marked.encode_utf16().flat_map(u16::to_le_bytes));
        for bytes in [marked.into_bytes(), utf16, json!(text).to_string().into_bytes()] {
            assert_eq!(parse(&bytes).unwrap(), json!({"é": [1]}));
        }
    }
}
