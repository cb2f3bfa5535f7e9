//! Needs `DATABASE_URL`, and `TLS_PEM`, a file with the certificates and the key. `WEBHOOK_URL` is optional.

use std::env;

use notes::{Failure, Service};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};

fn setting(name: &str) -> Result<String, String> {
    env::var(name).map_err(|error| format!("{name}: {error}"))
}

#[tokio::main]
async fn main() -> Result<(), Failure> {
    let path = setting("TLS_PEM")?;
    let pem = tokio::fs::read(&path).await.map_err(|error| format!("{path}: {error}"))?;
    let service = Service {
        db: sqlx::PgPool::connect(&setting("DATABASE_URL")?).await?,
        https: TcpListener::bind("127.0.0.1:0").await?,
        grpc: TcpListener::bind("127.0.0.1:0").await?,
        chain: CertificateDer::pem_slice_iter(&pem).collect::<Result<_, _>>()?,
        key: PrivateKeyDer::from_pem_slice(&pem)?,
        webhook: setting("WEBHOOK_URL").ok().map(|url| url.parse()).transpose()?,
    };
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    println!("https://{}\ngrpc://{}", service.https.local_addr()?, service.grpc.local_addr()?);
    let stop = async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    };
    service.run(stop).await
}
