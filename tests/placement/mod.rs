//! Tests automatic placement: a run that names no device goes to a GPU that is estimated to be
//! faster than the CPU.

use std::sync::Arc;
use std::thread;
use std::time::Duration;

use tenon_core::{Backend, Fact, Kernel, Launch, Op, Stream, launch};
use tenon_cpu::{CpuBackend, CpuOptions};
use tenon_engine::{
    Device, Graph, ImportOptions, Passes, Request, Result, RunOptions, Tensor, Threshold,
};

use crate::support::setups;

/// Wraps the CPU's back end and its kernels, and delays each launch so that any GPU beats it, even
/// a simulated one.
struct Slow<T: ?Sized>(Arc<T>);

impl Backend for Slow<dyn Backend> {
    fn prepare(&self, op: &Op, inputs: &[&Fact], outputs: &[Fact]) -> Result<Arc<dyn Kernel>> {
        Ok(Arc::new(Slow(self.0.prepare(op, inputs, outputs)?)))
    }

    fn stream(&self) -> Result<Box<dyn Stream>> {
        self.0.stream()
    }

    fn speed_settings(&self) -> String {
        "slowed down for a test".into()
    }
}

impl Kernel for Slow<dyn Kernel> {
    fn specialize(self: Arc<Self>, inputs: &[&Fact], outputs: &[Fact]) -> Result<Launch> {
        let mut work = self.0.clone().specialize(inputs, outputs)?;
        launch(move |stream, inputs, outputs| {
            thread::sleep(Duration::from_millis(20));
            work(stream, inputs, outputs)
        })
    }
}

#[test]
fn auto_takes_a_gpu_that_should_be_faster_and_gives_both_estimates() {
    let (_, mut setup) = setups(&Passes::default()).remove(0);
    let Some(gpu @ Device::Gpu(number)) = setup.run_options.device else {
        return println!("skipped: TENON_DEVICE names no GPU");
    };
    let cpu: Arc<dyn Backend> = Arc::new(CpuBackend::new(CpuOptions::default()));
    setup.session_options.cpu_backend = Some(Arc::new(Slow(cpu)));
    setup.session_options.policy.visible_gpus = vec![number];
    // No run is too small for the GPU, and the estimates of both devices' times decide.
    setup.session_options.policy.threshold = Threshold { least_flops: 0.0, is_decisive: false };

    // The graph in `graph.pb` is one `MatMul`, which squares a 2x2 matrix.
    let graph = Graph::new();
    graph
        .import_file(
            concat!(env!("CARGO_MANIFEST_DIR"), "/graph.pb").as_ref(),
            &ImportOptions::default(),
        )
        .unwrap();
    let [input, output] = ["input", "output"].map(|name| graph.find_output(name).unwrap());
    let session = setup.session(&graph);
    let call =
        session.call(Request { feeds: vec![input], fetches: vec![output], ..Request::default() });
    let feeds = [Tensor::new(&[2, 2], &[1f32, 2.0, 3.0, 4.0]).unwrap()];

    let product = session.placement(&call, &feeds, RunOptions::default()).unwrap().nodes.remove(0);
    assert_eq!(product.device, gpu, "{}", product.reason);
    assert!(product.reason.contains("on the GPU, copies included, and "), "{}", product.reason);
    let results = session.run(&call, &feeds, RunOptions::default()).unwrap();
    assert_eq!(results[0].data::<f32>(), [7.0, 10.0, 15.0, 22.0]);
}
