//! How a machine ends.

use capsweep::{EngineKind, Program, Stop};

use crate::harness::{ENGINES, checked, run};

/// A program whose first process exits with 3, and leaves a child to run `statements`.
fn orphaning(statements: &str) -> Program {
    let source = format!(
        "#include <signal.h>\n#include <stdio.h>\n#include <unistd.h>
        int main(void) {{
            pid_t parent = getpid();
            if (fork()) return 3;
            while (kill(parent, 0) == 0 || getppid() != 1) usleep(100);
            {statements}
        }}"
    );
    Program::from_c(&source).unwrap()
}

#[test]
fn the_machine_runs_until_its_last_process_ends_and_has_the_first_ones_status() {
    let program = orphaning(r#"if (fork() == 0) usleep(1000), puts("done"); return 4;"#);
    for engine in ENGINES {
        let (stop, machine) = run(&program, checked("reloaded", engine), &[]);
        assert_eq!((stop, machine.stdout_text().as_str()), (Stop::Exited(3), "done\n"));
    }
}

#[test]
fn an_orphans_fault_is_reported() {
    let program = orphaning("return *(volatile int *)0;");
    for engine in ENGINES {
        let (stop, machine) = run(&program, checked("reloaded", engine), &[]);
        assert_eq!(stop, Stop::Exited(3));
        assert!(machine.report().warnings.iter().any(|warning| warning.contains("101: null pointer")));
    }
}

#[test]
fn an_orphan_is_held_to_the_instruction_limit() {
    let program = orphaning("for (;;) {}");
    for engine in ENGINES {
        let mut settings = checked("reloaded", engine);
        settings.max_instructions = Some(1_000_000);
        assert_eq!(run(&program, settings, &[]).0, Stop::InstructionLimit);
    }
}

#[test]
fn sim_ends_orphans_that_can_never_go_on_and_says_so() {
    let (stop, machine) = run(&orphaning("pause();"), checked("reloaded", EngineKind::Sim), &[]);
    assert_eq!(stop, Stop::Exited(3));
    assert!(machine.report().warnings.last().unwrap().contains("thread 101 waits for a signal"));
}

#[test]
fn the_step_limit_catches_even_a_lone_thread() {
    let mut settings = checked("reloaded", EngineKind::Sim);
    settings.set("sim.step_limit", "100").unwrap();
    let (stop, _) = run(&Program::from_c("int main(void) { for (;;) {} }").unwrap(), settings, &[]);
    assert!(matches!(&stop, Stop::Deadlocked(deadlock) if deadlock.out_of_steps), "{stop}");
}
