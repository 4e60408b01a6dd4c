//! Prints each of a session's placements to Java's standard output, once.

use std::collections::HashSet;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::Mutex;

use jni::{jni_sig, jni_str};
use tenon_engine::{Device, Report, Result, lock};

use super::with_java;

/// How many runs, and how many placements, are remembered before all are forgotten.
const MOST_REMEMBERED: usize = 1024;

#[derive(Default)]
pub struct PlacementLog {
    /// Working a placement out is slow, so it is skipped for these runs.
    seen_runs: Seen,
    printed: Seen,
}

impl PlacementLog {
    /// Prints a line for each node, unless the same lines have been printed before.
    pub fn print_if_new(
        &self,
        run: impl Hash,
        placement: impl FnOnce() -> Result<Report>,
        shown_device: impl Fn(Device) -> Device,
    ) -> Result<()> {
        if !self.seen_runs.insert(run) {
            return Ok(());
        }
        let lines = placement()?.nodes.into_iter().map(|node| {
            let device = shown_device(node.device);
            format!(
                "{}: ({}): /job:localhost/replica:0/task:0/{device}",
                node.origin.name, node.origin.op
            )
        });
        let lines = Vec::from_iter(lines);
        if self.printed.insert(&lines) {
            lines.iter().try_for_each(|line| print_line(line))?;
        }
        Ok(())
    }
}

/// A bounded set that keeps only hashes.
#[derive(Default)]
struct Seen {
    hasher: RandomState,
    hashes: Mutex<HashSet<u64>>,
}

impl Seen {
    /// Returns whether the item is new.
    fn insert(&self, item: impl Hash) -> bool {
        let mut hashes = lock(&self.hashes);
        if hashes.len() >= MOST_REMEMBERED {
            hashes.clear();
        }
        hashes.insert(self.hasher.hash_one(item))
    }
}

fn print_line(line: &str) -> Result<()> {
    with_java(|env| {
        let stream_type = jni_sig!("Ljava/io/PrintStream;");
        let out = env
            .get_static_field(jni_str!("java/lang/System"), jni_str!("out"), stream_type)?
            .l()?;
        let line = env.new_string(line)?;
        env.call_method(
            &out,
            jni_str!("println"),
            jni_sig!("(Ljava/lang/String;)V"),
            &[(&line).into()],
        )?;
        Ok(())
    })
}
