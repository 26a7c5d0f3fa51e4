//! A folder or a catalog of Paimon tables, and one version of one of them.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use arrow::datatypes::{Fields, Schema, SchemaRef};
use datafusion::common::{Result, plan_err};
use datafusion::config::ConfigOptions;

use crate::error::is_not_found;
use crate::native::{Access, At, Place, Table, block_in_place};
use crate::settings;

/// Where tables live: `db.items` is `ROOT/db.db/items`, or the table of that name in a catalog.
pub struct Warehouse {
    /// Empty for a catalog.
    root: String,
    access: Access,
    /// Kept open, since pinning an open table is faster than opening it again.
    open: Mutex<HashMap<Place, Arc<Table>>>,
}

impl fmt::Debug for Warehouse {
    // The options hold secrets.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("Warehouse").field(&self.root).finish()
    }
}

/// Expands a leading `~`.
fn in_home_folder(path: &str) -> Option<String> {
    let rest = path.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with('/'))?;
    Some(format!("{}{rest}", std::env::var("HOME").ok()?))
}

impl Warehouse {
    /// `root` is a folder or a URI. `storage` takes Paimon's keys, such as `s3.endpoint`.
    pub fn new(root: &str, storage: Vec<(String, String)>) -> Result<Self> {
        let at_home = in_home_folder(root).filter(|_| !Path::new(root).is_dir());
        let root = at_home.as_deref().unwrap_or(root);
        let root = if root.contains("://") || root.starts_with("file:") {
            root.trim_end_matches('/').to_owned()
        } else if Path::new(root).is_dir() {
            std::path::absolute(root)?.to_string_lossy().into_owned()
        } else {
            let message = format!("there is no warehouse folder at {root}");
            return Err(crate::Error { kind: crate::ErrorKind::NotFound, message }.into());
        };
        Ok(Self { root, access: Access { storage, catalog: Vec::new() }, open: Mutex::default() })
    }

    /// The tables of a REST catalog. `catalog` takes Paimon's keys, such as `uri` and `token`.
    pub fn in_catalog(
        catalog: Vec<(String, String)>,
        storage: Vec<(String, String)>,
    ) -> Result<Self> {
        if !catalog.iter().any(|(key, _)| key == "uri") {
            let message = "a catalog needs the option uri, such as https://host:port".to_owned();
            return Err(crate::Error { kind: crate::ErrorKind::InvalidArgument, message }.into());
        }
        Ok(Self {
            root: String::new(),
            access: Access { storage, catalog },
            open: Mutex::default(),
        })
    }

    /// As the shell and Python take them: with catalog options, `root` is the option `warehouse`.
    pub fn from_arguments(
        root: &str,
        storage: Vec<(String, String)>,
        mut catalog: Vec<(String, String)>,
    ) -> Result<Self> {
        if catalog.is_empty() {
            return Self::new(root, storage);
        }
        if !root.is_empty() {
            if catalog.iter().any(|(key, value)| key == "warehouse" && value != root) {
                let message = "the catalog option warehouse names another warehouse".to_owned();
                return Err(
                    crate::Error { kind: crate::ErrorKind::InvalidArgument, message }.into()
                );
            }
            catalog.push(("warehouse".to_owned(), root.to_owned()));
        }
        Self::in_catalog(catalog, storage)
    }

    /// Only a folder given by its path can be listed.
    fn local(&self) -> Option<&Path> {
        Some(Path::new(&self.root)).filter(|root| root.is_absolute())
    }

    fn folders(&self, under: &str) -> impl Iterator<Item = String> {
        let entries = self.local().and_then(|root| root.join(under).read_dir().ok());
        let folders = entries.into_iter().flatten().flatten().filter(|entry| entry.path().is_dir());
        folders.filter_map(|entry| entry.file_name().into_string().ok())
    }

    pub(crate) fn databases(&self) -> Vec<String> {
        self.folders("").filter_map(|name| Some(name.strip_suffix(".db")?.to_owned())).collect()
    }

    pub(crate) fn may_have_database(&self, database: &str) -> bool {
        self.local().is_none_or(|root| root.join(format!("{database}.db")).is_dir())
    }

    pub(crate) fn tables(&self, database: &str) -> Vec<String> {
        self.folders(&format!("{database}.db")).collect()
    }

    /// The newest version of a table, if there is such a table. `items$branch_b` names a branch.
    pub(crate) fn find(self: &Arc<Self>, database: &str, table: &str) -> Result<Option<Version>> {
        let (folder, branch) = table.split_once("$branch_").unwrap_or((table, "main"));
        if [database, folder, branch]
            .iter()
            .any(|name| name.contains('/') || matches!(*name, "" | "." | ".."))
        {
            return Ok(None);
        }
        let path = if self.access.catalog.is_empty() {
            format!("{}/{database}.db/{folder}", self.root)
        } else if database.contains('`') || folder.contains('`') {
            return Ok(None);
        } else {
            format!("`{database}`.`{folder}`")
        };
        let place = Place { path, branch: branch.to_owned() };
        block_in_place(|| match self.newest(&place) {
            Err(error) if is_not_found(&error) => Ok(None),
            newest => {
                let name = format!("{database}.{table}");
                Version::new(self.clone(), name, place.clone(), newest?).map(Some)
            }
        })
    }

    fn newest(&self, place: &Place) -> Result<Table> {
        let open = || self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let known = open().get(place).cloned();
        // Opening again tells a table that was dropped from one that is damaged.
        if let Some(pinned) = known.and_then(|table| table.pin().ok())
            && pinned.snapshot_id()?.is_some()
        {
            return Ok(pinned);
        }
        let table = Arc::new(Table::open(place, At::Newest, &self.access)?);
        open().insert(place.clone(), table.clone());
        table.pin()
    }
}

/// A table at one snapshot.
#[derive(Clone, Debug)]
pub(crate) struct Version {
    warehouse: Arc<Warehouse>,
    /// Such as `db.items`.
    pub name: String,
    pub place: Place,
    pub table: Arc<Table>,
    snapshot: Option<i64>,
    /// Without the columns that the core cannot read.
    pub schema: SchemaRef,
}

impl Version {
    fn new(warehouse: Arc<Warehouse>, name: String, place: Place, table: Table) -> Result<Self> {
        let all = table.schema()?.fields;
        let readable: Fields =
            all.iter().filter(|field| !field.data_type().is_null()).cloned().collect();
        let (snapshot, schema) = (table.snapshot_id()?, Arc::new(Schema::new(readable)));
        Ok(Self { warehouse, name, place, table: Arc::new(table), snapshot, schema })
    }

    fn with(&self, table: Table) -> Result<Self> {
        Self::new(self.warehouse.clone(), self.name.clone(), self.place.clone(), table)
    }

    /// The version that the session's settings name, if they name one.
    pub fn travel(&self, config: &ConfigOptions) -> Result<Option<Self>> {
        let open = |at: At| Table::open(&self.place, at, &self.warehouse.access);
        block_in_place(|| settings::travel(config, open)?.map(|table| self.with(table)).transpose())
    }

    /// The version for a statement that starts now.
    pub fn current(&self, config: &ConfigOptions) -> Result<Self> {
        let newest = || self.with(self.warehouse.newest(&self.place)?);
        block_in_place(|| self.travel(config)?.map_or_else(newest, Ok))
    }

    /// Checks that a plan made for `planned`, such as a view, holds for this version.
    pub fn check_serves(&self, planned: &Self) -> Result<()> {
        let ours = self.schema.fields();
        match planned.schema.fields().iter().find(|&field| !ours.iter().any(|our| our == field)) {
            None => Ok(()),
            Some(field) => plan_err!(
                "column \"{}\" of {} is missing or has another type at snapshot {}; \
                 create the view or plan again",
                field.name(),
                self.name,
                self.snapshot_text()
            ),
        }
    }

    pub fn snapshot_text(&self) -> String {
        self.snapshot.map_or_else(|| "none".to_owned(), |id| id.to_string())
    }
}
