//! Lessons of one's own.

use std::path::PathBuf;

use crate::support::pty::Pty;
use crate::support::{run, scratch, tui};

/// The example of the manual.
fn example() -> &'static str {
    let (_, rest) = include_str!("../docs/lessons.md").split_once("```yaml\n").unwrap();
    rest.split_once("```").unwrap().0
}

fn saved(text: impl AsRef<[u8]>) -> (tempfile::TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mine.yaml");
    std::fs::write(&path, text).unwrap();
    (folder, path)
}

#[test]
fn the_manuals_example_plays_and_holds_however_it_is_saved() {
    let windows = format!("\u{feff}{}", example().replace('\n', "\r\n"));
    let wide: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [example().as_bytes(), windows.as_bytes(), &wide] {
        let (_folder, path) = saved(bytes);
        assert!(run(tui(&["learn", "--check"]).arg(path)).ok().ends_with("mine.yaml: 2 steps, 3 claims, 0 wrong\n"));
    }
    let (_folder, path) = saved(example().replace("One update,", "\"One \\e[2J update,").replace("had it.", "\""));
    let mut ui = Pty::spawn(tui(&["learn"]).arg(path), 80, 24);
    ui.sees(&["Why our cache lags", "Step 1 of 2", "queue ×1"]);
    ui.send("\r");
    ui.sees(&["How many events"]);
    ui.send("b");
    ui.sees(&["Why our cache lags", "Right: One", "[2J update", "In Go: OnUpdate"]);
    ui.send("\r");
    ui.sees(&["Free play", "n plays this lesson again"]);
    ui.send("n");
    ui.sees(&["Why our cache lags", "Step 1 of 2"]);
}

#[test]
fn a_wrong_claim_is_shown_with_its_line_and_the_true_value() {
    let (_folder, path) =
        saved(example().replace("Updated web-1", "Updated db-1").replace("queue.depth", "queue.dept"));
    run(tui(&["learn", "--check"]).arg(path)).fails(
        1,
        &[
            r#"mine.yaml:7: step 1: waiting is "Updated web-1", and not "Updated db-1""#,
            r#"mine.yaml:15: step 2: there is no figure "dept"; did you mean depth?"#,
        ],
    );
}

#[test]
fn a_claim_can_be_a_list_and_a_row_that_is_not_there_is_wrong() {
    let check = |more: &str| {
        let (_folder, path) = saved(format!("title: t\nsteps:\n  - say: s\n    do: [start]\n    {more}\n"));
        run(tui(&["learn", "--check"]).arg(path))
    };
    check("claims: {findings: [], heard: [initial db-1, initial web-1, initial web-2]}").ok();
    check("view: listeners handler").ok();
    for (more, words) in [
        ("claims: {heard: [initial web-1, initial db-1, initial web-2]}", "heard is"),
        ("claims: {findings: [hot-key]}", "findings is"),
        ("claims: {heard: initial db-1, initial web-1}", "a comma needs quotes"),
        ("claims: {listeners.handler.handled: 3}", "listeners.handler.handled.total"),
        ("view: listeners handlr", "no row \"handlr\"; did you mean handler?"),
    ] {
        check(more).fails(1, &["mine.yaml:5:", words]);
    }
}

#[test]
fn a_mistake_names_its_line_and_the_nearest_name() {
    for (right, wrong, words) in [
        ("version: 1", "version: 2", ["mine.yaml has version 2", "reads version 1"]),
        ("title:", "titel:", ["mine.yaml:2:", "did you mean title?"]),
        ("steps:", "follow: web-3\nsteps:", ["mine.yaml:3:", "did you mean web-"]),
        ("steps:", "listener: slow\nsteps:", ["mine.yaml:3:", "no handler \"slow\""]),
        ("pause,", "puase,", ["mine.yaml:4:", "did you mean pause?"]),
        ("pause,", "pause now,", ["mine.yaml:4:", "expected \"pause\""]),
        ("change web-1", "change wbe-1", ["mine.yaml:4:", "did you mean web-1?"]),
        ("view: queue", "view: qeue", ["mine.yaml:5:", "did you mean queue?"]),
        ("view: queue", "stage: cach", ["mine.yaml:5:", "did you mean cache?"]),
        ("[None, One]", "[One]", ["mine.yaml:10:", "two or three choices"]),
        ("right: b", "right: c", ["mine.yaml:11:", "one of a, b"]),
        ("right: b", "right: One", ["mine.yaml:11:", "the letter of a choice"]),
        ("view: queue", "view: queue web-1", ["mine.yaml:5:", "only in indexes, listeners"]),
        ("[resume]", "[handler name=slow,delay=1s]", ["mine.yaml:12:", "needs quotes"]),
        ("[resume]", "[wait 2h]", ["mine.yaml:12:", "at most an hour"]),
        ("[resume]", "[storm 2000, storm 1]", ["mine.yaml:12:", "at most 20000 updates"]),
        ("[resume]", "[handler polcy=block]", ["mine.yaml:12:", "did you mean policy?"]),
        ("One update,", &"word ".repeat(200), ["mine.yaml:13:", "700 characters"]),
        (example(), "", ["mine.yaml:1:", "needs a title and steps"]),
    ] {
        let (_folder, path) = saved(example().replacen(right, wrong, 1));
        run(tui(&["learn", "--check"]).arg(&path)).fails(2, &words);
        run(tui(&["learn"]).arg(&path)).fails(2, &words);
    }
    run(&mut tui(&["learn", "absent.yaml"])).fails(2, &["cannot read absent.yaml"]);
}

#[test]
fn a_lesson_runs_no_command_and_takes_no_flags() {
    let folder = tempfile::tempdir().unwrap();
    let made = folder.path().join("made").display().to_string();
    for (step, words) in [
        (format!("do: ['handler exec=touch {made}', start]"), "cannot run a command"),
        (format!("do: ['handler filter=app=web,  exec =touch {made}', start]"), "cannot run a command"),
        (format!("do: ['controller exec=touch {made}', start]"), "expected one of"),
        (format!("do: ['record {made}']"), "there is no action"),
        (format!("fresh: --record {made}"), "expected `ordered` or `keyed`"),
    ] {
        let (_folder, path) = saved(format!("title: t\nsteps:\n  - say: s\n    {step}\n"));
        run(tui(&["learn", "--check"]).arg(path)).fails(2, &["mine.yaml:4:", words]);
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_lesson_in_version_1_of_the_format_still_holds() {
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1-lesson.yaml");
    crate::support::assert_has(&run(&mut tui(&["learn", "--check", fixture])).ok(), &["8 claims, 0 wrong"]);
}

#[test]
fn the_demo_leads_to_the_lessons() {
    for keys in ["L\r", ":learn\r"] {
        let mut ui = Pty::spawn(&tui(&["--demo"]), 80, 24);
        ui.sees(&["L lessons"]).send(keys).sees(&["List, then watch", "Step 1 of"]).send("\r").sees(&["Step 2 of"]);
        assert_eq!(ui.send("q").ends_cleanly(), 0);
    }
}

#[test]
fn a_mistake_is_placed_by_numbers_that_start_at_one() {
    let folder = scratch();
    std::fs::write(folder.path().join("x.yaml"), "title: x\nsteps:\n  - say: a\n    do: [start, bogus]\n").unwrap();
    run(tui(&["learn", "--check", "x.yaml"]).current_dir(folder.path())).fails(2, &["x.yaml:4: step 1, do, item 2: "]);
}
