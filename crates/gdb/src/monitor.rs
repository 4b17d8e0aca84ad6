//! The `monitor` commands, which show what stock gdb cannot: capabilities and their revocation.

use std::convert::Infallible;

use capsweep_cap::{Capability, Perms};
use capsweep_emu::{Reg, Registers};
use capsweep_mmu::{Addr, Port};
use capsweep_revoke::is_revocable;
use gdbstub::outputln;
use gdbstub::target::ext::monitor_cmd::{ConsoleOutput, MonitorCmd};

use crate::target::Session;

/// How much of a stack is searched for a pointer: 1 MiB.
const MOST_STACK_GRANULES: usize = 1 << 16;

const HELP: &str = "\
monitor cap REGISTER [THREAD]     a capability register (ca0, csp, pcc, ddc) and its revocation state
monitor cap ADDRESS|SYMBOL        the same for the capability that is stored there
monitor pointer ADDRESS [THREAD]  the same for each one that points there from a register or the stack
monitor registers [THREAD]        every register that is not null, as a capability
monitor watch-tag ADDRESS|SYMBOL  stop when the tag there is cleared; `unwatch-tag` ends that
monitor epoch                     the strategy, the epoch and the size of the quarantine
monitor revoke                    run an epoch now
monitor fault                     the report of the fault that the program has stopped at";

const ONLY_IN_THE_PRESENT: &str = "the heap and the revoker are known only in the present";

impl MonitorCmd for Session {
    fn handle_monitor_cmd(&mut self, command: &[u8], mut out: ConsoleOutput<'_>) -> Result<(), Infallible> {
        let command = String::from_utf8_lossy(command);
        let (Ok(text) | Err(text)) = self.answer(&command.split_whitespace().collect::<Vec<_>>());
        text.lines().for_each(|line| outputln!(out, "{line}"));
        Ok(())
    }
}

impl Session {
    fn answer(&mut self, words: &[&str]) -> Result<String, String> {
        match *words {
            ["cap", place] => self.find(place, None).map(|found| self.describe(found)),
            ["cap", place, thread] => self.find(place, Some(thread)).map(|found| self.describe(found)),
            ["pointer", address] => self.pointers_to(address, None),
            ["pointer", address, thread] => self.pointers_to(address, Some(thread)),
            ["registers"] | ["registers", _] => {
                let held =
                    named(&self.registers(words.get(1).copied())?).filter(|&(_, value)| value != Capability::NULL);
                Ok(held.map(|(name, value)| format!("{name:<5} {value}\n")).collect())
            }
            ["watch-tag", place] => self.watch_tag(self.address_of(place)?),
            ["unwatch-tag", place] => self.unwatch_tag(self.address_of(place)?),
            ["epoch" | "revoke"] if self.is_in_past() => Err(ONLY_IN_THE_PRESENT.into()),
            ["epoch"] => Ok(self.epoch()),
            ["revoke"] => {
                self.system.engine().block_on(self.process.revoke_now()).map_err(|deadlock| deadlock.to_string())?;
                Ok(self.epoch())
            }
            ["fault"] => {
                self.fault.as_ref().map(ToString::to_string).ok_or("the program has not stopped at a fault".into())
            }
            _ => Err(HELP.into()),
        }
    }

    fn registers(&self, thread: Option<&str>) -> Result<Registers, String> {
        let id = thread.map_or(Some(self.current), |id| id.parse().ok());
        let registers = id.and_then(|id| self.registers_of(id));
        registers.ok_or_else(|| format!("no such thread; there are {:?}", self.threads()))
    }

    fn find(&self, place: &str, thread: Option<&str>) -> Result<Capability, String> {
        let wanted = place.trim_start_matches('$');
        if let Some((_, value)) =
            named(&self.registers(thread)?).find(|(name, _)| name == wanted || name[1..] == *wanted)
        {
            return Ok(value);
        }
        self.space().read_cap(Addr(self.address_of(place)?)).map_err(|fault| fault.to_string())
    }

    /// gdb can tell the address in a variable that is in a register, but not the register.
    fn pointers_to(&self, place: &str, thread: Option<&str>) -> Result<String, String> {
        let (address, registers) = (self.address_of(place)?, self.registers(thread)?);
        let stack = registers.x[Reg::SP.index()];
        let in_use = Addr(stack.address()).align_down(Capability::BYTES).0..stack.top().try_into().unwrap_or(u64::MAX);
        let granules = in_use.step_by(Capability::BYTES as usize).take(MOST_STACK_GRANULES);
        let stored = granules.map_while(|at| Some((format!("{at:#x}"), self.space().read_cap(Addr(at)).ok()?)));
        let mut found: Vec<(String, Capability)> = Vec::new();
        for (holder, held) in named(&registers).chain(stored) {
            if held.address() == address && held.metadata() != 0 && found.iter().all(|&(_, seen)| seen != held) {
                found.push((holder, held));
            }
        }
        if found.is_empty() {
            return Err(format!("no capability in a register or on the stack points to {address:#x}"));
        }
        Ok(found.iter().map(|(holder, held)| format!("in {holder}: {}\n", self.describe(*held).trim_end())).collect())
    }

    fn address_of(&self, place: &str) -> Result<u64, String> {
        let number = place.strip_prefix("0x").map_or_else(|| place.parse(), |digits| u64::from_str_radix(digits, 16));
        let address = number.ok().or_else(|| self.process.link_map().symbol(place).map(|(_, address)| address));
        address.ok_or_else(|| format!("{place} is not an address or a symbol"))
    }

    fn describe(&self, pointer: Capability) -> String {
        if self.is_in_past() {
            return format!(
                "{pointer}\nstate: {}; {ONLY_IN_THE_PRESENT}",
                if pointer.is_tagged() { "tagged" } else { "untagged" }
            );
        }
        let strategy = self.process.revoker().strategy();
        let memory = &mut Port::new(self.process.space().clone());
        let is_freed = pointer.is_tagged()
            && is_revocable(pointer)
            && (strategy.is_dead(pointer, memory) || strategy.is_outdated(pointer, memory));
        let object = self.process.diagnosis().heap_object(&self.process, pointer, is_freed || !pointer.is_tagged());
        let state = match () {
            () if !pointer.is_tagged() && object.is_some() => "revoked",
            () if !pointer.is_tagged() => "not a valid capability",
            () if self.process.mappings().is_quarantined(pointer.base()) => "unmapped, and not revoked yet",
            () if is_freed || object.as_ref().is_some_and(|object| object.freed.is_some()) => {
                "freed, and not revoked yet"
            }
            () if pointer.permits(Perms::VMEM) => "live, and exempt from revocation because it has VMEM",
            () => "live",
        };
        format!("{pointer}\nstate: {state}\n{}", object.map(|object| object.to_string()).unwrap_or_default())
    }

    fn epoch(&self) -> String {
        let revoker = self.process.revoker();
        let heap = self.process.heap().statistics();
        let epoch = revoker.epoch();
        let stage = if epoch.is_open() {
            format!("epoch {} is open", epoch.pass())
        } else {
            format!("epochs completed: {}", epoch.pass())
        };
        format!(
            "{}; {stage}; {} bytes live, {} in quarantine",
            revoker.profile().name,
            heap.allocated,
            heap.quarantined
        )
    }
}

fn named(registers: &Registers) -> impl Iterator<Item = (String, Capability)> + use<> {
    let general = Reg::all().map(|register| register.capability_name().to_string()).zip(registers.x);
    general.chain([("pcc".into(), registers.pcc), ("ddc".into(), registers.ddc)])
}
