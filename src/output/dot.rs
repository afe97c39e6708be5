//! A picture in Graphviz's language.

use super::picture::{Arrow, FAINT_TEXT, GROUP, Grouping, Line, Picture, SELECTED, STACK, StackBox, TEXT};
use crate::path::RepoPath;

pub fn render(picture: &Picture) -> String {
    let mut lines = vec![
        "digraph stacks {".to_owned(),
        "  graph [fontname=Helvetica, fontsize=12, bgcolor=white, pad=0.2, nodesep=0.25, ranksep=0.5]"
            .to_owned(),
        format!(
            "  node [fontname=Helvetica, fontsize=12, fontcolor=\"{TEXT}\", shape=box, style=\"rounded,filled\", \
             fillcolor=\"{}\", color=\"{}\"]",
            STACK.fill, STACK.border
        ),
        "  edge [arrowsize=0.7]".to_owned(),
    ];
    for (number, group) in picture.groups.iter().enumerate() {
        let Some(title) = &group.title else {
            lines.extend(group.nodes.iter().map(|one| format!("  {}", node(one))));
            continue;
        };
        let label = format!("label=<<b>{}</b>>, fontcolor=\"{FAINT_TEXT}\"", html(title));
        match picture.grouping {
            Grouping::Account => lines.push(format!(
                "  subgraph cluster_{number} {{\n    graph [{label}, labeljust=l, style=\"rounded,filled\", \
                 fillcolor=\"{}\", color=\"{}\"]",
                GROUP.fill, GROUP.border
            )),
            // A row and not a cluster, which every longer edge would have to go around. No path starts with `/`.
            Grouping::Layer => {
                let above = number.checked_sub(1);
                lines.extend(
                    above.map(|above| format!("  \"/{above}\" -> \"/{number}\" [style=invis, weight=100]")),
                );
                lines.push(format!(
                    "  subgraph layer_{number} {{\n    rank=same\n    \"/{number}\" [{label}, fillcolor=\"{}\", penwidth=0]",
                    GROUP.fill
                ));
            }
        }
        lines.extend(group.nodes.iter().map(|one| format!("    {}", node(one))));
        lines.push("  }".to_owned());
    }
    lines.extend(picture.arrows.iter().map(arrow));
    lines.extend(legend(picture));
    lines.join("\n") + "\n}\n"
}

fn node(node: &StackBox) -> String {
    let above = match node.above.as_str() {
        "" => String::new(),
        above => format!("<font point-size=\"9\" color=\"{FAINT_TEXT}\">{}</font><br/>", html(above)),
    };
    let paint = match node.is_selected {
        true => format!(", fillcolor=\"{}\", color=\"{}\", penwidth=2", SELECTED.fill, SELECTED.border),
        false => String::new(),
    };
    format!("{} [label=<{above}{}>{paint}]", id(node.path), html(&node.name))
}

fn arrow(arrow: &Arrow) -> String {
    let style = match arrow.line {
        Line::Declared | Line::InCycle => "",
        Line::Hidden | Line::After => ", style=dashed",
        Line::ClosesCycle => ", style=dotted, constraint=false",
    };
    let (from, to) = (id(arrow.upstream.1), id(arrow.dependent.1));
    format!("  {from} -> {to} [color=\"{}\", penwidth={}{style}]", arrow.colour(), arrow.width())
}

fn legend(picture: &Picture) -> Option<String> {
    let lines = picture.lines().into_iter().map(|line| {
        format!(
            "<td><font color=\"{}\">{}</font></td><td>{}</td>",
            line.colour(),
            line.sample(),
            line.meaning()
        )
    });
    let selected =
        picture.selected().next().map(|_| format!("<td bgcolor=\"{}\">selected</td>", SELECTED.fill));
    let cells = lines.chain(selected).reduce(|left, right| format!("{left}<td></td>{right}"))?;
    Some(format!("  label=<<table border=\"0\" cellspacing=\"4\"><tr>{cells}</tr></table>>"))
}

fn id(path: &RepoPath) -> String {
    format!("{:?}", path.to_string())
}

/// Graphviz expands escapes such as `\N` even in HTML labels.
fn html(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('\\', "\\\\")
}
