//! Whole programs, run through the public library. They share one binary, because linking is slow.

mod bugs;
mod c_library;
mod compartments;
mod compiler;
mod embedding;
mod harness;
mod io;
mod machines;
mod parts;
mod process;
mod revocation;
mod settings;
mod snapshots;
mod targets;
mod workloads;
