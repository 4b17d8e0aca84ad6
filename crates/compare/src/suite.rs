//! A file that lists programs, and perhaps variants.

use std::path::{Path, PathBuf};

use capsweep::{Program, Target};
use serde::Deserialize;
use toml::{Table, Value};

use crate::{Error, Stdin, Variant, Workload};

const VERSION: u32 = 1;

/// What a suite file holds.
///
/// ```toml
/// version = 1
///
/// [[program]]
/// path = "simulator.c"        # an ELF file or a C file; paths start from this file's folder
/// name = "simulator"          # the rest is optional
/// args = ["20000"]
/// stdin = "input.txt"
/// settings = { min_quarantine = "1MiB" }
///
/// [[variant]]
/// name = "two workers"
/// strategy = "reloaded"
/// settings = { reloaded.workers = 2 }
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Suite {
    /// Its programs, loaded or compiled.
    pub workloads: Vec<Workload>,
    /// Its variants.
    pub variants: Vec<Variant>,
    /// The files that its programs get as standard input.
    pub inputs: Vec<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default, rename = "version")]
    _version: Option<u32>,
    program: Vec<ProgramEntry>,
    #[serde(default)]
    variant: Vec<VariantEntry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ProgramEntry {
    path: PathBuf,
    name: Option<String>,
    #[serde(default)]
    args: Vec<Value>,
    stdin: Option<PathBuf>,
    #[serde(default)]
    settings: Table,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct VariantEntry {
    name: Option<String>,
    strategy: String,
    #[serde(default)]
    settings: Table,
}

/// A value as it would be typed on a command line.
fn typed(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn dotted(prefix: &str, table: &Table) -> Vec<(String, String)> {
    let leaves = |(key, value): (&String, &Value)| match value {
        Value::Table(inner) => dotted(&format!("{prefix}{key}."), inner),
        value => vec![(format!("{prefix}{key}"), typed(value))],
    };
    table.iter().flat_map(leaves).collect()
}

impl Suite {
    /// Reads a suite file, and loads its programs. Those that name no `stdin` get `stdin`.
    pub fn open(path: &Path, stdin: &Stdin) -> Result<Self, Error> {
        Self::open_for(path, stdin, Target::default())
    }

    /// The same, but C is compiled for `target`.
    pub fn open_for(path: &Path, stdin: &Stdin, target: Target) -> Result<Self, Error> {
        let text = capsweep_outputs::read_text(path).map_err(Error::reading(path))?;
        let text = text.trim_start_matches('\u{feff}');
        let invalid = |cause| Error::Suite { path: path.to_owned(), cause };
        let located = |error: toml::de::Error| {
            let line = 1 + text.bytes().take(error.span().map_or(0, |span| span.start)).filter(|b| *b == b'\n').count();
            invalid(format!("line {line}: {}", error.message().trim().replace('\n', "; ")))
        };
        if let Some(version) = text.parse::<Table>().map_err(located)?.get("version")
            && version.as_integer() != Some(VERSION.into())
        {
            return Err(invalid(format!("its version is {version}, and this capsweep reads {VERSION}")));
        }
        let file: File = toml::from_str(text).map_err(located)?;

        let folder = path.parent().unwrap_or(Path::new(""));
        let workload = |entry: ProgramEntry| {
            // The guest's `argv[0]` must not depend on where the suite lies, or shards would differ.
            let program = Program::open_for(folder.join(&entry.path), target)?.named(&entry.path.to_string_lossy());
            let name =
                entry.name.unwrap_or_else(|| entry.path.file_stem().unwrap_or_default().to_string_lossy().into());
            let stdin = match entry.stdin.map(|input| folder.join(input)) {
                Some(input) => Stdin::from_file(input)?,
                None => stdin.clone(),
            };
            let workload = Workload::new(name, program).args(entry.args.iter().map(typed));
            Ok(Workload { stdin, settings: dotted("", &entry.settings), ..workload })
        };
        let variant = |VariantEntry { name, strategy, settings }| Variant {
            name: name.unwrap_or_else(|| strategy.clone()),
            strategy,
            settings: dotted("", &settings),
        };
        let inputs = file.program.iter().filter_map(|entry| Some(folder.join(entry.stdin.as_ref()?))).collect();
        let workloads = file.program.into_iter().map(workload).collect::<Result<_, Error>>()?;
        Ok(Self { workloads, variants: file.variant.into_iter().map(variant).collect(), inputs })
    }
}
