//! Tests of the hart, in one binary because linking is slow.

mod behaviour;
mod encoding;
mod fast_path;
mod machine_mode;
mod qemu;
mod random;
mod rig;
mod standard;
mod vouching;
