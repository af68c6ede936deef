//! Tofu's spelling of the flags that the `state` verbs and `resources` share with it.

use std::ffi::OsString;

use clap::Command;

/// Tofu's flag and ours. An empty one asks for what these verbs do anyway.
const FLAGS: [(&str, &str); 12] = [
    ("-allow-missing", "--allow-missing"),
    ("-auto-approve", ""),
    ("-backup", "--backup"),
    ("-dry-run", "--dry-run"),
    ("-id", "--id"),
    ("-ignore-remote-version", ""),
    ("-lock-timeout", "--wait"),
    ("-lock=true", ""),
    ("-lock", "--lock"),
    ("-no-color", ""),
    ("-state", "--file"),
    ("-state-out", "--to-file"),
];

/// `words`, with each of tofu's flags after one of those verbs replaced by ours.
pub(crate) fn respell(command: &Command, words: Vec<OsString>) -> Vec<OsString> {
    let end = words.iter().position(|word| word == "--").unwrap_or(words.len());
    let verb = (1..end).find(|at| command.find_subcommand(&words[*at]).is_some());
    let verb = verb.filter(|at| words[*at] == "state" || words[*at] == "resources");
    let ours = |word: &str| {
        FLAGS.iter().find_map(|(theirs, ours)| {
            let value =
                word.strip_prefix(theirs).filter(|it| it.is_empty() || it.starts_with('='))?;
            Some((!ours.is_empty()).then(|| format!("{ours}{value}").into()))
        })
    };
    let respelt = words.into_iter().enumerate().filter_map(|(at, word)| {
        let is_flag = verb.is_some_and(|verb| (verb..end).contains(&at));
        word.to_str().filter(|_| is_flag).and_then(ours).unwrap_or(Some(word))
    });
    respelt.collect()
}
