//! Every integration test, in one binary, a module per topic.

mod attach;
mod attach_go;
mod cases;
mod cli;
mod cluster;
mod config;
mod controller;
mod decodes;
mod diagnosis;
mod encoding;
mod explorer;
mod factory;
mod faults;
mod honesty;
mod kubeconfig;
mod listeners;
mod memory;
mod parsers;
mod recording;
mod safety;
mod simulator;
mod store;
mod support;
mod terminal;
mod website;
mod workqueue;
