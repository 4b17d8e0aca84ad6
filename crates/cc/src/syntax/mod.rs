//! What C programs are made of: tokens, types, and the typed tree that the parser builds.

pub mod ast;
pub mod constant;
pub mod lexer;
pub mod pragma;
pub mod types;
