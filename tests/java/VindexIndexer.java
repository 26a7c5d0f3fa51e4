import java.io.*;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.concurrent.ExecutorService;
import org.apache.paimon.globalindex.*;
import org.apache.paimon.globalindex.io.*;
import org.apache.paimon.options.Options;
import org.apache.paimon.types.DataField;
import org.apache.paimon.utils.Range;

/**
 * The vector indexes of a primary-key table, which paimon-bundle lacks. Paimon chooses and numbers
 * the rows, and paimon-vindex writes the file, through tests/peers/build_vindex.py.
 */
public abstract class VindexIndexer implements GlobalIndexerFactory {
  public static final class IvfFlat extends VindexIndexer {
    @Override
    public String identifier() {
      return "ivf-flat";
    }
  }

  public static final class DiskAnn extends VindexIndexer {
    @Override
    public String identifier() {
      return "diskann";
    }
  }

  @Override
  public GlobalIndexer create(List<DataField> fields, Options options) {
    String key = "fields." + fields.get(0).name() + ".pk-vector.distance.metric";
    return new Indexer(identifier(), options.getString(key, "inner_product"));
  }

  private record Indexer(String kind, String metric) implements VectorGlobalIndexer {
    @Override
    public GlobalIndexWriter createWriter(GlobalIndexFileWriter files) {
      return new Writer(files, kind, metric);
    }

    @Override
    public GlobalIndexReader createReader(
        GlobalIndexFileReader files,
        List<GlobalIndexIOMeta> metas,
        long rowCount,
        List<Range> ranges,
        ExecutorService executor) {
      throw new UnsupportedOperationException("this index is only written");
    }
  }

  private static final class Writer implements GlobalIndexSingleColumnWriter {
    private final GlobalIndexFileWriter files;
    private final String kind;
    private final String metric;
    private final ByteArrayOutputStream records = new ByteArrayOutputStream();
    private int dimension;
    private long count;

    Writer(GlobalIndexFileWriter files, String kind, String metric) {
      this.files = files;
      this.kind = kind;
      this.metric = metric;
    }

    @Override
    public void write(Object value, long id) {
      float[] vector = (float[]) value;
      dimension = vector.length;
      var record = ByteBuffer.allocate(8 + 4 * dimension).order(ByteOrder.LITTLE_ENDIAN);
      record.putLong(id).asFloatBuffer().put(vector);
      records.writeBytes(record.array());
      count++;
    }

    @Override
    public List<ResultEntry> finish() {
      if (count == 0) return List.of();
      String name = files.newFileName("vector");
      String python = System.getenv("LAKESIFT_PEERS_PYTHON");
      var command =
          List.of(python, System.getProperty("build_vindex"), kind, metric, "" + dimension);
      try (OutputStream file = files.newOutputStream(name)) {
        Process builder =
            new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
        try (OutputStream input = builder.getOutputStream()) {
          records.writeTo(input);
        }
        builder.getInputStream().transferTo(file);
        if (builder.waitFor() != 0) throw new IOException(command + " failed");
      } catch (IOException | InterruptedException error) {
        throw new IllegalStateException(error);
      }
      return List.of(new ResultEntry(name, count, "{}".getBytes()));
    }
  }
}
