//! The `capsweep` binary, as a user runs it.

mod cc;
mod compare;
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
