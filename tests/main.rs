//! Every integration test, in one binary, a module per topic.

mod attach;
mod attach_go;
mod cache;
mod certificates;
mod cli;
mod cluster;
mod columns;
mod config;
mod controller;
mod decodes;
mod diagnosis;
mod encoding;
#[cfg(target_os = "linux")]
mod endings;
mod explorer;
mod factory;
mod failing_types;
mod faults;
#[cfg(target_os = "linux")]
mod go_causes;
mod go_heap;
#[cfg(target_os = "linux")]
mod go_memory;
mod interface;
mod kubeconfig;
mod layout;
mod lessons;
mod listeners;
mod memory;
mod odd_servers;
mod operating;
mod parsers;
mod past;
mod questions;
mod recording;
mod replay;
mod safety;
mod saved_files;
mod simulator;
mod staleness;
mod store;
mod streams;
mod support;
mod terminal;
mod true_values;
mod viewers;
mod website;
mod whole_cluster;
mod workqueue;
mod writes;
