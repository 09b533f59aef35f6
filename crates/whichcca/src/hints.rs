//! What a newcomer probably meant by a command line that is wrong.

use std::ffi::OsString;
use std::path::Path;

use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::outcome::Usage;

/// The Jaro similarity above which clap, too, takes a word for a typing error.
const SIMILAR: f64 = 0.7;

/// Refuses a first argument that is no file, and looks like a URL or a mistyped command. It would
/// otherwise be taken for a capture that is missing.
pub fn check_first(arguments: &[OsString], cli: &clap::Command) -> Result<(), Usage> {
    let mut words = arguments.iter().skip(1).map(|it| it.to_string_lossy());
    let Some(word) = words.find(|word| word != "identify") else {
        return Ok(());
    };
    let commands = || {
        cli.get_subcommands()
            .map(clap::Command::get_name)
            .chain(["help"])
    };
    if word.starts_with('-') || commands().any(|name| name == word) || Path::new(&*word).exists() {
        return Ok(());
    }
    if word.starts_with("http://") || word.starts_with("https://") {
        return Err(Usage(format!(
            "{word} is a URL, not a capture; to download it and name the server's algorithm, run `whichcca probe {word}`"
        )));
    }
    let is_word = arguments[1] == *word && word.chars().all(char::is_alphabetic);
    let closest = commands()
        .map(|name| (strsim::jaro(name, &word.to_lowercase()), name))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match closest {
        Some((similarity, name)) if is_word && similarity > SIMILAR => Err(Usage(format!(
            "there is no command or file `{word}`; did you mean `whichcca {name}`?"
        ))),
        _ => Ok(()),
    }
}

/// If `error` is about a flag that tcpdump, tshark or a like tool has, adds a tip with the
/// equivalent here.
pub fn with_tip(mut error: clap::Error) -> clap::Error {
    let Some(ContextValue::String(flag)) = error.get(ContextKind::InvalidArg) else {
        return error;
    };
    let tip = match flag.as_str() {
        "-r" | "--read" => "a capture needs no flag: `whichcca FILE`",
        "-i" | "--interface" => "for live traffic, run `whichcca watch -i INTERFACE`",
        "--json" => "use `--format json`",
        "--csv" => "use `--format csv`",
        "--parquet" => "use `--format parquet`",
        _ => return error,
    };
    if error.kind() == ErrorKind::UnknownArgument {
        error.remove(ContextKind::SuggestedArg);
        error.insert(
            ContextKind::Suggested,
            ContextValue::StyledStrs(vec![tip.into()]),
        );
    }
    error
}
