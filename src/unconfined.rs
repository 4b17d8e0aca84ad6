//! What a guest gets of the host process when it runs as a native build would.

use std::os::unix::ffi::OsStrExt;

use capsweep_io::host_process;
use capsweep_os::{Action, Handler, Options, Process, ProcessIds};

use crate::{Settings, Signal};

/// The host's variables stay out of the settings, which reports record.
pub(crate) fn open_up(options: &mut Options, settings: &Settings) {
    let inherited =
        std::env::vars_os().filter(|(name, _)| name.to_str().is_none_or(|name| !settings.env.contains_key(name)));
    options.environment.extend(inherited.map(|(name, value)| [name.as_bytes(), b"=", value.as_bytes()].concat()));
    options.ids = ProcessIds::of_the_host();
    options.io.folders.push("/".into());
    options.io.working_directory.get_or_insert_with(|| ".".into());
    options.io.network = true;
    options.io.host_programs = true;
}

pub(crate) fn hand_down(process: &Process) {
    let descriptors = process.descriptors();
    descriptors.replace_umask(host_process::umask());
    for (number, fd) in host_process::take_inherited_descriptors() {
        if let Err(cause) = descriptors.io().adopt(fd).and_then(|file| descriptors.insert_at(number, file)) {
            process.system().warn(format!("the program cannot inherit descriptor {number}: {cause}"));
        }
    }
    for signal in host_process::ignored_signals().into_iter().filter_map(Signal::from_host) {
        process.signals().set_action(signal, Action { handler: Handler::Ignore, ..Action::default() });
    }
}
