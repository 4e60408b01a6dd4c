//! The pool on a driver, and adopted memory.

use std::sync::Arc;
use std::thread;

use tenon_core::{DType, ErrorKind, GpuOptions, Tensor};

use crate::support::{Caller, address, count, on_any_gpu, open, ramp, simulated};

const MIB: usize = 1 << 20;

/// Fills 8 MiB of room with a tensor that only the stream still holds.
fn run_out_and_recover(mut caller: Caller, why: &str) {
    caller.check_run(4, 1);
    drop(caller.bring(&ramp(5 * MIB / 4)).unwrap());
    let held = caller.allocate(DType::U8, &[6 * MIB]).unwrap();
    let error = caller.allocate(DType::U8, &[3 * MIB]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ResourceExhausted);
    assert!(error.message().contains("3145728 bytes") && error.message().contains(why), "{error}");
    drop(held);
    assert!(caller.allocate(DType::U8, &[3 * MIB]).is_ok());
    (0..3).for_each(|seed| caller.check_run(4, seed));
    assert!(caller.backend.memory().peak <= 8 * MIB);
}

#[test]
fn reaching_the_limit_leaves_the_back_end_usable() {
    let options = GpuOptions { memory_limit: Some(8 * MIB), ..GpuOptions::default() };
    on_any_gpu(|| run_out_and_recover(Caller::of(open(0, options)), "the limit is 8388608"));
}

#[test]
fn filling_the_card_leaves_the_back_end_usable() {
    let settings = [("SIMULATED_CUDA_MEMORY", "8388608")];
    simulated(&settings, || run_out_and_recover(Caller::on(0), "too little left"));
}

#[test]
fn a_graph_is_not_replayed_on_memory_that_was_freed_since() {
    let options = GpuOptions { memory_limit: Some(MIB), ..GpuOptions::default() };
    on_any_gpu(|| {
        let mut caller = Caller::of(open(0, options));
        for _ in 0..3 {
            (0..3).for_each(|seed| caller.check_run(4, seed));
            assert!(caller.allocate(DType::U8, &[MIB]).is_err());
            assert_eq!(caller.backend.memory().reserved, caller.backend.memory().in_use);
        }
    });
}

#[test]
fn all_is_given_back_on_any_thread_and_a_survivor_stays_readable() {
    simulated(&[], || {
        let live = || ["allocated_bytes", "pinned_bytes", "streams"].map(|name| count(name, 0));
        let mut caller = Caller::on(0);
        (0..3).for_each(|seed| caller.check_run(100, seed));
        let survivor = caller.bring(&ramp(64)).unwrap();
        caller.stream.synchronize().unwrap();
        assert_eq!(count("allocated_bytes", 0), caller.backend.memory().reserved as u64);

        thread::spawn(move || drop(caller)).join().unwrap();
        assert_eq!(live(), [256, 0, 0]);
        assert_eq!(Caller::on(0).fetch(&survivor).unwrap(), ramp(64));
        thread::spawn(move || drop(survivor)).join().unwrap();
        assert_eq!(live(), [0, 0, 0]);
    });
}

#[test]
fn adopted_memory_is_read_in_place_and_never_freed() {
    on_any_gpu(|| {
        let (mut owner, mut borrower) = (Caller::on(0), Caller::on(0));
        let whole = owner.bring(&ramp(64)).unwrap();
        owner.stream.synchronize().unwrap();
        let storage = borrower.backend.adopt(address(&whole) + 4, 8).unwrap();
        let part = Tensor::from_storage(DType::I32, &[2], Arc::new(storage)).unwrap();
        assert_eq!(borrower.fetch(&part).unwrap().data::<i32>(), [1, 2]);
        drop((part, borrower));
        assert_eq!(owner.fetch(&whole).unwrap(), ramp(64));
    });
}

#[test]
fn a_wrong_pointer_is_refused() {
    simulated(&[], || {
        let mut callers = [0, 1].map(Caller::on);
        let [own, foreign] = callers.each_mut().map(|it| it.allocate(DType::U8, &[256]).unwrap());
        let host = [0u8; 16];
        for (pointer, why) in [
            (0, "not an address of GPU memory"),
            (host.as_ptr().addr() as u64, "not an address of GPU memory"),
            (address(&foreign), "on CUDA device 1, not 0"),
            (address(&own) + 248, "but 8 are there"),
        ] {
            let error = callers[0].backend.adopt(pointer, 16).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::InvalidArgument);
            assert!(error.message().contains(why), "{error}");
        }
    });
}
