//! Ops on strings. Their kernels are in [`tenon_host::text`].

use tenon_core::{Result, Tensor, Text, Value, ensure, refuse};
use tenon_formats::records::Compression;
use tenon_host::hash::keyed;
use tenon_host::text::{
    AsString, ByteOrder, Case, ChangeCase, Charset, Conversion, DecodeBase64, DecodeCsv,
    DecodePaddedRaw, DecodeRaw, Decompress, EachString, EncodeBase64, Encoding, ErrorHandling,
    FillTemplate, Fingerprint, Flag, HashBucket, JoinAlongAxes, JoinInputs, JoinSegments, Length,
    NGrams, Notation, NumberLayout, OnError, OutputEncoding, ParseNumbers, RegexFullMatch,
    RegexReplace, Split, StringHash, Strip, Substring, UnicodeDecode, UnicodeEncode, UnicodeScript,
    UnicodeTranscode, Unit,
};

use super::Rule::{Many, One};
use super::Table;
use crate::lower::Context;

pub const OPS: Table = &[
    ("AsString", Many(as_string)),
    ("DecodeBase64", Many(|cx| cx.on_host(EachString(DecodeBase64)))),
    ("DecodeCompressed", Many(decompress)),
    ("DecodeCSV", Many(decode_csv)),
    ("DecodePaddedRaw", Many(|cx| cx.on_host(DecodePaddedRaw(number_layout(cx)?)))),
    ("DecodeRaw", Many(|cx| cx.on_host(DecodeRaw(number_layout(cx)?)))),
    ("EncodeBase64", Many(encode_base64)),
    ("Fingerprint", One(|cx| cx.fill_on_host(Fingerprint))),
    ("ReduceJoin", Many(reduce_join)),
    ("RegexFullMatch", Many(|cx| regex_full_match(cx, &[]))),
    ("RegexReplace", Many(|cx| regex_replace(cx, &[]))),
    ("StaticRegexFullMatch", Many(|cx| regex_full_match(cx, &["pattern"]))),
    ("StaticRegexReplace", Many(|cx| regex_replace(cx, &["pattern", "rewrite"]))),
    ("StringFormat", Many(format)),
    ("StringJoin", Many(|cx| cx.on_host(JoinInputs { separator: separator(cx)? }))),
    ("StringLength", Many(|cx| cx.on_host(EachString(Length(unit(cx)?))))),
    ("StringLower", Many(|cx| change_case(cx, Case::Lower))),
    ("StringNGrams", Many(ngrams)),
    ("StringSplit", Many(split_at_any_byte)),
    ("StringSplitV2", Many(split_at_separator)),
    ("StringStrip", Many(|cx| cx.on_host(EachString(Strip)))),
    ("StringToHashBucket", Many(|cx| hash_bucket(cx, StringHash::Murmur))),
    ("StringToHashBucketFast", Many(|cx| hash_bucket(cx, StringHash::Fingerprint))),
    ("StringToHashBucketStrong", Many(keyed_hash_bucket)),
    ("StringToNumber", Many(|cx| cx.on_host(ParseNumbers { dtype: cx.output_dtype()? }))),
    ("StringUpper", Many(|cx| change_case(cx, Case::Upper))),
    ("Substr", Many(|cx| cx.on_host(Substring(unit(cx)?)))),
    ("UnicodeDecode", Many(|cx| unicode_decode(cx, false))),
    ("UnicodeDecodeWithOffsets", Many(|cx| unicode_decode(cx, true))),
    ("UnicodeEncode", Many(unicode_encode)),
    ("UnicodeScript", One(|cx| cx.fill_on_host(UnicodeScript))),
    ("UnicodeTranscode", Many(unicode_transcode)),
    ("UnsortedSegmentJoin", Many(|cx| cx.on_host(JoinSegments { separator: separator(cx)? }))),
];

/// More decimals than any float64 has, and fewer than Rust's formatting takes.
const MOST_DECIMALS: i64 = 10_000;

pub(super) fn text_attr(cx: &Context, name: &str) -> Result<Text> {
    cx.attr(name).map(<[u8]>::to_vec)
}

fn separator(cx: &Context) -> Result<Text> {
    text_attr(cx, "separator")
}

/// An attribute that limits a count. A negative one sets no limit.
fn limit_attr(cx: &Context, name: &str) -> Result<usize> {
    Ok(usize::try_from(cx.attr::<i64>(name)?).unwrap_or(usize::MAX))
}

fn unit(cx: &Context) -> Result<Unit> {
    match cx.attr("unit")? {
        "BYTE" => Ok(Unit::Byte),
        "UTF8_CHAR" => Ok(Unit::Character),
        other => refuse!("the unit must be BYTE or UTF8_CHAR, not '{other}'"),
    }
}

fn change_case(cx: &Context, case: Case) -> Result<Vec<Value>> {
    let charset = match cx.attr("encoding")? {
        "" => Charset::Ascii,
        "utf-8" => Charset::Utf8,
        other => refuse!("the encoding must be '' for ASCII or 'utf-8', not '{other}'"),
    };
    cx.on_host(EachString(ChangeCase { case, charset }))
}

fn hash_bucket(cx: &Context, hash: StringHash) -> Result<Vec<Value>> {
    cx.on_host(EachString(HashBucket::new(hash, cx.attr("num_buckets")?)?))
}

fn keyed_hash_bucket(cx: &Context) -> Result<Vec<Value>> {
    let key: Vec<i64> = cx.attr("key")?;
    hash_bucket(cx, StringHash::Keyed(keyed(&key)?))
}

fn encode_base64(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(EachString(EncodeBase64 { is_padded: cx.attr("pad")? }))
}

fn number_layout(cx: &Context) -> Result<NumberLayout> {
    let is_little_endian = cx.attr("little_endian")?;
    let order = if is_little_endian { ByteOrder::LittleEndian } else { ByteOrder::BigEndian };
    NumberLayout::new(cx.output_dtype()?, order)
}

fn reduce_join(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(JoinAlongAxes { separator: separator(cx)?, keep_dims: cx.attr("keep_dims")? })
}

fn split_at_any_byte(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(Split::AtAnyByte { skips_empty: cx.attr("skip_empty")? })
}

fn split_at_separator(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(Split::AtSeparator { most_splits: limit_attr(cx, "maxsplit")? })
}

fn ngrams(cx: &Context) -> Result<Vec<Value>> {
    let widths: Vec<usize> = cx.attr("ngram_widths")?;
    let pad_width: i64 = cx.attr("pad_width")?;
    let is_valid = |&width: &usize| width > 0 && i32::try_from(width).is_ok();
    ensure!(widths.iter().all(is_valid), "the widths must be positive int32s, not {widths:?}");
    ensure!(i32::try_from(pad_width).is_ok(), "pad_width {pad_width} does not fit in int32");

    cx.on_host(NGrams {
        widths,
        // A negative pad width asks for as many pads as each width can use.
        pad_count: usize::try_from(pad_width).ok(),
        left_pad: text_attr(cx, "left_pad")?,
        right_pad: text_attr(cx, "right_pad")?,
        separator: separator(cx)?,
        keeps_short_rows: cx.attr("preserve_short_sequences")?,
    })
}

fn regex_full_match(cx: &Context, static_attrs: &[&str]) -> Result<Vec<Value>> {
    let inputs = inputs_and_attrs(cx, static_attrs)?;
    cx.on_host_with(RegexFullMatch::default(), &inputs, cx.output_dtypes()?)
}

fn regex_replace(cx: &Context, static_attrs: &[&str]) -> Result<Vec<Value>> {
    let kernel = RegexReplace::new(cx.attr("replace_global")?);
    cx.on_host_with(kernel, &inputs_and_attrs(cx, static_attrs)?, cx.output_dtypes()?)
}

/// The node's inputs, followed by string attributes as constants. The `Static` ops have as
/// attributes what their siblings have as inputs.
fn inputs_and_attrs(cx: &Context, attrs: &[&str]) -> Result<Vec<Value>> {
    let mut inputs = cx.all_inputs()?;
    for name in attrs {
        inputs.push(cx.constant(Tensor::scalar(text_attr(cx, name)?)));
    }
    Ok(inputs)
}

fn as_string(cx: &Context) -> Result<Vec<Value>> {
    let dtype = cx.dtype(cx.input(0)?);
    // A negative precision or width is one that is not given.
    let precision: i64 = cx.attr("precision")?;
    let width: i64 = cx.attr("width")?;
    let notation = match (cx.attr("scientific")?, cx.attr("shortest")?) {
        (false, false) => Notation::Fixed,
        (true, false) => Notation::Scientific,
        (false, true) => Notation::Shortest,
        (true, true) => refuse!("scientific and shortest exclude each other"),
    };
    if notation != Notation::Fixed || precision >= 0 {
        let has_floats = dtype.is_float() || dtype.is_complex();
        ensure!(has_floats, "precision, scientific and shortest are for floats, not for {dtype}");
    }
    ensure!(precision <= MOST_DECIMALS, "precision {precision} is over {MOST_DECIMALS}");

    cx.on_host(AsString(Conversion {
        flag: fill_flag(cx)?,
        width: usize::try_from(width).unwrap_or(0),
        precision: u16::try_from(precision).unwrap_or(Conversion::PLAIN.precision),
        notation,
    }))
}

/// Despite its name, the attribute `fill` is a flag of `printf`.
fn fill_flag(cx: &Context) -> Result<Option<Flag>> {
    Ok(match cx.attr::<&[u8]>("fill")? {
        b"" => None,
        b" " => Some(Flag::SpaceForPlus),
        b"+" => Some(Flag::Plus),
        b"-" => Some(Flag::AlignLeft),
        b"0" => Some(Flag::PadWithZeros),
        b"#" => Some(Flag::KeepPoint),
        _ => refuse!("the fill must be one of ' ', '+', '-', '0' and '#'"),
    })
}

fn format(cx: &Context) -> Result<Vec<Value>> {
    let template: &str = cx.attr("template")?;
    let placeholder: &str = cx.attr("placeholder")?;
    let pieces = Vec::from_iter(template.split(placeholder).map(Text::from));

    let placeholders = pieces.len() - 1;
    let tensors = cx.all_inputs()?.len();
    ensure!(
        placeholders == tensors,
        "the template has {placeholders} placeholders for {tensors} tensors"
    );
    cx.on_host(FillTemplate { pieces, edge_items: limit_attr(cx, "summarize")? })
}

fn decode_csv(cx: &Context) -> Result<Vec<Value>> {
    let &[delimiter] = cx.attr::<&[u8]>("field_delim")? else {
        refuse!("the delimiter must be one byte");
    };
    let selected: Vec<usize> = cx.attr("select_cols")?;
    let fits_defaults = selected.is_empty() || selected.len() == cx.output_count();
    ensure!(
        fits_defaults && selected.is_sorted_by(|a, b| a < b),
        "select_cols must ascend and have a column for each default, not {selected:?}"
    );

    cx.on_host(DecodeCsv {
        delimiter,
        has_quotes: cx.attr("use_quote_delim")?,
        missing: text_attr(cx, "na_value")?,
        selected,
    })
}

fn unicode_decode(cx: &Context, gives_offsets: bool) -> Result<Vec<Value>> {
    cx.on_host(UnicodeDecode {
        encoding: Encoding::named(cx.attr("input_encoding")?)?,
        errors: error_handling(cx)?,
        splits_dtype: cx.output_dtype()?,
        gives_offsets,
    })
}

fn unicode_encode(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(UnicodeEncode {
        encoding: OutputEncoding::named(cx.attr("output_encoding")?)?,
        errors: error_handling(cx)?,
    })
}

fn unicode_transcode(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(EachString(UnicodeTranscode {
        from: Encoding::named(cx.attr("input_encoding")?)?,
        errors: error_handling(cx)?,
        to: OutputEncoding::named(cx.attr("output_encoding")?)?,
    }))
}

fn error_handling(cx: &Context) -> Result<ErrorHandling> {
    let on_error = match cx.attr("errors")? {
        "strict" => OnError::Fail,
        "replace" => OnError::Replace,
        "ignore" => OnError::Ignore,
        other => refuse!("the attribute errors must be strict, replace or ignore, not '{other}'"),
    };
    let code: i64 = cx.attr("replacement_char")?;
    let Some(replacement) = u32::try_from(code).ok().and_then(char::from_u32) else {
        refuse!("the replacement {code} is not a Unicode character");
    };
    let replaces_controls = cx.attr_or("replace_control_characters", false)?;
    Ok(ErrorHandling { on_error, replacement, replaces_controls })
}

fn decompress(cx: &Context) -> Result<Vec<Value>> {
    cx.on_host(EachString(Decompress(Compression::named(cx.attr("compression_type")?)?)))
}
