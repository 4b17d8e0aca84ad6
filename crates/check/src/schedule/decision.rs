//! One decision of a schedule, and its text.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// One entry of a stored schedule: a task runs until it has come so far, or time passes until the next timer.
///
/// As text it is `thread 100 to 57/4/1`, `revoker to 0/9/end` or `timer`. The numbers are the instructions that the
/// task has run in all, the events that it has caused in all, and the yield points that it has reached since the last
/// of either. So a yield point that is added or removed shifts no decision but those between the same two events.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Decision(pub(super) Action);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Action {
    Run { task: String, until: Position },
    FireTimer,
}

/// How far a task has come. A later position compares as greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    pub instructions: u64,
    pub events: u64,
    pub points: u64,
}

impl Position {
    /// The `points` of a turn that the task ended itself. It is finite, to end the turn of one that now loops instead.
    pub const OWN_END: u64 = 1 << 16;
}

const TIMER: &str = "timer";
const OWN_END: &str = "end";

impl fmt::Display for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Action::Run { task, until } = &self.0 else { return f.write_str(TIMER) };
        write!(f, "{task} to {}/{}/", until.instructions, until.events)?;
        if until.points == Position::OWN_END { f.write_str(OWN_END) } else { write!(f, "{}", until.points) }
    }
}

impl FromStr for Decision {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse(text).map(Self).ok_or_else(|| format!("`{text}` is not a decision such as `thread 100 to 57/4/1`"))
    }
}

fn parse(text: &str) -> Option<Action> {
    if text == TIMER {
        return Some(Action::FireTimer);
    }
    let (task, position) = text.rsplit_once(" to ")?;
    let (instructions, rest) = position.split_once('/')?;
    let (events, points) = rest.split_once('/')?;
    let until = Position {
        instructions: instructions.parse().ok()?,
        events: events.parse().ok()?,
        points: if points == OWN_END { Position::OWN_END } else { points.parse().ok()? },
    };
    Some(Action::Run { task: task.into(), until })
}

impl From<Decision> for String {
    fn from(decision: Decision) -> Self {
        decision.to_string()
    }
}

impl TryFrom<String> for Decision {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
