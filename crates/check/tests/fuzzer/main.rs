//! The fuzzer, against strategies that are safe, unsafe by design, and broken on purpose.

mod blind;
mod broken;
mod catching;
mod combinations;
mod decisions;
mod flaws;
mod limits;
mod reports;
mod safe;
mod steps;
mod verify;
mod wrapped;
