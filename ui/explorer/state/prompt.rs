//! The line that is being typed, after `:` or `/`.

use tui_input::Input;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Command,
    Filter,
    /// A question to answer with y or n. The input is what it is about.
    Confirm(Question),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Question {
    pub words: &'static str,
    /// What is said after a no.
    pub declined: &'static str,
}

pub struct Prompt {
    pub purpose: Purpose,
    pub input: Input,
    /// The completion that the arrow keys have picked.
    pub picked: Option<usize>,
}

impl Prompt {
    pub fn is_a_question(&self) -> bool {
        matches!(self.purpose, Purpose::Confirm(_))
    }

    pub fn new(purpose: Purpose, text: &str) -> Self {
        Self { purpose, input: Input::new(text.to_owned()), picked: None }
    }
}
