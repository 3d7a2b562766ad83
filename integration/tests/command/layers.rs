//! Imports run one way, in the order that `docs/internals/architecture.md` gives.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use syn::{Item, UseName, UseRename, UseTree};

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
        let is_test = |path: &PathBuf| path.parent().unwrap().ends_with("tests");
        for path in sources(&repository("src").join(layer)).into_iter().filter(|path| !is_test(path)) {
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

/// The paths that a `use` names, each as its segments.
fn paths(tree: &UseTree) -> Vec<Vec<String>> {
    match tree {
        UseTree::Path(path) => {
            paths(&path.tree).into_iter().map(|rest| [vec![path.ident.to_string()], rest].concat()).collect()
        }
        UseTree::Name(UseName { ident }) | UseTree::Rename(UseRename { ident, .. }) => vec![vec![ident.to_string()]],
        UseTree::Glob(_) => vec![vec![]],
        UseTree::Group(group) => group.items.iter().flat_map(paths).collect(),
    }
}

/// The file of the module that `path` leads into from `file`.
fn imported_file(file: &Path, path: &[String]) -> Option<PathBuf> {
    let source_of =
        |module: &Path| [module.with_extension("rs"), module.join("mod.rs")].into_iter().find(|file| file.exists());
    let mut module = if file.ends_with("mod.rs") { file.parent()?.to_owned() } else { file.with_extension("") };
    for (index, segment) in path.iter().enumerate() {
        match segment.as_str() {
            "crate" => module = repository("src"),
            "super" => _ = module.pop(),
            "self" => {}
            name if source_of(&module.join(name)).is_some() => module.push(name),
            _ if index == 0 => return None,
            _ => break,
        }
    }
    source_of(&module).filter(|imported| imported != file)
}

#[test]
fn no_files_of_the_engine_or_its_fronts_import_each_other_in_a_circle() {
    let folders = ["plan", "engine", "launch", "shim", "capi"].map(|folder| repository("src").join(folder));
    let mut imports = BTreeMap::new();
    for file in folders.iter().flat_map(|folder| sources(folder)) {
        let items = syn::parse_file(&fs::read_to_string(&file).unwrap()).unwrap().items;
        let uses = items.iter().filter_map(|item| if let Item::Use(item) = item { Some(&item.tree) } else { None });
        let imported: BTreeSet<_> = uses.flat_map(paths).filter_map(|path| imported_file(&file, &path)).collect();
        imports.insert(file, imported);
    }
    assert!(imports[&repository("src/engine/launch.rs")].contains(&repository("src/engine/cache.rs")));
    // What remains after peeling off files that import nothing, or that nothing imports, lies on a circle.
    loop {
        let before = imports.clone();
        imports.retain(|file, imported| {
            imported.iter().any(|other| before.contains_key(other))
                && before.values().any(|others| others.contains(file))
        });
        if imports.len() == before.len() {
            break;
        }
    }
    assert!(imports.is_empty(), "{:#?}", imports.keys());
}
