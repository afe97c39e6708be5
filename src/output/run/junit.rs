//! The report as JUnit, which GitLab shows in a merge request without any token.

use quick_xml::Writer;
use quick_xml::events::BytesText;

use super::{Row, RunReport, Verdict};
use crate::diagnostic::{Result, cannot, printable};

pub fn render(report: &RunReport) -> Result<String> {
    let failures = report.count(Verdict::Failed) + report.count(Verdict::NotRun);
    let counts =
        [("tests", report.rows.len()), ("failures", failures), ("skipped", report.count(Verdict::Deferred))];
    let counts = counts.map(|(name, count)| (name, count.to_string()));
    let mut writer = Writer::new_with_indent(Vec::new(), ' ', 2);
    let suites = writer.create_element("testsuites").write_inner_content(|writer| {
        let suite = writer.create_element("testsuite").with_attribute(("name", "tgpipe"));
        let suite = suite.with_attributes(counts.iter().map(|(name, count)| (*name, count.as_str())));
        suite
            .write_inner_content(|writer| {
                report.rows.iter().try_for_each(|row| case(writer, row, &report.short(row.entry.step.path())))
            })
            .map(drop)
    });
    suites.map_err(cannot("write the JUnit report"))?;
    Ok(String::from_utf8_lossy(&writer.into_inner()).into_owned() + "\n")
}

/// GitLab follows a test by its class and name, so the verdict is in neither.
fn case(writer: &mut Writer<Vec<u8>>, row: &Row, name: &str) -> std::io::Result<()> {
    let class = if row.entry.step.destroys() { "plan-destroy" } else { "plan" };
    let words = [row.verdict.name().to_owned(), row.in_words()].join(": ");
    let message = words.trim_end_matches(": ");
    let listed = row.entry.changes().into_iter().flat_map(|plan| &plan.listed);
    let lines: String =
        listed.map(|change| format!("\n{} {}", change.action.verb(), printable(&change.address))).collect();
    let element =
        writer.create_element("testcase").with_attributes([("classname", class), ("name", &printable(name))]);
    element.write_inner_content(|writer| {
        let element = match row.verdict {
            Verdict::Failed | Verdict::NotRun => {
                writer.create_element("failure").with_attribute(("message", message))
            }
            Verdict::Deferred => writer.create_element("skipped").with_attribute(("message", message)),
            _ => writer.create_element("system-out"),
        };
        element.write_text_content(BytesText::new(&format!("{message}{lines}"))).map(drop)
    })?;
    Ok(())
}
