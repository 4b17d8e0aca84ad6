//! Schedules with answers worked out on paper, and behaviour that both engines share.

use std::collections::BTreeSet;
use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use capsweep_engine::{Condition, Engine, Lock, Priority, Random, Role, SimConfig, Task};
use futures_lite::future::or;

fn every_engine() -> [Engine; 3] {
    [Engine::threads(), Engine::sim(SimConfig::default().with_cores(2)), Engine::sim(SimConfig::adversarial(7))]
}

fn join_all(engine: &Engine, tasks: &[Task]) {
    for task in tasks {
        engine.block_on(task.join()).unwrap();
    }
}

/// Runs a task for each role that works for 10,000 cycles in steps of 100, and returns when each finished.
fn finish_times(config: SimConfig, roles: &[Role]) -> Vec<u64> {
    let engine = Engine::sim(config);
    let times: Arc<Vec<_>> = Arc::new(roles.iter().map(|_| AtomicU64::new(0)).collect());
    let spawn = |(index, &role): (usize, &Role)| {
        let (own, times) = (engine.clone(), times.clone());
        engine.spawn("worker", role, async move {
            for _ in 0..100 {
                own.yield_point().await;
                own.charge(100);
            }
            times[index].store(own.now(), SeqCst);
        })
    };
    join_all(&engine, &roles.iter().enumerate().map(spawn).collect::<Vec<_>>());
    times.iter().map(|time| time.load(SeqCst) / 100 * 100).collect()
}

#[test]
fn pinned_tasks_take_turns_while_other_cores_idle() {
    let mut config = SimConfig::default();
    config.context_switch = 0;
    config.application_cores = vec![3];
    config.revoker_cores = vec![2];
    let roles = [Role::Application, Role::Application, Role::Revoker];
    assert_eq!(finish_times(config, &roles), [10_000, 20_000, 10_000]);
}

fn one_core(revoker_priority: Priority, revoker_quantum: u64) -> SimConfig {
    let mut config = SimConfig::default().with_cores(1);
    (config.quantum, config.context_switch) = (4_000, 0);
    (config.revoker_priority, config.revoker_quantum) = (revoker_priority, revoker_quantum);
    config
}

const PAIR: [Role; 2] = [Role::Application, Role::Revoker];

#[test]
fn cores_run_side_by_side() {
    assert_eq!(finish_times(SimConfig::default(), &PAIR), [10_000, 10_000]);
}

#[test]
fn one_core_is_shared_by_quantum() {
    // The application needs three quanta, between which the revoker has two.
    assert_eq!(finish_times(one_core(Priority::Normal, 4_000), &PAIR), [18_000, 20_000]);
    assert_eq!(finish_times(one_core(Priority::Normal, 1_000), &PAIR), [12_000, 20_000]);
}

#[test]
fn priority_overrides_the_quantum() {
    assert_eq!(finish_times(one_core(Priority::Low, 4_000), &PAIR), [10_000, 20_000]);
    assert_eq!(finish_times(one_core(Priority::High, 4_000), &PAIR), [20_000, 10_000]);
}

#[test]
fn switching_costs_time_and_a_device_needs_no_core() {
    let mut config = one_core(Priority::Low, 4_000);
    config.context_switch = 500;
    assert_eq!(finish_times(config, &[Role::Application, Role::Revoker, Role::Device]), [10_000, 20_500, 10_000]);
}

#[test]
fn a_woken_task_takes_its_wakers_time_and_waiting_is_not_cpu_time() {
    let engine = Engine::sim(SimConfig::default());
    let shared = Arc::new((Condition::new(), AtomicBool::new(false)));
    let (own, waited) = (engine.clone(), shared.clone());
    let waiter = engine.spawn("waiter", Role::Revoker, async move {
        waited.0.wait_until(|| waited.1.load(SeqCst)).await;
        own.charge(30);
    });
    let own = engine.clone();
    engine.spawn("waker", Role::Application, async move {
        own.sleep_until(5_000).await;
        own.charge(700);
        shared.1.store(true, SeqCst);
        shared.0.notify_all();
    });
    join_all(&engine, &[waiter]);
    assert_eq!((engine.now(), engine.cpu_time(Role::Application), engine.cpu_time(Role::Revoker)), (5_730, 700, 30));
}

#[test]
fn a_deadlock_names_the_waits_and_a_dropped_sleep_sets_no_timer() {
    let engine = Engine::sim(SimConfig::default());
    let own = engine.clone();
    let task = engine.spawn("thread 1", Role::Application, async move {
        or(own.sleep_until(9_000), own.sleep_until(40)).await;
        own.describe_wait("the revoker", pending::<()>()).await;
    });
    let deadlock = engine.block_on(task.join()).unwrap_err();
    assert_eq!(deadlock.to_string(), "deadlock at cycle 40: thread 1 waits for the revoker");
    engine.shutdown();
}

#[test]
fn the_step_limit_catches_a_livelock() {
    let mut config = SimConfig::adversarial(1);
    config.step_limit = Some(100);
    let engine = Engine::sim(config);
    let own = engine.clone();
    let task = engine.spawn("spinner", Role::Revoker, async move {
        loop {
            own.yield_point().await;
        }
    });
    assert!(engine.block_on(task.join()).unwrap_err().out_of_steps);
    engine.shutdown();
}

#[test]
fn a_lock_excludes_across_yields() {
    for engine in every_engine() {
        let counter = Arc::new(Lock::new(0));
        let spawn = |_| {
            let (own, counter) = (engine.clone(), counter.clone());
            engine.spawn("adder", Role::Application, async move {
                for _ in 0..50 {
                    let mut guard = counter.lock().await;
                    let seen = *guard;
                    own.yield_now().await;
                    *guard = seen + 1;
                }
            })
        };
        join_all(&engine, &(0..4).map(spawn).collect::<Vec<_>>());
        assert_eq!(*counter.try_lock().unwrap(), 200, "{engine:?}");
    }
}

#[test]
fn timers_fire_beside_a_spinner_and_shutdown_drops_every_task() {
    for engine in every_engine() {
        let witness = Arc::new(());
        let (own, held) = (engine.clone(), witness.clone());
        engine.spawn("spinner", Role::Application, async move {
            let _held = held;
            loop {
                own.yield_point().await;
            }
        });
        let (own, held) = (engine.clone(), witness.clone());
        engine.spawn("sleeper", Role::Revoker, async move {
            let _held = held;
            own.sleep(Duration::from_secs(3600)).await;
        });
        engine.block_on(engine.sleep(Duration::from_micros(20))).unwrap();
        assert!(engine.to_duration(engine.now()) >= Duration::from_micros(20));
        engine.shutdown();
        assert_eq!(Arc::strong_count(&witness), 1, "{engine:?}");
    }
}

#[test]
fn a_tasks_panic_reaches_block_on() {
    for engine in every_engine() {
        let task = engine.spawn("faulty", Role::Application, async { std::panic::resume_unwind(Box::new(42)) });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| engine.block_on(task.join())));
        assert_eq!(outcome.unwrap_err().downcast_ref(), Some(&42));
        assert_eq!(engine.block_on(async { 1 }), Ok(1));
    }
}

#[test]
fn sim_waits_for_an_external_wake() {
    let engine = Engine::sim(SimConfig::default());
    let host = Engine::threads();
    assert_eq!(engine.block_on(engine.external(host.sleep(Duration::from_millis(2)))), Ok(()));
    host.shutdown();
}

fn interleaving(seed: u64) -> Vec<u8> {
    let engine = Engine::sim(SimConfig::adversarial(seed));
    let log = Arc::new(Lock::new(Vec::new()));
    let spawn = |name| {
        let (own, log) = (engine.clone(), log.clone());
        engine.spawn("logger", Role::Application, async move {
            for _ in 0..3 {
                log.lock().await.push(name);
                own.race_point().await;
            }
        })
    };
    join_all(&engine, &[spawn(0), spawn(1)]);
    log.try_lock().unwrap().clone()
}

#[test]
fn the_adversary_repeats_itself_and_reaches_every_interleaving() {
    assert!((0..50).all(|seed| interleaving(seed) == interleaving(seed)));
    // Two tasks of three steps interleave in C(6, 3) ways.
    assert_eq!((0..2_000).map(interleaving).collect::<BTreeSet<_>>().len(), 20);
}

#[test]
fn stored_seeds_keep_their_meaning() {
    // xoshiro256++ seeded by SplitMix64, as in the authors' reference code.
    assert_eq!(Random::new(0).bits(), 0x5317_5d61_490b_23df);
}
