//! What the charts show, against the tables and the reports.

use std::collections::BTreeSet;
use std::fs;

use super::{CHURN, COMPARE, cells, column, numbers, runs};
use crate::project::Project;

/// The contents of a chart's elements of one kind.
fn contents<'a>(svg: &'a str, element: &str) -> Vec<&'a str> {
    let end = format!("</{element}>");
    svg.match_indices(&end).map(|(at, _)| svg[..at].rsplit('>').next().unwrap()).collect()
}

/// The number and the unit of a figure such as `+1,200%`.
fn parse(figure: &str) -> Option<(f64, &str)> {
    let (number, unit) = figure.split_at(figure.rfind(|c: char| c.is_ascii_digit())? + 1);
    Some((number.replace(',', "").parse().ok()?, unit.trim()))
}

fn seconds(figure: &str) -> f64 {
    let (number, unit) = parse(figure).unwrap();
    number / 1000f64.powi(["s", "ms", "µs", "ns"].iter().position(|known| *known == unit).unwrap() as i32)
}

#[test]
fn a_grid_has_lines_and_a_frontier() {
    let project = Project::new(CHURN);
    let grid = "compare main.c --no-cache --strategies paint-sync,cherivoke,reloaded --vary min_quarantine=2M,256K,1M";
    project.succeed(&format!("{grid} --svg charts --csv out.csv"));
    let lines = project.read("charts/vary-elapsed-main-c.svg");
    assert_eq!([lines.matches("<polyline").count(), lines.matches("<circle").count()], [3, 9]);
    let values: Vec<_> = contents(&lines, "text").into_iter().filter(|text| text.ends_with(['K', 'M'])).collect();
    assert_eq!(values, ["256K", "1M", "2M"]);

    let csv = project.read("out.csv");
    let [time, memory] = ["elapsed_seconds", "memory_bytes"].map(|name| numbers(&csv, name));
    let [variant, value] = ["variant", "min_quarantine"].map(|name| column(&csv, name));
    let safe = || (0..variant.len()).filter(|row| ["cherivoke", "reloaded"].contains(&&*variant[*row]));
    let beats = |a: usize, b: usize| {
        time[a] <= time[b] && memory[a] <= memory[b] && (time[a], memory[a]) != (time[b], memory[b])
    };
    let best = safe().filter(|row| !safe().any(|other| beats(other, *row)));
    let best: BTreeSet<_> =
        best.map(|row| format!("main.c, min_quarantine={}, {}", value[row], variant[row])).collect();
    let frontier = project.read("charts/frontier-main-c.svg");
    let marked = contents(&frontier, "title").into_iter().filter(|tooltip| tooltip.ends_with("on the frontier"));
    assert_eq!(marked.map(|tooltip| tooltip.split(':').next().unwrap().to_owned()).collect::<BTreeSet<_>>(), best);
}

#[test]
fn each_chart_has_one_unit_and_a_strategy_keeps_its_colour() {
    let project = Project::new(CHURN);
    project.succeed(&format!("{COMPARE} main.c --strategies reloaded --svg alone"));
    project.succeed(&format!("{COMPARE} main.c --strategies all --vary revoke_on_free=false,true --svg all"));
    let legend = project.read("alone/overhead-elapsed.svg");
    let colour = legend.split_once("\"><title>reloaded<").unwrap().0.rsplit('"').next().unwrap();

    for entry in fs::read_dir(project.path("all")).unwrap().map(Result::unwrap) {
        let svg = fs::read_to_string(entry.path()).unwrap();
        let units: BTreeSet<_> = contents(&svg, "text").into_iter().filter_map(parse).map(|(_, unit)| unit).collect();
        for kind in [&["ns", "µs", "ms", "s"][..], &["KiB", "MiB", "GiB"], &["%", "×", "k×", "M×"]] {
            assert!(kind.iter().filter(|unit| units.contains(*unit)).count() <= 1, "{entry:?}: {units:?}");
        }
        assert!(svg.contains(colour), "{entry:?}");
        for shape in svg.lines().filter(|shape| shape.contains("<title>")) {
            assert_eq!(shape.contains(colour), shape.contains("reloaded"), "{entry:?}: {shape}");
        }
    }
}

#[test]
fn the_table_and_the_chart_agree_on_the_median_pause() {
    let project = Project::new(CHURN);
    for seeds in [1, 3] {
        let table = project.succeed(&format!("{COMPARE} main.c --seeds {seeds} --svg charts")).stdout;
        let place = cells(&table, "strategy").iter().position(|name| *name == "pause p50").unwrap();
        let chart = project.read("charts/phases-main-c.svg");
        let texts = contents(&chart, "text");
        for variant in ["cherivoke", "cornucopia", "reloaded"] {
            let label = texts.iter().position(|text| *text == format!("{variant} stopped")).unwrap();
            let ratio = seconds(texts[label + 1]) / seconds(cells(&table, variant)[place]);
            assert!((ratio - 1.0).abs() < 1e-9, "{variant}: {}\n{table}", texts[label + 1]);
        }
    }
}

#[test]
fn the_phases_add_up_to_the_revokers_time() {
    // Small blocks make releasing them dear. The sleep lets the last epoch end.
    let project = Project::new(
        r#"#include <stdlib.h>
        #include <unistd.h>
        int main(void) {
            for (int i = 0; i < 20000; i++) free(malloc(64));
            return usleep(100000);
        }"#,
    );
    project.succeed(&format!("{COMPARE} main.c --strategies cornucopia,reloaded --json out.json --html out.html"));
    for run in &runs(&project, "out.json")[1..] {
        let epochs = run["epochs"].as_array().unwrap();
        let [stopped, concurrent, release] = ["stopped", "concurrent", "release"]
            .map(|phase| epochs.iter().map(|epoch| epoch[phase].as_f64().unwrap()).sum::<f64>());
        let revoker = run["cpu"]["revoker"].as_f64().unwrap();
        assert!(release > 0.2 * revoker, "{release} of {revoker}");
        assert!(((stopped + concurrent + release) / revoker - 1.0).abs() < 0.03, "{run}");
    }
    let page = project.read("out.html");
    assert!(page.contains(">reloaded release<"));
    let row =
        page.split_once("The revoker's time").unwrap().1.lines().find(|line| line.contains(">reloaded<")).unwrap();
    let times: Vec<_> = contents(row, "td").into_iter().map(seconds).collect();
    assert!((times[..4].iter().sum::<f64>() / times[4] - 1.0).abs() < 0.01, "{row}");
}
