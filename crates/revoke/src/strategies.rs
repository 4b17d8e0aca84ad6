//! The built-in strategies. Each uses only what this crate makes public.
//!
//! [`Cherivoke`], [`Cornucopia`], [`Reloaded`], [`Cheriot`] and [`Targeted`] are also
//! [collectors](crate::parts::Collector), for other strategies to use.

mod cheriot;
mod cherivoke;
mod cornucopia;
mod custom;
mod inline_id;
mod none;
mod paint_sync;
mod picasso;
mod poison;
mod reloaded;
mod targeted;
mod versioned;

pub use cheriot::{Cheriot, CheriotRevoker};
pub use cherivoke::Cherivoke;
pub use cornucopia::Cornucopia;
pub use custom::{CollectorKind, Custom, HeapKind, TriggerKind};
pub use inline_id::InlineId;
pub use none::NoRevocation;
pub use paint_sync::PaintSync;
pub use picasso::Picasso;
pub use poison::Poison;
pub use reloaded::Reloaded;
pub use targeted::Targeted;
pub use versioned::Versioned;
