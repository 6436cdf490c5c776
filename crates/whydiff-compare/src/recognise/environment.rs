//! The host, user, locale and toolchain of a build, where a line says that it records them.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    // Values are words and version numbers, so a command or a second setting cannot pass as one.
    let (word, version) = (r"[\w.@+~-]+", r"v?\d+\.\d[\w.:+~-]*");
    let words = r"[\w.@+~(),/-]+(?:\ [\w.@+~(),/-]+){0,7}";
    let subject = "(?:host(?:name)?|user(?:name)?|machine|kernel|os|uname|locale|jdk(?:-spec)?)";
    let records = [
        format!(
            r"^(?:Built-By|Created-By|Ant-Version|Archiver-Version|Generator|Tool|Originally-Created-By):\ {words}"
        ),
        format!(r#"(?i:(?:build|built|compile)[\ _.-]?(?:{subject}|by))["']?\ *[:=\ ]\ *["']?{word}"#),
        format!(
            r"(?i:(?:built|compiled|configured|generated|created)\ (?:by|on|with|using)):?\ {word}(?:::\w+)*(?:\ on\ {word})?(?:\ {version})?"
        ),
        format!(r"GCC:\ \([^)]*\)\ {version}(?:\ \d{{8}})?"),
        format!(r"(?:\w+\ )?(?:clang\ version|rustc\ version|LLD|GNU\ AS|GNU\ C[\w+]*)\ {version}(?:\ \([^)]*\))?"),
        format!(r"Linux\ {word}\ {version}"),
        r#"\b(?:LANG|LANGUAGE|LC_[A-Z]+|TZ)=["']?[\w.@:/+-]+"#.into(),
    ];
    Regex::new(&format!("(?x-u){}", records.join("|"))).expect("the pattern is valid")
});

pub(super) fn find(line: &[u8]) -> Vec<Range<usize>> {
    PATTERN.find_iter(line).map(|found| found.range()).collect()
}
