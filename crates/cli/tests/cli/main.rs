//! The `capsweep` binary, as a user runs it.

mod build_systems;
mod cc;
mod compare;
mod debugging;
mod dialect;
mod direct;
mod docs;
mod exec;
mod files;
mod fuzz;
mod inspect;
mod interruptions;
mod libraries;
mod project;
mod run;
mod schedules;
mod stored;
mod streams;
