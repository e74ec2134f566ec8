//! Every integration test, in one binary, a module per topic.

mod cases;
mod cli;
mod cluster;
mod explorer;
mod factory;
mod listeners;
mod simulator;
mod store;
mod support;
