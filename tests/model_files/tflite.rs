//! What the answers beside the `.tflite` fixtures do not show: names, quantisation, fusion, and how
//! bad files are refused. With `TENON_REWRITE` set, the list in `docs/tflite.md` is rewritten.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{env, fs};

use tenon_engine::{
    DType, Dim, Endpoint, Engine, ErrorKind, LoadOptions, Model, Request, Result, RunOptions,
    Tensor, Timing, tflite_operators,
};

use super::{FIXTURES, read_npz, run, under};
use crate::properties::hostile::{plain_setup, tight_setup, tolerate};
use crate::support::setting;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/tflite.md");
/// The generated list is all that follows this line of the page.
const LIST_HEADER: &str = "| | Operators |\n|---|---|\n";

fn fixture(name: &str) -> PathBuf {
    Path::new(FIXTURES).join("tflite").join(name)
}

fn load(path: &Path) -> Result<Model> {
    let setup = plain_setup("all");
    let options = LoadOptions { session: setup.session_options, ..LoadOptions::default() };
    setup.engine.load(path, &options)
}

fn load_fixture(name: &str) -> Model {
    load(&fixture(&format!("{name}.tflite"))).unwrap()
}

/// The inputs of a fixture's first call, in the order of their keys.
fn inputs_of(name: &str) -> Vec<Tensor> {
    under(&read_npz(&fixture(&format!("{name}.tflite.npz"))), "in/").into_values().collect()
}

#[test]
fn the_page_lists_the_operators() {
    let operators = Vec::from_iter(BTreeSet::from_iter(tflite_operators()));
    let rows = operators.chunk_by(|a, b| a[..1] == b[..1]);
    let rows = rows.map(|row| format!("| {} | {} |\n", &row[0][..1], row.join(", ")));
    let page = fs::read_to_string(PAGE).unwrap().replace("\r\n", "\n");
    let (text, _) = page.split_once(LIST_HEADER).unwrap();
    let wanted = format!("{text}{LIST_HEADER}{}", String::from_iter(rows));
    if env::var_os("TENON_REWRITE").is_some() {
        fs::write(PAGE, wanted).unwrap();
    } else {
        assert!(page == wanted, "docs/tflite.md is stale: run this test with TENON_REWRITE=1");
    }
}

#[test]
fn every_operator_occurs_in_a_fixture() {
    let listed = fs::read_to_string(fixture("operators.txt")).unwrap();
    let untested = tflite_operators().filter(|&name| listed.lines().all(|line| line != name));
    assert_eq!(Vec::from_iter(untested), [""; 0]);
}

#[test]
fn inputs_outputs_and_weights_tell_their_quantization() {
    let model = load_fixture("layers_int8");
    let signature = &model.signatures[0];
    let input = signature.inputs[0].quantization.as_ref().unwrap();
    assert_eq!(input.scales, [(4.5f64 / 255.0) as f32]);
    assert_eq!(input.zero_points, [-15]);
    assert!(signature.outputs.iter().all(|output| output.quantization.is_some()));

    let is_depthwise = |shape: &[usize]| shape == [1, 2, 3, 8];
    let filter = model.weights.iter().find(|it| is_depthwise(&it.shape.sizes().unwrap())).unwrap();
    assert_eq!(filter.data_type, DType::I8.into());
    let quantization = filter.quantization.as_ref().unwrap();
    assert_eq!((quantization.scales.len(), quantization.axis), (8, 3));
}

#[test]
fn a_tensor_is_fetched_by_its_name() {
    let model = load_fixture("open_batch");
    let input = &model.signatures[0].inputs[0];
    assert_eq!(input.shape.dims().unwrap()[..2], [Dim::UNKNOWN, Dim::constant(4)]);

    let node = model.graph.id("CONV_2D_5").unwrap();
    let fetches = vec![Endpoint { node, index: 0 }];
    let call =
        model.session.call(Request { feeds: vec![input.endpoint], fetches, ..Request::default() });
    let results = model.session.run(&call, &inputs_of("open_batch"), RunOptions::default());
    assert_eq!(results.unwrap()[0].shape(), [2, 4, 4, 3]);
}

/// The steps of a fixture's plan, in the order that they run.
fn profile(name: &str) -> Vec<Timing> {
    let model = load_fixture(name);
    let signature = &model.signatures[0];
    let call = model.session.call(Request {
        feeds: signature.inputs.iter().map(|input| input.endpoint).collect(),
        fetches: signature.outputs.iter().map(|output| output.endpoint).collect(),
        ..Request::default()
    });
    model.session.profile(&call, &inputs_of(name), RunOptions::default()).unwrap().1
}

fn steps(name: &str) -> Vec<String> {
    profile(name).into_iter().map(|timing| timing.op).collect()
}

#[test]
fn quantized_layers_keep_their_weights_in_bytes() {
    for name in ["layers_int8", "layers_uint8", "layers_hybrid"] {
        let timings = profile(name);
        for op in ["Conv", "MatMul"] {
            let has_bytes =
                |timing: &Timing| timing.op == op && timing.inputs[1].dtype == DType::I8;
            assert!(timings.iter().any(has_bytes), "{op} in {name}");
        }
    }
}

#[test]
fn layers_with_float16_weights_are_fused() {
    assert_eq!(steps("open_batch"), ["Conv", "DepthwiseConv", "Reshape", "MatMul"]);
}

#[test]
fn layer_normalization_and_gelu_are_recognised() {
    assert_eq!(steps("layer_norm"), ["LayerNorm", "Gelu"]);
}

#[test]
fn a_float_lstm_is_one_kernel() {
    for name in ["lstm_open_batch", "lstm_open_length"] {
        let steps = steps(name);
        let count = |op: &str| steps.iter().filter(|&step| step == op).count();
        assert_eq!([count("Recurrence"), count("MatMul")], [1, 0], "{steps:?}");
    }
}

#[test]
fn state_is_kept_while_the_sequence_length_stays() {
    let model = load_fixture("lstm_open_length");
    let x = inputs_of("lstm_open_length").remove(0);
    let call = || model.call("serving_default", &[("x_0", x.clone())]).unwrap();
    assert_ne!(call(), call());
}

#[test]
fn state_starts_anew_with_another_batch_size() {
    let model = load_fixture("rnn_open_batch");
    let call = |batch: usize| {
        let x = Tensor::new(&[batch, 5], &vec![0.5f32; batch * 5]).unwrap();
        let outputs = model.call("serving_default", &[("x_0", x)]).unwrap();
        outputs.into_values().next().unwrap().data::<f32>()[0]
    };
    let first = call(2);
    assert!((call(2) - first).abs() > 1e-3);
    assert!((call(3) - first).abs() < 1e-6);
}

#[test]
fn bad_files_are_refused_with_their_cause() {
    use ErrorKind::{InvalidArgument, ResourceExhausted, Unimplemented};
    for (name, kind, cause) in [
        ("bad_index", InvalidArgument, "refers to tensor 99"),
        ("bad_sparse_index", InvalidArgument, "sparse indices do not fit"),
        ("deep", ResourceExhausted, "tenon.limit.nesting"),
        ("edge_tpu", Unimplemented, "compiled for an Edge TPU"),
        ("exponential", ResourceExhausted, "tenon.limit.nodes"),
        ("external", Unimplemented, "in another file"),
        ("huge_sparse", ResourceExhausted, "far more than the file's"),
        ("huge_state", ResourceExhausted, "far more than the file's"),
        ("many_calls", ResourceExhausted, "far more than the file's"),
        ("reads_file", Unimplemented, "FlexReadFile"),
        ("recursive", InvalidArgument, "subgraph 0 calls itself"),
        ("shared_buffer", ResourceExhausted, "far more than the file's"),
        ("short_buffer", InvalidArgument, "takes 800 bytes, but it has 8"),
        ("unsupported", Unimplemented, "FlexCholeskyGrad, MyOwnOp, SKIP_GRAM"),
        ("unwritten", InvalidArgument, "read before anything gives it a value"),
    ] {
        let error = load(&fixture(&format!("refused/{name}.tflite"))).err().expect(name);
        assert_eq!(error.kind(), kind, "{error}");
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_version_that_is_cut_short_is_passed_over() {
    let folder = tempfile::tempdir().unwrap();
    let file_of = |version: &str| folder.path().join(version).join("model.tflite");
    let whole = fs::read(fixture("open_batch.tflite")).unwrap();
    for version in ["1", "2"] {
        fs::create_dir(folder.path().join(version)).unwrap();
        fs::write(file_of(version), &whole).unwrap();
    }
    // A file is recognised by its first 8 bytes, and its last few may be padding.
    for length in 8..whole.len() - 3 {
        fs::write(file_of("2"), &whole[..length]).unwrap();
        let error = load(&file_of("2")).err().expect("it is incomplete");
        assert_eq!(error.kind(), ErrorKind::DataLoss, "{length} bytes: {error}");
    }
    let model = Engine::default().load(folder.path(), &LoadOptions::default()).unwrap();
    assert_eq!(model.version, Some(1));
}

/// `TENON_MUTANTS` sets how many are tried of each fixture.
#[test]
fn damaged_files_give_a_result_or_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let mutant = folder.path().join("mutant.tflite");
    let mut loaded = 0;
    let mut refused = 0;
    for answers in super::answer_files(&fixture("")) {
        let original = fs::read(answers.with_extension("")).unwrap();
        let inputs = Vec::from_iter(under(&read_npz(&answers), "in/").into_values());
        for seed in 0..setting("TENON_MUTANTS").unwrap_or(20) {
            println!("{} with seed {seed}", answers.display());
            fs::write(&mutant, damage(&original, seed as u64)).unwrap();
            let setup = tight_setup("all");
            let options =
                LoadOptions { session: setup.session_options.clone(), ..LoadOptions::default() };
            let Some(model) = tolerate(setup.engine.load(&mutant, &options)) else {
                refused += 1;
                continue;
            };
            loaded += 1;
            for signature in model.signatures.iter().filter(|it| it.inputs.len() == inputs.len()) {
                tolerate(run(&model, signature, &inputs, &tight_setup("all")));
            }
        }
    }
    assert!(loaded > 0 && refused > 0, "{loaded} were loaded, and {refused} refused");
}

/// Overwrites a few of a file's int32s. Small ones are its indices, sizes and options, and changing
/// those gets further than changing its offsets.
fn damage(original: &[u8], seed: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut bytes = original.to_vec();
    // The first two are the offset of the root and the format's identifier.
    let words = &mut bytes.as_chunks_mut().0[2..];
    for _ in 0..random.usize(1..=3) {
        let is_small = |&at: &usize| (-1..8).contains(&i32::from_le_bytes(words[at]));
        let candidates = [(); 4].map(|()| random.usize(..words.len()));
        let at = candidates.into_iter().find(is_small).unwrap_or(candidates[0]);
        let extreme = random.choice([i32::MIN, i32::MAX, 1 << 16, 1 << 28]).unwrap();
        let choices = [random.i32(-2..8), random.i32(-2..8), random.i32(0..200), extreme];
        words[at] = random.choice(choices).unwrap().to_le_bytes();
    }
    bytes
}
