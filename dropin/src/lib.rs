//! gmp under the name `tokio`.
