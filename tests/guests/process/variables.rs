//! What gdb can say of a program that was compiled with `-g`.

use std::collections::BTreeSet;
use std::io::Write;

use capsweep::cc::CompileOptions;
use capsweep::{Machine, Program};

use super::gdb::{assert_says_in_order, transcript};
use super::{both_levels, compile_with};

/// Names, and values as gdb prints them.
type Variables = Vec<(String, String)>;

fn described(mut options: CompileOptions) -> CompileOptions {
    options.debug_info = true;
    options
}

#[test]
fn gdb_prints_variables_of_every_kind() {
    let script = [
        ("break probe", "Breakpoint 1"),
        ("continue", "probe ()"),
        ("up", "main (argc=1, argv=0x"),
        ("print *argv[0].ptr", "= 97 'a'"),
        ("print argv[1]", "= {ptr = 0x0}"),
        ("print first.name", "\"one\""),
        ("print first", "colour = BLUE, low = 5, high = -9, {real = 1.5, bits = 1069547520}}"),
        ("print first.next->value", "= 4\n"),
        ("print *last", "= {value = 4, next = 0x0, name = 0x0, colour = RED"),
        ("whatis last", "type = node *"),
        ("print pair", "= {first = 1, second = 1099511627776}"),
        ("print names[2].ptr", "\"two\""),
        ("print grid", "= {{1, 2, 3}, {4, 5, 6}}"),
        ("print handles[1].ptr + own", "= 99\n"),
        ("eval \"monitor cap %p\", &first.next", "state: live"),
        ("continue", "probe ()"),
        ("up", "main"),
        ("info locals", "shadowed = 2\n"),
        ("continue", "probe ()"),
        ("continue", "probe ()"),
        ("backtrace", "sum (list=0x"),
        ("up", "start="),
        ("print total_before", "= 13\n"),
        ("print total + p->value + list->value", "= 24\n"),
        ("up", "sum(&first"),
        ("print shadowed", "= 1\n"),
        ("continue", "probe ()"),
        ("up", "by_value (copy=..., scale=2.5, count=3)"),
        ("print copy.next->value + calls", "= 45\n"),
        ("print *lengths@3", "= {0, 1, 4}"),
        ("finish", "Value returned is"),
        ("continue", "probe ()"),
        ("up", "main"),
        ("eval \"monitor cap %p\", &first.next", "state: freed"),
        ("kill", "killed"),
    ];
    // Looking for bugs moves variables out of their frames.
    for (mut options, finds_bugs) in
        both_levels().map(described).into_iter().flat_map(|options| [(options.clone(), false), (options, true)])
    {
        options.helps_find_bugs = finds_bugs;
        let builder = Machine::builder(&compile_with("described.c", &options));
        let mut machine = builder.configure(|settings| settings.find_bugs = finds_bugs).build().unwrap();
        let Some((_, output)) = transcript(&mut machine, &script.map(|step| step.0)) else { return };
        assert_says_in_order(&output, &script.map(|step| step.1));
    }
}

/// The line, and the variables there, at each instruction of `shuffle` and of `mix`.
fn steps_through_shuffle(options: &CompileOptions) -> Option<Vec<(u32, Variables)>> {
    let mut script = tempfile::NamedTempFile::new().unwrap();
    let walk = "up-silently\nset $end = $pc\ndown-silently\nwhile $pc != $end\necho @\nframe\ninfo args\ninfo locals\nnexti\nend\n";
    script.write_all(walk.as_bytes()).unwrap();
    let source = format!("source {}", script.path().display());
    let mut machine = Machine::new(&compile_with("shuffled.c", options)).unwrap();
    let (_, output) =
        transcript(&mut machine, &["set print frame-info source-line", "break shuffle", "continue", &source, "kill"])?;
    let step = |text: &str| {
        let line = text.split('\t').find_map(|word| word.parse().ok()).unwrap_or_else(|| panic!("no line in {text}"));
        let variables = text.lines().filter(|line| !line.contains('\t')).filter_map(|line| line.split_once(" = "));
        (line, variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
    };
    Some(output.split('@').skip(1).map(step).collect())
}

/// Unoptimised code keeps its variables in memory, so it shows which values can be seen together on each line.
#[test]
fn an_optimised_variable_has_its_true_value_or_none() {
    let [Some(plain), Some(optimised)] = both_levels().map(|options| steps_through_shuffle(&described(options))) else {
        return;
    };
    let is_known = |variable: &&(String, String)| !variable.1.contains("optimized out");
    assert!(plain.iter().flat_map(|(_, variables)| variables).all(|variable| is_known(&variable)));
    let mut seen = BTreeSet::new();
    for (line, variables) in &optimised {
        let known: Vec<_> = variables.iter().filter(is_known).collect();
        let mut on_line = plain.iter().filter(|step| step.0 == *line).peekable();
        let is_possible = on_line.peek().is_none() || on_line.any(|step| known.iter().all(|one| step.1.contains(one)));
        assert!(is_possible, "line {line} never has {known:?}");
        seen.extend(known.into_iter().map(|variable| variable.0.as_str()));
    }
    for name in ["seed", "round", "current", "previous", "sometimes", "a", "b", "record", "left", "both"] {
        assert!(seen.contains(name), "{name} is never shown");
    }
}

#[test]
fn describing_a_program_does_not_change_its_code() {
    let loaded = |program: &Program| {
        let image = capsweep_elf::Image::parse(program.bytes()).unwrap();
        [".text", ".data", ".rodata"].map(|name| image.section(name).unwrap().1.to_vec())
    };
    for file in ["described.c", "shuffled.c", "signals.c"] {
        for options in both_levels() {
            let (plain, described) = (compile_with(file, &options), compile_with(file, &described(options)));
            assert!(plain.bytes().len() < described.bytes().len() && loaded(&plain) == loaded(&described), "{file}");
        }
    }
}
