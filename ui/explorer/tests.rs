//! The screens, on the demo and a virtual clock.

use std::time::{Duration, UNIX_EPOCH};

use clap::Parser;
use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use kinformer::Clock;
use ratatui::Terminal;
use ratatui::backend::TestBackend;

use super::state::effect::{Confirmation, Done, Effect};
use super::state::prompt::Question;
use super::update::help;
use super::*;
use crate::cli::Cli;
use crate::session::setup::Setup;
use crate::term::theme::Theme;

struct Screen {
    app: App,
    runner: Runner,
    terminal: Terminal<TestBackend>,
}

fn plain_look() -> Appearance {
    Appearance { theme: Theme::load(None).unwrap(), ascii: false }
}

impl Screen {
    /// The demo, six seconds in: the first storm is on.
    async fn demo(width: u16, height: u16) -> Self {
        let setup = Setup::new(&Cli::parse_from(["", "--demo"]).flags, &[], Default::default()).unwrap().for_explorer();
        fastrand::seed(1);
        let clock = Clock::starting_at(UNIX_EPOCH + Duration::from_secs(1_798_200_000));
        let (origin, about) = crate::session::origin::Origin::demo(clock).await.unwrap();
        let session = Session::at(origin, about, setup).await.unwrap();
        let mut screen = Self::on(session, None, width, height);
        screen.wait(6123).await;
        screen
    }

    fn on(session: Session, classroom: Option<Arc<Classroom>>, width: u16, height: u16) -> Self {
        let place = classroom.as_ref().map(|classroom| classroom.place);
        let app = App::new(views::all(false), session.about.clone(), place, plain_look());
        Self {
            app,
            runner: Runner::new(session, classroom),
            terminal: Terminal::new(TestBackend::new(width, height)).unwrap(),
        }
    }

    /// Handles a message and all that follows from it.
    async fn handle(&mut self, mut message: Message) {
        loop {
            self.runner.run(self.app.update(message));
            let mut layout = Layout::default();
            self.terminal.draw(|frame| layout = views::draw(&self.app, frame)).unwrap();
            message = if layout != self.app.layout {
                Message::Drawn(layout)
            } else if !self.app.is_settled() || self.app.pager().is_some_and(|pager| pager.waiting) {
                self.runner.next().await
            } else if self.app.is_searching() {
                Message::Poll
            } else {
                return;
            };
        }
    }

    async fn wait(&mut self, millis: u64) {
        tokio::time::sleep(Duration::from_millis(millis)).await;
        self.handle(Message::Tick).await;
    }

    async fn keys(&mut self, keys: &str) -> String {
        for key in keys.chars() {
            let code = match key {
                '\r' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '\x7f' => KeyCode::Backspace,
                '\x1b' => KeyCode::Esc,
                key => KeyCode::Char(key),
            };
            self.handle(Message::Input(Event::Key(KeyEvent::from(code)))).await;
        }
        self.terminal.backend().to_string()
    }
}

#[tokio::test(start_paused = true)]
async fn every_view() {
    for (width, height) in [(80, 24), (160, 45)] {
        let mut screen = Screen::demo(width, height).await;
        for (number, view) in "1234567890".chars().zip(views::all(false)) {
            insta::assert_snapshot!(
                format!("{}-{width}", view.title.to_lowercase()),
                screen.keys(&format!("{number}")).await
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn overlays() {
    let mut screen = Screen::demo(80, 24).await;
    for (name, keys) in [
        ("labels", "2i"),
        ("yaml", "\x1b/redis\ry/image\r"),
        ("help", "q?"),
        ("explanation", "q1lle"),
        ("completions", " :un"),
    ] {
        insta::assert_snapshot!(name, screen.keys(keys).await);
    }
}

#[tokio::test(start_paused = true)]
async fn no_size_panics() {
    let mut screen = Screen::demo(80, 24).await;
    for (width, height) in [(1, 1), (39, 9), (40, 10), (41, 200), (76, 11), (120, 10), (500, 12)] {
        screen.terminal.backend_mut().resize(width, height);
        for number in 0..=9 {
            screen.keys(&format!("{number}[Gy\x1b?\x1bi\x1b:\x1b")).await;
        }
    }
    screen.terminal.backend_mut().resize(80, 24);
    assert!(screen.keys("=1").await.contains("Reflector"));
}

#[tokio::test(start_paused = true)]
async fn the_selection_stays_on_its_object_and_a_frozen_view_stays_put() {
    let mut screen = Screen::demo(80, 24).await;
    screen.keys("2G").await;
    let selected = |screen: &Screen| {
        (screen.app.row(screen.app.active()).unwrap().id.clone(), screen.app.pane(screen.app.active()).page.cursor)
    };
    let before = selected(&screen);
    screen.wait(4000).await;
    let after = selected(&screen);
    assert!(before.0 == after.0 && before.1 != after.1, "{before:?} {after:?}");

    let frozen = screen.keys("1 ").await;
    screen.wait(3000).await;
    assert!(frozen.contains("FROZEN") && screen.keys("").await == frozen);
    assert!(screen.keys(" ").await.contains("live"));
}

#[tokio::test(start_paused = true)]
async fn sorting_and_the_mouse() {
    let mut screen = Screen::demo(120, 24).await;
    assert!(screen.keys("2sssssS").await.contains("RESTARTS▼"));
    assert!(screen.app.row(screen.app.active()).unwrap().id.starts_with("shop/search-"), "the pod that keeps crashing");
    let click = MouseEventKind::Down(MouseButton::Left);
    for (kind, column, row) in [(click, 50, 6), (MouseEventKind::ScrollDown, 50, 6)] {
        screen
            .handle(Message::Input(Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })))
            .await;
    }
    assert_eq!(screen.app.pane(screen.app.active()).page.cursor, 5);
    screen
        .handle(Message::Input(Event::Mouse(MouseEvent {
            kind: click,
            column: 4,
            row: 5,
            modifiers: KeyModifiers::NONE,
        })))
        .await;
    assert_eq!(screen.app.selected, "deployments");
}

#[tokio::test(start_paused = true)]
async fn the_sandbox_and_ascii() {
    let mut screen = Screen::demo(100, 30).await;
    for (keys, shown) in [
        (":widgets\r2xcreate\r", "mine-1"),
        ("/mine\rxchange\r1", "metadata.labels"),
        ("xdelete\r", "delete  shop/mine-1"),
        ("xexpire\r", "relist"),
        ("xstorm 50\r9", "storm "),
    ] {
        screen.keys(keys).await;
        screen.wait(1500).await;
        let text = screen.keys("").await;
        assert!(text.contains(shown), "no {shown} in\n{text}");
    }
    screen.app.ascii = true;
    for view in 1..=9 {
        let text = screen.keys(&view.to_string()).await;
        assert!(text.is_ascii() && text.matches('?').count() <= 2, "{text}");
    }
}

#[tokio::test]
async fn every_lesson_fits_and_a_step_back_shows_the_same_again() {
    let (session, classroom) =
        crate::learn::play(crate::learn::LessonPosition::start_of(&crate::learn::LESSONS[0])).await.unwrap();
    let mut screen = Screen::on(session, Some(classroom), 80, 24);
    screen.handle(Message::Tick).await;
    for lesson in crate::learn::LESSONS.iter() {
        for (at, step) in lesson.steps.iter().enumerate() {
            let text = screen.keys("").await;
            assert!(
                text.contains(&format!("Step {} of", at + 1)) && text.contains(step.say.rsplit(' ').next().unwrap()),
                "{text}"
            );
            assert_eq!(text.contains("Right: "), step.ask.is_some(), "{text}");
            assert_eq!(step.view_and_row().0, screen.app.view.title.to_lowercase());
            assert!(screen.app.view.title != "Findings" || text.contains("what to do"), "{text}");
            let (shown, _) = text.split_once("╭ Step ").unwrap();
            let trail = text.lines().find(|line| line.contains(" ▶ cache ")).unwrap();
            let words = step.say.split([' ', '.', ':']).map(|word| word.trim_end_matches(','));
            for number in words.filter(|word| word.parse().is_ok_and(|number: u32| (101..200).contains(&number))) {
                assert!(shown.contains(number) || trail.contains(number), "{number} is not on the screen:\n{text}");
            }
            let lines: Vec<&str> = shown.lines().collect();
            let is_empty_panel = |pair: &[&str]| pair[0].starts_with("\"╭") && pair[1].starts_with("\"╰");
            assert!(!lines.windows(2).any(is_empty_panel), "{text}");
            let answer = lesson.steps.get(at + 1).and_then(|next| next.ask.as_ref()).map(|ask| ask.right().to_string());
            screen.keys(&format!("\r{}", answer.unwrap_or_default())).await;
        }
        let free_play = screen.keys("").await;
        let next = crate::learn::LESSONS.iter().skip_while(|one| *one != lesson).nth(1);
        let what_follows = next.map_or("That was the last lesson".to_owned(), |next| format!("Next: {}", next.title));
        assert!(free_play.contains("Free play") && free_play.contains(&what_follows), "{free_play}");
        screen.keys("n").await;
    }
    let second = screen.keys("\r").await;
    assert!(screen.keys("\ra").await.contains("Not quite. The answer: Not found"));
    insta::assert_snapshot!("lesson", screen.keys("\x7f").await);
    assert_eq!(screen.keys("").await, second);
}

#[tokio::test]
async fn a_question_that_is_up_before_the_first_snapshot_stays_up() {
    let lesson = crate::learn::find("resync").unwrap();
    let (session, classroom) = crate::learn::play(crate::learn::LessonPosition::start_of(lesson)).await.unwrap();
    let mut screen = Screen::on(session, Some(classroom), 80, 24);
    screen.keys("\r").await;
    screen.handle(Message::Tick).await;
    let text = screen.keys("").await;
    assert!(text.contains("Predict"), "{text}");
    let text = screen.keys("c").await;
    assert!(text.contains("Step 2 of") && text.contains("Right: "), "{text}");
}

#[tokio::test(start_paused = true)]
async fn a_snapshot_that_a_command_has_overtaken_undoes_nothing() {
    let mut screen = Screen::demo(120, 24).await;
    screen.runner.run(screen.app.update(Message::Tick));
    let overtaken = loop {
        match screen.runner.next().await {
            snapshot @ Message::Snapshot(..) => break snapshot,
            other => screen.runner.run(screen.app.update(other)),
        }
    };
    screen.app.awaited -= 1;
    assert!(screen.app.informer_named("secrets").is_none());
    screen.keys(":secrets\r").await;
    assert_eq!(screen.app.selected, "secrets");
    screen.app.awaited += 1;
    screen.handle(overtaken).await;
    assert_eq!(screen.app.selected, "secrets");
}

#[test]
fn a_key_waits_for_the_first_snapshot_or_its_failure() {
    let key = |letter| Event::Key(KeyEvent::from(KeyCode::Char(letter)));
    for answer in [Ok(Box::default()), Err(kinformer::inspect::InspectError::new("gone"))] {
        let mut app = App::new(views::all(false), Default::default(), None, plain_look());
        assert!(!app.is_ready_for(&key('2')));
        assert!(app.is_ready_for(&key('q')));
        app.update(Message::Tick);
        app.update(Message::Snapshot(0, answer));
        assert!(app.is_ready_for(&key('2')));
    }
}

#[tokio::test(start_paused = true)]
async fn an_empty_index_on_a_fields_path_gives_the_spelling() {
    let mut screen = Screen::demo(160, 45).await;
    screen.keys(":index spec.nodeName\r").await;
    screen.wait(1000).await;
    let text = screen.keys("").await;
    assert!(text.contains("A field is written"), "{text}");
}

#[test]
fn a_lesson_can_name_every_view() {
    let titles: Vec<String> = views::all(false).iter().map(|view| view.title.to_lowercase()).collect();
    assert_eq!(titles, crate::learn::VIEWS);
}

/// Run with `INSTA_UPDATE=always` to write the tables into the page.
#[test]
fn the_manual_lists_every_key_and_command() {
    const MARK: &str = "<!-- The tables below are made from the program's own. -->\n";
    let app = App::new(views::all(false), Default::default(), None, plain_look());
    let mut tables = String::new();
    for (title, entries) in help::everything(&app) {
        tables += &format!("\n| {title} | |\n|---|---|\n");
        tables.extend(entries.iter().map(|(term, words)| format!("| `{}` | {words} |\n", term.replace('|', "\\|"))));
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/keys.md");
    let page = std::fs::read_to_string(path).unwrap();
    let (prose, written) = page.split_once(MARK).unwrap();
    match std::env::var("INSTA_UPDATE").as_deref() {
        Ok("always") => std::fs::write(path, [prose, MARK, &tables].concat()).unwrap(),
        _ => assert_eq!(written, tables),
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_that_was_typed_for_the_view_is_no_consent() {
    let mut app = App::new(views::all(false), Default::default(), None, plain_look());
    let press_y = |app: &mut App| {
        let effects = app.update(Message::Input(Event::Key(KeyEvent::from(KeyCode::Char('y')))));
        effects.iter().any(|effect| matches!(effect, Effect::AttachAgain(..)))
    };
    (app.is_attaching, app.awaited) = (true, 1);
    assert!(!press_y(&mut app));
    let question = Question { words: "Add?", declined: "no" };
    let (subject, lines, effect) =
        (String::new(), vec!["A container".to_owned()], Effect::AttachAgain(None, Vec::new()));
    let needs_a_yes = Some(Confirmation { question, subject, lines, effect });
    app.update(Message::Done(Ok(Box::new(Done { needs_a_yes, ..Done::default() }))));
    for (pause, is_consent) in [(400, false), (400, false), (800, true)] {
        tokio::time::advance(Duration::from_millis(pause)).await;
        assert_eq!(press_y(&mut app), is_consent);
    }
}

#[tokio::test(start_paused = true)]
async fn the_help_starts_with_this_view_wraps_and_finds_what_people_type() {
    let mut screen = Screen::demo(60, 24).await;
    let help = screen.keys("5?").await;
    assert!(help.lines().nth(3).unwrap().contains("Listeners: ") && !help.contains("… │"), "{help}");
    for (typed, found) in [
        ("learn", "short lessons"),
        ("past", "back in time"),
        ("exit", "Quit"),
        ("describe", "YAML"),
        ("pause queue", "Pause the queue"),
        ("namespace", ":ns"),
        ("zebra", "No key or command"),
    ] {
        let text = screen.keys(&format!("/{typed}")).await;
        assert!(text.contains(found), "{text}");
        screen.keys("\x1b").await;
    }
    assert!(screen.keys("aG").await.contains(":quit"));
}

#[tokio::test(start_paused = true)]
async fn a_key_removes_nothing_without_asking() {
    let mut screen = Screen::demo(120, 35).await;
    for (keys, name) in [("3j", "label:app"), ("5jj", "audit (model)"), ("7", "rollout (model)")] {
        assert!(screen.keys(&format!("{keys}d")).await.contains("Remove it?"));
        assert!(screen.keys("d").await.contains(name));
        assert!(!screen.keys("dy").await.replace("the index label:app", "").contains(name), "{name}");
    }
    assert!(screen.keys("2d").await.contains("apiVersion"));
}

#[tokio::test(start_paused = true)]
async fn escape_leaves_the_evidence_and_then_the_past_and_the_function_keys_work() {
    let mut screen = Screen::demo(80, 24).await;
    let first = screen.keys("").await;
    assert!(
        ["API server", "stand-in", "L lessons", "[ rewind", "press 8"].iter().all(|words| first.contains(words)),
        "{first}"
    );
    assert!(screen.keys("8[\r").await.contains("STATE"));
    let back = screen.keys("\x1b").await;
    assert!(back.contains("what to do") && back.contains("THE PAST"), "{back}");
    assert!(screen.keys("\x1b").await.contains("· live"));
    for number in [1, 10] {
        screen.handle(Message::Input(Event::Key(KeyEvent::from(KeyCode::F(number))))).await;
        assert!(screen.app.pager().is_some() && screen.app.quit == (number == 10));
    }
}

#[tokio::test(start_paused = true)]
async fn the_selection_bar_keeps_a_warnings_colour() {
    let mut screen = Screen::demo(80, 24).await;
    let text = screen.keys("5jj").await;
    let (y, line) = text.lines().enumerate().find(|(_, line)| line.contains("▸audit")).unwrap();
    let x = line[..line.find("behind").unwrap()].chars().count() - 1;
    assert_eq!(screen.terminal.backend().buffer()[(x as u16, y as u16)].fg, ratatui::style::Color::Red);
}
