//! Assembly files. Projects list those for other machines among their sources, and guard them with `#if`.

use crate::preprocess::Source;
use crate::{CompileOptions, Compiler, Error, Object, compile_preprocessed};

/// Directives that add nothing to a program.
const INERT: [&str; 7] = [".section", ".text", ".data", ".previous", ".file", ".ident", ".end"];

pub fn options(options: &CompileOptions) -> CompileOptions {
    let mut options = options.clone();
    options.preprocessor_args.extend(["-x", "assembler-with-cpp"].map(Into::into));
    options
}

/// An empty object, if the file preprocesses to nothing.
pub fn compile(compiler: &Compiler, source: &Source, options: &CompileOptions) -> Result<Object, Error> {
    let text = compiler.preprocess(source, options)?.text;
    let text = String::from_utf8_lossy(&text);
    let mut statements =
        text.lines().filter(|line| !line.trim_start().starts_with('#')).flat_map(|line| line.split(';'));
    match statements.find(|statement| statement.split_whitespace().next().is_some_and(|word| !INERT.contains(&word))) {
        None => compile_preprocessed(&source.name(), b"", options),
        Some(line) => Err(Error::Usage(format!("{}: there is no assembler for `{}`", source.name(), line.trim()))),
    }
}
