//! The line that is being typed, after `:` or `/`.

use tui_input::Input;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Command,
    Filter,
    /// Whether to replace the file whose path is the input.
    Replace,
}

pub struct Prompt {
    pub purpose: Purpose,
    pub input: Input,
    /// The completion that the arrow keys have picked.
    pub picked: Option<usize>,
}

impl Prompt {
    pub fn new(purpose: Purpose, text: &str) -> Self {
        Self { purpose, input: Input::new(text.to_owned()), picked: None }
    }
}
