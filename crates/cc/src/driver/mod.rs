//! `capsweep cc`: the compiler behind the command line that Makefiles expect.

mod arguments;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use self::arguments::{Arguments, Input, Stage};
use crate::preprocess::Source;
use crate::{CompileOptions, Compiler, Error, Object, archive, pipeline};

/// The libraries that the C library stands in for.
const BUILT_IN_LIBRARIES: [&str; 7] = ["c", "m", "pthread", "thr", "rt", "dl", "atomic"];

/// The text of `--help`.
pub const USAGE: &str = "\
Compiles C to a static pure-capability executable

Usage: capsweep cc [OPTIONS] FILES...

FILES are C sources (- for standard input), objects and .a archives.

  -o FILE              Write the result to FILE (default a.out)
  -c                   Compile to objects, without linking
  -E                   Only preprocess
  -fsyntax-only        Only check
  -I DIR, -D NAME[=VALUE], -U NAME, -include FILE, -MD, -MMD, -MF FILE
                       As for cc
  -L DIR, -l NAME      Link libNAME.a; -lm and -lpthread are built in
  -O0, -O1, -O2        -O1 is the default; -O2 inlines, which shortens backtraces
  -w, -Werror          Hide warnings, or fail on them
  -e NAME, -u NAME     Start at NAME; keep NAME though it is unused
  -nostdlib            Leave out the C library
  -Wl,--image-base=N   Link at address N

Line tables are always written. Other -W, -f, -g, -m and -std= flags are accepted.
";

/// Runs the compiler on a command line, without the program's name. Warnings go to standard error.
pub fn run(arguments: &[OsString]) -> Result<(), Error> {
    let arguments = Arguments::parse(arguments)?;
    match arguments.stage {
        Stage::Help => return write_output(None, USAGE.as_bytes()),
        Stage::Version => {
            return write_output(None, concat!("capsweep cc ", env!("CARGO_PKG_VERSION"), "\n").as_bytes());
        }
        _ => {}
    }
    let sources: Vec<&Path> = arguments
        .inputs
        .iter()
        .filter_map(|input| if let Input::Source(path) = input { Some(&**path) } else { None })
        .collect();
    check_files(&arguments, &sources)?;
    let compiler = Compiler::new()?;
    if arguments.stage == Stage::Preprocess {
        let texts = pipeline::in_parallel(&sources, |path| {
            with_source(path, |source| Ok(compiler.preprocess(source, &arguments.compile)?.text))
        })?;
        return write_output(arguments.output.as_deref(), &texts.concat());
    }
    let mut objects = pipeline::in_parallel(&sources, |path| {
        with_source(path, |source| compiler.compile(source, &options_for(&arguments, path)))
    })?;
    report_warnings(&arguments, &objects)?;
    match arguments.stage {
        Stage::Compile => sources
            .iter()
            .zip(objects)
            .try_for_each(|(path, object)| write_output(Some(&output_for(&arguments, path)), &object.to_bytes())),
        Stage::Link => {
            let members = read_binaries(&arguments, &mut objects)?;
            let output = arguments.output.as_deref().unwrap_or(Path::new("a.out"));
            write_output(Some(output), &compiler.link_with_archives(&objects, &members, &arguments.link)?)?;
            make_executable(output).map_err(Error::file(output))
        }
        _ => Ok(()),
    }
}

fn check_files(arguments: &Arguments, sources: &[&Path]) -> Result<(), Error> {
    let output = arguments.output.as_ref().and_then(|path| path.canonicalize().ok());
    let problem = if arguments.inputs.is_empty() || (sources.is_empty() && arguments.stage != Stage::Link) {
        "no input files"
    } else if arguments.stage == Stage::Compile && arguments.output.is_some() && sources.len() > 1 {
        "-o with -c needs exactly one source file"
    } else if output.is_some() && sources.iter().any(|source| source.canonicalize().ok() == output) {
        "the output would overwrite a source file"
    } else {
        return Ok(());
    };
    Err(Error::Usage(problem.to_owned()))
}

fn with_source<T>(path: &Path, work: impl FnOnce(&Source) -> Result<T, Error>) -> Result<T, Error> {
    if path != "-" {
        return work(&Source::File(path));
    }
    let mut text = Vec::new();
    io::stdin().read_to_end(&mut text).map_err(Error::file(path))?;
    work(&Source::Text { name: "<stdin>", text: &text })
}

fn output_for(arguments: &Arguments, source: &Path) -> PathBuf {
    arguments.output.clone().unwrap_or_else(|| Path::new(source.file_name().unwrap_or_default()).with_extension("o"))
}

/// The preprocessor does not see `-o`, so it has to be told what `-MD` should call its file and its target.
fn options_for(arguments: &Arguments, source: &Path) -> CompileOptions {
    let (mut options, output) = (arguments.compile.clone(), output_for(arguments, source));
    if arguments.writes_dependencies && !arguments.names_dependency_file {
        options.preprocessor_args.extend(["-MF".into(), output.with_extension("d").into()]);
    }
    if arguments.writes_dependencies && !arguments.names_dependency_target {
        options.preprocessor_args.extend(["-MQ".into(), output.into()]);
    }
    options
}

fn report_warnings(arguments: &Arguments, objects: &[Object]) -> Result<(), Error> {
    let warnings: Vec<&String> =
        objects.iter().flat_map(Object::warnings).filter(|_| !arguments.hides_warnings).collect();
    warnings.iter().for_each(|warning| _ = writeln!(io::stderr(), "{warning}"));
    if arguments.warnings_are_errors && !warnings.is_empty() {
        return Err(Error::Usage("warnings are errors, because of -Werror".to_owned()));
    }
    Ok(())
}

/// Adds the object files to `objects`, and gives the members of the archives.
fn read_binaries(arguments: &Arguments, objects: &mut Vec<Object>) -> Result<Vec<Object>, Error> {
    let mut members = Vec::new();
    for input in &arguments.inputs {
        let path = match input {
            Input::Source(_) => None,
            Input::Binary(path) => Some(path.clone()),
            Input::Library(name) => find_library(name, &arguments.library_dirs)?,
        };
        let Some(path) = path else { continue };
        let (bytes, name) = (fs::read(&path).map_err(Error::file(&path))?, path.display().to_string());
        if archive::is_archive(&bytes) {
            members.extend(archive::members(&bytes, &name)?);
        } else {
            objects.push(Object::read(&bytes, &name)?);
        }
    }
    Ok(members)
}

/// Gives nothing for a library that is built in.
fn find_library(name: &OsStr, folders: &[PathBuf]) -> Result<Option<PathBuf>, Error> {
    if BUILT_IN_LIBRARIES.iter().any(|built_in| name == *built_in) {
        return Ok(None);
    }
    let file = OsString::from_iter([OsStr::new("lib"), name, OsStr::new(".a")]);
    let found = folders.iter().map(|folder| folder.join(&file)).find(|path| path.is_file());
    found.map(Some).ok_or_else(|| Error::Link(format!("no folder given with -L has {}", file.display())))
}

fn write_output(path: Option<&Path>, bytes: &[u8]) -> Result<(), Error> {
    match path.filter(|path| *path != "-") {
        Some(path) => fs::write(path, bytes).map_err(Error::file(path)),
        None => io::stdout().write_all(bytes).map_err(Error::file(Path::new("standard output"))),
    }
}

/// Lets whoever may read a regular file execute it.
#[cfg(unix)]
fn make_executable(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;
    let Some(mode) = fs::metadata(path).ok().filter(fs::Metadata::is_file).map(|file| file.permissions().mode()) else {
        return Ok(());
    };
    fs::set_permissions(path, fs::Permissions::from_mode(mode | (mode & 0o444) >> 2))
}

#[cfg(not(unix))]
fn make_executable(_: &Path) -> io::Result<()> {
    Ok(())
}
