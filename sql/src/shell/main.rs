//! The `lakesift-sql` shell. Rows go to standard output and errors to standard error. It exits
//! with 0, with 1 on failure, and with 2 on bad usage.

mod output;

use std::io::{self, IsTerminal};
use std::pin::pin;
use std::process::ExitCode;

use clap::error::{ContextKind, ContextValue};
use clap::{Arg, ArgAction, ArgMatches, Command};
use datafusion::common::{DataFusionError, Result};
use datafusion::prelude::SessionContext;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};
use futures::future::{Either, select};
use lakesift_sql::{Error, Warehouse};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use tokio::runtime::Runtime;

use crate::output::Format;

fn options(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name("KEY=VALUE").action(ArgAction::Append).help(help)
}

/// Not a parser of clap's, whose error would repeat a text that may be a secret.
fn pairs(args: &ArgMatches, name: &str) -> Vec<(String, String)> {
    let pair = |text: &String| match text.split_once('=') {
        Some((key, value)) => (key.to_owned(), value.to_owned()),
        None => command()
            .error(clap::error::ErrorKind::ValueValidation, format!("--{name}: expected KEY=VALUE"))
            .exit(),
    };
    args.get_many(name).unwrap_or_default().map(pair).collect()
}

fn command() -> Command {
    Command::new("lakesift-sql")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Runs SQL, with vector, full-text and hybrid search, on the Paimon tables of a warehouse")
        .override_usage(
            "lakesift-sql [OPTIONS] <WAREHOUSE>\n       lakesift-sql [OPTIONS] --catalog <KEY=VALUE>...",
        )
        .after_help("Without -c, statements come from standard input. Each ends with a semicolon.")
        .arg(
            Arg::new("WAREHOUSE")
                .required_unless_present("catalog")
                .help("A folder or URI: db.items is WAREHOUSE/db.db/items. Or a catalog's warehouse"),
        )
        .arg(
            Arg::new("command")
                .short('c')
                .long("command")
                .value_name("SQL")
                .action(ArgAction::Append)
                .allow_hyphen_values(true)
                .help("Statements to run; may be repeated"),
        )
        .arg(
            Arg::new("format")
                .long("format")
                .value_name("FORMAT")
                .value_parser(["table", "csv", "jsonl"])
                .default_value("table")
                .help("How rows are printed"),
        )
        .arg(options("storage", "A Paimon file system option; may be repeated"))
        .arg(options("catalog", "An option of a Paimon REST catalog; may be repeated"))
}

struct Shell {
    context: SessionContext,
    runtime: Runtime,
    format: Format,
}

impl Shell {
    async fn run(&self, text: &str) -> Result<()> {
        for statement in lakesift_sql::parse_script(text)? {
            let rows = lakesift_sql::execute(&self.context, statement).await?;
            output::print(rows.execute_stream().await?, self.format).await?;
        }
        Ok(())
    }

    /// Ctrl-C cancels a statement or clears the input, and Ctrl-D ends the session.
    fn converse(&self) -> Result<(), ReadlineError> {
        let mut editor = DefaultEditor::new()?;
        let mut text = String::new();
        loop {
            match editor.readline(if text.is_empty() { "sql> " } else { "...> " }) {
                Ok(line) if text.is_empty() && line.trim().is_empty() => {}
                Ok(line) => text += &(line + "\n"),
                Err(ReadlineError::Interrupted) => text.clear(),
                Err(ReadlineError::Eof) => return Ok(()),
                Err(error) => return Err(error),
            }
            if !is_complete(&text) {
                continue;
            }
            editor.add_history_entry(text.trim())?;
            self.runtime.block_on(async {
                match select(pin!(tokio::signal::ctrl_c()), pin!(self.run(&text))).await {
                    Either::Left(_) => eprintln!("cancelled"),
                    Either::Right((outcome, _)) => outcome.unwrap_or_else(|error| report(&error)),
                }
            });
            text.clear();
        }
    }
}

fn is_complete(text: &str) -> bool {
    let tokens = Tokenizer::new(&GenericDialect, text).tokenize().unwrap_or_default();
    tokens.iter().rfind(|token| !matches!(token, Token::Whitespace(_))) == Some(&Token::SemiColon)
}

fn report(error: &DataFusionError) {
    eprintln!("lakesift-sql: {}", Error::cause_of(error));
}

fn run(args: &ArgMatches) -> Result<()> {
    let text = |name| args.get_one::<String>(name).map_or("", String::as_str);
    let (storage, catalog) = (pairs(args, "storage"), pairs(args, "catalog"));
    let warehouse = Warehouse::from_arguments(text("WAREHOUSE"), storage, catalog)?;
    let shell = Shell {
        context: lakesift_sql::connect(warehouse)?,
        runtime: lakesift_sql::runtime()?,
        format: match text("format") {
            "csv" => Format::Csv,
            "jsonl" => Format::JsonLines,
            _ => Format::Table,
        },
    };
    let run = |text: &String| shell.runtime.block_on(shell.run(text));
    match args.get_many::<String>("command") {
        Some(mut commands) => commands.try_for_each(run),
        None if io::stdin().is_terminal() => Ok(shell.converse().map_err(io::Error::other)?),
        None => run(&io::read_to_string(io::stdin())?),
    }
}

/// A stray KEY=VALUE was probably meant for --catalog or --storage, and may be a secret.
fn without_stray_value(mut error: clap::Error) -> clap::Error {
    if let Some(ContextValue::String(stray)) = error.get(ContextKind::InvalidArg)
        && error.kind() == clap::error::ErrorKind::UnknownArgument
        && let Some((key, _)) = stray.split_once('=')
    {
        error.insert(ContextKind::InvalidArg, ContextValue::String(format!("{key}=...")));
    }
    error
}

fn main() -> ExitCode {
    let args = command().try_get_matches().unwrap_or_else(|e| without_stray_value(e).exit());
    match run(&args) {
        Ok(()) => ExitCode::SUCCESS,
        // The reader, such as `head`, has all that it wants.
        Err(DataFusionError::IoError(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            ExitCode::SUCCESS
        }
        Err(error) => {
            report(&error);
            ExitCode::FAILURE
        }
    }
}
