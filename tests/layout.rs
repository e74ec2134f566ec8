//! Imports run one way: a folder uses only those that come before it.

use std::path::{Path, PathBuf};

const LIBRARY: &[&str] = &[
    "support",
    "object",
    "cluster",
    "store",
    "queue",
    "intake",
    "reflector",
    "informer",
    "controller",
    "record",
    "sim",
    "inspect/api",
    "inspect/analysis",
    "inspect/models",
    "inspect/local",
    "inspect/remote",
    "sources/stacks",
    "sources/pprof",
    "sources/starvation",
    "sources/limiter",
    "sources/quantity",
    "sources/capabilities",
    "sources/endpoint",
    "sources/text",
    "sources/cluster_view",
    "sources/flight",
    "sources/go",
    "sources/pod",
    "sources/remote",
    "sources/joined",
    "sources/playback",
    "sources/attach",
];

const PROGRAM: &[&str] = &[
    "usage",
    "yaml",
    "term",
    "cli",
    "demo",
    "session",
    "learn",
    "report",
    "tail",
    "dump",
    "explorer/state",
    "explorer/update",
    "explorer/draw",
    "explorer/views",
    "explorer/runner",
];

fn sources(path: &Path) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(_) if path.ends_with("snapshots") => Vec::new(),
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

/// The modules that a file names, as paths from the crate's root. Its comments and unit tests do not count.
fn imports(module: &[&str], text: &str) -> Vec<String> {
    let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let lines = code.lines().filter(|line| !line.trim_start().starts_with("//"));
    let words = lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !"_:{".contains(c)));
    let resolve = |word: &str| {
        let mut steps = word.split("::").map(|step| step.trim_start_matches('{')).peekable();
        let mut path = if steps.next_if_eq(&"crate").is_some() { Vec::new() } else { module.to_vec() };
        while steps.next_if_eq(&"super").is_some() {
            path.pop();
        }
        path.into_iter().chain(steps).collect::<Vec<_>>().join("/")
    };
    words.filter(|word| word.starts_with("crate::") || word.starts_with("super::")).map(resolve).collect()
}

/// Each import of a later folder, or of a name at the root, which would hide where it comes from.
fn faults(root: &str, order: &[&str]) -> Vec<String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(root);
    let mut faults = Vec::new();
    for (rank, folder) in order.iter().enumerate() {
        for file in sources(&root.join(folder)) {
            let name = file.strip_prefix(&root).unwrap().with_extension("").display().to_string();
            if name.ends_with("tests") {
                continue;
            }
            let module: Vec<&str> = name.split('/').filter(|step| *step != "mod").collect();
            for import in imports(&module, &std::fs::read_to_string(&file).unwrap()) {
                let is_allowed = order[..=rank].iter().any(|earlier| Path::new(&import).starts_with(earlier));
                faults.extend((!is_allowed).then(|| format!("{name} uses {import}")));
            }
        }
    }
    faults
}

#[test]
fn imports_run_one_way() {
    assert_eq!([faults("src", LIBRARY), faults("ui", PROGRAM)].concat(), [""; 0]);
    assert!(!faults("src", &["object", "support"]).is_empty(), "the check can fail");
}

/// The reader has to run alone in a pod, as a small static program.
#[test]
fn the_reader_needs_no_runtime_no_client_no_tls_and_no_c() {
    let needed = dependencies("--package kinformer-agent");
    assert!(needed.contains(&"serde".to_owned()), "{needed:?}");
    let is_heavy = |name: &&String| {
        name.ends_with("-sys") && *name != "linux-raw-sys" || ["tokio", "kube", "rustls", "cc"].contains(&name.as_str())
    };
    assert_eq!(needed.iter().find(is_heavy), None);
}

#[test]
fn the_library_alone_needs_no_reader_and_one_crypto_library() {
    let needed = dependencies("--package kinformer --no-default-features");
    let telling = ["aws-lc-rs", "ring", "openssl", "kinformer-go-informers", "kinformer-go-runtime"];
    assert_eq!(telling.map(|name| needed.contains(&name.to_owned())), [true, false, false, false, false]);
}

fn dependencies(args: &str) -> Vec<String> {
    let mut tree = std::process::Command::new(env!("CARGO"));
    tree.current_dir(env!("CARGO_MANIFEST_DIR")).args(["tree", "--frozen", "--edges=normal,build", "--prefix=none"]);
    let lines = crate::support::run(tree.args(args.split(' '))).ok();
    lines.lines().filter_map(|line| Some(line.split_once(' ')?.0.to_owned())).collect()
}

/// `cargo install --git URL` refuses to choose between two.
#[test]
fn only_one_package_has_a_binary() {
    let mut metadata = std::process::Command::new(env!("CARGO"));
    metadata.current_dir(env!("CARGO_MANIFEST_DIR")).args(["metadata", "--frozen", "--no-deps", "--format-version=1"]);
    let metadata = crate::support::run(&mut metadata).json();
    let targets = metadata["packages"].as_array().unwrap().iter().flat_map(|one| one["targets"].as_array().unwrap());
    let binaries: Vec<_> = targets.filter(|target| target["kind"][0] == "bin").map(|target| &target["name"]).collect();
    assert_eq!(binaries, ["kinformer-tui"]);
}
