//! Good and bad files. Those built by GCC are checked against what binutils says of them.

use std::path::Path;
use std::process::Command;

use capsweep_elf::{ElfError, Foreign, FrameState, Image, Kind};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

const CLASS: usize = 4;
const OS_ABI: usize = 7;
const TYPE: usize = 16;
const MACHINE: usize = 18;
const ENTRY: usize = 24;
const FLAGS: usize = 48;
const FLAGS_OF_32_BIT_FILE: usize = 36;
const SECOND_SEGMENT: usize = 120;

/// Offsets into a file, with the bytes to put there.
type Changes<'a> = &'a [(usize, &'a [u8])];

/// A Linux program with a page of code at 0x10000 and a page of data at 0x20000, and then `changes`.
fn program(changes: Changes) -> Vec<u8> {
    let mut file = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x02\0\xf3\0\x01\0\0\0".to_vec();
    file.extend([0x100b0_u64, 64, 0].map(u64::to_le_bytes).concat());
    file.extend([5_u16, 0, 64, 56, 2, 64, 0, 0].map(u16::to_le_bytes).concat());
    file.extend([5 << 32 | 1_u64, 0, 0x10000, 0x10000, 0x100, 0x100, 0x1000].map(u64::to_le_bytes).concat());
    file.extend([6 << 32 | 1_u64, 0x100, 0x20000, 0x20000, 0x10, 0x1000, 0x1000].map(u64::to_le_bytes).concat());
    file.resize(0x110, 0);
    for &(offset, bytes) in changes {
        file[offset..offset + bytes.len()].copy_from_slice(bytes);
    }
    file
}

fn refusal(changes: Changes) -> ElfError {
    Image::parse(program(changes)).unwrap_err()
}

#[test]
fn headers_choose_the_interface() {
    let image = Image::parse(program(&[])).unwrap();
    assert_eq!((image.kind(), image.extent()), (Kind::Linux, 0x10000..0x21000));
    assert_eq!(image.program_headers().address, Some(0x10040));
    assert_eq!(Image::parse(program(&[(FLAGS, &[5, 0, 3])])).unwrap().kind(), Kind::CheriBsd);
    assert_eq!(refusal(&[(OS_ABI, &[9])]), ElfError::PlainFreeBsd);
    assert_eq!(refusal(&[(TYPE, &[1])]), ElfError::NotExecutable("an object file"));
}

#[test]
fn foreign_machines_are_named() {
    let cases: [(Changes, _); 6] = [
        (&[(MACHINE, &[62])], Foreign::X86_64),
        (&[(MACHINE, &[183])], Foreign::AArch64),
        (&[(MACHINE, &[183]), (FLAGS, &[0, 0, 1])], Foreign::Morello),
        (&[(CLASS, &[1])], Foreign::Rv32),
        (&[(CLASS, &[1]), (FLAGS_OF_32_BIT_FILE, &[9, 0, 3])], Foreign::Cheriot),
        (&[(MACHINE, &[8])], Foreign::Other(8)),
    ];
    for (changes, machine) in cases {
        assert_eq!(refusal(changes), ElfError::Foreign(machine));
    }
    assert!(refusal(&[(MACHINE, &[8])]).to_string().contains("MIPS"));
}

#[test]
fn every_prefix_is_truncated() {
    let file = program(&[]);
    assert_eq!(Image::parse(&file[..0]).unwrap_err(), ElfError::Empty);
    assert_eq!(Image::parse(&b"#!/bin/sh\n"[..]).unwrap_err(), ElfError::NotElf);
    for size in 1..file.len() {
        assert!(matches!(Image::parse(&file[..size]), Err(ElfError::Truncated { .. })), "{size} bytes");
    }
}

#[test]
fn contradictions_are_explained() {
    let cases: [(Changes, _); 4] = [
        (&[(ENTRY, &[0, 0, 2])], "the entry point 0x20000 is not in any code"),
        (&[(SECOND_SEGMENT + 16, &[0x80, 0, 1])], "the segments at 0x10000 and 0x10080 overlap"),
        (&[(SECOND_SEGMENT + 40, &[1, 0])], "the segment at 0x20000 is larger in the file than in memory"),
        (&[(SECOND_SEGMENT + 40, &[0xff; 8])], "the segment at 0x20000 wraps around the address space"),
    ];
    for (changes, explanation) in cases {
        assert_eq!(refusal(changes), ElfError::Inconsistent(explanation.into()));
    }
}

const SOURCE: &str = "int counter;
int leaf(int x) { return x + counter; }
int middle(int x) {
    return leaf(x) * 3;
}
void _start(void) { middle(1); }
";

/// Builds [`SOURCE`] at `target/tmp/NAME`, if there is a cross-compiler.
fn build(name: &str, flags: &[&str]) -> Option<Vec<u8>> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
    let source = format!("{name}.c");
    std::fs::write(folder.join(&source), SOURCE).unwrap();
    let mut compiler = Command::new("riscv64-linux-gnu-gcc");
    let Ok(status) = compiler.current_dir(folder).args(flags).args(["-g", "-nostdlib", &source, "-o", name]).status()
    else {
        capsweep_oracles::skip_without("riscv64-linux-gnu-gcc");
        return None;
    };
    assert!(status.success());
    Some(std::fs::read(folder.join(name)).unwrap())
}

#[test]
fn symbols_and_lines_agree_with_addr2line() {
    for (name, version) in [("lines4", "-gdwarf-4"), ("lines5", "-gdwarf-5")] {
        let Some(file) = build(name, &["-static", version]) else { return };
        let image = Image::parse(file).unwrap();
        let (start, code) = image.section(".text").unwrap();
        let addresses: Vec<_> = (start..start + code.len() as u64).step_by(2).collect();
        let mut oracle = Command::new("riscv64-linux-gnu-addr2line");
        oracle.current_dir(env!("CARGO_TARGET_TMPDIR")).args(["-fpse", name]);
        let expected = oracle.args(addresses.iter().map(|address| format!("{address:#x}"))).output().unwrap().stdout;
        let describe = |&address| {
            format!("{} at {}\n", image.symbols().covering(address).unwrap().name, image.source_line(address).unwrap())
        };
        assert_eq!(addresses.iter().map(describe).collect::<String>(), String::from_utf8(expected).unwrap());
        assert_eq!(image.source_line(start + code.len() as u64), None);
    }
}

#[test]
fn a_caller_is_found_through_the_stack() {
    let Some(file) = build("frames", &["-static"]) else { return };
    let image = Image::parse(file).unwrap();
    let middle = image.symbols().named("middle").unwrap();
    // Unoptimised code keeps the return address and the caller's frame pointer just under its frame pointer.
    let stack = |address| [(0x8ff8, 0x1234), (0x8ff0, 0x9100)].iter().find(|slot| slot.0 == address).map(|slot| slot.1);
    let inside = FrameState { pc: middle.address + middle.size / 2, stack: 0x8f00, frame: 0x9000, link: Some(0x4444) };
    assert_eq!(
        image.caller(&inside, 0, stack),
        Some(FrameState { pc: 0x1233, stack: 0x9000, frame: 0x9100, link: None })
    );
    let entering = FrameState { pc: middle.address, ..inside };
    assert_eq!(image.caller(&entering, 0, stack), Some(FrameState { pc: 0x4443, link: None, ..inside }));
}

#[test]
fn programs_that_need_a_linux_loader_are_refused() {
    let Some(library) = build("library", &["-shared", "-fPIC", "-Wl,-soname,library"]) else { return };
    assert_eq!(Image::parse(library).unwrap_err(), ElfError::NotExecutable("a shared library"));
    assert_eq!(Image::parse(build("dynamic", &["-pie"]).unwrap()).unwrap_err(), ElfError::DynamicLinux);
}

#[test]
fn damage_never_panics() {
    let Some(mut original) = build("damaged", &["-pie", "-Wl,-z,max-page-size=256,-z,common-page-size=256"]) else {
        return;
    };
    original[FLAGS + 2] = 3;
    let mut random = SmallRng::seed_from_u64(1);
    let mut accepted = 0;
    for _ in 0..8_000 {
        let mut file = original.clone();
        for _ in 0..random.random_range(1..4) {
            let size = 1 << random.random_range(0..4);
            let offset = random.random_range(0..file.len() / size) * size;
            file[offset..offset + size].fill([0, 0x7f, 0xff, random.random()][random.random_range(0..4)]);
        }
        match Image::parse(file) {
            Ok(image) => {
                let frame = FrameState { pc: image.entry(), stack: 0x1000, frame: u64::MAX, link: Some(0) };
                let _ = (image.source_line(frame.pc), image.caller(&frame, 0, Some), image.cap_relocs());
                accepted += 1;
            }
            Err(error) => assert_eq!(error.to_string().lines().count(), 1),
        }
    }
    assert!((1..8_000).contains(&accepted));
}
