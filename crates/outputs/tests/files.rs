//! Outputs, against the host's own file system.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use capsweep_outputs::{Error, Files};
use tempfile::tempdir;

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn an_input_is_refused_under_every_name_and_in_either_order() {
    let folder = tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    fs::write(at("input"), "precious").unwrap();
    fs::hard_link(at("input"), at("hard")).unwrap();
    symlink("input", at("soft")).unwrap();
    symlink(".", at("here")).unwrap();
    for name in ["input", "hard", "soft", "here/./input"] {
        let mut files = Files::default();
        files.input(at("input")).unwrap();
        assert!(matches!(files.output(at(name)), Err(Error::Clash { .. })), "{name}");

        let mut files = Files::default();
        let _output = files.output(at(name)).unwrap();
        assert!(matches!(files.input(at("input")), Err(Error::Clash { .. })), "{name}");
    }
    assert_eq!(fs::read_to_string(at("input")).unwrap(), "precious");
}

#[test]
fn two_names_of_a_file_that_does_not_exist_yet_clash() {
    let folder = tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    symlink("new", at("dangling")).unwrap();
    symlink(".", at("here")).unwrap();
    let mut files = Files::default();
    let _output = files.output(at("new")).unwrap();
    for name in ["new", "dangling", "here/new"] {
        assert!(matches!(files.output(at(name)), Err(Error::Clash { .. })), "{name}");
    }
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 2, "claiming leaves no file");
}

#[test]
fn a_file_is_replaced_behind_its_link_and_keeps_its_permissions() {
    let folder = tempdir().unwrap();
    let file = folder.path().join("file");
    let link = folder.path().join("link");
    fs::write(&file, "a long old text").unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
    symlink("file", &link).unwrap();

    Files::default().output(&link).unwrap().write("new").unwrap();
    assert_eq!(fs::read_to_string(&file).unwrap(), "new");
    assert!(link.is_symlink());
    assert_eq!(mode(&file), 0o640);

    Files::default().output(&link).unwrap().executable().write("code").unwrap();
    assert_eq!(mode(&file), 0o750);
}

#[test]
fn a_new_file_has_the_usual_permissions() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("usual"), "").unwrap();
    Files::default().output(folder.path().join("new")).unwrap().write("").unwrap();
    assert_eq!(mode(&folder.path().join("new")), mode(&folder.path().join("usual")));
}

#[test]
fn a_failed_write_leaves_the_old_file_and_nothing_else() {
    let folder = tempdir().unwrap();
    let file = folder.path().join("file");
    fs::write(&file, "old").unwrap();
    let outcome = Files::default().output(&file).unwrap().write_with(|out| {
        out.write_all(&[0; 1 << 16])?;
        Err(io::ErrorKind::StorageFull.into())
    });
    assert!(outcome.is_err());
    assert_eq!(fs::read_to_string(&file).unwrap(), "old");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

#[test]
fn a_place_that_cannot_be_written_is_refused_at_once() {
    let folder = tempdir().unwrap();
    symlink("loop", folder.path().join("loop")).unwrap();
    for name in ["missing/file", "missing/", ".", "loop"] {
        assert!(matches!(Files::default().output(folder.path().join(name)), Err(Error::Write { .. })), "{name}");
    }
}

#[test]
fn pipes_and_devices_are_written_in_place_and_may_be_shared() {
    let folder = tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let mut files = Files::default();
    let output = files.output(&pipe).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| output.write("through").unwrap());
        assert_eq!(fs::read_to_string(&pipe).unwrap(), "through");
    });
    assert!(fs::metadata(&pipe).unwrap().file_type().is_fifo());

    for _ in 0..2 {
        assert!(files.output("/dev/null").unwrap().is_stream());
    }
}

#[test]
fn an_open_descriptor_is_added_to() {
    let folder = tempdir().unwrap();
    let log = folder.path().join("log");
    fs::write(&log, "first ").unwrap();
    let open = File::options().append(true).open(&log).unwrap();
    Files::default().output(format!("/dev/fd/{}", open.as_raw_fd())).unwrap().write("second").unwrap();
    assert_eq!(fs::read_to_string(&log).unwrap(), "first second");
}
