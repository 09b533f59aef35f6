//! Refuses a command line on which an output would destroy another of its files.
//!
//! It looks at every path among the arguments, so a new flag for an input needs no change here.

use std::path::{Path, PathBuf};

use clap::ArgMatches;
use whichcca_identify::capture::is_stdin;

use crate::outcome::Usage;

/// The id and the flag of each argument that names an output.
const OUTPUTS: [(&str, &str); 3] = [("output", "-o"), ("save", "-w"), ("report", "--report")];

/// The paths on a command line, each with its flag if it is an output.
pub struct NamedFiles(Vec<(PathBuf, Option<&'static str>)>);

impl NamedFiles {
    pub fn of(mut matches: &ArgMatches) -> Self {
        while let Some((_, inner)) = matches.subcommand() {
            matches = inner;
        }
        let mut files = Vec::new();
        for id in matches.ids() {
            let flag = OUTPUTS
                .iter()
                .find(|(output, _)| id == output)
                .map(|it| it.1);
            if let Ok(Some(paths)) = matches.try_get_many::<PathBuf>(id.as_str()) {
                let paths = paths.filter(|path| !is_stdin(path));
                files.extend(paths.map(|path| (path.clone(), flag)));
            }
        }
        Self(files)
    }

    pub fn has_output(&self) -> bool {
        self.0.iter().any(|(_, flag)| flag.is_some())
    }

    pub fn check(&self) -> Result<(), Usage> {
        for (output, flag) in self
            .0
            .iter()
            .filter_map(|(path, flag)| Some((path, (*flag)?)))
        {
            let mut others = self.0.iter().filter(|(_, other)| *other != Some(flag));
            if let Some((_, other)) = others.find(|(path, _)| is_same_file(output, path)) {
                let victim = other.map_or("an input".into(), |it| format!("the file of {it}"));
                return Err(Usage(format!(
                    "{flag} {} would overwrite {victim}",
                    output.display()
                )));
            }
        }
        Ok(())
    }
}

/// Whether both name one regular file, by whatever links, or would create the same one.
pub fn is_same_file(a: &Path, b: &Path) -> bool {
    let future = |path: &Path| {
        let path = std::path::absolute(path).ok()?;
        Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?))
    };
    if a.exists() {
        // Opening a pipe to compare it could block.
        return a.is_file() && b.is_file() && same_file::is_same_file(a, b).unwrap_or(false);
    }
    a.file_name() == b.file_name() && future(a).is_some_and(|a| Some(a) == future(b))
}
