use anyhow::Result;
use rusqlite::Row;

use super::Store;
use super::columns::Json;
use crate::model::{Project, Uid};

macro_rules! select_projects {
    ($rest:literal) => {
        concat!(
            "SELECT uid, name, (SELECT json_group_array(alias ORDER BY alias) FROM project_aliases WHERE project = uid)
             FROM projects ",
            $rest
        )
    };
}

fn read_project(row: &Row) -> rusqlite::Result<Project> {
    Ok(Project { uid: row.get(0)?, name: row.get(1)?, aliases: row.get::<_, Json<_>>(2)?.0 })
}

impl Store {
    pub fn projects(&self) -> Result<Vec<Project>> {
        self.all(select_projects!("ORDER BY uid"), [], read_project)
    }

    pub fn projects_with_alias(&self, alias: &str) -> Result<Vec<Project>> {
        self.all(
            select_projects!("WHERE uid IN (SELECT project FROM project_aliases WHERE alias = ?)"),
            [alias],
            read_project,
        )
    }

    /// By name, or by the start of the uid.
    pub fn projects_called(&self, name: &str) -> Result<Vec<Project>> {
        let (first, last) = Uid::range_of_prefix(name).filter(|_| name.len() >= 10).unzip();
        self.all(
            select_projects!("WHERE name = ? OR uid BETWEEN ? AND ?"),
            (name, first, last),
            read_project,
        )
    }

    pub fn project_name(&self, uid: Uid) -> Result<Option<String>> {
        self.optional("SELECT name FROM projects WHERE uid = ?", [uid], |row| row.get(0))
    }

    /// Adds the project, or its new aliases.
    pub fn put_project(&self, project: &Project) -> Result<()> {
        self.run("INSERT OR IGNORE INTO projects VALUES (?, ?)", (project.uid, &project.name))?;
        for alias in &project.aliases {
            self.run("INSERT OR IGNORE INTO project_aliases VALUES (?, ?)", (alias, project.uid))?;
        }
        Ok(())
    }
}
