//! The contract of the queue, of listeners and of resync, on the simulator and a virtual clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use kinformer::inspect::{Command, ReflectorState};
use kinformer::sim::Fault;
use kinformer::{Event, Index, ListMode, ListenerOptions, Options, Policy, QueueKind, Transform};
use tokio::time::sleep;

use crate::support::*;

pub fn every_mode() -> impl Iterator<Item = Options> {
    let queues = [QueueKind::Ordered, QueueKind::Keyed].into_iter();
    queues.flat_map(|queue| [ListMode::List, ListMode::Stream].map(|mode| Options::new().queue(queue).list_mode(mode)))
}

#[tokio::test(start_paused = true)]
async fn a_relist_reports_everything() {
    for options in every_mode() {
        let rig = Rig::new(options, &["a", "b", "c"]);
        let heard = Heard::on(&rig.informer, "log");
        rig.start().await;
        rig.put("a", 1);
        rig.put("d", 1);
        rig.delete("b");
        sleep(secs(5)).await;
        assert_eq!(heard.take(), ["initial a", "initial b", "initial c", "update a", "add d", "delete b"]);
        rig.delete("c");
        rig.server.inject(Fault::Expire);
        settle().await;
        assert_eq!(heard.take(), ["relist a", "relist d", "tombstone c"]);
    }
}

#[tokio::test(start_paused = true)]
async fn broken_watches_resume_without_a_list() {
    for options in every_mode() {
        let rig = Rig::new(options, &["a"]);
        let heard = Heard::on(&rig.informer, "log");
        rig.start().await;
        for (n, fault) in [Fault::Close, Fault::Cut, Fault::Freeze].into_iter().enumerate() {
            rig.server.inject(fault);
            rig.put("a", n + 1);
            sleep(secs(66)).await;
        }
        assert_eq!((heard.take().len(), rig.lists()), (4, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_transform_runs_once_and_a_full_queue_holds_the_reflector_back() {
    for options in every_mode() {
        let calls = Arc::new(AtomicUsize::new(0));
        let counted = calls.clone();
        let transform = Transform::new(move |object| object["call"] = counted.fetch_add(1, SeqCst).into());
        let rig = Rig::new(options.queue_limit(2).transform(transform).resync(secs(1)), &["a", "b", "c", "d"]);
        rig.start().await;
        assert_eq!(rig.informer.lister().len(), 4, "a list enters whole, whatever the limit");
        rig.order(Command::PauseQueue(true)).await;
        (1..=10).for_each(|n| rig.put(&format!("new-{n}"), n));
        sleep(secs(300)).await;
        let stats = rig.stats().await;
        assert_eq!((stats.queue.depth, stats.reflector.state, stats.is_live()), (2, ReflectorState::HeldBack, false));
        rig.order(Command::StepQueue).await;
        assert_eq!(rig.informer.lister().len(), 5);
        rig.order(Command::PauseQueue(false)).await;
        let heard = Heard::on(&rig.informer, "resynced");
        sleep(secs(3)).await;
        assert!(rig.stats().await.is_live() && heard.take().len() > 14);
        assert_eq!((rig.informer.lister().len(), calls.load(SeqCst), rig.lists()), (14, 14, 1));
        assert_eq!(rig.informer.lister().get("ns/b").unwrap().decode().unwrap()["call"], 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_late_listener_has_no_gap_and_no_duplicate() {
    let rig = Rig::new(Options::new(), &["a"]);
    rig.start().await;
    let mut all = Vec::new();
    for n in 1..=2000 {
        rig.put("a", n);
        all.extend((n % 50 == 0).then(|| Heard::on(&rig.informer, "late")));
    }
    for heard in all {
        let number = |event: &Event| event.object().resource_version().parse::<usize>().unwrap() - 101;
        let numbers = || heard.0.lock().unwrap().iter().map(number).collect::<Vec<_>>();
        eventually("the last update", async || numbers().last() == Some(&2000)).await;
        assert_eq!(numbers(), (numbers()[0]..=2000).collect::<Vec<_>>());
        assert_eq!(heard.take()[0], "initial a");
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_stuck_or_panicking_handler_harms_no_other() {
    let rig = Rig::new(Options::new(), &["a"]);
    let stuck = rig.informer.listen("stuck", |_| std::future::pending());
    let panicky = rig.informer.listen("panicky", |event| async move { panic!("on {}", event.key()) });
    let _slow = Heard::slowly(&rig.informer, "slow", secs(1));
    let quick = Heard::on(&rig.informer, "quick");
    rig.start().await;
    (1..=20).for_each(|n| rig.put("a", n));
    settle().await;
    let stats = rig.stats().await;
    assert_eq!(stats.listeners.iter().map(|one| one.backlog).collect::<Vec<_>>(), [20, 0, 20, 0]);
    assert_eq!((quick.take().len(), stats.queue.depth, stats.listeners[1].panics.total), (21, 0, Some(21)));
    assert_eq!((stuck.has_synced(), panicky.has_synced()), (false, true));
    panicky.remove();
    rig.put("a", 99);
    settle().await;
    assert_eq!(rig.stats().await.listeners.iter().map(|one| &one.name).collect::<Vec<_>>(), ["stuck", "slow", "quick"]);
    assert_eq!(rig.factory.shutdown(secs(2)).await.unwrap_err().stuck, ["stuck on configmaps"]);
}

#[tokio::test(start_paused = true)]
async fn the_three_policies() {
    let rig = Rig::new(Options::new(), &["i1", "i2", "i3", "i4", "i5", "i6", "i7", "i8"]);
    let listen = |name, policy, limit| Heard::on(&rig.informer, ListenerOptions::new(name).policy(policy).limit(limit));
    let heard =
        [listen("roomy", Policy::Buffer, 7), listen("tight", Policy::Buffer, 3), listen("latest", Policy::Coalesce, 1)];
    for name in ["roomy", "tight", "latest"] {
        rig.order(Command::PauseListener(name.to_owned(), true)).await;
    }
    rig.start().await;
    assert!(!rig.stats().await.listeners[1].overflowed, "initial adds do not count");
    (1..=3).for_each(|n| rig.put("a", n));
    rig.put("brief", 1);
    ["brief", "i1"].into_iter().for_each(|name| rig.delete(name));
    settle().await;
    assert_eq!(rig.stats().await.listeners.iter().map(|one| one.overflowed).collect::<Vec<_>>(), [false, true, false]);
    for name in ["roomy", "tight", "latest"] {
        rig.order(Command::PauseListener(name.to_owned(), false)).await;
    }
    assert_eq!(heard[0].take()[8..], ["add a", "update a", "update a", "add brief", "delete brief", "delete i1"]);
    heard[1..].iter().for_each(|heard| assert_eq!(heard.take()[6..], ["initial i8", "add a"]));

    let _blocker = listen("blocker", Policy::Block, 2);
    settle().await;
    rig.order(Command::PauseListener("blocker".to_owned(), true)).await;
    (4..=9).for_each(|n| rig.put("a", n));
    settle().await;
    assert_eq!((rig.stats().await.queue.depth, heard[0].take().len()), (4, 2));
    rig.order(Command::PauseListener("blocker".to_owned(), false)).await;
    assert_eq!((rig.stats().await.queue.depth, heard[0].take().len()), (0, 4));
}

#[tokio::test(start_paused = true)]
async fn resync_replays_the_cache_to_those_who_are_due() {
    for options in every_mode() {
        let rig = Rig::new(options.resync(secs(10)), &["a", "b"]);
        let every = |name, period| Heard::on(&rig.informer, ListenerOptions::new(name).resync(period));
        let default = Heard::on(&rig.informer, "default");
        let never = every("never", secs(0));
        let eager = every("eager", secs(1) / 100);
        rig.start().await;
        let late = every("late", secs(3));
        sleep(secs(21) / 2).await;
        assert!(matches!(&late.0.lock().unwrap()[2], Event::Update { old, new, .. } if old.json() == new.json()));
        let resyncs = |heard: &Heard| heard.take().iter().filter(|event| event.starts_with("resync")).count();
        assert_eq!([&default, &never, &eager, &late].map(resyncs), [2, 0, 20, 6]);
        rig.order(Command::ResyncNow("never".to_owned())).await;
        assert_eq!((resyncs(&never), resyncs(&default), rig.lists()), (2, 0, 1));
        assert_eq!(rig.stats().await.listeners[1].resync.last_size, Some(2));
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_blocking_handler_has_its_own_thread_and_is_abandoned_if_stuck() {
    let rig = Rig::new(Options::new(), &["a"]);
    let (release, wait) = std::sync::mpsc::channel::<()>();
    rig.informer.listen_blocking("stuck", move |_| _ = wait.recv());
    let fine = rig.informer.listen_blocking("fine", |_| ());
    rig.start().await;
    eventually("both handlers", async || fine.has_synced() && rig.stats().await.listeners[0].in_hand.is_some()).await;
    assert_eq!(rig.factory.shutdown(secs(1)).await.unwrap_err().stuck, ["stuck on configmaps"]);
    drop(release);
}

/// An index function runs before the store changes, and this one holds each write there. If listeners were told any
/// sooner, they would have the event while it waits.
#[tokio::test(flavor = "multi_thread")]
async fn the_store_changes_before_a_listener_hears_of_it() {
    for options in every_mode() {
        let rig = Rig::new(options, &["a"]);
        let (entered, has_entered) = std::sync::mpsc::channel();
        let (release, released) = std::sync::mpsc::channel::<()>();
        let released = std::sync::Mutex::new(released);
        let gate = Index::new("gate", move |_| {
            entered.send(()).unwrap();
            released.lock().unwrap().recv().map(|()| Vec::new())
        });
        rig.informer.add_index(gate).unwrap();
        let lister = rig.informer.lister();
        let (tell, told) = std::sync::mpsc::channel();
        rig.informer.listen_blocking("checker", move |event| {
            let cached = lister.get(event.key()).map(|object| object.resource_version().to_owned());
            tell.send(cached.as_deref() == Some(event.object().resource_version())).unwrap();
        });
        rig.factory.start();
        for round in 0..3 {
            has_entered.recv_timeout(PATIENCE).unwrap();
            assert_eq!(rig.stats().await.listeners[0].received.total, Some(round), "the store has not changed yet");
            release.send(()).unwrap();
            assert!(told.recv_timeout(PATIENCE).unwrap(), "the cache was older than the event");
            if round < 2 {
                rig.put("a", round as usize + 1);
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_delete_takes_effect_even_if_the_transform_fails_on_its_body() {
    for options in every_mode() {
        let breaks = Arc::new(AtomicUsize::new(0));
        let how = breaks.clone();
        let transform = Transform::new(move |object| match how.load(SeqCst) {
            1 => panic!("on purpose"),
            2 => object["metadata"]["name"] = serde_json::Value::Null,
            _ => object["data"]["n"] = "transformed".into(),
        });
        let rig = Rig::new(options.transform(transform), &["a", "b", "c"]);
        rig.start().await;
        let heard = Heard::on(&rig.informer, "log");
        for (fault, name) in [(1, "a"), (2, "b")] {
            breaks.store(fault, SeqCst);
            rig.delete(name);
            settle().await;
        }
        let last = heard.0.lock().unwrap().last().unwrap().object().decode().unwrap();
        assert_eq!(last["data"]["n"], "transformed", "a handler never sees a body that has not passed the transform");
        assert_eq!(heard.take()[3..], ["tombstone a", "tombstone b"]);
        assert_eq!(names(rig.informer.lister().list()), ["c"]);
        assert_eq!((rig.stats().await.reflector.skipped.unwrap(), rig.lists()), (2, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_listener_with_no_limit_is_judged_like_any_other() {
    let rig = Rig::new(Options::new().queue_limit(usize::MAX), &[]);
    for policy in [Policy::Buffer, Policy::Coalesce, Policy::Block] {
        let options = ListenerOptions::new(policy.to_string()).policy(policy).limit(usize::MAX);
        Heard::slowly(&rig.informer, options, secs(1) * 8 / 10);
    }
    rig.start().await;
    rig.churn(2, 40).await;
    assert_eq!(rig.found().await, ["listener-falling-behind block", "listener-falling-behind buffer"]);
    assert!(!rig.says("listener-falling-behind").await.contains("limit"));
}
