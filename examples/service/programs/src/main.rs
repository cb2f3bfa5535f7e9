//! The servers that `programs.sh` measures. Each prints its address, and ends when its standard input does.

mod grpc;
#[path = "../../src/tls.rs"]
mod tls;

use std::sync::Arc;

use axum::{Router, extract::State, routing::get, serve::ListenerExt};
use sqlx::{PgPool, postgres::PgPoolOptions};
use tokio::io;
use tokio::net::{TcpListener, TcpSocket, TcpStream};

#[cfg(feature = "patched")]
tokio::assert_gmp!();

type Outcome = Result<(), Box<dyn std::error::Error + Send + Sync>>;

const USAGE: &str =
    "usage: programs http | tls | sql | grpc | proxy ADDRESS | call unary|stream ADDRESS CONNECTIONS SECONDS";

#[tokio::main]
async fn main() -> Outcome {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    if let ["call", method, address, connections, seconds] = arguments[..] {
        return grpc::call(method == "stream", address, connections.parse()?, seconds.parse()?).await;
    }
    let socket = TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let listener = socket.listen(8192)?;
    println!("{}", listener.local_addr()?);
    let (mut stdin, mut sink) = (io::stdin(), io::sink());
    tokio::select! {
        ended = serve(&arguments, listener) => ended,
        ended = io::copy(&mut stdin, &mut sink) => Ok(ended.map(drop)?),
    }
}

async fn serve(arguments: &[&str], listener: TcpListener) -> Outcome {
    let hello = Router::new().route("/", get(async || "hello\n"));
    let undelayed = |listener: TcpListener| listener.tap_io(|stream| _ = stream.set_nodelay(true));
    match arguments {
        ["http"] => axum::serve(undelayed(listener), hello).await?,
        ["tls"] => {
            let made = rcgen::generate_simple_self_signed(["localhost".into()])?;
            let (chain, key) = (vec![made.cert.der().clone()], made.signing_key.serialize_der().try_into()?);
            axum::serve(tls::Listener::new(listener, chain, key)?, hello).await?
        }
        ["sql"] => {
            let pool =
                PgPoolOptions::new().max_connections(16).connect(&std::env::var("DATABASE_URL")?).await?;
            axum::serve(undelayed(listener), Router::new().route("/", get(query)).with_state(pool)).await?
        }
        ["grpc"] => grpc::serve(listener).await?,
        ["proxy", backend] => loop {
            let (mut client, backend) = (listener.accept().await?.0, backend.to_string());
            tokio::spawn(async move {
                let mut backend = TcpStream::connect(backend).await?;
                client.set_nodelay(true).and(backend.set_nodelay(true))?;
                io::copy_bidirectional(&mut client, &mut backend).await
            });
        },
        _ => return Err(USAGE.into()),
    }
    Ok(())
}

async fn query(State(pool): State<PgPool>) -> String {
    let count = sqlx::query_scalar::<_, i64>("SELECT count(*) FROM notes WHERE id = $1").bind(1_i64);
    count.fetch_one(&pool).await.expect("the database answers").to_string()
}

#[allow(deprecated, reason = "as in the service")]
fn use_ring() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}
