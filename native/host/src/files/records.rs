//! Reads all the records of some files, for a dataset to hold.

use tenon_core::{DType, Environment, Fact, Result, Shape, Tensor, Text, account, ensure, error};
use tenon_formats::file;
use tenon_formats::records::{Compression, lines, take_tf_record};

use super::whole::text;
use crate::inputs::unpack;
use crate::integers::sizes;
use crate::kernel::HostKernel;

/// Takes a path or a vector of them, the name of their compression, and optionally the position in
/// each file at which to start. It gives a vector of all their records.
#[derive(Clone, Copy)]
pub enum ReadRecords {
    /// A record is a line of text.
    Lines,
    /// The files are `TFRecord` files.
    TfRecords,
}

impl HostKernel for ReadRecords {
    fn shapes(&self, _: &[&Fact]) -> Result<Vec<Shape>> {
        Ok(vec![Shape::of_rank(1)])
    }

    fn run(&self, inputs: Vec<Tensor>, environment: Environment) -> Result<Vec<Tensor>> {
        let [paths, compression] = unpack(&inputs);
        ensure!(paths.shape().len() <= 1, "the paths must be a scalar or a vector, not {paths}");
        ensure!(compression.len() == 1, "the compression must be one string, not {compression}");
        let compression = Compression::named(text(compression))?;
        let starts = match inputs.get(2) {
            Some(starts) if !starts.is_empty() => sizes(starts, "an offset")?,
            _ => vec![0; paths.len()],
        };
        ensure!(starts.len() == paths.len(), "there must be an offset for each file");

        let mut records = Records::default();
        for (path, start) in paths.data::<Text>().iter().zip(starts) {
            let path = environment.readable(path)?;
            compression
                .decompress(file::read(&path)?)
                .and_then(|contents| self.parse(&contents, start, &mut records))
                .map_err(|error| error.context(path.display()))?;
        }

        // `Tensor::new` would copy the records.
        let mut vector = Tensor::zeros(DType::String, &[records.all.len()])?;
        vector.data_mut::<Text>().swap_with_slice(&mut records.all);
        Ok(vec![vector])
    }

    fn has_effects(&self) -> bool {
        true
    }
}

impl ReadRecords {
    fn parse(self, contents: &[u8], start: usize, records: &mut Records) -> Result<()> {
        let beyond_end = || error!(InvalidArgument, "the offset {start} lies beyond its end");
        let mut rest = contents.get(start..).ok_or_else(beyond_end)?;
        match self {
            Self::Lines => lines(rest).try_for_each(|line| records.push(line))?,
            Self::TfRecords => {
                while !rest.is_empty() {
                    records.push(take_tf_record(&mut rest)?.to_vec())?;
                }
            }
        }
        Ok(())
    }
}

/// The records so far. Strings are not charged to the session, so their bytes are counted here.
#[derive(Default)]
struct Records {
    all: Vec<Text>,
    bytes: usize,
}

impl Records {
    fn push(&mut self, record: Text) -> Result<()> {
        self.bytes += size_of::<Text>() + record.len();
        account::admit(self.bytes)?;
        self.all.push(record);
        Ok(())
    }
}
