//! What an adapter lacks, and devices that fail.

use tenon_core::op::{Binary, Chain, Link, MatMul, Unary, View};
use tenon_core::{ErrorKind, Storage};

use super::*;

fn assert_fails(outcome: Result<impl Sized>, kind: ErrorKind, words: &str) {
    let error = outcome.err().expect("it fails");
    assert!(
        error.kind() == kind && error.to_string().contains(words),
        "{:?}: {error}",
        error.kind()
    );
}

#[test]
fn a_long_dispatch_is_folded_and_then_cut() {
    on_narrowed(
        |limits, _| limits.max_compute_workgroups_per_dimension = 7,
        |trial| {
            trial.check(Op::Unary(Unary::Neg), &[floats(&[40_001])]);
            trial.check(MatMul::default(), &[floats(&[300, 8]), floats(&[8, 200])]);
            // More than 7 × 7 groups.
            trial.check(Op::Unary(Unary::Neg), &[floats(&[160_000])]);
        },
    );
}

#[test]
fn what_cannot_be_bound_is_declined() {
    let narrow = |limits: &mut wgpu::Limits, _: &mut _| {
        (limits.max_storage_buffer_binding_size, limits.max_buffer_size) = (4096, 1 << 20);
        limits.max_storage_buffers_per_shader_stage = 6;
    };
    on_narrowed(narrow, |trial| {
        trial.check(Binary::Add, &[floats(&[32, 1]), floats(&[32])]);
        assert_fails(
            trial.run(Binary::Add, &[floats(&[33, 1]), floats(&[32])]),
            ErrorKind::Unimplemented,
            "4096 bytes",
        );
        let links = Vec::from_iter(
            (0..5).map(|i| Link { op: Binary::Add.into(), operands: vec![i, 5 + i] }),
        );
        assert_fails(
            trial.run(Chain { links }, &vec![floats(&[4]); 6]),
            ErrorKind::Unimplemented,
            "7 buffers",
        );
        assert_fails(
            trial.stream.allocate(2 << 20),
            ErrorKind::ResourceExhausted,
            "its driver allows",
        );
    });
}

#[test]
fn types_that_are_lacking_are_moved_but_not_computed() {
    on_narrowed(
        |_, features| *features = wgpu::Features::empty(),
        |trial| {
            for (dtype, words) in [(DType::I64, "no int64"), (DType::F64, "float64")] {
                let x = noise(dtype, &[3, 2]);
                trial.check(View::Transpose, &[x.clone(), vector(&[1, 0])]);
                assert_fails(
                    trial.run(Op::Unary(Unary::Neg), &[x]),
                    ErrorKind::Unimplemented,
                    words,
                );
            }
        },
    );
}

#[test]
fn any_bytes_of_a_tensor_can_be_read_but_have_no_address() {
    on_adapter(|Trial { backend, stream }| {
        let host = vector(&Vec::from_iter((0..70_000_003u32).map(|i| (i % 251) as u8)));
        let mut whole = allocate(&mut **stream, &Fact::like(&host)).unwrap();
        stream.copy(&host, &mut whole).unwrap();
        for bytes in [3..10, 1..host.len()] {
            let window = Arc::new(backend.window(whole.storage(), bytes.clone()).unwrap());
            let part = Tensor::from_storage(DType::U8, &[bytes.len()], window).unwrap();
            let mut copy = [Tensor::zeros(DType::U8, part.shape()).unwrap()];
            stream.download(&[&part], &mut copy).unwrap();
            assert!(copy[0].bytes() == &host.bytes()[bytes]);
        }
        assert_fails(
            Storage::address(whole.storage()),
            ErrorKind::Unimplemented,
            "no raw pointers",
        );
    });
}

#[test]
fn a_validation_error_and_a_lost_device_are_errors() {
    on_adapter(|trial| {
        let gpu = trial.backend.gpu.clone();
        assert_fails(
            gpu.filled(&[0; 4], wgpu::BufferUsages::empty()),
            ErrorKind::Internal,
            "wgpu refuses",
        );
        trial.check(Op::Unary(Unary::Neg), &[floats(&[4])]);
        gpu.device.destroy();
        for _ in 0..2 {
            assert_fails(
                trial.run(Op::Unary(Unary::Neg), &[floats(&[4])]),
                ErrorKind::Internal,
                "lost",
            );
        }
    });
}
