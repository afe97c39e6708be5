//! `format` and `formatlist`.

use rust_decimal::{Decimal, RoundingStrategy};
use unicode_segmentation::UnicodeSegmentation;

use super::arguments::{big_integer, flag, number, text};
use super::json::jsonencode;
use super::limits::{Buffer, SizeLimit, bounded_list, fit};
use super::{Failure, Outcome, Value, invalid};
use crate::hcl::syntax::HOLE;

/// The most digits that are formatted. Beyond them, Terraform's binary fractions begin to show.
const MOST_DIGITS: usize = 100;

pub fn format(template: &Value, arguments: &[Value]) -> Outcome {
    render(&text(template)?, arguments, &mut SizeLimit::default())
}

pub fn formatlist(template: &Value, arguments: &[Value]) -> Outcome {
    let template = text(template)?;
    let mut lengths = arguments.iter().filter_map(Value::as_items).map(<[Value]>::len);
    let rows = lengths.next().unwrap_or(1);
    if lengths.any(|length| length != rows) {
        return Err(invalid("the lists differ in length"));
    }
    let mut budget = SizeLimit::default();
    bounded_list((0..rows).map(|row| {
        budget.spend(template.len() + arguments.len())?;
        let cell = |argument: &Value| argument.as_items().map_or(argument, |items| &items[row]).clone();
        render(&template, &arguments.iter().map(cell).collect::<Vec<_>>(), &mut budget)
    }))
}

/// Formats the arguments. The budget counts the input, because a verb may read much and write little.
fn render(template: &str, arguments: &[Value], budget: &mut SizeLimit) -> Outcome {
    let mut output = Buffer::default();
    let (mut rest, mut position, mut highest) = (template, 0usize, 0);
    while let Some((literal, after)) = rest.split_once('%') {
        output.push(literal)?;
        rest = after;
        if eat(&mut rest, '%') {
            output.push("%")?;
            continue;
        }
        let verb = Verb::parse(&mut rest).ok_or_else(|| invalid("the format has a malformed verb"))?;
        position = verb.position.unwrap_or(position + 1);
        highest = highest.max(position);
        let argument = position.checked_sub(1).and_then(|index| arguments.get(index));
        let argument = argument.ok_or_else(|| invalid("the format needs more arguments"))?;
        budget.spend(argument.weight())?;
        match argument.with_holes().filter(|_| verb.copies_a_string()) {
            _ if argument.is_known() => verb.write(argument, &mut output),
            Some(partial) => output.push(&partial),
            None => output.push_char(HOLE),
        }?;
    }
    if highest < arguments.len() {
        return Err(invalid("the format has too many arguments"));
    }
    output.push(rest)?;
    Ok(output.made_from(arguments))
}

fn eat(rest: &mut &str, character: char) -> bool {
    rest.strip_prefix(character).map(|after| *rest = after).is_some()
}

fn take_while<'a>(rest: &mut &'a str, wanted: fn(char) -> bool) -> &'a str {
    let (taken, after) = rest.split_at(rest.find(|c| !wanted(c)).unwrap_or(rest.len()));
    *rest = after;
    taken
}

fn take_number(rest: &mut &str) -> Option<usize> {
    let digits = take_while(rest, |c| c.is_ascii_digit());
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
}

struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    position: Option<usize>,
    letter: char,
}

impl<'a> Verb<'a> {
    fn parse(rest: &mut &'a str) -> Option<Self> {
        let flags = take_while(rest, |c| "0#-+ ".contains(c));
        let width = take_number(rest).unwrap_or(0);
        let precision = eat(rest, '.').then(|| take_number(rest).unwrap_or(0));
        let position =
            if eat(rest, '[') { Some(take_number(rest).filter(|_| eat(rest, ']'))?) } else { None };
        let letter = rest.chars().next().filter(|letter| eat(rest, *letter))?;
        Some(Self { flags, width, precision, position, letter })
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn copies_a_string(&self) -> bool {
        matches!(self.letter, 's' | 'v')
            && self.flags.is_empty()
            && self.width == 0
            && self.precision.is_none()
    }

    fn write(&self, value: &Value, output: &mut Buffer) -> Outcome<()> {
        let body = match (self.letter, value) {
            ('v', Value::String(string)) if !self.has('#') => string.clone(),
            ('v', Value::Number(number)) if !self.has('#') => {
                format!("{}{}", if *number < Decimal::ZERO { "-" } else { "" }, shortest(number.abs())).into()
            }
            ('v', _) => text(&jsonencode(value)?)?,
            ('t', _) => return output.push(&flag(value)?.to_string()),
            ('s', _) => text(&self.shortened(value)?)?,
            ('q', _) => text(&jsonencode(&self.shortened(value)?)?)?,
            ('b' | 'd' | 'o' | 'x' | 'X', _) => return self.write_integer(big_integer(value)?, output),
            ('e' | 'E' | 'f' | 'g' | 'G', _) => return self.write_fraction(number(value)?, output),
            _ => return Err(invalid("the format has an unknown verb")),
        };
        let padding =
            if self.width == 0 { 0 } else { self.width.saturating_sub(body.graphemes(true).count()) };
        let (before, after) = if self.has('-') { (0, padding) } else { (padding, 0) };
        let filler = if self.has('0') { '0' } else { ' ' };
        output.repeat(filler, before)?;
        output.push(&body)?;
        output.repeat(filler, after)
    }

    fn shortened(&self, value: &Value) -> Outcome {
        let string = text(value)?;
        Ok(match self.precision {
            None | Some(0) => Value::String(string),
            Some(length) => string.graphemes(true).take(length).collect::<String>().into(),
        })
    }

    fn write_integer(&self, integer: i128, output: &mut Buffer) -> Outcome<()> {
        let size = integer.unsigned_abs();
        let (base, digits) = match self.letter {
            'b' => ("0b", format!("{size:b}")),
            'o' => ("0", format!("{size:o}")),
            'x' => ("0x", format!("{size:x}")),
            'X' => ("0X", format!("{size:X}")),
            _ => ("", size.to_string()),
        };
        if size == 0 && self.precision == Some(0) {
            return Ok(());
        }
        let zeros = self.precision.unwrap_or(0).saturating_sub(digits.len());
        fit(zeros)?;
        let start = [self.sign(integer < 0), if self.has('#') { base } else { "" }].concat();
        let zero_filled = self.has('0') && !self.has('-') && self.precision.is_none();
        self.write_number(&start, &("0".repeat(zeros) + &digits), zero_filled, output)
    }

    fn write_fraction(&self, number: Decimal, output: &mut Buffer) -> Outcome<()> {
        let (size, places) = (number.abs().normalize(), self.precision.unwrap_or(6));
        let digits = match self.letter {
            _ if places > MOST_DIGITS || self.has('0') && self.has('-') => return Err(Failure::Unsupported),
            'f' => with_places(
                &rounded(size, |way| Some(size.round_dp_with_strategy(places as u32, way)))?,
                places,
            ),
            'e' | 'E' => {
                let digits = places as u32 + 1;
                let fits = size.mantissa().to_string().len() <= digits as usize;
                let round = |way| if fits { Some(size) } else { size.round_sf_with_strategy(digits, way) };
                let (mantissa, exponent) = scientific(&rounded(size, round)?);
                format!("{}e{exponent:+03}", with_places(&mantissa, places))
            }
            _ if self.precision.is_none() => shortest(size),
            _ => return Err(Failure::Unsupported),
        };
        let digits = if self.letter.is_uppercase() { digits.to_uppercase() } else { digits };
        self.write_number(self.sign(number < Decimal::ZERO), &digits, self.has('0'), output)
    }

    fn sign(&self, negative: bool) -> &'static str {
        if negative {
            "-"
        } else {
            ["+", " "].into_iter().find(|sign| self.flags.contains(sign)).unwrap_or("")
        }
    }

    fn write_number(&self, start: &str, digits: &str, zero_filled: bool, output: &mut Buffer) -> Outcome<()> {
        let padding = self.width.saturating_sub(start.len() + digits.len());
        let [before, zeros, after] = match (zero_filled, self.has('-')) {
            (true, _) => [0, padding, 0],
            (false, true) => [0, 0, padding],
            (false, false) => [padding, 0, 0],
        };
        output.repeat(' ', before)?;
        output.push(start)?;
        output.repeat('0', zeros)?;
        output.push(digits)?;
        output.repeat(' ', after)
    }
}

/// Rounds a number. Terraform rounds in binary, so a decimal tie such as 2.345 may go either way.
fn rounded(size: Decimal, round: impl Fn(RoundingStrategy) -> Option<Decimal>) -> Outcome<String> {
    let tie = round(RoundingStrategy::MidpointAwayFromZero) != round(RoundingStrategy::MidpointTowardZero);
    let exact_in_binary = size.mantissa() % 5i128.pow(size.scale()) == 0;
    let result = round(RoundingStrategy::MidpointNearestEven).filter(|_| exact_in_binary || !tie);
    Ok(result.ok_or(Failure::Unsupported)?.normalize().to_string())
}

fn with_places(number: &str, places: usize) -> String {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if places == 0 { whole.to_owned() } else { format!("{whole}.{fraction:0<places$}") }
}

/// Splits a number into its digits and its exponent: `1230` is `1.23` and 3.
fn scientific(number: &str) -> (String, isize) {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = [whole, fraction].concat();
    let Some(first) = digits.find(|digit| digit != '0') else { return ("0".to_owned(), 0) };
    let mantissa = format!("{}.{}", &digits[first..=first], digits[first + 1..].trim_end_matches('0'));
    (mantissa.trim_end_matches('.').to_owned(), whole.len() as isize - first as isize - 1)
}

fn shortest(size: Decimal) -> String {
    let plain = size.normalize().to_string();
    match scientific(&plain) {
        (_, -4..6) => plain,
        (mantissa, exponent) => format!("{mantissa}e{exponent:+03}"),
    }
}
