import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import org.apache.paimon.data.*;
import org.apache.paimon.shade.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.paimon.types.*;
import org.apache.paimon.utils.InternalRowUtils;

/** Paimon's values as the JSON values of tests/peers/plain_values.py, and back. */
final class PlainValues {
  private static final BigInteger MILLI = BigInteger.valueOf(1_000_000);

  static Object toPaimon(JsonNode json, DataType type) {
    if (json.isNull()) return null;
    return switch (type.getTypeRoot()) {
      case BOOLEAN -> json.asBoolean();
      case TINYINT -> (byte) json.asInt();
      case SMALLINT -> (short) json.asInt();
      case INTEGER, DATE, TIME_WITHOUT_TIME_ZONE -> json.asInt();
      case BIGINT -> json.asLong();
      case FLOAT -> (float) json.asDouble();
      case DOUBLE -> json.asDouble();
      case CHAR, VARCHAR -> BinaryString.fromString(json.asText());
      case BINARY, VARBINARY -> HexFormat.of().parseHex(json.asText());
      case BLOB -> Blob.fromData(HexFormat.of().parseHex(json.asText()));
      case DECIMAL -> {
        DecimalType decimal = (DecimalType) type;
        BigDecimal value = new BigDecimal(json.bigIntegerValue(), decimal.getScale());
        yield Decimal.fromBigDecimal(value, decimal.getPrecision(), decimal.getScale());
      }
      case TIMESTAMP_WITHOUT_TIME_ZONE, TIMESTAMP_WITH_LOCAL_TIME_ZONE -> {
        BigInteger nanos = json.bigIntegerValue().mod(MILLI);
        long millis = json.bigIntegerValue().subtract(nanos).divide(MILLI).longValueExact();
        yield Timestamp.fromEpochMillis(millis, nanos.intValue());
      }
      case ARRAY -> {
        List<Object> elements = new ArrayList<>();
        json.forEach(each -> elements.add(toPaimon(each, ((ArrayType) type).getElementType())));
        yield new GenericArray(elements.toArray());
      }
      case VECTOR -> {
        float[] elements = new float[json.size()];
        for (int i = 0; i < elements.length; i++) elements[i] = json.get(i).floatValue();
        yield BinaryVector.fromPrimitiveArray(elements);
      }
      case MAP -> {
        MapType map = (MapType) type;
        Map<Object, Object> entries = new LinkedHashMap<>();
        for (JsonNode pair : json) {
          entries.put(
              toPaimon(pair.get(0), map.getKeyType()), toPaimon(pair.get(1), map.getValueType()));
        }
        yield new GenericMap(entries);
      }
      case ROW -> {
        List<DataField> fields = ((RowType) type).getFields();
        GenericRow row = new GenericRow(fields.size());
        for (int i = 0; i < fields.size(); i++) {
          DataField field = fields.get(i);
          row.setField(
              i, toPaimon(json.isObject() ? json.get(field.name()) : json.get(i), field.type()));
        }
        yield row;
      }
      default -> throw new IllegalArgumentException(type.toString());
    };
  }

  static Object toJson(DataGetters values, int position, DataType type) {
    if (values.isNullAt(position)) return null;
    if (type instanceof VectorType vector) {
      return elements(values.getVector(position), vector.getElementType());
    }
    if (type instanceof BlobType) {
      return HexFormat.of().formatHex(values.getBlob(position).toData());
    }
    Object value = InternalRowUtils.get(values, position, type);
    if (value instanceof Float number) return number.doubleValue();
    if (value instanceof BinaryString text) return text.toString();
    if (value instanceof byte[] bytes) return HexFormat.of().formatHex(bytes);
    if (value instanceof Decimal decimal) return decimal.toBigDecimal().unscaledValue();
    if (value instanceof Timestamp time) {
      BigInteger nanos = BigInteger.valueOf(time.getNanoOfMillisecond());
      return BigInteger.valueOf(time.getMillisecond()).multiply(MILLI).add(nanos);
    }
    if (type instanceof ArrayType array) {
      return elements((InternalArray) value, array.getElementType());
    }
    List<Object> parts = new ArrayList<>();
    if (type instanceof MapType map) {
      List<Object> keys = elements(((InternalMap) value).keyArray(), map.getKeyType());
      List<Object> items = elements(((InternalMap) value).valueArray(), map.getValueType());
      for (int i = 0; i < keys.size(); i++) parts.add(Arrays.asList(keys.get(i), items.get(i)));
    } else if (type instanceof RowType row) {
      for (int i = 0; i < row.getFieldCount(); i++) {
        parts.add(toJson((InternalRow) value, i, row.getTypeAt(i)));
      }
    } else {
      return value;
    }
    return parts;
  }

  private static List<Object> elements(InternalArray array, DataType type) {
    List<Object> elements = new ArrayList<>();
    for (int i = 0; i < array.size(); i++) elements.add(toJson(array, i, type));
    return elements;
  }
}
