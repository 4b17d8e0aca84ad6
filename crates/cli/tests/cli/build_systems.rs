//! `examples/project` under each build system, and what those systems learn by probing.

use std::process::Command;

use crate::project::Project;

const SOURCES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/project");

/// An empty project, if all the `tools` are installed.
fn project_with(tools: &[&str]) -> Option<Project> {
    let missing = tools.iter().find(|tool| Command::new(tool).arg("--version").output().is_err());
    let Some(tool) = missing else { return Some(Project::new("")) };
    assert!(std::env::var_os("CAPSWEEP_REQUIRE_ORACLES").is_none(), "{tool} is not installed");
    eprintln!("skipped: {tool} is not installed");
    None
}

/// The project's test passes, and fails with a report when it uses what it has freed.
fn builds_and_finds_the_bug(tools: &[&str], build: &str, test: &str) {
    let Some(project) = project_with(tools) else { return };
    project.shell(&format!("cp '{SOURCES}'/* .; export CC=capsweep-cc; {build}; {test}"));
    let outcome = project.shell(&format!("if KEEP_TEXT=1 CAPSWEEP_OPTIONS=--find-bugs {test} 2>&1; then false; fi"));
    assert!(outcome.stdout.contains("use after free"), "{}", outcome.stdout);
    assert!(outcome.stdout.contains("freed in      stack_pop at "), "{}", outcome.stdout);
}

#[test]
fn make_builds_the_project() {
    builds_and_finds_the_bug(&["make"], "make -f plain.mk test_stack", "make -f plain.mk test");
}

#[test]
fn cmake_builds_the_project() {
    let test = "ctest --test-dir build --output-on-failure";
    builds_and_finds_the_bug(&["cmake", "make"], "cmake -B build; cmake --build build", test);
}

#[test]
fn meson_builds_the_project() {
    builds_and_finds_the_bug(&["meson", "ninja"], "meson setup build", "meson test -C build --print-errorlogs");
}

#[test]
fn autoconf_and_libtool_build_the_project() {
    let build = "autoreconf --install; ./configure; make; test -f .libs/libstack.so";
    builds_and_finds_the_bug(&["autoreconf", "automake", "libtoolize", "make"], build, "make check VERBOSE=1");
}

#[test]
fn probes_get_true_answers() {
    let Some(project) = project_with(&["meson", "ninja"]) else { return };
    let probes = "
        project('probes', 'c')
        cc = meson.get_compiler('c')
        assert(cc.has_function('glob') and not cc.has_function('epoll_create'))
        assert(cc.has_header('sys/queue.h') and not cc.has_header('sys/epoll.h'))
        assert(cc.has_argument('-fno-strict-aliasing') and not cc.has_argument('-mavx2'))
        assert(cc.has_link_argument('-Wl,--as-needed') and not cc.has_link_argument('-Wl,--frobnicate'))
        assert(cc.find_library('m').found() and not cc.find_library('z', required: false).found())
        assert(cc.alignment('void *') == 16 and cc.run('int main(void) { return 7; }').returncode() == 7)";
    project.write("meson.build", probes);
    project.shell("CC=capsweep-cc meson setup build");
}
