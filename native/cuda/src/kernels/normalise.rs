//! Softmax and layer normalisation.

use bytemuck::Pod;
use tenon_core::op::LayerNorm;
use tenon_core::{Launch, Result};

use super::source::{c_type, check_short_indices};
use super::{Dims, Site, SourceFile};

static FILE: SourceFile = source!("normalise.cu");

const WARP: u32 = 32;

pub(super) fn softmax(log: bool, site: Site) -> Result<Launch> {
    along_rows("softmax", u32::from(log), site)
}

pub(super) fn layer_norm(norm: LayerNorm, site: Site) -> Result<Launch> {
    along_rows("layer_norm", norm.epsilon, site)
}

fn along_rows(name: &'static str, setting: impl Pod + Send, site: Site) -> Result<Launch> {
    check_short_indices(&site)?;
    let sizes = site.outputs[0].sizes();
    let (&width, leading) = sizes.split_last().expect("the rule asks for an axis");
    let (rows, width) = (leading.iter().product::<usize>() as u32, width as u32);
    // Few rows are done soonest by many threads, and many rows by warps that need no barrier.
    let share = if rows as usize > 8 * site.multiprocessors { 32 } else { 4 };
    let team = width.div_ceil(share).max(width.div_ceil(4).min(WARP)).next_power_of_two().min(1024);
    let teams = if team > WARP { 1 } else { 4 * WARP / team };
    let dims =
        Dims { grid: [rows.div_ceil(teams), 1, 1], block: [team, teams, 1], shared_bytes: 0 };
    let prelude = format!("typedef {} T;\n", c_type(site.outputs[0].dtype));
    let function = site.function(&FILE, &prelude, name)?;
    site.launch(move |stream, inputs, outputs| {
        let kernel =
            inputs.iter().fold(stream.kernel(&function, dims), |kernel, x| kernel.tensor(x));
        kernel.tensor(&outputs[0]).value(rows).value(width).value(setting).enqueue()
    })
}
