//! The service as its clients see it. Nothing here knows which runtime it is on.

use std::net::SocketAddr;
use std::process::Stdio;
use std::time::Duration;

use axum::{Json, Router, routing::post};
use notes::{Draft, Failure, Note, Service};
use reqwest::{Certificate, Client, ClientBuilder, Response, StatusCode, Url, Version};
use sqlx::postgres::{PgConnectOptions, PgListener};
use sqlx::{AssertSqlSafe, ConnectOptions, PgPool};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::process::Command;
use tokio::sync::{mpsc, oneshot};
use tokio::task::{JoinHandle, JoinSet};
use tokio::time::timeout;
use tonic_health::pb::{
    HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient,
};

type Outcome<T = ()> = Result<T, Failure>;

/// An empty database for one test.
async fn database(name: &str) -> Outcome<PgConnectOptions> {
    let options: PgConnectOptions = std::env::var("DATABASE_URL")?.parse()?;
    let name = format!("{name}_{}", std::process::id());
    sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")))
        .execute(&mut options.connect().await?)
        .await?;
    Ok(options.database(&name))
}

fn identity() -> Outcome<rcgen::CertifiedKey<rcgen::KeyPair>> {
    Ok(rcgen::generate_simple_self_signed(["localhost".into(), "127.0.0.1".into()])?)
}

fn trusting(root: &Certificate) -> ClientBuilder {
    notes::use_ring();
    Client::builder().no_proxy().tls_certs_only([root.clone()]).timeout(Duration::from_secs(60))
}

struct Running {
    db: PgPool,
    https: SocketAddr,
    grpc: SocketAddr,
    root: Certificate,
    client: Client,
    stop: oneshot::Sender<()>,
    task: JoinHandle<Outcome>,
}

impl Running {
    async fn start(name: &str, webhook: Option<Url>) -> Outcome<Running> {
        let identity = identity()?;
        let service = Service {
            db: PgPool::connect_with(database(name).await?).await?,
            https: TcpListener::bind("127.0.0.1:0").await?,
            grpc: TcpListener::bind("127.0.0.1:0").await?,
            chain: vec![identity.cert.der().clone()],
            key: identity.signing_key.serialize_der().try_into()?,
            webhook,
        };
        let root = Certificate::from_der(identity.cert.der())?;
        let (stop, stopped) = oneshot::channel();
        Ok(Running {
            db: service.db.clone(),
            https: service.https.local_addr()?,
            grpc: service.grpc.local_addr()?,
            client: trusting(&root).build()?,
            root,
            stop,
            task: tokio::spawn(service.run(async { drop(stopped.await) })),
        })
    }

    fn url(&self, path: &str) -> String {
        format!("https://localhost:{}{path}", self.https.port())
    }

    fn post(&self, title: &str, body: &str) -> impl Future<Output = reqwest::Result<Response>> + use<> {
        self.client.post(self.url("/notes")).json(&Draft { title: title.into(), body: body.into() }).send()
    }

    async fn notes(&self) -> Outcome<Vec<Note>> {
        Ok(self.client.get(self.url("/notes")).send().await?.json().await?)
    }
}

type Call = (Note, oneshot::Sender<StatusCode>);

/// A webhook that the test answers.
async fn webhook() -> Outcome<(Url, mpsc::Receiver<Call>)> {
    let (calls, called) = mpsc::channel(1);
    let handler = async move |Json(note)| {
        let (answer, answered) = oneshot::channel();
        calls.send((note, answer)).await.unwrap();
        answered.await.unwrap_or(StatusCode::GONE)
    };
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}/", listener.local_addr()?).parse()?;
    tokio::spawn(axum::serve(listener, Router::new().route("/", post(handler))).into_future());
    Ok((url, called))
}

#[tokio::test]
async fn a_large_note_comes_back_over_both_versions_of_http() -> Outcome {
    let service = Running::start("large", None).await?;
    let body: String = (0..150_000).map(|n| format!("{n}é")).collect();
    let created: Note = service.post("large", &body).await?.error_for_status()?.json().await?;
    assert!(created.body == body);

    let old_client = trusting(&service.root).http1_only().build()?;
    for (client, version) in [(&service.client, Version::HTTP_2), (&old_client, Version::HTTP_11)] {
        let response = client.get(service.url(&format!("/notes/{}", created.id))).send().await?;
        assert_eq!(response.version(), version);
        assert!(response.json::<Note>().await? == created);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_writers_share_the_pool_and_each_title_is_won_once() -> Outcome {
    let service = Running::start("racing", None).await?;
    service.notes().await?;
    let posts: JoinSet<_> = (0..150).map(|n| service.post(&format!("title {}", n % 50), "")).collect();
    let statuses: Vec<_> = posts.join_all().await.into_iter().map(|post| post.unwrap().status()).collect();
    let count = |wanted| statuses.iter().filter(|&&status| status == wanted).count();
    assert_eq!((count(StatusCode::CREATED), count(StatusCode::CONFLICT)), (50, 100));
    assert_eq!(service.notes().await?.len(), 50);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn bad_clients_are_refused_and_hold_up_nobody() -> Outcome {
    let service = Running::start("bad", None).await?;
    let _silent = TcpStream::connect(service.https).await?;
    let mut plain = TcpStream::connect(service.https).await?;
    plain.write_all(b"GET / HTTP/1.1\r\n\r\n").await?;
    const TLS_ALERT: u8 = 21;
    assert_eq!(plain.read_u8().await?, TLS_ALERT);

    let stranger = trusting(&Certificate::from_der(identity()?.cert.der())?).build()?;
    assert!(stranger.get(service.url("/notes")).send().await.unwrap_err().is_connect());

    let malformed = service.client.post(service.url("/notes")).json(&7).send().await?;
    assert_eq!(malformed.status(), StatusCode::UNPROCESSABLE_ENTITY);
    assert_eq!(service.client.get(service.url("/notes/7")).send().await?.status(), StatusCode::NOT_FOUND);
    Ok(())
}

#[tokio::test]
async fn a_note_that_the_webhook_refuses_is_rolled_back() -> Outcome {
    let (url, mut calls) = webhook().await?;
    let service = Running::start("refused", Some(url)).await?;
    for (answer, status, kept) in [(403, 502, 0), (200, 201, 1)] {
        let post = tokio::spawn(service.post("title", "body"));
        let (note, reply) = calls.recv().await.unwrap();
        assert_eq!(note.body, "body");
        reply.send(answer.try_into()?).unwrap();
        assert_eq!(post.await??.status(), status);
        assert_eq!(service.notes().await?.len(), kept);
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn a_timeout_cancels_the_handler_and_frees_its_transaction() -> Outcome {
    let (url, mut calls) = webhook().await?;
    let service = Running::start("cancelled", Some(url)).await?;
    let mut post = Box::pin(service.post("title", "first"));
    let (_, mut unanswered) = tokio::select! {
        call = calls.recv() => call.unwrap(),
        early = &mut post => panic!("answered before the webhook was: {early:?}"),
    };
    assert!(timeout(Duration::from_millis(20), post).await.is_err());
    unanswered.closed().await;

    let post = tokio::spawn(service.post("title", "second"));
    calls.recv().await.unwrap().1.send(StatusCode::OK).unwrap();
    assert_eq!(post.await??.status(), StatusCode::CREATED);
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn shutdown_finishes_the_request_under_way() -> Outcome {
    let (url, mut calls) = webhook().await?;
    let mut service = Running::start("shutdown", Some(url)).await?;
    let post = tokio::spawn(service.post("title", "body"));
    let (_, reply) = calls.recv().await.unwrap();
    service.stop.send(()).unwrap();
    assert!(timeout(Duration::from_millis(50), &mut service.task).await.is_err());
    reply.send(StatusCode::OK).unwrap();
    assert_eq!(post.await??.status(), StatusCode::CREATED);
    service.task.await??;
    assert!(service.db.is_closed());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn grpc_answers_calls_and_streams() -> Outcome {
    let service = Running::start("grpc", None).await?;
    let channel = tonic::transport::Endpoint::new(format!("http://{}", service.grpc))?.connect().await?;
    let mut health = HealthClient::new(channel);
    let about = |service: &str| HealthCheckRequest { service: service.into() };
    assert_eq!(health.check(about("")).await?.into_inner().status(), ServingStatus::Serving);
    assert_eq!(health.check(about("other")).await.unwrap_err().code(), tonic::Code::NotFound);
    let first = health.watch(about("")).await?.into_inner().message().await?;
    assert_eq!(first.unwrap().status(), ServingStatus::Serving);
    Ok(())
}

#[tokio::test]
async fn postgres_notifies_a_listener() -> Outcome {
    let db = PgPool::connect_with(database("notify").await?).await?;
    let mut listener = PgListener::connect_with(&db).await?;
    listener.listen("news").await?;
    let (heard, sent) = tokio::join!(listener.recv(), sqlx::query("NOTIFY news, 'hello'").execute(&db));
    sent?;
    assert_eq!(heard?.payload(), "hello");
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn the_program_serves_a_blocking_client_and_ends_on_sigterm() -> Outcome {
    let identity = identity()?;
    let pem = format!("{}/{}.pem", env!("CARGO_TARGET_TMPDIR"), std::process::id());
    tokio::fs::write(&pem, identity.cert.pem() + &identity.signing_key.serialize_pem()).await?;
    let mut program = Command::new(env!("CARGO_BIN_EXE_notes"))
        .env("DATABASE_URL", database("program").await?.to_url_lossy().as_str())
        .env("TLS_PEM", &pem)
        .env_remove("WEBHOOK_URL")
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    let mut lines = BufReader::new(program.stdout.take().unwrap()).lines();
    let url = lines.next_line().await?.ok_or("the program printed no address")?;
    tokio::fs::remove_file(pem).await?;

    let client = trusting(&Certificate::from_der(identity.cert.der())?);
    let get =
        move || reqwest::blocking::ClientBuilder::from(client).build()?.get(url + "/notes").send()?.text();
    assert_eq!(tokio::task::spawn_blocking(get).await??, "[]");

    Command::new("sh").args(["-c", &format!("kill {}", program.id().unwrap())]).status().await?;
    assert!(program.wait().await?.success());
    Ok(())
}
