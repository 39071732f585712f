//! Compares literals by type and value, whatever their spelling.

use cudaxform_facts::lex;

#[derive(Debug, PartialEq)]
enum Literal {
    /// The value and the canonical type.
    Integer(u64, &'static str),
    Float(f64, &'static str),
    /// The encoding prefix with the quote, and the characters.
    Text(String, Vec<u32>),
    Other(String),
}

fn parse_integer(text: &str) -> Option<Literal> {
    let digits = text.trim_end_matches(['u', 'l']);
    let suffix = &text[digits.len()..];
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x", rest)) => (16, rest),
        Some(("0b", rest)) => (2, rest),
        _ => (if digits.starts_with('0') { 8 } else { 10 }, digits),
    };
    let value = u64::from_str_radix(digits, radix).ok()?;
    let types = [
        ("int", i32::MAX as u64),
        ("unsigned int", u32::MAX.into()),
        ("long", i64::MAX as u64),
        ("unsigned long", u64::MAX),
        ("long long", i64::MAX as u64),
        ("unsigned long long", u64::MAX),
    ];
    let mut allowed = types.into_iter().skip(2 * suffix.matches('l').count());
    let (ty, _) = allowed.find(|&(ty, max)| {
        let is_unsigned = ty.starts_with("unsigned");
        value <= max && if suffix.contains('u') { is_unsigned } else { !is_unsigned || radix != 10 }
    })?;
    Some(Literal::Integer(value, ty))
}

fn parse_float(text: &str) -> Option<Literal> {
    let (digits, ty) = match (text.strip_suffix('f'), text.strip_suffix('l')) {
        (Some(digits), _) => (digits, "float"),
        (_, Some(digits)) => (digits, "long double"),
        _ => (text, "double"),
    };
    let value = match digits.strip_prefix("0x") {
        Some(hexadecimal) => {
            let (mantissa, exponent) = hexadecimal.split_once('p')?;
            let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
            let bits = u128::from_str_radix(&[whole, fraction].concat(), 16).ok()?;
            let exponent = exponent.parse::<i32>().ok()?.checked_sub(4 * fraction.len() as i32)?;
            bits as f64 * 2f64.powi(exponent)
        }
        None => digits.parse().ok()?,
    };
    Some(Literal::Float(if ty == "float" { (value as f32).into() } else { value }, ty))
}

fn decode_escapes(body: &str, characters: &mut Vec<u32>) {
    let mut rest = body.chars().peekable();
    while let Some(character) = rest.next() {
        let escape = rest.next_if(|_| character == '\\');
        let mut read_digits = |start: u32, radix: u32, count: usize| {
            let digits =
                std::iter::from_fn(|| rest.next_if(|c| c.is_digit(radix))?.to_digit(radix));
            digits.take(count).fold(start, |value, digit| value.wrapping_mul(radix) | digit)
        };
        characters.push(match escape {
            None => character.into(),
            Some('x') => read_digits(0, 16, usize::MAX),
            Some(digit @ '0'..='7') => read_digits(digit as u32 - '0' as u32, 8, 2),
            // These letters stand for the codes from 7 on.
            Some(other) => "abtnvfr".find(other).map_or(other.into(), |index| 7 + index as u32),
        });
    }
}

/// Adjacent string literals are one.
fn parse_text(text: &str) -> Option<Literal> {
    let start = text.find(['"', '\''])?;
    let mut characters = Vec::new();
    for word in lex::words(&text.as_bytes()[start..]) {
        let quote = char::from(text.as_bytes()[start]);
        let body = str::from_utf8(word).ok()?.strip_prefix(quote)?.strip_suffix(quote)?;
        decode_escapes(body, &mut characters);
    }
    (!text[..start].ends_with('R')).then(|| Literal::Text(text[..=start].to_owned(), characters))
}

fn parse_literal(text: &str) -> Literal {
    let parsed = if text.starts_with(|first: char| first.is_ascii_digit() || first == '.') {
        let number = text.replace('\'', "").to_ascii_lowercase();
        parse_integer(&number).or_else(|| parse_float(&number))
    } else {
        parse_text(text)
    };
    parsed.unwrap_or_else(|| Literal::Other(if text == "NULL" { "__null" } else { text }.into()))
}

pub fn is_same_literal(first: &str, second: &str) -> bool {
    first == second || parse_literal(first) == parse_literal(second)
}

#[cfg(test)]
mod tests {
    use super::is_same_literal;

    #[test]
    fn the_spelling_is_ignored_and_the_type_is_not() {
        let groups = [
            &["1.0f", "1.f", "1.F", "10e-1f", "0x1p0f", "0x.8p1f"][..],
            &["1.0", "1.", "1e0"],
            &["1", "01", "0x1", "0b1"],
            &["1u", "1U", "0x1u"],
            &["1ul", "1LU"],
            &["4294967295u", "0xffff'ffff"],
            &["4294967295", "4294967295l"],
            &["\"a\\n\"", "\"a\" \"\\012\"", "\"\\x61\\xa\""],
            &["'a'", "'\\141'"],
            &["\"a\""],
            &["L\"a\""],
            &["NULL", "__null"],
            &["nullptr"],
        ];
        let all =
            || groups.iter().enumerate().flat_map(|(id, it)| it.iter().map(move |it| (id, it)));
        for ((first_id, first), (second_id, second)) in
            all().flat_map(|a| all().map(move |b| (a, b)))
        {
            assert_eq!(is_same_literal(first, second), first_id == second_id, "{first} {second}");
        }
    }
}
