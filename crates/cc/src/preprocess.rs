//! Runs the system's C preprocessor, with everything that it knows of the host switched off.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io::{self, IsTerminal, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::diagnostic::Origin;
use crate::{CompileOptions, Error, Target};

/// Variables through which the host's headers or build system would leak in.
const HOST_VARIABLES: [&str; 4] = ["CPATH", "C_INCLUDE_PATH", "DEPENDENCIES_OUTPUT", "SUNPRO_DEPENDENCIES"];

pub const MOST_SOURCE_MIB: u64 = 256;

pub enum Source<'a> {
    File(&'a Path),
    Text { name: &'a str, text: &'a [u8] },
}

impl Source<'_> {
    pub fn name(&self) -> String {
        match self {
            Source::File(path) => path.display().to_string(),
            Source::Text { name, .. } => (*name).to_owned(),
        }
    }
}

pub struct Preprocessed {
    pub text: Vec<u8>,
    pub warnings: Vec<String>,
    pub origin: Origin,
}

/// The preprocessor's command, without its input. `root` is where the library's files have been unpacked.
pub fn command(root: &Path, options: &CompileOptions) -> Command {
    let mut command = Command::new(std::env::var_os("CAPSWEEP_CPP").unwrap_or_else(|| "cc".into()));
    command.args(["-E", "-undef", "-nostdinc", "-std=gnu11", "-funsigned-char", "-x", "c"]);
    // Found among the system's headers, and not by its path, so that `-MM` leaves it out as it does them.
    command.args(["-include", "__capsweep_predefined.h"]);
    command.args(target_macros(options.target));
    for directory in &options.include_dirs {
        command.arg("-I").arg(directory);
    }
    command.args(options.defines.iter().map(|definition| format!("-D{definition}"))).args(&options.preprocessor_args);
    // After any `-std=`, which would switch trigraphs off again.
    if options.dialect.is_strict {
        command.args(["-trigraphs", "-D__STRICT_ANSI__=1"]);
    }
    command.arg("-isystem").arg(root.join("libc/include")).env("LC_ALL", "C");
    HOST_VARIABLES.iter().for_each(|variable| _ = command.env_remove(variable));
    command
}

/// The macros by which headers and programs tell the targets apart.
fn target_macros(target: Target) -> &'static [&'static str] {
    match target {
        Target::IsaV9 => &["-D__riscv_xcheri=0"],
        Target::Zcheri093 => {
            &["-D__riscv_zcheripurecap=9000", "-D__riscv_zcherihybrid=9000", "-D__riscv_zcherilevels=9000"]
        }
        Target::Rvy => &["-D__riscv_y=99000"],
    }
}

/// Refuses a source that would fill memory, since the preprocessor reads all of it before it looks at any.
pub fn check_finite(path: &Path, metadata: &Metadata) -> io::Result<()> {
    if metadata.len() > MOST_SOURCE_MIB << 20 {
        return Err(io::Error::other(format!("it is larger than {MOST_SOURCE_MIB} MiB")));
    }
    // Build systems probe a compiler with `/dev/null`, and a terminal ends when its user says so.
    let is_device = metadata.file_type().is_char_device() || metadata.file_type().is_block_device();
    if is_device && path.canonicalize()? != Path::new("/dev/null") && !File::open(path)?.is_terminal() {
        return Err(io::Error::other("it is a device, not C source"));
    }
    Ok(())
}

pub fn run(mut command: Command, source: &Source) -> Result<Preprocessed, Error> {
    let input = match source {
        Source::File(path) => {
            // A name that starts with '-' or '@' must not be taken for an option.
            let is_awkward = matches!(path.as_os_str().as_encoded_bytes(), [b'-' | b'@', ..]);
            command.arg(if is_awkward { Path::new(".").join(path).into_os_string() } else { OsString::from(path) });
            Vec::new()
        }
        Source::Text { name, text } => {
            command.arg("-");
            let quoted = name.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            [format!("#line 1 \"{quoted}\"\n").as_bytes(), text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)]
                .concat()
        }
    };
    let program = command.get_program().to_string_lossy().into_owned();
    let failed = |cause| Error::NoPreprocessor { program: program.clone(), cause };
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(failed)?;
    let stdin = child.stdin.take();
    let output = std::thread::scope(|scope| {
        // If the preprocessor stops reading, its own message says why.
        let feed = || stdin.map(|mut stdin| stdin.write_all(&input));
        let feeder = std::thread::Builder::new().spawn_scoped(scope, feed);
        let output = child.wait_with_output().map_err(failed);
        feeder.map_err(Error::NoThread).and(output)
    })?;
    let messages = String::from_utf8_lossy(&output.stderr);
    let lines_with =
        |word| messages.lines().filter(move |line| line.contains(word)).map(str::to_owned).collect::<Vec<_>>();
    if output.status.success() {
        let origin = match source {
            Source::File(_) => Origin::Files,
            Source::Text { text, .. } => Origin::Text(text.to_vec()),
        };
        return Ok(Preprocessed { text: output.stdout, warnings: lines_with("warning: "), origin });
    }
    Err(Error::Preprocessor(match &lines_with("error: ")[..] {
        [] => format!("{}: the preprocessor failed with {} {}", source.name(), output.status, messages.trim()),
        errors => errors.join("\n").replace("fatal error: ", "error: "),
    }))
}
