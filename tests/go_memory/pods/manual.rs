//! Every command of the manual and of `--help`, as printed, in a terminal.
//!
//! The commands of models.md and those that run the example operator have tests of their own, which check what they
//! print. `.ci/run` and `.ci/long` run the README's cargo commands.

use std::path::Path;

use super::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
/// The explorer shows one of these once it has read its source.
const HAS_STARTED: [&str; 6] = ["· live", "· syncing", "· ENDED", "· saved file", "· recorded", "Step 1 of"];

/// The lines of each block. They run in order, in one folder.
fn blocks() -> Vec<Vec<String>> {
    let pages = std::fs::read_dir(format!("{ROOT}/docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut blocks = Vec::new();
    for page in pages.chain([Path::new(ROOT).join("README.md")]).filter(|page| !page.ends_with("models.md")) {
        let text = std::fs::read_to_string(page).unwrap();
        let scripts = text.split("```sh\n").skip(1).map(|rest| rest.split("```").next().unwrap());
        let scripts = scripts.filter(|script| !script.contains("shop-operator") && !script.starts_with("cargo "));
        let command = |line: &str| line.split(" #").next().unwrap().trim().to_owned();
        blocks.extend(scripts.map(|script| script.lines().map(command).collect()));
    }
    for mode in ["", "attach", "dump", "tail", "learn"] {
        let help = run(tui(&[]).args(words(&format!("{mode} --help")))).ok();
        let examples = help.lines().filter(|line| line.starts_with("  kinformer-tui"));
        blocks.extend(examples.map(|line| vec![line.trim().split("  ").next().unwrap().to_owned()]));
    }
    blocks.sort();
    blocks.dedup();
    blocks
}

/// The files that the commands name, and a Go program for `go run .`.
fn furnish(folder: &Path, line: &str) {
    let files = [("incident.rec", "v3.rec"), ("mine.yaml", "v1-lesson.yaml"), ("metrics.txt", "go-metrics.txt")];
    let dumps = [("pod.log", "go-dump.txt"), ("goroutines.txt", "go-dump.txt")];
    for (name, fixture) in files.into_iter().chain(dumps) {
        if line.contains(name) && !line.contains("--record") && !folder.join(name).exists() {
            std::fs::copy(format!("{ROOT}/tests/fixtures/{fixture}"), folder.join(name)).unwrap();
        }
    }
    if line.contains("go run") {
        run(isolated("cp").arg("-r").arg(format!("{ROOT}/tests/zoo/.")).arg(folder)).ok();
    }
}

fn try_out(shop: &Shop, pid: u32, block: &[String]) {
    let folder = scratch();
    let tools = [Path::new(BINARY).to_owned(), tools::kubernetes("kubectl").unwrap()];
    let tools: String = tools.iter().map(|tool| format!("{}:", tool.parent().unwrap().display())).collect();
    let caches = run(std::process::Command::new("go").args(["env", "GOCACHE", "GOMODCACHE"])).ok();
    for line in block {
        furnish(folder.path(), line);
        let mut shell = isolated("bash");
        shell.args(["-c", &format!("exec {}", line.replace("4242", &pid.to_string()))]).current_dir(folder.path());
        shell.env("PATH", tools.clone() + &std::env::var("PATH").unwrap()).env("KUBECONFIG", shop.server.kubeconfig());
        let mut ui = Pty::spawn(shell.envs(["GOCACHE", "GOMODCACHE"].into_iter().zip(caches.lines())), 160, 40);
        let (mut has_agreed, mut is_ending) = (false, false);
        let status = until(line, || {
            let screen = ui.screen();
            if screen.contains("[y/N]") && !std::mem::replace(&mut has_agreed, true) {
                ui.send("y\r");
            }
            let is_the_explorer =
                screen.starts_with(" kinformer") && HAS_STARTED.iter().any(|words| screen.contains(words));
            let is_tailing = line.contains(" tail ") && screen.contains("add");
            if (is_the_explorer || is_tailing) && !std::mem::replace(&mut is_ending, true) {
                ui.send("\x03");
            }
            ui.child.try_wait().unwrap()
        });
        // One of the judge's informers never syncs, which a dump reports with the status 1.
        if line.contains("dump --attach deploy/") {
            ui.sees(&["did not sync"]);
            assert_has(&String::from_utf8_lossy(&ui.raw.lock().unwrap()), &["handler-stuck in "]);
        } else {
            assert!(status.success(), "{line} has ended with {status}:\n{}", ui.screen());
        }
    }
}

#[test]
fn every_command_of_the_manual_works_as_printed() {
    let Some((shop, operator)) = Shop::new("shop", "restricted").zip(tools::shop_operator()) else { return };
    shop.deployment("my-operator", 1);
    shop.start("my-operator-1", json!({}));
    shop.server.apply([namespace("payments"), pod("default/web", json!({"app": "web"}))]);
    shop.server.kubectl("create configmap settings -n default");
    let folder = scratch();
    // The ports are free, as this is the node's own network.
    let line = format!(
        "KUBECONFIG={} {} -metrics 127.0.0.1:8080 -pprof 127.0.0.1:8082",
        shop.server.kubeconfig().display(),
        operator.display()
    );
    let operator = Daemon::spawn("env".as_ref(), &words(&line), folder.path());
    until("the operator", || {
        std::fs::read_to_string(folder.path().join("env.log")).ok()?.contains("Starting workers").then_some(())
    });

    let (cleaning, blocks): (Vec<_>, Vec<_>) =
        blocks().into_iter().partition(|block| block[0].starts_with("kubectl delete"));
    assert!(blocks.len() > 25 && cleaning.len() == 1, "{blocks:?}");
    // Those on the pod take turns, so that only the first adds a container.
    let (in_the_pod, others): (Vec<_>, Vec<_>) =
        blocks.into_iter().partition(|block| block.concat().contains("deploy/"));
    let (shop, pid) = (&shop, operator.pid());
    std::thread::scope(|scope| {
        for blocks in others.chunks(others.len().div_ceil(2)).chain([&in_the_pod[..]]) {
            scope.spawn(move || blocks.iter().for_each(|block| try_out(shop, pid, block)));
        }
    });
    drop(operator);
    try_out(shop, pid, &cleaning[0]);
}
