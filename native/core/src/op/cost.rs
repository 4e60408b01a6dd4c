//! What an op is called and how much work it does, for placement and profiles.

use super::{ConvKind, Link, Op};
use crate::{Cost, Dim, Fact};

impl Op {
    /// A short name, with no attributes.
    pub fn name(&self) -> String {
        let inner: &dyn std::fmt::Debug = match self {
            Self::Unary(function) => function,
            Self::Binary(function) => function,
            Self::Reduce(reduce) => &reduce.reduction,
            Self::View(view) => view,
            Self::Control(control) => control,
            Self::Host(host) => &**host,
            Self::Conv(conv) if conv.kind != ConvKind::Forward => {
                return format!("{:?}Conv", conv.kind);
            }
            Self::Pool(pool) => return format!("{:?}Pool", pool.kind),
            Self::Bands(chain) => {
                return Vec::from_iter(chain.links.iter().map(|link| link.op.name())).join("+");
            }
            Self::Const(_) => return "Const".to_owned(),
            other => other,
        };
        format!("{inner:?}").chars().take_while(char::is_ascii_alphanumeric).collect()
    }

    /// Its arithmetic and its memory traffic.
    pub fn cost(&self, inputs: &[&Fact], outputs: &[Fact]) -> Cost {
        let written: f64 = outputs.iter().map(Fact::estimated_bytes).sum();
        let read = match self {
            // These may pick a little from a large input.
            Self::Gather(_) | Self::View(_) => written,
            _ => inputs.iter().map(|input| input.estimated_bytes()).sum(),
        };
        Cost { flops: self.flops(inputs, outputs), bytes: read + written }
    }

    /// About how many arithmetic operations it takes. A size that is not known counts as 1.
    pub fn flops(&self, inputs: &[&Fact], outputs: &[Fact]) -> f64 {
        let product =
            |dims: &[Dim]| dims.iter().map(|dim| dim.size().unwrap_or(1) as f64).product();
        let count = |fact: &Fact| -> f64 { product(fact.dims().unwrap_or_default()) };
        // The size of an input's axis, counted from the last.
        let size = |input: usize, back: usize| -> f64 {
            let dims = inputs[input].dims().unwrap_or_default();
            dims.len().checked_sub(back).map_or(1.0, |axis| product(&dims[axis..=axis])).max(1.0)
        };
        let made: f64 = outputs.iter().map(count).sum();
        match self {
            Self::MatMul(matmul) => 2.0 * made * size(0, 1 + usize::from(matmul.transpose_a)),
            Self::Conv(conv) => match conv.kind {
                ConvKind::Forward => 2.0 * made * count(inputs[1]) / size(1, 1),
                ConvKind::Depthwise => 2.0 * made * count(inputs[1]) / size(1, 1) / size(1, 2),
                ConvKind::Transposed => 2.0 * count(inputs[0]) * count(inputs[1]) / size(1, 1),
            },
            Self::FilterGradient(_) => 2.0 * made * count(inputs[1]) / size(1, 1),
            Self::Attention(attention) => {
                let keys = size(1, 2 + usize::from(attention.interleaved));
                2.0 * made / size(2, 1) * keys * (size(1, 1) + size(2, 1))
            }
            Self::Bands(chain) => {
                let values = chain.values(inputs).unwrap_or_default();
                let flops = |(link, output): (&Link, &[Fact])| {
                    link.op.flops(
                        &Vec::from_iter(link.operands.iter().map(|&operand| &values[operand])),
                        output,
                    )
                };
                chain.links.iter().zip(values.chunks(1).skip(inputs.len())).map(flops).sum()
            }
            Self::Recurrence(op) => {
                let turns = inputs[inputs.len() - 1].ints().map_or(1, |limit| limit[0].max(0));
                let Ok(values) = op.values(inputs) else { return 0.0 };
                let links = op.links(inputs.len(), &values);
                turns as f64
                    * links
                        .map(|(link, operands, results)| link.op.flops(&operands, results))
                        .sum::<f64>()
            }
            Self::Chain(chain) => made * chain.links.len() as f64,
            Self::Unary(_)
            | Self::Binary(_)
            | Self::Select
            | Self::Scan(_)
            | Self::PoolGradient(_) => made,
            Self::Softmax { .. } | Self::LayerNorm(_) | Self::Resize(_) => 5.0 * made,
            Self::Reduce(_) | Self::ArgReduce(_) | Self::Pool(_) => count(inputs[0]),
            _ => 0.0,
        }
    }
}
