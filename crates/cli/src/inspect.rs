//! `capsweep disasm` and `capsweep cap`.

use std::path::PathBuf;

use capsweep::revoke::Format;
use capsweep::{Capability, EncodingMode, ObjectType, Program, Target};

use crate::failure::Failure;
use crate::print;

#[derive(clap::Args)]
pub(crate) struct DisasmArguments {
    /// An ELF file, or a C file to compile first
    program: PathBuf,
    /// List only this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// The encoding mode to read the code in [default: the one in the file's header]
    #[arg(long)]
    mode: Option<Mode>,
    /// The version of CHERI to compile C for: isav9, zcheri-0.9.3 or rvy [default: isav9]
    #[arg(long, value_name = "NAME")]
    target: Option<Target>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Mode {
    Integer,
    Capability,
}

pub(crate) fn disasm(arguments: DisasmArguments) -> Result<u8, Failure> {
    let mode = arguments.mode.map(|mode| match mode {
        Mode::Integer => EncodingMode::Integer,
        Mode::Capability => EncodingMode::Capability,
    });
    let program = Program::open_for(&arguments.program, arguments.target.unwrap_or_default())?;
    if let Some(wanted) = arguments.target.filter(|&wanted| wanted != program.target()) {
        return Err(Failure::Usage(format!(
            "{} was built for {}, and not for {wanted}",
            program.name(),
            program.target()
        )));
    }
    print(program.disassemble(arguments.function.as_deref(), mode)?)
}

#[derive(clap::Args)]
pub(crate) struct CapArguments {
    /// The upper 64 bits as they lie in memory, where null is all zeros; in hexadecimal
    #[arg(value_parser = hexadecimal)]
    metadata: u64,
    /// The lower 64 bits, in hexadecimal
    #[arg(value_parser = hexadecimal)]
    address: u64,
    /// The capability format: picasso's is coloured, and versioned has its own
    #[arg(long, default_value = "isav9")]
    format: FormatName,
    /// The version of CHERI whose layout the bits have: isav9, zcheri-0.9.3 or rvy
    #[arg(long, value_name = "NAME", default_value_t)]
    target: Target,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum FormatName {
    Isav9,
    #[value(alias = "colored")]
    Coloured,
    Versioned,
}

fn hexadecimal(text: &str) -> Result<u64, &'static str> {
    let digits = text.to_ascii_lowercase().replace('_', "");
    u64::from_str_radix(digits.strip_prefix("0x").unwrap_or(&digits), 16)
        .map_err(|_| "expected up to 16 hexadecimal digits")
}

pub(crate) fn cap(arguments: CapArguments) -> Result<u8, Failure> {
    let (format, label) = match arguments.format {
        FormatName::Isav9 => (Format::IsaV9, None),
        FormatName::Coloured => (Format::Coloured, Some("colour")),
        FormatName::Versioned => (Format::Versioned, Some("version")),
    };
    let target = arguments.target;
    if !format.fits(target) {
        return Err(Failure::Usage(format!("the target {target} has no spare capability bits for that format")));
    }
    let cap = Capability::from_parts(false, arguments.metadata, arguments.address).in_target(target);
    let perms = format.read(cap).perms();
    let object_type = format.read(cap).object_type();
    let names: Vec<_> = perms.iter_names().map(|(name, _)| name.to_lowercase()).collect();
    let position = if cap.covers(cap.address(), 1) { "" } else { " (out of bounds)" };
    let seal = match object_type {
        ObjectType::UNSEALED => "unsealed",
        ObjectType::SENTRY => "sentry",
        _ if object_type.is_reserved() => "reserved",
        _ => "sealed",
    };
    let mut rows = vec![
        ("address", format!("{:#x}{position}", cap.address())),
        ("base", format!("{:#x}", cap.base())),
        ("top", format!("{:#x}", cap.top())),
        ("length", format!("{0:#x} ({0})", cap.length())),
        ("offset", cap.offset().cast_signed().to_string()),
        (
            "permissions",
            format!(
                "{:#x} ({})",
                perms.as_register(cap.target()),
                if names.is_empty() { "none".into() } else { names.join(" ") }
            ),
        ),
        ("type", format!("{} ({seal})", object_type.as_register(target).cast_signed())),
        ("mode", if cap.is_capability_mode() { "capability" } else { "integer" }.into()),
    ];
    rows.extend(label.map(|name| (name, format.label(cap).to_string())));
    if cap.is_labelled() && format.label(cap) == 0 {
        rows.push(("note", "reserved bits are set: another --format may fit".into()));
    } else if !cap.has_integrity() {
        rows.push((
            "note",
            "the bounds, the permissions or the reserved bits are not as in any tagged capability".into(),
        ));
    } else if !Capability::root(target).rebuild(format.with_label(cap.unsealed(), 0)).is_tagged() {
        rows.push(("note", "the bounds are malformed: no tagged capability has these bits".into()));
    }
    print(rows.iter().map(|(name, value)| format!("{name:<12} {value}\n")).collect::<String>())
}
