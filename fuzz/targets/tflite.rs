//! Fuzzes the reader and the translation of `.tflite` files. Each signature of a model that loads
//! is called with zeros.
//!
//! Any error is fine but an internal one, on which `tolerate` panics.

#![no_main]

use std::fs;

use tenon_engine::{LoadOptions, Request, SignatureTensor, Tensor};
use tenon_fuzz::properties::hostile::{tight_setup, tolerate};
use tenon_fuzz::scratch;

/// An input with more elements than this is not made.
const MAX_ELEMENTS: usize = 1 << 16;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = scratch().join("model.tflite");
    fs::write(&file, bytes).unwrap();
    let setup = tight_setup("all");
    let options = LoadOptions {
        session: setup.session_options.clone(),
        interrupts: setup.run_options.interrupts,
        ..LoadOptions::default()
    };
    let Some(model) = tolerate(setup.engine.load(&file, &options)) else { return };
    for signature in &model.signatures {
        let Some(feeds) = signature.inputs.iter().map(zeros).collect::<Option<Vec<_>>>() else {
            continue;
        };
        let call = model.session.call(Request {
            feeds: signature.inputs.iter().map(|input| input.endpoint).collect(),
            fetches: signature.outputs.iter().map(|output| output.endpoint).collect(),
            targets: Vec::new(),
        });
        tolerate(model.session.run(&call, &feeds, setup.run_options));
    }
});

/// A small feed for an input. Each open axis has two elements.
fn zeros(input: &SignatureTensor) -> Option<Tensor> {
    let dims = input.shape.dims().unwrap_or_default();
    let sizes = Vec::from_iter(dims.iter().map(|dim| dim.size().unwrap_or(2)));
    let count = sizes.iter().copied().fold(1, usize::saturating_mul);
    if count > MAX_ELEMENTS {
        return None;
    }
    Tensor::zeros(input.data_type.dtype().ok()?, &sizes).ok()
}
