//! Finding strategies by name, and giving them their settings.

use capsweep_revoke::{Profile, Strategy};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::settings::{nearest, tree};
use crate::strategies::{
    Cheriot, Cherivoke, Cornucopia, Custom, InlineId, NoRevocation, PaintSync, Picasso, Poison, Reloaded, Targeted,
    Versioned,
};
use crate::{Settings, SettingsError};

/// The strategies that settings can name. The default has the built-in ones.
#[derive(Clone, Debug)]
pub struct Registry(Vec<Entry>);

#[derive(Clone, Debug)]
struct Entry {
    profile: Profile,
    defaults: fn() -> Value,
    configure: fn(&str, Option<&Value>) -> Configured,
}

type Configured = Result<(Box<dyn Strategy>, Value), SettingsError>;

impl Default for Registry {
    fn default() -> Self {
        Self(Vec::new())
            .with::<NoRevocation>()
            .with::<PaintSync>()
            .with::<Cherivoke>()
            .with::<Cornucopia>()
            .with::<Reloaded>()
            .with::<Cheriot>()
            .with::<Picasso>()
            .with::<Versioned>()
            .with::<Poison>()
            .with::<InlineId>()
            .with::<Targeted>()
            .with::<Custom>()
    }
}

impl Registry {
    /// Adds a strategy, in the place of any that has its name. Its serde fields are its settings.
    #[must_use]
    pub fn with<S: Strategy + Default + Serialize + DeserializeOwned>(mut self) -> Self {
        let profile = S::default().profile();
        self.0.retain(|entry| entry.profile.name != profile.name);
        self.0.push(Entry { profile, defaults: || tree::tree_of(&S::default()), configure: configure::<S> });
        self
    }

    /// What each strategy says about itself.
    pub fn profiles(&self) -> impl Iterator<Item = &Profile> {
        self.0.iter().map(|entry| &entry.profile)
    }

    /// The dotted keys of a strategy's own settings, with their defaults.
    pub fn settings_of(&self, name: &str) -> Vec<(String, Value)> {
        let defaults = self.find(name).map(|entry| (entry.defaults)()).ok().filter(Value::is_object);
        defaults.map(|defaults| tree::leaves(name, &defaults)).unwrap_or_default()
    }

    /// The strategy that `settings` choose, with its own settings applied. The other strategies' are checked.
    pub fn configure(&self, settings: &Settings) -> Result<Box<dyn Strategy>, SettingsError> {
        self.configure_and_describe(settings).map(|(strategy, _)| strategy)
    }

    /// The same, with the values of all its serde fields.
    pub(crate) fn configure_and_describe(&self, settings: &Settings) -> Configured {
        let chosen = self.find(settings.strategy_name())?;
        for (name, table) in settings.tables.iter().filter(|(name, _)| *name != chosen.profile.name) {
            let Ok(entry) = self.find(name) else {
                let mut known = tree::keys("", &tree::tree_of(&Settings::default()));
                known.extend(self.keys(chosen.profile.name));
                return Err(SettingsError::unknown(tree::keys(name, table).first().unwrap_or(name), &known));
            };
            (entry.configure)(name, Some(table))?;
        }
        (chosen.configure)(chosen.profile.name, settings.tables.get(chosen.profile.name))
    }

    fn find(&self, name: &str) -> Result<&Entry, SettingsError> {
        self.0.iter().find(|entry| entry.profile.name == name).ok_or_else(|| {
            let known: Vec<_> = self.profiles().map(|profile| profile.name).collect();
            let suggestion = nearest(name, known.iter().copied());
            SettingsError::UnknownStrategy { name: name.into(), suggestion, known }
        })
    }

    /// The keys of every strategy's settings, those of `first` first.
    pub(crate) fn keys(&self, first: &str) -> Vec<String> {
        let names = [first].into_iter().chain(self.profiles().map(|profile| profile.name));
        names.flat_map(|name| self.settings_of(name)).map(|(key, _)| key).collect()
    }
}

fn configure<S: Strategy + Default + Serialize + DeserializeOwned>(name: &str, table: Option<&Value>) -> Configured {
    let mut strategy = S::default();
    for (key, value) in table.map(|table| tree::leaves("", table)).unwrap_or_default() {
        let (full_key, known) = (format!("{name}.{key}"), tree::keys(name, &tree::tree_of(&strategy)));
        if !known.contains(&full_key) {
            return Err(SettingsError::unknown(&full_key, &known));
        }
        strategy = tree::with(&strategy, &key, &full_key, value)?;
    }
    let fields = tree::tree_of(&strategy);
    let strategy: Box<dyn Strategy> = Box::new(strategy);
    strategy.check().map_err(|error| SettingsError::bad_value(name, error))?;
    Ok((strategy, fields))
}
