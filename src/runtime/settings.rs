//! Settings from the environment. Spaces, letter case and stray commas do not matter, and an empty
//! variable is an unset one.

use std::borrow::Cow;
use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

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
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct DebugSettings {
    pub(crate) schedtrace: Option<Duration>,
    pub(crate) scheddetail: bool,
    pub(crate) stalls: Option<Duration>,
    pub(crate) stallstacks: bool,
    pub(crate) sigquit: bool,
    pub(crate) deadlock: bool,
    pub(crate) trace: Option<PathBuf>,
    pub(crate) no_handoff: bool,
    pub(crate) portable: bool,
    pub(crate) jitter: bool,
}

const VALID: &str = "schedtrace=MS, scheddetail=1, stalls=MS, stallstacks=1, sigquit=1, deadlock=1, trace=FILE, \
    handoff=0, portable=1, jitter=1";

/// `GMP_DEBUG`, read once for the process.
pub(crate) fn debug() -> &'static DebugSettings {
    static SETTINGS: OnceLock<DebugSettings> = OnceLock::new();
    SETTINGS.get_or_init(|| {
        let text = std::env::var_os("GMP_DEBUG").unwrap_or_default();
        let (settings, rejected) = parse_debug(text.as_encoded_bytes());
        if !rejected.is_empty() {
            crate::debug::report(format_args!(
                "gmp: GMP_DEBUG: ignoring {rejected:?}. The valid entries are {VALID}"
            ));
        }
        if settings.portable {
            gmp_executor::force_portable();
        }
        settings
    })
}

/// Also returns the entries that it does not understand. It takes bytes since a path need not be UTF-8.
fn parse_debug(text: &[u8]) -> (DebugSettings, Vec<Cow<'_, str>>) {
    let mut settings = DebugSettings::default();
    let mut apply = |entry: &[u8]| {
        let (key, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
        let value = value[1..].trim_ascii();
        let word = String::from_utf8_lossy(value).to_lowercase();
        let switch = || match word.as_str() {
            "1" | "true" | "on" => Some(true),
            "0" | "false" | "off" => Some(false),
            _ => None,
        };
        // Zero switches it off, as in Go.
        let millis = || {
            let millis: u32 = word.strip_suffix("ms").unwrap_or(&word).trim_end().parse().ok()?;
            Some((millis > 0).then(|| Duration::from_millis(millis.into())))
        };
        match key.trim_ascii().to_ascii_lowercase().as_slice() {
            b"schedtrace" => settings.schedtrace = millis()?,
            b"scheddetail" => settings.scheddetail = switch()?,
            b"stalls" => settings.stalls = millis()?,
            b"stallstacks" => settings.stallstacks = switch()?,
            b"sigquit" => settings.sigquit = switch()?,
            b"deadlock" => settings.deadlock = switch()?,
            b"trace" if !value.is_empty() => settings.trace = Some(gmp_sys::file::path_from_bytes(value)),
            b"handoff" => settings.no_handoff = !switch()?,
            b"portable" => settings.portable = switch()?,
            b"jitter" => settings.jitter = switch()?,
            _ => return None,
        }
        Some(())
    };
    let entries = text.split(|&byte| byte == b',').map(<[u8]>::trim_ascii);
    let rejected = entries
        .filter(|entry| !entry.is_empty() && apply(entry).is_none())
        .map(String::from_utf8_lossy)
        .collect();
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
        let (settings, rejected) = parse_debug(b" HandOff = 0 ,, bogus=1, jitter=maybe,portable=ON,");
        assert_eq!(settings, DebugSettings { no_handoff: true, portable: true, ..DebugSettings::default() });
        assert_eq!(rejected, ["bogus=1", "jitter=maybe"]);
    }

    #[test]
    fn any_spelling_of_any_entries_means_the_clean_form() {
        let entries = ["schedtrace=250", "scheddetail=1", "stalls=7", "sigquit=1", "deadlock=0", "handoff=0"];
        for seed in 0..2000_u64 {
            let mut state = seed;
            let mut below = |n: usize| {
                state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                (state >> 33) as usize % n
            };
            let clean: Vec<_> = (0..below(6)).map(|_| entries[below(entries.len())]).collect();
            let (mut messy, mut noise) = (String::new(), Vec::new());
            for c in clean.iter().flat_map(|entry| entry.chars().chain([','])) {
                let padding = ["", " ", "\t", " \r\n"][below(4)];
                match c {
                    ',' => messy += &format!("{padding}{}{padding}", [",", ",,", ", ,"][below(3)]),
                    '=' => messy += &format!("{padding}={padding}"),
                    _ => messy.push(if below(2) == 0 { c.to_ascii_uppercase() } else { c }),
                }
                noise.push(if below(8) == 0 { below(256) as u8 } else { c as u8 });
            }
            let clean = clean.join(",");
            assert_eq!(
                parse_debug(messy.as_bytes()),
                (parse_debug(clean.as_bytes()).0, vec![]),
                "seed {seed}"
            );
            let is_quoted = |entry: &Cow<'_, str>| String::from_utf8_lossy(&noise).contains(&**entry);
            assert!(parse_debug(&noise).1.iter().all(is_quoted), "seed {seed}");
        }
    }

    #[test]
    fn a_path_keeps_its_case_and_bytes_and_times_may_have_their_unit() {
        let (settings, rejected) =
            parse_debug(b"TRACE= /Tmp/a=\xff.json ,stalls=10 MS,schedtrace=0,trace=,stalls=-1");
        let path: &[u8] = if cfg!(unix) { b"/Tmp/a=\xff.json" } else { "/Tmp/a=\u{fffd}.json".as_bytes() };
        assert_eq!(settings.trace.unwrap().as_os_str().as_encoded_bytes(), path);
        assert_eq!((settings.stalls, settings.schedtrace), (Some(Duration::from_millis(10)), None));
        assert_eq!(rejected, ["trace=", "stalls=-1"]);
    }
}
