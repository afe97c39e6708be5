//! Narrows `-var` flags and var-files to some of the variables that they give.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use serde_json::value::RawValue;

use crate::diagnostic::Result;
use crate::disk::write_file;
use crate::engine::arguments::Arguments;
use crate::hcl::syntax::{self, SourceText};
use crate::repo::tree;

/// The flags that give these variables and no others. They keep their order, because the last one wins.
/// The narrowed copies of var-files go into `copies`.
pub fn flags_for(
    names: &BTreeSet<String>,
    arguments: &Arguments,
    directory: &Path,
    copies: &Path,
) -> Result<Vec<String>> {
    let mut flags = Vec::new();
    for (flag, value) in arguments.valued_flags().filter(|_| !names.is_empty()) {
        if flag == "var" && value.split_once('=').is_some_and(|(name, _)| names.contains(name)) {
            flags.push(format!("-var={value}"));
        } else if flag == "var-file" {
            let mut file = directory.join(value);
            // A hook may have written the file only for the plan.
            let Ok(text) = fs::read(&file).map(tree::decode) else { continue };
            if let Some(text) = narrowed(&file, &text, names) {
                let name = file.file_name().unwrap_or_default().to_string_lossy();
                file = copies.join(format!("{}-{name}", flags.len()));
                write_file(&file, text)?;
            }
            flags.push(format!("-var-file={}", file.display()));
        }
    }
    Ok(flags)
}

/// The text of a var-file with only these variables, or `None` if it cannot be parsed.
pub fn narrowed(file: &Path, text: &str, names: &BTreeSet<String>) -> Option<String> {
    if file.extension().is_some_and(|ending| ending == "json") {
        let mut values: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
        values.retain(|name, _| names.contains(name));
        return serde_json::to_string(&values).ok();
    }
    let text = format!("values {{\n{text}\n}}");
    let (parsed, source) = (syntax::parse(&Default::default(), &text).ok()?, SourceText::new(&text));
    let block = parsed.body.blocks.first()?;
    let given = names.iter().filter(|name| block.body.attribute(name).is_some());
    given.map(|name| Some(format!("{name} ={}\n", source.value_of(block, name)?))).collect()
}
