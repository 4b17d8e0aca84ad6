//! Waiting for any of several objects to change.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Poll, Wake};

use capsweep_engine::Engine;
use event_listener::{Event, EventListener};
use futures_lite::FutureExt;

/// Rung by an object when it may have become ready.
#[derive(Debug, Default)]
pub(crate) struct Bell {
    event: Event,
    rings: AtomicU64,
}

impl Bell {
    pub fn ring(&self) {
        self.rings.fetch_add(1, Ordering::SeqCst);
        self.event.notify(usize::MAX);
    }

    pub fn rings(&self) -> u64 {
        self.rings.load(Ordering::SeqCst)
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        self.ring();
    }
}

/// A wait that ends when any subscribed object changes, or at a deadline.
///
/// Subscribe first, then test the objects, and only then wait: in that order no change is missed.
#[derive(Debug, Default)]
pub struct Watch {
    listeners: Vec<EventListener>,
    deadline: Option<u64>,
}

impl Watch {
    pub(crate) fn listen(&mut self, bell: &Bell) {
        self.listeners.push(bell.event.listen());
    }

    /// Ends the wait no later than `deadline`, in the engine's ticks.
    pub fn until(&mut self, deadline: u64) {
        self.deadline = Some(self.deadline.map_or(deadline, |earlier| earlier.min(deadline)));
    }

    /// Whether it has no subscription.
    pub(crate) fn is_deaf(&self) -> bool {
        self.listeners.is_empty()
    }

    /// Whether a subscribed object has changed. If none has, `context` is woken when one does.
    pub(crate) fn poll_change(&mut self, context: &mut Context<'_>) -> Poll<()> {
        let before = self.listeners.len();
        // Each is polled, because one that is dropped with its news unread passes that on to a stranger.
        self.listeners.retain_mut(|listener| Pin::new(listener).poll(context).is_pending());
        if self.listeners.len() < before { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Waits. With no subscription and no deadline, that is for ever.
    pub async fn wait(mut self, engine: &Engine) {
        let deadline = self.deadline;
        let changed = poll_fn(|context| self.poll_change(context));
        match deadline {
            Some(deadline) => changed.or(engine.sleep_until(deadline)).await,
            None => changed.await,
        }
    }
}
