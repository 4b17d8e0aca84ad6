//! The two task schedulers of capsweep.
//!
//! Everything that can wait or be overtaken is a future. [`Engine::threads`] polls each on a host thread of its own,
//! in host time. [`Engine::sim`] polls them all on the caller's thread, in modelled cycles, in an order that depends
//! only on the seed. The same futures run on both.
//!
//! ```
//! use capsweep_engine::{Engine, Lock, Role, SimConfig};
//! use std::sync::Arc;
//!
//! let engine = Engine::sim(SimConfig::default());
//! let counter = Arc::new(Lock::new(0));
//! let task = engine.spawn("worker", Role::Application, {
//!     let (engine, counter) = (engine.clone(), counter.clone());
//!     async move {
//!         engine.sleep_until(1_000_000).await;
//!         *counter.lock().await += 1;
//!     }
//! });
//! let count = engine.block_on(async {
//!     task.join().await;
//!     *counter.lock().await
//! });
//! assert_eq!(count.unwrap(), 1);
//! assert!(engine.now() >= 1_000_000);
//! ```

mod engine;
mod lodgers;
mod random;
mod sim;
mod sync;
mod task;
mod threads;
mod timers;

pub use engine::Engine;
pub use random::Random;
pub use sim::{Adversary, Director, Point, Priority, Scene, Schedule, SimConfig, TaskId, TaskState, TurnEnd};
pub use sync::{Condition, Lock, LockGuard};
pub use task::{Deadlock, Role, StuckTask, Task};
