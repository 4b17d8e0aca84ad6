//! Runs programs under several revocation strategies, and tabulates and charts the overheads.
//!
//! This is `capsweep compare` as a library. A [`Plan`] says what to run, a [`Runner`] turns it into [`Results`], and a
//! [`Summary`] of those gives the table, the CSV file, the charts and the page.
//!
//! ```
//! use capsweep::Program;
//! use capsweep_compare::{Metric, Plan, Runner, Summary, Variant, Workload};
//!
//! let source = "#include <stdlib.h>\nint main(void) { for (int i = 0; i < 999; i++) free(malloc(1 << 16)); }";
//! let mut plan = Plan::default();
//! plan.workloads.push(Workload::new("churn", Program::from_c(source)?));
//! plan.variants.push(Variant::of("reloaded"));
//! plan.variants.push(Variant::of("reloaded").named("eager").with("min_quarantine", "1MiB"));
//!
//! let summary = Summary::new(&Runner::default().run(&plan)?);
//! let epochs = |variant| Some(summary.groups[0].row(variant)?.value(Metric::Epochs)?.mean);
//! assert!(epochs("eager") > epochs("reloaded"));
//! println!("{summary}");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod chart;
mod csv;
mod error;
mod group;
mod html;
mod metric;
mod notes;
mod phase;
mod plan;
mod results;
mod row;
mod runner;
mod shard;
mod slurm;
mod statistics;
mod stdin;
mod store;
mod suite;
mod summary;
mod table;
pub mod units;
mod work;

pub use chart::{Chart, ChartKind};
pub use error::Error;
pub use group::Group;
pub use metric::Metric;
pub use phase::Phase;
pub use plan::{Axis, BASELINE, Plan, Variant, Workload};
pub use results::{Ending, Position, Results, Run};
pub use row::{Problem, Row};
pub use runner::{Interrupter, Progress, Runner};
pub use shard::Shard;
pub use slurm::{ArrayTask, Assignment};
pub use statistics::{Estimate, geometric_mean, quantile};
pub use stdin::Stdin;
pub use store::Store;
pub use suite::Suite;
pub use summary::{GEOMETRIC_MEAN, Summary};
pub use work::Work;
