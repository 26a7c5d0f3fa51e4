import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.paimon.CoreOptions;
import org.apache.paimon.append.dataevolution.DataEvolutionRowIdReassigner;
import org.apache.paimon.catalog.*;
import org.apache.paimon.data.*;
import org.apache.paimon.fs.Path;
import org.apache.paimon.globalindex.DataEvolutionGlobalIndexScanner;
import org.apache.paimon.operation.LocalOrphanFilesClean;
import org.apache.paimon.options.ConfigOption;
import org.apache.paimon.options.ExpireConfig;
import org.apache.paimon.options.Options;
import org.apache.paimon.predicate.Predicate;
import org.apache.paimon.predicate.PredicateBuilder;
import org.apache.paimon.schema.Schema;
import org.apache.paimon.schema.SchemaChange;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.core.json.*;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.*;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.json.JsonMapper;
import org.apache.paimon.table.FileStoreTable;
import org.apache.paimon.table.SpecialFields;
import org.apache.paimon.table.source.ReadBuilder;
import org.apache.paimon.types.*;
import org.apache.paimon.utils.UriReader;

/** Does to tables, with Java Paimon, what its input asks. See tests/python/interop.py. */
public final class JavaPeer {
  private static final ObjectMapper JSON =
      JsonMapper.builder()
          .enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS)
          .disable(JsonWriteFeature.WRITE_NAN_AS_STRINGS)
          .enable(JsonWriteFeature.ESCAPE_NON_ASCII)
          .build();

  /** A table that stays open between requests, as in a job that keeps running. */
  private static FileStoreTable held;

  private final JsonNode request;
  private final Catalog catalog;
  private final Identifier name;

  private JavaPeer(JsonNode request) {
    this.request = request;
    File folder = new File(text("path"));
    String warehouse = folder.getParentFile().getParent();
    Options options = Options.fromMap(Map.of("warehouse", warehouse, "cache-enabled", "false"));
    catalog = CatalogFactory.createCatalog(CatalogContext.create(options));
    name = new Identifier("db", folder.getName(), request.path("branch").textValue());
  }

  public static void main(String[] args) throws IOException {
    var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = input.readLine()) != null; ) {
      Map<String, Object> reply = new HashMap<>();
      try {
        reply.put("result", new JavaPeer(JSON.readTree(line)).answer());
      } catch (Exception | LinkageError error) {
        StringWriter trace = new StringWriter();
        error.printStackTrace(new PrintWriter(trace));
        reply.put("error", trace.toString());
      }
      System.out.println(JSON.writeValueAsString(reply));
    }
    System.exit(0); // Paimon's thread pools outlive the input.
  }

  private Object answer() throws Exception {
    switch (text("command")) {
      case "read" -> {
        return read();
      }
      case "look_up" -> {
        return lookUp();
      }
      case "core_options" -> {
        return coreOptions();
      }
      case "create" -> create();
      case "hold" -> held = table();
      case "compact_held" -> new Changes(held).compact();
      case "append_videos" -> appendVideos();
      case "set_options" -> {
        for (var option : options().entrySet()) {
          alter(SchemaChange.setOption(option.getKey(), option.getValue()));
        }
      }
      case "set_default" ->
          alter(SchemaChange.updateColumnDefaultValue(new String[] {text("column")}, text("text")));
      case "append" -> append();
      case "delete" -> delete();
      case "update" -> update();
      case "index" ->
          new Changes(table()).index(List.of(text("column").split(",")), text("kind"), options());
      case "compact" -> new Changes(table()).compact();
      case "write_by_key" -> writeByKey();
      case "write_file_by_key" -> keyedChanges().writeFile(new Path(text("file")));
      case "compact_buckets" -> keyedChanges().compact(request.get("fully").asBoolean());
      case "add_column" -> alter(SchemaChange.addColumn(text("column"), type(request.get("kind"))));
      case "materialize_deletions" -> new Changes(table()).materializeDeletions();
      case "reassign_row_ids" -> new DataEvolutionRowIdReassigner(table()).reassign();
      case "compact_manifests" -> compactManifests();
      case "truncate_partition" -> truncatePartition();
      case "roll_back" -> table().rollbackTo(request.get("snapshot").asLong());
      case "expire" -> expire();
      case "remove_orphans" ->
          new LocalOrphanFilesClean(table(), System.currentTimeMillis()).clean();
      case "rename_column" ->
          alter(SchemaChange.renameColumn(text("old").split("\\."), text("new")));
      case "retype_column" ->
          alter(SchemaChange.updateColumnType(text("column"), type(request.get("kind"))));
      case "create_tag" -> table().createTag(text("name"));
      case "create_branch" -> table().createBranch(text("name"), text("tag"));
      default -> throw new IllegalArgumentException(text("command"));
    }
    return null;
  }

  private void create() throws Exception {
    Schema.Builder schema = Schema.newBuilder().options(options());
    request
        .get("columns")
        .fields()
        .forEachRemaining(column -> schema.column(column.getKey(), type(column.getValue())));
    schema.partitionKeys(JSON.treeToValue(request.get("partition_by"), String[].class));
    catalog.createDatabase("db", true);
    catalog.createTable(name, schema.build(), false);
  }

  private void append() throws Exception {
    RowType type = table().rowType();
    List<InternalRow> rows = new ArrayList<>();
    request.get("rows").forEach(row -> rows.add((InternalRow) PlainValues.toPaimon(row, type)));
    new Changes(table()).append(rows);
  }

  /** A row's "kind" is Paimon's short name for it, such as "+I" or "-D". */
  private void writeByKey() throws Exception {
    RowType type = table().rowType();
    List<InternalRow> rows = new ArrayList<>();
    for (JsonNode json : request.get("rows")) {
      InternalRow row = (InternalRow) PlainValues.toPaimon(json, type);
      row.setRowKind(RowKind.fromShortString(json.path("kind").asText("+I")));
      rows.add(row);
    }
    keyedChanges().write(rows);
  }

  private KeyedChanges keyedChanges() throws Exception {
    return new KeyedChanges(table().copy(options()));
  }

  /** For a table of an id, a vector and a video's frames. Each file of `videos` gives two rows. */
  private void appendVideos() throws Exception {
    List<InternalRow> rows = new ArrayList<>();
    for (JsonNode video : request.get("videos")) {
      for (int frame = 0; frame < 2; frame++) {
        long size = new File(video.asText()).length();
        var descriptor = new VideoFrameDescriptor(video.asText(), 0, size, frame, -1, 0);
        Blob blob = Blob.fromDescriptor(UriReader.fromFile(table().fileIO()), descriptor);
        var vector = new GenericArray(new float[] {rows.size(), 0});
        rows.add(GenericRow.of((long) rows.size(), vector, blob));
      }
    }
    new Changes(table()).append(rows);
  }

  /** Each option's spellings, whether it is immutable, and the constants of its enum if any. */
  private static List<Map<String, Object>> coreOptions() throws Exception {
    var typeOf = ConfigOption.class.getDeclaredMethod("getClazz");
    typeOf.setAccessible(true);
    List<Map<String, Object>> options = new ArrayList<>();
    for (ConfigOption<?> option : CoreOptions.getOptions()) {
      List<String> keys = new ArrayList<>(List.of(option.key()));
      option.fallbackKeys().forEach(fallback -> keys.add(fallback.getKey()));
      Class<?> type = (Class<?>) typeOf.invoke(option);
      Object[] constants = type.isEnum() ? type.getEnumConstants() : new Object[0];
      options.add(
          Map.of(
              "keys", keys,
              "type", type.getSimpleName(),
              "immutable", CoreOptions.IMMUTABLE_OPTIONS.contains(option.key()),
              "constants", Arrays.stream(constants).map(Object::toString).toList()));
    }
    return options;
  }

  private void delete() throws Exception {
    new Changes(table()).delete(List.of(JSON.treeToValue(request.get("row_ids"), Long[].class)));
  }

  private void update() throws Exception {
    String column = text("column");
    DataType type = table().rowType().getField(column).type();
    Map<Long, Object> values = new HashMap<>();
    for (JsonNode row : request.get("rows")) {
      values.put(row.get("_ROW_ID").asLong(), PlainValues.toPaimon(row.get(column), type));
    }
    new Changes(table()).update(column, values);
  }

  private void compactManifests() throws Exception {
    try (var commit = table().newBatchWriteBuilder().newCommit()) {
      commit.compactManifests();
    }
  }

  private void truncatePartition() throws Exception {
    try (var commit = table().newBatchWriteBuilder().newCommit()) {
      commit.truncatePartitions(List.of(Map.of(text("key"), text("value"))));
    }
  }

  private void expire() throws Exception {
    int keep = request.path("keep").asInt(1);
    var config = ExpireConfig.builder().snapshotRetainMin(keep).snapshotRetainMax(keep);
    table().newExpireSnapshots().config(config.snapshotMaxDeletes(1000).build()).expire();
  }

  private List<Map<String, Object>> read() throws Exception {
    FileStoreTable table = table().copy(options());
    boolean hasRowIds = table.primaryKeys().isEmpty();
    RowType type = hasRowIds ? SpecialFields.rowTypeWithRowId(table.rowType()) : table.rowType();
    ReadBuilder reader = table.newReadBuilder().withReadType(type);
    if (request.hasNonNull("where")) reader.withFilter(predicate());
    List<Map<String, Object>> rows = new ArrayList<>();
    reader
        .newRead()
        .executeFilter()
        .createReader(reader.newScan().plan())
        .forEachRemaining(
            row -> {
              Map<String, Object> values = new LinkedHashMap<>();
              for (int i = 0; i < type.getFieldCount(); i++) {
                DataField field = type.getFields().get(i);
                values.put(field.name(), PlainValues.toJson(row, i, field.type()));
              }
              rows.add(values);
            });
    return rows;
  }

  private List<Long> lookUp() throws Exception {
    Predicate predicate = predicate();
    List<Long> rowIds = new ArrayList<>();
    try (var scanner = DataEvolutionGlobalIndexScanner.create(table(), null, predicate).get()) {
      scanner.scan(predicate).orElseThrow().results().forEach(rowIds::add);
    }
    return rowIds;
  }

  private Predicate predicate() throws Exception {
    JsonNode where = request.get("where");
    RowType row = table().rowType();
    int column = row.getFieldIndex(where.get(0).asText());
    List<Object> values = new ArrayList<>();
    DataType type =
        row.getTypeAt(column) instanceof ArrayType array
            ? array.getElementType()
            : row.getTypeAt(column);
    where.get(2).forEach(value -> values.add(PlainValues.toPaimon(value, type)));
    PredicateBuilder builder = new PredicateBuilder(row);
    return switch (where.get(1).asText()) {
      case "=" -> builder.equal(column, values.get(0));
      case "<>" -> builder.notEqual(column, values.get(0));
      case "<" -> builder.lessThan(column, values.get(0));
      case ">=" -> builder.greaterOrEqual(column, values.get(0));
      case "BETWEEN" -> builder.between(column, values.get(0), values.get(1));
      case "IN" -> builder.in(column, values);
      case "IS NULL" -> builder.isNull(column);
      case "IS NOT NULL" -> builder.isNotNull(column);
      case "starts_with" -> builder.startsWith(column, values.get(0));
      case "array_contains" -> builder.arrayContains(column, values.get(0));
      case "array_has_any" -> builder.arraysOverlap(column, values);
      case "array_has_all" -> builder.arrayContainsAll(column, values);
      default -> throw new IllegalArgumentException(where.toString());
    };
  }

  private void alter(SchemaChange change) throws Exception {
    catalog.alterTable(name, change, false);
  }

  private FileStoreTable table() throws Exception {
    return (FileStoreTable) catalog.getTable(name);
  }

  private static DataType type(JsonNode json) {
    return DataTypeJsonParser.parseDataType(json);
  }

  private String text(String key) {
    return request.get(key).asText();
  }

  private Map<String, String> options() {
    Map<String, String> options = new HashMap<>();
    request
        .get("options")
        .fields()
        .forEachRemaining(option -> options.put(option.getKey(), option.getValue().asText()));
    return options;
  }
}
