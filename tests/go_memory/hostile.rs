//! Memory that moves, is damaged, or goes away while it is read.

use std::collections::HashSet;
use std::os::unix::fs::FileExt;

use nix::sys::signal::{SIGSTOP, kill};
use nix::unistd::Pid;

use super::*;

#[tokio::test(flavor = "multi_thread")]
async fn under_churn_no_object_is_torn_and_an_exit_is_said() {
    let Some(judge) = Court::new("go", "exe", "go-churn").map(Court::start) else { return };
    let source = judge.attach().await;
    judge.ask("/churn");
    when(&*source, "the churn", |seen| Some(seen.informer("endpoints")?.store.objects > 50)).await;
    let mut whole = 0;
    let mut largest = 0;
    let deadline = std::time::Instant::now() + PATIENCE;
    while whole < 3000 || largest < 1000 {
        assert!(std::time::Instant::now() < deadline, "{whole} objects were read, of at most {largest}");
        let mut query = Query::new("endpoints", List::Cache, 30);
        query.window.position = fastrand::usize(..=largest);
        let Ok(page) = source.page(query).await else { continue };
        largest = largest.max(page.total);
        for row in page.rows {
            let Ok(yaml) = source.document("endpoints".into(), Document::Object(row.id.clone())).await else {
                continue;
            };
            let metadata = serde_yaml::from_str::<Value>(&yaml).unwrap()["metadata"].take();
            let text = |path: &str| metadata.pointer(path).unwrap().as_str().unwrap();
            assert_eq!(format!("{}/{}", text("/namespace"), text("/name")), row.id);
            assert_eq!(text("/labels/proof"), format!("{}@{}", text("/name"), text("/resourceVersion")));
            whole += 1;
        }
    }
    let reader = source.clone();
    let reading = tokio::spawn(async move {
        let index = || kinformer::inspect::Command::AddIndex(format!("label:x{}", fastrand::u32(..)));
        while reader.command("endpoints".into(), index()).await.is_ok() {}
    });
    drop(judge.daemon);
    reading.await.unwrap();
    let has_exited = async || source.snapshot().await.is_err_and(|error| error.to_string().contains("has exited"));
    eventually("the exit", has_exited).await;
}

/// Its memory is written after a look has begun, and may lie beside something that the look has read already.
#[tokio::test(flavor = "multi_thread")]
async fn a_listener_that_joins_during_a_look_has_its_name() {
    let Some(judge) = Court::new("go", "exe", "go-listen").map(Court::start) else { return };
    let mut sources = Vec::new();
    for _ in 0..4 {
        sources.push(judge.attach().await);
    }
    judge.ask("/listen");
    for source in sources {
        let has_all = |seen: &Snapshot| Some(seen.informer("configmaps")?.listeners.len() == 603);
        let seen = when(&*source, "all listeners", has_all).await;
        let names = seen.informer("configmaps").unwrap().listeners.iter().map(|one| one.name.as_str());
        let others: Vec<_> = names.filter(|name| !name.starts_with("main.bystander")).collect();
        assert_eq!(others, ["main.auditor", "main.bookKeeper", "main.countUpdate"]);
    }
}

/// `runtime.newproc1` puts a goroutine in the list of all, and only then makes its `sched.g` point at it.
#[tokio::test(flavor = "multi_thread")]
async fn a_half_made_goroutine_hides_no_other() {
    const SCHED_G: u64 = 72;
    let Some(judge) = Court::new("go", "exe", "go-half").map(Court::start) else { return };
    let memory = freeze(&judge);
    let mut words = Vec::new();
    for (start, page) in image(judge.pid, &memory) {
        let values = page.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
        words.extend((start..).step_by(8).zip(values));
    }
    let goroutines: HashSet<u64> =
        words.iter().filter(|(at, word)| at - SCHED_G == *word).map(|(_, word)| *word).collect();
    // A processor's run queue is as long as the list of all, but has only some, again and again.
    let variety = |run: &&[(u64, u64)]| run.iter().map(|(_, word)| word).collect::<HashSet<_>>().len();
    let list = words.split(|(_, word)| !goroutines.contains(word)).max_by_key(variety).unwrap();
    let (_, newest) = list.last().unwrap();
    memory.write_all_at(&[0; 8], newest + SCHED_G).unwrap();
    let seen = judge.attach().await.snapshot().await.unwrap();
    assert_eq!(seen.informer("configmaps").unwrap().store.objects, MAPS);
}

/// The judge never runs again, so its memory is an image that can be written to.
fn freeze(judge: &Judge) -> std::fs::File {
    kill(Pid::from_raw(judge.pid as i32), SIGSTOP).unwrap();
    until("every thread's stop", || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", judge.pid)).unwrap();
        let mut states = threads.map(|thread| std::fs::read_to_string(thread.unwrap().path().join("status")).unwrap());
        states.all(|state| state.contains("(stopped)")).then_some(())
    });
    std::fs::File::options().read(true).write(true).open(format!("/proc/{}/mem", judge.pid)).unwrap()
}

/// The writable memory of a process that is in use: the heap, the stacks and the data.
fn image(pid: u32, memory: &std::fs::File) -> Vec<(u64, Vec<u8>)> {
    let maps = std::fs::read_to_string(format!("/proc/{pid}/maps")).unwrap();
    let ranges = maps.lines().filter(|line| line.contains(" rw-p ")).map(|line| {
        let (start, end) = line.split(' ').next().unwrap().split_once('-').unwrap();
        [start, end].map(|text| u64::from_str_radix(text, 16).unwrap())
    });
    let read = |start: u64| {
        let mut page = vec![0; 4096];
        memory.read_exact_at(&mut page, start).unwrap();
        page.iter().any(|byte| *byte != 0).then_some((start, page))
    };
    ranges.flat_map(|[start, end]| (start..end).step_by(4096)).filter_map(read).collect()
}

/// Changes one word in `one_in` to nothing, a wild length, a neighbour's value or its own address.
fn damaged(start: u64, page: &[u8], one_in: u32, random: &mut fastrand::Rng) -> Vec<u8> {
    let words: Vec<u64> = page.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
    let damage = |(at, word): (usize, &u64)| match random.u32(..7 * one_in) {
        0 => 0,
        1 => u64::MAX - random.u64(..16),
        2 => 1 << random.u32(..64),
        3 => word ^ (1 << random.u32(..64)),
        4 => words[random.usize(..words.len())],
        5 => start + 8 * at as u64,
        6 => random.u64(..1 << 24),
        _ => *word,
    };
    words.iter().enumerate().map(damage).flat_map(u64::to_le_bytes).collect()
}

#[test]
fn seeded_damage_causes_no_panic_no_hang_and_no_large_allocation() {
    for toolchain in ["go1.22.12", "go"] {
        let name = format!("damage-{}", toolchain.replace('.', "-"));
        let Some(judge) = Court::new(toolchain, "exe", &name).map(Court::start) else { return };
        let memory = freeze(&judge);
        let whole = image(judge.pid, &memory);
        let seeds = length("DAMAGES", 12);
        let mut outputs = HashSet::new();
        for seed in 0..seeds {
            let mut random = fastrand::Rng::with_seed(seed);
            let one_in = [30, 100, 300, 1000][seed as usize % 4];
            for (start, page) in &whole {
                memory.write_all_at(&damaged(*start, page, one_in, &mut random), *start).unwrap();
            }
            let limited = format!("ulimit -d 400000; exec timeout {} \"$@\"", PATIENCE.as_secs());
            let dump = format!("dump --pid {} --after 300ms --memory", judge.pid);
            let ran = run(isolated("sh").args(["-c", &limited, "sh", BINARY]).args(words(&dump)));
            assert!(
                ran.code <= 1 && ran.code >= 0 && !ran.err.contains("panic"),
                "seed {seed}: {} {}",
                ran.code,
                ran.err
            );
            outputs.insert(ran.out.matches("\n  reflector ").count());
        }
        assert!(outputs.len() > 1, "the damage has to spare some informers, and hit others: {outputs:?}");
    }
}
