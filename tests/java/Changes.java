import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.paimon.Snapshot;
import org.apache.paimon.append.dataevolution.*;
import org.apache.paimon.data.BinaryRow;
import org.apache.paimon.data.GenericRow;
import org.apache.paimon.data.InternalRow;
import org.apache.paimon.deletionvectors.*;
import org.apache.paimon.deletionvectors.append.BaseAppendDeleteFileMaintainer;
import org.apache.paimon.globalindex.CompositeKeySerializer;
import org.apache.paimon.globalindex.GlobalIndexBuilderUtils;
import org.apache.paimon.globalindex.KeySerializer;
import org.apache.paimon.globalindex.sorted.*;
import org.apache.paimon.index.IndexFileMeta;
import org.apache.paimon.io.*;
import org.apache.paimon.manifest.*;
import org.apache.paimon.options.Options;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.SpecialFields;
import org.apache.paimon.table.sink.*;
import org.apache.paimon.table.source.*;
import org.apache.paimon.types.RowType;
import org.apache.paimon.utils.*;

/** The commits that Flink and Spark make, through the parts of Paimon that they share. */
record Changes(FileStoreTable table) {
  void append(List<InternalRow> rows) throws Exception {
    try (BatchTableWrite write = table.newBatchWriteBuilder().newWrite()) {
      for (InternalRow row : rows) write.write(row);
      commit(write.prepareCommit());
    }
  }

  void delete(List<Long> rowIds) throws Exception {
    for (Group group : groups()) {
      DeletionVector deleted =
          table.coreOptions().deletionVectorBitmap64()
              ? new Bitmap64DeletionVector()
              : new BitmapDeletionVector();
      for (long id : rowIds) {
        if (id >= group.rows().from && id <= group.rows().to) {
          deleted.delete(id - group.rows().from);
        }
      }
      if (deleted.isEmpty()) continue;
      var maintainer =
          BaseAppendDeleteFileMaintainer.forUnawareAppend(
              table.store().newIndexFileHandler(), latest(), group.partition());
      maintainer.notifyNewDeletionVector(group.anchor().fileName(), deleted);
      // Paimon takes the changes in order, and a data file may have only one deletion vector.
      commit(
          maintainer.persist().stream()
              .sorted(Comparator.comparing(entry -> entry.kind() == FileKind.ADD))
              .map(entry -> message(entry, entry.kind()))
              .toList());
    }
  }

  /** Rewrites a column in the groups that hold a key of `values`. No row may be deleted yet. */
  void update(String column, Map<Long, Object> values) throws Exception {
    RowType type = table.rowType().project(column);
    List<CommitMessage> messages = new ArrayList<>();
    for (Group group : groups()) {
      Range range = group.rows();
      if (values.keySet().stream().noneMatch(id -> id >= range.from && id <= range.to)) continue;
      List<InternalRow> rows = new ArrayList<>();
      ReadBuilder reader = table.newReadBuilder().withReadType(type).withRowRanges(List.of(range));
      reader
          .newRead()
          .createReader(reader.newScan().plan())
          .forEachRemaining(row -> rows.add((InternalRow) InternalRowUtils.copy(row, type)));
      for (int i = 0; i < rows.size(); i++) {
        if (!values.containsKey(range.from + i)) continue;
        ((GenericRow) rows.get(i)).setField(0, values.get(range.from + i));
      }
      for (CommitMessage message : writeColumn(group.partition(), type, rows)) {
        var files = ((CommitMessageImpl) message).newFilesIncrement().newFiles();
        files.replaceAll(file -> file.assignFirstRowId(range.from));
        messages.add(message);
      }
    }
    commit(messages);
  }

  void index(List<String> columns, String kind, Map<String, String> options) throws Exception {
    Options settings = new Options(table.options(), options);
    var scan =
        new SortedGlobalIndexScanner(table, kind, settings)
            .withIndexFields(columns)
            .incrementalScan();
    if (scan.isEmpty()) return;
    var writer = new SortedGlobalIndexWriter(table, kind, settings).withIndexFields(columns);
    List<CommitMessage> messages = new ArrayList<>();
    scan.get().deletedIndexEntries().forEach(e -> messages.add(message(e, FileKind.DELETE)));
    var partitions =
        GlobalIndexBuilderUtils.groupSplitsByRange(
            scan.get().rowRangeIndex(),
            GlobalIndexBuilderUtils.splitByContiguousRowRange(scan.get().entries()));
    for (var partition : partitions.entrySet()) {
      for (var range : partition.getValue().entrySet()) {
        var keys = sortedKeys(writer, columns, range.getValue());
        messages.addAll(
            writer.buildForSinglePartition(
                range.getKey(), partition.getKey(), keys.iterator(), scan.get().scanSnapshotId()));
      }
    }
    commit(messages);
  }

  void compact() throws Exception {
    var small = table.copy(Map.of("compaction.min.file-num", "2"));
    runTasks(new DataEvolutionCompactCoordinator(small, false, false, latest())::plan);
  }

  void materializeDeletions() throws Exception {
    runTasks(new DataEvolutionDeletionVectorMaterializeCoordinator(table, null, latest())::plan);
  }

  /** Files that hold the same rows. */
  private record Group(BinaryRow partition, DataFileMeta anchor) {
    Range rows() {
      return anchor.nonNullRowIdRange();
    }
  }

  private List<Group> groups() {
    return new RangeHelper<ManifestEntry>(entry -> entry.file().nonNullRowIdRange())
        .mergeOverlappingRanges(table.store().newScan().plan().files()).stream()
            .map(files -> DataEvolutionUtils.retrieveAnchorFile(files, ManifestEntry::file))
            .map(anchor -> new Group(anchor.partition(), anchor.file()))
            .toList();
  }

  private List<InternalRow> sortedKeys(
      SortedGlobalIndexWriter writer, List<String> columns, List<Split> splits) throws Exception {
    RowType type = SpecialFields.rowTypeWithRowId(table.rowType().project(columns));
    var extractor = writer.keyExtractor();
    List<InternalRow> keys = new ArrayList<>();
    var read = table.newReadBuilder().withReadType(type).newRead();
    try (var rows = read.createReader(splits).toCloseableIterator()) {
      while (rows.hasNext()) {
        InternalRow row = rows.next();
        long rowId = row.getLong(columns.size());
        GenericRow values = new GenericRow(columns.size());
        for (int i = 0; i < columns.size(); i++) {
          values.setField(i, InternalRowUtils.get(row, i, type.getTypeAt(i)));
        }
        extractor.extract(
            columns.size() == 1 ? values.getField(0) : values,
            key -> keys.add(GenericRow.of(InternalRowUtils.copy(key, extractor.keyType()), rowId)));
      }
    }
    KeySerializer serializer =
        extractor.keyType() instanceof RowType parts
            ? new CompositeKeySerializer(parts)
            : KeySerializer.create(extractor.keyType());
    var order = Comparator.nullsFirst(serializer.createComparator());
    keys.sort(Comparator.comparing(row -> ((GenericRow) row).getField(0), order));
    return keys;
  }

  private void runTasks(Callable<List<DataEvolutionCompactTask>> planner) throws Exception {
    List<CommitMessage> messages = new ArrayList<>();
    for (var task : planner.call()) messages.add(task.doCompact(table, "java-peer"));
    if (messages.isEmpty()) throw new IllegalStateException("nothing to compact");
    var preparation = new DataEvolutionCompactionCommitPreparation(table, latest());
    messages.addAll(preparation.prepare(messages));
    commit(messages);
  }

  private static CommitMessage message(IndexManifestEntry entry, FileKind kind) {
    List<IndexFileMeta> file = List.of(entry.indexFile());
    DataIncrement change =
        kind == FileKind.ADD
            ? DataIncrement.indexIncrement(file)
            : DataIncrement.deleteIndexIncrement(file);
    return new CommitMessageImpl(
        entry.partition(), entry.bucket(), null, change, CompactIncrement.emptyIncrement());
  }

  @SuppressWarnings("unchecked")
  private List<CommitMessage> writeColumn(BinaryRow partition, RowType type, List<InternalRow> rows)
      throws Exception {
    try (var write = (TableWriteImpl<InternalRow>) table.newBatchWriteBuilder().newWrite()) {
      write.withWriteType(type);
      for (InternalRow row : rows) write.getWrite().write(partition, 0, row);
      return write.prepareCommit();
    }
  }

  private void commit(List<CommitMessage> messages) throws Exception {
    try (BatchTableCommit commit = table.newBatchWriteBuilder().newCommit()) {
      commit.commit(messages);
    }
  }

  private Snapshot latest() {
    return table.latestSnapshot().orElseThrow();
  }
}
