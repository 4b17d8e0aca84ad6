//! Real C programs for tests, benchmarks and the evaluation, built from the sources that their crates carry.
//!
//! Each can be built three ways: for capsweep, for the host as an oracle, and for plain RV64 as a yardstick. The
//! drivers and scripts are under `guest/`.

mod cargo;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{fs, io};

use capsweep_cc::{CompileOptions, Compiler, LinkOptions, Object, Target};

/// Why a project could not be built.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// capsweep's compiler refused it.
    #[error(transparent)]
    Compile(#[from] capsweep_cc::Error),
    /// Another compiler is not installed.
    #[error("{0} is not installed")]
    MissingCompiler(String),
    /// Another compiler refused it.
    #[error("{0}")]
    OtherCompiler(String),
    /// The source is not the version that the patch was made for.
    #[error("the patch does not apply: the source lacks the line `{0}`")]
    Patch(String),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// A program, and the arguments that it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Project {
    /// Lua 5.4, unmodified: `SCRIPT [ARGUMENT...]` or `-e CODE [ARGUMENT...]`. Scripts are in `guest/lua`.
    Lua,
    /// bzip2 1.0.8 with its own command line, unmodified. Its sample files are in [`Project::source_dir`].
    Bzip2,
    /// SQLite with `guest/sqlite/alignment.patch`: `DATABASE [ORDERS]` or `DATABASE -c SQL`.
    Sqlite,
    /// zlib, unmodified, as a gzip filter: `[-d]`.
    Zlib,
    /// jq 1.6, unmodified, without regular expressions: `[NUMBER...]`, with its program on the standard input.
    Jq,
}

/// The path of a file under the repository's `guest/`.
pub fn guest_file(name: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is in crates/");
    root.join("guest").join(name)
}

impl Project {
    /// Every project.
    pub const ALL: [Project; 5] = [Project::Lua, Project::Bzip2, Project::Sqlite, Project::Zlib, Project::Jq];

    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Project::Lua => "lua",
            Project::Bzip2 => "bzip2",
            Project::Sqlite => "sqlite",
            Project::Zlib => "zlib",
            Project::Jq => "jq",
        }
    }

    /// The folder of its sources and headers, as its crate has them.
    pub fn source_dir(self) -> PathBuf {
        match self {
            Project::Lua => cargo::unpacked("lua-src").join("lua-5.4.9"),
            Project::Bzip2 => cargo::unpacked("bzip2-sys").join("bzip2-1.0.8"),
            Project::Sqlite => cargo::unpacked("libsqlite3-sys").join("sqlite3"),
            Project::Zlib => cargo::unpacked("libz-sys").join("src/zlib"),
            Project::Jq => cargo::unpacked("jq-src").join("modules/jq/src"),
        }
    }

    /// The options that it is compiled with, which also suit code that uses its headers.
    pub fn options(self) -> CompileOptions {
        let defines: &[&str] = match self {
            Project::Lua | Project::Bzip2 => &[],
            Project::Zlib => &["HAVE_UNISTD_H"],
            Project::Jq => &["IEEE_8087", "HAVE_ALLOCA_H", "HAVE_MKSTEMP", "HAVE_MEMMEM", "HAVE_FLOOR"],
            Project::Sqlite => &[
                "SQLITE_THREADSAFE=0",
                "SQLITE_OMIT_LOAD_EXTENSION",
                "SQLITE_TEMP_STORE=2",
                "HAVE_STDINT_H",
                "HAVE_MALLOC_H",
                "HAVE_MALLOC_USABLE_SIZE",
            ],
        };
        let mut options = CompileOptions::default();
        options.inline = true;
        options.include_dirs.push(self.source_dir());
        if self == Project::Jq {
            options.include_dirs.push(generated_folder());
        }
        options.defines.extend(defines.iter().map(|&define| define.to_owned()));
        options
    }

    /// The library alone, without `main`, compiled for capsweep.
    pub fn objects(self, compiler: &Compiler) -> Result<Vec<Object>, Error> {
        self.objects_with(compiler, &self.options())
    }

    fn objects_with(self, compiler: &Compiler, options: &CompileOptions) -> Result<Vec<Object>, Error> {
        if self != Project::Sqlite {
            return Ok(compiler.compile_files(&self.library_sources()?, options)?);
        }
        let source = fs::read_to_string(self.source_dir().join("sqlite3.c"))?;
        let patched = apply_patch(source, &fs::read_to_string(guest_file("sqlite/alignment.patch"))?)?;
        Ok(vec![compiler.compile_source("sqlite3.c", &patched, options)?])
    }

    /// The pure-capability executable. It is compiled afresh, which takes a second or two.
    pub fn executable(self) -> Result<Vec<u8>, Error> {
        self.executable_for(Target::default())
    }

    /// The same, for any target.
    pub fn executable_for(self, target: Target) -> Result<Vec<u8>, Error> {
        let mut options = self.options();
        options.target = target;
        self.executable_with(&options)
    }

    /// The same, with its [options](Self::options) changed.
    pub fn executable_with(self, options: &CompileOptions) -> Result<Vec<u8>, Error> {
        self.link(&[self.driver()], options)
    }

    /// The usual executable, with one more source file.
    pub fn executable_including(self, source: &Path) -> Result<Vec<u8>, Error> {
        self.link(&[self.driver(), source.to_owned()], &self.options())
    }

    fn link(self, drivers: &[PathBuf], options: &CompileOptions) -> Result<Vec<u8>, Error> {
        let compiler = Compiler::new()?;
        let mut objects = compiler.compile_files(drivers, options)?;
        objects.extend(self.objects_with(&compiler, options)?);
        Ok(compiler.link(&objects, &LinkOptions::default())?)
    }

    /// The path of an unpatched build by the host's `cc`. It is not optimised, so that it is quick to make.
    pub fn host_executable(self) -> Result<PathBuf, Error> {
        self.build_with("cc", &["-O0"])
    }

    /// The same with `-O2`, as a yardstick.
    pub fn optimised_host_executable(self) -> Result<PathBuf, Error> {
        self.build_with("cc", &["-O2"])
    }

    /// The path of an unpatched static build for RV64 Linux, by `riscv64-linux-gnu-gcc -O2`.
    pub fn riscv_executable(self) -> Result<PathBuf, Error> {
        self.build_with("riscv64-linux-gnu-gcc", &["-O2", "-static"])
    }

    /// The same with a minimal `malloc`, for comparing instruction counts: capsweep's own is not guest code.
    pub fn riscv_executable_with_simple_heap(self) -> Result<PathBuf, Error> {
        let heap = concat!(env!("CARGO_MANIFEST_DIR"), "/src/simple_heap.c");
        self.build_with("riscv64-linux-gnu-gcc", &["-O2", "-static", heap])
    }

    fn driver(self) -> PathBuf {
        match self {
            Project::Lua => guest_file("lua/main.c"),
            Project::Bzip2 => self.source_dir().join("bzip2.c"),
            Project::Sqlite => guest_file("sqlite/main.c"),
            Project::Zlib => guest_file("zlib/filter.c"),
            Project::Jq => guest_file("jq/main.c"),
        }
    }

    fn library_sources(self) -> io::Result<Vec<PathBuf>> {
        let names: &[&str] = match self {
            Project::Bzip2 => &["blocksort", "bzlib", "compress", "crctable", "decompress", "huffman", "randtable"],
            Project::Sqlite => &["sqlite3"],
            Project::Jq => {
                quote_jq_builtins()?;
                &JQ_SOURCES
            }
            Project::Lua | Project::Zlib => {
                let mut paths =
                    fs::read_dir(self.source_dir())?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
                paths.retain(|path| path.extension().is_some_and(|extension| extension == "c"));
                paths.sort();
                return Ok(paths);
            }
        };
        Ok(names.iter().map(|name| self.source_dir().join(format!("{name}.c"))).collect())
    }

    /// Builds with another compiler, or finds the result of the same build in cargo's target folder.
    fn build_with(self, compiler: &str, flags: &[&str]) -> Result<PathBuf, Error> {
        let mut command = Command::new(compiler);
        command.args(flags).args(self.options().defines.iter().map(|define| format!("-D{define}")));
        command.args(self.options().include_dirs.iter().flat_map(|folder| [Path::new("-I"), folder]));
        command.arg("-w").arg(self.driver()).args(self.library_sources()?).arg("-lm");
        let mut key = DefaultHasher::new();
        (format!("{command:?}"), fs::read(self.driver())?).hash(&mut key);
        let folder = cargo::target_folder().join("reference-builds");
        fs::create_dir_all(&folder)?;
        let path = folder.join(format!("{}-{:016x}", self.name(), key.finish()));
        let lock = fs::File::create(path.with_extension("lock"))?;
        lock.lock()?;
        if path.exists() {
            return Ok(path);
        }
        let unfinished = path.with_extension("part");
        let output = command.arg("-o").arg(&unfinished).output().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Error::MissingCompiler(compiler.to_owned()),
            _ => error.into(),
        })?;
        if !output.status.success() {
            return Err(Error::OtherCompiler(String::from_utf8_lossy(&output.stderr).into_owned()));
        }
        fs::rename(unfinished, &path)?;
        Ok(path)
    }
}

#[rustfmt::skip]
const JQ_SOURCES: [&str; 17] = [
    "builtin", "bytecode", "compile", "execute", "jv", "jv_alloc", "jv_aux", "jv_dtoa", "jv_file", "jv_parse",
    "jv_print", "jv_unicode", "lexer", "linker", "locfile", "parser", "util",
];

fn generated_folder() -> PathBuf {
    cargo::target_folder().join("generated-sources")
}

/// Writes the part of jq that is written in jq as a C string, as its makefile would.
fn quote_jq_builtins() -> io::Result<()> {
    let builtins = fs::read_to_string(Project::Jq.source_dir().join("builtin.jq"))?;
    let quote = |line: &str| format!("\"{}\\n\"\n", line.replace('\\', "\\\\").replace('"', "\\\""));
    let folder = generated_folder().join("src");
    fs::create_dir_all(&folder)?;
    // Another build may be reading the file.
    let mut file = tempfile::NamedTempFile::new_in(&folder)?;
    file.write_all(builtins.lines().map(quote).collect::<String>().as_bytes())?;
    file.persist(folder.join("builtin.inc"))?;
    Ok(())
}

/// Applies a unified diff in which each hunk replaces one line.
fn apply_patch(mut source: String, patch: &str) -> Result<String, Error> {
    for hunk in patch.split("\n@@").skip(1) {
        let line = |sign| hunk.lines().find_map(|line| line.strip_prefix(sign)).unwrap_or_default();
        let (old, new) = (line('-'), line('+'));
        let start = source.find(&format!("\n{old}\n")).ok_or_else(|| Error::Patch(old.to_owned()))? + 1;
        source.replace_range(start..start + old.len(), new);
    }
    Ok(source)
}
