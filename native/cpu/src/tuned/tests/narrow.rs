//! Checks the kernels for bfloat16 and 8-bit tensors against the general ones, which decode to
//! float32 first.
//!
//! Floats are multiples of 1/4 and scales are powers of two. So bfloat16 holds every operand, all
//! sums are exact, and the results must be equal even where they are rounded.

use tenon_core::op::{
    Attention, Binary, Chain, Conv, ConvKind, Epilogue, MatMul, PadMode, Padding, Pool, PoolKind,
    Precision, Reduce, Reduction, Unary,
};
use tenon_core::{DType, Op, Tensor};
use tenon_kernel_tester::cases::spatial_only;
use tenon_kernel_tester::{KernelTester, Random, Tolerance, conv, ints, link, output_shape};

use super::{check_tuned, seeds, tester};
use crate::fused::{DynamicRange, Encoding, Grid, Lookup, Narrow, Requantization, WinogradConv};

const BYTES: [DType; 2] = [DType::U8, DType::I8];

fn for_seeds(count: u64, case: impl FnMut(&mut KernelTester)) {
    let mut tester = tester();
    tester.random = Random::in_quarters(0);
    tester.for_seeds(seeds(count), case);
}

/// An op with its inputs, which is put together an input at a time.
struct Case {
    narrow: Narrow,
    inputs: Vec<Tensor>,
}

impl Case {
    fn new(op: impl Into<Op>) -> Self {
        Self { narrow: Narrow::new(op, Vec::new(), Encoding::Plain), inputs: Vec::new() }
    }

    fn add(&mut self, tensor: Tensor, encoding: Encoding) {
        self.inputs.push(tensor);
        self.narrow.inputs.push(encoding);
    }

    fn add_random(&mut self, random: &mut Random, shape: &[usize], encoding: Encoding) {
        self.add(random.tensor(encoding.dtype(DType::F32), shape), encoding);
    }

    /// Returns `None` if the random shapes do not suit the op, or leave it nothing to do.
    fn output_shape(&self) -> Option<Vec<usize>> {
        output_shape(self.narrow.clone(), &self.inputs).filter(|shape| !shape.contains(&0))
    }

    fn check(self, tester: &mut KernelTester, tolerance: Tolerance) {
        if self.output_shape().is_some() {
            check_tuned(tester, tolerance, self.narrow, &self.inputs);
        }
    }
}

/// Equal but for the sign of zero, in float32 and in bytes. A bfloat16 may be off by its last bit.
const EQUAL: Tolerance = Tolerance::Relative { floor: 1e-3 };

/// A product with no epilogue, and the shapes of its operands.
struct Product {
    op: Op,
    left: Vec<usize>,
    right: Vec<usize>,
    /// The shape of the result, which a transposed convolution is told.
    result: Option<Vec<usize>>,
}

impl Product {
    fn matmul(random: &mut Random) -> Self {
        let rows = random.pick(&[1, 5, 13, 70, 300]);
        // The greatest depth takes several blocks in every arithmetic.
        let depth = random.pick(&[1, 7, 64, 130, 2310]);
        let columns = random.pick(&[1, 16, 37, 64, 300]);
        let transpose_b = random.flip();
        let right = if transpose_b { vec![columns, depth] } else { vec![depth, columns] };
        let rows = if depth > 1000 { rows.min(13) } else { rows };
        Self {
            op: MatMul { transpose_b, ..MatMul::default() }.into(),
            left: vec![rows, depth],
            right,
            result: None,
        }
    }

    fn convolution(random: &mut Random) -> Self {
        let axes = random.pick(&[1, 2, 2, 2]);
        let groups = random.pick(&[1, 1, 1, 2]);
        let group_in = random.pick(&[2, 3, 4, 16, 21]);
        let strides = random.sizes(axes, 2);
        let conv =
            Conv::new(ConvKind::Forward, strides, random.sizes(axes, 2), random.padding(axes, 2));
        let left =
            [&[random.up_to(2)], &random.sizes(axes, 60 / axes)[..], &[groups * group_in]].concat();
        let right =
            [&random.sizes(axes, 3)[..], &[group_in, groups * random.pick(&[3, 16, 40, 64])]]
                .concat();
        Self { op: conv.into(), left, right, result: None }
    }

    fn transposed(random: &mut Random) -> Self {
        let stride = random.up_to(3);
        let [height, width] = [random.up_to(9), random.up_to(12)];
        let [read, written] = [random.pick(&[3, 16, 20]), random.pick(&[5, 32])];
        Self {
            op: conv(ConvKind::Transposed, &[stride; 2], Padding::Same).into(),
            left: vec![2, height, width, read],
            right: vec![random.up_to(4), random.up_to(4), written, read],
            result: Some(vec![2, height * stride, width * stride, written]),
        }
    }

    fn any(random: &mut Random) -> Self {
        let kinds =
            [Self::matmul, Self::matmul, Self::convolution, Self::convolution, Self::transposed];
        random.pick(&kinds)(random)
    }

    fn depthwise(random: &mut Random) -> Self {
        let strides = random.picks(2, &[1, 1, 2, 3]);
        let conv = Conv::new(
            ConvKind::Depthwise,
            strides,
            random.picks(2, &[1, 1, 2]),
            random.padding(2, 3),
        );
        let channels = random.pick(&[2, 16, 21, 150]);
        Self {
            op: conv.into(),
            left: vec![random.up_to(2), random.up_to(20), random.up_to(30), channels],
            right: [&random.picks(2, &[1, 2, 3, 3, 5, 7])[..], &[channels, 1]].concat(),
            result: None,
        }
    }

    fn into_case(self, random: &mut Random, [left, right]: [Encoding; 2]) -> Case {
        let mut case = Case::new(self.op);
        case.add_random(random, &self.left, left);
        case.add_random(random, &self.right, right);
        if let Some(result) = self.result {
            case.add(ints(&result), Encoding::Plain);
        }
        case
    }
}

/// Gives a product a scale of this power of two, a bias, and perhaps a residual and an activation.
fn add_epilogue(
    case: &mut Case,
    random: &mut Random,
    scale: f32,
    residual: Option<Encoding>,
    activation: Option<Unary>,
) {
    let Some(shape) = case.output_shape() else { return };
    let channels = shape[shape.len() - 1];
    let scales = Vec::from_iter((0..channels).map(|_| scale * random.pick(&[0.5, 1.0, -1.0])));
    case.add(Tensor::new(&[channels], &scales).unwrap(), Encoding::Plain);
    case.add_random(random, &[channels], Encoding::Plain);
    if let Some(encoding) = residual {
        case.add_random(random, &shape, encoding);
    }

    let epilogue = Epilogue { scale: true, bias: true, residual: residual.is_some(), activation };
    case.narrow.op = match case.narrow.op.as_fused::<WinogradConv>() {
        Some(it) => WinogradConv { conv: Conv { epilogue, ..it.conv.clone() }, ..*it }.into(),
        None => {
            let mut op = case.narrow.op.clone();
            *op.epilogue_mut().unwrap() = epilogue;
            op
        }
    };
}

/// Gives a product any epilogue, with a residual and a result of float32 or bfloat16.
fn add_float_epilogue(case: &mut Case, random: &mut Random) {
    let residual = random.flip().then(|| float_encoding(random));
    let activation = any_activation(random);
    add_epilogue(case, random, 0.25, residual, activation);
    case.narrow.output = float_encoding(random);
}

/// The last is no clamp, so it takes the kernels' other way, but is exact too.
fn any_activation(random: &mut Random) -> Option<Unary> {
    random.pick(&[None, Some(Unary::Relu), Some(Unary::Relu6), Some(Unary::Abs)])
}

fn float_encoding(random: &mut Random) -> Encoding {
    random.pick(&[Encoding::Plain, Encoding::BFloat16])
}

/// Levels with this scale, and a zero point near the middle of their type.
fn grid(random: &mut Random, dtype: DType, scale: f32) -> Grid {
    Grid::new(dtype, scale, Grid::first_level(dtype) + random.pick(&[128, 128, 100, 141]))
}

/// What a product writes: its sums as they are, rounded and clamped to some of a type's levels.
fn clamped_levels(random: &mut Random) -> Grid {
    let grid = Grid::new(random.pick(&BYTES), 1.0, 0);
    Grid {
        lowest: grid.lowest + random.pick(&[0, 3]),
        highest: grid.highest - random.pick(&[0, 50]),
        ..grid
    }
}

#[test]
fn products_of_bfloat16() {
    for_seeds(250, |tester| {
        let random = &mut tester.random;
        let mut product = Product::any(random);
        product.op = product.op.with_precision(Precision::BFloat16).unwrap();
        let left = float_encoding(random);
        let mut case = product.into_case(random, [left, Encoding::Plain]);
        add_float_epilogue(&mut case, random);
        case.check(tester, EQUAL);
    });
}

#[test]
fn winograd_in_bfloat16() {
    for_seeds(50, |tester| {
        let random = &mut tester.random;
        let plain = conv(ConvKind::Forward, &[1, 1], random.padding(2, 2));
        let op =
            WinogradConv { conv: Conv { precision: Precision::BFloat16, ..plain }, tile_side: 2 };
        let [read, written] = [random.pick(&[9, 32, 70]), random.pick(&[8, 37, 128])];
        let left = vec![random.up_to(2), random.up_to(15), random.up_to(15), read];
        let product =
            Product { op: op.into(), left, right: vec![3, 3, read, written], result: None };
        let mut case = product.into_case(random, [Encoding::BFloat16, Encoding::Plain]);

        // Its patches must be summed directly. Their transforms would round the other pixels away.
        if random.flip() {
            let x = case.inputs[0].data_mut::<tenon_core::bf16>();
            x[random.below(x.len())] = tenon_core::bf16::from_f32(1024.0);
        }
        add_float_epilogue(&mut case, random);
        case.check(tester, EQUAL);
    });
}

/// The probabilities are rounded too, so the general kernel's are given a bound.
#[test]
fn attention_in_bfloat16() {
    for_seeds(12, |tester| {
        let random = &mut tester.random;
        let [queries, keys] = [random.up_to(70), random.up_to(150)];
        let [depth, width] = [random.pick(&[7, 32]), random.pick(&[5, 64])];
        let shapes = [[2, queries, depth], [2, keys, depth], [2, keys, width]];
        let inputs = shapes.map(|shape| random.floats(&shape));
        let op =
            Op::from(Attention::new(0.125, false)).with_precision(Precision::BFloat16).unwrap();
        check_tuned(tester, Tolerance::Absolute(2.0 / 256.0), op, &inputs);
    });
}

#[test]
fn products_of_levels() {
    for_seeds(300, |tester| {
        let random = &mut tester.random;
        let dtype = random.pick(&BYTES);
        let left = Encoding::Levels(grid(random, dtype, 1.0));
        let right = Encoding::Levels(grid(random, DType::I8, 1.0));
        let mut case = Product::any(random).into_case(random, [left, right]);

        let scale = 1.0 / 512.0;
        match random.below(3) {
            0 => {
                let residual = random.flip().then_some(Encoding::Plain);
                let activation = any_activation(random);
                add_epilogue(&mut case, random, scale, residual, activation);
            }
            1 => {
                add_epilogue(&mut case, random, scale, None, None);
                case.narrow.output = Encoding::Levels(clamped_levels(random));
            }
            _ => {
                let residual = Encoding::Levels(grid(random, Grid::NATIVE, 0.25));
                add_epilogue(&mut case, random, scale, Some(residual), None);
                let step =
                    Requantization { lowest: -100.0, highest: 120.0, scale: 0.5, shift: 30.25 };
                case.narrow.requantization = Some(step);
                case.narrow.output = Encoding::Levels(clamped_levels(random));
            }
        }
        case.check(tester, EQUAL);
    });
}

/// A saturating multiply-add of bytes would get these wrong.
#[test]
fn products_of_the_extreme_levels() {
    for (level, weight) in [(u8::MAX, i8::MIN), (u8::MAX, i8::MAX)] {
        let mut case = Case::new(MatMul::default());
        case.add(
            Tensor::new(&[9, 200], &[level; 1800]).unwrap(),
            Encoding::Levels(Grid::new(DType::U8, 1.0, 0)),
        );
        case.add(
            Tensor::new(&[200, 20], &[weight; 4000]).unwrap(),
            Encoding::Levels(Grid::new(DType::I8, 1.0, 0)),
        );
        case.check(&mut tester(), Tolerance::Exact);
    }
}

#[test]
fn products_with_a_dynamic_range() {
    for_seeds(80, |tester| {
        let random = &mut tester.random;
        let product = Product::any(random);
        let is_per_image = matches!(product.op, Op::Conv(_));
        let range = DynamicRange { is_per_image, is_asymmetric: random.flip() };
        let weights = Encoding::Levels(Grid::new(DType::I8, 1.0, 0));
        let mut case = product.into_case(random, [Encoding::DynamicRange(range), weights]);
        // Quarters would often lie just between two levels, where the last bit of a division
        // decides.
        case.inputs[0] = Random::in_thousandths(tester.seed()).floats(case.inputs[0].shape());
        let activation = any_activation(&mut tester.random);
        add_epilogue(&mut case, &mut tester.random, 1.0 / 128.0, None, activation);
        // The few elements that still do are each off by a level, times a weight.
        case.check(tester, Tolerance::Absolute(0.05));
    });
}

#[test]
fn depthwise_convolutions() {
    for_seeds(200, |tester| {
        let random = &mut tester.random;
        let levels = Encoding::Levels(grid(random, Grid::NATIVE, 1.0));
        let input = random.pick(&[Encoding::Plain, Encoding::BFloat16, levels]);
        let mut case = Product::depthwise(random).into_case(random, [input, Encoding::Plain]);
        let levels = Encoding::Levels(clamped_levels(random));
        let output = random.pick(&[Encoding::Plain, Encoding::BFloat16, levels]);
        let activation = any_activation(random).filter(|_| output != levels);
        add_epilogue(&mut case, random, 0.25, None, activation);
        case.narrow.output = output;
        case.check(tester, EQUAL);
    });
}

/// Bfloat16, or levels of any kind.
fn narrow_encoding(random: &mut Random) -> Encoding {
    let dtype = random.pick(&BYTES);
    let scale = random.pick(&[0.125, 1.0 / 64.0]);
    let nudge = random.pick(&[0.0, 0.125]);
    let grid = Grid { nudge, nudges_away_from_zero: random.flip(), ..grid(random, dtype, scale) };
    random.pick(&[Encoding::BFloat16, Encoding::Levels(grid)])
}

fn any_encoding(random: &mut Random) -> Encoding {
    if random.below(4) == 0 { Encoding::Plain } else { narrow_encoding(random) }
}

#[test]
fn elementwise_ops() {
    for_seeds(100, |tester| {
        let random = &mut tester.random;
        let shape = [random.up_to(40), random.pick(&[1, 3, 48, 700, 1152])];
        let links = vec![link(Binary::Mul, &[0, 1]), link(Binary::Add, &[3, 2])];
        let (op, input_count) =
            random.pick(&[(Narrow::COPY, 1), (Binary::Sub.into(), 2), (Chain { links }.into(), 3)]);
        let mut case = Case::new(op);
        for input in 0..input_count {
            let (shape, encoding) = if input == 1 && random.flip() {
                (&shape[1..], Encoding::Plain)
            } else {
                (&shape[..], any_encoding(random))
            };
            case.add_random(random, shape, encoding);
        }
        case.narrow.output = any_encoding(random);
        case.check(tester, EQUAL);
    });
}

#[test]
fn rounding_to_bfloat16_takes_ties_to_even_and_keeps_what_is_not_finite() {
    let mut tester = tester();
    let mut x = Vec::from_iter((0..500).map(|_| tester.random.any_float()));
    // The instructions flush subnormals, as all of Tenon's arithmetic does.
    x.retain(|number| !number.is_subnormal());
    x.extend([f32::MAX, f32::NEG_INFINITY, f32::NAN]);
    x.extend([0x3f80_8000, 0x3f81_8000, 0x7f80_0001].map(f32::from_bits));
    let x = Tensor::new(&[x.len()], &x).unwrap();
    check_tuned(&mut tester, Tolerance::Exact, Narrow::encode(Encoding::BFloat16), &[x]);
}

#[test]
fn pooling_and_means() {
    for_seeds(100, |tester| {
        let random = &mut tester.random;
        let shape =
            [random.up_to(2), random.up_to(30), random.up_to(30), random.pick(&[3, 16, 70])];
        let kind = random.pick(&[PoolKind::Max, PoolKind::ZeroPaddedMax, PoolKind::Average]);
        let is_mean = random.below(3) == 0;
        let mut case = if is_mean {
            Case::new(Reduce { reduction: Reduction::Mean, keep_dims: random.flip() })
        } else {
            Case::new(Pool { kind, padding: random.padding(2, 1) })
        };
        let encoding = narrow_encoding(random);
        case.add_random(random, &shape, encoding);

        if is_mean {
            case.add(ints(&[1, 2]), Encoding::Plain);
        } else {
            case.add(spatial_only(&[1 + random.up_to(2); 2]), Encoding::Plain);
            case.add(spatial_only(&random.sizes(2, 2)), Encoding::Plain);
        }
        // An average is not exact, and so could be rounded either way.
        if !is_mean && kind != PoolKind::Average {
            case.narrow.output = any_encoding(random);
        }
        case.check(tester, Tolerance::Reordered);
    });
}

#[test]
fn tables() {
    for_seeds(10, |tester| {
        let random = &mut tester.random;
        let table = Box::new(random.tensor(DType::U8, &[256]).bytes().try_into().unwrap());
        let [from, to] = [random.pick(&BYTES), random.pick(&BYTES)];
        let len = random.pick(&[1, 63, 64, 1000, 100_001]);
        let x = random.tensor(from, &[len]);
        check_tuned(tester, Tolerance::Exact, Lookup { table, dtype: to }, &[x]);
    });
}

#[test]
fn padding_of_small_pixels() {
    for_seeds(40, |tester| {
        let random = &mut tester.random;
        let (dtype, channels, padded) = random.pick(&[
            (DType::U8, 3, 4),
            (DType::I8, 1, 4),
            (DType::U8, 5, 8),
            (DType::BF16, 3, 4),
            (DType::BF16, 1, 2),
            (DType::F32, 1, 1),
        ]);
        let shape = [2, random.up_to(90), random.up_to(90), channels];
        let [top, bottom, left, right] = [(); 4].map(|()| random.below(4) as i32);
        let amounts = [0, 0, top, bottom, left, right, 0, (padded - channels) as i32];
        let inputs = [
            random.tensor(dtype, &shape),
            Tensor::new(&[4, 2], &amounts).unwrap(),
            random.tensor(dtype, &[]),
        ];
        check_tuned(tester, Tolerance::Exact, Op::Pad(PadMode::Constant), &inputs);
    });
}
