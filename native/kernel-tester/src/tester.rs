//! Compares the back ends under test with the reference, one op at a time.

use std::sync::Arc;

use tenon_core::op::{Epilogue, Unary};
use tenon_core::{Backend, DType, Fact, Op, Tensor};

use crate::random::Random;
use crate::runner::{Operands, Runner};
use crate::shorthand::{FULL_EPILOGUE, output_shape};
use crate::tolerance::Tolerance;

/// The kind of back end under test, which decides the data and how many cases are affordable.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Target {
    /// Its kernels are compiled already, so it runs hundreds of seeds. Its random floats use the
    /// whole mantissa, so sums depend on their order and are compared by `Tolerance::Reordered`.
    Cpu,
    /// It compiles a kernel for each formula, and CI runs it in software, so it gets a few seeds
    /// and epilogues. Its data adds up exactly, and is compared by [`Tolerance::Relative`].
    Gpu,
}

/// How many seeds a case runs with on each [`Target`].
#[derive(Clone, Copy, Debug)]
pub struct Seeds {
    /// The number on the CPU.
    pub cpu: u64,
    /// The number on a GPU.
    pub gpu: u64,
}

/// The back ends under test, the reference, and the source of their inputs.
///
/// Each `check` method panics on the first difference.
pub struct KernelTester {
    /// The source of sizes and data.
    pub random: Random,
    target: Target,
    reference: Runner,
    /// Each back end under test, with its name in messages.
    subjects: Vec<(String, Runner)>,
    /// What `random` started from, for messages.
    seed: u64,
    /// How many ops have been compared.
    checks: usize,
}

impl KernelTester {
    /// A tester with no back end under test yet.
    pub fn new(target: Target, reference: Arc<dyn Backend>) -> Self {
        let seed = 0;
        let random = match target {
            Target::Cpu => Random::in_thousandths(seed),
            Target::Gpu => Random::in_quarters(seed),
        };
        let reference = Runner::new(reference);
        Self { random, target, reference, subjects: Vec::new(), seed, checks: 0 }
    }

    /// Adds a back end to test.
    pub fn with_subject(mut self, name: impl Into<String>, subject: Runner) -> Self {
        self.subjects.push((name.into(), subject));
        self
    }

    /// The first back end under test.
    pub fn subject(&mut self) -> &mut Runner {
        &mut self.subjects[0].1
    }

    /// The kind of back end under test.
    pub fn target(&self) -> Target {
        self.target
    }

    /// The seed of the current case.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// Runs a case once for each seed from 0. What it draws depends on that seed alone.
    pub fn for_seeds(&mut self, seeds: Seeds, mut case: impl FnMut(&mut Self)) {
        let count = match self.target {
            Target::Cpu => seeds.cpu,
            Target::Gpu => seeds.gpu,
        };
        let checks_before = self.checks;
        for seed in 0..count {
            self.seed = seed;
            self.random.reseed(seed);
            case(self);
        }
        assert!(count == 0 || self.checks > checks_before, "no seed gave a valid case");
    }

    /// Checks an op within the target's usual tolerance.
    pub fn check(&mut self, op: impl Into<Op>, inputs: &[Tensor]) {
        let tolerance = match self.target {
            Target::Cpu => Tolerance::Reordered,
            Target::Gpu => Tolerance::Relative { floor: 0.2 },
        };
        self.check_within(tolerance, op, inputs);
    }

    /// Checks that an op gives the same bits, except in a NaN.
    pub fn check_exactly(&mut self, op: impl Into<Op>, inputs: &[Tensor]) {
        self.check_within(Tolerance::Exact, op, inputs);
    }

    /// Checks all outputs of an op.
    pub fn check_within(&mut self, tolerance: Tolerance, op: impl Into<Op>, inputs: &[Tensor]) {
        // A back end may prepare constant operands differently, so both kinds must be covered.
        let operands = self.random.pick(&[Operands::Constant, Operands::Fed]);
        self.check_as(operands, tolerance, op.into(), inputs);
    }

    /// As [`Self::check_within`], for operands of one kind.
    pub fn check_as(
        &mut self,
        operands: Operands,
        tolerance: Tolerance,
        op: Op,
        inputs: &[Tensor],
    ) {
        assert!(!self.subjects.is_empty(), "no back end is under test");
        self.checks += 1;
        let seed = self.seed;
        let case = || describe(seed, &op, inputs, operands);

        let expected = self.reference.run_all(&op, inputs, operands);
        let expected = expected.unwrap_or_else(|why| panic!("the reference, {}: {why}", case()));
        for (name, subject) in &mut self.subjects {
            let actual = subject.run_all(&op, inputs, operands);
            let actual = actual.unwrap_or_else(|why| panic!("{name}, {}: {why}", case()));
            for (output, (expected, actual)) in expected.iter().zip(&actual).enumerate() {
                if let Some(violation) = tolerance.violation(expected, actual) {
                    panic!("{name}, {}: in output {output}, {violation}", case());
                }
            }
        }
    }

    /// As [`Self::check`] for random shapes: it does nothing if the op refuses them, or if its
    /// output would be empty.
    pub fn check_if_valid(&mut self, op: impl Into<Op>, inputs: &[Tensor]) {
        let op = op.into();
        if output_shape(op.clone(), inputs).is_some_and(|shape| !shape.contains(&0)) {
            self.check(op, inputs);
        }
    }

    /// As [`Self::check_if_valid`] for a product or a convolution, under a random epilogue.
    pub fn check_with_any_epilogue(&mut self, op: impl Fn(Epilogue) -> Op, inputs: &[Tensor]) {
        let Some(shape) = output_shape(op(Epilogue::default()), inputs) else { return };
        let epilogue = self.any_epilogue();
        let operands = self.epilogue_operands(epilogue, inputs[0].dtype(), &shape);
        self.check_if_valid(op(epilogue), &[inputs, &operands].concat());
    }

    /// Checks that each back end refuses the data with the reference's error.
    pub fn check_refusal(&mut self, op: impl Into<Op>, inputs: &[Tensor]) {
        let op = op.into();
        let case = describe(self.seed, &op, inputs, Operands::Fed);
        let expected = self.reference.run_all(&op, inputs, Operands::Fed).expect_err(&case);
        for (name, subject) in &mut self.subjects {
            let actual = subject.run_all(&op, inputs, Operands::Fed).expect_err(&case);
            assert_eq!(actual.kind(), expected.kind(), "{name}, {case}");
            assert_eq!(actual.to_string(), expected.to_string(), "{name}, {case}");
        }
    }

    /// Random values for the scale, bias and residual that an epilogue has.
    pub fn epilogue_operands(
        &mut self,
        epilogue: Epilogue,
        dtype: DType,
        output_shape: &[usize],
    ) -> Vec<Tensor> {
        let channels = &output_shape[output_shape.len() - 1..];
        let mut operands = Vec::new();
        if epilogue.scale {
            operands.push(self.random.tensor(dtype, channels));
        }
        if epilogue.bias {
            operands.push(self.random.tensor(dtype, channels));
        }
        if epilogue.residual {
            operands.push(self.random.tensor(dtype, output_shape));
        }
        operands
    }

    /// Converts a tensor that has elements, as the reference's `Cast` does.
    pub fn cast(&mut self, x: Tensor, dtype: DType) -> Tensor {
        self.reference.run(Op::Cast(dtype), &[x]).unwrap()
    }

    fn any_epilogue(&mut self) -> Epilogue {
        use Unary::{Asinh, Relu, Relu6, Swish};
        let random = &mut self.random;
        match self.target {
            Target::Gpu => random.pick(&[Epilogue::default(), FULL_EPILOGUE]),
            Target::Cpu => Epilogue {
                scale: random.flip(),
                bias: random.flip(),
                residual: random.flip(),
                // Asinh stands for the functions that have no vector form.
                activation: random.pick(&[
                    None,
                    None,
                    Some(Relu),
                    Some(Relu6),
                    Some(Swish),
                    Some(Asinh),
                ]),
            },
        }
    }
}

/// Names a case in a failure's message.
fn describe(seed: u64, op: &Op, inputs: &[Tensor], operands: Operands) -> String {
    let facts: Vec<String> = inputs.iter().map(|x| Fact::like(x).to_string()).collect();
    format!("seed {seed}, {op:?} of {} ({operands:?})", facts.join(", "))
}
