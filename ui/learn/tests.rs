//! Every lesson is played, and every claim is checked. tests/lessons.rs has the lessons of one's own.

use super::*;

#[tokio::test]
async fn every_claim_holds() {
    let mut wrong = Vec::new();
    for lesson in LESSONS.iter() {
        assert!(lesson.steps.iter().any(|step| step.ask.is_some()), "{lesson:?}");
        assert!(lesson.steps.iter().all(|step| !step.claims.is_empty() && step.go.is_some()), "{lesson:?}");
        wrong.extend(wrong_claims(lesson).await.unwrap().iter().map(ToString::to_string));
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_lesson_about_a_finding_ends_on_it_and_is_named_by_it() {
    for finding in ["write-conflicts", "write-loop", "writers-fighting"] {
        let last = find(lesson_for(finding).unwrap()).unwrap().steps.last().unwrap();
        assert_eq!(last.view_and_row().0, "findings");
        assert!(last.claims["findings"].as_str().unwrap().starts_with(finding));
    }
    let manual = include_str!("../../docs/findings.md");
    let named: Vec<_> = manual.split('`').filter_map(lesson_for).collect();
    assert!(named.len() >= 16 && named.iter().all(|lesson| find(lesson).is_ok()), "{named:?}");
}

#[test]
fn the_manual_has_every_action() {
    let manual = include_str!("../../docs/lessons.md");
    for form in action::FORMS {
        assert!(manual.contains(&format!("`{form}`")), "{form}");
    }
}
