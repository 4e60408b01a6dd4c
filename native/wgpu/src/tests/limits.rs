//! Tests adapters that have low limits or lack features, and devices that fail.

use std::sync::Arc;

use tenon_core::op::{Binary, Chain, MatMul, Unary, View};
use tenon_core::{Complex64, DType, ErrorKind, GpuOptions, Op, Result, Tensor};
use tenon_kernel_tester::{KernelTester, ints, link, vector};

use super::{on_adapter, open, open_restricted, tester_on};

fn restricted_tester(
    restrict: impl FnOnce(&mut wgpu::Limits, &mut wgpu::Features),
) -> Option<KernelTester> {
    Some(tester_on(open_restricted(restrict)?, GpuOptions::default()))
}

fn assert_fails(outcome: Result<impl Sized>, kind: ErrorKind, words: &str) {
    let error = outcome.err().expect("it fails");
    assert_eq!(error.kind(), kind, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}

#[test]
fn a_long_dispatch_is_folded_and_then_cut() {
    let tester = restricted_tester(|limits, _| limits.max_compute_workgroups_per_dimension = 7);
    let Some(mut tester) = tester else { return };
    // The first length needs more than 7 workgroups, which are laid out over two axes. The second
    // needs more than 7 × 7, and so takes several dispatches.
    for length in [40_001, 160_000] {
        let x = tester.random.floats(&[length]);
        tester.check(Unary::Neg, &[x]);
    }
    let matrices = [[300, 8], [8, 200]].map(|shape| tester.random.floats(&shape));
    tester.check(MatMul::default(), &matrices);
}

#[test]
fn complex128_is_declined_even_where_it_is_only_moved() {
    let Some(mut tester) = restricted_tester(|_, _| ()) else { return };
    let z = Tensor::scalar(Complex64::ONE);
    let error = tester.subject().run(Op::Cast(z.dtype()), &[z]).unwrap_err();
    assert!(error.message().contains("no kernels for complex128"), "{error}");
}

#[test]
fn what_cannot_be_bound_is_declined() {
    let tester = restricted_tester(|limits, _| {
        limits.max_storage_buffer_binding_size = 4096;
        limits.max_buffer_size = 1 << 20;
        limits.max_storage_buffers_per_shader_stage = 6;
    });
    let Some(mut tester) = tester else { return };
    // A column and this row broadcast to 32 × 32 floats, which are 4096 bytes, or to a row more.
    let row = tester.random.floats(&[32]);
    let fitting = tester.random.floats(&[32, 1]);
    let too_long = tester.random.floats(&[33, 1]);
    tester.check(Binary::Add, &[fitting, row.clone()]);

    let runner = tester.subject();
    let sum = runner.run(Binary::Add, &[too_long, row.clone()]);
    assert_fails(sum, ErrorKind::Unimplemented, "4096 bytes");

    // Six inputs and the output need one buffer more than the limit.
    let links = (0..5).map(|i| link(Binary::Add, &[i, 5 + i])).collect();
    let sum_of_six = runner.run(Chain { links }, &vec![row; 6]);
    assert_fails(sum_of_six, ErrorKind::Unimplemented, "7 buffers");

    let too_large = runner.stream.allocate(2 << 20);
    assert_fails(too_large, ErrorKind::ResourceExhausted, "its driver allows");
}

#[test]
fn types_that_are_lacking_are_moved_but_not_computed() {
    let tester = restricted_tester(|_, features| *features = wgpu::Features::empty());
    let Some(mut tester) = tester else { return };
    for (dtype, words) in [(DType::I64, "no int64"), (DType::F64, "float64")] {
        let x = tester.random.tensor(dtype, &[3, 2]);
        tester.check(View::Transpose, &[x.clone(), ints(&[1, 0])]);
        assert_fails(tester.subject().run(Unary::Neg, &[x]), ErrorKind::Unimplemented, words);
    }
}

#[test]
fn any_bytes_of_a_tensor_can_be_read_but_have_no_address() {
    on_adapter(|tester| {
        let runner = tester.subject();
        // This is more than one submission transfers.
        let host = vector(&Vec::from_iter((0..70_000_003u32).map(|i| (i % 251) as u8)));
        let whole = runner.upload(&host).unwrap();
        for bytes in [3..10, 1..host.len()] {
            let window = Arc::new(runner.backend.window(whole.storage(), bytes.clone()).unwrap());
            let part = Tensor::from_storage(DType::U8, &[bytes.len()], window).unwrap();
            assert!(runner.download(&part).unwrap().bytes() == &host.bytes()[bytes]);
        }
        assert_fails(whole.storage().address(), ErrorKind::Unimplemented, "no raw pointers");
    });
}

#[test]
fn a_validation_error_and_a_lost_device_are_errors() {
    let Some(gpu) = open().map(Arc::new) else { return };
    let mut tester = tester_on(gpu.clone(), GpuOptions::default());
    let inputs = [tester.random.floats(&[4])];

    let useless_buffer = gpu.buffer_with(&[0; 4], wgpu::BufferUsages::empty());
    assert_fails(useless_buffer, ErrorKind::Internal, "wgpu refuses");
    tester.check(Unary::Neg, &inputs);

    gpu.device.destroy();
    for _ in 0..2 {
        assert_fails(tester.subject().run(Unary::Neg, &inputs), ErrorKind::Internal, "lost");
    }
}
