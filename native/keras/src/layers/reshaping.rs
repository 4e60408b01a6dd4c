//! Layers that move, repeat, add or drop elements.

use tenon_core::{DType, Result, ensure};
use tenon_tensorflow::expr::Expr;

use super::window::Layout;
use crate::config::{FromJson, Json, OneOrMore};
use crate::formulas::{
    crop, known_size, move_axis, pad, permute, rank_of, repeat, reshape, reshape_to, size_of, stack,
};
use crate::layer::{Forward, Rules, Setup};

pub const RULES: Rules = &[
    ("Cropping1D", cropping),
    ("Cropping2D", cropping),
    ("Cropping3D", cropping),
    ("Flatten", flatten),
    ("Permute", permute_layer),
    ("RepeatVector", repeat_vector),
    ("Reshape", reshape_layer),
    ("UpSampling1D", up_sampling),
    ("UpSampling2D", up_sampling),
    ("UpSampling3D", up_sampling),
    ("ZeroPadding1D", zero_padding),
    ("ZeroPadding2D", zero_padding),
    ("ZeroPadding3D", zero_padding),
];

/// How `UpSampling2D` computes the pixels between the given ones.
#[derive(Clone, Copy)]
enum Interpolation {
    Nearest,
    /// By an op of its own.
    Op(&'static str),
    /// By the op `ScaleAndTranslate`, with this kernel.
    Kernel(&'static str),
}

const INTERPOLATIONS: [(&str, Interpolation); 8] = [
    ("nearest", Interpolation::Nearest),
    ("area", Interpolation::Nearest),
    ("bilinear", Interpolation::Op("ResizeBilinear")),
    ("bicubic", Interpolation::Op("ResizeBicubic")),
    ("gaussian", Interpolation::Kernel("gaussian")),
    ("lanczos3", Interpolation::Kernel("lanczos3")),
    ("lanczos5", Interpolation::Kernel("lanczos5")),
    ("mitchellcubic", Interpolation::Kernel("mitchellcubic")),
];

/// The channels go last first, so that the next layer's weights suit either layout.
fn flatten(setup: &Setup) -> Result<Forward> {
    let formats = [("channels_last", false), ("channels_first", true)];
    let is_channels_first = setup.choice("data_format", &formats)?;
    Ok(Forward::new(move |call| {
        let x = call.input()?;
        let rank = rank_of(x)? as i64;
        let x = if is_channels_first && rank > 1 { move_axis(x, 1, -1)? } else { x };
        let count = (1..rank).try_fold(1i64, |count, axis| count.checked_mul(known_size(x, axis)?));
        Ok(match count {
            Some(count) => reshape(x, &[-1, count]),
            None => with_batch(x, &[-1]),
        })
    }))
}

fn reshape_layer(setup: &Setup) -> Result<Forward> {
    let target: Vec<i64> = setup.get("target_shape")?;
    Ok(Forward::new(move |call| Ok(with_batch(call.input()?, &target))))
}

/// x with its own batch size, and then these sizes.
fn with_batch<'a>(x: Expr<'a>, sizes: &[i64]) -> Expr<'a> {
    let others = sizes.iter().map(|&size| x.builder.int(size));
    reshape_to(x, &Vec::from_iter([size_of(x, 0)].into_iter().chain(others)))
}

fn permute_layer(setup: &Setup) -> Result<Forward> {
    let order = [vec![0], setup.get("dims")?].concat();
    Ok(Forward::new(move |call| Ok(permute(call.input()?, &order))))
}

fn repeat_vector(setup: &Setup) -> Result<Forward> {
    let multiples = [1, setup.size("n")?, 1];
    Ok(Forward::new(move |call| {
        Ok(call.input()?.expand_dims(1).binary("Tile", call.builder().ints(&multiples)))
    }))
}

fn zero_padding(setup: &Setup) -> Result<Forward> {
    let amounts = read_margins(setup, "padding")?;
    Ok(Forward::new(move |call| pad(call.input()?, &amounts)))
}

fn cropping(setup: &Setup) -> Result<Forward> {
    let amounts = read_margins(setup, "cropping")?;
    Ok(Forward::new(move |call| Ok(crop(call.input()?, &amounts))))
}

/// Reads an amount for each end of each spatial axis, and gives zeros for the other axes.
fn read_margins(setup: &Setup, key: &str) -> Result<Vec<[i64; 2]>> {
    let layout = Layout::read(setup)?;
    let pairs = margins(setup.json(key), layout.rank).ok_or_else(|| setup.unsupported(key))?;
    ensure!(pairs.as_flattened().iter().all(|&amount| amount >= 0), "its {key} is negative");
    let mut amounts = vec![[0, 0]; layout.rank + 2];
    for (axis, pair) in layout.axes().into_iter().zip(pairs) {
        amounts[axis as usize] = pair;
    }
    Ok(amounts)
}

/// There may be one number for everything, one or two for each axis, or Keras 1's dict of sides.
fn margins(json: &Json, rank: usize) -> Option<Vec<[i64; 2]>> {
    if json.is_object() {
        let side = |name: &str| json[name].as_i64().unwrap_or(0);
        let sides = [["top_pad", "bottom_pad"], ["left_pad", "right_pad"]];
        return Some(sides[2usize.checked_sub(rank)?..].iter().map(|it| it.map(side)).collect());
    }
    let OneOrMore(entries) = OneOrMore::<OneOrMore<i64>>::from_json(json)?;
    let pair = |entry: &OneOrMore<i64>| match entry.0[..] {
        [both] => Some([both, both]),
        [start, end] => Some([start, end]),
        _ => None,
    };
    let pairs: Vec<[i64; 2]> = entries.iter().map(pair).collect::<Option<_>>()?;
    match pairs.len() {
        count if count == rank => Some(pairs),
        count if count == 2 * rank => {
            Some(pairs.chunks(2).map(|it| [it[0][0], it[1][0]]).collect())
        }
        1 => Some(pairs.repeat(rank)),
        _ => None,
    }
}

fn up_sampling(setup: &Setup) -> Result<Forward> {
    let layout = Layout::read(setup)?;
    let factors = setup.sizes("size", layout.rank)?;
    let interpolation = setup.choice("interpolation", &INTERPOLATIONS)?;
    Ok(Forward::new(move |call| {
        let mut x = layout.to_channels_last(call.input()?)?;
        if layout.rank == 2 {
            return layout.restore(enlarge(x, &factors, interpolation));
        }
        for (axis, &factor) in (1..).zip(&factors) {
            x = repeat(x, factor, axis)?;
        }
        layout.restore(x)
    }))
}

fn enlarge<'a>(images: Expr<'a>, factors: &[i64], interpolation: Interpolation) -> Expr<'a> {
    let builder = images.builder;
    let size_along = |axis: i64| size_of(images, axis) * factors[axis as usize - 1] as f64;
    let size = stack(&[size_along(1), size_along(2)], 0);
    let resize = |op| builder.op(op, &[images, size], &[("half_pixel_centers", true.into())]);
    let enlarged = match interpolation {
        Interpolation::Nearest => resize("ResizeNearestNeighbor"),
        Interpolation::Op(op) => resize(op),
        Interpolation::Kernel(kernel) => {
            let [scale, shift] = [factors, &[0, 0]].map(|it| builder.ints(it).cast(DType::F32));
            let attrs = [("kernel_type", kernel.into()), ("antialias", false.into())];
            builder.op("ScaleAndTranslate", &[images, size, scale, shift], &attrs)
        }
    };
    enlarged.cast_like(images)
}
