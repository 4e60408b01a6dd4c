//! Convolution and pooling.

use tenon_core::op::{Conv, ConvKind, Epilogue, FilterGradient, Padding, Pool, PoolKind, Unary};
use tenon_core::{DType, Op};

use crate::trial::{FLOATS, REALS, Trial, infer, ints};

const FUSED: Epilogue =
    Epilogue { scale: true, bias: true, residual: true, activation: Some(Unary::Relu) };

fn conv(strides: &[usize], padding: Padding) -> Conv {
    let (strides, dilations) = (strides.to_vec(), vec![1; strides.len()]);
    Conv::new(ConvKind::Forward, strides, dilations, padding)
}

fn fused(conv: Conv) -> Conv {
    Conv { epilogue: FUSED, ..conv }
}

impl Trial {
    /// Checks a convolution whose forward direction reads `x`.
    fn convolve(&mut self, conv: &Conv, dtype: DType, x: &[usize], filter: &[usize]) {
        let mut inputs = vec![self.random(dtype, x), self.random(dtype, filter)];
        let mut result = x.to_vec();
        let bare = |kind| Op::Conv(Conv { kind, epilogue: Epilogue::default(), ..conv.clone() });
        if conv.kind == ConvKind::Transposed {
            inputs[0] = self.random(dtype, &infer(&bare(ConvKind::Forward), &inputs).sizes());
            inputs.push(ints(x));
        } else {
            result = infer(&bare(conv.kind), &inputs).sizes().to_vec();
        }
        let (Epilogue { scale, bias, residual, .. }, channels) =
            (conv.epilogue, &result[x.len() - 1..]);
        for (present, shape) in [(scale, channels), (bias, channels), (residual, &result)] {
            inputs.extend(present.then(|| self.random(dtype, shape)));
        }
        self.check(conv.clone(), &inputs);
    }

    fn convolve_both_ways(&mut self, conv: &Conv, dtype: DType, x: &[usize], filter: &[usize]) {
        self.convolve(conv, dtype, x, filter);
        self.convolve(&Conv { kind: ConvKind::Transposed, ..conv.clone() }, dtype, x, filter);
        if matches!(dtype, DType::F32 | DType::F64) {
            let (bare, x) =
                (Conv { epilogue: Epilogue::default(), ..conv.clone() }, self.random(dtype, x));
            let y = infer(&bare.clone().into(), &[x.clone(), self.random(dtype, filter)]);
            let dy = self.random(dtype, &y.sizes());
            self.check(FilterGradient(bare), &[x, dy, ints(filter)]);
        }
    }
}

/// The sizes suit the 132 multiprocessors of an H100, and leave the last tiles incomplete.
#[test]
fn every_tile() {
    let Some(mut trial) = Trial::new() else { return };
    let same = fused(conv(&[1], Padding::Same));
    let transposed = Conv { kind: ConvKind::Transposed, ..same.clone() };
    for (pixels, channels) in [(33_700, 124), (67_500, 60), (16_800, 60), (700, 12)] {
        trial.convolve(&same, DType::F32, &[2, pixels / 2, 12], &[3, 12, channels]);
        trial.convolve(&transposed, DType::F32, &[2, pixels / 2, channels], &[3, channels, 12]);
    }
}

#[test]
fn channels_that_allow_no_vectors() {
    let Some(mut trial) = Trial::new() else { return };
    let strided = fused(conv(&[2, 2], Padding::Same));
    trial.convolve(&strided, DType::F32, &[1, 500, 540, 3], &[3, 3, 3, 64]);
    for (reads, writes) in [(3, 20), (8, 5), (1, 67)] {
        trial.convolve_both_ways(&strided, DType::F32, &[2, 15, 12, reads], &[7, 5, reads, writes]);
    }
}

#[test]
fn deep_filters_are_split() {
    let Some(mut trial) = Trial::new() else { return };
    let same = fused(conv(&[1, 1], Padding::Same));
    trial.convolve_both_ways(&same, DType::F32, &[1, 7, 7, 132], &[3, 3, 132, 72]);
    let strided = conv(&[2, 2], Padding::Same);
    for dtype in [DType::F32, DType::F64, DType::I16] {
        trial.convolve_both_ways(&strided, dtype, &[1, 7, 6, 262], &[3, 3, 131, 270]);
    }
}

#[test]
fn strides_dilations_paddings_and_groups() {
    let Some(mut trial) = Trial::new() else { return };
    for round in 0..60 {
        let (axes, groups) = (1 + round % 3, trial.up_to(3));
        let mut each_axis = |most| Vec::from_iter((0..axes).map(|_| trial.up_to(most)));
        let [strides, dilations, taps, before, spare] = [4, 4, 3, 3, 5].map(&mut each_axis);
        let sides = before.iter().map(|&before| [before - 1, round % 2]).collect();
        let padding =
            [Padding::Valid, Padding::Same, Padding::Explicit(sides)][round / 3 % 3].clone();
        let sizes = (0..axes).map(|axis| (taps[axis] - 1) * dilations[axis] + spare[axis]);
        let x = Vec::from_iter([2].into_iter().chain(sizes).chain([4 * groups]));
        let conv = fused(Conv { dilations, ..conv(&strides, padding) });
        trial.convolve_both_ways(&conv, DType::F32, &x, &[&taps[..], &[4, 8 * groups]].concat());
    }
}

#[test]
fn every_type() {
    let Some(mut trial) = Trial::new() else { return };
    for dtype in REALS {
        trial.convolve(&conv(&[2, 1], Padding::Same), dtype, &[2, 9, 8, 5], &[3, 2, 5, 7]);
    }
}

#[test]
fn nothing_to_read() {
    let Some(mut trial) = Trial::new() else { return };
    let padded = fused(conv(&[1], Padding::Explicit(vec![[2, 2]])));
    trial.convolve(&padded, DType::F32, &[2, 0, 4], &[3, 4, 8]);
    let transposed = Conv { kind: ConvKind::Transposed, ..fused(conv(&[2], Padding::Valid)) };
    trial.convolve(&transposed, DType::F32, &[2, 2, 4], &[3, 4, 8]);
}

#[test]
fn by_cublas() {
    let Some(mut trial) = Trial::with_tf32() else { return };
    let (plain, strided) = (conv(&[1, 1], Padding::Same), conv(&[2, 1], Padding::Same));
    for dtype in FLOATS {
        trial.convolve(&plain, dtype, &[2, 5, 6, 12], &[1, 1, 12, 7]);
        trial.convolve(&strided, dtype, &[2, 5, 6, 8], &[3, 2, 8, 128]);
    }
    trial.convolve(&fused(plain), DType::F32, &[2, 5, 6, 12], &[1, 1, 12, 7]);
    trial.convolve(&fused(strided), DType::F32, &[2, 5, 6, 3], &[3, 3, 3, 128]);
}

#[test]
fn depthwise() {
    let Some(mut trial) = Trial::new() else { return };
    let plain =
        Conv { kind: ConvKind::Depthwise, dilations: vec![1, 2], ..conv(&[2, 1], Padding::Same) };
    for (channels, multiplier) in [(24, 1), (7, 1), (4, 3)] {
        let (x, filter) = ([2, 11, 9, channels], [3, 5, channels, multiplier]);
        trial.convolve(&fused(plain.clone()), DType::F32, &x, &filter);
        trial.convolve(&plain, DType::F16, &x, &filter);
    }
    trial.convolve(
        &conv(&[1, 2, 1], Padding::Same),
        DType::I32,
        &[1, 4, 5, 6, 3],
        &[2, 3, 2, 1, 6],
    );
}

#[test]
fn memory_that_is_not_aligned() {
    let Some(mut trial) = Trial::misaligned() else { return };
    let same = fused(conv(&[1, 1], Padding::Same));
    trial.convolve(&same, DType::F32, &[1, 5, 6, 8], &[3, 3, 8, 8]);
    trial.convolve(&same, DType::F32, &[1, 5, 6, 8], &[3, 3, 1, 8]);
    let x = trial.random(DType::F32, &[1, 5, 8]);
    let pool = Pool { kind: PoolKind::Max, padding: Padding::Same };
    trial.check(pool, &[x, ints(&[1, 3, 1]), ints(&[1, 2, 1])]);
}

#[test]
fn pools() {
    let Some(mut trial) = Trial::new() else { return };
    let explicit = Padding::Explicit(vec![[1, 0], [2, 1]]);
    for (kind, dtypes) in [
        (PoolKind::Max, &REALS[..]),
        (PoolKind::ZeroPaddedMax, &FLOATS),
        (PoolKind::Average, &FLOATS),
    ] {
        for &dtype in dtypes {
            let x = trial.with_oddities(dtype, &[2, 9, 11, 8]);
            let inputs = [x, ints(&[1, 2, 3, 1]), ints(&[1, 2, 1, 1])];
            trial.check(Pool { kind, padding: explicit.clone() }, &inputs);
        }
        let x = trial.random(DType::F32, &[2, 5, 6, 7, 3]);
        let inputs = [x, ints(&[1, 3, 2, 4, 1]), ints(&[1, 2, 3, 1, 1])];
        trial.check(Pool { kind, padding: Padding::Same }, &inputs);
    }
}
