//! Starting from a snapshot, beside building its heap afresh: `cargo bench --bench snapshots`.

use capsweep::{EngineKind, Error, Machine, Program};
use cpu_time::ProcessTime;

const HEAP_BYTES: u64 = 256 << 20;
const STARTS: u32 = 20;
/// Building must take at least this many times as long as starting.
const TARGET: f64 = 100.0;

const SOURCE: &str = r#"
#include <stdlib.h>
#include <string.h>

static struct node { struct node *next; long key; } *list;

void build(long count, long size) {
    for (long key = 0; key < count; key++) {
        struct node *node = memset(malloc(size), 1, size);
        *node = (struct node){list, key};
        list = node;
    }
}

long take(void) {
    struct node *first = list;
    long key = first->key;
    list = first->next;
    free(first);
    return key;
}

int main(void) {}
"#;

fn cpu_seconds<T>(work: impl FnOnce() -> Result<T, Error>) -> Result<(T, f64), Error> {
    let started = ProcessTime::now();
    Ok((work()?, started.elapsed().as_secs_f64()))
}

fn main() -> Result<(), Error> {
    let program = Program::from_c(SOURCE)?;
    println!("{:<8} {:>6} {:>9} {:>9} {:>9} {:>7}  Target", "Engine", "Node", "Build", "Snapshot", "Start", "Ratio");
    for (name, engine) in [("sim", EngineKind::Sim), ("threads", EngineKind::Threads)] {
        for size in [256, 4096] {
            let count = HEAP_BYTES / size;
            let (mut original, building) = cpu_seconds(|| {
                let mut machine = Machine::builder(&program).configure(|settings| settings.engine = engine).build()?;
                machine.call("build", &[count.into(), size.into()])?;
                Ok(machine)
            })?;
            let (snapshot, saving) = cpu_seconds(|| original.snapshot())?;
            let mut starting = 0.0;
            for _ in 0..STARTS {
                // A machine has started once it has run guest code that uses the heap.
                let (_machine, seconds) = cpu_seconds(|| {
                    let mut machine = snapshot.machine()?;
                    assert_eq!(machine.call("take", &[])?.int() as u64, count - 1);
                    Ok(machine)
                })?;
                starting += seconds / f64::from(STARTS);
            }
            let ratio = building / starting;
            let verdict = if ratio >= TARGET { "met" } else { "MISSED" };
            let [building, saving, starting] = [building, saving, starting].map(|seconds| seconds * 1e3);
            println!(
                "{name:<8} {size:>5}B {building:>7.0}ms {saving:>7.0}ms {starting:>7.2}ms {ratio:>7.0}  at least {TARGET}: {verdict}"
            );
        }
    }
    Ok(())
}
