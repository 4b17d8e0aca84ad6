//! The flags that choose a dialect, and programs that depend on them.

use crate::project::Project;

/// The status of `source` when it is built with `flags`.
fn status_of(source: &str, flags: &str) -> i32 {
    let project = Project::new(source);
    project.succeed(&format!("cc {flags} main.c"));
    project.run("run a.out").status
}

#[test]
fn std_chooses_the_version_of_c() {
    let version = "int main(void) { return __STDC_VERSION__ / 100 % 100; }";
    for (name, year) in [("c99", 99), ("gnu11", 11), ("iso9899:2017", 17), ("c2x", 17)] {
        assert_eq!(status_of(version, &format!("-std={name}")), year, "{name}");
    }
    let strict =
        "#include <stdio.h>\n#include <stdlib.h>\nint typeof = __STRICT_ANSI__; int main(void) { return typeof; }";
    assert_eq!(status_of(strict, "-std=c99"), 1);
    assert_eq!(status_of(strict, "-ansi"), 1);
    assert_eq!(status_of("main() { return twice(4); } twice(n) { return 2 * n; }", "-std=gnu89"), 8);
}

#[test]
fn the_sdk_s_flags_are_taken() {
    let sdk =
        "-target riscv64-unknown-freebsd --sysroot /nowhere -mabi=l64pc128d -mno-relax -fuse-ld=lld -Werror -Wcheri";
    let source = "int main(void) {\n#ifdef __riscv_xcheri\nreturn 9;\n#endif\n}";
    assert_eq!(status_of(source, &format!("{sdk} -march=rv64gcxcheri")), 9);
    assert_eq!(status_of(source, &format!("{sdk} -march=rv64imafdc_zcheripurecap")), 0);
}

#[test]
fn members_get_bounds_of_their_own_on_request() {
    let source = "struct { char name[24]; int id; } record;
                  int main(void) { return __builtin_cheri_length_get(record.name); }";
    assert_eq!(status_of(source, "-O2"), 28);
    assert_eq!(status_of(source, "-O2 -Xclang -cheri-bounds=subobject-safe"), 24);
}

#[test]
fn taking_more_variadic_arguments_than_were_passed_faults() {
    let source = "#include <stdarg.h>
        int last(int count, ...) {
            va_list list;
            va_start(list, count);
            while (--count) va_arg(list, int);
            return va_arg(list, int);
        }
        int main(void) { return last(COUNT, 5, 6); }";
    assert_eq!(status_of(source, "-DCOUNT=2"), 6);
    assert_eq!(status_of(source, "-DCOUNT=3"), 162);
}

#[test]
fn arrays_of_one_size_lie_as_clang_lays_them() {
    let source = "int main(void) { char upper[16], lower[16]; char *volatile both[] = {upper, lower};
                                   return (long)both[0] - (long)both[1]; }";
    assert_eq!(status_of(source, "-O2"), 16);
}

#[test]
fn assembly_for_other_machines_and_response_files_are_taken() {
    let project = Project::new("int main(void) { return VALUE; }");
    project.write("x86.S", "#ifdef __x86_64__\nret\n#endif\n.section .note.GNU-stack,\"\",%progbits\n");
    project.write("flags", "\u{feff}main.c\r\n'-DVALUE=1 + 2'\r\n");
    project.succeed("cc @flags x86.S");
    assert_eq!(project.run("run a.out").status, 3);
    assert!(project.run("cc -c -D__x86_64__ x86.S").stderr.contains("there is no assembler for `ret`"));
    project.write("joined.S", ".data; .long 1\n");
    assert!(project.run("cc -c joined.S").stderr.contains("there is no assembler for `.long 1`"));
}

#[test]
fn a_pointer_with_a_retired_colour_has_no_tag_to_show() {
    let project = Project::new(
        "#include <stdlib.h>
         int main(void) {
             char *old = malloc(42);
             free(old);
             return 2 * __builtin_cheri_tag_get(malloc(42)) + __builtin_cheri_tag_get(old);
         }",
    );
    assert_eq!(project.run("run --strategy picasso main.c").status, 2);
    assert_eq!(project.run("run --strategy reloaded main.c").status, 3);
}

#[test]
fn a_fault_on_a_pointer_in_shared_memory_says_why() {
    for action in ["return **page", "*page = &value"] {
        let project = Project::new(&format!(
            "#include <sys/mman.h>
             #include <unistd.h>
             int value;
             int main(void) {{
                 int *volatile *page = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
                 *page = &value;
                 if (fork() == 0) return 0;
                 {action};
             }}"
        ));
        let outcome = project.run("run main.c");
        assert!(
            outcome.stderr.contains("another process shares") && outcome.stderr.contains("main.c:8"),
            "{}",
            outcome.stderr
        );
    }
}
