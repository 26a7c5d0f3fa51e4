//! What `SET 'paimon.…'` and `SET 'lakesift.…'` change. An empty value unsets a key.

use std::any::Any;
use std::collections::BTreeMap;

use arrow::datatypes::{DataType, TimeUnit};
use datafusion::common::{Result, ScalarValue, config_err, plan_err};
use datafusion::config::{ConfigEntry, ConfigExtension, ConfigOptions, ExtensionOptions};

use crate::error::is_not_found;
use crate::native::{At, Effort, Table};

const VERSION: &str = "paimon.scan.version";
const SNAPSHOT_ID: &str = "paimon.scan.snapshot-id";
const TAG_NAME: &str = "paimon.scan.tag-name";
const TIMESTAMP: &str = "paimon.scan.timestamp";
const TIMESTAMP_MILLIS: &str = "paimon.scan.timestamp-millis";
const NPROBE: &str = "paimon.ivf.nprobe";
const RECALL: &str = "lakesift.recall";
const EXACT: &str = "lakesift.exact";

struct Key {
    name: &'static str,
    takes: &'static str,
    accepts: fn(&str) -> bool,
}

const KEYS: [Key; 8] = [
    Key { name: VERSION, takes: "a tag's name or a snapshot's id", accepts: |_| true },
    Key { name: SNAPSHOT_ID, takes: "a snapshot's id", accepts: |text| positive(text).is_some() },
    Key { name: TAG_NAME, takes: "a tag's name", accepts: |_| true },
    Key {
        name: TIMESTAMP,
        takes: "a time such as '2024-02-29 12:00:00'",
        accepts: |text| millis(text, None).is_ok(),
    },
    Key {
        name: TIMESTAMP_MILLIS,
        takes: "milliseconds since 1970",
        accepts: |text| text.parse::<i64>().is_ok(),
    },
    Key { name: NPROBE, takes: "a whole number from 1", accepts: |text| positive(text).is_some() },
    Key {
        name: RECALL,
        takes: "a number above 0 and at most 1",
        accepts: |text| text.parse().is_ok_and(|recall: f64| recall > 0.0 && recall <= 1.0),
    },
    Key { name: EXACT, takes: "true or false", accepts: |text| boolean(text).is_some() },
];

/// paimon-rust's settings for readers that lakesift does not have. They change no result here, so
/// they are checked, and then ignored.
const IGNORED: [Key; 2] = [
    Key {
        name: "paimon.diskann.l_search",
        takes: "a whole number from 1",
        accepts: |text| positive(text).is_some(),
    },
    Key {
        name: "paimon.vindex.reader.memory-budget-bytes",
        takes: "a number of bytes",
        accepts: |text| text.parse::<u64>().is_ok(),
    },
];

pub fn is_ignored(name: &str) -> bool {
    IGNORED.iter().any(|key| key.name == name)
}

pub fn positive(text: &str) -> Option<i64> {
    text.parse().ok().filter(|&number| number > 0)
}

fn boolean(text: &str) -> Option<bool> {
    text.to_ascii_lowercase().parse().ok()
}

fn millis(text: &str, zone: Option<&str>) -> Result<i64> {
    let instant = DataType::Timestamp(TimeUnit::Millisecond, zone.map(Into::into));
    ScalarValue::from(text).cast_to(&instant)?.cast_to(&DataType::Int64)?.try_into()
}

/// The values under one prefix: `paimon` if `PAIMON`, else `lakesift`.
#[derive(Clone, Debug, Default)]
struct Values<const PAIMON: bool>(BTreeMap<&'static str, String>);
type PaimonValues = Values<true>;
type LakesiftValues = Values<false>;

impl<const PAIMON: bool> ConfigExtension for Values<PAIMON> {
    const PREFIX: &'static str = if PAIMON { "paimon" } else { "lakesift" };
}

impl<const PAIMON: bool> Values<PAIMON> {
    fn keys() -> impl Iterator<Item = &'static Key> {
        KEYS.iter().filter(|key| key.name.starts_with(Self::PREFIX))
    }

    fn get<'a>(config: &'a ConfigOptions, name: &str) -> Option<&'a str> {
        Some(config.extensions.get::<Self>()?.0.get(name)?)
    }
}

impl<const PAIMON: bool> ExtensionOptions for Values<PAIMON> {
    fn as_any(&self) -> &dyn Any {
        self
    }

    fn as_any_mut(&mut self) -> &mut dyn Any {
        self
    }

    fn cloned(&self) -> Box<dyn ExtensionOptions> {
        Box::new(self.clone())
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let name = format!("{}.{key}", Self::PREFIX);
        let Some(key) = Self::keys().chain(&IGNORED).find(|key| key.name == name) else {
            let known: Vec<_> = Self::keys().map(|key| key.name).collect();
            return config_err!("there is no setting '{name}'; there are {}", known.join(", "));
        };
        if value.is_empty() {
            self.0.remove(key.name);
        } else if (key.accepts)(value) {
            self.0.insert(key.name, value.to_owned());
        } else {
            return config_err!("'{name}' takes {}, not '{value}'", key.takes);
        }
        Ok(())
    }

    fn entries(&self) -> Vec<ConfigEntry> {
        let entry = |key: &Key| ConfigEntry {
            key: key.name.to_owned(),
            value: self.0.get(key.name).cloned(),
            description: key.takes,
        };
        Self::keys().map(entry).collect()
    }
}

pub fn install(config: &mut ConfigOptions) {
    config.extensions.insert(PaimonValues::default());
    config.extensions.insert(LakesiftValues::default());
}

pub fn is_ours(name: &str) -> bool {
    matches!(name.split_once('.'), Some(("paimon" | "lakesift", _)))
}

fn get<'a>(config: &'a ConfigOptions, name: &str) -> Option<&'a str> {
    PaimonValues::get(config, name).or_else(|| LakesiftValues::get(config, name))
}

/// The one of `names` that is set, and its value.
fn one_of<'a>(
    config: &'a ConfigOptions,
    names: &[&'static str],
) -> Result<Option<(&'static str, &'a str)>> {
    let mut set = names.iter().filter_map(|&name| Some((name, get(config, name)?)));
    match (set.next(), set.next()) {
        (Some((first, _)), Some((second, _))) => {
            plan_err!("'{first}' and '{second}' exclude one another; RESET one of them")
        }
        (first, _) => Ok(first),
    }
}

pub fn effort(config: &ConfigOptions) -> Result<Effort> {
    let exact = get(config, EXACT).and_then(boolean) == Some(true);
    one_of(config, if exact { &[NPROBE, RECALL, EXACT] } else { &[NPROBE, RECALL] })?;
    Ok(Effort {
        recall: get(config, RECALL).and_then(|text| text.parse().ok()).unwrap_or(0.0),
        nprobe: get(config, NPROBE).and_then(positive).unwrap_or(0),
        exact,
    })
}

/// The table at the snapshot that the settings name, if they name one.
pub fn travel(config: &ConfigOptions, open: impl Fn(At) -> Result<Table>) -> Result<Option<Table>> {
    let keys = [VERSION, SNAPSHOT_ID, TAG_NAME, TIMESTAMP, TIMESTAMP_MILLIS];
    let Some((name, value)) = one_of(config, &keys)? else {
        return Ok(None);
    };
    let table = match (name, value.parse::<i64>()) {
        (SNAPSHOT_ID, Ok(id)) => open(At::Snapshot(id)),
        (TIMESTAMP_MILLIS, Ok(millis)) => open(At::Millis(millis)),
        (TIMESTAMP, _) => {
            let zone = config.execution.time_zone.as_ref().map(ToString::to_string);
            open(At::Millis(millis(value, zone.as_deref())?))
        }
        // As in Paimon, a tag wins over a snapshot of the same name.
        (VERSION, Ok(id)) if id > 0 => match open(At::Tag(value)) {
            Err(error) if is_not_found(&error) => open(At::Snapshot(id)),
            tagged => tagged,
        },
        _ => open(At::Tag(value)),
    };
    table.map(Some)
}
