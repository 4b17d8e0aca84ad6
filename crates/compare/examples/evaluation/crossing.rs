//! The experiments of the paper on domain crossing. Their programs time themselves, and print a table.

use std::fs;
use std::path::Path;

use capsweep::cc::{Compiler, LinkOptions};
use capsweep::{Machine, Program};
use capsweep_compare::units::overhead;
use capsweep_corpus::{Project, guest_file};

use crate::Result;
use crate::stand_ins::own_program;
use crate::tables::markdown;

const IMAGE: &str = "crossing.image";
const GZIP_SIZES: [&str; 4] = ["256", "4096", "16384", "65536"];

/// The rows of numbers that `program` prints, on one core of the machine that is most like the paper's FPGA.
fn rows(program: &Program, folder: &Path, arguments: &[&str], input: &[u8]) -> Result<Vec<Vec<u64>>> {
    let builder = Machine::builder(program).sim(0).dir(folder).args([IMAGE]).args(arguments).stdin(input);
    let mut machine = builder.configure(|settings| settings.set_machine(capsweep::sim::MachineKind::Toooba)).build()?;
    let stop = machine.run();
    if !stop.is_success() {
        return Err(format!("{}: {stop}\n{}", program.name(), String::from_utf8_lossy(&machine.stderr())).into());
    }
    let numbers = |line: &str| line.split_whitespace().map(|word| Ok(word.parse()?)).collect();
    machine.stdout_text().lines().skip(1).map(numbers).collect()
}

/// Its figure 3.
pub fn copies(folder: &Path) -> Result<Option<String>> {
    fs::write(folder.join(IMAGE), own_program("crossing/callee")?.bytes())?;
    let cells = |row: &Vec<u64>| {
        let &[bytes, function, compartment, pipe, shared] = &row[..] else { return None };
        Some([bytes, function, compartment, shared, pipe].map(|number| number.to_string()).into())
    };
    let rows = rows(&own_program("crossing/main")?, folder, &[], b"")?;
    Ok(markdown("Payload, in bytes | Function | Compartment | Shared memory | Pipe", 0, rows.iter().map(cells)))
}

/// Its figure 4.
pub fn gzip(folder: &Path) -> Result<Option<String>> {
    let (compiler, options) = (Compiler::new()?, Project::Zlib.options());
    let zlib = Project::Zlib.objects(&compiler)?;
    let link = |driver| {
        let objects = [&zlib[..], &[compiler.compile_file(guest_file(driver), &options)?]].concat();
        compiler.link(&objects, &LinkOptions::default())
    };
    fs::write(folder.join(IMAGE), link("zlib/callee.c")?)?;
    let program = Program::from_elf(link("crossing/gzip.c")?)?.named("gzip");
    let text = fs::read(Project::Zlib.source_dir().join("zlib.h"))?;
    let cells = |row: &Vec<u64>| {
        let &[bytes, library, compartment, process] = &row[..] else { return None };
        let added = |cycles: u64| {
            format!("{} ({})", i128::from(cycles) - i128::from(library), overhead(cycles as f64 / library as f64))
        };
        Some(vec![bytes.to_string(), library.to_string(), added(compartment), added(process)])
    };
    let rows = rows(&program, folder, &GZIP_SIZES, &text)?;
    Ok(markdown("Input, in bytes | As a library | A compartment adds | A process adds", 0, rows.iter().map(cells)))
}
