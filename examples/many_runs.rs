//! Many runs from one state: `cargo run --example many_runs`.
//!
//! The guest builds a list once. Each trial then destroys it in a machine of its own, and one finds a bug.

use capsweep::{Bug, Error, Machine, Program};

const SOURCE: &str = r#"
#include <stdlib.h>

static struct node { struct node *next; long key; } *list, *newest;

void build(long count) {
    for (long key = 0; key < count; key++) {
        newest = malloc(sizeof *newest);
        *newest = (struct node){list, key};
        list = newest;
    }
}

/* Removes the keys below `limit`, and forgets that `newest` may be among them. */
long remove_below(long limit) {
    long left = 0;
    for (struct node **link = &list, *node; (node = *link) != NULL;) {
        if (node->key < limit) {
            *link = node->next;
            free(node);
        } else {
            link = &node->next;
            left++;
        }
    }
    return newest->key < 0 ? -1 : left;
}

int main(void) {}
"#;

const NODES: i64 = 10_000;

fn main() -> Result<(), Error> {
    let program = Program::from_c(SOURCE)?;
    let mut original = Machine::builder(&program).sim(0).configure(|settings| settings.find_bugs = true).build()?;
    original.call("build", &[NODES.into()])?;
    let snapshot = original.snapshot()?;

    for limit in [NODES, NODES - 1, NODES / 2, 0] {
        match snapshot.machine()?.call("remove_below", &[limit.into()]) {
            Ok(left) => {
                assert_eq!(left.int(), NODES - limit);
                println!("below {limit}: {} nodes are left", left.int());
            }
            Err(Error::Stopped(stop)) => {
                assert_eq!((limit, stop.fault().map(|fault| &fault.bug)), (NODES, Some(&Bug::UseAfterFree)));
                println!("below {limit}: {stop}");
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

#[test]
fn each_trial_starts_from_the_whole_list() {
    main().unwrap();
}
