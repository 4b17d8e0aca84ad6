//! Rules for `make`, which name the files that a source includes.
//!
//! The preprocessor only ever writes them to its standard output, so that it cannot overwrite anything.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use crate::preprocess::Source;
use crate::{CompileOptions, Compiler, Error};

/// What the `-M` flags ask for.
#[derive(Default)]
pub struct Dependencies {
    /// `-M` or `-MM`, if a rule is wanted.
    pub scope: Option<&'static str>,
    /// Whether the rule is all that is wanted.
    pub replace_output: bool,
    /// From `-MF`.
    pub file: Option<PathBuf>,
    /// `-MT` and `-MQ`, with their values.
    pub targets: Vec<OsString>,
    /// `-MP` and `-MG`.
    pub switches: Vec<OsString>,
}

impl Dependencies {
    /// The rule for `source`. Its target is `product`, unless the flags name others.
    pub fn rule(
        &self,
        compiler: &Compiler,
        source: &Source,
        options: &CompileOptions,
        product: Option<&Path>,
    ) -> Result<Vec<u8>, Error> {
        let mut flags: Vec<OsString> = self.scope.into_iter().map(OsString::from).collect();
        flags.extend(self.switches.iter().chain(&self.targets).cloned());
        if let Some(product) = product.filter(|_| self.targets.is_empty()) {
            flags.extend(["-MQ".into(), product.into()]);
        }
        preprocess_with(compiler, source, options, flags)
    }
}

/// Every file that preprocessing `source` reads.
pub fn files_read(compiler: &Compiler, source: &Source, options: &CompileOptions) -> Result<Vec<PathBuf>, Error> {
    let rule = preprocess_with(compiler, source, options, ["-M", "-MG", "-MT", "target"].map(OsString::from).into())?;
    Ok(words(&rule).into_iter().skip(1).map(|word| OsString::from_vec(word).into()).collect())
}

fn preprocess_with(
    compiler: &Compiler,
    source: &Source,
    options: &CompileOptions,
    flags: Vec<OsString>,
) -> Result<Vec<u8>, Error> {
    let mut options = options.clone();
    options.preprocessor_args.retain(|flag| flag != "-dM");
    options.preprocessor_args.extend(flags);
    Ok(compiler.preprocess(source, &options)?.text)
}

/// Splits a rule into names, and undoes the quoting that `make` needs.
fn words(mut rule: &[u8]) -> Vec<Vec<u8>> {
    let mut words = Vec::new();
    let mut word = Vec::new();
    loop {
        rule = match rule {
            [] => return words,
            [b'\\', quoted @ (b' ' | b'\t' | b'#'), rest @ ..] | [b'$', quoted @ b'$', rest @ ..] => {
                word.push(*quoted);
                rest
            }
            // Backslashes are doubled only before a space.
            [b'\\', b'\\', rest @ ..] if matches!(rest.iter().find(|&&byte| byte != b'\\'), Some(b' ' | b'\t')) => {
                word.push(b'\\');
                rest
            }
            [b'\\', b'\n', rest @ ..] | [b' ' | b'\n', rest @ ..] => {
                words.extend(Some(std::mem::take(&mut word)).filter(|word| !word.is_empty()));
                rest
            }
            [byte, rest @ ..] => {
                word.push(*byte);
                rest
            }
        };
    }
}
