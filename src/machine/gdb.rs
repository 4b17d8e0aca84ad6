//! Running under gdb.

use std::net::TcpStream;
use std::time::Instant;

use capsweep_gdb::{SessionEnd, serve_gdb};

use crate::{Machine, Stop};

impl Machine {
    /// Runs under the control of the gdb at the other end of `connection`. If gdb lets go, the guest runs on.
    ///
    /// # Errors
    /// If the other end does not speak gdb's remote protocol.
    pub fn debug(&mut self, connection: &TcpStream) -> std::io::Result<Stop> {
        if let Some(stop) = self.final_stop() {
            return Ok(stop);
        }
        let started = Instant::now();
        Ok(match serve_gdb(&self.system, connection, self.limit(u64::MAX))? {
            SessionEnd::Halted(halt) => self.conclude((Ok(halt), started.elapsed())),
            SessionEnd::Detached => {
                self.account(started.elapsed());
                self.run()
            }
        })
    }
}
