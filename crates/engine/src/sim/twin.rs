//! Copying a simulation between two calls of `block_on`.
//!
//! A future cannot be copied. So a twin starts with each task's clock, core and place in the queues, and a new future
//! that is spawned under the task's name takes these over.

use std::sync::atomic::Ordering::Relaxed;
use std::task::Context;

use parking_lot::{Condvar, Mutex};

use super::{Sim, State, TaskId};
use crate::timers::Timers;

impl State {
    pub(super) fn take_vacancy(&mut self, name: &str) -> Option<TaskId> {
        let index = self.vacancies.iter().position(|&id| self.tasks[id].name == name)?;
        Some(self.vacancies.remove(index))
    }
}

impl Sim {
    pub(crate) fn twin(&self) -> Option<Self> {
        let original = self.state.lock();
        let director = match &original.director {
            Some(director) => Some(director.twin()?),
            None => None,
        };
        let state = State {
            tasks: original.tasks.vacated(),
            cores: original.cores.clone(),
            director,
            // The new futures set their own.
            timers: Timers::default(),
            turn: None,
            cpu_time: original.cpu_time,
            guest_random: original.guest_random.clone(),
            slice_random: original.slice_random.clone(),
            external_waits: 0,
            vacancies: original.tasks.iter().map(|(id, _)| id).collect(),
            stopped: original.stopped,
        };
        Some(Self {
            config: self.config.clone(),
            clock: self.now().into(),
            horizon: self.horizon.load(Relaxed).into(),
            clock_at_last_yield: self.clock_at_last_yield.load(Relaxed).into(),
            core: self.core.load(Relaxed).into(),
            state: Mutex::new(state),
            woken: Condvar::new(),
        })
    }

    /// Polls the tasks that were waiting, outside any turn, so that they wait for the same again.
    pub(crate) fn finish_twin(&self) -> Result<(), String> {
        let state = self.state.lock();
        if let Some(&id) = state.vacancies.first() {
            return Err(state.tasks[id].name.clone());
        }
        let waiting: Vec<_> = state.tasks.iter().filter(|(_, task)| !task.runnable).map(|(id, _)| id).collect();
        drop(state);
        for id in waiting {
            let Some(mut body) = self.state.lock().tasks[id].body.take() else { continue };
            let poll = body.future.as_mut().poll(&mut Context::from_waker(&body.waker));
            let task = &mut self.state.lock().tasks[id];
            task.body = Some(body);
            if poll.is_ready() {
                return Err(task.name.clone());
            }
        }
        Ok(())
    }
}
