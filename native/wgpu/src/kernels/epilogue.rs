//! What happens to sums on their way to the output.

use std::fmt::Write;

use tenon_core::op::Epilogue;

use super::Site;
use super::elementwise::unary_call;
use crate::cell::Cell;
use crate::shader::{Place, Shader};

/// An output, with the epilogue whose operands are the op's last inputs.
#[derive(Clone, Copy)]
pub(super) struct Sink {
    pub place: Place,
    pub epilogue: Epilogue,
}

impl Sink {
    pub fn output(epilogue: Epilogue) -> Self {
        Self { place: Place::Output(0), epilogue }
    }

    /// Defines `finish(offset, channel, count, sums)`, which stores up to four channels of a row.
    pub fn define(self, shader: &mut Shader, site: Site, is_packed: bool) {
        let cell = Cell::of(site.outputs[0].dtype);
        let fence = if cell == Cell::Float { "fenced4" } else { "" };
        let mut body = format!("var v = {fence}(sums); ");
        let operands = self.epilogue.operands(&Vec::from_iter(0..site.inputs.len()));
        let steps = [
            (operands.scale, "scale", "v * scale4(channel)"),
            (operands.bias, "bias", "v + bias4(channel)"),
            (operands.residual, "residual", "v + residual4(offset)"),
        ];
        for (input, name, step) in steps {
            if let Some(input) = input {
                shader.read(name, Place::Input(input), cell, is_packed);
                _ = write!(body, "v = {fence}({step}); ");
            }
        }
        if let Some(activation) = self.epilogue.activation {
            let lanes = ["v.x", "v.y", "v.z", "v.w"].map(|lane| unary_call(activation, lane));
            _ = write!(body, "v = vec4({}); ", lanes.join(", "));
        }
        shader.write("y", self.place, cell, is_packed).define(format_args!(
            "fn finish(offset: u32, channel: u32, count: u32, sums: vec4<T>) {{ {body}put_y4(offset, v, count); }}"
        ));
    }
}
