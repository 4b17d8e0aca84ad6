//! The stages from preprocessed text to an object.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::diagnostic::{Diagnostic, Excerpts, Origin, Severities, Severity, Warning};
use crate::preprocess::Preprocessed;
use crate::syntax::lexer;
use crate::syntax::pragma::Pragmas;
use crate::{CompileOptions, Error, Object, codegen, opt, parse};

/// Enough for the deepest nesting that the parser allows. Only the part that is touched takes memory.
const STACK_SIZE: usize = 256 << 20;

pub fn compile(name: &str, source: Preprocessed, options: &CompileOptions) -> Result<Object, Error> {
    let work = || translate(name, &source, options);
    thread::scope(|scope| {
        let worker =
            thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work).map_err(Error::NoThread)?;
        worker.join().unwrap_or_else(|_| Err(Error::Internal(name.to_owned())))
    })
}

fn translate(name: &str, source: &Preprocessed, options: &CompileOptions) -> Result<Object, Error> {
    let severities = Severities::from_flags(&options.warning_flags);
    let mut messages = match severities.of(Warning::Preprocessor) {
        Some(Severity::Error) if !source.warnings.is_empty() => {
            return Err(Error::Preprocessor(source.warnings.join(" [-Werror]\n") + " [-Werror]"));
        }
        Some(_) => source.warnings.clone(),
        None => Vec::new(),
    };
    let mut files = vec![name.to_owned()];
    let mut diagnostics = Vec::new();
    let pragmas = Pragmas::new(severities, options.accesses_fenv);
    let object = lexer::tokenise(&source.text, options.dialect, pragmas, &mut files).and_then(|tokens| {
        let Some(mut unit) = parse::parse(&tokens, options, &mut diagnostics)? else { return Ok(None) };
        unit.default_to(options.visibility);
        opt::optimise(&mut unit, options);
        codegen::generate(unit, files.clone(), options).map(Some)
    });
    let object = object.unwrap_or_else(|error| {
        diagnostics.push(*error);
        None
    });

    diagnostics.retain(|diagnostic| diagnostic.severity != Severity::Consequence);
    let mut excerpts = Excerpts::new(&source.text, &source.origin, &files);
    for Diagnostic { loc, severity, message } in &diagnostics {
        let (file, excerpt) = (&files[loc.file as usize], excerpts.at(*loc));
        let kind = if *severity == Severity::Warning { "warning" } else { "error" };
        messages.push(format!("{file}:{}:{}: {kind}: {message}\n{}", loc.line, excerpt.column, excerpt.text));
    }
    match (diagnostics.into_iter().find(|diagnostic| diagnostic.severity != Severity::Warning), object) {
        (Some(Diagnostic { loc, message, .. }), _) => Err(Error::Source {
            file: files[loc.file as usize].clone(),
            line: loc.line,
            column: excerpts.at(loc).column,
            message,
            report: messages.join("\n"),
        }),
        (None, Some(mut object)) => {
            object.warnings = messages;
            note_sources(&mut object, &source.origin, options);
            Ok(object)
        }
        (None, None) => Err(Error::Internal(name.to_owned())),
    }
}

/// Records what a fault report or a debugger needs to find the source again.
fn note_sources(object: &mut Object, origin: &Origin, options: &CompileOptions) {
    let size = |(index, name): (usize, &String)| match origin {
        Origin::Text(text) if index == 0 => text.len() as u64,
        _ => std::fs::metadata(name).map_or(0, |file| file.len()),
    };
    if matches!(origin, Origin::Itself) {
        return;
    }
    object.debug.file_sizes = object.files.iter().enumerate().map(size).collect();
    let directory = std::env::current_dir().unwrap_or_default().to_string_lossy().into_owned();
    let remapped = options.preprocessor_args.iter().rev().find_map(|flag| {
        let (old, new) = flag.to_str()?.strip_prefix("-ffile-prefix-map=")?.split_once('=')?;
        Some(format!("{new}{}", directory.strip_prefix(old)?))
    });
    object.debug.directory = remapped.unwrap_or(directory);
}

/// Does `work` on each item, on as many threads as there are cores. The first item's error is the one reported.
pub fn in_parallel<T: Sync, R: Send>(
    items: &[T],
    work: impl Fn(&T) -> Result<R, Error> + Sync,
) -> Result<Vec<R>, Error> {
    let next = AtomicUsize::new(0);
    let worker = || {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indices.map_while(|index| Some((index, work(items.get(index)?)))).collect::<Vec<_>>()
    };
    let threads = thread::available_parallelism().map_or(1, usize::from).min(items.len());
    let mut results = thread::scope(|scope| {
        let helpers: Vec<_> =
            (1..threads).map_while(|_| thread::Builder::new().spawn_scoped(scope, worker).ok()).collect();
        let mut results = worker();
        results.extend(
            helpers
                .into_iter()
                .flat_map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
        );
        results
    });
    results.sort_by_key(|result| result.0);
    results.into_iter().map(|result| result.1).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = r#"
        typedef struct node { struct node * next ; int bits : 5 ; union { double d ; char c [ 8 ] ; } ; } node ;
        enum e { A = 1 , B } ; static node all [ ] = { [ 1 ] . next = all , 2 , { . c = "x" } } ; _Thread_local long t ;
        int f ( int n , ... ) ; static inline long double g ( node v , float x ) { return v . d * x ; }
        int f ( int n , ... ) { __builtin_va_list l ; __builtin_va_start ( l , n ) ; int a [ n ] [ 2 ] ; _Atomic int k = 0 ;
            static void * to [ ] = { && top } ; node v = __builtin_va_arg ( l , node ) , * p = & v ; __intcap u = ( __intcap ) p ;
            top : for ( int i = 0 ; i < n ; i ++ ) switch ( a [ i ] [ 1 ] ) { case A ... 3 : k += p -> bits -- ; break ; default : continue ; }
            do v = n ? ( node ) { p } : * all ; while ( ! ( u &= ~ 1 ) || sizeof a > ( __int128 ) t << B ) ;
            if ( __atomic_fetch_add ( & t , 1 , 0 ) && __builtin_cheri_tag_get ( p ) ) goto * to [ 0 ] ; else ( void ) 0 ;
            { static _Atomic node a ; _Complex double z = 1 + 2.0i ; a = v ; z *= ~ z / __imag__ z ; n = ( __cheri_addr int ) p + ! z ; }
            return ( { typeof ( n ) r = - g ( v , 1.5 ) ; _Generic ( r , int : r / 2 ) ; } ) ; }"#;

    /// Most mutants are not C. Each has to get an error or an object, and never a panic.
    #[test]
    fn mangled_programs_never_crash_the_compiler() {
        let words: Vec<&str> = SAMPLE.split_whitespace().collect();
        let mut state = 1u64;
        let mut below = |limit: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (state >> 33) as usize % limit
        };
        let mut accepted = 0;
        for mutations in (0..4000).map(|case| if case == 0 { 0 } else { 1 + case % 2 }) {
            let mut mutant = words.clone();
            for _ in 0..mutations {
                let (start, source) = (below(mutant.len() - 3), below(words.len() - 3));
                mutant.splice(start..start + below(3), words[source..source + below(3)].iter().copied());
            }
            let source =
                Preprocessed { text: mutant.join(" ").into_bytes(), warnings: Vec::new(), origin: Origin::Itself };
            let options = CompileOptions { debug_info: mutations != 1, ..CompileOptions::default() };
            match compile("t.c", source, &options) {
                Ok(_) => accepted += 1,
                Err(error) => {
                    assert!(mutations > 0 && matches!(error, Error::Source { .. }), "{error}\n{}", mutant.join(" "))
                }
            }
        }
        assert!(accepted > 100, "too few mutants reached code generation");
    }
}
