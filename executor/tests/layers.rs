//! The executor's modules form layers, and no folder has an import cycle among its members.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Each may import only those before it.
const LAYERS: [&str; 12] = [
    "units",
    "shim",
    "task",
    "config",
    "context",
    "goroutine",
    "lanes",
    "threads",
    "scheduler",
    "multi",
    "current",
    "runtime",
];

type Module = Vec<String>;

/// The code of each module, without its comments.
fn read(folder: &Path, module: &Module, sources: &mut BTreeMap<Module, String>) {
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let own =
            module.iter().cloned().chain((!["mod", "lib"].contains(&name)).then(|| name.into())).collect();
        if path.is_dir() {
            read(&path, &own, sources);
        } else {
            let text = fs::read_to_string(&path).unwrap();
            let code = text
                .split("\nmod tests {")
                .next()
                .unwrap()
                .lines()
                .map(|line| line.split("//").next().unwrap());
            sources.insert(own, code.collect::<Vec<_>>().join("\n"));
        }
    }
}

/// The paths that `code` starts with `crate` or `super`, from the root. Of `a::{b, c}` it gives both.
fn imports(module: &Module, code: &str) -> Vec<Module> {
    let is_in_path = |c: char| c.is_alphanumeric() || "_:".contains(c);
    let starts = code.match_indices("crate::").chain(code.match_indices("super::"));
    let starts =
        starts.filter(|&(at, _)| !code[..at].ends_with(is_in_path) && !code[..at].ends_with("pub(in "));
    let mut found = Vec::new();
    for (at, _) in starts {
        let (stem, rest) = code[at..].split_at(code[at..].find(|c| !is_in_path(c)).unwrap());
        let leaves = rest.strip_prefix('{').map_or("", |list| list.split('}').next().unwrap());
        found.extend(leaves.split(',').map(|leaf| {
            format!("{stem}{}", leaf.trim()).split("::").fold(module.clone(), |mut path, step| {
                match step {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    name => path.push(name.into()),
                }
                path
            })
        }));
    }
    found
}

/// Which member of a folder imports which other.
fn edges() -> BTreeSet<(Module, Module)> {
    let mut sources = BTreeMap::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &Vec::new(), &mut sources);
    let mut edges = BTreeSet::new();
    for (module, code) in &sources {
        for target in imports(module, code) {
            let shared = module.iter().zip(&target).take_while(|(ours, theirs)| ours == theirs).count();
            let to = target.get(..=shared).filter(|to| sources.contains_key(*to));
            if let (Some(from), Some(to)) = (module.get(..=shared), to) {
                edges.insert((from.to_vec(), to.to_vec()));
            }
        }
    }
    edges
}

#[test]
fn each_layer_imports_only_those_before_it() {
    let rank = |module: &Module| LAYERS.iter().position(|&layer| layer == module[0]).expect("a listed layer");
    let top = Vec::from_iter(edges().into_iter().filter(|(from, _)| from.len() == 1));
    assert!(top.len() > LAYERS.len(), "the imports were not found");
    for (from, to) in top {
        assert!(rank(&to) < rank(&from), "{from:?} imports {to:?}");
        assert!((&*from[0], &*to[0]) != ("current", "multi"), "one scheduler imports the other");
    }
}

#[test]
fn no_folder_has_a_cycle() {
    let mut edges = edges();
    assert!(edges.iter().any(|(from, _)| from.len() > 2), "the imports were not found");
    while !edges.is_empty() {
        let (importers, before): (BTreeSet<_>, _) =
            (edges.iter().map(|(from, _)| from.clone()).collect(), edges.len());
        edges.retain(|(_, to)| importers.contains(to));
        assert!(edges.len() < before, "there is a cycle among {edges:#?}");
    }
}
