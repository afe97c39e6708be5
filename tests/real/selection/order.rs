//! Checks the order of the selected stacks against the edges that the generator made.

use serde_json::Value;

use super::layout::Layout;

/// A stack's entry in the JSON of `layers` or `plan`.
pub fn entry<'a>(selection: &'a Value, stack: &str) -> Option<&'a Value> {
    selection["stacks"].as_array().unwrap().iter().find(|entry| entry["path"] == stack)
}

/// A stack is in a later layer than each stack that it waits for.
pub fn check_layers(layout: &Layout, selection: &Value, edit: &str) {
    let layer = |stack| entry(selection, stack).unwrap()["layer"].as_u64().unwrap();
    for (stack, other, must_wait) in pairs(layout, selection) {
        assert!(!must_wait || layer(stack) > layer(other), "{edit}: the layers of {stack} and {other}");
    }
}

/// One stack's apply job needs another's exactly if it must wait for that stack.
pub fn check_needs(layout: &Layout, selection: &Value, pipeline: &Value, edit: &str) {
    for (stack, other, must_wait) in pairs(layout, selection) {
        let waits = needs(pipeline, apply_job(pipeline, stack), apply_job(pipeline, other));
        assert_eq!(waits, must_wait, "{edit}: whether {stack} waits for {other}");
    }
}

/// Every pair of selected stacks, and whether the first must wait for the second.
fn pairs<'a>(layout: &'a Layout, selection: &Value) -> Vec<(&'a str, &'a str, bool)> {
    let paths = layout.stacks.iter().map(|stack| stack.path.as_str());
    let selected = Vec::from_iter(paths.enumerate().filter(|(_, path)| entry(selection, path).is_some()));
    let pairs = selected.iter().flat_map(|first| selected.iter().map(move |second| (first, second)));
    pairs.map(|(first, second)| (first.1, second.1, layout.waits_for(first.0, second.0))).collect()
}

fn apply_job<'a>(pipeline: &'a Value, stack: &str) -> &'a str {
    let mut jobs = pipeline.as_object().unwrap().iter();
    let found =
        jobs.find(|(name, job)| name.starts_with("apply:") && job["variables"]["STACK_PATH"] == stack);
    found.unwrap_or_else(|| panic!("{stack} is selected but has no apply job")).0
}

fn needs(pipeline: &Value, job: &str, other: &str) -> bool {
    let direct = pipeline[job]["needs"].as_array().unwrap().iter();
    let mut names = direct.map(|need| need.get("job").unwrap_or(need).as_str().unwrap());
    names.any(|name| name == other || needs(pipeline, name, other))
}
