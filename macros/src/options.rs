//! The `name = value` list of an attribute.

use crate::entry::Dialect;
use crate::tokens::{Error, flatten, is_punct, is_word, substitute};
use proc_macro::{Ident, Span, TokenStream, TokenTree};

const NAMES: &str = "`flavor`, `worker_threads`, `start_paused`, `name`, `unhandled_panic`, `fail_on_panic`, \
    `fail_on_leak` and `crate`";

#[derive(Clone, Copy, PartialEq)]
pub enum Flavor {
    MultiThread,
    CurrentThread,
    Local,
}

/// Checked options. Values that go to the builder stay the user's own tokens.
#[derive(Default)]
pub struct Options {
    pub flavor: Option<Flavor>,
    pub worker_threads: Option<TokenTree>,
    pub start_paused: Option<TokenTree>,
    pub fail_on_panic: Option<TokenTree>,
    pub fail_on_leak: Option<TokenTree>,
    pub name: Option<TokenTree>,
    /// The name of a variant of `UnhandledPanic`.
    pub unhandled_panic: Option<Ident>,
    pub path: Option<TokenStream>,
}

impl Options {
    pub fn parse(list: TokenStream) -> Result<Self, Error> {
        let mut options = Self::default();
        for option in flatten(list).split(|token| is_punct(token, ',')) {
            match option {
                [] => {}
                [name, equals, value] if is_punct(equals, '=') => options.set(name, value)?,
                [first, ..] => {
                    let message = format!("expected `option = literal`; the options are {NAMES}");
                    return Err(Error::new(first.span(), message));
                }
            }
        }
        Ok(options)
    }

    fn set(&mut self, name: &TokenTree, value: &TokenTree) -> Result<(), Error> {
        let must_be = |what| Error::new(value.span(), format!("`{name}` must be {what}"));
        let repeated = match &*name.to_string() {
            "flavor" => {
                let flavor = match string(value).as_deref() {
                    Some("multi_thread") => Flavor::MultiThread,
                    Some("current_thread") => Flavor::CurrentThread,
                    Some("local") => Flavor::Local,
                    _ => return Err(must_be(r#""multi_thread", "current_thread" or "local""#)),
                };
                self.flavor.replace(flavor).is_some()
            }
            "worker_threads" => match integer(value) {
                Some(1..) => self.worker_threads.replace(value.clone()).is_some(),
                _ => return Err(must_be("a whole number, 1 or more")),
            },
            "start_paused" | "fail_on_panic" | "fail_on_leak"
                if !is_word(value, "true") && !is_word(value, "false") =>
            {
                return Err(must_be("`true` or `false`"));
            }
            "start_paused" => self.start_paused.replace(value.clone()).is_some(),
            "fail_on_panic" => self.fail_on_panic.replace(value.clone()).is_some(),
            "fail_on_leak" => self.fail_on_leak.replace(value.clone()).is_some(),
            "name" if string(value).is_some() => self.name.replace(value.clone()).is_some(),
            "name" => return Err(must_be("a string")),
            "unhandled_panic" => {
                let variant = match string(value).as_deref() {
                    Some("ignore") => "Ignore",
                    Some("shutdown_runtime") => "ShutdownRuntime",
                    _ => return Err(must_be(r#""ignore" or "shutdown_runtime""#)),
                };
                self.unhandled_panic.replace(Ident::new(variant, value.span())).is_some()
            }
            "crate" => {
                let path = path(value).ok_or_else(|| must_be(r#"a path in a string, such as "my_gmp""#))?;
                self.path.replace(path).is_some()
            }
            _ => {
                let message = format!("unknown option `{name}`; the options are {NAMES}");
                return Err(Error::new(name.span(), message));
            }
        };
        if repeated { Err(Error::new(name.span(), format!("`{name}` is given twice"))) } else { Ok(()) }
    }

    /// The flavor that was asked for or else `default`, if the other options suit it.
    pub fn flavor_or(&self, default: Flavor, dialect: Dialect) -> Result<Flavor, Error> {
        let implied =
            (dialect == Dialect::Gmp && self.start_paused.is_some()).then_some(Flavor::CurrentThread);
        let flavor = self.flavor.or(implied).unwrap_or(default);
        if let (Flavor::MultiThread, Some(variant)) = (flavor, &self.unhandled_panic) {
            return Err(Error::new(variant.span(), r#"`unhandled_panic` needs `flavor = "current_thread"`"#));
        }
        let (misfit, message) = match flavor {
            Flavor::MultiThread => {
                (&self.start_paused, r#"`start_paused` needs `flavor = "current_thread"`"#)
            }
            _ => (&self.worker_threads, r#"`worker_threads` needs `flavor = "multi_thread"`"#),
        };
        misfit.as_ref().map_or(Ok(flavor), |value| Err(Error::new(value.span(), message)))
    }
}

/// The text between the quotes of a plain or raw string literal.
fn string(token: &TokenTree) -> Option<String> {
    let text = token.to_string();
    let quoted = text.strip_prefix('r').map_or(&*text, |raw| raw.trim_matches('#'));
    Some(quoted.strip_prefix('"')?.strip_suffix('"')?.to_owned())
}

fn integer(token: &TokenTree) -> Option<usize> {
    let TokenTree::Literal(literal) = token else { return None };
    let text = literal.to_string().replace('_', "");
    let text = text.trim_end_matches("usize");
    let (digits, radix) = match text.split_at_checked(2) {
        Some(("0x", digits)) => (digits, 16),
        Some(("0o", digits)) => (digits, 8),
        Some(("0b", digits)) => (digits, 2),
        _ => (text, 10),
    };
    usize::from_str_radix(digits, radix).ok()
}

fn path(token: &TokenTree) -> Option<TokenStream> {
    let text = string(token)?;
    let is_name = |segment: &str| {
        let name = segment.trim().trim_start_matches("r#");
        name.starts_with(|c: char| !c.is_numeric()) && name.chars().all(|c| c.is_alphanumeric() || c == '_')
    };
    if !text.trim().trim_start_matches("::").split("::").all(is_name) {
        return None;
    }
    Some(substitute(text.parse().ok()?, Span::call_site().located_at(token.span()), &[]))
}
