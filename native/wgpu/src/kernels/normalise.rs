//! Softmax and layer normalisation.

use tenon_core::Result;
use tenon_core::op::LayerNorm;
use tenon_gpu::Teams;

use super::reduce::in_teams;
use super::{Site, check_turns};
use crate::cell::Cell;
use crate::shader::{Place, Shader, wgsl};

pub(super) fn softmax(log: bool, site: Site) -> Result<Shader> {
    let mut shader = Shader::computing(Cell::Float);
    shader.read("x", Place::Input(0), Cell::Float, false);
    softmax_of(shader, "x(row * p.length + column)", matrix(site), Place::Output(0), log)
}

/// Completes a shader in which `score` is an expression of `row` and `column`.
pub(super) fn softmax_of(
    mut shader: Shader,
    score: &str,
    size: [usize; 2],
    output: Place,
    log: bool,
) -> Result<Shader> {
    shader
        .write("y", output, Cell::Float, false)
        .define(format_args!(
            "fn score(row: u32, column: u32) -> f32 {{ return fenced({score}); }}"
        ))
        .flag("LOGARITHM", log)
        .include(wgsl!("softmax"));
    along_rows(shader, size)
}

pub(super) fn layer_norm(norm: LayerNorm, site: Site) -> Result<Shader> {
    let mut shader = Shader::computing(Cell::Float);
    for (input, name) in ["x", "scale", "offset"].into_iter().enumerate() {
        shader.read(name, Place::Input(input), Cell::Float, false);
    }
    shader
        .write("y", Place::Output(0), Cell::Float, false)
        .float("epsilon", norm.epsilon)
        .include(wgsl!("layer_norm"));
    along_rows(shader, matrix(site))
}

fn matrix(site: Site) -> [usize; 2] {
    let width = *site.outputs[0].sizes().last().expect("the rule asks for an axis");
    [site.count() / width, width]
}

fn along_rows(shader: Shader, [rows, width]: [usize; 2]) -> Result<Shader> {
    let teams = Teams::new(rows, width, true, 0);
    check_turns(width / teams.team)?;
    Ok(in_teams(shader, teams))
}
