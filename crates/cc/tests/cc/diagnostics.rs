//! Bad or unsupported C gets `file:line: error`, with the cause.

use capsweep_cc::{CompileOptions, Compiler};

fn error_of(source: &str) -> String {
    Compiler::new()
        .unwrap()
        .build_source("t.c", source)
        .err()
        .unwrap_or_else(|| panic!("accepted: {source}"))
        .to_string()
}

#[test]
fn each_mistake_is_named_with_its_line() {
    let cases = [
        ("int main(void) { return puts(\"x\"); }", "the function 'puts' is not declared"),
        ("int f(void) { return x; }", "'x' is not declared"),
        ("int f(void) { return 1\n}", "expected ';' before '}'"),
        ("int f(void) {", "expected '}' at the end of the file"),
        ("size_t n;", "unknown type name 'size_t'"),
        ("int f(int); int f(long);", "conflicting types for 'f': 'int (long)', but earlier 'int (int)'"),
        ("int printf(); int printf(const char *, ...);", "conflicting types for 'printf'"),
        ("int x = 1; int x = 2;", "redefinition of 'x'"),
        ("void f(int a) { f(); }", "too few arguments to 'f'"),
        ("struct s { int a; } v; int f(void) { return v.b; }", "'struct s' has no member named 'b'"),
        ("struct s v;", "incomplete type 'struct s'"),
        ("struct s { struct s inner; };", "incomplete type 'struct s'"),
        ("void f(const int a) { a++; }", "cannot be modified"),
        ("void f(int a) { a + 1 = 2; }", "cannot be assigned to"),
        ("void f(float a, int *p) { p + a; }", "cannot be applied to 'int *' and 'float'"),
        ("void f(void) { goto nowhere; }", "the label 'nowhere' is not defined"),
        ("void f(void) { break; }", "no enclosing loop"),
        ("void f(int a) { switch (a) { case 1 ... 5: case 3:; } }", "duplicate case value 3"),
        ("int f(void); int x = f();", "not a constant"),
        ("int x = 1 / 0;", "not a constant"),
        ("int x; void *p = (void *)(long)&x;", "not a constant"),
        ("int a[2] = {[2] = 1};", "outside 'int [2]'"),
        ("int a[-1];", "negative"),
        ("void f(void) { int a __attribute__((section(\"s\"))); }", "'a' cannot have a section"),
        (
            "extern int a __attribute__((section(\"s\"))), a __attribute__((section(\"t\")));",
            "conflicts with the earlier 's'",
        ),
        ("_Thread_local int a __attribute__((section(\"s\")));", "'s' cannot hold a thread-local variable"),
        ("const char code[] __attribute__((section(\".text\"))) = {1};", "'.text' cannot hold a variable"),
        ("__attribute__((section(\".data\"))) void f(void) {}", "'.data' cannot hold a function"),
        ("long a __attribute__((section(\".init_array\"))) = 1;", "only pointers to functions"),
        ("void *a __attribute__((section(\".ctors\")));", "use .init_array"),
        ("int a __attribute__((section(\".note.tag\")));", "program header"),
        ("int a __attribute__((section(\"s,\\\"a\\\"#\")));", "must consist of letters"),
        ("char a[1l << 40][1l << 40];", "too large"),
        ("long x = 99999999999999999999;", "too large"),
        ("struct { int a : 33; } s;", "cannot be 33 bits wide"),
        ("_Static_assert(sizeof(void *) == 8, \"LP64\");", "static assertion failed: LP64"),
        ("int x; struct __attribute__((packed)) { char c; int *p; } s = {1, &x};", "multiple of 16"),
        ("int x = 1 @ 2;", "stray '@'"),
        ("char *s = \"open;", "missing terminating"),
        ("_Thread_local int a; int a;", "thread-local in one declaration"),
        ("int restrict a;", "only a pointer can be 'restrict'"),
        ("int *f(void) { register int a; return &a; }", "has no address"),
        ("void f(void) { asm(\"mv a0, a1\"); }", "assembly language is not supported"),
        ("void f(void) { void g(void) {} }", "nested functions are not supported"),
        ("typedef int v4 __attribute__((vector_size(16)));", "'vector_size' is not supported"),
        ("struct __attribute__((ms_struct)) s { int a : 1; };", "'ms_struct' is not supported"),
        ("#pragma redefine_extname a b", "'#pragma redefine_extname a b' is not supported"),
        ("#pragma scalar_storage_order big-endian", "is not supported"),
        ("#pragma STDC FENV_ROUND FE_UPWARD", "is not supported"),
        ("#include <no/such.h>", "no/such.h"),
        ("#error stop here", "stop here"),
        ("void missing(void); int main(void) { missing(); }", "undefined reference to 'missing'"),
    ];
    for (source, cause) in cases {
        let message = error_of(&format!("\n\n{source}"));
        assert!(
            message.starts_with("t.c:3:") && message.contains("error: ") && message.contains(cause),
            "{source}\n{message}"
        );
    }
}

#[test]
fn a_program_needs_one_main() {
    assert_eq!(error_of("int x;"), "error: the program does not define 'main'");
    let compiler = Compiler::new().unwrap();
    let objects = ["a.c", "b.c"]
        .map(|name| compiler.compile_source(name, "int main(void) {}", &CompileOptions::default()).unwrap());
    assert_eq!(
        compiler.link(&objects, &Default::default()).unwrap_err().to_string(),
        "cannot link: 'main' is defined in both a.c and b.c"
    );
}

#[test]
fn losing_a_capability_is_warned_of() {
    let source = "#include <stdint.h>\nvoid *bad(long n) { return (void *)n; }\nvoid *good(uintptr_t n) { return n ? (void *)n : (void *)-1; }";
    let object = Compiler::new().unwrap().compile_source("t.c", source, &CompileOptions::default()).unwrap();
    assert_eq!(object.warnings().len(), 1);
    assert!(
        object.warnings()[0].starts_with("t.c:2:36: warning: a pointer made from 'long' is not a valid capability")
    );
}

#[test]
fn each_warning_has_a_name_that_flags_and_pragmas_can_use() {
    let cases = [
        ("__uintcap_t f(__uintcap_t a, __uintcap_t b) { return a + b; }", "cheri-provenance"),
        ("struct __attribute__((packed)) s { char c; void *p; };", "cheri-capability-misuse"),
        ("int *f(long *p) { return p; }", "incompatible-pointer-types"),
        ("int *f(const int *p) { return p; }", "discarded-qualifiers"),
        ("int f(int *p) { return p; }", "int-conversion"),
        ("int f(void) { return; }", "return-type"),
        ("int a[2] = {1, 2, 3};", "excess-initializers"),
    ];
    let compile = |source: &str, flags: &[String]| {
        let mut options = CompileOptions::default();
        options.warning_flags = flags.into();
        Compiler::new().unwrap().compile_source("t.c", source, &options).map(|object| object.warnings().concat())
    };
    for (source, name) in cases {
        assert!(compile(source, &[]).unwrap().contains(&format!("[-W{name}]")), "{source}");
        assert_eq!(compile(source, &[format!("-Wno-{name}")]).unwrap(), "");
        assert!(compile(source, &[format!("-Werror={name}")]).is_err(), "{source}");
        let silenced = format!("#pragma GCC diagnostic ignored \"-W{name}\"\n{source}");
        assert_eq!(compile(&silenced, &["-Werror".into()]).unwrap(), "");
    }
}

#[test]
fn every_error_is_reported_and_none_that_follows_from_another() {
    let report = error_of("size_t count;\nint f(void) {\n\tcount++;\n\treturn absent;\n}\nint a[-1];");
    let places: Vec<_> = report.lines().filter_map(|line| Some(line.split_once(": error")?.0)).collect();
    assert_eq!(places.len(), 3, "{report}");
    assert_eq!(places[..2], ["t.c:1:1", "t.c:4:9"]);
}

#[test]
fn the_host_does_not_leak_in() {
    let source = "#if defined __linux__ || defined __x86_64__ || defined __aarch64__ || defined __APPLE__ || defined __LP64__ || '\\xff' < 0 \\
                  || __STDC_VERSION__ != 201112 || !__has_feature(capabilities) || __has_builtin(__builtin_shuffle) || __has_include(<linux/fs.h>)
                  #error leak
                  #endif";
    let object = Compiler::new().unwrap().compile_source("t.c", source, &CompileOptions::default()).unwrap();
    assert!(object.warnings().is_empty());
}

#[test]
fn endless_nesting_is_refused_rather_than_overflowing_the_stack() {
    let shapes = [
        ("(", "1", ")"),
        ("-", "1", ""),
        ("1+", "1", ""),
        ("1?1:", "1", ""),
        ("({", "1", ";})"),
        ("(int)", "1", ""),
        ("a=", "1", ""),
        ("a&&", "1", ""),
    ];
    for (open, middle, close) in shapes {
        let nested = |depth| {
            format!(
                "int a; int main(void) {{ return {}{middle}{}; }}",
                format!("{open} ").repeat(depth),
                close.repeat(depth)
            )
        };
        assert!(error_of(&nested(100_000)).contains("nested too deeply"), "{open}");
        Compiler::new().unwrap().build_source("t.c", &nested(1000)).unwrap();
    }
}

#[test]
fn an_unknown_attribute_gets_a_warning_and_a_hint_gets_none() {
    let source = "struct __attribute__((pakced)) s { int a; }; int f(void) __attribute__((__cold__, nonnull(1)));";
    let object = Compiler::new().unwrap().compile_source("t.c", source, &CompileOptions::default()).unwrap();
    assert_eq!(object.warnings().len(), 1);
    assert!(object.warnings()[0].starts_with("t.c:1:23: warning: the attribute 'pakced' is unknown, and is ignored"));
}
