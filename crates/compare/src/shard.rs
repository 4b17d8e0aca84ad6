//! Splitting a plan among machines.

use std::str::FromStr;

use crate::Error;

/// One of several equal parts of a plan, written `K/N` with K from 1 to N.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    index: usize,
    count: usize,
}

impl Shard {
    /// The whole plan.
    pub const ALL: Self = Self { index: 0, count: 1 };

    /// `index` counts from 0.
    pub(crate) fn new(index: usize, count: usize) -> Option<Self> {
        (index < count).then_some(Self { index, count })
    }

    pub(crate) fn contains(self, run: usize) -> bool {
        run % self.count == self.index
    }
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = || {
            let (number, count) = text.split_once('/')?;
            Self::new(number.trim().parse::<usize>().ok()?.checked_sub(1)?, count.trim().parse().ok()?)
        };
        parse().ok_or_else(|| Error::Shard(text.to_owned()))
    }
}

impl std::fmt::Display for Shard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{}", self.index + 1, self.count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shards_count_from_one() {
        assert_eq!("1/1".parse::<Shard>().unwrap(), Shard::ALL);
        for bad in ["0/4", "5/4", "1/0", "3", "a/b", ""] {
            assert!(bad.parse::<Shard>().is_err(), "{bad}");
        }
    }
}
