//! Stand-ins for the user's handlers and controllers, which run on the real events.

mod behaviour;
mod controller;
mod handler;
mod settings;

pub use controller::ControllerModel;
pub use handler::HandlerModel;

pub(super) use controller::RunningController;
pub(super) use handler::RunningHandler;
