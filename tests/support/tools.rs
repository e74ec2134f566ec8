//! Finding, or else installing, the programs that some tests need.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

const PACKAGES: [&str; 3] = ["kubernetes-server=1.34", "kubernetes-client=1.34", "etcd=3.4"];

/// Where installed programs are kept between runs.
pub fn home() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("tools")
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    let mut folders: Vec<PathBuf> = std::env::var_os("KUBEBUILDER_ASSETS").map(Into::into).into_iter().collect();
    folders.extend(std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()));
    folders.into_iter().map(|folder| folder.join(program)).find(|path| path.is_file())
}

/// Says that the calling test does not run, because it lacks a program. In CI that is a failure.
pub fn left_out<T>(why: &str) -> Option<T> {
    assert!(std::env::var_os("CI").is_none(), "a test cannot run, and CI is set: {why}");
    say_left_out(why)
}

/// It is said past the test runner's capture.
pub fn say_left_out<T>(why: &str) -> Option<T> {
    let test = std::thread::current().name().unwrap_or("a test").to_owned();
    let _ = writeln!(std::io::stderr(), "\n!!!!!! LEFT OUT, though it will say ok: {test}: {why}");
    None
}

/// Runs an installer, and gives its complaint if it fails.
pub fn install(command: &mut Command) -> Result<(), String> {
    let program = command.get_program().display().to_string();
    let output = command.output().map_err(|error| format!("{program}: {error}"))?;
    if output.status.success() {
        Ok(())
    } else {
        Err(format!("{program}: {}", String::from_utf8_lossy(&output.stderr).trim()))
    }
}

/// One of Kubernetes' programs, or etcd.
pub fn kubernetes(program: &str) -> Option<PathBuf> {
    static INSTALLED: OnceLock<Result<(), String>> = OnceLock::new();
    let prefix = home().join("kubernetes");
    let installed = || {
        let outcome = INSTALLED.get_or_init(|| {
            let done = prefix.join("complete");
            if !done.exists() {
                let _ = std::fs::remove_dir_all(&prefix);
                install(
                    Command::new("micromamba")
                        .args(["create", "-qy", "-c", "conda-forge", "-p"])
                        .arg(&prefix)
                        .args(PACKAGES),
                )?;
            }
            std::fs::write(done, "").map_err(|error| error.to_string())
        });
        match outcome {
            Ok(()) => Some(prefix.join("bin").join(program)),
            Err(why) => {
                left_out(&format!("{program} is not in KUBEBUILDER_ASSETS or PATH, and installing failed: {why}"))
            }
        }
    };
    on_path(program).or_else(installed)
}

/// An etcd of this minor version: the usual one if it fits, and else one that is installed for the purpose.
pub fn etcd(version: &str) -> Option<PathBuf> {
    let fits = |path: &PathBuf| {
        let said = Command::new(path).arg("--version").output();
        said.is_ok_and(|said| String::from_utf8_lossy(&said.stdout).contains(&format!("etcd Version: {version}.")))
    };
    Some(kubernetes("etcd")?).filter(fits).or_else(|| match version {
        "3.5" => debian("etcd-server", &["etcd-server/trixie"]).map(|folder| folder.join("usr/bin/etcd")),
        _ => conda("etcd", &format!("etcd={version}")),
    })
}

/// The folder into which these Debian packages are unpacked. A package is of bookworm, unless it ends with `/trixie`.
pub fn debian(name: &str, packages: &[&str]) -> Option<PathBuf> {
    static TURN: Mutex<()> = Mutex::new(());
    let folder = home().join(format!("debian-{name}"));
    let mut unpack = Command::new("bash");
    unpack.args(["-c", include_str!("debian.sh"), "bash"]).arg(&folder).args(packages);
    let outcome = TURN.lock().map(|_turn| if folder.exists() { Ok(()) } else { install(&mut unpack) }).unwrap();
    outcome.map_or_else(|why| left_out(&format!("{packages:?} could not be unpacked: {why}")), |()| Some(folder))
}

/// A program from a conda-forge package of its own.
pub fn conda(program: &str, package: &str) -> Option<PathBuf> {
    let prefix = home().join(package.replace('=', "-"));
    let path = prefix.join("bin").join(program);
    let create =
        || install(Command::new("micromamba").args(["create", "-qy", "-c", "conda-forge", package, "-p"]).arg(&prefix));
    let installed = if path.exists() { Ok(()) } else { create() };
    installed.map_or_else(|why| left_out(&format!("{package} could not be installed: {why}")), |()| Some(path))
}

/// The Go controller of tests/go, built.
pub fn go_target() -> Option<PathBuf> {
    go_program("tests/go", "go-target", &[], None)
}

/// The scales of tests/go/heap, built.
pub fn go_heap() -> Option<PathBuf> {
    go_program("tests/go/heap", "go-heap", &[], None)
}

/// The program of tests/zoo, built. It has the same dependencies as the operator.
pub fn zoo() -> Option<PathBuf> {
    go_program("tests/zoo", "zoo", &[], None)
}

/// The controller of tests/zoo/oldest, built with Go 1.20.
pub fn oldest_controller() -> Option<PathBuf> {
    let go = conda("go", "go-nocgo=1.20")?;
    let program = home().join("oldest");
    let mut build = Command::new(go);
    build.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/zoo/oldest")).env_remove("GOROOT");
    build.args(["build", "-buildvcs=false", "-ldflags=-s -w", "-o"]).arg(&program);
    install(&mut build).map_or_else(|why| left_out(&format!("oldest could not be built: {why}")), |()| Some(program))
}

/// The operator of examples/operator, built.
pub fn shop_operator() -> Option<PathBuf> {
    go_program("examples/operator", "shop-operator", &[], None)
}

/// `tests/judge`, stripped. `toolchain` is such as `go1.22.12`, with a `go1.22.mod` beside it, or `go` for this machine's.
pub fn judge(toolchain: &str, build_mode: &str) -> Option<PathBuf> {
    let modules = toolchain.rsplit_once('.').map(|(release, _)| format!("-modfile={release}.mod"));
    let flags: Vec<&str> = ["-ldflags=-s -w", "-buildmode", build_mode].into_iter().chain(modules.as_deref()).collect();
    go_program(
        "tests/judge",
        &format!("judge-{toolchain}"),
        &flags,
        modules.as_ref().map(|_| ("GOTOOLCHAIN", toolchain)),
    )
}

/// The command that runs `tests/judge` as an arm64 program: qemu-user, and the judge.
pub fn arm64_judge() -> Option<[PathBuf; 2]> {
    let qemu = debian("qemu", &["qemu-user-static"])?.join("usr/bin/qemu-aarch64-static");
    Some([qemu, go_program("tests/judge", "judge-arm64", &["-ldflags=-s -w"], Some(("GOARCH", "arm64")))?])
}

/// Each is built once in a run, and one at a time, because they share most of their packages.
fn go_program(source: &str, name: &str, flags: &[&str], variable: Option<(&str, &str)>) -> Option<PathBuf> {
    type Outcome = Arc<OnceLock<Result<(), String>>>;
    static OUTCOMES: Mutex<BTreeMap<String, Outcome>> = Mutex::new(BTreeMap::new());
    static TURN: Mutex<()> = Mutex::new(());
    let go = on_path("go").or_else(|| left_out("Go is not installed"))?;
    let program = home().join(name);
    let mut build = Command::new(go);
    build.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(source));
    build.envs(variable);
    build.args(["build", "-buildvcs=false"]).args(flags).arg("-o").arg(&program);
    let outcome = OUTCOMES.lock().unwrap().entry(name.to_owned()).or_default().clone();
    match outcome.get_or_init(|| TURN.lock().map(|_turn| install(&mut build)).unwrap()) {
        Ok(()) => Some(program),
        Err(why) => left_out(&format!("{name} could not be built: {why}")),
    }
}
