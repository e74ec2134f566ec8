//! List and watch: [`machine`] decides what to ask the server for, and [`driver`] asks and feeds the intake.

mod absence;
mod driver;
mod machine;
#[cfg(test)]
mod tests;

pub use machine::ListMode;

pub(crate) use driver::Reflector;
pub(crate) use machine::Machine;
