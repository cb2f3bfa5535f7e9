//! Building and taking apart token streams.

use proc_macro::{Delimiter, Group, Literal, Span, TokenStream, TokenTree};

/// A mistake in the input, and where to point.
pub struct Error {
    span: Span,
    message: String,
}

impl Error {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into() }
    }

    pub fn into_compile_error(self) -> TokenStream {
        let message = TokenTree::from(Literal::string(&self.message));
        fill("::core::compile_error! { MESSAGE }", self.span, &[("MESSAGE", message.into())])
    }
}

/// Parses `template`, gives its tokens `span`, and replaces each word that is named in `holes`.
pub fn fill(template: &str, span: Span, holes: &[(&str, TokenStream)]) -> TokenStream {
    substitute(template.parse().expect("templates are valid Rust"), span, holes)
}

/// [`fill`], for a template that is already parsed.
pub fn substitute(template: TokenStream, span: Span, holes: &[(&str, TokenStream)]) -> TokenStream {
    let replace = |mut token: TokenTree| {
        if let Some((_, filling)) = holes.iter().find(|(name, _)| is_word(&token, name)) {
            return filling.clone();
        }
        if let TokenTree::Group(group) = &token {
            token = Group::new(group.delimiter(), substitute(group.stream(), span, holes)).into();
        }
        token.set_span(span);
        token.into()
    };
    template.into_iter().map(replace).collect()
}

/// Removes the invisible groups that `macro_rules!` puts around a fragment.
pub fn flatten(stream: TokenStream) -> Vec<TokenTree> {
    let open = |token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => flatten(group.stream()),
        token => vec![token],
    };
    stream.into_iter().flat_map(open).collect()
}

pub fn is_word(token: &TokenTree, word: &str) -> bool {
    matches!(token, TokenTree::Ident(ident) if ident.to_string() == word)
}

pub fn is_punct(token: &TokenTree, punct: char) -> bool {
    matches!(token, TokenTree::Punct(found) if found.as_char() == punct)
}
