//! Version scripts and dynamic lists, which share a syntax, and the patterns in them.

use std::collections::BTreeSet;
use std::iter::Peekable;

use crate::Error;

/// How well a name is matched. The better match decides, whatever the order of the script.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    Star,
    Wildcard,
    Exact,
}

#[derive(Clone, Debug, Default)]
pub struct Patterns {
    pub exact: BTreeSet<String>,
    wildcards: Vec<glob::Pattern>,
    has_star: bool,
}

impl Patterns {
    /// Adds a name, a pattern as the shell has them, or a name in quotes.
    pub fn add(&mut self, text: &str) -> Result<(), Error> {
        if text == "*" {
            self.has_star = true;
        } else if text.contains(['*', '?', '[']) && !text.starts_with('"') {
            let pattern = glob::Pattern::new(&text.replace("[^", "[!"));
            self.wildcards.push(pattern.map_err(|error| Error::Link(format!("the pattern '{text}': {}", error.msg)))?);
        } else {
            self.exact.insert(text.trim_matches('"').to_owned());
        }
        Ok(())
    }

    pub fn contains(&self, name: &str) -> bool {
        self.best_match(name).is_some()
    }

    fn best_match(&self, name: &str) -> Option<Match> {
        if self.exact.contains(name) {
            Some(Match::Exact)
        } else if self.wildcards.iter().any(|pattern| pattern.matches(name)) {
            Some(Match::Wildcard)
        } else {
            self.has_star.then_some(Match::Star)
        }
    }
}

/// What any number of scripts say. C without assembly gives each symbol one version, so only its scope matters.
#[derive(Clone, Debug, Default)]
pub struct Script {
    pub global: Patterns,
    pub local: Patterns,
}

impl Script {
    pub fn makes_local(&self, name: &str) -> bool {
        self.local.best_match(name) > self.global.best_match(name)
    }

    /// Adds what the file of this name says.
    pub fn read(&mut self, text: &str, file: &str) -> Result<(), Error> {
        let mut reader = Reader { tokens: Tokens(text).peekable(), file };
        while reader.tokens.peek().is_some() {
            reader.version(self)?;
        }
        Ok(())
    }
}

struct Reader<'a> {
    tokens: Peekable<Tokens<'a>>,
    file: &'a str,
}

impl<'a> Reader<'a> {
    fn eat(&mut self, token: &str) -> bool {
        self.tokens.next_if_eq(&token).is_some()
    }

    fn word(&mut self) -> Option<&'a str> {
        self.tokens.next_if(|token| !token.starts_with(PUNCTUATION))
    }

    fn expected(&mut self, what: &str) -> Error {
        let found = self.tokens.peek().map_or("the end".to_owned(), |token| format!("'{}'", token.escape_debug()));
        Error::Link(format!("{}: expected {what}, but found {found}", self.file))
    }

    fn expect(&mut self, token: &str) -> Result<(), Error> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("'{token}'"))) }
    }

    /// `NAME { global: ...; local: ...; } OLDER;`, in which the names may be left out.
    fn version(&mut self, script: &mut Script) -> Result<(), Error> {
        self.word();
        self.expect("{")?;
        let mut patterns = &mut script.global;
        while !self.eat("}") {
            match self.word().ok_or_else(|| self.expected("a name or '}'"))? {
                "global" if self.eat(":") => patterns = &mut script.global,
                "local" if self.eat(":") => patterns = &mut script.local,
                "extern" if let Some(language) = self.word() => self.language(language, patterns)?,
                pattern => {
                    patterns.add(pattern)?;
                    self.expect(";")?;
                }
            }
        }
        while self.word().is_some() {}
        self.expect(";")
    }

    /// The block after `extern "LANGUAGE"`.
    fn language(&mut self, language: &str, patterns: &mut Patterns) -> Result<(), Error> {
        self.expect("{")?;
        while !self.eat("}") {
            // The names of C++ have colons in them, and match nothing here.
            match self.tokens.next().ok_or_else(|| self.expected("'}'"))? {
                pattern if pattern != ";" && language == "\"C\"" => patterns.add(pattern)?,
                _ => {}
            }
        }
        self.eat(";");
        Ok(())
    }
}

const PUNCTUATION: [char; 4] = ['{', '}', ';', ':'];

struct Tokens<'a>(&'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let after = |text: &'a str, end: &str| text.split_once(end).map_or("", |(_, rest)| rest);
        let mut rest = self.0.trim_start();
        while let Some(end) = rest.starts_with('#').then_some("\n").or(rest.starts_with("/*").then_some("*/")) {
            rest = after(rest, end).trim_start();
        }
        let length = match rest.chars().next()? {
            '"' => rest.len() - after(&rest[1..], "\"").len(),
            first if PUNCTUATION.contains(&first) => 1,
            _ => rest.find(|c: char| c.is_whitespace() || c == '#' || PUNCTUATION.contains(&c)).unwrap_or(rest.len()),
        };
        let token;
        (token, self.0) = rest.split_at(length);
        Some(token)
    }
}
