//! Tasks for which the host refused a thread. They take turns on the one that waits in `block_on`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::{Context, Wake, Waker};

use event_listener::{Event, EventListener};
use parking_lot::Mutex;

use crate::task::BoxedFuture;
use crate::{Role, Task};

pub(crate) struct Lodger {
    pub role: Role,
    pub future: BoxedFuture,
    pub task: Task,
}

#[derive(Default)]
pub(crate) struct Lodgers {
    waiting: Mutex<Vec<Lodger>>,
    /// Counts those that are taking their turn too.
    count: AtomicUsize,
    bell: Arc<Bell>,
}

/// Wakes whichever thread is in `block_on`, which need not be the one that gave the last turns.
#[derive(Default)]
struct Bell(Event);

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.0.notify(usize::MAX);
    }
}

impl Lodgers {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.count.load(Ordering::Relaxed) == 0
    }

    pub fn admit(&self, lodger: Lodger) {
        self.count.fetch_add(1, Ordering::Relaxed);
        self.waiting.lock().push(lodger);
        self.ring();
    }

    /// Has `block_on` look for work again.
    pub fn ring(&self) {
        self.bell.0.notify(usize::MAX);
    }

    pub fn listen(&self) -> EventListener {
        self.bell.0.listen()
    }

    /// Polls each once, and tells `took_turn` of its role afterwards.
    pub fn give_turns(&self, mut took_turn: impl FnMut(Role)) {
        let waker = Waker::from(self.bell.clone());
        let lodgers = std::mem::take(&mut *self.waiting.lock());
        for mut lodger in lodgers {
            let poll = lodger.future.as_mut().poll(&mut Context::from_waker(&waker));
            took_turn(lodger.role);
            if poll.is_pending() {
                self.waiting.lock().push(lodger);
            } else {
                drop(lodger.future);
                self.count.fetch_sub(1, Ordering::Relaxed);
                lodger.task.finish();
            }
        }
    }

    pub fn evict(&self) {
        // Not under the lock, since dropping a future may run any code.
        let lodgers = std::mem::take(&mut *self.waiting.lock());
        drop(lodgers);
    }
}
