//! Attention as two products that read the heads where they lie, and a softmax that scales and masks.

use tenon_core::op::{Attention, AttentionGeometry, Epilogue, Heads};
use tenon_core::{Result, Strided};
use tenon_gpu::Products;

use super::Site;
use super::epilogue::Sink;
use super::normalise::softmax_of;
use super::product::{Matrices, Results, multiply};
use crate::cell::Cell;
use crate::shader::{Place, Shader};

pub(super) fn shaders(attention: Attention, site: Site) -> Result<Vec<Shader>> {
    let AttentionGeometry { queries, keys, depth, width, q, k, v, mask, output } =
        attention.geometry(site.inputs, &site.outputs[0]);
    let count = output.starts.count();
    let [scores, weights] =
        [1, 2].map(|position| Place::Scratch(position, (count * queries).saturating_mul(4 * keys)));
    let rows_of = |input, heads: &Heads| {
        Matrices::new(Place::Input(input), &heads.starts, [heads.row_stride, heads.column_stride])
    };

    let (scoring, epilogue) =
        (Products { count, rows: queries, depth, columns: keys }, Epilogue::default());
    let mut shaders = Vec::new();
    if keys > 0 {
        let results = Results::dense(Sink { place: scores, epilogue }, scoring);
        shaders = multiply(scoring, [&rows_of(0, &q), &rows_of(1, &k)], &results, site);
    }

    let mut softmax = Shader::computing(Cell::Float);
    let mut score = "fenced(x(row * p.length + column) * p.scale)".to_owned();
    softmax.read("x", scores, Cell::Float, false).float("scale", attention.scale);
    if let Some(Heads { starts, row_stride, column_stride }) = &mask {
        softmax.read("mask", Place::Input(3), Cell::Float, false).walk("mask_start", starts);
        softmax.numbers([
            ("queries", queries),
            ("mask_row", *row_stride),
            ("mask_column", *column_stride),
        ]);
        score += " + mask(mask_start(row / p.queries) + row % p.queries * p.mask_row + column * p.mask_column)";
    }
    shaders.push(softmax_of(softmax, &score, [count * queries, keys], weights, false)?);

    let left = Matrices::new(
        weights,
        &Strided::contiguous(&[count, queries * keys]).select([0]),
        [keys, 1],
    );
    let right = Matrices::new(Place::Input(2), &v.starts, [v.column_stride, v.row_stride]);
    let results = Results {
        sink: Sink::output(epilogue),
        starts: output.starts,
        row_stride: output.row_stride,
        channels_per_product: 0,
    };
    shaders.extend(multiply(
        Products { depth: keys, columns: width, ..scoring },
        [&left, &right],
        &results,
        site,
    ));
    Ok(shaders)
}
