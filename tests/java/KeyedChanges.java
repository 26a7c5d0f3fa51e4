import java.util.*;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.disk.IOManager;
import org.apache.paimon.format.FileFormat;
import org.apache.paimon.format.FormatReaderContext;
import org.apache.paimon.fs.Path;
import org.apache.paimon.manifest.BucketEntry;
import org.apache.paimon.options.Options;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.sink.*;
import org.apache.paimon.types.RowType;

/** The commits that Flink and Spark make to a primary-key table. */
record KeyedChanges(FileStoreTable table) {
  private interface Step {
    void run(BatchTableWrite write) throws Exception;
  }

  /** Each row's kind says whether it is an upsert or a delete. */
  void write(List<InternalRow> rows) throws Exception {
    commit(
        write -> {
          for (InternalRow row : rows) write.write(row);
        });
  }

  /** Upserts the rows of a Parquet file that has the table's columns. */
  void writeFile(Path file) throws Exception {
    RowType type = table.rowType();
    var where =
        new FormatReaderContext(table.fileIO(), file, table.fileIO().getFileSize(file), null, null);
    var format = FileFormat.fromIdentifier("parquet", new Options());
    commit(
        write -> {
          var reader = format.createReaderFactory(type, type, List.of()).createReader(where);
          try (var rows = reader.toCloseableIterator()) {
            while (rows.hasNext()) write.write(rows.next());
          }
        });
  }

  void compact(boolean fully) throws Exception {
    commit(
        write -> {
          for (BucketEntry bucket : table.newSnapshotReader().bucketEntries()) {
            write.compact(bucket.partition(), bucket.bucket(), fully);
          }
        });
  }

  private void commit(Step step) throws Exception {
    BatchWriteBuilder builder = table.newBatchWriteBuilder();
    try (IOManager spill = IOManager.create(System.getProperty("java.io.tmpdir"));
        BatchTableWrite write = builder.newWrite();
        BatchTableCommit commit = builder.newCommit()) {
      write.withIOManager(spill);
      step.run(write);
      commit.commit(write.prepareCommit());
    }
  }
}
