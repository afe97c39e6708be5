//! Compares this parser with the `hcl-edit` crate on seeded, generated files. Both trees are written out in one
//! form, with every operation in brackets. The files avoid what that crate is known to get wrong, and the last
//! test has those cases.

use hcl_edit::expr::{self, ObjectKey, TraversalOperator};
use hcl_edit::structure::{self, Structure};
use hcl_edit::template::{Directive, Element, Template};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::{Config, RngSeed};

use super::{Accessor, Body, Expression, Form, Loop, Operator, Part};
use crate::path::RepoPath;

const OPERATORS: [(Operator, &str); 13] = [
    (Operator::Or, "||"),
    (Operator::And, "&&"),
    (Operator::Equal, "=="),
    (Operator::NotEqual, "!="),
    (Operator::Less, "<"),
    (Operator::LessOrEqual, "<="),
    (Operator::Greater, ">"),
    (Operator::GreaterOrEqual, ">="),
    (Operator::Add, "+"),
    (Operator::Subtract, "-"),
    (Operator::Multiply, "*"),
    (Operator::Divide, "/"),
    (Operator::Modulo, "%"),
];

fn each<T>(items: impl IntoIterator<Item = T>, write: impl Fn(T) -> String) -> String {
    Vec::from_iter(items.into_iter().map(write)).join(" ")
}

mod ours {
    use super::*;

    pub fn file(text: &str) -> Result<String, String> {
        let parsed = crate::hcl::syntax::parse(&RepoPath::root().child("a.hcl"), text);
        parsed.map(|file| body(&file.body)).map_err(|error| error.message.clone())
    }

    fn body(of: &Body) -> String {
        each(&of.attributes, |one| format!("{}={}", one.name, expression(&one.value)))
            + &each(&of.blocks, |one| format!("{}{:?}{{{}}}", one.kind, one.labels, body(&one.body)))
    }

    fn expression(of: &Expression) -> String {
        match &of.form {
            Form::Null => "null".into(),
            Form::Bool(flag) => flag.to_string(),
            Form::Number(number) => number.normalize().to_string(),
            Form::HugeNumber(text) | Form::Variable(text) => text.to_string(),
            Form::Hole => "hole".into(),
            Form::String(text) if text.is_empty() => "<>".into(),
            Form::String(text) => format!("<{text:?}>"),
            Form::Template(parts) => template(parts),
            Form::List(items) => format!("[{}]", each(items, expression)),
            Form::Object(entries) => {
                format!(
                    "{{{}}}",
                    each(entries, |(key, value)| format!("{}:{}", expression(key), expression(value)))
                )
            }
            Form::Call(call) => {
                format!("{}({} {})", call.name, each(&call.arguments, expression), call.expands)
            }
            Form::Traversal(root, steps) => format!("({} {})", expression(root), each(steps, step)),
            Form::Not(operand) => format!("(!{})", expression(operand)),
            Form::Negate(operand) => format!("(-{})", expression(operand)),
            Form::Operation(first, rest) => rest.iter().fold(expression(first), |left, (by, right)| {
                let (_, sign) = OPERATORS.iter().find(|(operator, _)| operator == by).unwrap();
                format!("({left} {sign} {})", expression(right))
            }),
            Form::Conditional(parts) => format!("(? {})", each(&**parts, expression)),
            Form::For(it) => {
                let (key, condition) = (each(&it.key, expression), each(&it.condition, expression));
                format!(
                    "({} {key}=>{} {} if {condition})",
                    header(&it.over),
                    expression(&it.value),
                    it.groups
                )
            }
        }
    }

    fn step(of: &Accessor) -> String {
        match of {
            Accessor::Attribute(name) => format!(".{name}"),
            Accessor::Index(index) => format!("[{}]", expression(index)),
            Accessor::LegacyIndex(index) => format!(".{index}"),
            Accessor::AttributeSplat => ".*".into(),
            Accessor::FullSplat => "[*]".into(),
        }
    }

    fn header(of: &Loop) -> String {
        format!("for {:?},{} in {}", of.key, of.value, expression(&of.collection))
    }

    fn template(parts: &[Part]) -> String {
        let parts = parts.iter().filter(|part| !matches!(part, Part::Literal(text) if text.is_empty()));
        let written = each(parts, |part| match part {
            Part::Literal(text) => format!("{text:?}"),
            Part::Interpolation(inner) => format!("${}", expression(inner)),
            Part::If(test, then, other) => {
                format!("if {} {} {}", expression(test), template(then), template(other))
            }
            Part::For(over, inner) => format!("{} {}", header(over), template(inner)),
        });
        format!("<{written}>")
    }
}

mod theirs {
    use super::*;

    pub fn file(text: &str) -> Result<String, String> {
        hcl_edit::parser::parse_body(text).map(|parsed| body(&parsed)).map_err(|error| error.to_string())
    }

    fn body(of: &structure::Body) -> String {
        let attributes = of.iter().filter_map(Structure::as_attribute);
        each(attributes, |one| format!("{}={}", one.key.as_str(), expression(&one.value)))
            + &each(of.iter().filter_map(Structure::as_block), |one| {
                let labels = Vec::from_iter(one.labels.iter().map(|label| label.as_str()));
                format!("{}{labels:?}{{{}}}", one.ident.as_str(), body(&one.body))
            })
    }

    fn expression(of: &expr::Expression) -> String {
        use expr::Expression as Is;
        match of {
            Is::Null(_) => "null".into(),
            Is::Bool(flag) => flag.value().to_string(),
            Is::Number(number) => number.as_f64().unwrap().to_string(),
            Is::Variable(name) => name.as_str().into(),
            Is::String(text) if text.is_empty() => "<>".into(),
            Is::String(text) => format!("<{:?}>", text.as_str()),
            Is::StringTemplate(parts) => template(parts),
            Is::HeredocTemplate(heredoc) => template(&heredoc.template),
            Is::Parenthesis(enclosed) => expression(enclosed.inner()),
            Is::Array(items) => format!("[{}]", each(items.iter(), expression)),
            Is::Object(entries) => {
                let entry = |(key, value): (&ObjectKey, &expr::ObjectValue)| match key {
                    ObjectKey::Ident(name) => format!("<{:?}>:{}", name.as_str(), expression(value.expr())),
                    ObjectKey::Expression(key) => format!("{}:{}", expression(key), expression(value.expr())),
                };
                format!("{{{}}}", each(entries.iter(), entry))
            }
            Is::FuncCall(call) => {
                let names = call.name.namespace.iter().chain([&call.name.name]).map(|name| name.as_str());
                let arguments = each(call.args.iter(), expression);
                format!("{}({arguments} {})", Vec::from_iter(names).join("::"), call.args.expand_final())
            }
            Is::Traversal(it) => {
                format!("({} {})", expression(&it.expr), each(&it.operators, |one| step(one)))
            }
            Is::UnaryOp(it) => format!("({}{})", it.operator.as_str(), expression(&it.expr)),
            Is::BinaryOp(it) => {
                format!(
                    "({} {} {})",
                    expression(&it.lhs_expr),
                    it.operator.as_str(),
                    expression(&it.rhs_expr)
                )
            }
            Is::Conditional(it) => {
                format!("(? {})", each([&it.cond_expr, &it.true_expr, &it.false_expr], expression))
            }
            Is::ForExpr(it) => {
                let over =
                    header(it.intro.key_var.as_deref(), &it.intro.value_var, &it.intro.collection_expr);
                let (key, condition) =
                    (each(&it.key_expr, expression), each(&it.cond, |it| expression(&it.expr)));
                format!("({over} {key}=>{} {} if {condition})", expression(&it.value_expr), it.grouping)
            }
        }
    }

    fn step(of: &TraversalOperator) -> String {
        match of {
            TraversalOperator::GetAttr(name) => format!(".{}", name.as_str()),
            TraversalOperator::Index(index) => format!("[{}]", expression(index)),
            TraversalOperator::LegacyIndex(index) => format!(".{}", index.value()),
            TraversalOperator::AttrSplat(_) => ".*".into(),
            TraversalOperator::FullSplat(_) => "[*]".into(),
        }
    }

    fn header(
        key: Option<&hcl_edit::Ident>,
        value: &hcl_edit::Ident,
        collection: &expr::Expression,
    ) -> String {
        format!("for {:?},{} in {}", key.map(|key| key.as_str()), value.as_str(), expression(collection))
    }

    /// Writes a template of that crate's. The crate keeps strip markers, so they are applied here.
    fn template(of: &Template) -> String {
        let strip = |nth: usize| of.get(nth).and_then(Element::as_interpolation).map(|inner| inner.strip);
        let parts = of.iter().enumerate().filter_map(|(nth, part)| match part {
            Element::Literal(text) => {
                let (before, after) = (nth.checked_sub(1).and_then(strip), strip(nth + 1));
                let text = if before.is_some_and(|it| it.strip_end()) { text.trim_start() } else { text };
                let text = if after.is_some_and(|it| it.strip_start()) { text.trim_end() } else { text };
                (!text.is_empty()).then(|| format!("{text:?}"))
            }
            Element::Interpolation(inner) => Some(format!("${}", expression(&inner.expr))),
            Element::Directive(directive) => Some(match &**directive {
                Directive::If(it) => {
                    let other = it.else_expr.as_ref().map_or("<>".into(), |other| template(&other.template));
                    format!(
                        "if {} {} {other}",
                        expression(&it.if_expr.cond_expr),
                        template(&it.if_expr.template)
                    )
                }
                Directive::For(it) => {
                    let it = &it.for_expr;
                    let over = header(it.key_var.as_deref(), &it.value_var, &it.collection_expr);
                    format!("{over} {}", template(&it.template))
                }
            }),
        });
        format!("<{}>", each(parts, |part| part))
    }
}

fn one_of(choices: &'static str) -> impl Strategy<Value = String> + Clone {
    select(Vec::from_iter(choices.split('|'))).prop_map(str::to_owned)
}

/// One of the patterns, with a value in place of each `@` and a separator in place of each `_`.
fn filled(
    patterns: &'static str,
    values: impl Strategy<Value = String>,
    gaps: &'static str,
) -> impl Strategy<Value = String> {
    (one_of(patterns), prop::collection::vec(values, 4), prop::collection::vec(one_of(gaps), 5)).prop_map(
        |(pattern, values, gaps)| {
            let (mut values, mut gaps) = (values.into_iter().cycle(), gaps.into_iter().cycle());
            let pieces = pattern.chars().map(|next| match next {
                '@' => values.next().unwrap(),
                '_' => gaps.next().unwrap(),
                other => other.into(),
            });
            pieces.collect()
        },
    )
}

fn expressions() -> BoxedStrategy<String> {
    let plain = one_of(
        r##"a|b-c|né|format|iffy|nullable|null|true|0|12|1.50|2e3|""|"x y"|"\"\\\n\té\u00e9"|"$${a} %%{b} $ %"|"# //"|a.b|a.0.b|a.*.b|a[*].b[0]|f()|[]|{}"##,
    );
    let nested = plain.prop_recursive(4, 24, 4, |inner| {
        let signs = select(OPERATORS.map(|(_, sign)| sign).to_vec());
        let operand = filled("@|@|!(@)|-(@)|!a|-a.b", inner.clone(), "").boxed();
        let chain = prop::collection::vec((signs, operand.clone()), 1..4);
        let bracketed = "(_@_)|[_@_,_@_]|[_@,_]|f(_@_,_@_)|f(@, (@)...)|provider::p::f(_@_)|a[_@_]|(@).b[@]|f(@)[*].c\
            |[_for x in @ :_@_]|[for k, v in @ : @_ if @]|{_for k, v in @ :_@ =>_@_}|{for v in @ : @ => (@)... if @}\
            |{_k = @, \"l\" : @,_(a) = @ }|{\n k = @\n\n \"${a}\" = @ # c\n}";
        let templates = r#""${@}"|"a ${ @ } b${@}"|"a  ${~ @ ~}  b"|"%{ if @ }a%{ else }${@}%{ endif }"|"%{for k, v in @} ${@}%{endfor}!""#;
        prop_oneof![
            2 => (operand, chain).prop_map(|(first, rest)| format!("{first} {}", each(rest, |(by, next)| format!("{by} {next}")))),
            1 => filled("@ ? @ : @", inner.clone(), ""),
            3 => filled(bracketed, inner.clone(), "| |\n| /* c */ | # c\n|\t// c\n"),
            1 => filled(templates, inner, ""),
        ]
    });
    nested.boxed()
}

fn files() -> impl Strategy<Value = String> {
    let attributes = "a = @_b=@_|_/* c\n*/ a-b = @_|inner \"l\" { a = @ }_|a = <<END\n x \\n \"${@}\"\n\nEND2\nEND\n\
        |a = <<-END\n    x\n      y ${a}\n    z\n  END\n|a = <<END\n%{ if @ }\n $${x}\n%{ endif }\nEND\nb = 1_|_";
    let body = filled(attributes, expressions(), "\n|\r\n|\n\n| # c\n| // c\n");
    body.prop_recursive(2, 4, 2, |inner| {
        filled("@|one {\n@}\n|two \"a\" b {\n@}\nthree \"é \\\"\" {}\n@", inner, "")
            .prop_map(|text| format!("b {{\n{text}}}\n"))
    })
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn both_parsers_read_a_file_alike(text in files()) {
        let (ours, theirs) = (ours::file(&text), theirs::file(&text));
        prop_assert!(ours.is_ok(), "{text}\n{ours:?}");
        prop_assert_eq!(ours, theirs, "{}", text);
    }

    #[test]
    fn both_refuse_a_file_that_ends_too_early(expression in expressions(), start in one_of("(|[|f(|{k = |\"${|!|1 + |a ? ")) {
        let rest = if matches!(&*start, "!" | "1 + ") { " &&" } else { "" };
        let text = format!("a = {start}({expression}){rest}\n");
        prop_assert!(ours::file(&text).is_err() && theirs::file(&text).is_err(), "{text}");
    }
}

#[test]
fn what_that_crate_gets_wrong_is_read_as_terraform_reads_it() {
    for (text, expected) in [
        ("a = {b = 1, b = 2}", r#"a={<"b">:1 <"b">:2}"#),
        ("a = <<EOF\nEOF)\nEOF\n", r#"a=<"EOF)\n">"#),
        ("a = <<EOF\r\nx\r\nEOF\r\n", r#"a=<"x\r\n">"#),
        ("a = 18446744073709551617", "a=18446744073709551617"),
    ] {
        assert_eq!(ours::file(text).as_deref(), Ok(expected));
    }
}
