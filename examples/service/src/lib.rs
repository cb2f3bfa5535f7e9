//! A service that keeps notes in PostgreSQL, serves them over HTTPS, and tells a webhook of each new one.
//!
//! It is written for tokio. The line below is all that it knows of gmp.

#[cfg(feature = "patched")]
tokio::assert_gmp!();

mod api;
mod tls;

use std::error::Error;
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use sqlx::PgPool;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tonic::transport::server::TcpIncoming;

pub use api::{Draft, Note};

pub type Failure = Box<dyn Error + Send + Sync>;

pub struct Service {
    pub db: PgPool,
    pub https: TcpListener,
    /// For gRPC health checks.
    pub grpc: TcpListener,
    pub chain: Vec<CertificateDer<'static>>,
    pub key: PrivateKeyDer<'static>,
    /// Gets a POST of each new note, and can refuse it.
    pub webhook: Option<reqwest::Url>,
}

impl Service {
    /// Migrates the database, serves until `stop` is ready, and finishes the requests under way.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<(), Failure> {
        use_ring();
        sqlx::migrate!().run(&self.db).await?;

        let (stopping, stopped) = watch::channel(());
        let stopped = || {
            let mut stopped = stopped.clone();
            async move { drop(stopped.changed().await) }
        };
        let routes = api::routes(self.db.clone(), self.webhook)?;
        let https = axum::serve(tls::Listener::new(self.https, self.chain, self.key)?, routes)
            .with_graceful_shutdown(stopped());
        let (_reporter, health) = tonic_health::server::health_reporter();
        let grpc = tonic::transport::Server::builder()
            .add_service(health)
            .serve_with_incoming_shutdown(TcpIncoming::from(self.grpc), stopped());

        tokio::try_join!(
            async { https.await.map_err(Failure::from) },
            async { grpc.await.map_err(Failure::from) },
            async {
                stop.await;
                drop(stopping);
                Ok(())
            },
        )?;
        self.db.close().await;
        Ok(())
    }
}

/// Makes ring the process's default cryptography, for reqwest to find, and returns it.
#[allow(deprecated, reason = "ring has no post-quantum algorithms, but it builds in seconds")]
pub fn use_ring() -> Arc<CryptoProvider> {
    let ring = rustls::crypto::ring::default_provider();
    drop(ring.clone().install_default());
    Arc::new(ring)
}
