//! Revocation: the [`Strategy`] trait, the [`parts`] that strategies are made of, and the built-in ones.
//!
//! A [`Revoker`] belongs to a process. It counts epochs and runs each in three steps, handing the strategy a [`Pass`]
//! with which to stop the world, scan the roots and sweep pages. The OS takes part through [`World`].

pub mod bitmap;
mod block;
mod epoch;
mod guide;
mod inlined;
pub mod layout;
pub mod parts;
mod pass;
mod plan;
mod pool;
mod profile;
mod revoker;
mod settings;
mod statistics;
pub mod strategies;
mod strategy;
mod sweeper;
mod table;
mod unmapped;
mod world;

pub use async_trait::async_trait;
pub use block::{Block, Disposal, Layout, Shortage};
pub use epoch::Epoch;
pub use guide::{Guide, Visit};
pub use inlined::Inlined;
pub use parts::trigger::Demand;
pub use pass::{Pass, Stopped};
pub use plan::{Plan, SweepSettings};
pub use profile::{Assist, Invariant, Profile};
pub use revoker::{BetweenPhases, Revoker};
pub use settings::{SettingError, SettingValues, settings_of};
pub use statistics::{EpochRecord, Span, SpanKind, Statistics, Tally};
pub use strategy::{Strategy, is_revocable};
pub use sweeper::{Sweeper, address_space_of};
pub use table::GranuleTable;
pub use world::{Auditor, Place, RootKind, Roots, World};
