//! Lists the C library's files for embedding, and fingerprints all that decides what they compile to.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() { files.extend(files_under(&path)?) } else { files.push(path) }
    }
    files.sort();
    Ok(files)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut fingerprint = DefaultHasher::new();
    let mut list = String::new();
    for folder in ["libc", "src"] {
        println!("cargo::rerun-if-changed={folder}");
        for path in files_under(Path::new(folder))? {
            (&path, fs::read(&path)?).hash(&mut fingerprint);
            if path.extension().is_some_and(|extension| extension == "c" || extension == "h") {
                writeln!(list, "({path:?}, include_bytes!({:?})),", path.canonicalize()?)?;
            }
        }
    }
    capsweep_host_calls::C_HEADER.hash(&mut fingerprint);
    writeln!(list, "(\"libc/src/host_calls.h\", b{:?}),", capsweep_host_calls::C_HEADER)?;
    fs::write(Path::new(&env::var("OUT_DIR")?).join("library_files.rs"), format!("&[{list}]"))?;
    println!("cargo::rustc-env=CAPSWEEP_CC_FINGERPRINT={:016x}", fingerprint.finish());
    Ok(())
}
