//! The policies in `docs/recipes.md` load as they are printed.

use tower_guardrails::Policy;

#[test]
fn each_recipe_is_a_policy_without_faults() {
    let page = include_str!("../../docs/recipes.md");
    let recipes: Vec<_> = page
        .split("```toml\n")
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap())
        .collect();
    assert_eq!(recipes.len(), page.matches("\n## ").count());
    for recipe in recipes {
        let warnings = Policy::from_toml(&without_download(recipe))
            .unwrap()
            .warnings();
        // No test sets the variable with the key.
        let unexpected = warnings
            .iter()
            .find(|warning| !warning.to_string().contains("PLACEHOLDER_KEY"));
        assert_eq!(unexpected, None, "{recipe}");
    }
}

/// The recipe with a service in place of its model, which these tests do not download.
fn without_download(recipe: &str) -> String {
    if !recipe.contains("[[detectors]]\n") {
        return recipe.to_owned();
    }
    let service = "[providers.service]\nurl = \"http://service.test\"\ntrust_zone = \"local\"\n";
    let asking = "[[detectors]]\napi = \"presidio\"\nprovider = \"service\"\n";
    recipe.replace("[[detectors]]\n", asking) + service
}
