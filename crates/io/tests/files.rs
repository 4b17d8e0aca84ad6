//! The sandbox, the temporary folder and scratch copies, against real host folders.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use capsweep_engine::{Engine, SimConfig};
use capsweep_io::{
    Descriptors, Errno, FileKind, Follow, Io, IoConfig, Lock, LockRules, LockStyle, OpenFile, OpenFlags, Refusal,
};
use tempfile::TempDir;

/// A granted folder that holds `data` and `sub/deep`, beside a file `secret` that is not granted.
struct Guest {
    io: Io,
    descriptors: Descriptors,
    granted: PathBuf,
    host: TempDir,
}

impl Guest {
    fn new(scratch: bool) -> Self {
        // Not under /tmp, where the private folder would hide what the test means to have refused.
        let host = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let granted = host.path().canonicalize().unwrap().join("granted");
        fs::create_dir_all(granted.join("sub")).unwrap();
        fs::write(granted.join("data"), "original").unwrap();
        fs::write(granted.join("sub/deep"), "deep").unwrap();
        fs::write(host.path().join("secret"), "secret").unwrap();
        let mut config = IoConfig::default();
        config.folders.push(granted.clone());
        config.scratch = scratch;
        let io = Io::new(Engine::sim(SimConfig::default()), config).unwrap();
        Self { descriptors: Descriptors::new(&io), io, granted, host }
    }

    fn at(&self, path: &str) -> PathBuf {
        self.descriptors.locate(None, path.as_bytes()).unwrap()
    }

    fn read(&self, path: &str) -> Result<String, Errno> {
        let mut buffer = [0; 64];
        let length = self.descriptors.open(&self.at(path), OpenFlags::READ, 0)?.read(&mut buffer)?;
        Ok(String::from_utf8_lossy(&buffer[..length]).into())
    }

    fn append(&self, path: &str, text: &str) -> Result<usize, Errno> {
        let flags = OpenFlags::WRITE | OpenFlags::CREATE | OpenFlags::APPEND;
        self.descriptors.open(&self.at(path), flags, 0o666)?.write(text.as_bytes())
    }

    fn open(&self, path: &str, flags: OpenFlags) -> Arc<OpenFile> {
        self.descriptors.open(&self.at(path), flags, 0).unwrap()
    }

    fn lock(&self, file: &OpenFile, wanted: Lock) -> Result<(), Errno> {
        self.io.files().request_lock(file, wanted, LockRules::Linux)?.attempt(None)
    }

    fn list(&self, path: &str) -> Vec<String> {
        let mut names = Vec::new();
        let folder = self.descriptors.open(&self.at(path), OpenFlags::READ, 0).unwrap();
        let note = |entry: &capsweep_io::Entry, _| {
            names.push(entry.name.to_string_lossy().into_owned());
            true
        };
        folder.read_entries(note).unwrap();
        assert_eq!(names.drain(..2).collect::<Vec<_>>(), [".", ".."]);
        names
    }

    /// A run of changes that touches every operation, with the outcome of each and what is left.
    fn rearrange(&self) -> String {
        let files = self.io.files();
        let outcomes = [
            self.append("data", "+more").map(drop),
            self.append("sub/new", "new").map(drop),
            self.append("missing/new", "").map(drop),
            self.append("data/new", "").map(drop),
            files.create_folder(&self.at("sub"), 0o777),
            files.remove_folder(&self.at("sub")),
            files.remove_file(&self.at("sub")),
            files.rename(&self.at("sub"), &self.at("moved")),
            files.remove_file(&self.at("sub/deep")),
            files.link(&self.at("moved/deep"), Follow::No, &self.at("twin")),
            files.remove_file(&self.at("moved/deep")),
            files.symlink(Path::new("moved/new"), &self.at("link")),
            files.create_folder(&self.at("sub"), 0o777),
            files.rename(&self.at("data"), &self.at("sub/data")),
            files.set_permissions(&self.at("twin"), 0o640),
            files.set_permissions(&self.at("twin"), 0o4755),
        ];
        let contents = ["data", "sub/data", "sub/deep", "link", "twin"].map(|path| self.read(path));
        let mode = files.stat(&self.at("twin"), Follow::No).unwrap().permissions;
        format!("{outcomes:?} {contents:?} {:?} {mode:o}", [".", "sub", "moved"].map(|path| self.list(path)))
    }
}

#[test]
fn no_path_leads_out_of_the_granted_folder() {
    let guest = Guest::new(false);
    let secret = guest.host.path().join("secret");
    symlink(&secret, guest.granted.join("absolute")).unwrap();
    symlink("../secret", guest.granted.join("relative")).unwrap();
    symlink("..", guest.granted.join("up")).unwrap();
    for path in ["../secret", "sub/../../secret", "absolute", "relative", "up/secret", secret.to_str().unwrap()] {
        assert!(guest.read(path).is_err(), "{path}");
        assert!(guest.io.files().link(&guest.at(path), Follow::Yes, &guest.at("twin")).is_err(), "{path}");
        assert!(guest.io.files().set_permissions(&guest.at(path), 0).is_err(), "{path}");
        assert!(guest.append(path, "x").is_err(), "{path}");
    }
    assert_eq!(fs::read_to_string(secret).unwrap(), "secret");
    assert_eq!(guest.io.files().set_permissions(&guest.at("data"), 0o4755), Err(Errno::EPERM));
    assert_eq!(guest.io.files().remove_folder(&guest.granted), Err(Errno::EBUSY));
}

#[test]
fn paths_may_wander_if_they_end_inside() {
    let guest = Guest::new(false);
    symlink(guest.granted.join("sub"), guest.granted.join("absolute")).unwrap();
    symlink("loop", guest.granted.join("loop")).unwrap();
    assert_eq!(guest.read("../granted/data").unwrap(), "original");
    assert_eq!(guest.read("absolute/../data").unwrap(), "original");
    assert_eq!(guest.read("loop"), Err(Errno::ELOOP));
    assert_eq!(guest.read("data/"), Err(Errno::ENOTDIR));
    assert_eq!(guest.read("missing/../data"), Err(Errno::ENOENT));
    for ancestor in guest.granted.ancestors() {
        assert_eq!(guest.io.files().stat(ancestor, Follow::No).unwrap().kind, FileKind::Directory);
    }
    assert_eq!(guest.io.take_refusal(), None);
}

#[test]
fn no_error_tells_whether_the_host_has_a_path_and_only_one_that_it_has_gets_a_hint() {
    let guest = Guest::new(false);
    assert_eq!(guest.read("/etc/localtime"), Err(Errno::ENOENT));
    assert_eq!(guest.read("../missing"), Err(Errno::ENOENT));
    assert_eq!(guest.append("../missing/new", ""), Err(Errno::ENOENT));
    assert_eq!(guest.io.take_refusal(), None);

    assert_eq!(guest.read("../secret"), Err(Errno::ENOENT));
    fs::create_dir(guest.host.path().join("folder")).unwrap();
    assert_eq!(guest.append("../folder/new", ""), Err(Errno::ENOENT));
    assert_eq!(["../secret", "../missing"].map(|path| guest.append(path, "")), [Err(Errno::EACCES); 2]);
    let refusal = guest.io.take_refusal().unwrap();
    let outside = guest.granted.parent().unwrap();
    assert_eq!(refusal, Refusal::Path(outside.join("secret")));
    assert!(refusal.to_string().ends_with(&format!("--dir {outside:?}")), "{refusal}");
    assert_eq!(guest.io.take_refusal(), None);
}

#[test]
fn each_machine_has_a_temporary_folder_of_its_own_which_is_kept_unless_it_holds_no_data() {
    let (first, second) = (Guest::new(false), Guest::new(false));
    first.append("/tmp/capsweep-private-note", "mine").unwrap();
    assert_eq!(first.read("/var/tmp/capsweep-private-note").unwrap(), "mine");
    assert_eq!(second.read("/tmp/capsweep-private-note"), Err(Errno::ENOENT));
    assert!(!Path::new("/tmp/capsweep-private-note").exists());

    second.append("/tmp/passing", "soon gone").unwrap();
    second.append("/tmp/lock", "").unwrap();
    let [kept, emptied] = [&first, &second].map(|guest| guest.io.files().kept_files().unwrap().to_owned());
    second.io.files().remove_file(Path::new("/tmp/passing")).unwrap();
    assert_eq!(second.io.files().kept_files(), None);
    drop((first, second));
    assert!(!emptied.exists());
    assert_eq!(fs::read_to_string(kept.join("capsweep-private-note")).unwrap(), "mine");
    fs::remove_dir_all(kept).unwrap();
}

#[test]
fn a_scratch_copy_is_the_same_file_through_every_name_and_descriptor() {
    for scratch in [false, true] {
        let guest = Guest::new(scratch);
        let files = guest.io.files();
        fs::hard_link(guest.granted.join("data"), guest.granted.join("sub/twin")).unwrap();
        let reader = guest.open("data", OpenFlags::READ);
        let mut text = [0; 16];
        assert_eq!(reader.read(&mut text[..4]), Ok(4));
        let before = reader.stat().unwrap();

        files.rename(&guest.at("data"), &guest.at("moved")).unwrap();
        assert_eq!(files.stat(&guest.at("moved"), Follow::No), Ok(before));
        guest.append("moved", "+more").unwrap();
        assert_eq!(reader.read(&mut text[4..]), Ok(9));
        assert_eq!(&text[..13], b"original+more");
        assert_eq!(guest.read("sub/twin").unwrap(), "original+more");
        files.remove_file(&guest.at("sub/twin")).unwrap();
        let after = reader.stat().unwrap();
        assert_eq!((after.inode, after.links), (before.inode, 1));

        let orphan = guest.open("sub/deep", OpenFlags::READ);
        files.remove_file(&guest.at("sub/deep")).unwrap();
        assert_eq!((orphan.read(&mut text), orphan.stat().unwrap().links), (Ok(4), 0));
    }
}

#[test]
fn a_scratch_folder_behaves_as_the_real_one_and_leaves_it_alone() {
    let (direct, scratch) = (Guest::new(false), Guest::new(true));
    let reader = scratch.descriptors.open(&scratch.at("data"), OpenFlags::READ, 0).unwrap();
    assert_eq!(scratch.io.files().set_open_permissions(&reader, 0), Err(Errno::EROFS));
    assert_eq!(scratch.rearrange(), direct.rearrange());

    assert_eq!(fs::read_to_string(direct.granted.join("sub/data")).unwrap(), "original+more");
    assert_eq!(fs::metadata(direct.granted.join("twin")).unwrap().permissions().mode() & 0o7777, 0o640);
    assert_eq!(fs::read_to_string(scratch.granted.join("data")).unwrap(), "original");
    assert_eq!(fs::read_dir(&scratch.granted).unwrap().count(), 2);
    assert_eq!(fs::read_dir(scratch.granted.join("sub")).unwrap().count(), 1);
}

#[test]
fn a_repeatable_run_sees_neither_the_hosts_clock_nor_its_inode_numbers() {
    let [first, second] = [(); 2].map(|()| {
        let guest = Guest::new(false);
        guest.append("new", "text").unwrap();
        std::thread::sleep(std::time::Duration::from_millis(10));
        guest.io.files().stat(&guest.at("new"), Follow::Yes).unwrap()
    });
    assert_eq!(first, second);
}

fn record(table: &Descriptors, range: std::ops::Range<u64>) -> Lock {
    Lock { owner: table.lock_owner(), pid: Some(0), style: LockStyle::Record, range, exclusive: true }
}

#[test]
fn record_locks_split_and_go_with_the_descriptor() {
    let guest = Guest::new(false);
    let file = guest.open("data", OpenFlags::READ_WRITE);
    let fd = guest.descriptors.insert(file.clone(), false).unwrap();
    let child = guest.descriptors.fork();
    let lock = |table, range| guest.lock(&file, record(table, range));
    lock(&guest.descriptors, 0..100).unwrap();
    guest.io.files().unlock(&file, &record(&guest.descriptors, 40..60)).unwrap();
    assert_eq!([lock(&child, 39..41), lock(&child, 59..61)], [Err(Errno::EAGAIN); 2]);
    assert_eq!(lock(&child, 40..60), Ok(()));
    guest.descriptors.close(fd).unwrap();
    assert_eq!(lock(&child, 0..100), Ok(()));
}

#[test]
#[cfg(target_os = "linux")]
fn the_host_holds_what_the_machines_processes_hold_between_them() {
    let (guest, other) = (Guest::new(false), Guest::new(false));
    fs::hard_link(guest.granted.join("data"), other.granted.join("same")).unwrap();
    let (reader, writer) = (guest.open("data", OpenFlags::READ), guest.open("data", OpenFlags::WRITE));
    let child = guest.descriptors.fork();
    guest.lock(&reader, Lock { exclusive: false, ..record(&guest.descriptors, 0..20) }).unwrap();
    guest.lock(&reader, Lock { exclusive: false, ..record(&child, 10..30) }).unwrap();
    guest.lock(&writer, record(&child, 50..Lock::WHOLE_FILE.end)).unwrap();
    guest.io.files().unlock(&reader, &record(&guest.descriptors, Lock::WHOLE_FILE)).unwrap();

    let outsider = other.open("same", OpenFlags::READ_WRITE);
    let is_free = |byte| other.lock(&outsider, record(&other.descriptors, byte..byte + 1)).is_ok();
    assert_eq!([9, 10, 29, 30, i64::MAX as u64].map(is_free), [true, false, false, true, false]);
}

#[test]
fn a_flock_excludes_the_host_unless_the_folder_is_a_scratch_copy() {
    for scratch in [false, true] {
        let guest = Guest::new(scratch);
        let file = guest.open("data", OpenFlags::READ);
        let owner = guest.io.files().backing(&file).unwrap().lock_owner;
        let wanted = Lock { owner, pid: None, style: LockStyle::Whole, range: Lock::WHOLE_FILE, exclusive: true };
        let host = fs::File::open(guest.granted.join("data")).unwrap();
        host.lock_shared().unwrap();
        assert_eq!(guest.lock(&file, wanted.clone()).is_ok(), scratch);
        host.unlock().unwrap();
        guest.lock(&file, wanted).unwrap();
        assert_eq!(host.try_lock_shared().is_ok(), scratch);
        drop(file);
        host.try_lock().unwrap();
    }
}

#[test]
fn a_missing_folder_is_named() {
    let mut config = IoConfig::default();
    config.folders.push("no-such-folder".into());
    let error = Io::new(Engine::threads(), config).unwrap_err().to_string();
    assert!(error.starts_with("cannot grant the folder no-such-folder: No such file"), "{error}");
}
