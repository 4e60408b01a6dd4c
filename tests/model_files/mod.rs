//! Calls the `.keras`, `.h5` and `.tflite` files in `tests/fixtures/model_files`, and compares the
//! results with the answers that lie beside them. `docs/testing.md` describes those.
//!
//! `TENON_FILES`, a list of folders and files of answers in the manner of `PATH`, checks those
//! instead. The variables of `tests/cases.rs` choose the device and a sample.

mod tflite;

use std::collections::BTreeMap;
use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use npyz::NpyHeader;
use tenon_engine::{DType, LoadOptions, Model, Passes, Request, Result, Signature, Tensor, Text};
use zip::ZipArchive;

use crate::support::{Setup, setting, setups};

const FIXTURES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/model_files");

/// Tensors by name.
type Arrays = BTreeMap<String, Tensor>;

#[test]
fn with_all_passes() {
    check_all(&Passes::default());
}

#[test]
fn with_no_passes() {
    check_all(&"none".parse().unwrap());
}

fn check_all(passes: &Passes) {
    let roots = env::var_os("TENON_FILES").unwrap_or(FIXTURES.into());
    let setups = setups(passes);
    let mut passed = 0;
    let mut failed = 0;
    let files = env::split_paths(&roots).flat_map(|root| answer_files(&root));
    for file in files.step_by(setting("TENON_SAMPLE").unwrap_or(1)) {
        let answers = read_npz(&file);
        let outcome = setups.iter().try_for_each(|(name, setup)| {
            check(&file.with_extension(""), &answers, setup)
                .map_err(|why| format!("{why} ({name})"))
        });
        match outcome {
            Ok(()) => passed += 1,
            Err(why) => {
                println!("FAIL {}: {why}", file.display());
                failed += 1;
            }
        }
    }
    println!("{passed} passed, {failed} failed");
    assert!(passed > 0 && failed == 0);
}

fn answer_files(root: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = walkdir::WalkDir::new(root).sort_by_file_name().into_iter();
    let paths = entries.map(|entry| entry.unwrap().into_path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "npz"))
}

/// Makes the calls that the answers describe, in order and on one model.
fn check(model: &Path, answers: &Arrays, setup: &Setup) -> Result<(), String> {
    let options = LoadOptions { session: setup.session_options.clone(), ..LoadOptions::default() };
    let model = setup.engine.load(model, &options).map_err(|error| error.to_string())?;
    check_call(&model, answers, setup)?;
    let later_calls = (1..).map(|number| (number, under(answers, &format!("{number}/"))));
    for (number, call) in later_calls.take_while(|(_, call)| !call.is_empty()) {
        check_call(&model, &call, setup).map_err(|why| format!("call {number}: {why}"))?;
    }
    Ok(())
}

fn check_call(model: &Model, call: &Arrays, setup: &Setup) -> Result<(), String> {
    let name =
        call.get("signature").map_or(&b"serving_default"[..], |name| &name.data::<Text>()[0]);
    let signature = model.signatures.iter().find(|signature| signature.name.as_bytes() == name);
    let signature = match (signature, &model.signatures[..]) {
        (Some(signature), _) => signature,
        (None, [only]) if !call.contains_key("signature") => only,
        _ => return Err(format!("it has no signature '{}'", name.escape_ascii())),
    };
    let inputs = in_order(under(call, "in/"), signature.inputs.iter().map(|input| &input.name))?;
    let keys = || signature.outputs.iter().map(|output| &output.name);
    let wanted = in_order(under(call, "out/"), keys())?;
    let slack = in_order(under(call, "slack/"), keys())?;

    let results = run(model, signature, &inputs, setup).map_err(|error| error.to_string())?;
    for (position, key) in keys().enumerate() {
        compare(&wanted[position], &results[position], &slack[position])
            .map_err(|how| format!("{key}: {how}"))?;
    }
    Ok(())
}

fn run(
    model: &Model,
    signature: &Signature,
    inputs: &[Tensor],
    setup: &Setup,
) -> Result<Vec<Tensor>> {
    let request = Request {
        feeds: signature.inputs.iter().map(|input| input.endpoint).collect(),
        fetches: signature.outputs.iter().map(|output| output.endpoint).collect(),
        ..Request::default()
    };
    model.session.run(&model.session.call(request), inputs, setup.run_options)
}

/// The arrays for these keys, which must be all of them. A model's only input or output may have
/// any key.
fn in_order<'a>(
    arrays: Arrays,
    keys: impl Iterator<Item = &'a String>,
) -> Result<Vec<Tensor>, String> {
    let keys = Vec::from_iter(keys);
    let is_single = keys.len() == 1 && arrays.len() == 1;
    if is_single || keys.iter().copied().eq(arrays.keys()) {
        return Ok(arrays.into_values().collect());
    }
    Err(format!("its keys are {keys:?}, not {:?}", arrays.keys()))
}

/// `slack` is how far a number may be off: one bound for all elements, or one for each.
fn compare(want: &Tensor, got: &Tensor, slack: &Tensor) -> Result<(), String> {
    if want.dtype() != got.dtype() || want.shape() != got.shape() {
        return Err(format!("it is {got}, not {want}"));
    }
    let (Some(wanted), Some(given)) = (numbers(want), numbers(got)) else {
        return if want == got { Ok(()) } else { Err("its elements differ".to_owned()) };
    };
    let slack = numbers(slack).unwrap();
    for (at, (want, got)) in wanted.into_iter().zip(given).enumerate() {
        let slack = slack[at % slack.len()];
        let agrees = (got - want).abs() <= slack || got == want || (got.is_nan() && want.is_nan());
        if !agrees {
            return Err(format!("element {at} is {got}, not {want} ± {slack}"));
        }
    }
    Ok(())
}

fn numbers(tensor: &Tensor) -> Option<Vec<f64>> {
    tensor.floats().or_else(|| Some(tensor.ints()?.into_iter().map(|int| int as f64).collect()))
}

/// The arrays whose names have a prefix, without it.
fn under(arrays: &Arrays, prefix: &str) -> Arrays {
    let strip = |(name, array): (&String, &Tensor)| {
        Some((name.strip_prefix(prefix)?.to_owned(), array.clone()))
    };
    arrays.iter().filter_map(strip).collect()
}

fn read_npz(path: &Path) -> Arrays {
    let mut archive = ZipArchive::new(File::open(path).unwrap()).unwrap();
    let mut arrays = Arrays::new();
    for index in 0..archive.len() {
        let mut entry = archive.by_index(index).unwrap();
        let name =
            str::from_utf8(entry.name_raw()).unwrap().strip_suffix(".npy").unwrap().to_owned();
        arrays.insert(name, read_npy(&mut entry));
    }
    arrays
}

fn read_npy(reader: &mut impl Read) -> Tensor {
    let header = NpyHeader::from_reader(&mut *reader).unwrap();
    assert_eq!(header.order(), npyz::Order::C);
    let shape = Vec::from_iter(header.shape().iter().map(|&size| size as usize));
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).unwrap();

    let npyz::DType::Plain(element) = header.dtype() else { panic!("the array has records") };
    // The first character is the byte order.
    let dtype = match &element.to_string()[1..] {
        "b1" => DType::Bool,
        "c8" => DType::Complex64,
        "c16" => DType::Complex128,
        "f2" => DType::F16,
        "f4" => DType::F32,
        "f8" => DType::F64,
        "i1" => DType::I8,
        "i2" => DType::I16,
        "i4" => DType::I32,
        "i8" => DType::I64,
        "u1" => DType::U8,
        "u2" => DType::U16,
        "u4" => DType::U32,
        "u8" => DType::U64,
        text if text.starts_with('S') => {
            return padded_strings(&shape, &bytes, element.size_field());
        }
        other => panic!("the array is of type {other}"),
    };
    Tensor::from_bytes(dtype, &shape, &bytes).unwrap()
}

/// NumPy pads each string with zeros to one width.
fn padded_strings(shape: &[usize], bytes: &[u8], width: u64) -> Tensor {
    let unpad = |padded: &[u8]| {
        let length = padded.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        Text::from(&padded[..length])
    };
    Tensor::new(shape, &Vec::from_iter(bytes.chunks(width as usize).map(unpad))).unwrap()
}
