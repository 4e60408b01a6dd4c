//! Where WGSL's arithmetic is looser than TensorFlow's.

use tenon_core::op::{Binary, Chain, Gather, Link, Unary};

use super::*;

fn awkward() -> Vec<f32> {
    let magnitudes =
        [0.0, 1e-20, 1e-6, 0.01, 0.28, 0.3, 0.49, 0.5, 0.8, 0.999, 1.0, 1.001, 1.5, 2.0, 2.5, 3.0];
    let large = [
        std::f32::consts::PI,
        7.0,
        21.0,
        30.5,
        80.0,
        89.0,
        200.0,
        12345.678,
        3e9,
        1e18,
        f32::INFINITY,
    ];
    magnitudes.into_iter().chain(large).flat_map(|x| [x, -x]).chain([f32::NAN]).collect()
}

#[test]
fn functions_of_one_float() {
    use Unary::*;
    let x = [vector(&awkward())];
    on_adapter(|trial| {
        for op in [
            Abs,
            Acos,
            Acosh,
            Asin,
            Asinh,
            Atan,
            Atanh,
            Ceil,
            Cos,
            Cosh,
            Elu,
            Erf,
            Erfc,
            Exp,
            Expm1,
            Floor,
            HardSwish,
            IsFinite,
            IsInf,
            IsNan,
            LeakyRelu(0.2),
            Log,
            Log1p,
            Neg,
            Reciprocal,
            Relu,
            Relu6,
            Round,
            Rsqrt,
            Selu,
            Sigmoid,
            Sign,
            Sin,
            Sinh,
            Softplus,
            Softsign,
            Sqrt,
            Square,
            Swish,
            Tan,
            Tanh,
        ] {
            trial.check_above(1e-30, Op::Unary(op), &x);
        }
        // The CPU's are close to x times one, but not to a tiny product.
        [Gelu, GeluTanh].into_iter().for_each(|op| trial.check(Op::Unary(op), &x));
        [DType::I32, DType::U8, DType::Bool]
            .into_iter()
            .for_each(|to| trial.check(Op::Cast(to), &x));
    });
}

fn all_pairs<T: tenon_core::Element + Copy>(left: &[T], right: &[T]) -> [Tensor; 2] {
    let (x, y): (Vec<T>, Vec<T>) =
        left.iter().flat_map(|&x| right.iter().map(move |&y| (x, y))).unzip();
    [vector(&x), vector(&y)]
}

#[test]
fn functions_of_two_floats() {
    use Binary::*;
    let pairs = all_pairs(&awkward(), &awkward());
    on_adapter(|trial| {
        for op in [
            Add,
            Atan2,
            Div,
            DivNoNan,
            Equal,
            FloorDiv,
            FloorMod,
            Greater,
            GreaterEqual,
            Less,
            LessEqual,
            Maximum,
            Minimum,
            Mod,
            Mul,
            MulNoNan,
            NotEqual,
            Pow,
            SquaredDifference,
            Sub,
            TruncateDiv,
            Xdivy,
            Xlogy,
        ] {
            trial.check_above(1e-30, op, &pairs);
        }
    });
}

#[test]
fn integers_wrap_and_round_as_on_the_cpu() {
    use Binary::*;
    let all = [i32::MIN, -77, -3, -1, 1, 2, 7, 31, 32, 1 << 20, i32::MAX];
    on_adapter(|trial| {
        for op in [Div, FloorDiv, FloorMod, LeftShift, Mod, Mul, RightShift, SquaredDifference] {
            trial.check(op, &all_pairs(&all, &all));
            if trial.backend.gpu.has_int64 {
                let wide = all.map(|x| i64::from(x) * 0x1_0000_0000 + i64::from(x & 5));
                trial.check(op, &all_pairs(&wide, &[wide, all.map(i64::from)].concat()));
            }
        }
        trial.check(Pow, &all_pairs(&all, &[0, 1, 5, 31, i32::MAX]));
    });
}

#[test]
fn errors_in_the_data_are_worded_as_on_the_cpu_and_leave_no_trace() {
    on_adapter(|trial| {
        trial.check_refusal(Binary::FloorDiv, &[vector(&[4, 5, 6]), vector(&[1, 0, 2])]);
        trial.check_refusal(Binary::Pow, &[vector(&[4, 5]), vector(&[1, -3])]);
        for indices in [vector(&[0, -1]), vector(&[1i64 << 32, 2]), vector(&[2u8, 200])] {
            trial.check_refusal(Gather::default(), &[floats(&[3, 2]), indices, Tensor::scalar(0)]);
        }
        trial.check(Binary::FloorDiv, &[vector(&[4, 5, 6]), vector(&[1, 3, 2])]);
    });
}

#[test]
fn quotients_and_roots_are_rounded_correctly_however_rough_the_gpus_own_are() {
    let mut state = 1u64;
    let mut any_bits = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        f32::from_bits((state >> 32) as u32)
    };
    // Any floats, then whole quotients, then squares.
    let mut pairs = Vec::from_iter((0..50_000).map(|_| [any_bits(), any_bits()]));
    pairs.extend((1..100).flat_map(|n| (1..100).map(move |d| [(n * d) as f32, d as f32])));
    pairs.extend((1..4096).map(|n| [(n * n) as f32, n as f32]));
    pairs.retain(|[x, y]| [*x, *y, x / y].iter().all(|value| !value.is_subnormal()));
    let [x, y] = [0, 1].map(|side| vector(&Vec::from_iter(pairs.iter().map(|pair| pair[side]))));

    let too_low = |text| roughened(text, "- 3u");
    let too_high = |text| roughened(text, "+ 3u");
    for miscompile in [too_low as fn(String) -> String, too_high] {
        let Some(mut gpu) = open() else { return };
        gpu.miscompile = miscompile;
        let mut trial = Trial::new(gpu, GpuOptions::default());
        let quotients = trial.run(Binary::Div, &[x.clone(), y.clone()]).unwrap().remove(0);
        let roots = trial.run(Unary::Sqrt, std::slice::from_ref(&x)).unwrap().remove(0);
        let is_same = |a: f32, b: f32| a.to_bits() == b.to_bits() || (a.is_nan() && b.is_nan());
        for (at, &[x, y]) in pairs.iter().enumerate() {
            assert!(is_same(quotients.data()[at], x / y), "{x:e} / {y:e}");
            assert!(is_same(roots.data()[at], x.sqrt()), "the root of {x:e}");
        }
    }
}

/// Moves each result of WGSL's own division and root by some units in the last place.
fn roughened(text: String, change: &str) -> String {
    ["x / y", "sqrt(x)"].into_iter().fold(text, |text, own| {
        let exact = format!("-> T {{ return {own}; }}");
        assert!(text.contains(&exact));
        let moved = format!("bitcast<f32>(bitcast<u32>({own}) {change})");
        text.replace(&exact, &format!("-> T {{ return select({moved}, 0.0, x == 0.0); }}"))
    })
}

#[test]
fn a_chain_keeps_the_order_of_its_sums() {
    let link = |op: Binary, operands: [usize; 2]| Link { op: op.into(), operands: operands.into() };
    let there_and_back =
        Chain { links: vec![link(Binary::Add, [0, 1]), link(Binary::Sub, [2, 1])] };
    on_adapter(|trial| {
        let sums = trial.run(there_and_back, &[vector(&[1f32; 4]), vector(&[1e9f32; 4])]);
        assert_eq!(sums.unwrap()[0].data::<f32>(), [0.0; 4]);
    });
}
