//! One dispatch as its launcher describes it: WGSL, the buffers that it binds, and its numbers.
//!
//! Sizes are numbers and never text, so a new shape seldom compiles anything.

use std::fmt::{Display, Write};
use std::hash::{Hash, Hasher};

use tenon_core::{Cost, Strided};
use tenon_gpu::Describe;

use crate::cell::Cell;

/// The threads of every group, as in `common.wgsl`.
pub(crate) const THREADS: usize = 256;

/// What a thread reads and writes for one element, or for four: a generous estimate.
const BYTES_PER_TURN: usize = 32;

/// A file of `shaders`.
#[derive(Clone, Copy)]
pub(crate) struct File {
    pub name: &'static str,
    pub text: &'static str,
}

/// The [`File`] of this name.
macro_rules! wgsl {
    ($name:literal) => {
        $crate::shader::File {
            name: $name,
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/shaders/", $name, ".wgsl")),
        }
    };
}

pub(crate) use wgsl;

impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for File {}

impl Hash for File {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

/// All that a pipeline depends on.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct Source {
    /// Each with what stands for `SIDE` in it.
    files: Vec<(File, &'static str)>,
    definitions: String,
    fields: String,
    /// For each buffer, whether it is written.
    pub writes: Vec<bool>,
}

impl Source {
    pub fn name(&self) -> Option<&str> {
        self.files.last().map(|(file, _)| file.name)
    }

    pub fn text(&self) -> String {
        let Self { definitions, fields, .. } = self;
        let numbers = format!(
            "struct Numbers {{ {fields} }}\n@group(0) @binding(0) var<uniform> p: Numbers;\n"
        );
        let files = self.files.iter().map(|(file, side)| file.text.replace("SIDE", side));
        [numbers, definitions.clone(), wgsl!("common").text.to_owned()]
            .into_iter()
            .chain(files)
            .collect()
    }
}

/// Where a buffer comes from in a run.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Place {
    Input(usize),
    Output(usize),
    /// One of the stream's spare buffers, and how many bytes of it are needed.
    Scratch(usize, usize),
    Fault,
}

#[derive(Clone, Default)]
pub(crate) struct Shader {
    pub source: Source,
    pub numbers: Vec<u32>,
    pub places: Vec<Place>,
    pub groups: usize,
    /// How many elements each thread takes in turn, if it has a loop.
    pub turns: usize,
    /// The arithmetic of each group, if that is what takes its time.
    pub flops_per_group: usize,
    /// Words for what it reports.
    pub fault: Option<Describe>,
}

impl Shader {
    /// One with `T` and the element-wise ops for this cell.
    pub fn computing(cell: Cell) -> Self {
        let mut shader = Self::default();
        match cell {
            Cell::Float => shader
                .include(wgsl!("floats"))
                .include(wgsl!("quotients"))
                .include(wgsl!("exponentials"))
                .include(wgsl!("angles")),
            Cell::Bool => shader.include(wgsl!("booleans")),
            _ => {
                shader.define(format_args!("alias T = {};", cell.name()));
                shader.constant("BITS", 8 * cell.width()).include(wgsl!("integers"))
            }
        };
        shader
    }

    pub fn include(&mut self, file: File) -> &mut Self {
        self.include_for("", file)
    }

    /// Includes a file that may come twice, once for each side of a product.
    pub fn include_for(&mut self, side: &'static str, file: File) -> &mut Self {
        self.source.files.push((file, side));
        self
    }

    pub fn define(&mut self, text: impl Display) -> &mut Self {
        _ = writeln!(self.source.definitions, "{text}");
        self
    }

    pub fn constant(&mut self, name: impl Display, value: usize) -> &mut Self {
        self.define(format_args!("const {name} = {value}u;"))
    }

    pub fn flag(&mut self, name: impl Display, value: bool) -> &mut Self {
        self.define(format_args!("const {name} = {value};"))
    }

    /// Gives `p` a field, with the low 32 bits of the value.
    pub fn number(&mut self, name: impl Display, value: usize) -> &mut Self {
        self.field(name, "u32", value as u32)
    }

    pub fn numbers<const N: usize>(&mut self, numbers: [(&str, usize); N]) -> &mut Self {
        numbers.into_iter().fold(self, |shader, (name, value)| shader.number(name, value))
    }

    pub fn float(&mut self, name: impl Display, value: f32) -> &mut Self {
        self.field(name, "f32", value.to_bits())
    }

    fn field(&mut self, name: impl Display, kind: &str, bits: u32) -> &mut Self {
        _ = write!(self.source.fields, "{name}: {kind}, ");
        self.numbers.push(bits);
        self
    }

    /// Defines `name(position)`, the offset that a walk visits. A step back wraps around.
    pub fn walk(&mut self, name: &str, walk: &Strided) -> &mut Self {
        let Strided { offset, sizes, strides } = walk.clone().coalesced();
        let mut body = format!("var rest = position; var offset = p.{name}_offset; ");
        self.number(format_args!("{name}_offset"), offset);
        for axis in (0..sizes.len()).rev() {
            self.number(format_args!("{name}_stride{axis}"), strides[axis] as usize);
            if axis > 0 {
                let size = format!("{name}_size{axis}");
                _ = write!(
                    body,
                    "offset += rest % p.{size} * p.{name}_stride{axis}; rest /= p.{size}; "
                );
                self.number(size, sizes[axis]);
            }
        }
        self.define(format_args!(
            "fn {name}(position: u32) -> u32 {{ {body}return offset + rest * p.{name}_stride0; }}"
        ))
    }

    /// Binds a buffer for [`Cell::reader`].
    pub fn read(&mut self, name: &str, place: Place, cell: Cell, is_packed: bool) -> &mut Self {
        self.bind(place, false, cell.reader(name, is_packed))
    }

    /// Binds a buffer for [`Cell::writer`].
    pub fn write(&mut self, name: &str, place: Place, cell: Cell, is_packed: bool) -> &mut Self {
        self.bind(place, true, cell.writer(name, is_packed))
    }

    /// Binds a buffer to the variable that the text starts by declaring.
    pub fn bind(&mut self, place: Place, writes: bool, text: impl Display) -> &mut Self {
        self.places.push(place);
        self.source.writes.push(writes);
        let binding = self.places.len();
        self.define(format_args!("@group(0) @binding({binding}) {text}"))
    }

    /// Defines `report`. What the kernel reports becomes an error at the next synchronisation.
    pub fn reporting(&mut self, describe: Describe) -> &mut Self {
        self.fault = Some(describe);
        self.bind(Place::Fault, true, "var<storage, read_write> fault: array<atomic<u32>>;")
            .include(wgsl!("fault"))
    }

    /// What one group asks of the GPU.
    pub fn cost_of_group(&self) -> Cost {
        let bytes = THREADS * BYTES_PER_TURN * self.turns.max(1);
        Cost { flops: self.flops_per_group as f64, bytes: bytes as f64 }
    }

    /// Has so many groups call `work`.
    pub fn in_groups(mut self, groups: usize) -> Self {
        if self.fault.is_none() {
            self.define("fn report(value: vec2<u32>, position: u32) {}");
        }
        Self { groups, ..self }
    }

    /// Has so many threads call `item`.
    pub fn for_each(mut self, items: usize) -> Self {
        self.source.files.insert(0, (wgsl!("each"), ""));
        self.number("items", items);
        self.in_groups(items.div_ceil(THREADS))
    }
}
