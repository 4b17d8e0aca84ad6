//! The code in README.md and docs/ is compiled.

use std::fs;
use std::path::{Path, PathBuf};

use crate::project::Project;

/// The pages that `src/lib.rs` has rustdoc run.
const DOCTESTED: [&str; 1] = ["embedding.md"];

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

fn files_in(folder: &str, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(root().join(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|found| found == extension)).collect()
}

/// Each block of `language`, with the name of its page.
fn blocks(language: &str) -> Vec<(String, String)> {
    let mut blocks = Vec::new();
    for path in [files_in(".", "md"), files_in("docs", "md")].concat() {
        let page = path.file_name().unwrap().to_string_lossy();
        for fenced in fs::read_to_string(&path).unwrap().split("```").skip(1).step_by(2) {
            let (tags, code) = fenced.split_once('\n').unwrap();
            if tags.split(',').next() == Some(language) {
                blocks.push((page.to_string(), code.to_owned()));
            }
        }
    }
    assert!(!blocks.is_empty());
    blocks
}

#[test]
fn every_rust_block_is_a_doctest_or_part_of_an_example() {
    let folders = ["examples", "examples/strategies/src", "examples/strategies/examples"];
    let paths = folders.into_iter().flat_map(|folder| files_in(folder, "rs"));
    let examples: Vec<_> = paths.map(|path| fs::read_to_string(path).unwrap().replace("//! ", "")).collect();
    for (page, code) in blocks("rust") {
        let is_compiled = DOCTESTED.contains(&&*page) || examples.iter().any(|example| example.contains(&code));
        assert!(is_compiled, "nothing compiles this block of {page}:\n{code}");
    }
}

#[test]
fn every_whole_c_program_compiles_without_a_warning() {
    let is_whole = |code: &str| code.contains(" main(") || code.contains("COMPARTMENT_ENTRY(");
    let programs: Vec<_> = blocks("c").into_iter().filter(|(_, code)| is_whole(code)).collect();
    assert!(!programs.is_empty());
    for (page, code) in programs {
        let outcome = Project::new(&code).run("cc -Werror main.c");
        assert_eq!(outcome.status, 0, "{page}: {}", outcome.stderr);
    }
}
