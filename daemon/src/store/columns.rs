//! The model's types as SQL values.

use memd_proto::redact::Redacted;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ToSql, ValueRef};
use serde::de::DeserializeOwned;

use super::Source;
use crate::model::{Action, Actor, Kind, Role, Standing, Subject, Uid};

impl ToSql for Uid {
    fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
        self.0.as_slice().to_sql(slot)
    }
}

impl FromSql for Uid {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        FromSql::column_result(value).map(Self)
    }
}

macro_rules! stored_by_name {
    ($($name:ty),+) => {$(
        impl ToSql for $name {
            fn to_sql(&self, slot: Assign) -> rusqlite::Result<()> {
                self.name().to_sql(slot)
            }
        }

        impl FromSql for $name {
            fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
                Self::parse(value.as_str()?).ok_or(FromSqlError::InvalidType)
            }
        }
    )+};
}
stored_by_name!(Action, Actor, Kind, Role, Source, Standing, Subject);

pub struct Json<T>(pub T);

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

pub fn optional_text(row: &rusqlite::Row, column: usize) -> rusqlite::Result<Option<Redacted>> {
    Ok(row.get::<_, Option<String>>(column)?.map(Redacted::trusted))
}
