//! Finds an encoder's files, in a folder or on the hub.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use tagloom_corpus::Place;

use super::hub::{Lookup, Repository};
use crate::{Error, Result};

pub(super) enum Origin<'a> {
    Folder(&'a Path),
    /// At a commit.
    Hub(&'a Repository<'a>, &'a str),
}

pub(super) struct Files<'a> {
    origin: Origin<'a>,
    /// The files that a model's training did without. If they are known, the same are used again, and no others.
    lacked: Option<&'a BTreeSet<String>>,
    /// Those that have been looked for in vain.
    pub(super) missed: RefCell<BTreeSet<String>>,
}

pub(super) fn read(path: &Path) -> Result<Bytes> {
    Ok(fs::read(path).map_err(|error| Place::file(path.display()).cannot_read(error))?.into())
}

impl<'a> Files<'a> {
    pub(super) fn new(origin: Origin<'a>, lacked: Option<&'a BTreeSet<String>>) -> Self {
        Self { origin, lacked, missed: RefCell::default() }
    }

    pub(super) fn place(&self) -> Place {
        match self.origin {
            Origin::Folder(folder) => Place::file(folder.display()),
            Origin::Hub(repository, _) => Place::file(repository.name()),
        }
    }

    pub(super) fn lacks(&self, what: &str, fix: &str) -> Error {
        self.place().error(format!("this encoder has no {what}"), fix).into()
    }

    /// The first of `names` that it has, with its path. A file of which nothing is known is an error only if no later one
    /// is found.
    pub(super) fn first_of<'n>(&self, names: &[&'n str]) -> Result<Option<(&'n str, PathBuf)>> {
        let mut unknown = None;
        for &name in names.iter().filter(|&&name| self.lacked.is_none_or(|lacked| !lacked.contains(name))) {
            let lookup = match self.origin {
                Origin::Folder(folder) if folder.join(name).is_file() => Lookup::Found(folder.join(name)),
                Origin::Folder(_) => Lookup::Absent,
                Origin::Hub(repository, commit) => repository.fetch(commit, name)?,
            };
            match lookup {
                Lookup::Found(path) => return Ok(Some((name, path))),
                Lookup::Unknown(error) if self.lacked.is_some() => return Err(error),
                Lookup::Absent if self.lacked.is_some() => {
                    return Err(self.lacks(
                        &format!("{name}, which the model was trained with"),
                        "check HF_ENDPOINT, and try again",
                    ));
                }
                Lookup::Unknown(error) => unknown = unknown.or(Some(error)),
                Lookup::Absent => {}
            }
            self.missed.borrow_mut().insert(name.into());
        }
        unknown.map_or(Ok(None), Err)
    }

    pub(super) fn find(&self, name: &str) -> Result<Option<PathBuf>> {
        Ok(self.first_of(&[name])?.map(|(_, path)| path))
    }

    /// A file that another one needs.
    pub(super) fn require(&self, name: &str) -> Result<PathBuf> {
        self.find(name)?.ok_or_else(|| self.lacks(name, "fetch all of its files again"))
    }
}
