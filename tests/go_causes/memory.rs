//! A Go program's memory, held to Go's own figures and to the kernel's limit.

use std::path::PathBuf;

use super::zoo::Zoo;
use super::*;

#[test]
fn each_part_is_within_a_tenth_of_what_go_says() {
    let Some(zoo) = Zoo::start("weighed-parts") else { return };
    let last_parts =
        |dump: &Value| dump["process"]["memory"]["history"].as_array()?.last()?["parts"].as_object().cloned();
    let dump = zoo.dump_when("--memory --after 3s", |dump| last_parts(dump).is_some());
    let mut ours = last_parts(&dump).unwrap();
    ours.insert("live".to_owned(), dump["process"]["memory"]["liveHeapBytes"].clone());
    assert_eq!(ours.len(), 6);
    for (part, bytes) in ours {
        zoo.assert_agrees(&part, &bytes);
    }

    let mut ui = Pty::spawn(&zoo.command("attach"), 80, 24);
    ui.sees(&["live"]).send(":memory\r");
    ui.sees(&["are resident", "caches", "indexes", "backlogs", "workqueues", "goroutine stacks", "the rest"]);
}

/// A control group below the test's own, with a limit on memory.
struct Limited(PathBuf);

impl Limited {
    fn to(bytes: u64) -> Option<Self> {
        let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap();
        let own = |kind: &str| groups.lines().find_map(|line| Some(line.split_once(kind)?.1));
        let (folder, limit, swap) = match own(":memory:") {
            Some(group) => (format!("/sys/fs/cgroup/memory{group}"), "memory.limit_in_bytes", "memory.swappiness"),
            None => (format!("/sys/fs/cgroup{}", own("0::")?), "memory.max", "memory.swap.max"),
        };
        let group = Self(Path::new(&folder).join(format!("kinformer-test-{}", std::process::id())));
        let made = std::fs::create_dir(&group.0).and_then(|()| std::fs::write(group.0.join(limit), bytes.to_string()));
        if let Err(error) = made {
            return tools::say_left_out(&format!("no control group with a memory limit can be made: {error}"));
        }
        // A kernel without swap has no such file.
        let _ = std::fs::write(group.0.join(swap), "0");
        Some(group)
    }
}

impl Drop for Limited {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir(&self.0);
    }
}

#[test]
fn a_leak_is_named_with_the_time_left_before_the_kernel_kills_it() {
    let Some((zoo, group)) = tools::zoo().zip(Limited::to(200 << 20)) else { return };
    let script = r#"echo $$ >"$0/cgroup.procs" && exec "$1" -fault own-leak -life 10m"#;
    let ran = run(tui(&["dump", "-o", "json", "--after", "10m", "--", "sh", "-c", script]).args([&group.0, &zoo]));
    let dump: Value = serde_json::from_str(&ran.out).unwrap();
    ran.fails(1, &["SIGKILL"]);
    assert_eq!(dump["process"]["memory"]["limitBytes"], 200 << 20);
    let found = dump["findings"].as_array().unwrap().iter().chain(dump["clearedFindings"].as_array().unwrap());
    let first = json!({"findings": Vec::from_iter(found.filter(|one| one["id"] == "memory-growing"))});
    assert_first(&first, "memory-growing", &["its limit of 200", "The caches are not the cause", "heap profile"]);
}
