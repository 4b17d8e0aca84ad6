//! Comparisons in which a plain ratio would mislead.

use super::{COMPARE, cells, column, numbers};
use crate::project::Project;

/// With an argument it runs for that many microseconds, and otherwise for 1,000 rounds.
const ROUNDS: &str = r#"
    #include <stdlib.h>
    #include <time.h>
    int main(int argc, char **argv) {
        long limit = argc > 1 ? atol(argv[1]) * 1000 : 0;
        struct timespec start, now;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int round = 0;; round++) {
            free(malloc(16384));
            clock_gettime(CLOCK_MONOTONIC, &now);
            if (limit ? now.tv_nsec - start.tv_nsec > limit : round == 1000) return round;
        }
    }"#;

/// One thread spins until the other has done a fixed amount of work.
const SPINNER: &str = r#"
    #include <pthread.h>
    #include <stdlib.h>
    static volatile int done;
    static void *spin(void *unused) { while (!done); return unused; }
    int main(void) {
        pthread_t spinner;
        pthread_create(&spinner, NULL, spin, NULL);
        for (int round = 0; round < 200; round++) free(malloc(16384));
        done = 1;
        return pthread_join(spinner, NULL);
    }"#;

#[test]
fn a_program_that_runs_for_a_fixed_time_is_charged_for_its_lost_throughput() {
    let project = Project::new(ROUNDS);
    let options = "--strategies reloaded --no-check-output --json out.json --csv out.csv";
    let table = project.succeed(&format!("{COMPARE} main.c {options} 10000")).stdout;
    let rounds: Vec<_> =
        super::runs(&project, "out.json").iter().map(|run| run["exit"]["code"].as_f64().unwrap()).collect();
    let csv = project.read("out.csv");
    let seconds = numbers(&csv, "elapsed_seconds");
    assert!(rounds[0] > 1.2 * rounds[1] && seconds[1] < 1.01 * seconds[0], "{table}");

    let slowdown = rounds[0] / rounds[1];
    assert!((numbers(&csv, "elapsed_ratio")[1] / slowdown - 1.0).abs() < 0.05, "{slowdown}\n{table}");
    assert_eq!(column(&csv, "work"), ["scaled", "scaled"]);
    assert!(table.contains("scaled to equal work") && table.contains("different numbers of instructions"), "{table}");
}

#[test]
fn a_program_that_spins_keeps_its_times_and_stays_out_of_the_mean() {
    let project = Project::new(ROUNDS);
    project.write("spinner.c", SPINNER);
    project.write("suite.toml", "[[program]]\npath = 'main.c'\n[[program]]\npath = 'spinner.c'");
    let table = project.succeed(&format!("{COMPARE} suite.toml --strategies reloaded --csv out.csv")).stdout;
    let csv = project.read("out.csv");
    assert_eq!(column(&csv, "work"), ["equal", "equal", "unequal", "unequal", ""], "{table}");
    let seconds: Vec<f64> = column(&csv, "elapsed_seconds")[..4].iter().map(|field| field.parse().unwrap()).collect();
    let ratios = numbers(&csv, "elapsed_ratio");
    assert_eq!(ratios[3], seconds[3] / seconds[2]);
    assert!((ratios[4] - ratios[1]).abs() < 1e-9 && (ratios[3] - ratios[1]).abs() > 1e-3);
    assert!(table.contains("spinner: unequal work") && table.contains("leave out spinner."), "{table}");
}

#[test]
fn beside_a_baseline_near_zero_figures_are_absolute() {
    let project = Project::new(ROUNDS);
    project.write("suite.toml", "[[program]]\npath = 'main.c'\nname = 'quiet'\n[[program]]\npath = 'main.c'");
    project.succeed(&format!("{COMPARE} suite.toml --strategies reloaded --json out.json"));
    let mut results: serde_json::Value = serde_json::from_str(&project.read("out.json")).unwrap();
    for (index, transactions) in [10, 1_380_000, 200_000, 300_000].into_iter().enumerate() {
        results["runs"][index]["bus_transactions"] = transactions.into();
    }
    project.write("out.json", results.to_string());

    let table = project.succeed("merge out.json --svg charts").stdout;
    let bus = table.split("\n\n").take(3).map(|group| cells(group, "reloaded")[3]).collect::<Vec<_>>();
    assert_eq!(bus, ["1.38 M", "+50.0%", "+50.0%"]);
    assert!(table.contains("The geometric means of bus traffic leave out quiet."), "{table}");
    let [ratios, figures] = ["bus", "bus-absolute"].map(|name| project.read(format!("charts/overhead-{name}.svg")));
    assert!(ratios.contains(">+50.0%<") && !ratios.contains("quiet"));
    assert!(figures.contains(">10<") && figures.contains(">1,380,000<") && !figures.contains("%<"));
}
