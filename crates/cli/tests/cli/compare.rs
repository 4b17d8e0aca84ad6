//! `capsweep compare` and `capsweep merge`.

mod charts;
mod work;

use std::fs;
use std::process::Stdio;

use serde_json::Value;

use crate::project::Project;

/// Frees 4 MiB, in as many marked requests, beside a list that sweeps have to read.
const CHURN: &str = r#"
    #include <capsweep.h>
    #include <stdio.h>
    #include <stdlib.h>
    int main(int argc, char **argv) {
        void **list = NULL;
        for (int i = 0; i < 256; i++) {
            capsweep_request_t request = capsweep_request_begin(0);
            void **node = malloc(4096);
            *node = list, list = node;
            free(malloc(16384));
            capsweep_request_end(request);
        }
        printf("%d\n", argc);
    }"#;

const COMPARE: &str = "compare --cache cache --min-quarantine 256KiB";

fn runs(project: &Project, file: &str) -> Vec<Value> {
    let mut results: Value = serde_json::from_str(&project.read(file)).unwrap();
    assert_eq!(results["schema"], 1);
    let mut runs = std::mem::take(results["runs"].as_array_mut().unwrap());
    runs.iter_mut().for_each(|run| assert!(run["host_seconds"].take().is_f64()));
    runs
}

/// The field in `column` of each line of a CSV file that has no quoted fields.
fn column(csv: &str, column: &str) -> Vec<String> {
    let index = csv.lines().next().unwrap().split(',').position(|name| name == column).unwrap();
    csv.lines().skip(1).map(|line| line.split(',').nth(index).unwrap().into()).collect()
}

fn numbers(csv: &str, name: &str) -> Vec<f64> {
    column(csv, name).iter().map(|field| field.parse().unwrap()).collect()
}

/// The cells of the first line of a terminal's table that is about `variant`.
fn cells<'a>(table: &'a str, variant: &str) -> Vec<&'a str> {
    let split = |line: &'a str| line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect::<Vec<_>>();
    table.lines().map(split).find(|cells| cells.first() == Some(&variant)).unwrap()
}

#[test]
fn the_table_has_the_overheads_of_what_run_reports() {
    let project = Project::new(CHURN);
    let outcome =
        project.run(&format!("{COMPARE} main.c --strategies cherivoke,reloaded --json out.json --csv out.csv"));
    assert_eq!((outcome.status, outcome.stderr.as_str()), (0, ""));

    let elapsed = ["none", "cherivoke", "reloaded"].map(|strategy| {
        project.run(&format!(
            "run main.c --engine sim --min-quarantine 256KiB --strategy {strategy} --report report.json"
        ));
        project.report()["elapsed"].as_f64().unwrap()
    });
    assert_eq!(
        runs(&project, "out.json").iter().map(|run| run["elapsed"].as_f64().unwrap()).collect::<Vec<_>>(),
        elapsed
    );
    let ratio = elapsed[1] / elapsed[0];
    assert!((column(&project.read("out.csv"), "elapsed_ratio")[1].parse::<f64>().unwrap() - ratio).abs() < 1e-9);
    let row = outcome.stdout.lines().find(|line| line.contains("cherivoke")).unwrap();
    let shown: f64 = row.split_whitespace().nth(1).unwrap().trim_end_matches('%').parse().unwrap();
    assert!(ratio > 1.0 && (shown - (ratio - 1.0) * 100.0).abs() <= 0.5, "{row}");
}

#[test]
fn a_suite_has_geometric_means_and_seeds_have_intervals() {
    let project = Project::new(CHURN);
    project.write(
        "suite.toml",
        "[[program]]\npath = 'main.c'\n[[program]]\npath = 'main.c'\nname = 'eager'\nsettings.quarantine_ratio = 0.1\n\
         [[variant]]\nstrategy = 'reloaded'\nname = 'pair'\nsettings = { reloaded.workers = 2 }",
    );
    let outcome = project.run(&format!("{COMPARE} suite.toml --seeds 2 --seed 5 --csv out.csv --json out.json"));
    assert!(outcome.stdout.contains("geometric mean") && outcome.stdout.contains('±'), "{}", outcome.stderr);
    let csv = project.read("out.csv");
    assert_eq!(column(&csv, "variant"), ["none", "pair", "none", "pair", "pair"]);
    let ratios: Vec<f64> = column(&csv, "cpu_ratio").iter().map(|field| field.parse().unwrap()).collect();
    assert!((ratios[4] / (ratios[1] * ratios[3]).sqrt() - 1.0).abs() < 1e-3 && ratios[1] != ratios[3]);
    let last = runs(&project, "out.json").pop().unwrap();
    assert_eq!((&last["seed"], &last["settings"]["reloaded"]["workers"]), (&6.into(), &2.into()));
}

#[test]
fn a_fault_is_a_row_and_another_output_is_a_failure() {
    let project = Project::new(
        r#"#include <stdio.h>
        #include <stdlib.h>
        int main(void) { int *p = malloc(4); free(p); printf("%d\n", malloc(4) == p); return *p = 0; }"#,
    );
    let outcome = project.run(&format!("{COMPARE} main.c --strategies picasso"));
    assert!(outcome.status == 0 && outcome.stdout.contains("picasso   faulted"), "{}", outcome.stdout);
    let outcome = project.run(&format!("{COMPARE} main.c --strategies reloaded"));
    assert!(outcome.status == 1 && outcome.stdout.contains("differs") && outcome.stderr.contains("--no-check-output"));
    let outcome = project.run(&format!("{COMPARE} main.c --strategies reloaded --no-check-output"));
    assert!(outcome.status == 0 && outcome.stdout.contains("No epoch ran"), "{}", outcome.stdout);
}

#[test]
fn runs_share_their_input_keep_their_writes_apart_and_are_reused_only_while_fresh() {
    let project = Project::new(
        r#"#include <stdio.h>
        int main(void) {
            int typed, stored;
            FILE *file = fopen("number", "r+");
            if (scanf("%d", &typed) != 1 || fscanf(file, "%d", &stored) != 1) return 99;
            rewind(file);
            fputs("7", file);
            return typed + stored + (fopen("optional", "r") ? 50 : 0);
        }"#,
    );
    let compare = |typed: &str| {
        project.write("typed", typed);
        let mut command = project.command(&["compare", "main.c", "--cache", "cache", "--json", "out.json"]);
        let output = command.stdin(fs::File::open(project.path("typed")).unwrap()).output().unwrap();
        let mut codes: Vec<_> = runs(&project, "out.json").iter().map(|run| run["exit"]["code"].as_i64()).collect();
        codes.dedup();
        assert!(output.status.success() && codes.len() == 1, "{codes:?}");
        (codes[0].unwrap(), String::from_utf8(output.stderr).unwrap().contains("reused 5 of 5"))
    };
    project.write("number", "1");
    assert_eq!([compare("10"), compare("10"), compare("20")], [(11, false), (11, true), (21, false)]);
    assert_eq!(project.read("number"), "1");
    project.write("number", "2");
    assert_eq!(compare("20"), (22, false));
    project.write("optional", "");
    assert_eq!(compare("20"), (72, false));
    fs::read_dir(project.path("cache")).unwrap().for_each(|entry| fs::write(entry.unwrap().path(), "{").unwrap());
    assert_eq!(compare("20"), (72, false));
}

#[test]
fn input_that_no_guest_reads_is_not_waited_for() {
    let project = Project::new(CHURN);
    let mut child = project.command(&["compare", "main.c", "--no-cache", "-q"]).stdin(Stdio::piped()).spawn().unwrap();
    let _still_open = child.stdin.take();
    assert!(child.wait().unwrap().success());
}

#[test]
fn merged_shards_equal_one_run() {
    let project = Project::new(CHURN);
    let grid =
        "compare main.c --no-cache --strategies reloaded --vary min-quarantine=256K,1M --vary reloaded.workers=1,2";
    let whole = project.run(&format!("{grid} --json whole.json --csv whole.csv --html whole.html"));
    assert_eq!(project.run(&format!("{grid} --shard 2/2 --json 2.json")).status, 0);
    let slurm =
        [("ID", "0"), ("MIN", "0"), ("MAX", "1"), ("COUNT", "2")].map(|(k, v)| (format!("SLURM_ARRAY_TASK_{k}"), v));
    assert!(
        project
            .command(&grid.split(' ').collect::<Vec<_>>())
            .args(["--json", "1.json"])
            .envs(slurm)
            .status()
            .unwrap()
            .success()
    );

    let merged = project.run("merge 2.json 1.json --json merged.json --csv merged.csv --html merged.html");
    assert_eq!((merged.stdout, runs(&project, "merged.json")), (whole.stdout, runs(&project, "whole.json")));
    assert!(
        ["csv", "html"]
            .iter()
            .all(|kind| project.read(format!("merged.{kind}")) == project.read(format!("whole.{kind}")))
    );
    assert_eq!(runs(&project, "whole.json").len(), 8);

    assert!(project.run("merge 1.json 1.json").stderr.contains("4 of 8 runs are missing"));
    project.run(&format!("{grid} --shard 2/2 --json other.json --cores 2"));
    assert!(project.run("merge 1.json other.json").stderr.contains("different comparisons"));
}

#[test]
fn tasks_of_a_job_array_that_are_submitted_again_redo_their_shards() {
    let project = Project::new("int main(void) {}");
    let task = |id: usize, [first, last, count]: [usize; 3]| {
        let variables = [("ID", id), ("MIN", first), ("MAX", last), ("COUNT", count)];
        let variables = variables.map(|(name, value)| (format!("SLURM_ARRAY_TASK_{name}"), value.to_string()));
        let mut command = project.command(&["compare", "main.c", "--no-cache", "--json", &format!("{id}.json")]);
        String::from_utf8(command.envs(variables).output().unwrap().stderr).unwrap()
    };
    assert!(task(2, [2, 4, 2]).contains("give --shard K/N"), "no array has run yet");
    assert_eq!([1, 3].map(|id| task(id, [1, 4, 4])), ["", ""]);
    for id in [2, 4] {
        assert!(task(id, [2, 4, 2]).contains(&format!("shard {id}/4 of an earlier array")));
        assert_eq!(runs(&project, &format!("{id}.json")).len(), 1);
    }
    project.succeed("merge 1.json 2.json 3.json 4.json");
}

#[test]
fn another_baseline_can_be_chosen_before_the_runs_or_after() {
    let project = Project::new(CHURN);
    project.succeed(&format!("{COMPARE} main.c --strategies cherivoke,reloaded --json all.json --csv all.csv"));
    let line = format!("{COMPARE} main.c --strategies cherivoke --baseline reloaded --json two.json --csv two.csv");
    let table = project.succeed(&line).stdout;
    assert!(table.contains("against `reloaded`"), "{table}");
    assert_eq!(project.succeed("merge two.json").stdout, table);

    let seconds = numbers(&project.read("all.csv"), "elapsed_seconds");
    assert_eq!(column(&project.read("two.csv"), "variant"), ["reloaded", "cherivoke"]);
    assert_eq!(numbers(&project.read("two.csv"), "elapsed_ratio"), [1.0, seconds[1] / seconds[2]]);
    project.succeed("merge all.json --baseline reloaded --csv again.csv");
    assert_eq!(numbers(&project.read("again.csv"), "elapsed_ratio"), [2, 0, 1].map(|row| seconds[row] / seconds[2]));
    assert!(project.run("merge two.json --baseline none").stderr.contains("these did: cherivoke, reloaded"));
}

#[test]
fn a_strategys_own_counters_reach_the_csv_and_the_page() {
    let project = Project::new(CHURN);
    project.succeed(&format!("{COMPARE} main.c --strategies picasso --json out.json --csv out.csv --html out.html"));
    let used = runs(&project, "out.json")[1]["counters"]["colours_used"].to_string();
    assert_eq!(column(&project.read("out.csv"), "counter_colours_used"), ["", &used]);
    let page = project.read("out.html");
    assert!(page.split_once(">colours_used</th>").unwrap().1.contains(&format!("<td>{used}</td>")));
}

#[test]
fn names_and_arguments_stay_text() {
    let project = Project::new(CHURN);
    project.write("=<b>.c", CHURN);
    let outcome =
        project.run(&format!("{COMPARE} =<b>.c --html out.html --csv out.csv --svg charts -- </svg><script>\"&"));
    assert_eq!(outcome.status, 0, "{}", outcome.stderr);
    assert!(project.read("out.csv").contains("\n'=<b>.c,\"</svg><script>\"\"&\",none,"));
    let page = project.read("out.html");
    assert!(page.contains("=&lt;b&gt;.c (&lt;/svg&gt;&lt;script&gt;&quot;&amp;)"));
    assert!(!["<b>", "<script", "NaN", "src=", "href="].iter().any(|text| page.contains(text)));

    let mut charts: Vec<_> =
        fs::read_dir(project.path("charts")).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    charts.sort();
    let names = [
        "heap-b-c",
        "latency-b-c",
        "overhead-bus",
        "overhead-cpu",
        "overhead-elapsed",
        "overhead-memory",
        "phases-b-c",
    ];
    assert_eq!(charts, names.map(|name| format!("{name}.svg")).each_ref().map(String::as_str));
    assert!(names.iter().all(|name| page.contains(&project.read(format!("charts/{name}.svg")))));
}

#[test]
fn a_bad_request_is_refused_in_one_line_before_anything_runs() {
    let project = Project::new("int main(void) { for (;;); }");
    project.write("typo.toml", "[[program]]\npath = 'main.c'\narg = []");
    project.write("future.toml", "version = 2");
    for (line, cause) in [
        ("compare main.c --strategies reloded", "reloaded"),
        ("compare main.c --baseline reloded", "reloaded"),
        ("compare main.c --vary sim.core=1,2", "sim.cores"),
        ("compare main.c --vary reloaded.workers=1,0", "workers"),
        ("compare main.c --vary seed=1,2", "--seeds"),
        ("compare main.c --vary cores", "KEY=A,B,C"),
        ("compare main.c --shard 0/2", "from 1 to N"),
        ("compare main.c --shard 1/2 --html out.html", "merge"),
        ("compare main.c --html missing/out.html", "missing/out.html"),
        ("compare main.c --csv main.c", "would overwrite"),
        ("compare typo.toml", "line 3: unknown field `arg`"),
        ("compare future.toml", "version is 2"),
        ("merge main.c", "not the JSON"),
    ] {
        let outcome = project.run(&if line.starts_with("merge") { line.into() } else { format!("{line} --no-cache") });
        assert!(outcome.status == 125 && outcome.stderr.lines().count() == 1, "{line}: {}", outcome.stderr);
        assert!(outcome.stderr.contains(cause), "{line}: {}", outcome.stderr);
    }
}
