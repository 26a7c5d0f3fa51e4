//! No statement makes the runtime's worker wait for storage.
//!
//! The runtime has one worker. A stand-in for S3 answers each request only once that worker has
//! run another task, which it cannot do if it is the one that waits for the answer.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fs, thread};

use datafusion::common::Result;
use datafusion::prelude::SessionContext;
use lakesift_sql::Warehouse;
use tokio::runtime::{Builder, Handle};
use tokio::task::{LocalSet, spawn_local};

const TABLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/data/tables");
/// Only a failing test waits this long.
const HANG: Duration = Duration::from_secs(30);
const SEARCH: &str = "vector_search('db.fashion', 'embedding', array_repeat(0.5, 49), 3)";

#[derive(Default)]
struct Seen {
    requests: AtomicUsize,
    worker_was_blocked: AtomicBool,
}

/// Serves the sample tables as the database `db` of the bucket `lake`, and returns the endpoint.
fn serve(runtime: Handle, seen: Arc<Seen>) -> io::Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let endpoint = format!("http://{}", listener.local_addr()?);
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            seen.requests.fetch_add(1, SeqCst);
            let (sender, receiver) = mpsc::channel();
            runtime.spawn(async move { sender.send(()) });
            if !seen.worker_was_blocked.load(SeqCst) && receiver.recv_timeout(HANG).is_err() {
                seen.worker_was_blocked.store(true, SeqCst);
            }
            answer(client).ok();
        }
    });
    Ok(endpoint)
}

fn answer(mut client: TcpStream) -> io::Result<()> {
    let lines = BufReader::new(&client).lines().map_while(io::Result::ok);
    let lines: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let request = lines.first().ok_or(io::ErrorKind::UnexpectedEof)?.replace("%2F", "/");
    let key = request.split_once("db.db/").and_then(|(_, rest)| rest.split([' ', '&']).next());
    let key = key.unwrap_or("missing");
    let path = Path::new(TABLES).join(key);
    let range = lines.iter().find_map(|line| {
        let (first, last) = line.split_once(": bytes=")?.1.split_once('-')?;
        Some((first.parse::<usize>().ok()?, last.parse::<usize>().ok()?))
    });
    let (status, body) = match (fs::read(&path), range) {
        _ if request.contains("list-type=") => ("200 OK".to_owned(), listing(key, &path).into()),
        (Ok(file), Some((first, last))) => {
            let last = last.min(file.len() - 1);
            let status =
                format!("206 Partial\r\nContent-Range: bytes {first}-{last}/{}", file.len());
            (status, file[first..=last].to_vec())
        }
        (Ok(file), None) => ("200 OK".to_owned(), file),
        (Err(_), _) => {
            ("404 Not Found".to_owned(), b"<Error><Code>NoSuchKey</Code></Error>".into())
        }
    };
    let size = body.len();
    write!(client, "HTTP/1.1 {status}\r\nContent-Length: {size}\r\nConnection: close\r\n\r\n")?;
    client.write_all(if request.starts_with("HEAD") { &[] } else { &body })
}

fn listing(prefix: &str, folder: &Path) -> String {
    let entries = folder.read_dir().into_iter().flatten().flatten().map(|entry| {
        format!("<Contents><Key>db.db/{prefix}{}</Key></Contents>", entry.file_name().display())
    });
    format!("<ListBucketResult>{}</ListBucketResult>", entries.collect::<String>())
}

fn connect(runtime: &Handle, seen: &Arc<Seen>) -> Result<SessionContext> {
    let endpoint = serve(runtime.clone(), seen.clone())?;
    let storage = [
        ("s3.endpoint", endpoint.as_str()),
        ("s3.region", "us-east-1"),
        ("s3.access-key", "test"),
        ("s3.secret-key", "test"),
        ("s3.connection.timeout", "120000"),
    ];
    let storage = storage.map(|(key, value)| (key.to_owned(), value.to_owned()));
    lakesift_sql::connect(Warehouse::new("s3://lake", storage.into())?)
}

async fn run(context: SessionContext, statements: String) -> Result<()> {
    for statement in statements.split(';') {
        context.sql(statement).await?.collect().await?;
    }
    Ok(())
}

#[test]
fn a_worker_runs_other_tasks_while_a_statement_waits() -> Result<()> {
    let runtime = Builder::new_multi_thread().worker_threads(1).build()?;
    let seen = Arc::new(Seen::default());
    let context = connect(runtime.handle(), &seen)?;
    for statements in [
        format!("SELECT id FROM {SEARCH}"),
        "SELECT id FROM db.plain LIMIT 1".to_owned(),
        "CREATE VIEW ids AS SELECT id FROM db.plain".to_owned(),
        // Through a view, only the analyzer looks at the table.
        "SELECT count(*) FROM ids".to_owned(),
        "SET 'paimon.scan.snapshot-id' = 1; SELECT count(*) FROM db.plain".to_owned(),
    ] {
        runtime.block_on(runtime.spawn(run(context.clone(), statements.clone()))).unwrap()?;
        assert!(seen.requests.swap(0, SeqCst) > 0, "{statements}");
        assert!(!seen.worker_was_blocked.load(SeqCst), "{statements}");
    }
    Ok(())
}

/// tokio allows `block_in_place` in neither.
#[test]
fn a_runtime_of_one_thread_and_a_local_set_can_search() -> Result<()> {
    let idle = Builder::new_multi_thread().worker_threads(1).build()?;
    let context = connect(idle.handle(), &Arc::default())?;
    let search = || run(context.clone(), format!("SELECT id FROM {SEARCH}"));
    let single = Builder::new_current_thread().build()?;
    single.block_on(single.spawn(search())).unwrap()?;
    LocalSet::new().block_on(&idle, async { spawn_local(search()).await }).unwrap()
}
