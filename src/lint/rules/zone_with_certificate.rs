//! A public DNS zone and a certificate validation in one stack.

use super::{Finding, Linter};
use crate::diagnostic::{Diagnostic, Span};
use crate::hcl::syntax::{Block, Form};
use crate::stack::Stack;

pub fn check(linter: &Linter) -> Vec<Finding> {
    let together = linter.stacks.iter().map(|id| &linter.project.stacks[*id]).filter_map(|stack| {
        let (_, validation) = resources(stack, "aws_acm_certificate_validation").next()?;
        // A zone with a `vpc` block is private, and is never delegated.
        let (zone, zone_at) = resources(stack, "aws_route53_zone")
            .find(|(zone, _)| zone.body.blocks("vpc").next().is_none())?;
        let message =
            format!("this certificate validation is in one stack with the zone `{}`", zone.label(1));
        let diagnostic = Diagnostic::error(message)
            .at(validation)
            .help(format!("move the zone at {zone_at} into an earlier stack, and delegate it in between"));
        Some(Finding::new(&stack.path, diagnostic).allowed_at([zone_at]))
    });
    together.collect()
}

fn resources<'a>(stack: &'a Stack, kind: &'a str) -> impl Iterator<Item = (&'a Block, Span)> {
    let is_switched_off = |block: &Block| {
        let count = block.body.attribute("count").map(|count| &count.form);
        matches!(count, Some(Form::Number(count)) if count.is_zero())
    };
    stack.code.files().flat_map(move |code| {
        let blocks = code.file.body.blocks("resource");
        let wanted = blocks.filter(move |block| block.label(0) == kind && !is_switched_off(block));
        wanted.map(|block| (block, code.file.span(block.position)))
    })
}
