//! Records the build's identity, which `Tenon.buildInfo()` reports.

use std::env;
use std::path::Path;
use std::process::Command;

fn main() {
    let variable = |name| env::var(name).unwrap_or_default();
    let unknown = || "unknown".to_owned();
    let identity = [
        ("COMMIT", output("git", &["rev-parse", "--short=12", "HEAD"]).unwrap_or_else(unknown)),
        ("TARGET", variable("TARGET")),
        ("COMPILER", output(&variable("RUSTC"), &["--version"]).unwrap_or_else(unknown)),
        ("FEATURES", variable("CARGO_CFG_TARGET_FEATURE")),
    ];
    for (name, value) in identity {
        println!("cargo::rustc-env=TENON_{name}={value}");
    }

    println!("cargo::rerun-if-changed=build.rs");
    // HEAD's log grows with every commit and checkout. A missing file would count as changed.
    let log = output("git", &["rev-parse", "--git-path", "logs/HEAD"]);
    if let Some(log) = log.filter(|log| Path::new(log).exists()) {
        println!("cargo::rerun-if-changed={log}");
    }
}

/// What a command prints, if it exists and succeeds.
fn output(program: &str, arguments: &[&str]) -> Option<String> {
    let output = Command::new(program).args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
