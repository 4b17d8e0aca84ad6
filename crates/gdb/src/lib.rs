//! A server for gdb's remote protocol. It debugs the first process, and halts the whole machine at every stop.

mod arch;
mod executable;
mod monitor;
mod reverse;
mod signal;
mod target;
mod watch;

use std::io;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use capsweep_engine::Deadlock;
use capsweep_os::{End, Halt, Signal, System};
use gdbstub::common::{Signal as GdbSignal, Tid};
use gdbstub::conn::Connection;
use gdbstub::stub::state_machine::GdbStubStateMachine as Protocol;
use gdbstub::stub::{DisconnectReason, GdbStub, MultiThreadStopReason};

use crate::target::{Plan, Session};

/// What gdb sends for Ctrl-C.
const INTERRUPT: u8 = 3;

type StopReason = MultiThreadStopReason<u64>;

/// What gdb is told of a stop, and anything that it is to print first.
type Report = (StopReason, Option<String>);

/// How a debugging session ended.
#[derive(Debug)]
pub enum SessionEnd {
    /// gdb has let go, or its connection has closed. The machine can run on.
    Detached,
    /// The machine has halted for a reason that is not the debugger's business, such as its end.
    Halted(Halt),
}

/// Shared with the host thread that reads from gdb.
#[derive(Default)]
struct Interrupts {
    guest_is_running: AtomicBool,
    requested: AtomicBool,
}

/// Lets the gdb at the other end of `connection` control this halted machine, up to `limit` instructions in all.
pub fn serve_gdb(system: &Arc<System>, connection: &TcpStream, limit: u64) -> io::Result<SessionEnd> {
    let mut session = Session::attach(system);
    let interrupts = Interrupts::default();
    let (sender, incoming) = mpsc::channel();
    std::thread::scope(|scope| {
        scope.spawn(|| listen(system, connection, sender, &interrupts));
        let end = converse(&mut session, connection, &incoming, &interrupts, limit);
        // This ends the listener, and fails only if gdb has gone already.
        let _ = connection.shutdown(Shutdown::Read);
        end
    })
}

/// Passes gdb's bytes on. While the guest runs nobody else can hear Ctrl-C or the connection closing.
fn listen(system: &System, mut connection: &TcpStream, sender: mpsc::Sender<u8>, interrupts: &Interrupts) {
    let interrupt = || {
        interrupts.requested.store(true, SeqCst);
        if interrupts.guest_is_running.load(SeqCst) {
            system.halt(Halt::Interrupted);
        }
    };
    let mut buffer = [0; 4096];
    let mut in_packet = false;
    while let Ok(count @ 1..) = connection.read(&mut buffer) {
        for &byte in &buffer[..count] {
            in_packet = byte == b'$' || in_packet && byte != b'#';
            if byte == INTERRUPT && !in_packet {
                interrupt();
            } else if sender.send(byte).is_err() {
                return;
            }
        }
    }
    interrupt();
}

fn converse(
    session: &mut Session,
    connection: &TcpStream,
    incoming: &mpsc::Receiver<u8>,
    interrupts: &Interrupts,
    limit: u64,
) -> io::Result<SessionEnd> {
    let mut protocol = GdbStub::new(Buffered::new(connection)?).run_state_machine(session).map_err(protocol_error)?;
    let mut halt = None;
    loop {
        let next = match protocol {
            Protocol::Idle(idle) => match receive(&session.system, incoming) {
                Some(byte) => idle.incoming_data(session, byte),
                None => return Ok(SessionEnd::Detached),
            },
            Protocol::Running(mut running) => {
                let (outcome, (reason, explanation)) = carry_out(session, interrupts, limit);
                if let Some(text) = explanation {
                    running.borrow_conn().print(&text);
                }
                let is_last = matches!(reason, StopReason::Exited(_) | StopReason::Terminated(_));
                // The process may have left others behind, which run on.
                halt = outcome.filter(|halt| is_last && *halt != Halt::Interrupted);
                running.report_stop(session, reason)
            }
            Protocol::CtrlCInterrupt(interrupted) => interrupted.interrupt_handled(session, None::<StopReason>),
            Protocol::Disconnected(mut end) => {
                if matches!(end.get_reason(), DisconnectReason::Kill) {
                    session.system.kill(Signal::KILL);
                    // gdb expects an answer that the protocol's library does not give. It may have left without one.
                    end.borrow_conn().add_packet("OK");
                    let _ = end.borrow_conn().flush();
                }
                return Ok(halt.map_or(SessionEnd::Detached, SessionEnd::Halted));
            }
        };
        protocol = match next {
            Ok(next) => next,
            Err(error) if error.is_connection_error() => {
                return Ok(halt.map_or(SessionEnd::Detached, SessionEnd::Halted));
            }
            Err(error) => return Err(protocol_error(error)),
        };
    }
}

/// The next byte from gdb, unless it has gone or the host has asked the machine to stop.
fn receive(system: &System, incoming: &mpsc::Receiver<u8>) -> Option<u8> {
    loop {
        match incoming.recv_timeout(Duration::from_millis(100)) {
            Err(mpsc::RecvTimeoutError::Timeout) if !system.is_cancelled() => {}
            received => return received.ok(),
        }
    }
}

fn protocol_error(error: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, error.to_string())
}

/// Carries out gdb's plan, in the past as far as that goes. Gives the machine's halt, if it got there, and the report.
fn carry_out(session: &mut Session, interrupts: &Interrupts, limit: u64) -> (Option<Halt>, Report) {
    let system = session.system.clone();
    if let Some(report) = session.travel(&|| interrupts.requested.load(SeqCst) || system.is_cancelled()) {
        interrupts.requested.store(false, SeqCst);
        return (None, report);
    }
    let outcome = session.take_unanswered().map_or_else(|| run(session, interrupts, limit), Ok);
    let report = explain(session, &outcome);
    session.note_halt(outcome.as_ref().ok());
    (outcome.ok(), report)
}

/// Lets the machine follow gdb's plan, until it halts.
fn run(session: &mut Session, interrupts: &Interrupts, limit: u64) -> Result<Halt, Deadlock> {
    let system = &session.system;
    let Plan { only, stepping, .. } = session.plan;
    system.step(stepping);
    system.resume(limit, only);
    interrupts.guest_is_running.store(true, SeqCst);
    if interrupts.requested.load(SeqCst) {
        system.halt(Halt::Interrupted);
    }
    let mut halt = system.engine().block_on(system.halted());
    if halt.is_err() {
        system.halt(Halt::Interrupted);
        halt = system
            .engine()
            .block_on(system.halted())
            .and_then(|why| if why == Halt::Interrupted { halt } else { Ok(why) });
    }
    interrupts.guest_is_running.store(false, SeqCst);
    interrupts.requested.store(false, SeqCst);
    halt
}

/// What gdb is to be told, and anything that the protocol has no words for.
fn explain(session: &mut Session, outcome: &Result<Halt, Deadlock>) -> (StopReason, Option<String>) {
    let thread = |id: u32| Tid::new(id as usize).unwrap_or(Tid::MIN);
    let signalled = |id, signal| StopReason::SignalWithThread { tid: thread(id), signal };
    let personality = session.process.personality();
    let gdb_signal = |signal| signal::to_gdb(personality, signal);
    session.fault = None;
    match (outcome, session.process.end()) {
        (Ok(Halt::Violated(violation)), _) => {
            (StopReason::Terminated(GdbSignal::SIGKILL), Some(format!("invariant violated: {violation}")))
        }
        (_, Some(End::Exited(status))) => (StopReason::Exited(*status as u8), None),
        (_, Some(End::Killed(signal, _))) => (StopReason::Terminated(gdb_signal(*signal)), None),
        (Ok(Halt::Breakpoint { thread: id, .. }), _) => {
            session.current = *id;
            (StopReason::SwBreak(thread(*id)), None)
        }
        (Ok(Halt::Watchpoint(hit)), _) => {
            session.current = hit.thread;
            session.explain_hit(*hit, thread(hit.thread))
        }
        (Ok(Halt::Fault(report)), _) => {
            (session.current, session.fault) = (report.thread, Some(report.clone()));
            (signalled(report.thread, gdb_signal(report.signal)), Some(report.to_string()))
        }
        (Ok(Halt::Signal { thread: id, signal }), _) => {
            session.current = *id;
            (signalled(session.live_thread(), gdb_signal(*signal)), None)
        }
        (Ok(Halt::Libraries), _) => (StopReason::Library(thread(session.live_thread())), None),
        (Ok(Halt::Stepped), _) => (signalled(session.live_thread(), GdbSignal::SIGTRAP), None),
        (Ok(Halt::BudgetSpent), _) => (StopReason::Terminated(GdbSignal::SIGXCPU), None),
        (Ok(Halt::Cancelled), _) => (StopReason::Terminated(GdbSignal::SIGINT), None),
        (Ok(_), _) => (signalled(session.live_thread(), GdbSignal::SIGINT), None),
        (Err(deadlock), _) => (signalled(session.live_thread(), GdbSignal::SIGINT), Some(deadlock.to_string())),
    }
}

/// The protocol writes a byte at a time, and flushes after each packet.
struct Buffered<'a> {
    connection: &'a TcpStream,
    unsent: Vec<u8>,
}

impl<'a> Buffered<'a> {
    fn new(connection: &'a TcpStream) -> io::Result<Self> {
        connection.set_nodelay(true).map(|()| Self { connection, unsent: Vec::new() })
    }

    /// Has gdb print `text`, ahead of the next packet.
    fn print(&mut self, text: &str) {
        for line in text.lines() {
            let digits: String = line.bytes().chain([b'\n']).map(|byte| format!("{byte:02x}")).collect();
            self.add_packet(&format!("O{digits}"));
        }
    }

    fn add_packet(&mut self, body: &str) {
        self.unsent.extend(format!("${body}#{:02x}", body.bytes().fold(0, u8::wrapping_add)).bytes());
    }
}

impl Connection for Buffered<'_> {
    type Error = io::Error;

    fn write(&mut self, byte: u8) -> io::Result<()> {
        self.unsent.push(byte);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Write::write_all(&mut self.connection, &std::mem::take(&mut self.unsent))
    }
}
