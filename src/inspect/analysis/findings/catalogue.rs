//! Every rule.

use super::rule::Rule;
use super::*;

/// Of findings that rank alike, that of the earlier rule comes first.
pub(super) static RULES: &[&Rule] = &[
    &program_crashed::RULE,
    &process_stopped::RULE,
    &deadlock::RULE,
    &cpu_throttled::RULE,
    &waiting_for_sync::RULE,
    &informers_leaking::RULE,
    &handlers_leaking::RULE,
    &handler_stuck::RULE,
    &handler_blocked::RULE,
    &handler_always_busy::RULE,
    &listener_falling_behind::RULE,
    &listener_blocking::RULE,
    &backlog_coalescing::RULE,
    &handler_panicked::RULE,
    &resync_too_slow::RULE,
    &watch_failing::RULE,
    &silent_watch::RULE,
    &relist_loop::RULE,
    &slow_index::RULE,
    &slow_transform::RULE,
    &object_recreated::RULE,
    &managed_fields_bloat::RULE,
    &cache_behind_server::RULE,
    &cache_mutated::RULE,
    &writers_fighting::RULE,
    &write_loop::RULE,
    &hot_key::RULE,
    &mostly_no_op_updates::RULE,
    &no_workers::RULE,
    &key_never_done::RULE,
    &requeue_spin::RULE,
    &keys_delayed::RULE,
    &reconcile_stuck::RULE,
    &keys_starved::RULE,
    &workers_saturated::RULE,
    &reconciles_failing::RULE,
    &key_keeps_failing::RULE,
    &api_errors::RULE,
    &write_conflicts::RULE,
    &client_throttled::RULE,
    &memory_growing::RULE,
    &caches_duplicated::RULE,
    &cache_heavy::RULE,
];

pub(super) fn rule_of(id: &str) -> Option<&'static Rule> {
    RULES.iter().copied().find(|rule| rule.id == id)
}

/// The name of the built-in lesson that explains the finding with this id.
pub fn lesson_for(id: &str) -> Option<&'static str> {
    rule_of(id)?.lesson
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_file_with_a_rule_is_listed_and_names_only_rules_that_exist() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/src/inspect/analysis/findings");
        let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        let with_a_rule =
            files.filter(|path| std::fs::read_to_string(path).unwrap().contains("\npub(super) static RULE:"));
        let mut ids: Vec<String> =
            with_a_rule.map(|path| path.file_stem().unwrap().to_str().unwrap().replace('_', "-")).collect();
        let mut listed: Vec<&str> = RULES.iter().map(|rule| rule.id).collect();
        ids.sort();
        listed.sort();
        assert_eq!(ids, listed);
        for rule in RULES {
            assert!(!rule.needs.is_empty() && !rule.checks.is_empty(), "{}", rule.id);
            assert!(rule.explains.iter().all(|symptom| rule_of(symptom.0).is_some()), "{}", rule.id);
            let lesson = |name| format!("{}/lessons/{name}.yaml", env!("CARGO_MANIFEST_DIR"));
            assert!(rule.lesson.is_none_or(|name| std::fs::exists(lesson(name)).unwrap()), "{}", rule.id);
        }
    }

    /// Run with `INSTA_UPDATE=always` to write the table into the page.
    #[test]
    fn the_manual_lists_every_rule() {
        const MARK: &str = "<!-- The table below is made from the rules. -->\n";
        let symptoms = include_str!("../../../../docs/findings.md");
        assert_eq!(RULES.iter().map(|rule| rule.id).find(|id| !symptoms.contains(&format!("`{id}`"))), None);
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/thresholds.md");
        let written = std::fs::read_to_string(path).unwrap();
        let mut rows: Vec<String> =
            RULES.iter().map(|rule| format!("| `{}` | {} |\n", rule.id, rule.threshold)).collect();
        rows.sort();
        let prose = written.split_once(MARK).unwrap().0;
        let page = format!("{prose}{MARK}\n| Finding | Fires when |\n|---|---|\n{}", rows.concat());
        match std::env::var("INSTA_UPDATE").as_deref() {
            Ok("always") => std::fs::write(path, page).unwrap(),
            _ => assert_eq!(written, page),
        }
    }
}
