//! `capsweep cc`: the compiler behind the command line that Makefiles expect.

mod arguments;
mod assembly;
mod dependencies;
mod language_flags;
mod launcher;
mod link_inputs;
mod linker_flags;
mod plan;
mod queries;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use self::arguments::{Arguments, Input, Language, Stage};
use self::link_inputs::LinkInput;
use self::plan::Plan;
use crate::diagnostic::{Severities, Severity, Warning};
use crate::preprocess::Source;
use crate::{CompileOptions, Compiler, Error, Object, pipeline};

/// The libraries that the C library stands in for.
const BUILT_IN_LIBRARIES: [&str; 8] = ["c", "m", "pthread", "thr", "rt", "dl", "atomic", "util"];
const ONLY_C: &str = "capsweep compiles only C";

/// The text of `--help`.
pub const USAGE: &str = "\
Compiles C to a pure-capability executable or shared library

Usage: capsweep cc [OPTIONS] FILES...

FILES are C sources (- for standard input), objects, .a archives and shared libraries.

  -o FILE              Write the result to FILE (default a.out)
  -c                   Compile to objects, without linking
  -E                   Only preprocess
  -fsyntax-only        Only check
  -I DIR, -D NAME[=VALUE], -U NAME, -include FILE, -MD, -MMD, -MF FILE
                       As for cc
  -L DIR, -l NAME      Link libNAME.so or libNAME.a; -lm and -lpthread are built in
  -shared, -static     Make a shared library; use none
  -O0, -O1, -O2        -O1 is the default; -O0 keeps every variable; -O2 inlines
  -g                   Describe variables and types to gdb
  -std=NAME            Choose a version of C, from c89 to gnu17 (default gnu11)
  -w, -Werror          Hide warnings, or fail on them
  -Xclang -cheri-bounds=subobject-safe
                       Bound a pointer to a member to that member
  -e NAME, -u NAME     Start at NAME; keep NAME though it is unused
  --target NAME        Build for isav9 (the default), zcheri-0.9.3 or rvy
  --launcher COMMAND   Write an executable that starts itself with this capsweep
  -nostdlib            Leave out the C library
  -Wl,--image-base=N   Link at address N

Line tables are always written. Other -W, -f, -g and -m flags are accepted,
unless they ask for a program that behaves differently.
";

/// Runs the compiler on a command line, without the program's name. Warnings go to standard error.
pub fn run(arguments: &[OsString]) -> Result<(), Error> {
    let arguments = Arguments::parse(arguments)?;
    if arguments.stage == Stage::Answer {
        return print(arguments.answer.as_bytes());
    }
    if arguments.is_verbose {
        _ = write!(io::stderr(), "{}", queries::version());
    }
    if arguments.linker.prints_version {
        print(queries::linker_version().as_bytes())?;
    }
    let wants_version = arguments.is_verbose || arguments.linker.prints_version;
    if arguments.linker.stops_after_version || (wants_version && arguments.has_no_files()) {
        return Ok(());
    }
    warn_of_foreign_flags(&arguments)?;
    let sources = read_sources(&arguments)?;
    let link_inputs = link_inputs::find(&arguments)?;
    let binaries: Vec<_> =
        link_inputs.iter().filter_map(LinkInput::path).chain(arguments.linker.files()).cloned().collect();
    let compiler = Compiler::new()?;
    let plan = Plan::new(&arguments, &compiler, &sources, &binaries)?;
    let rules = make_rules(&arguments, &compiler, &sources)?;
    let mut products = build(&arguments, &compiler, &sources, &link_inputs)?;
    launcher::prepend(&arguments, &mut products);
    plan.write(&rules, &products)
}

/// CMake and meson take this warning to mean that a flag does not work.
fn warn_of_foreign_flags(arguments: &Arguments) -> Result<(), Error> {
    let severity = Severities::from_flags(&arguments.compile.warning_flags).of(Warning::ForeignFlag);
    for flag in &arguments.foreign_flags {
        let message = format!("ignoring unknown option {flag}, which is not for CHERI-RISC-V");
        match severity {
            Some(Severity::Warning) => _ = writeln!(io::stderr(), "capsweep cc: warning: {message}"),
            Some(_) => return Err(Error::Usage(format!("{message} [-Werror]"))),
            None => {}
        }
    }
    Ok(())
}

/// A source file. What can be read only once, from standard input or a pipe, is kept here.
struct SourceFile {
    path: PathBuf,
    name: String,
    language: Language,
    text: Option<Vec<u8>>,
}

impl SourceFile {
    fn open(path: &Path, language: Language) -> io::Result<Self> {
        let mut file = Self { path: path.into(), name: path.display().to_string(), language, text: None };
        if path == "-" {
            file.name = "<stdin>".to_owned();
            io::stdin().read_to_end(file.text.insert(Vec::new()))?;
        } else if path == "/dev/stdin" || fs::metadata(path)?.file_type().is_fifo() {
            file.text = Some(fs::read(path)?);
        }
        Ok(file)
    }

    fn source(&self) -> Source<'_> {
        self.text.as_ref().map_or(Source::File(&self.path), |text| Source::Text { name: &self.name, text })
    }

    fn options(&self, arguments: &Arguments) -> CompileOptions {
        match self.language {
            Language::C => arguments.compile.clone(),
            Language::Assembly => assembly::options(&arguments.compile),
        }
    }

    fn compile(&self, compiler: &Compiler, arguments: &Arguments) -> Result<Object, Error> {
        match self.language {
            Language::C => compiler.compile(&self.source(), &arguments.compile),
            Language::Assembly => assembly::compile(compiler, &self.source(), &self.options(arguments)),
        }
    }
}

fn read_sources(arguments: &Arguments) -> Result<Vec<SourceFile>, Error> {
    let paths = arguments
        .inputs
        .iter()
        .filter_map(|input| if let Input::Source(path, language) = input { Some((path, *language)) } else { None });
    let count = paths.clone().count();
    if arguments.has_no_files() || (count == 0 && arguments.stage != Stage::Link) {
        return Err(Error::Usage("no input files".to_owned()));
    }
    if arguments.stage == Stage::Compile && arguments.output.is_some() && count > 1 {
        return Err(Error::Usage("-o with -c needs exactly one source file".to_owned()));
    }
    paths.map(|(path, language)| SourceFile::open(path, language).map_err(Error::file(path))).collect()
}

/// The rule for each source, if rules are wanted.
fn make_rules(arguments: &Arguments, compiler: &Compiler, sources: &[SourceFile]) -> Result<Vec<Vec<u8>>, Error> {
    if arguments.dependencies.scope.is_none() {
        return Ok(Vec::new());
    }
    let product = arguments.output.as_deref().filter(|_| arguments.stage >= Stage::Compile);
    pipeline::in_parallel(sources, |file| {
        arguments.dependencies.rule(compiler, &file.source(), &file.options(arguments), product)
    })
}

/// The contents of each product that the [`Plan`] has a file for.
fn build(
    arguments: &Arguments,
    compiler: &Compiler,
    sources: &[SourceFile],
    link_inputs: &[LinkInput],
) -> Result<Vec<Vec<u8>>, Error> {
    if arguments.dependencies.replace_output {
        return Ok(Vec::new());
    }
    if arguments.stage == Stage::Preprocess {
        let preprocess = |file: &SourceFile| Ok(compiler.preprocess(&file.source(), &file.options(arguments))?.text);
        return Ok(vec![pipeline::in_parallel(sources, preprocess)?.concat()]);
    }
    let objects = pipeline::in_parallel(sources, |file| file.compile(compiler, arguments))?;
    objects.iter().flat_map(Object::warnings).for_each(|warning| _ = writeln!(io::stderr(), "{warning}"));
    match arguments.stage {
        Stage::Compile => Ok(objects.iter().map(Object::to_bytes).collect()),
        Stage::Link => {
            let (objects, offers) = link_inputs::gather(arguments, link_inputs, objects)?;
            Ok(vec![compiler.link_with(&objects, &offers, arguments.target, &arguments.link)?])
        }
        _ => Ok(Vec::new()),
    }
}

fn is_built_in(library: &OsStr) -> bool {
    BUILT_IN_LIBRARIES.iter().any(|built_in| library == *built_in)
}

fn print(bytes: &[u8]) -> Result<(), Error> {
    io::stdout().write_all(bytes).map_err(Error::file(Path::new("standard output")))
}
