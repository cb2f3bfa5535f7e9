//! A gRPC server and its load. It is the health protocol, which has a unary and a streaming method and needs no `protoc`.

use std::time::{Duration, Instant};

use tokio::net::TcpListener;
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio_stream::wrappers::ReceiverStream;
use tonic::transport::{Endpoint, Server, server::TcpIncoming};
use tonic::{Request, Response, Status};
use tonic_health::pb::health_server::{Health, HealthServer};
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse, health_client::HealthClient};

use crate::Outcome;

/// The length of each stream.
const MESSAGES: usize = 16;

struct Replies;

#[tonic::async_trait]
impl Health for Replies {
    type WatchStream = ReceiverStream<Result<HealthCheckResponse, Status>>;

    async fn check(&self, _: Request<HealthCheckRequest>) -> Result<Response<HealthCheckResponse>, Status> {
        Ok(HealthCheckResponse { status: 1 }.into())
    }

    async fn watch(&self, _: Request<HealthCheckRequest>) -> Result<Response<Self::WatchStream>, Status> {
        let (sender, receiver) = mpsc::channel(4);
        tokio::spawn(async move {
            for _ in 0..MESSAGES {
                _ = sender.send(Ok(HealthCheckResponse { status: 1 })).await;
            }
        });
        Ok(ReceiverStream::new(receiver).into())
    }
}

pub async fn serve(listener: TcpListener) -> Outcome {
    let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
    Ok(Server::builder().add_service(HealthServer::new(Replies)).serve_with_incoming(incoming).await?)
}

/// Each connection makes one call after another. Prints the line that `report.lua` makes wrk print.
pub async fn call(streams: bool, address: &str, connections: usize, seconds: u64) -> Outcome {
    let (endpoint, mut clients) = (Endpoint::try_from(format!("http://{address}"))?, Vec::new());
    for _ in 0..connections {
        clients.push(HealthClient::new(endpoint.connect().await?));
    }
    let start = Instant::now();
    let end = start + Duration::from_secs(seconds);
    let calls = clients.into_iter().map(|mut client| async move {
        let mut latencies = Vec::new();
        while let Some(began) = Some(Instant::now()).filter(|&now| now < end) {
            if streams {
                let mut stream = client.watch(HealthCheckRequest::default()).await?.into_inner();
                while stream.message().await?.is_some() {}
            } else {
                client.check(HealthCheckRequest::default()).await?;
            }
            latencies.push(began.elapsed());
        }
        Ok::<_, Status>(latencies)
    });
    let latencies =
        calls.collect::<JoinSet<_>>().join_all().await.into_iter().collect::<Result<Vec<_>, _>>()?;
    let (mut latencies, took) = (latencies.concat(), start.elapsed());
    latencies.sort();
    let (count, p99) = (latencies.len(), latencies[latencies.len() * 99 / 100]);
    println!("result 0 {count} {} {}", count as f64 / took.as_secs_f64(), p99.as_secs_f64() * 1e3);
    Ok(())
}
