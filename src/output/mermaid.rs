//! A picture as a Mermaid flowchart, which GitLab draws in Markdown.

use std::collections::BTreeMap;

use super::picture::{FAINT_TEXT, GROUP, Line, Picture, SELECTED, STACK, StackBox, TEXT};

pub fn render(picture: &Picture) -> String {
    let mut lines =
        vec![r#"%%{init: {"flowchart": {"wrappingWidth": 400}}}%%"#.to_owned(), "flowchart TB".to_owned()];
    for (number, group) in picture.groups.iter().enumerate() {
        let Some(title) = &group.title else {
            lines.extend(group.nodes.iter().map(|one| format!("  {}", node(one))));
            continue;
        };
        lines.push(format!("  subgraph g{number}[\"{}\"]", escaped(title)));
        lines.extend(group.nodes.iter().map(|one| format!("    {}", node(one))));
        lines.push("  end".to_owned());
        lines.push(format!(
            "  style g{number} fill:{},stroke:{},color:{FAINT_TEXT}",
            GROUP.fill, GROUP.border
        ));
    }
    // A link is styled by its number.
    let mut styles = BTreeMap::<_, Vec<_>>::new();
    for (number, arrow) in picture.arrows.iter().enumerate() {
        let (from, to) = (arrow.upstream.0, arrow.dependent.0);
        let (link, dashes) = match arrow.line {
            Line::Declared | Line::InCycle => (format!("  s{from} --> s{to}"), ""),
            Line::Hidden => (format!("  s{from} -.-> s{to}"), ",stroke-dasharray:6 4"),
            Line::After => (format!("  s{from} -. after .-> s{to}"), ",stroke-dasharray:6 4"),
            // An arrow against the order would turn the layout around.
            Line::ClosesCycle => (format!("  s{to} -. reads back .- s{from}"), ",stroke-dasharray:2 4"),
        };
        lines.push(link);
        let style = format!("stroke:{},stroke-width:{}px{dashes}", arrow.colour(), arrow.width());
        styles.entry(style).or_default().push(number.to_string());
    }
    lines.extend(styles.iter().map(|(style, numbers)| format!("  linkStyle {} {style}", numbers.join(","))));
    lines.extend(legend(picture));
    lines.push(format!("  classDef default fill:{},stroke:{},color:{TEXT}", STACK.fill, STACK.border));
    lines.push(format!(
        "  classDef selected fill:{},stroke:{},stroke-width:2px",
        SELECTED.fill, SELECTED.border
    ));
    lines.join("\n") + "\n"
}

fn node(node: &StackBox) -> String {
    let above = match node.above.as_str() {
        "" => String::new(),
        above => format!("{}/<br>", escaped(above)),
    };
    let class = if node.is_selected { ":::selected" } else { "" };
    format!("s{}(\"{above}{}\"){class}", node.id, escaped(&node.name))
}

fn legend(picture: &Picture) -> Vec<String> {
    let mut lines = Vec::new();
    for (number, line) in picture.lines().into_iter().enumerate() {
        lines.push(format!("    k{number}[\"{} {}\"]", line.sample(), line.meaning()));
        lines.push(format!("    style k{number} fill:none,stroke:none,color:{}", line.colour()));
    }
    lines.extend(picture.selected().next().map(|_| "    chosen(\"selected\"):::selected".to_owned()));
    if !lines.is_empty() {
        lines.insert(0, "  subgraph legend[\"Legend\"]".to_owned());
        lines.push("  end".to_owned());
        lines.push(format!("  style legend fill:none,stroke:{},color:{FAINT_TEXT}", GROUP.border));
    }
    lines
}

/// A label is read as HTML and as Markdown, so all but plain characters become entities.
fn escaped(text: &str) -> String {
    let each = text.chars().map(|next| match next.is_alphanumeric() || matches!(next, '-' | '/' | ' ') {
        true => next.to_string(),
        false => format!("#{};", u32::from(next)),
    });
    each.collect()
}
