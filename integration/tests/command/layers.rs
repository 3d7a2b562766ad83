//! Imports run one way, in the order that `docs/internals/architecture.md` gives.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::repository;

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let files = entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] });
    files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")).collect()
}

#[test]
fn no_module_imports_from_a_later_one() {
    let page = fs::read_to_string(repository("docs/internals/architecture.md")).unwrap();
    let rows = page.lines().skip_while(|line| !line.starts_with("| `src/`")).skip(2);
    let layers: Vec<&str> = rows.map_while(|row| row.split('`').nth(1)).collect();
    assert_eq!(layers.len() + ["bin", "lib.rs"].len(), fs::read_dir(repository("src")).unwrap().count());

    for (at, layer) in layers.iter().enumerate() {
        for path in sources(&repository("src").join(layer)) {
            let text = fs::read_to_string(&path).unwrap();
            for line in text.lines().filter(|line| !line.trim_start().starts_with("//")) {
                let paths = line.split("crate::").skip(1);
                let mut firsts = paths.flat_map(|path| match path.strip_prefix('{') {
                    Some(list) => list.split(", ").collect(),
                    None => vec![path],
                });
                let later = firsts.find(|path| {
                    path.split([':', ';', '}']).next().is_some_and(|name| layers[at + 1..].contains(&name))
                });
                assert_eq!(later, None, "{}: {line}", path.display());
            }
        }
    }
}
