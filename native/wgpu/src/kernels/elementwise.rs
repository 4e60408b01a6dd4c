//! The generated kernel behind element-wise ops, their chains, and copies along a walk.

use std::fmt::Write;

use tenon_core::op::{Link, Unary};
use tenon_core::{DType, Op, Strided};
use tenon_gpu::{Access, arithmetic_fault, function_name};

use super::Site;
use crate::cell::Cell;
use crate::shader::{Place, Shader};

/// A tensor, and the walk that visits its elements in the order of the work.
pub(super) struct Walked {
    pub place: Place,
    pub cell: Cell,
    pub walk: Strided,
}

/// A `Unary`, `Binary`, `Select`, `Cast` or `Chain`. A single op is a chain of one link.
pub(super) fn compute(op: &Op, site: Site) -> Shader {
    let (from, to, shape) = (site.inputs[0].dtype, site.outputs[0].dtype, site.outputs[0].sizes());
    let is_copy = *op == Op::Select || *op == Op::Cast(from);
    let cell = |dtype| {
        if is_copy && dtype != DType::Bool { Cell::bits_of(dtype) } else { Cell::of(dtype) }
    };
    let input = |(position, fact): (usize, &&tenon_core::Fact)| Walked {
        place: Place::Input(position),
        cell: cell(fact.dtype),
        walk: Strided::broadcast(&fact.sizes(), &shape),
    };
    let inputs = Vec::from_iter(site.inputs.iter().enumerate().map(input));
    let output =
        Walked { place: Place::Output(0), cell: cell(to), walk: Strided::contiguous(&shape) };
    let (shader, formula) = match op {
        Op::Select => (Shader::default(), "return select(v2, v1, v0);".to_owned()),
        Op::Cast(_) => {
            (Shader::default(), format!("return {};", cast(inputs[0].cell, output.cell)))
        }
        Op::Chain(chain) => arithmetic(&chain.links, site),
        _ => arithmetic(&[Link { op: op.clone(), operands: (0..inputs.len()).collect() }], site),
    };
    map(shader, &formula, &inputs, &output)
}

/// Copies the elements of one walk to those of another.
pub(super) fn copy(from: Walked, to: &Walked) -> Shader {
    map(Shader::default(), "return v0;", &[from], to)
}

fn arithmetic(links: &[Link], site: Site) -> (Shader, String) {
    let (mut shader, mut formula) = (Shader::computing(site.cell()), String::new());
    for (result, Link { op, operands }) in (site.inputs.len()..).zip(links) {
        let call = match (op, &operands[..]) {
            (Op::Unary(unary), [x]) => unary_call(*unary, &format!("v{x}")),
            (Op::Binary(binary), [x, y]) => {
                arithmetic_fault(*binary, site.inputs[0].dtype)
                    .map(|describe| shader.reporting(describe));
                format!("{}(v{x}, v{y})", function_name(binary))
            }
            (Op::Select, [mask, x, y]) => format!("select(v{y}, v{x}, v{mask})"),
            (Op::Cast(_), [mask]) => format!("T(v{mask})"),
            _ => unreachable!("{op:?} is not element-wise"),
        };
        let gives_float = site.cell() == Cell::Float && !is_predicate(op);
        let fence = if gives_float { "fenced" } else { "" };
        _ = write!(formula, "let v{result} = {fence}({call}); ");
    }
    (shader, format!("{formula}return v{};", site.inputs.len() + links.len() - 1))
}

fn is_predicate(op: &Op) -> bool {
    match op {
        Op::Unary(function) => function.is_predicate(),
        Op::Binary(function) => function.is_predicate(),
        _ => false,
    }
}

/// The expression that applies a function.
pub(super) fn unary_call(op: Unary, x: &str) -> String {
    match op {
        Unary::LeakyRelu(slope) => {
            format!("op_leaky_relu({x}, from_bits({:#x}u))", slope.to_bits())
        }
        _ => format!("{}({x})", function_name(op)),
    }
}

/// A float outside an integer's range gives what it does on the CPU. A byte clamps it, and gives
/// zero for NaN. Wider types give the lowest signed integer.
fn cast(from: Cell, to: Cell) -> String {
    const INT: &str = "select(-0x7fffffffi - 1i, i32(v0), magnitude_bits(v0) < 0x4f000000u)";
    // The bits alone decide for floats that are negative, NaN, or 256 and more.
    const BYTE: &str = "select(select(0u, 255u, bitcast<u32>(v0) <= INFINITY_BITS), u32(v0), \
                        bitcast<u32>(v0) < 0x43800000u)";
    match (from, to) {
        _ if from == to => "v0".into(),
        (Cell::Float, Cell::Bool) => "magnitude_bits(v0) != 0u".into(),
        (Cell::Float, Cell::Long) => {
            "select(-0x7fffffffffffffffli - 1li, i64(v0), magnitude_bits(v0) < 0x5f000000u)".into()
        }
        (Cell::Float, Cell::Int) => INT.into(),
        (Cell::Float, _) => BYTE.into(),
        _ => format!("{}(v0)", to.name()),
    }
}

/// Applies a formula, the body of a function of `v0`, `v1` and so on, at each position of the walks.
fn map(mut shader: Shader, formula: &str, inputs: &[Walked], output: &Walked) -> Shader {
    let count = output.walk.count();
    // The last four may reach past the end: into the buffer's spare bytes, or the next part of a
    // concatenation, which is written later.
    let fits_fours = Access::of(&output.walk, 4) == Access::Packed
        && (count.is_multiple_of(4) || output.walk == Strided::contiguous(&output.walk.sizes));
    let in_fours = fits_fours
        && shader.fault.is_none()
        && inputs.iter().chain([output]).all(|it| it.cell.packs());

    let (mut parameters, mut loads) = (Vec::new(), String::new());
    for (index, Walked { place, cell, walk }) in inputs.iter().enumerate() {
        let (access, x) = (Access::of(walk, 4), format!("x{index}_"));
        shader
            .read(&x, *place, *cell, in_fours && access == Access::Packed)
            .walk(&format!("{x}at"), walk);
        let lane = |lane| format!("{x}({x}at(min(first + {lane}u, p.last)))");
        let load = match access {
            _ if !in_fours => format!("{x}({x}at(first))"),
            Access::Packed => format!("{x}4({x}at(first))"),
            Access::Repeated => format!("vec4({x}({x}at(first)))"),
            Access::Scattered => format!("vec4({})", [0, 1, 2, 3].map(lane).join(", ")),
        };
        parameters.push(format!("v{index}: {}", cell.name()));
        _ = write!(loads, "let v{index} = {load}; ");
    }
    let apply = |lane: &str| {
        format!(
            "formula({})",
            Vec::from_iter((0..inputs.len()).map(|index| format!("v{index}{lane}"))).join(", ")
        )
    };
    let (lanes, store) = match in_fours {
        true => (
            4,
            format!(
                "put_y4(y_at(first), vec4({}), 4u);",
                [".x", ".y", ".z", ".w"].map(apply).join(", ")
            ),
        ),
        false => (1, format!("put_y(y_at(first), {});", apply(""))),
    };
    shader
        .write("y", output.place, output.cell, in_fours)
        .walk("y_at", &output.walk)
        .number("last", count.saturating_sub(1))
        .define(format_args!(
            "fn formula({}) -> {} {{ {formula} }}",
            parameters.join(", "),
            output.cell.name()
        ))
        .define(format_args!(
            "fn item(position: u32) {{ let first = {lanes}u * position; {loads}{store} }}"
        ));
    shader.for_each(count.div_ceil(lanes))
}
