//! Prints a running Go controller's surveys, and the weights of its caches, as lines of JSON. The tests of the rules
//! run on such files: `tests/fixtures/replies/README.md` says how to make one.
//!
//! Usage: `save_replies PID SECONDS`

use std::process::ExitCode;
use std::time::Duration;

use kinformer_go_informers::{Answer, ProcessReader, Question, Reader};

const INTERVAL: Duration = Duration::from_millis(250);
/// The caches are weighed at one survey in so many.
const WEIGH_EVERY: u64 = 8;

fn main() -> ExitCode {
    let numbers: Vec<u32> = std::env::args().skip(1).map_while(|word| word.parse().ok()).collect();
    let [pid, seconds] = numbers[..] else {
        eprintln!("usage: save_replies PID SECONDS");
        return ExitCode::from(2);
    };
    let reader = match ProcessReader::of(pid) {
        Ok(reader) => reader,
        Err(error) => {
            eprintln!("cannot read process {pid}: {error:?}");
            return ExitCode::FAILURE;
        }
    };
    let ask = |question: Question| {
        let reply = reader.ask(&question);
        println!("{}", serde_json::json!([question, reply]));
        reply
    };
    for round in 0_u64.. {
        let reply = ask(Question::Survey);
        if reply.at.elapsed.as_secs() >= seconds.into() {
            break;
        }
        if let (Ok(Answer::Survey(survey)), 0) = (reply.answer, round % WEIGH_EVERY) {
            survey.informers.into_iter().for_each(|one| drop(ask(Question::Weight { informer: one.name })));
        }
        std::thread::sleep(INTERVAL);
    }
    ExitCode::SUCCESS
}
