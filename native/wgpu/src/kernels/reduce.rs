//! Reductions, the positions of extremes, and running totals.

use tenon_core::op::{ArgReduce, Reduce, ReduceGeometry, Reduction, Scan};
use tenon_core::{Result, Strided};
use tenon_gpu::{Teams, lines_along_axis};

use super::{MOST_TURNS, Site, check_turns};
use crate::cell::Cell;
use crate::shader::{Place, Shader, wgsl};

/// So many threads keep a multiprocessor's loads in flight.
const THREADS_PER_MULTIPROCESSOR: usize = 1024;

/// The most bytes in a fold's state.
const STATE_BYTES: usize = 16;

pub(super) fn reduce(reduce: Reduce, site: Site) -> Vec<Shader> {
    let (cell, geometry) = (site.cell(), Reduce::geometry(site.inputs));
    let result = match (reduce.reduction, cell) {
        (Reduction::Mean, Cell::Float) => "op_div(state, f32(p.terms))",
        (Reduction::Mean, _) => "T(state / State(max(p.terms, 1u)))",
        _ => "T(state)",
    };
    let mut shader = folding(reduce.reduction, cell);
    shader.number("terms", geometry.folded.count());
    fold_lines(&shader, &geometry, (cell, result), site)
}

pub(super) fn arg_reduce(op: ArgReduce, site: Site) -> Vec<Shader> {
    let mut shader = Shader::computing(site.cell());
    shader
        .define(format_args!("alias Cell = {};", storable(site.cell())))
        .flag("LARGEST", op.largest)
        .include(wgsl!("extreme"));
    let result = if op.dtype.width() == 8 { "vec2(state.position, 0u)" } else { "state.position" };
    fold_lines(
        &shader,
        &lines_along_axis(site.inputs, false),
        (Cell::bits_of(op.dtype), result),
        site,
    )
}

pub(super) fn scan(scan: Scan, site: Site) -> Result<Vec<Shader>> {
    /// A shorter line is not worth a second pass.
    const LEAST_PART: usize = 256;
    let (cell, geometry) = (site.cell(), lines_along_axis(site.inputs, scan.reverse));
    let (lines, length) = (geometry.kept.count(), geometry.folded.count());
    let part_length = length.isqrt().max(LEAST_PART);
    check_turns(part_length)?;

    let mut shader = folding(if scan.product { Reduction::Prod } else { Reduction::Sum }, cell);
    read_lines(&mut shader, &geometry, cell);
    let (mut shaders, parts) = (Vec::new(), length.div_ceil(part_length));
    let mut total = "identity()";
    if parts > 1 {
        let teams = Teams {
            part_length,
            ..Teams::new(lines, part_length, is_along_rows(&geometry.folded), 0)
        };
        let (totals, scratch) = fold_parts(shader.clone(), Teams { length, ..teams });
        shaders.push(totals);
        shader.bind(scratch, false, "var<storage> parts: array<State>;");
        total = "parts[position]";
    }
    shader
        .define(format_args!("fn total_of(position: u32) -> State {{ return {total}; }}"))
        .write("y", Place::Output(0), cell, false)
        .numbers([
            ("lines", lines),
            ("length", length),
            ("parts", parts),
            ("part_length", part_length),
        ])
        .flag("EXCLUSIVE", scan.exclusive)
        .include(wgsl!("scan"));
    shader.turns = parts + part_length.min(length);
    shaders.push(shader.for_each(lines * parts));
    Ok(shaders)
}

/// A buffer cannot hold WGSL's booleans.
fn storable(cell: Cell) -> &'static str {
    if cell == Cell::Bool { "u32" } else { cell.name() }
}

/// A shader with the `State` of a reduction, and the functions on it.
fn folding(reduction: Reduction, cell: Cell) -> Shader {
    let (identity, combination) = match reduction {
        Reduction::Sum | Reduction::Mean => ("0", "a + b"),
        Reduction::Prod => ("1", "a * b"),
        Reduction::Max => ("lowest()", "op_maximum(T(a), T(b))"),
        Reduction::Min => ("highest()", "op_minimum(T(a), T(b))"),
    };
    let state =
        if (reduction, cell) == (Reduction::Mean, Cell::Int) { "i64" } else { storable(cell) };
    let mut shader = Shader::computing(cell);
    shader
        .define(format_args!("alias State = {state};"))
        .define(format_args!("fn identity() -> State {{ return State({identity}); }}"))
        .define(format_args!(
            "fn combine(a: State, b: State) -> State {{ return State({combination}); }}"
        ))
        .define("fn state_of(value: T, position: u32) -> State { return State(value); }");
    shader
}

fn read_lines(shader: &mut Shader, ReduceGeometry { kept, folded }: &ReduceGeometry, cell: Cell) {
    shader
        .read("x", Place::Input(0), cell, false)
        .walk("line_start", kept)
        .walk("line_step", folded)
        .define("fn lift(line: u32, at: u32) -> State { return state_of(x(line_start(line) + line_step(at)), at); }");
}

fn is_along_rows(line: &Strided) -> bool {
    line.strides.last().is_some_and(|stride| stride.abs() == 1)
}

/// Adds up the floats that `lift` gives, which `define` defines, for so many lines of such a length.
pub(super) fn sums(size: [usize; 2], site: Site, define: impl FnOnce(&mut Shader)) -> Vec<Shader> {
    fold(&folding(Reduction::Sum, Cell::Float), (size, false), define, (Cell::Float, "state"), site)
}

/// Folds each line of the first input.
fn fold_lines(
    folding: &Shader,
    geometry: &ReduceGeometry,
    result: (Cell, &str),
    site: Site,
) -> Vec<Shader> {
    let lines = ([geometry.kept.count(), geometry.folded.count()], is_along_rows(&geometry.folded));
    fold(folding, lines, |shader| read_lines(shader, geometry, site.cell()), result, site)
}

/// Folds each line, and stores an expression of its `state` as such a cell.
fn fold(
    folding: &Shader,
    ([lines, length], along_rows): ([usize; 2], bool),
    define_lift: impl FnOnce(&mut Shader),
    (cell, result): (Cell, &str),
    site: Site,
) -> Vec<Shader> {
    let threads = site.multiprocessors * THREADS_PER_MULTIPROCESSOR;
    let mut teams = Teams::new(lines, length, along_rows, threads);
    teams.part_length = teams.part_length.min(teams.team * MOST_TURNS);
    let (mut shaders, mut last) = (Vec::new(), folding.clone());
    define_lift(&mut last);
    if teams.parts() > 1 {
        let (first, scratch) = fold_parts(std::mem::replace(&mut last, folding.clone()), teams);
        shaders.push(first);
        teams = Teams::new(lines, teams.parts(), true, 0);
        last.bind(scratch, false, "var<storage> parts: array<State>;")
            .define("fn lift(line: u32, at: u32) -> State { return parts[line * p.length + at]; }");
    }
    last.write("y", Place::Output(0), cell, false)
        .define(format_args!("fn settle(line: u32, state: State) {{ put_y(line, {result}); }}"))
        .include(wgsl!("fold"));
    shaders.push(in_teams(last, teams));
    shaders
}

/// The pass that leaves the state of each part of each line, and the buffer that those are in.
fn fold_parts(mut shader: Shader, teams: Teams) -> (Shader, Place) {
    let scratch = Place::Scratch(0, teams.lines * teams.parts() * STATE_BYTES);
    shader
        .bind(scratch, true, "var<storage, read_write> parts: array<State>;")
        .define("fn settle(position: u32, state: State) { parts[position] = state; }")
        .include(wgsl!("fold"));
    (in_teams(shader, teams), scratch)
}

/// Includes `team.wgsl`, and has a team work on each part of each line.
pub(super) fn in_teams(mut shader: Shader, teams: Teams) -> Shader {
    let Teams { lines, length, part_length, team, along_rows } = teams;
    shader
        .numbers([
            ("lines", lines),
            ("length", length),
            ("part_length", part_length),
            ("team", team),
        ])
        .numbers([("parts", teams.parts()), ("along_rows", along_rows.into())])
        .include(wgsl!("team"));
    shader.turns = part_length / team;
    shader.in_groups(teams.blocks() * teams.parts())
}
