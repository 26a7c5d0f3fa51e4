//! Shows a warehouse's tables beside those that a session already has.

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use datafusion::catalog::{CatalogProvider, MemorySchemaProvider, SchemaProvider, TableProvider};
use datafusion::common::{Result, not_impl_err};
use datafusion::logical_expr::TableType;

use crate::scan::PaimonTable;
use crate::warehouse::Warehouse;

#[derive(Clone, Debug)]
pub struct Catalog {
    pub warehouse: Arc<Warehouse>,
    /// Views and registered data. They hide a table that is later made under their name.
    pub session: Arc<dyn CatalogProvider>,
}

pub fn refuse_to_drop<T>(table: &str) -> Result<T> {
    not_impl_err!("SQL only reads Paimon tables, and cannot drop or replace {table}")
}

fn merged(first: Vec<String>, second: Vec<String>) -> Vec<String> {
    first.into_iter().chain(second).collect::<BTreeSet<_>>().into_iter().collect()
}

impl CatalogProvider for Catalog {
    fn schema_names(&self) -> Vec<String> {
        merged(self.session.schema_names(), self.warehouse.databases())
    }

    fn schema(&self, name: &str) -> Option<Arc<dyn SchemaProvider>> {
        if !self.warehouse.may_have_database(name) {
            return self.session.schema(name);
        }
        Some(Arc::new(Database { catalog: self.clone(), name: name.to_owned() }))
    }

    fn register_schema(
        &self,
        name: &str,
        schema: Arc<dyn SchemaProvider>,
    ) -> Result<Option<Arc<dyn SchemaProvider>>> {
        self.session.register_schema(name, schema)
    }

    fn deregister_schema(
        &self,
        name: &str,
        cascade: bool,
    ) -> Result<Option<Arc<dyn SchemaProvider>>> {
        self.session.deregister_schema(name, cascade)
    }
}

#[derive(Debug)]
struct Database {
    catalog: Catalog,
    name: String,
}

impl Database {
    fn session(&self) -> Option<Arc<dyn SchemaProvider>> {
        self.catalog.session.schema(&self.name)
    }

    fn session_with(&self, table: &str) -> Option<Arc<dyn SchemaProvider>> {
        self.session().filter(|session| session.table_exist(table))
    }
}

#[async_trait]
impl SchemaProvider for Database {
    fn table_names(&self) -> Vec<String> {
        let registered = self.session().map(|session| session.table_names()).unwrap_or_default();
        merged(registered, self.catalog.warehouse.tables(&self.name))
    }

    async fn table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        if let Some(session) = self.session_with(name) {
            return session.table(name).await;
        }
        let version = self.catalog.warehouse.find(&self.name, name)?;
        Ok(version.map(|version| Arc::new(PaimonTable::new(version)) as _))
    }

    async fn table_type(&self, name: &str) -> Result<Option<TableType>> {
        match self.session_with(name) {
            Some(session) => session.table_type(name).await,
            None => Ok(Some(TableType::Base)),
        }
    }

    fn register_table(
        &self,
        name: String,
        table: Arc<dyn TableProvider>,
    ) -> Result<Option<Arc<dyn TableProvider>>> {
        if let Some(session) = self.session() {
            return session.register_table(name, table);
        }
        let session = Arc::new(MemorySchemaProvider::new());
        self.catalog.session.register_schema(&self.name, session.clone())?;
        session.register_table(name, table)
    }

    fn deregister_table(&self, name: &str) -> Result<Option<Arc<dyn TableProvider>>> {
        match self.session_with(name) {
            Some(session) => session.deregister_table(name),
            None if self.table_exist(name) => refuse_to_drop(name),
            None => Ok(None),
        }
    }

    fn table_exist(&self, name: &str) -> bool {
        self.session_with(name).is_some()
            || matches!(self.catalog.warehouse.find(&self.name, name), Ok(Some(_)))
    }
}
