//! The routes.

use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use sqlx::PgPool;

#[derive(Debug, Deserialize, Serialize)]
pub struct Draft {
    pub title: String,
    pub body: String,
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
pub struct Note {
    pub id: i64,
    pub title: String,
    pub body: String,
}

#[derive(Clone)]
struct App {
    db: PgPool,
    client: reqwest::Client,
    webhook: Option<reqwest::Url>,
}

pub fn routes(db: PgPool, webhook: Option<reqwest::Url>) -> reqwest::Result<Router> {
    let client = reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(30)).build()?;
    Ok(Router::new()
        .route("/notes", get(list).post(create))
        .route("/notes/{id}", get(show))
        .with_state(App { db, client, webhook }))
}

async fn list(State(app): State<App>) -> Result<Json<Vec<Note>>, Error> {
    Ok(Json(sqlx::query_as!(Note, "SELECT id, title, body FROM notes ORDER BY id").fetch_all(&app.db).await?))
}

async fn show(State(app): State<App>, Path(id): Path<i64>) -> Result<Json<Note>, Error> {
    let query = sqlx::query_as!(Note, "SELECT id, title, body FROM notes WHERE id = $1", id);
    Ok(Json(query.fetch_one(&app.db).await?))
}

async fn create(State(app): State<App>, Json(draft): Json<Draft>) -> Result<impl IntoResponse, Error> {
    let Draft { title, body } = draft;
    let mut transaction = app.db.begin().await?;
    let row = sqlx::query!("INSERT INTO notes (title, body) VALUES ($1, $2) RETURNING id", title, body)
        .fetch_one(&mut *transaction)
        .await?;
    let note = Note { id: row.id, title, body };
    if let Some(webhook) = app.webhook {
        app.client.post(webhook).json(&note).send().await?.error_for_status()?;
    }
    transaction.commit().await?;
    Ok((StatusCode::CREATED, Json(note)))
}

struct Error(StatusCode, &'static str);

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Error {
        match error {
            sqlx::Error::RowNotFound => Error(StatusCode::NOT_FOUND, "no such note"),
            sqlx::Error::Database(e) if e.is_unique_violation() => {
                Error(StatusCode::CONFLICT, "title in use")
            }
            other => {
                eprintln!("database: {other}");
                Error(StatusCode::INTERNAL_SERVER_ERROR, "the database failed")
            }
        }
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Error {
        eprintln!("webhook: {error}");
        Error(StatusCode::BAD_GATEWAY, "the webhook did not accept the note")
    }
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}
