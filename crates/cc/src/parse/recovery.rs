//! Going on after an error, so that one run reports several.

use super::Parser;
use crate::diagnostic::{Diagnostic, Loc, Result, Severity, Warning};
use crate::syntax::lexer::TokenKind;

const MOST_ERRORS: usize = 20;

impl Parser<'_> {
    pub(super) fn warn(&mut self, warning: Warning, loc: Loc, message: String) {
        let Some(severity) = self.input.pragmas.severities.at(loc).of(warning) else { return };
        let flag = if severity == Severity::Error { "-Werror=" } else { "-W" };
        self.diagnostics.push(Diagnostic { loc, severity, message: format!("{message} [{flag}{}]", warning.name()) });
    }

    /// Reads a statement or a declaration. If it is wrong, notes the error and skips it.
    pub(super) fn recovering(&mut self, read: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let start = self.position;
        let scopes = self.scopes.len();
        let exits = self.body.exits();
        let Err(mut error) = read(self) else { return Ok(()) };
        self.errors += usize::from(error.severity != Severity::Consequence);
        if self.errors == MOST_ERRORS && error.severity == Severity::Error {
            error.message += &format!("; stopping after {MOST_ERRORS} errors");
            error.severity = Severity::Fatal;
        }
        if self.peek().kind == TokenKind::End {
            error.severity = Severity::Fatal;
        }
        if error.severity == Severity::Fatal {
            return Err(error);
        }
        self.diagnostics.push(*error);
        self.scopes.truncate(scopes);
        self.body.restore_exits(exits);
        self.pending_lengths.clear();
        self.in_static_initialiser = false;
        self.position = start;
        self.skip_item();
        Ok(())
    }

    /// Skips to the end of a statement or a declaration, and doubts the names in it: it may have declared them.
    fn skip_item(&mut self) {
        let start = self.position;
        let is_for = self.at("for");
        let (mut braces, mut parentheses) = (0, 0);
        // Whether the outermost braces are a block's, and not an initialiser's or a type's.
        let mut is_block = false;
        let mut previous = ")";
        while self.peek().kind != TokenKind::End && (braces > 0 || !self.at("}") || self.position == start) {
            let token = self.advance();
            if token.kind == TokenKind::Identifier {
                self.doubted.insert(token.text);
            }
            let mut is_end = false;
            match token.text {
                "(" => parentheses += 1,
                ")" => parentheses -= 1,
                "{" => {
                    is_block = if braces == 0 { matches!(previous, ")" | ";" | "else" | ":") } else { is_block };
                    braces += 1;
                }
                "}" => {
                    braces -= 1;
                    is_end = braces < 0 || braces == 0 && is_block && parentheses <= 0;
                }
                ";" => is_end = braces == 0 && (!is_for || parentheses <= 0),
                _ => {}
            }
            if is_end && !self.at("else") {
                return;
            }
            previous = token.text;
        }
    }

    /// An error about a name that is not declared, unless an earlier error accounts for that.
    pub(super) fn undeclared(&self, name: &str, loc: Loc, message: String) -> Box<Diagnostic> {
        loc.diagnose(if self.doubted.contains(name) { Severity::Consequence } else { Severity::Error }, message)
    }
}
