//! Prints rows.

use std::io::{self, Write};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema};
use arrow::json::writer::LineDelimited;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use arrow::util::pretty::pretty_format_batches_with_options;
use arrow::{csv, json};
use datafusion::common::Result;
use datafusion::execution::SendableRecordBatchStream;
use futures::TryStreamExt;

#[derive(Clone, Copy)]
pub enum Format {
    Table,
    Csv,
    JsonLines,
}

/// A statement without columns, such as SET, prints nothing.
pub async fn print(mut rows: SendableRecordBatchStream, format: Format) -> Result<()> {
    let header = RecordBatch::new_empty(rows.schema());
    if header.num_columns() == 0 {
        return rows.try_for_each(async |_| Ok(())).await;
    }
    let write = |text: &[u8]| io::stdout().write_all(text);
    match format {
        Format::Table => {
            let mut batches = vec![header];
            batches.extend(rows.try_collect::<Vec<_>>().await?);
            let options = FormatOptions::new().with_null("NULL");
            let table = pretty_format_batches_with_options(&batches, &options)?;
            write(format!("{table}\n").as_bytes())?;
        }
        Format::Csv => {
            write(&to_csv(&header, true)?)?;
            while let Some(batch) = rows.try_next().await? {
                write(&to_csv(&batch, false)?)?;
            }
        }
        Format::JsonLines => {
            while let Some(batch) = rows.try_next().await? {
                let mut writer = json::WriterBuilder::new()
                    .with_explicit_nulls(true)
                    .build::<_, LineDelimited>(Vec::new());
                writer.write(&batch)?;
                write(&writer.into_inner())?;
            }
        }
    }
    Ok(())
}

/// Arrow's writer refuses lists, so every column is first made text.
fn to_csv(batch: &RecordBatch, with_header: bool) -> Result<Vec<u8>> {
    let options = FormatOptions::new().with_null("null");
    let mut columns: Vec<ArrayRef> = Vec::new();
    for column in batch.columns() {
        let (formatter, nulls) =
            (ArrayFormatter::try_new(column, &options)?, column.logical_nulls());
        let is_valid = |row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        let cells = (0..column.len())
            .map(|row| is_valid(row).then(|| formatter.value(row).try_to_string()).transpose());
        columns.push(Arc::new(cells.collect::<Result<StringArray, _>>()?));
    }
    let fields = batch
        .schema_ref()
        .fields()
        .iter()
        .map(|field| Field::new(field.name(), DataType::Utf8, true));
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let mut writer = csv::WriterBuilder::new().with_header(with_header).build(Vec::new());
    writer.write(&RecordBatch::try_new(schema, columns)?)?;
    Ok(writer.into_inner())
}
