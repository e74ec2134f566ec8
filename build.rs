//! Builds the agents that the explorer carries into pods: static Linux programs, one for each architecture.
//!
//! An architecture gets an agent if Rust's musl target for it is installed, or else if it is the one of this Linux
//! build. A debug build makes only its own architecture's. `KINFORMER_AGENTS=all` fails unless there are both, as a
//! release needs, and `KINFORMER_AGENTS=none` skips them, for a build that is only checked.

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// The agent's crate, and ours that it needs.
const CRATES: [&str; 4] = ["agent", "common", "go-informers", "go-runtime"];

fn main() -> Result<()> {
    println!("cargo::rerun-if-env-changed=KINFORMER_AGENTS");
    if env::var_os("CARGO_FEATURE_TUI").is_none() {
        return Ok(());
    }
    let wanted = env::var("KINFORMER_AGENTS").unwrap_or_default();
    if !["", "all", "none"].contains(&wanted.as_str()) {
        return Err(format!("KINFORMER_AGENTS is \"{wanted}\", and can only be all or none").into());
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for architecture in ["x86_64", "aarch64"] {
        let is_own = env::var("CARGO_CFG_TARGET_ARCH")? == architecture;
        let is_wanted = wanted == "all" || (wanted.is_empty() && (is_own || env::var("PROFILE")? == "release"));
        let target = if is_wanted { target_for(architecture, is_own)? } else { None };
        // An empty file stands for a missing agent. The explorer says how to get one when it is needed.
        let agent = match target.map(|target| build(&target, &out.join("agent"))) {
            Some(Ok(agent)) => agent,
            Some(Err(error)) if wanted == "all" => return Err(error),
            None if wanted == "all" => return Err(format!("run: rustup target add {}", musl(architecture)).into()),
            Some(Err(error)) => {
                println!("cargo::warning=there will be no agent for pods on {architecture}, because its build failed:");
                error.to_string().lines().for_each(|line| println!("cargo::warning={line}"));
                Vec::new()
            }
            None => Vec::new(),
        };
        fs::write(out.join(format!("agent-{architecture}")), agent)?;
    }
    Ok(())
}

fn musl(architecture: &str) -> String {
    format!("{architecture}-unknown-linux-musl")
}

fn target_for(architecture: &str, is_own: bool) -> Result<Option<String>> {
    let sysroot = output_of(Command::new(env::var("RUSTC")?).args(["--print", "sysroot"]))?;
    let targets = Path::new(sysroot.trim()).join("lib/rustlib");
    // rustup rewrites this file when a target is added.
    if targets.join("components").exists() {
        println!("cargo::rerun-if-changed={}", targets.join("components").display());
    }
    if targets.join(musl(architecture)).join("lib").is_dir() {
        return Ok(Some(musl(architecture)));
    }
    Ok((is_own && env::var("CARGO_CFG_TARGET_OS")? == "linux").then_some(env::var("TARGET")?))
}

/// Cargo cannot give one binary of a build its own linking, so the agent is built by another cargo, in a project of its
/// own.
fn build(target: &str, project: &Path) -> Result<Vec<u8>> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?);
    fs::create_dir_all(project)?;
    fs::write(project.join("Cargo.toml"), manifest(&root)?)?;
    fs::write(project.join("main.rs"), "use kinformer_agent::main;")?;
    fs::write(project.join("Cargo.lock"), fs::read(root.join("Cargo.lock"))?)?;
    let mut flags = vec!["-Ctarget-feature=+crt-static"];
    // Rust brings musl and this linker with it, so no C toolchain is needed for the target.
    flags.extend(target.ends_with("musl").then_some("-Clinker=rust-lld"));
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["build", "--quiet", "--profile", "agent", "--target", target, "--manifest-path"]);
    cargo.arg(project.join("Cargo.toml")).arg("--target-dir").arg(project.join("target"));
    cargo.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f")).env("CARGO_BUILD_BUILD_DIR", project.join("target"));
    output_of(cargo.env_remove("RUSTC_WORKSPACE_WRAPPER"))?;
    Ok(fs::read(project.join("target").join(target).join("agent/agent"))?)
}

fn manifest(root: &Path) -> Result<String> {
    // In a checkout the crates are inside this one. As packages they are unpacked beside it, and name each other by
    // version.
    let is_checkout = root.join("crates/agent/Cargo.toml").exists();
    let version = env::var("CARGO_PKG_VERSION")?;
    let folders = CRATES.map(|name| match is_checkout {
        true => root.join("crates").join(name),
        false => root.with_file_name(format!("kinformer-{name}-{version}")),
    });
    let mut patches = String::new();
    for (name, folder) in CRATES.iter().zip(&folders) {
        println!("cargo::rerun-if-changed={}", folder.display());
        patches.extend((!is_checkout).then(|| format!("kinformer-{name}.path = {folder:?}\n")));
    }
    println!("cargo::rerun-if-changed=Cargo.lock");
    let agent = &folders[0];
    Ok(format!(
        r#"bin = [{{ name = "agent", path = "main.rs" }}]
package = {{ name = "agent", edition = "2024" }}
workspace = {{}}
dependencies.kinformer-agent.path = {agent:?}
[profile.agent]
inherits = "release"
opt-level = "s"
package.kinformer-go-runtime.opt-level = 3
lto = true
codegen-units = 1
panic = "abort"
strip = true
[patch.crates-io]
{patches}"#
    ))
}

fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
