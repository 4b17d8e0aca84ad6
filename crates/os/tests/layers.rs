//! The core's parts import each other in one direction only.

use std::fs;
use std::path::Path;

/// The folders and files of `src`. Each may name only those before it.
const LAYERS: [&str; 11] = [
    "cpu_time",
    "gate",
    "hoard",
    "pointers",
    "signals",
    "report",
    "mappings",
    "queues",
    "libraries",
    "load",
    "runtime",
];

fn source_of(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| source_of(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap(),
    }
}

#[test]
fn no_part_imports_a_later_one() {
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap();
        if name == "lib" {
            continue;
        }
        let rank = LAYERS.iter().position(|layer| *layer == name).unwrap_or_else(|| panic!("{name} is in no layer"));
        let source = source_of(&path);
        let code = source.lines().filter(|line| !line.trim_start().starts_with("//") && !line.contains("$crate"));
        // The root's re-exports would hide where a name comes from, so they count as later too.
        for rest in code.flat_map(|line| line.split("crate::").skip(1)) {
            let is_earlier = LAYERS[..=rank].iter().any(|layer| rest.starts_with(&format!("{layer}::")));
            assert!(is_earlier, "{name} names crate::{rest}");
        }
    }
}
