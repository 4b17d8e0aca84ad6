//! The pragmas that change what a program means, or what is said about it. The others are ignored.

use crate::diagnostic::{Loc, Result, Severities, bail};

/// `#pragma weak NAME`, or `#pragma weak NAME = TARGET`.
pub struct Weak {
    pub name: String,
    pub target: Option<String>,
    pub loc: Loc,
}

/// A setting that pragmas change, save and restore.
#[derive(Default)]
pub struct History<T> {
    first: T,
    /// Each new value, with the offset in the text from which it holds.
    changes: Vec<(u32, T)>,
    saved: Vec<T>,
}

impl<T: Copy> History<T> {
    pub fn at(&self, loc: Loc) -> T {
        let earlier = self.changes.partition_point(|&(offset, _)| offset <= loc.offset);
        self.changes[..earlier].last().map_or(self.first, |&(_, value)| value)
    }

    fn set(&mut self, loc: Loc, value: T) {
        self.changes.push((loc.offset, value));
    }

    fn push(&mut self, loc: Loc) {
        self.saved.push(self.at(loc));
    }

    fn pop(&mut self, loc: Loc) {
        let value = self.saved.pop().unwrap_or(self.first);
        self.set(loc, value);
    }
}

#[derive(Default)]
pub struct Pragmas {
    /// The limit on the alignment of members.
    pub packing: History<Option<u64>>,
    pub severities: History<Severities>,
    pub weak: Vec<Weak>,
    /// Whether `#pragma STDC FENV_ACCESS ON` appears. It is taken to hold for the whole file.
    pub accesses_fenv: bool,
}

impl Pragmas {
    pub fn new(severities: Severities, accesses_fenv: bool) -> Pragmas {
        let severities = History { first: severities, ..History::default() };
        Pragmas { severities, accesses_fenv, ..Pragmas::default() }
    }

    /// Obeys or refuses what follows `#pragma`.
    pub fn read(&mut self, text: &str, loc: Loc) -> Result<()> {
        let is_separator = |c: char| !c.is_alphanumeric() && c != '_' && c != '$';
        let words: Vec<&str> = text.split(is_separator).filter(|word| !word.is_empty()).collect();
        match words[..] {
            ["weak", name] => self.weak.push(Weak { name: name.to_owned(), target: None, loc }),
            ["weak", name, target] => self.weak.push(Weak { name: name.to_owned(), target: Some(target.into()), loc }),
            ["weak", ..] => bail!(loc, "'#pragma weak' takes a name, or 'NAME = TARGET'"),
            ["pack", ref arguments @ ..] => self.pack(arguments, loc)?,
            ["GCC" | "clang", "diagnostic", action, ..] => self.diagnostic(action, text.split('"').nth(1), loc),
            ["STDC", "FENV_ACCESS", "ON"] | ["float_control", "except", "on", ..] => self.accesses_fenv = true,
            ["STDC", "FENV_ROUND", "FE_DYNAMIC"] | ["ms_struct", "off" | "reset"] => {}
            ["scalar_storage_order", "default" | "little", ..] => {}
            ["pointer_interpretation", "push" | "pop" | "capability" | "default"] => {}
            ["redefine_extname" | "scalar_storage_order" | "ms_struct" | "align" | "pointer_interpretation", ..]
            | ["options", "align", ..]
            | ["clang", "section" | "attribute", ..]
            | ["STDC", "FENV_ROUND", ..] => bail!(loc, "'#pragma {text}' is not supported"),
            _ => {}
        }
        Ok(())
    }

    fn pack(&mut self, arguments: &[&str], loc: Loc) -> Result<()> {
        if arguments.is_empty() {
            self.packing.set(loc, None);
        }
        for argument in arguments {
            match (*argument, argument.parse::<u64>()) {
                ("push", _) => self.packing.push(loc),
                ("pop", _) => self.packing.pop(loc),
                (_, Ok(0)) => self.packing.set(loc, None),
                (_, Ok(bytes)) if bytes.is_power_of_two() => self.packing.set(loc, Some(bytes)),
                _ => bail!(loc, "bad argument '{argument}' in '#pragma pack'"),
            }
        }
        Ok(())
    }

    fn diagnostic(&mut self, action: &str, flag: Option<&str>, loc: Loc) {
        let prefixes: &[&str] = match action {
            "push" => return self.severities.push(loc),
            "pop" => return self.severities.pop(loc),
            "ignored" => &["-Wno-"],
            "warning" => &["-W", "-Wno-error="],
            "error" | "fatal" => &["-Werror="],
            _ => return,
        };
        let Some(name) = flag.and_then(|flag| flag.strip_prefix("-W")) else { return };
        let mut severities = self.severities.at(loc);
        prefixes.iter().for_each(|prefix| severities.apply(&format!("{prefix}{name}")));
        self.severities.set(loc, severities);
    }
}
