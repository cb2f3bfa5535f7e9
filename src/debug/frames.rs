//! Return addresses as text.

use std::fmt;

/// Innermost first. Each line of the text starts with a line break.
pub(super) struct Frames<'a>(pub(super) &'a [usize]);

#[cfg(not(feature = "backtrace"))]
impl fmt::Display for Frames<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|address| write!(f, "\n    {address:#x}"))
    }
}

#[cfg(feature = "backtrace")]
impl fmt::Display for Frames<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut frames = Vec::new();
        for &address in self.0 {
            let before = frames.len();
            backtrace::resolve(std::ptr::without_provenance_mut(address), |symbol| {
                let line = symbol.filename().zip(symbol.lineno());
                let line = line.map(|(file, line)| format!("{}:{line}", file.display()));
                frames.extend(symbol.name().map(|name| (shortened(format!("{name:#}")), line)));
            });
            if frames.len() == before {
                frames.push((format!("{address:#x}"), None));
            }
        }
        // The machinery that called the task, or that parked it, tells the reader nothing.
        let names = || frames.iter().map(|(name, _)| name.trim_start_matches('<'));
        let is_scheduler = |name: &str| {
            ["gmp_executor::", "gmp_stackful::", "gmp::calls::"].iter().any(|start| name.starts_with(start))
        };
        let is_glue =
            |name: &str| is_scheduler(name) || name.contains("panic") || name.contains("__rust_try");
        let start = names().take_while(|name| is_scheduler(name)).count();
        let end = frames.len()
            - names().rev().position(|name| !is_glue(name) && !is_thread_start(name)).unwrap_or(0);
        for (name, line) in if start < end { &frames[start..end] } else { &frames[..] } {
            write!(f, "\n    {name}")?;
            line.iter().try_for_each(|line| write!(f, "\n        {line}"))?;
        }
        Ok(())
    }
}

/// With line tables alone, an inlined function has no path, but all its type arguments: often kilobytes.
#[cfg(feature = "backtrace")]
fn shortened(mut name: String) -> String {
    if let Some(arguments @ 1..) = name.find('<').filter(|&at| !name[..at].contains("::")) {
        name.truncate(arguments);
    }
    name
}

#[cfg(feature = "backtrace")]
fn is_thread_start(name: &str) -> bool {
    ["std::", "core::", "alloc::", "start_thread", "clone", "__clone", "__GI_"]
        .iter()
        .any(|start| name.starts_with(start))
}

#[cfg(all(test, feature = "backtrace"))]
#[test]
fn only_a_name_without_a_path_loses_its_type_arguments() {
    assert_eq!(shortened("poll<a::B<u8>, ()>".into()), "poll");
    for whole in ["<a::B<T> as a::C>::poll", "a::B<T>::poll", "main"] {
        assert_eq!(shortened(whole.into()), whole);
    }
}
