//! Every integration test, in one binary, a module per topic.

mod attach;
mod attach_go;
mod cache;
mod cli;
mod cluster;
mod config;
mod controller;
mod decodes;
mod diagnosis;
mod encoding;
mod explorer;
mod factory;
mod failing_types;
mod faults;
#[cfg(target_os = "linux")]
mod go_causes;
#[cfg(target_os = "linux")]
mod go_memory;
mod kubeconfig;
mod layout;
mod listeners;
mod memory;
mod parsers;
mod recording;
mod release;
mod replay;
mod safety;
mod saved_files;
mod simulator;
mod store;
mod support;
mod terminal;
mod viewers;
mod website;
mod workqueue;
mod writes;
