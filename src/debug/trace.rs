//! `trace=FILE`: a timeline in Chrome's trace format.
//!
//! The file is one JSON array. Each batch of events overwrites the closing bracket and ends with a new
//! one, so the file is whole whenever the process is killed between two writes. All runtimes share it,
//! each as a "process", with a "thread" for each P.

use super::observer::Watcher;
use super::{TaskKind, report};
use gmp_executor::inspect::{Event, Happening, Track};
use gmp_executor::{Sched, Site};
use std::collections::HashSet;
use std::fmt;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

/// Viewers cannot open much more, and a forgotten setting should not fill the disk.
const MAX_BYTES: u64 = 1 << 30;
/// Keeps the numbers of Ms' tracks apart from those of Ps'.
const FIRST_M_TRACK: u64 = 10_000;
const END: &[u8] = b"\n]\n";

struct Output {
    file: File,
    /// Where `END` starts.
    end: u64,
}

impl Output {
    fn create(path: &Path) -> io::Result<Output> {
        let mut file = File::create(path)?;
        file.write_all(&[b"[", END].concat())?;
        Ok(Output { file, end: 1 })
    }

    fn append(&mut self, entries: impl Iterator<Item = String>) -> io::Result<()> {
        let mut text = Vec::new();
        for entry in entries {
            write!(text, "{}\n{entry}", if self.end == 1 && text.is_empty() { "" } else { "," })?;
        }
        if self.end + text.len() as u64 > MAX_BYTES {
            return Err(io::Error::other("it has reached 1 GiB"));
        }
        text.extend(END);
        let mut file = &self.file;
        let mut write = |text| file.seek(SeekFrom::Start(self.end)).and_then(|_| file.write_all(text));
        write(&text).inspect_err(|_| drop(self.file.set_len(self.end).and_then(|()| write(END))))?;
        self.end += (text.len() - END.len()) as u64;
        Ok(())
    }
}

pub(super) struct Trace {
    path: &'static Path,
    /// None once writing has failed.
    output: &'static Mutex<Option<Output>>,
    named: HashSet<Track>,
}

impl Trace {
    pub(super) fn new(path: &'static Path) -> Trace {
        static OUTPUT: OnceLock<Mutex<Option<Output>>> = OnceLock::new();
        let create = || Output::create(path).inspect_err(|error| give_up(path, error)).ok().into();
        Trace { path, output: OUTPUT.get_or_init(create), named: HashSet::new() }
    }
}

fn give_up(path: &Path, error: &io::Error) {
    report(format_args!("gmp: GMP_DEBUG: not tracing to {path:?}: {error}"));
}

impl Watcher for Trace {
    fn period(&self) -> Duration {
        Duration::from_millis(20)
    }

    fn look(&mut self, sched: &Sched) {
        let ((events, dropped), pid) = (sched.take_trace(), sched.id().get());
        let mut output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        let Some((file, last)) = output.as_mut().zip(events.last()) else { return };
        let mut notes = Vec::new();
        let label = |what: &str, tid: u64, name: &str| {
            format!(
                r#"{{"ph":"M","name":"{what}_name","pid":{pid},"tid":{tid},"args":{{"name":{}}}}}"#,
                Quoted(name)
            )
        };
        if self.named.is_empty() {
            notes.push(label("process", 0, sched.config().name.as_deref().unwrap_or("runtime")));
        }
        for event in events.iter().filter(|event| self.named.insert(event.track)) {
            let name = match event.track {
                Track::P(id) => format!("P{id}"),
                Track::M(id) => format!("M{id}, without a P"),
            };
            notes.push(label("thread", tid(event.track), &name));
        }
        if dropped > 0 {
            notes.push(format!(
                r#"{{"ph":"i","s":"p","name":"{dropped} events dropped",{}}}"#,
                place(pid, last)
            ));
        }
        if let Err(error) = file.append(notes.into_iter().chain(events.iter().map(|event| entry(pid, event))))
        {
            give_up(self.path, &error);
            *output = None;
        }
    }

    fn finish(&mut self, sched: &Sched) {
        self.look(sched);
    }
}

/// Viewers reserve thread 0.
fn tid(track: Track) -> u64 {
    match track {
        Track::P(id) => id as u64 + 1,
        Track::M(id) => FIRST_M_TRACK + id,
    }
}

fn micros(nanos: u64) -> f64 {
    nanos as f64 / 1e3
}

fn place(pid: u64, event: &Event) -> String {
    format!(r#""pid":{pid},"tid":{},"ts":{}"#, tid(event.track), micros(event.start))
}

/// A viewer shows only the start of a name, so a path starts at its package's folder.
fn caption(site: Site) -> String {
    let file = site.file();
    let package = file.rfind("/src/").and_then(|src| file[..src].rfind('/')).map_or(0, |slash| slash + 1);
    format!("{}:{}:{}", &file[package..], site.line(), site.column())
}

fn entry(pid: u64, event: &Event) -> String {
    let task = |g: u64, site: Site| format!(r#""g":{g},"site":{}"#, Quoted(&site.to_string()));
    let instant = |name: &str| format!(r#""ph":"i","s":"t","cat":"scheduler","name":"{name}""#);
    let (head, args) = match &event.what {
        Happening::Run { g, kind, name, site } => {
            let name = name.as_deref().map_or_else(|| caption(site), String::from);
            let (kind, length) = (TaskKind::of(*kind), micros(event.end - event.start));
            (format!(r#""ph":"X","cat":"{kind}","name":{},"dur":{length}"#, Quoted(&name)), task(*g, site))
        }
        Happening::Steal { from, count } => {
            (instant("steal"), format!(r#""from":"P{from}","tasks":{count}"#))
        }
        Happening::HandOff { from } => {
            (instant("hand-off"), from.map(|(g, site)| task(g, site)).unwrap_or_default())
        }
    };
    format!(r#"{{{head},{},"args":{{{args}}}}}"#, place(pid, event))
}

/// A JSON string. Not serde_json's: merely linking that adds `PartialEq` impls to the integers, which
/// breaks type inference in programs that compiled on tokio.
struct Quoted<'a>(&'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("\"")?;
        self.0.chars().try_for_each(|c| match c {
            '"' | '\\' | ..' ' => write!(f, "\\u{:04x}", u32::from(c)),
            _ => write!(f, "{c}"),
        })?;
        f.write_str("\"")
    }
}
