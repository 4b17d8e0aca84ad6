//! Settings files and dotted keys.

use capsweep::{Check, EngineKind, Registry, Settings, Size};

const FILE: &str = "version = 1
strategy = 'cornucopia'
engine = 'sim'
min_quarantine = '1MiB'
quarantine_ratio = 0.5
check = true
dirs = ['déjà vu']

[env]
'a.b' = '1'

[sim]
cores = 2

[cornucopia]
workers = 3
";

fn complaint(text: &str) -> String {
    let configured = Settings::from_toml(text).and_then(|settings| Registry::default().configure(&settings).map(drop));
    configured.unwrap_err().to_string()
}

#[test]
fn a_file_of_version_one_reads_whole_however_it_was_saved() {
    let settings = Settings::from_toml(FILE).unwrap();
    assert_eq!((settings.engine, settings.check, settings.sim.cores), (EngineKind::Sim, Check::Promised, 2));
    assert_eq!((settings.min_quarantine, settings.quarantine_ratio), (Size(1 << 20), 0.5));
    assert_eq!((settings.env["a.b"].as_str(), settings.dirs[0].to_str()), ("1", Some("déjà vu")));
    assert_eq!(Registry::default().configure(&settings).unwrap().settings()["workers"], 3);
    assert_eq!(Settings::from_toml(&format!("\u{feff}{}", FILE.replace('\n', "\r\n"))).unwrap(), settings);
}

#[test]
fn a_mistake_is_named_with_what_was_probably_meant() {
    for (text, expected) in [
        ("min_quarantene = 1", "unknown setting `min_quarantene`; did you mean `min_quarantine`?"),
        ("workers = 2", "unknown setting `workers`; did you mean `reloaded.workers`?"),
        ("[sim]\ncore = 1", "unknown setting `sim.core`; did you mean `sim.cores`?"),
        ("[picasso]\ncolor_bits = 4", "unknown setting `picasso.color_bits`; did you mean `picasso.colour_bits`?"),
        ("[relaoded]\nworkers = 2", "unknown setting `relaoded.workers`; did you mean `reloaded.workers`?"),
        ("strategy = 'Cornucopea'", "unknown strategy `Cornucopea`; did you mean `cornucopia`?"),
        ("[picasso]\ncolour_bits = 40", "setting `picasso`: colour_bits must be from 1 to 21, not 40"),
        ("seed = 'one'", "setting `seed`: invalid type"),
        ("memory = '3 apples'", "setting `memory`: `3 apples` is not a size"),
        ("quarantine_ratio = nan", "setting `quarantine_ratio`"),
        ("seed = 1\nnet = ", "line 2: "),
        ("a_later_setting = 1\nversion = 2", "the settings are of version 2"),
    ] {
        assert!(complaint(text).starts_with(expected), "{}", complaint(text));
    }
}

#[test]
fn every_documented_setting_is_known() {
    let rows_after = |page: &'static str, heading| {
        page.lines().skip_while(move |line| !line.starts_with(heading)).skip(2).take_while(|line| !line.is_empty())
    };
    for (page, heading, prefix) in [
        (include_str!("../../docs/running.md"), "| Key |", ""),
        (include_str!("../../docs/model.md"), "| `[sim]` |", "sim."),
        (include_str!("../../docs/model.md"), "| `[model]` |", "model."),
        (include_str!("../../docs/model.md"), "| `[model.work]` |", "model.work."),
    ] {
        let names =
            rows_after(page, heading).flat_map(|row| row.split('|').nth(1).unwrap().split('`').skip(1).step_by(2));
        let keys: Vec<_> = names.filter(|name| !name.ends_with('*')).map(|name| format!("{prefix}{name}")).collect();
        assert!(!keys.is_empty(), "{heading}");
        for key in keys {
            let is_known = |key: &str| {
                !matches!(Settings::default().set(key, "1"), Err(capsweep::SettingsError::UnknownSetting { .. }))
            };
            assert!(is_known(&key) || is_known(&format!("{key}.ways")), "{key}");
        }
    }
}
