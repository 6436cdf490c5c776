//! Dates, times of day and epoch numbers.

use std::ops::Range;
use std::sync::LazyLock;

use bstr::ByteSlice;
use regex::bytes::Regex;

static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    let weekday = r"(?:(?:Mon|Tues?|Wed(?:nes)?|Thu(?:rs)?|Fri|Sat(?:ur)?|Sun)(?:day)?,?\ +)?";
    let month = "(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?\
                 |Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)";
    let (year, number, day) = (r"(?:19[7-9]\d|20\d\d)", "(?:0[1-9]|1[0-2])", r"(?:[0-2]\d|3[01])");
    let zone = r"(?:\ ?(?:Z|UTC|GMT|[A-Z]{1,2}[SDE]?T|[+-]\d\d(?:[:']?\d\d'?)?))";
    let clock = r"[0-2]?\d:[0-5]\d";
    let time = format!(r"{clock}(?::[0-6]\d(?:[.,]\d{{1,9}})?)?(?:\ [AP]M)?{zone}{{0,2}}");
    let then_time = format!(r"(?:(?:[T_]|,?\ +){time})?");
    let spellings = [
        format!(r"{weekday}{year}(?:\\?-|[/.]){number}(?:\\?-|[/.]){day}{then_time}"),
        format!(r"{weekday}{month}\.?\ +\d\d?(?:st|nd|rd|th)?,?\ +(?:{time}\ +)?{year}{then_time}"),
        format!(r"{weekday}(?:\d\d?[\ -])?{month},?[\ -]{year}{then_time}"),
        format!(r"{day}[/.]{day}[/.]{year}{then_time}"),
        format!(r"{year}{number}{day}(?:[T_.-]?[0-2]\d[0-5]\d(?:[0-6]\d)?{zone}?)?"),
        format!(r"{clock}:[0-6]\d{zone}?"),
        r"1[2-9]\d{8}(?:\d{3}|\.\d{1,9})?".into(),
    ];
    Regex::new(&format!("(?x-u){}", spellings.join("|"))).expect("the pattern is valid")
});

pub(super) fn find(line: &[u8]) -> Vec<Range<usize>> {
    if line.iter().filter(|byte| byte.is_ascii_digit()).count() < 4 {
        return Vec::new();
    }
    let found = PATTERN.find_iter(line).map(|found| found.range());
    found.filter(|range| stands_alone(line, range) && !is_round_number(line, range)).collect()
}

/// Not a part of a longer number, word or hardware address.
fn stands_alone(line: &[u8], range: &Range<usize>) -> bool {
    let continues = |mut bytes: &mut dyn Iterator<Item = &u8>| match (&mut bytes).next() {
        Some(b':') => bytes.take(2).filter(|byte| byte.is_ascii_hexdigit()).count() == 2,
        Some(byte) => byte.is_ascii_alphanumeric(),
        None => false,
    };
    !continues(&mut line[..range.start].iter().rev()) && !continues(&mut line[range.end..].iter())
}

/// A round number is a size or a limit, unless its line speaks of time.
fn is_round_number(line: &[u8], range: &Range<usize>) -> bool {
    let number = line[range.clone()].to_str().ok().and_then(|digits| digits.parse::<u64>().ok());
    number.is_some_and(|number| number >= 1 << 30 && (number % (1 << 16) == 0 || number % 100_000 == 0)) && {
        let before = line[range.start.saturating_sub(40)..range.start].to_ascii_lowercase();
        !["time", "date", "epoch", "stamp", "built"].iter().any(|word| before.contains_str(word))
    }
}
