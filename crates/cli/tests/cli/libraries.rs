//! Shared libraries and the linker's flags. Where it can, the host's own toolchain says what is right.

use std::fs;
use std::process::Command;

use crate::project::Project;

const LINKED: [&str; 3] = [
    "-shared -fPIC base.c -Wl,-soname,libbase.so.1 -o lib/libbase.so.1",
    "-shared -fPIC middle.c lib/libbase.so.1 -Wl,-rpath,$ORIGIN -o lib/libmiddle.so",
    "linked.c -Llib -lmiddle -l:libbase.so.1 -Wl,-rpath -Wl,$ORIGIN/lib -pthread -o program",
];

/// A project with the sources from `libraries/`, these further files, and an empty folder `lib`.
fn project(files: &[(&str, &str)]) -> Project {
    let project = Project::new("");
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/libraries")).unwrap() {
        let entry = entry.unwrap();
        fs::copy(entry.path(), project.path(entry.file_name())).unwrap();
    }
    files.iter().for_each(|(name, text)| project.write(name, text));
    fs::create_dir(project.path("lib")).unwrap();
    project
}

fn on_host(project: &Project, line: &str) -> String {
    let mut words = line.split(' ');
    let output = Command::new(words.next().unwrap()).args(words).current_dir(&project.0).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Each step is a command line for the compiler, or for `ar`.
fn build(project: &Project, steps: &[&str], compile: impl Fn(&str)) {
    steps.iter().for_each(|step| if step.starts_with("ar ") { _ = on_host(project, step) } else { compile(step) });
}

fn built(files: &[(&str, &str)], steps: &[&str]) -> Project {
    let project = project(files);
    build(&project, steps, |step| _ = project.succeed(&format!("cc {step}")));
    project
}

/// What `program` prints if the host's compiler builds it.
fn native_output(files: &[(&str, &str)], steps: &[&str]) -> String {
    let project = project(files);
    build(&project, steps, |step| _ = on_host(&project, &format!("cc -Wl,--no-as-needed {step}")));
    on_host(&project, &project.path("program").to_string_lossy())
}

#[track_caller]
fn assert_as_native(files: &[(&str, &str)], steps: &[&str]) {
    assert_eq!(built(files, steps).succeed("run program").stdout, native_output(files, steps), "{steps:?}");
}

#[test]
fn a_program_and_its_libraries_share_functions_variables_and_threads() {
    let expected = native_output(&[], &LINKED);
    for target in ["isav9", "zcheri-0.9.3", "rvy"] {
        let steps = LINKED.map(|step| format!("--target {target} {step}"));
        let project = built(&[], &steps.each_ref().map(String::as_str));
        assert_eq!(project.succeed("run --check program").stdout, expected, "{target}");
    }
}

#[test]
fn libraries_are_opened_and_closed_as_on_the_host() {
    let steps = [
        LINKED[0],
        "-shared -fPIC plugin.c lib/libbase.so.1 -Wl,-rpath,${ORIGIN} -o lib/libplugin.so",
        "-shared -fPIC lazy.c -Wl,-z,lazy -o lib/liblazy.so",
        "opening.c -rdynamic -Wl,-rpath,$ORIGIN/lib -ldl -pthread -o program",
    ];
    let (project, expected) = (built(&[], &steps), native_output(&[], &steps));
    for options in ["--strategy reloaded --revoke-on-free", "--strategy picasso --engine sim", "--strategy none"] {
        assert_eq!(project.succeed(&format!("run --check {options} program")).stdout, expected, "{options}");
    }
}

#[test]
fn flags_choose_what_a_library_exports_and_what_can_replace_it() {
    let files = [
        (
            "library.c",
            r#"int one(void), archived(void), variable = 1;
            int one(void) { return 1; }
            int two_a(void) { return archived(); }
            int two_b(void) { return 2; }
            __attribute__((visibility("hidden"))) int three(void) { return 3; }
            __attribute__((visibility("default"))) int sum(void) { return one() + variable; }"#,
        ),
        ("member.c", "int archived(void) { return 4; }"),
        (
            "main.c",
            r#"#include <dlfcn.h>
            #include <stdio.h>
            int one(void) { return 10; }
            int variable = 100;
            int main(void) {
                void *library = dlopen("./library.so", RTLD_NOW);
                const char *names[] = {"one", "two_a", "two_b", "three", "variable", "archived"};
                for (int i = 0; i < 6; i++) printf("%d", !!dlsym(library, names[i]));
                printf(" %d\n", ((int (*)(void))dlsym(library, "sum"))());
            }"#,
        ),
        (
            "named.map",
            "# A comment\nV1 { global: sum; two_*; /* more */ local: *; };\nV2 { global: one; local: two_b; } V1;",
        ),
        ("bare.map", r#"{ global: extern "C" { "sum"; t?o_[ab] }; local: *; };"#),
        ("list", "{ one; };"),
    ];
    let common = ["-c -fPIC member.c", "ar rc libmember.a member.o", "main.c -Wl,-E -o program"];
    let native = project(&files);
    build(&native, &common, |step| _ = on_host(&native, &format!("cc {step}")));
    let project = built(&files, &common);
    for flags in [
        "-Wl,--no-undefined",
        "-fvisibility=hidden",
        "-Wl,--version-script=named.map",
        "-Xlinker -version-script -Xlinker bare.map",
        "-Wl,-Bsymbolic",
        "-Wl,-Bsymbolic-functions",
        "-Wl,--dynamic-list,list",
        "-Wl,--exclude-libs,ALL",
    ] {
        let line = format!("cc -shared -fPIC library.c libmember.a {flags} -o library.so");
        on_host(&native, &line);
        project.succeed(&line);
        let expected = on_host(&native, &native.path("program").to_string_lossy());
        assert_eq!(project.succeed("run program").stdout, expected, "{flags}");
    }
}

#[test]
fn flags_choose_among_archives_and_libraries() {
    let announce = |name| {
        format!("int puts(const char *); __attribute__((constructor)) static void f(void) {{ puts(\"{name}\"); }}")
    };
    let files = [
        ("shared.c", "int which(void) { return 1; }"),
        ("archived.c", "int which(void) { return 2; }"),
        ("member.c", &announce("member")),
        ("extra.c", &announce("extra")),
        ("wrap.c", "int __real_which(void); int __wrap_which(void) { return 10 * __real_which(); }"),
        ("main.c", "#include <stdio.h>\nint which(void); int main(void) { printf(\"%d\\n\", which()); }"),
    ];
    let common = [
        "-shared -fPIC shared.c -o libwhich.so",
        "-shared -fPIC extra.c -o libextra.so",
        "-c archived.c member.c",
        "ar rc libwhich.a archived.o member.o",
    ];
    for flags in [
        "-lwhich -lextra",
        "libwhich.a -lwhich",
        "-Wl,-Bstatic -lwhich -Wl,-Bdynamic -lextra",
        "-Wl,--as-needed -Wl,--start-group -lwhich -lextra -Wl,--end-group",
        "-Wl,--push-state,--whole-archive libwhich.a -Wl,--pop-state libwhich.a",
        "wrap.c -lwhich -Wl,--wrap=which",
        "wrap.c libwhich.a -Wl,-wrap,which,-O1,-z,relro,-z,now",
    ] {
        let link = format!("main.c -L. {flags} -Wl,-rpath=$ORIGIN -o program");
        assert_as_native(&files, &[&common[..], &[&link]].concat());
    }
}

#[test]
fn what_cannot_be_linked_is_refused_with_its_cause() {
    let files = [("main.c", "int lazy(void); int main(void) { return lazy(); }"), ("cut.map", "V1 { global: lazy")];
    let project = built(&files, &["-shared lazy.c -o liblazy.so", "--target rvy -shared lazy.c -o librvy.so"]);
    on_host(&project, "cc -shared -fPIC lazy.c -o libhost.so");
    for (line, cause) in [
        ("-shared lazy.c -Wl,--no-undefined", "lazy.c:3: error: undefined reference to 'work'"),
        ("-shared lazy.c -z defs", "undefined reference to 'work'"),
        ("main.c -L. -llazy", "liblazy.so: error: undefined reference to 'work'"),
        ("main.c -static liblazy.so", "liblazy.so is a shared library"),
        ("main.c -static -L. -llazy", "has liblazy.a"),
        ("main.c -L. -lhost", "libhost.so: built for"),
        ("main.c -L. -lrvy", "librvy.so was built for rvy"),
        ("-shared lazy.c -Wl,--version-script,cut.map", "cut.map: expected ';', but found the end"),
        ("-shared lazy.c -Wl,--version-script,absent.map", "absent.map: No such file"),
        ("-shared lazy.c -Wl,-soname", "-soname needs a value"),
        ("-shared lazy.c -Wl,-z,initfirst", "-z initfirst is not supported"),
        ("-shared lazy.c -Wl,-Map=map", "writes no file"),
        ("-shared lazy.c -Wl,-exported_symbols_list,list", "unknown linker option -exported_symbols_list"),
        ("-shared lazy.c -Wl,--pop-state", "no --push-state"),
    ] {
        let outcome = project.run(&format!("cc {line}"));
        assert!(outcome.status != 0 && outcome.stderr.contains(cause), "{line}: {}", outcome.stderr);
    }
    project.succeed("cc main.c liblazy.so -Wl,--allow-shlib-undefined,-rpath,.");
    assert!(project.run("run a.out").stderr.contains("use of work, which"));
}

#[test]
fn a_library_is_found_only_where_the_guest_may_read() {
    let project = built(&[], &[LINKED[0], LINKED[1], "linked.c -Llib -lmiddle lib/libbase.so.1 -o program"]);
    let outcome = project.run("run program");
    assert!(outcome.status == 125 && outcome.stderr.contains("needs libmiddle.so"), "{}", outcome.stderr);
    project.succeed("run --env LD_LIBRARY_PATH=absent:lib program");

    let elsewhere = Project::new("");
    let folder = project.path("lib").display().to_string();
    let line = format!("--env LD_LIBRARY_PATH={folder} {}", project.path("program").display());
    let outcome = elsewhere.run(&format!("run {line}"));
    assert!(outcome.status == 125 && outcome.stderr.contains("add --dir"), "{}", outcome.stderr);
    elsewhere.succeed(&format!("run --dir {folder} {line}"));
}

#[test]
fn faults_name_the_lines_of_libraries_even_after_they_have_gone() {
    let library = r#"#include <stdlib.h>
        const char *const table[] = {"constant"};
        _Thread_local char local[8];
        char *make(void) { return malloc(8); }
        int peek(char *block, int index) { return block[index]; }"#;
    let main = r#"#include <dlfcn.h>
        #include <malloc_np.h>
        #include <stdlib.h>
        int main(int count, char **arguments) {
            void *library = dlopen("./library.so", RTLD_NOW);
            char *(*make)(void) = dlsym(library, "make"), *block = make();
            int (*peek)(char *, int) = dlsym(library, "peek");
            if (*arguments[1] == 'b') return peek(block, 8);
            if (*arguments[1] == 't') return peek(dlsym(library, "local"), 8);
            if (*arguments[1] == 'c') *(char **)dlsym(library, "table") = 0;
            dlclose(library);
            free(block);
            malloc_revoke();
            return *arguments[1] == 'f' ? *block : *make();
        }"#;
    let project = built(&[("library.c", library), ("main.c", main)], &["-shared library.c -o library.so", "main.c"]);
    for (case, phrases) in [
        ("bounds", &["out-of-bounds", "peek at library.c:5", "main at main.c:8", "make at library.c:4"][..]),
        ("thread", &["at offset 8 of 8 bytes"]),
        ("constant", &["store", "main at main.c:10"]),
        ("freed", &["use after free", "make at library.c:4"]),
        ("unloaded", &["use after munmap", "main at main.c:14"]),
    ] {
        let report = project.run(&format!("run a.out {case}")).stderr;
        assert!(phrases.iter().all(|phrase| report.contains(phrase)), "{case}: {report}");
    }
}

#[test]
fn dlopen_says_why_it_fails() {
    let main = r#"#include <dlfcn.h>
        #include <stdio.h>
        int main(int count, char **arguments) { return !dlopen(arguments[1], RTLD_NOW) && puts(dlerror()) < 0; }"#;
    let files = [("main.c", main), ("large.c", "_Thread_local char large[2 << 20];")];
    let steps =
        ["main.c", "main.c -static -o static", "-shared large.c -o large.so", "--target rvy -shared lazy.c -o rvy.so"];
    let project = built(&files, &steps);
    project.write("cut.so", &fs::read(project.path("large.so")).unwrap()[..600]);
    for (line, cause) in [
        ("static ./large.so", "a static executable cannot load libraries"),
        ("a.out ./large.so", "./large.so: there is no room for thread-local variables of 2097152 bytes"),
        ("a.out ./rvy.so", "built for rvy, and the program for isav9"),
        ("a.out ./static", "an executable, not a pure-capability shared library"),
        ("a.out ./cut.so", "truncated"),
        ("a.out /dev/zero", "not a regular file"),
        ("a.out large.so", "neither a run path nor LD_LIBRARY_PATH"),
    ] {
        let message = project.succeed(&format!("run {line}")).stdout;
        assert!(message.contains(cause), "{line}: {message}");
    }
}

#[test]
fn the_hosts_tools_read_objects_and_libraries() {
    let project = built(&[], &["-c middle.c", LINKED[0], LINKED[1]]);
    let names = on_host(&project, "nm -P middle.o");
    assert!(names.contains("middle T") && names.contains("count U") && names.contains("nowhere w"), "{names}");
    let needs = on_host(&project, "readelf -d lib/libmiddle.so");
    assert!(needs.contains("[libbase.so.1]") && needs.contains("[$ORIGIN]"), "{needs}");
    let exports = on_host(&project, "nm -DP --defined-only lib/libbase.so.1");
    assert!(exports.contains("counter D") && !exports.contains("\nsecret"), "{exports}");
}
