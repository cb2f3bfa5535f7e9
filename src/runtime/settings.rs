//! Settings from the environment. Spaces, letter case and stray commas do not matter, and an empty
//! variable is an unset one.

use std::io::{self, Write};
use std::sync::OnceLock;

/// Reads a number from 1 to `limit`.
pub(super) fn count(name: &str, limit: usize) -> io::Result<Option<usize>> {
    let text = std::env::var_os(name).unwrap_or_default();
    parse_count(&text.to_string_lossy(), limit).map_err(|expected| {
        io::Error::new(io::ErrorKind::InvalidInput, format!("{name} is {text:?}, but must be {expected}"))
    })
}

fn parse_count(text: &str, limit: usize) -> Result<Option<usize>, String> {
    let text = text.trim_matches(|c: char| c.is_whitespace() || c == ',');
    match text.parse() {
        Ok(count) if (1..=limit).contains(&count) => Ok(Some(count)),
        _ if text.is_empty() => Ok(None),
        _ if limit == usize::MAX => Err("a whole number above 0".into()),
        _ => Err(format!("a whole number from 1 to {limit}")),
    }
}

/// What `GMP_DEBUG` says.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DebugSettings {
    pub(crate) handoff: bool,
    pub(crate) portable: bool,
    pub(crate) jitter: bool,
}

impl Default for DebugSettings {
    fn default() -> DebugSettings {
        DebugSettings { handoff: true, portable: false, jitter: false }
    }
}

const VALID: &str = "handoff=0|1, portable=0|1, jitter=0|1";

/// `GMP_DEBUG`, read once for the process.
pub(crate) fn debug() -> &'static DebugSettings {
    static SETTINGS: OnceLock<DebugSettings> = OnceLock::new();
    SETTINGS.get_or_init(|| {
        let text = std::env::var_os("GMP_DEBUG").unwrap_or_default();
        let text = text.to_string_lossy();
        let (settings, rejected) = parse_debug(&text);
        if !rejected.is_empty() {
            drop(writeln!(
                io::stderr(),
                "gmp: GMP_DEBUG: ignoring {rejected:?}. The valid entries are {VALID}"
            ));
        }
        if settings.portable {
            gmp_executor::force_portable();
        }
        settings
    })
}

/// Also returns the entries that it does not understand.
fn parse_debug(text: &str) -> (DebugSettings, Vec<&str>) {
    let mut settings = DebugSettings::default();
    let mut apply = |entry: &str| {
        let (key, value) = entry.split_once('=')?;
        let switch = || match value.trim().to_lowercase().as_str() {
            "1" | "true" | "on" => Some(true),
            "0" | "false" | "off" => Some(false),
            _ => None,
        };
        match key.trim().to_lowercase().as_str() {
            "handoff" => settings.handoff = switch()?,
            "portable" => settings.portable = switch()?,
            "jitter" => settings.jitter = switch()?,
            _ => return None,
        }
        Some(())
    };
    let rejected =
        text.split(',').map(str::trim).filter(|entry| !entry.is_empty() && apply(entry).is_none()).collect();
    (settings, rejected)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_as_people_type_them() {
        for text in ["4", " 4 ", "4,", "+4", "04", "4\r\n"] {
            assert_eq!(parse_count(text, 8), Ok(Some(4)), "{text:?}");
        }
        assert_eq!(parse_count("  ", 8), Ok(None));
        for text in ["0", "9", "-1", "abc", "1.5", "1,000"] {
            assert_eq!(parse_count(text, 8), Err("a whole number from 1 to 8".into()), "{text:?}");
        }
    }

    #[test]
    fn a_bad_debug_entry_spoils_no_other() {
        let (settings, rejected) = parse_debug(" HandOff = 0 ,, bogus=1, jitter=maybe,portable=ON,");
        assert_eq!(settings, DebugSettings { handoff: false, portable: true, ..DebugSettings::default() });
        assert_eq!(rejected, ["bogus=1", "jitter=maybe"]);
    }
}
