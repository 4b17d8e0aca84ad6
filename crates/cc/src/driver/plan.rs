//! The files that a command will write. They are all claimed before any is written, so none can replace an input.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use capsweep_outputs::{Files, Output};

use super::arguments::{Arguments, Stage};
use super::{SourceFile, dependencies, print};
use crate::{Compiler, Error, pipeline};

const STANDARD_OUTPUT: &str = "-";

pub struct Plan {
    /// The preprocessed text, the objects, or the executable.
    products: Vec<Destination>,
    /// Each dependency file, with the indices of the sources whose rules it takes.
    rules: Vec<(Destination, Vec<usize>)>,
}

enum Destination {
    StandardOutput,
    File(Output),
}

impl Destination {
    fn write(self, bytes: &[u8]) -> Result<(), Error> {
        match self {
            Self::StandardOutput => print(bytes),
            Self::File(output) => Ok(output.write(bytes)?),
        }
    }
}

impl Plan {
    pub fn new(
        arguments: &Arguments,
        compiler: &Compiler,
        sources: &[SourceFile],
        binaries: &[PathBuf],
    ) -> Result<Self, Error> {
        let products = product_paths(arguments, sources);
        let mut rules = BTreeMap::<PathBuf, Vec<usize>>::new();
        if arguments.dependencies.scope.is_some() {
            for (index, source) in sources.iter().enumerate() {
                rules.entry(rule_path(arguments, source)).or_default().push(index);
            }
        }

        let mut files = Files::default();
        sources.iter().map(|source| &source.path).chain(binaries).try_for_each(|path| files.input(path))?;
        // Finding the headers takes a pass of the preprocessor, and a file that does not exist yet is none of them.
        if products.iter().chain(rules.keys()).any(|path| path.is_file()) {
            let headers =
                |source: &SourceFile| dependencies::files_read(compiler, &source.source(), &source.options(arguments));
            pipeline::in_parallel(sources, headers)?.iter().flatten().try_for_each(|path| files.input(path))?;
        }

        let mut claim = |path: &Path, is_executable: bool| -> Result<_, Error> {
            if path == STANDARD_OUTPUT {
                return Ok(Destination::StandardOutput);
            }
            let output = files.output(path)?;
            Ok(Destination::File(if is_executable { output.executable() } else { output }))
        };
        let products =
            products.iter().map(|path| claim(path, arguments.stage == Stage::Link)).collect::<Result<_, _>>()?;
        let rules = rules.into_iter().map(|(path, indices)| Ok((claim(&path, false)?, indices)));
        Ok(Self { products, rules: rules.collect::<Result<_, Error>>()? })
    }

    /// Takes a rule for each source if rules are wanted, and the contents of each product.
    pub fn write(self, rules: &[Vec<u8>], products: &[Vec<u8>]) -> Result<(), Error> {
        for (destination, indices) in self.rules {
            destination.write(&indices.iter().flat_map(|&index| &rules[index]).copied().collect::<Vec<_>>())?;
        }
        self.products.into_iter().zip(products).try_for_each(|(destination, bytes)| destination.write(bytes))
    }
}

fn product_paths(arguments: &Arguments, sources: &[SourceFile]) -> Vec<PathBuf> {
    match arguments.stage {
        _ if arguments.dependencies.replace_output => Vec::new(),
        Stage::Preprocess => vec![output_or(arguments, STANDARD_OUTPUT)],
        Stage::Compile => sources.iter().map(|source| object_path(arguments, source)).collect(),
        Stage::Link => vec![output_or(arguments, "a.out")],
        Stage::Answer | Stage::Check => Vec::new(),
    }
}

fn rule_path(arguments: &Arguments, source: &SourceFile) -> PathBuf {
    match &arguments.dependencies.file {
        Some(path) => path.clone(),
        None if arguments.dependencies.replace_output => output_or(arguments, STANDARD_OUTPUT),
        None => object_path(arguments, source).with_extension("d"),
    }
}

fn object_path(arguments: &Arguments, source: &SourceFile) -> PathBuf {
    output_or(arguments, Path::new(source.path.file_name().unwrap_or_default()).with_extension("o"))
}

fn output_or(arguments: &Arguments, default: impl Into<PathBuf>) -> PathBuf {
    arguments.output.clone().unwrap_or_else(|| default.into())
}
