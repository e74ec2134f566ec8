//! A change of what a session looks at.

pub enum Switch {
    /// To some namespaces, or to all.
    Namespace(Option<String>),
    Context(String),
    /// Of a replay.
    Start,
}
