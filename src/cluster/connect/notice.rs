//! What a connection has to tell its user, beside its answers.

use std::collections::BTreeSet;

use std::sync::Arc;

use http::HeaderMap;
use http::header::WARNING;
use parking_lot::Mutex;

use crate::support::debug_as_handle;
use crate::support::error::clip;

const MOST_WARNINGS: usize = 100;

/// Something for the user to read. The text comes from outside: escape it before it reaches a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ConnectionNotice {
    /// The server's `Warning` header, as for a type that is deprecated. Each is told once, up to a hundred.
    Warning(String),
    /// More of what an exec plugin prints on standard error while it has no terminal, such as a code to sign in with.
    PluginSaid(String),
    /// That plugin has ended.
    PluginEnded,
}

type Hear = dyn Fn(ConnectionNotice) + Send + Sync;

/// Where notices go. Without a listener, that is the log.
#[derive(Clone, Default)]
pub(super) struct NoticeSink(Option<Arc<Hear>>);

debug_as_handle!(NoticeSink);

impl NoticeSink {
    pub fn to(hear: impl Fn(ConnectionNotice) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(hear)))
    }

    pub fn tell(&self, notice: ConnectionNotice) {
        match (&self.0, notice) {
            (Some(hear), notice) => hear(notice),
            (None, ConnectionNotice::Warning(text) | ConnectionNotice::PluginSaid(text)) => tracing::warn!("{text}"),
            (None, ConnectionNotice::PluginEnded) => {}
        }
    }
}

/// The warnings that have been told.
#[derive(Default)]
pub(super) struct Warnings(Mutex<BTreeSet<String>>);

impl Warnings {
    pub fn tell_new(&self, headers: &HeaderMap, notices: &NoticeSink) {
        for header in headers.get_all(WARNING) {
            for text in texts(&String::from_utf8_lossy(header.as_bytes())) {
                let mut told = self.0.lock();
                let is_new = told.len() < MOST_WARNINGS && told.insert(text.clone());
                drop(told);
                if is_new {
                    notices.tell(ConnectionNotice::Warning(text));
                }
            }
        }
    }
}

/// The texts in a header such as `299 - "v1 Endpoints is deprecated"`. Like kubectl, it heeds only the code 299.
fn texts(mut header: &str) -> Vec<String> {
    let mut found = Vec::new();
    while let Some(quote) = header.find('"') {
        let (head, rest) = header.split_at(quote);
        let mut strings = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        let Some(Ok(text)) = strings.next() else { break };
        found.extend(head.trim_start_matches([',', ' ']).starts_with("299 ").then(|| clip(&text)));
        header = &rest[strings.byte_offset()..];
    }
    found
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_header_can_hold_several_warnings() {
        let header = r#"299 - "a \"b\", c", 110 proxy "stale" "Sat, 25 Aug 2012", 299 - "d""#;
        assert_eq!(super::texts(header), [r#"a "b", c"#, "d"]);
    }
}
