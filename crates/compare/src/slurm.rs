//! Finding the shard of a task of a Slurm job array.
//!
//! Slurm tells a task only of its own submission, so `--array=2,4` does not say that there were four shards. The first
//! array therefore leaves a record of its tasks, and a later one that lies within those is taken to repeat them.

use std::io;
use std::path::{Path, PathBuf};

use capsweep_outputs::Files;
use serde::{Deserialize, Serialize};

use crate::{Error, Shard};

const VERSION: u32 = 1;
/// How much of a plan's hash goes into the name of its record.
const HASH_DIGITS: usize = 16;

/// One task of a Slurm job array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArrayTask {
    id: usize,
    /// The lowest and the highest task of its submission.
    first: usize,
    last: usize,
    /// How many tasks that has.
    count: usize,
}

/// What a task has to run.
#[derive(Debug)]
pub struct Assignment {
    shard: Shard,
    path: PathBuf,
    own: Record,
    /// The recorded array that holds all the tasks of its own.
    earlier: Option<Record>,
}

impl Assignment {
    /// Its part of the plan.
    pub fn shard(&self) -> Shard {
        self.shard
    }

    /// The record of the larger array that it repeats a task of, if it does.
    pub fn repeats(&self) -> Option<&Path> {
        self.earlier.filter(|earlier| *earlier != self.own).map(|_| self.path.as_path())
    }

    /// Records its array, if that is new, so that any of its tasks can be submitted again.
    pub fn record(&self) -> Result<(), capsweep_outputs::Error> {
        if self.earlier.is_some() {
            return Ok(());
        }
        let text = serde_json::to_string(&self.own).expect("every key is a string");
        Files::default().output(&self.path)?.write(text + "\n")
    }
}

/// The tasks among which a plan was split.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Record {
    version: u32,
    first: usize,
    last: usize,
}

impl Record {
    fn read(path: &Path) -> Result<Option<Self>, Error> {
        let text = match capsweep_outputs::read_text(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            text => text.map_err(Error::reading(path))?,
        };
        let invalid = |cause| Error::ArrayRecord { path: path.to_owned(), cause };
        match serde_json::from_str(&text).map_err(|error| invalid(error.to_string()))? {
            record @ Self { version: VERSION, .. } => Ok(Some(record)),
            Self { version, .. } => {
                Err(invalid(format!("its version is {version}, and this capsweep reads {VERSION}")))
            }
        }
    }

    fn shard_of(self, task: usize) -> Option<Shard> {
        Shard::new(task.checked_sub(self.first)?, self.last.checked_sub(self.first)?.checked_add(1)?)
    }
}

impl ArrayTask {
    /// The task that `variable` finds in the environment, if there is one.
    pub fn from_environment(variable: impl Fn(&str) -> Option<String>) -> Result<Option<Self>, Error> {
        if variable("SLURM_ARRAY_TASK_ID").is_none() {
            return Ok(None);
        }
        let number = |name: &str| {
            let text = variable(&format!("SLURM_ARRAY_TASK_{name}"));
            text.and_then(|text| text.trim().parse().ok()).ok_or(Error::Slurm)
        };
        Ok(Some(Self { id: number("ID")?, first: number("MIN")?, last: number("MAX")?, count: number("COUNT")? }))
    }

    /// Finds its shard of the plan that has this [`identity`](crate::Runner::identify). Records are kept in `folder`.
    pub fn assign(self, identity: &str, folder: &Path) -> Result<Assignment, Error> {
        let name: String = identity.chars().take(HASH_DIGITS).collect();
        let path = folder.join(format!(".capsweep-array-{name}"));
        let own = Record { version: VERSION, first: self.first, last: self.last };
        let earlier = Record::read(&path)?.filter(|record| record.first <= own.first && own.last <= record.last);
        let is_whole = self.first <= 1 && self.last.checked_sub(self.first) == self.count.checked_sub(1);
        let array = earlier.or(is_whole.then_some(own));
        let shard = array.and_then(|array| array.shard_of(self.id)).ok_or(Error::Slurm)?;
        Ok(Assignment { shard, path, own, earlier })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shards that the tasks of one submission get.
    fn submit(folder: &Path, plan: &str, tasks: &[usize]) -> Result<Vec<String>, Error> {
        let shard = |id: &usize| {
            let variable = |name: &str| match name.strip_prefix("SLURM_ARRAY_TASK_")? {
                "ID" => Some(id.to_string()),
                "MIN" => tasks.first().map(usize::to_string),
                "MAX" => tasks.last().map(usize::to_string),
                "COUNT" => Some(tasks.len().to_string()),
                _ => None,
            };
            let assignment = ArrayTask::from_environment(variable)?.unwrap().assign(plan, folder)?;
            assignment.record().unwrap();
            Ok(assignment.shard().to_string())
        };
        tasks.iter().map(shard).collect()
    }

    #[test]
    fn tasks_that_are_submitted_again_keep_their_shards() {
        let folder = tempfile::tempdir().unwrap();
        let submit = |plan, tasks: &[usize]| submit(folder.path(), plan, tasks).unwrap();
        assert_eq!(submit("a", &[1, 2, 3, 4]), ["1/4", "2/4", "3/4", "4/4"]);
        assert_eq!(submit("b", &[0, 1, 2]), ["1/3", "2/3", "3/3"]);
        assert_eq!(submit("a", &[2, 4]), ["2/4", "4/4"]);
        assert_eq!(submit("a", &[1, 2]), ["1/4", "2/4"]);
        assert_eq!(submit("a", &[3]), ["3/4"]);
        assert_eq!(submit("b", &[1, 2]), ["2/3", "3/3"]);
        assert_eq!(submit("a", &[1, 2, 3, 4, 5])[1], "2/5", "a larger array splits the plan afresh");
        assert_eq!(submit("a", &[2, 4]), ["2/5", "4/5"]);
    }

    #[test]
    fn a_part_of_an_unknown_array_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        submit(folder.path(), "a", &[1, 2, 3]).unwrap();
        for (plan, tasks) in [("b", &[2, 3][..]), ("b", &[1, 3]), ("b", &[3]), ("a", &[2, 4])] {
            assert!(matches!(submit(folder.path(), plan, tasks), Err(Error::Slurm)), "{plan} {tasks:?}");
        }
        std::fs::write(folder.path().join(".capsweep-array-a"), r#"{"version": 2, "first": 1, "last": 3}"#).unwrap();
        assert!(submit(folder.path(), "a", &[2]).unwrap_err().to_string().contains("its version is 2"));
    }
}
