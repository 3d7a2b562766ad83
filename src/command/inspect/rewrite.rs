//! `--rewrite`: writing out code objects with their atomics checked.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::select::{Selected, Selector};
use crate::code::{Format, Plain};
use crate::command::{Failure, say};
use crate::patch;

pub(super) fn write(selector: &Selector<'_>, input: &Path, output: &Path) -> Result<(), Failure> {
    let file = Plain(selector.container.name());
    let chosen = selector.container.bundles().iter().flat_map(|bundle| selector.choose(bundle));
    let mut entries = chosen.collect::<Result<Vec<_>, _>>()?;
    if entries.is_empty() {
        return Err(selector.explain_nothing());
    }
    entries.retain(|entry| entry.format == Format::Hsaco);
    match &entries[..] {
        [] => Err(format!("{file}: only machine code can be rewritten, and there is none").into()),
        _ if output.is_dir() => entries.iter().enumerate().try_for_each(|(index, entry)| {
            let selected = selector.load(entry)?;
            write_one(&selected, input, &output.join(format!("{index}-{}.hsaco", selected.target)))
        }),
        [entry] => write_one(&selector.load(entry)?, input, output),
        _ => {
            let count = entries.len();
            Err(format!("{file}: it has {count} code objects; choose one with --arch, or give --rewrite a folder")
                .into())
        }
    }
}

fn write_one(Selected { object, .. }: &Selected, input: &Path, output: &Path) -> Result<(), Failure> {
    let (file, path) = (Plain(object.file()), output.to_string_lossy());
    let identity = |path| fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()));
    if identity(output).is_some_and(|output| Some(output) == identity(input)) {
        return Err(format!("{file}: --rewrite would overwrite the input; give it another path").into());
    } else if object.image().is_some_and(|image| !image.is_linked()) {
        return Err(format!("{file}: link the code object before rewriting it").into());
    }
    let rewrite = patch::rewrite(object);
    if let Some(refusal) = rewrite.refused.first() {
        return Err(format!("{file}: {}", Plain(&refusal.to_string())).into());
    }
    for unchecked in &rewrite.unchecked {
        eprintln!("hipskip: warning: {file}: {unchecked}");
    }
    let bytes = rewrite.image.as_deref().unwrap_or(object.bytes());
    fs::write(output, bytes).map_err(|error| format!("{}: {error}", Plain(&path)))?;
    say(format_args!("wrote {}; atomic sites given a check: {}", Plain(&path), rewrite.checked));
    Ok(())
}
