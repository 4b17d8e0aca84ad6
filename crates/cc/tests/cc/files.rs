//! What the compiler keeps on disk, and what it does when that has been damaged.

use std::fs;

use capsweep_cc::{CompileOptions, Compiler, LinkOptions, Object};

const PROGRAM: &str =
    "#include <stdio.h>\nint count, *counter = &count; int main(void) { return printf(\"%d\", ++*counter); }";

#[test]
fn a_damaged_object_is_refused_or_links_without_a_panic() {
    let compiler = Compiler::new().unwrap();
    let source = "_Thread_local int t; int n __attribute__((section(\"s\"))) = 1, *p = &n; int f(void) { return *p + t; } void _start(void) { n = f(); }";
    let bytes = compiler.compile_source("t.c", source, &CompileOptions::default()).unwrap().to_bytes();
    let mut options = LinkOptions::default();
    options.library = false;
    compiler.link(&[Object::from_bytes(&bytes).unwrap()], &options).unwrap();
    assert!((0..bytes.len()).all(|length| Object::from_bytes(&bytes[..length]).is_err()));
    for (index, value) in (0..bytes.len()).flat_map(|index| [0, 1, 2, 3, 5, 0x7f, 0xff].map(|value| (index, value))) {
        let mut damaged = bytes.clone();
        damaged[index] = value;
        let _ = Object::from_bytes(&damaged).and_then(|object| compiler.link(&[object], &options));
    }
}

#[test]
fn the_cache_is_shared_and_mends_itself() {
    let cache = tempfile::tempdir().unwrap();
    let build = || Compiler::with_cache_dir(&cache).unwrap().build_source("t.c", PROGRAM).unwrap();
    let expected = Compiler::new().unwrap().build_source("t.c", PROGRAM).unwrap();
    std::thread::scope(|scope| (0..3).for_each(|_| _ = scope.spawn(|| assert!(build() == expected))));

    let folder = fs::read_dir(&cache).unwrap().next().unwrap().unwrap().path();
    let mut library = fs::read(folder.join("libc.bin")).unwrap();
    let intact = library.clone();
    library[intact.len() / 2] ^= 1;
    fs::write(folder.join("libc.bin"), library).unwrap();
    fs::write(folder.join("libc/include/stdio.h"), "").unwrap();
    assert!(build() == expected && fs::read(folder.join("libc.bin")).unwrap() == intact);
}

#[test]
fn a_cache_that_cannot_be_written_is_done_without() {
    let not_a_folder = tempfile::NamedTempFile::new().unwrap();
    Compiler::with_cache_dir(not_a_folder.path())
        .unwrap()
        .compile_source("t.c", PROGRAM, &CompileOptions::default())
        .unwrap();
}

#[test]
fn names_that_elf_cannot_hold_do_no_harm() {
    let source = "#line 1 \"\"\nint f(void) asm(\"\\0f\"); int f(void) { return 0; } int main(void) { return f(); }";
    Compiler::new().unwrap().build_source("t.c", source).unwrap();
}

#[test]
fn a_section_cannot_hold_both_code_and_data() {
    let source = "__attribute__((section(\"s\"))) int a = 1, main(void); int main(void) { return a; }";
    let message = Compiler::new().unwrap().build_source("t.c", source).unwrap_err().to_string();
    assert!(message.contains("t.c makes the section 's' hold both functions and variables"), "{message}");
}
