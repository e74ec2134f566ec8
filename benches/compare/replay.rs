//! What a replay costs, as the same events are spread over more time or more types.

use serde_json::{Value, json};

use crate::report::Report;
use crate::report::Target::{self, AtMost};
use crate::rig::{Figures, Rig, column};
use crate::support::tools;

#[derive(Clone, Copy)]
struct Shape {
    events: usize,
    types: usize,
    seconds: usize,
}

const SHAPES: [Shape; 4] = [
    Shape { events: 10, types: 1, seconds: 36_000 },
    Shape { events: 10, types: 1, seconds: 10 },
    Shape { events: 10_000, types: 300, seconds: 100 },
    Shape { events: 10_000, types: 1, seconds: 100 },
];
/// Each recording has this many objects, spread over its types.
const OBJECTS: usize = 300;

fn object(number: usize, version: usize) -> Value {
    let containers = json!([{"name": "main", "image": "example.com/main:1", "args": vec!["--some-flag=value"; 40]}]);
    json!({"metadata": {"name": format!("object-{number}"), "namespace": "shop", "resourceVersion": version.to_string()},
        "spec": {"containers": containers}, "status": {"seen": version}})
}

impl Shape {
    /// In version 1 of the format, which every release opens.
    fn recording(self) -> Vec<u8> {
        let mut lines = vec![json!([0, 0, {"start": {"dateMs": 0, "source": "benchmark"}}])];
        for kind in 0..self.types {
            let resource =
                json!({"version": "v1", "kind": "Thing", "plural": format!("things{kind}"), "namespaced": true});
            let mut records = vec![json!({"scope": {"resource": resource}}), json!({"request": "list"})];
            records.extend((kind..OBJECTS).step_by(self.types).map(|number| json!({"item": object(number, 0)})));
            records.extend([json!({"pageEnd": {"version": "0"}}), json!({"request": "watch"}), json!("opened")]);
            lines.extend(records.into_iter().map(|record| json!([kind + 1, 0, record])));
        }
        for event in 1..=self.events {
            let number = event % OBJECTS;
            let at = event * self.seconds * 1000 / self.events;
            lines.push(json!([number % self.types + 1, at, {"event": ["modified", object(number, event)]}]));
        }
        lines.push(json!([0, self.seconds * 1000, "end"]));
        let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
        let packed = zstd::encode_all(text.as_bytes(), 3).expect("memory can be written");
        [b"kinformer-recording 1\n".as_slice(), &packed].concat()
    }

    fn replay(self, rig: &Rig) -> Figures {
        let path = tools::home().join("bench.rec");
        std::fs::write(&path, self.recording()).expect("target/ can be written");
        rig.measure(rig.tui("".as_ref(), "dump -o json --replay").arg(&path))
    }
}

pub fn costs(rig: &Rig, report: &mut Report) {
    let [long, short, many, one] =
        SHAPES.map(|shape| (0..rig.size.pairs).map(|_| shape.replay(rig)).collect::<Vec<_>>());
    let beside = ("ours, in 10 seconds", &*column(&short, "cpu"));
    report.row(("CPU to replay 10 events in 10 hours", "s"), &column(&long, "cpu"), beside, Target::None);
    for (what, figure, unit) in [("CPU", "cpu", "s"), ("Peak memory", "peak", "MiB")] {
        let measure = format!("{what} to replay 10,000 events of 300 types");
        report.row((&measure, unit), &column(&many, figure), ("ours, of one type", &column(&one, figure)), AtMost(2.0));
    }
}
