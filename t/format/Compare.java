import java.io.File;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import org.apache.druid.collections.SerializablePair;
import org.apache.druid.collections.bitmap.ImmutableBitmap;
import org.apache.druid.jackson.DefaultObjectMapper;
import org.apache.druid.query.DefaultBitmapResultFactory;
import org.apache.druid.segment.ColumnValueSelector;
import org.apache.druid.segment.IndexIO;
import org.apache.druid.segment.QueryableIndex;
import org.apache.druid.segment.SimpleAscendingOffset;
import org.apache.druid.segment.column.BaseColumn;
import org.apache.druid.segment.column.ColumnConfig;
import org.apache.druid.segment.column.ColumnHolder;
import org.apache.druid.segment.column.ColumnIndexSupplier;
import org.apache.druid.segment.column.ColumnType;
import org.apache.druid.segment.column.ValueType;
import org.apache.druid.segment.index.BitmapColumnIndex;
import org.apache.druid.segment.index.semantic.NullValueIndex;
import org.apache.druid.segment.index.semantic.ValueIndexes;
import org.apache.druid.segment.serde.ComplexMetrics;
import org.roaringbitmap.IntIterator;

/**
 * Has Druid read groups of segments, each an argument with commas between the folders. In every one of a group it must
 * find the schema, the values and the answers of the indexes that it finds in the first. Prints each difference.
 */
public class Compare {
    private static final int LOOKUPS = 200;

    public static void main(String[] groups) throws Exception {
        registerSketches();
        IndexIO io = new IndexIO(new DefaultObjectMapper(), ColumnConfig.DEFAULT);
        int compared = 0;
        for (String group : groups) {
            String[] folders = group.split(",");
            List<String> expected = describe(io, folders[0]);
            for (int i = 1; i < folders.length; i++, compared++) {
                List<String> found = describe(io, folders[i]);
                int at = 0;
                while (at < Math.min(found.size(), expected.size()) && found.get(at).equals(expected.get(at)))
                    at++;
                if (!found.equals(expected))
                    System.out.printf("%s: %.300s, not %.300s%n", folders[i], found.get(at), expected.get(at));
            }
        }
        System.out.println(compared + " compared");
    }

    private static void registerSketches() throws Exception {
        for (String name : List.of("theta.SketchModule", "hll.HllSketchModule", "quantiles.DoublesSketchModule")) {
            try {
                Class.forName("org.apache.druid.query.aggregation.datasketches." + name)
                    .getMethod("registerSerde").invoke(null);
            } catch (ClassNotFoundException lackingInThisRelease) {
                return;
            }
        }
    }

    private static List<String> describe(IndexIO io, String folder) throws Exception {
        try (QueryableIndex index = io.loadIndex(new File(folder))) {
            List<String> lines = new ArrayList<>();
            lines.add(index.getDataInterval() + " " + index.getColumnNames());
            index.getAvailableDimensions().forEach(lines::add);
            describeColumn(index, ColumnHolder.TIME_COLUMN_NAME, lines);
            for (String name : index.getColumnNames())
                describeColumn(index, name, lines);
            lines.add("the end");
            return lines;
        }
    }

    private static void describeColumn(QueryableIndex index, String name, List<String> lines) {
        ColumnHolder holder = index.getColumnHolder(name);
        ColumnType type = holder.getCapabilities().toColumnType();
        lines.add(name + " " + type + " " + holder.getCapabilities().hasMultipleValues() + " "
                  + holder.getColumnFormat().getClass());
        if (!type.is(ValueType.COMPLEX))
            lines.add(name + " has nulls: " + holder.getCapabilities().hasNulls());
        // Whether a complex column has an index of its nulls depends on its compression.
        ColumnIndexSupplier indexes = type.is(ValueType.COMPLEX) ? null : holder.getIndexSupplier();
        NullValueIndex nulls = indexes == null ? null : indexes.as(NullValueIndex.class);
        ValueIndexes byValue = indexes == null ? null : indexes.as(ValueIndexes.class);
        lines.add(name + " is null in " + (nulls == null ? "no index" : rowsOf(index, nulls.get())));

        SimpleAscendingOffset offset = new SimpleAscendingOffset(index.getNumRows());
        ColumnValueSelector<?> selector = ((BaseColumn) holder.getColumn()).makeColumnValueSelector(offset);
        int step = index.getNumRows() / LOOKUPS + 1;
        for (; offset.withinBounds(); offset.increment()) {
            Object value = selector.getObject();
            lines.add(name + " = " + textOf(value, type));
            Object sought = value instanceof List<?> list && !list.isEmpty() ? list.get(0) : value;
            if (byValue != null && sought != null && offset.getOffset() % step == 0)
                lines.add(name + " is " + sought + " in " + rowsOf(index, byValue.forValue(sought, type)));
        }
    }

    @SuppressWarnings("unchecked")
    private static String textOf(Object value, ColumnType type) {
        if (value instanceof SerializablePair<?, ?> pair)
            return pair.lhs + (pair.rhs == null ? "" : " " + pair.rhs);
        if (value == null || !type.is(ValueType.COMPLEX))
            return value == null ? "null" : "'" + value + "'";
        return Base64.getEncoder().encodeToString(
            ComplexMetrics.getSerdeForType(type.getComplexTypeName()).getObjectStrategy().toBytes(value));
    }

    private static String rowsOf(QueryableIndex segment, BitmapColumnIndex index) {
        long digest = 0;
        var factory = new DefaultBitmapResultFactory(segment.getBitmapFactoryForDimensions());
        ImmutableBitmap rows = index.computeBitmapResult(factory, false);
        for (IntIterator each = rows.iterator(); each.hasNext();)
            digest = digest * 31 + each.next();
        return rows.size() + " rows, digest " + digest;
    }
}
