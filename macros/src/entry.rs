//! Rewrites a function so that it builds a runtime and runs its body there.

use crate::options::{Flavor, Options};
use crate::tokens::{Error, fill, flatten, is_punct, is_word};
use proc_macro::{Delimiter, Group, Literal, Span, TokenStream, TokenTree};

/// Whose crate name and defaults apply.
#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    Gmp,
    Tokio,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Main,
    Test,
}

/// Enough Ps for a test to meet real parallelism, and few enough to run many tests at once.
const TEST_PROCS: usize = 2;

pub fn expand(dialect: Dialect, role: Role, options: TokenStream, item: TokenStream) -> TokenStream {
    let Some(function) = Function::parse(item.clone()) else {
        let error = Error::new(Span::call_site(), "this attribute belongs on a function with a body");
        return TokenStream::from_iter([error.into_compile_error(), item]);
    };
    match Options::parse(options).and_then(|options| function.new_body(dialect, role, &options)) {
        Ok(body) => function.assemble(role, body),
        // The function stays, so that its callers add no errors of their own.
        Err(error) => function.assemble(role, error.into_compile_error()),
    }
}

struct Function {
    attributes: Vec<TokenTree>,
    /// From the visibility to the `where` clause, without `async`.
    signature: Vec<TokenTree>,
    is_async: bool,
    inner_attributes: Vec<TokenTree>,
    body: Group,
}

impl Function {
    fn parse(item: TokenStream) -> Option<Self> {
        let mut signature: Vec<_> = item.into_iter().collect();
        let block = match &flatten(signature.pop()?.into())[..] {
            [TokenTree::Group(block)] if block.delimiter() == Delimiter::Brace => block.clone(),
            _ => return None,
        };
        let attributes = take_attributes(&mut signature, &['#']);
        let keyword = signature.iter().position(|token| is_word(token, "fn"))?;
        let asyncness = signature[..keyword].iter().position(|token| is_word(token, "async"));
        let is_async = asyncness.map(|at| signature.remove(at)).is_some();

        let mut statements = block.stream().into_iter().collect();
        let inner_attributes = take_attributes(&mut statements, &['#', '!']);
        let mut body = Group::new(Delimiter::Brace, statements.into_iter().collect());
        body.set_span(block.span());
        Some(Self { attributes, signature, is_async, inner_attributes, body })
    }

    fn check(&self, dialect: Dialect, role: Role, flavor: Flavor) -> Result<(), Error> {
        let mut from_keyword = self.signature.iter().skip_while(|token| !is_word(token, "fn"));
        let keyword = from_keyword.next().map_or_else(Span::call_site, TokenTree::span);
        if !self.is_async && dialect == Dialect::Tokio {
            return Err(Error::new(keyword, "this attribute needs an `async fn`"));
        }
        if !self.is_async && flavor == Flavor::Local {
            return Err(Error::new(keyword, r#"`flavor = "local"` needs an `async fn`"#));
        }
        if let (Role::Main, Some(name), Some(TokenTree::Group(parameters))) =
            (role, from_keyword.next(), from_keyword.next())
        {
            if name.to_string() == "main" && !parameters.stream().is_empty() {
                return Err(Error::new(parameters.span(), "`main` takes no arguments"));
            }
        }
        match self.attributes.iter().find(|attribute| role == Role::Test && is_builtin_test(attribute)) {
            Some(second) => {
                Err(Error::new(second.span(), "this function is a test already: remove `#[test]`"))
            }
            None => Ok(()),
        }
    }

    fn new_body(&self, dialect: Dialect, role: Role, options: &Options) -> Result<TokenStream, Error> {
        let default = match (dialect, role) {
            (Dialect::Tokio, Role::Test) => Flavor::CurrentThread,
            _ => Flavor::MultiThread,
        };
        let flavor = options.flavor_or(default, dialect)?;
        self.check(dialect, role, flavor)?;

        // A result of the wrong type is reported at the end of the body.
        let end = self.body.stream().into_iter().last().map_or(self.body.span(), |token| token.span());
        let span = Span::mixed_site().located_at(end);
        let checks = checks(dialect, role, options)?;
        let run = match (self.is_async, role) {
            (false, _) if checks.is_some() => "let body = move || BODY; return RUNTIME.run_checked(CHECKS, body);",
            (true, _) if checks.is_some() => {
                "let (body, runtime) = (async BODY, RUNTIME);
                 return runtime.block_on(CHECKS.begin(runtime.handle()).run(body));"
            }
            (false, _) => "let body = move || BODY; return RUNTIME.run_main(body);",
            (true, Role::Main) => "let body = async BODY; return RUNTIME.block_on(body);",
            // With the type erased, all the tests of a crate share one copy of `block_on`.
            (true, Role::Test) => {
                "let body = async BODY;
                 let body: ::core::pin::Pin<&mut dyn ::core::future::Future<Output = _>> = ::core::pin::pin!(body);
                 return RUNTIME.block_on(body);"
            }
        };
        let body = TokenTree::from(self.body.clone()).into();
        let runtime = runtime(dialect, role, flavor, options);
        Ok(fill(run, span, &[("BODY", body), ("RUNTIME", runtime), ("CHECKS", checks.unwrap_or_default())]))
    }

    fn assemble(&self, role: Role, body: TokenStream) -> TokenStream {
        let mut item: TokenStream = self.attributes.iter().cloned().collect();
        if role == Role::Test {
            item.extend(fill("#[::core::prelude::v1::test]", Span::call_site(), &[]));
        }
        item.extend(self.signature.iter().cloned());
        let mut block =
            Group::new(Delimiter::Brace, self.inner_attributes.iter().cloned().chain(body).collect());
        block.set_span(self.body.span());
        item.extend([TokenTree::from(block)]);
        item
    }
}

/// An expression for what a test checks beside its own assertions, if anything.
fn checks(dialect: Dialect, role: Role, options: &Options) -> Result<Option<TokenStream>, Error> {
    if (dialect, role) != (Dialect::Gmp, Role::Test) {
        let misfit = options.fail_on_panic.as_ref().or(options.fail_on_leak.as_ref());
        return misfit
            .map_or(Ok(None), |value| Err(Error::new(value.span(), "this option is for `#[gmp::test]`")));
    }
    let [panics, leaks, deadlock] = [&options.fail_on_panic, &options.fail_on_leak, &options.start_paused]
        .map(|option| option.as_ref().is_some_and(|value| is_word(value, "true")));
    let span = Span::call_site();
    let path = options.path.clone().unwrap_or_else(|| fill("gmp", span, &[]));
    let template =
        format!("(PATH::macros::Checks {{ panics: {panics}, leaks: {leaks}, deadlock: {deadlock} }})");
    Ok((panics || leaks || deadlock).then(|| fill(&template, span, &[("PATH", path)])))
}

/// An expression that builds the runtime, through the public API alone.
fn runtime(dialect: Dialect, role: Role, flavor: Flavor, options: &Options) -> TokenStream {
    let span = Span::call_site();
    let own_name = if dialect == Dialect::Gmp { "gmp" } else { "tokio" };
    let path = options.path.clone().unwrap_or_else(|| fill(own_name, span, &[]));
    let (new, build) = match flavor {
        Flavor::MultiThread => ("new_multi_thread()", "build()"),
        Flavor::CurrentThread => ("new_current_thread()", "build()"),
        Flavor::Local => ("new_current_thread()", "build_local(::core::default::Default::default())"),
    };
    let test_procs = ((dialect, role, flavor) == (Dialect::Gmp, Role::Test, Flavor::MultiThread))
        .then(|| Literal::usize_unsuffixed(TEST_PROCS).into());
    let settings = [
        ("worker_threads", options.worker_threads.clone().or(test_procs)),
        ("start_paused", options.start_paused.clone()),
        ("name", options.name.clone()),
    ];
    let call = |(method, value): (&str, Option<TokenTree>)| {
        Some(fill(&format!(".{method}(VALUE)"), span, &[("VALUE", value?.into())]))
    };
    let on_panic = options.unhandled_panic.iter().map(|variant| {
        let values = [("PATH", path.clone()), ("VARIANT", TokenTree::from(variant.clone()).into())];
        fill(".unhandled_panic(PATH::runtime::UnhandledPanic::VARIANT)", span, &values)
    });
    let settings = settings.into_iter().filter_map(call).chain(on_panic).collect();
    let template = format!(
        r#"(match PATH::runtime::Builder::{new} SETTINGS .enable_all().{build} {{
            ::core::result::Result::Ok(__runtime) => __runtime,
            ::core::result::Result::Err(__error) => ::core::panic!("cannot start the runtime: {{}}", __error),
        }})"#
    );
    fill(&template, span, &[("PATH", path), ("SETTINGS", settings)])
}

/// Removes the leading attributes, each of which is `marks` and then a bracketed group.
fn take_attributes(tokens: &mut Vec<TokenTree>, marks: &[char]) -> Vec<TokenTree> {
    let width = marks.len() + 1;
    let is_attribute =
        |chunk: &&[TokenTree]| chunk.iter().zip(marks).all(|(token, &mark)| is_punct(token, mark));
    let count = tokens.chunks_exact(width).take_while(is_attribute).count();
    tokens.drain(..count * width).collect()
}

fn is_builtin_test(attribute: &TokenTree) -> bool {
    let TokenTree::Group(group) = attribute else { return false };
    let path: String = flatten(group.stream()).iter().map(ToString::to_string).collect();
    let segments: Vec<_> = path.trim_start_matches("::").split("::").collect();
    matches!(segments[..], ["test"] | ["core" | "std", "prelude", _, "test"])
}
