//! The stages from preprocessed text to an object.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use crate::diagnostic::{Diagnostic, Loc};
use crate::preprocess::Preprocessed;
use crate::syntax::lexer;
use crate::{CompileOptions, Error, Object, codegen, opt, parse};

/// Enough for the deepest nesting that the parser allows. Only the part that is touched takes memory.
const STACK_SIZE: usize = 256 << 20;

pub fn compile(name: &str, source: Preprocessed, options: &CompileOptions) -> Result<Object, Error> {
    let work = || {
        let (mut files, mut warnings) = (vec![name.to_owned()], Vec::new());
        let unit = lexer::tokenise(&source.text, &mut files).and_then(|mut tokens| {
            tokens.accesses_fenv |= options.accesses_fenv;
            parse::parse(&tokens, options.target, &mut warnings)
        });
        let object = unit.and_then(|mut unit| {
            unit.default_to(options.visibility);
            opt::optimise(&mut unit, options);
            codegen::generate(unit, files.clone(), options.target)
        });
        let file = |loc: Loc| files[loc.file as usize].clone();
        let mut object = object.map_err(|error| Error::Source {
            file: file(error.loc),
            line: error.loc.line,
            message: error.message,
        })?;
        let describe = |Diagnostic { loc, message }| format!("{}:{}: warning: {message}", file(loc), loc.line);
        object.warnings = source.warnings.into_iter().chain(warnings.into_iter().map(describe)).collect();
        Ok(object)
    };
    thread::scope(|scope| {
        let worker =
            thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work).map_err(Error::NoThread)?;
        worker.join().unwrap_or_else(|_| Err(Error::Internal(name.to_owned())))
    })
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
            let source = Preprocessed { text: mutant.join(" ").into_bytes(), warnings: Vec::new() };
            match compile("t.c", source, &CompileOptions::default()) {
                Ok(_) => accepted += 1,
                Err(error) => {
                    assert!(mutations > 0 && matches!(error, Error::Source { .. }), "{error}\n{}", mutant.join(" "))
                }
            }
        }
        assert!(accepted > 100, "too few mutants reached code generation");
    }
}
