//! The command line, as Makefiles use it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::process::Command;

use capsweep_cc::{Error, driver};
use tempfile::TempDir;

struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder(TempDir::with_prefix("odd name é").unwrap());
        files.iter().for_each(|(name, text)| fs::write(folder.0.path().join(name), text).unwrap());
        folder
    }

    /// Runs a command line in which `@` stands for the folder.
    fn cc(&self, line: &str) -> Result<(), Error> {
        let arguments: Vec<OsString> =
            line.split(' ').map(|word| word.replace('@', self.0.path().to_str().unwrap()).into()).collect();
        driver::run(&arguments)
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }
}

#[test]
fn objects_and_archives_link_as_their_sources_do() {
    let folder = Folder::with(&[
        ("main.c", "#include <config.h>\nint helper(void); int main(void) { return helper() + VALUE + FLAG; }"),
        ("config.h", "#define VALUE 1\n#ifdef GONE\n#error\n#endif"),
        ("helper_with_a_long_name.c", "int helper(void) { return 2; }"),
        ("unneeded.c", "int main(void) { return 3; }"),
    ]);
    let flags = "-O2 -g -Wall -Wextra -std=c99 -fPIC -pipe -I@ -D FLAG=4 -DGONE -UGONE";
    folder.cc(&format!("{flags} @/main.c @/helper_with_a_long_name.c -o @/direct")).unwrap();
    for name in ["main", "helper_with_a_long_name", "unneeded"] {
        folder.cc(&format!("{flags} -MMD -MP -c @/{name}.c -o @/{name}.o")).unwrap();
    }
    let mut archiver = Command::new("ar");
    assert!(
        archiver
            .args(["rcs", "libhelp.a", "unneeded.o", "helper_with_a_long_name.o"])
            .current_dir(&folder.0)
            .status()
            .unwrap()
            .success()
    );
    folder.cc("@/main.o -L@ -lhelp -lm -pthread -Wl,--gc-sections -o@/linked").unwrap();
    assert!(folder.read("linked") == folder.read("direct"));
    let dependencies = String::from_utf8(folder.read("main.d")).unwrap();
    assert!(dependencies.contains("main.o:") && dependencies.contains("config.h"), "{dependencies}");
    assert!(!dependencies.contains("libc/"), "the cache may be deleted, and the rule must outlive it: {dependencies}");
}

#[test]
fn a_section_keeps_the_order_of_the_command_line() {
    let member = |text| format!("static const char text[4] __attribute__((section(\"words\"))) = \"{text}\";");
    let main = member("two ") + "int main(void) {}";
    let folder = Folder::with(&[("a.c", &member("one ")), ("b.c", &main), ("c.c", &member("six."))]);
    folder.cc("-c @/a.c -o @/a.o").unwrap();
    folder.cc("-c @/c.c -o @/c.o").unwrap();
    folder.cc("@/a.o -lm @/b.c @/c.o -o @/linked").unwrap();
    assert!(folder.read("linked").windows(12).any(|bytes| bytes == b"one two six."));
}

#[test]
fn preprocessed_output_compiles() {
    let folder = Folder::with(&[("a.c", "#include <stdio.h>\nint main(void) { return EOF; }")]);
    folder.cc("-E @/a.c -o @/a.i").unwrap();
    assert!(!String::from_utf8(folder.read("a.i")).unwrap().contains("EOF"));
    folder.cc("@/a.i -o @/a").unwrap();
}

#[test]
fn files_from_other_editors_and_odd_names_keep_their_lines() {
    let name = "quote\"back\\slash.c";
    let folder =
        Folder::with(&[(name, "\u{feff}int é = 1;\r\n#define TWO \\\r\n 2\r\nint x = TWO;\r\nint y = nope;\r\n")]);
    let Err(Error::Source { file, line, .. }) = folder.cc(&format!("-fsyntax-only @/{name}")) else { panic!() };
    assert_eq!((folder.0.path().join(name).to_str().unwrap(), 5), (&*file, line));
    fs::write(folder.0.path().join("latin1.c"), b"/* \xe9 */ _Static_assert(sizeof \"\xe9\" == 2, \"\");").unwrap();
    folder.cc("-fsyntax-only @/latin1.c").unwrap();
}

#[test]
fn bad_command_lines_name_their_cause() {
    let folder =
        Folder::with(&[("a.c", "int *p = 1; int main(void) {}"), ("host.o", "\x7fELF"), ("cut.a", "!<arch>\nshort")]);
    let cases = [
        ("-O2", "no input files"),
        ("@/a.c -o", "-o needs a value"),
        ("@/a.c --frobnicate", "unknown option --frobnicate"),
        ("@/a.c -fsigned-char", "-fsigned-char is not supported"),
        ("@/a.c -fsanitize=address,thread", "-fsanitize=thread is not supported"),
        ("@/a.c -fpack-struct=2", "-fpack-struct=2 is not supported"),
        ("@/a.c -ftrapv", "-ftrapv is not supported"),
        ("@/a.c -Wl,-Ttext=0x1000", "-Wl,-Ttext=0x1000 is not supported"),
        ("@/a.c -Wp,-frobnicate,--frobnicate", "unknown option --frobnicate"),
        ("@/a.cpp", "is C++"),
        ("@/a.c -std=c++17", "only C"),
        ("@/a.c -std=c98", "no such version of C"),
        ("@/a.c -mabi=lp64d", "the only ABI"),
        ("@/a.c -Xclang -cheri-bounds=aggressive", "subobject-safe"),
        ("@/a.c -Werror -mavx2", "not for CHERI-RISC-V"),
        ("@/absent.c", "No such file"),
        ("-x c @", "is a directory"),
        ("@/a.c -o @/a.c", "would overwrite"),
        ("-c @/a.c @/a.c -o @/a.o", "exactly one source"),
        ("-w @/a.c -o @/no/such/folder", "No such file"),
        ("-w @/a.c -lz -o @/a", "libz.a"),
        ("-w @/a.c -Wl,--image-base=0x123 -o @/a", "0x123"),
        ("-Werror @/a.c -o @/a", "-Werror"),
        ("@/host.o -o @/a", "another compiler"),
        ("@/cut.a -o @/a", "the archive is damaged"),
    ];
    for (line, cause) in cases {
        let message = folder.cc(line).expect_err(line).to_string();
        assert!(message.contains(cause), "{line}: {message}");
    }
}

#[test]
fn no_output_replaces_an_input_or_another_output_under_any_name() {
    let awkward = "odd \\ $#.h";
    let folder = Folder::with(&[
        ("a.c", &format!("#include \"a.h\"\n#include \"{awkward}\"\nint main(void) {{}}")),
        ("a.h", "#include <system.h>"),
        ("system.h", "int x;"),
        (awkward, "int y;"),
        ("forced.h", "int z;"),
        ("b.d", "int b;"),
        ("libempty.a", "!<arch>\n"),
    ]);
    let path = |name| folder.0.path().join(name);
    fs::hard_link(path("a.c"), path("hard")).unwrap();
    std::os::unix::fs::symlink(awkward, path("soft")).unwrap();
    folder.cc("-isystem @ -c @/a.c -o @/a.o").unwrap();
    let contents = || -> BTreeMap<_, _> {
        let paths = fs::read_dir(&folder.0).unwrap().map(|entry| entry.unwrap().path());
        paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect()
    };
    let before = contents();
    for line in [
        "@/a.o -o @/a.o",
        "@/a.c -o @/hard",
        "@/a.c -o @/soft",
        "@/a.c -L@ -lempty -o @/libempty.a",
        "-c @/a.c -o @/a.h",
        "-c @/a.c -MMD -o @/system.h",
        "-c @/a.c -include @/forced.h -o @/forced.h",
        "-E -P @/a.c -o @/a.h",
        "-E -dM @/a.c -o @/a.h",
        "-MM @/a.c -o @/system.h",
        "-c @/a.c -o @/new.o -MD -MF @/a.c",
        "-c @/a.c -o @/new.o -Wp,-MMD,@/a.h",
        "-c @/a.c -o @/new.o -MD -MF @/./new.o",
        "-c -x c @/b.d -o @/b.o -MD",
    ] {
        let message = folder.cc(&format!("-isystem @ {line}")).expect_err(line).to_string();
        assert!(message.contains("would overwrite"), "{line}: {message}");
        assert!(contents() == before, "{line}");
    }
}

#[test]
fn outputs_are_replaced_whole_and_only_by_a_command_that_succeeds() {
    let folder = Folder::with(&[("a.c", "int main(void) { return VALUE; }"), ("a", "old"), ("a.d", "old")]);
    fs::hard_link(folder.0.path().join("a"), folder.0.path().join("in use")).unwrap();
    folder.cc("@/a.c -MD -o @/a").unwrap_err();
    assert_eq!([folder.read("a"), folder.read("a.d")], [b"old"; 2]);
    folder.cc("@/a.c -MD -MT goal -DVALUE=0 -o @/a").unwrap();
    assert!(folder.read("a").starts_with(b"\x7fELF") && folder.read("a.d").starts_with(b"goal:"));
    assert_eq!(folder.read("in use"), b"old");
}
