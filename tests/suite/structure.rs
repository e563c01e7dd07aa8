//! The shape of `src`, as `docs/architecture.md` describes it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use regex::Regex;

/// A folder may import only from those after it, and from the files at the root.
const FOLDERS: [&str; 19] = [
    "cli",
    "console",
    "gateway",
    "client",
    "layer",
    "screening",
    "pipeline",
    "call",
    "screen",
    "check",
    "transcript",
    "io",
    "approval",
    "wire",
    "policy",
    "terms",
    "secrets",
    "model",
    "guardrail",
];
const SYNCHRONOUS: [&str; 5] = ["transcript", "wire", "terms", "secrets", "model"];

/// A module's path, such as `["wire", "json"]`.
type Module = Vec<String>;
type Imports = BTreeMap<Module, BTreeSet<Module>>;

/// Each module's code, without its comments.
fn read_modules(folder: &Path, module: &[String], code: &mut BTreeMap<Module, String>) {
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let own = match name.as_str() {
            "mod" | "lib" => module.to_vec(),
            _ => [module, &[name]].concat(),
        };
        if path.is_dir() {
            read_modules(&path, &own, code);
        } else if path.extension().is_some_and(|it| it == "rs") && own != ["main"] {
            let text = std::fs::read_to_string(&path).unwrap();
            let lines: Vec<_> = text
                .lines()
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect();
            code.insert(own, lines.join("\n").replace("pub(in crate::", "pub(in "));
        }
    }
}

fn source() -> BTreeMap<Module, String> {
    let mut code = BTreeMap::new();
    read_modules(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        &[],
        &mut code,
    );
    code
}

/// The paths that `text` begins with, such as `a::b` and `a::c` of `a::{b, c}`.
fn paths_at(text: &str) -> Vec<Module> {
    let (mut paths, mut prefixes, mut path) = (Vec::new(), Vec::new(), Vec::new());
    let tokens = Regex::new(r"\w+|::|\S").unwrap();
    let mut wants_name = true;
    for token in tokens.find_iter(text).map(|token| token.as_str()) {
        match token {
            "::" => {}
            "{" if wants_name => prefixes.push(path.clone()),
            "," | "}" if !prefixes.is_empty() => {
                if !wants_name && !path.is_empty() {
                    paths.push(path.clone());
                }
                path = if token == "," {
                    prefixes.last().unwrap().clone()
                } else {
                    prefixes.pop().map(|_| Vec::new()).unwrap()
                };
            }
            _ if wants_name => path.push(token.to_owned()),
            _ if prefixes.is_empty() => break,
            _ => {}
        }
        wants_name = matches!(token, "::" | "{" | ",");
    }
    if !path.is_empty() {
        paths.push(path);
    }
    paths
}

/// A module also counts as importing those that it declares.
fn imports(code: &BTreeMap<Module, String>) -> Imports {
    let start = Regex::new(r"\b(crate|super)::").unwrap();
    let mut imports = Imports::new();
    for (module, text) in code {
        let own = imports.entry(module.clone()).or_default();
        own.extend(
            code.keys()
                .filter(|other| {
                    other
                        .split_last()
                        .is_some_and(|(_, parent)| parent == module)
                })
                .cloned(),
        );
        let mut statements = BTreeSet::new();
        for found in start
            .find_iter(text)
            .filter(|found| !text[..found.start()].ends_with("::"))
        {
            statements.insert(text[found.start()..].split([';', '(', '<']).next().unwrap());
        }
        for path in statements.into_iter().flat_map(paths_at) {
            let mut target = module.clone();
            for name in path {
                match name.as_str() {
                    "crate" => target.clear(),
                    "super" => drop(target.pop()),
                    _ => target.push(name),
                }
            }
            while !code.contains_key(&target) {
                target.pop();
            }
            own.insert(target);
        }
        own.remove(module);
    }
    imports
}

/// The modules that lie on a circle of imports, or lead to one.
fn in_circles(mut imports: Imports) -> Vec<String> {
    loop {
        let remaining: BTreeSet<_> = imports.keys().cloned().collect();
        let imported: BTreeSet<_> = imports.values().flatten().cloned().collect();
        imports.retain(|module, targets| {
            !targets.is_disjoint(&remaining) && imported.contains(module)
        });
        if imports.len() == remaining.len() {
            return imports.keys().map(|module| module.join("::")).collect();
        }
    }
}

fn upward(imports: &Imports) -> Vec<String> {
    let level = |module: &Module| match module.first() {
        Some(folder) => {
            FOLDERS
                .iter()
                .position(|it| it == folder)
                .unwrap_or(FOLDERS.len())
                + 1
        }
        None => 0,
    };
    let mut faults = Vec::new();
    for (module, targets) in imports {
        for target in targets
            .iter()
            .filter(|target| level(target) < level(module))
        {
            faults.push(format!(
                "{} imports crate::{}",
                module.join("::"),
                target.join("::")
            ));
        }
    }
    faults
}

#[test]
fn imports_point_down_and_form_no_circle() {
    let code = source();
    for module in code.keys().filter(|module| module.len() > 1) {
        assert!(
            FOLDERS.contains(&module[0].as_str()),
            "add {} to FOLDERS",
            module[0]
        );
    }
    let imports = imports(&code);
    assert_eq!(upward(&imports), [""; 0]);
    assert_eq!(in_circles(imports), [""; 0]);
}

#[test]
fn a_circle_and_an_upward_import_would_be_noticed() {
    let mut code = source();
    let added =
        "use crate::{body::GuardBody, pipeline::{run::run}}; fn f() { super::whole::screen() }";
    code.get_mut(["screen", "plan"].map(String::from).as_slice())
        .unwrap()
        .push_str(added);
    let imports = imports(&code);
    assert_eq!(
        upward(&imports),
        ["screen::plan imports crate::pipeline::run"]
    );
    let circles = in_circles(imports);
    assert!(
        ["screen::whole", "pipeline::run"]
            .iter()
            .all(|it| circles.contains(&it.to_string())),
        "{circles:?}"
    );
}

#[test]
fn the_scanners_and_the_wire_formats_need_no_runtime() {
    let runtime = Regex::new(r"\b(tokio|tower|futures_util)::").unwrap();
    for (module, text) in source() {
        let is_synchronous = module
            .first()
            .is_some_and(|folder| SYNCHRONOUS.contains(&folder.as_str()));
        assert!(!is_synchronous || !runtime.is_match(&text), "{module:?}");
    }
}
