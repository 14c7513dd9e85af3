import com.fasterxml.jackson.databind.InjectableValues;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.druid.data.input.MapBasedInputRow;
import org.apache.druid.guice.BuiltInTypesModule;
import org.apache.druid.jackson.DefaultObjectMapper;
import org.apache.druid.math.expr.ExprMacroTable;
import org.apache.druid.math.expr.ExpressionProcessing;
import org.apache.druid.query.expression.NestedDataExpressions;
import org.apache.druid.query.expression.TimestampFloorExprMacro;
import org.apache.druid.query.filter.DimFilter;
import org.apache.druid.query.filter.NotDimFilter;
import org.apache.druid.segment.nested.StructuredData;
import org.apache.druid.segment.transform.TransformSpec;

/**
 * Fills in Druid 37's own answers in filter-answers.jsonl. A line with `values` sets the values of the column v for the
 * lines after it. A line with a `filter` gets a letter for each: True, False, Unknown, or X where Druid throws.
 * A value is a string, a long, a double, a list of strings, or an object with `float`, `array` or `json`.
 *
 * <pre>t/lab/lab java t/merge/RecordFilters.java &lt; t/merge/filter-answers.jsonl &gt; new.jsonl</pre>
 */
public class RecordFilters {
    static final ObjectMapper JSON = new DefaultObjectMapper();

    /** As Druid's reader of segments gives it to a task. */
    static Object valueOf(JsonNode value) throws Exception {
        if (value.has("float")) {
            return value.get("float").floatValue();
        }
        if (value.has("json")) {
            return StructuredData.wrap(JSON.treeToValue(value.get("json"), Object.class));
        }
        if (value.has("array")) {
            List<Object> elements = new ArrayList<>();
            for (JsonNode element : value.get("array")) {
                elements.add(valueOf(element));
            }
            return elements.toArray();
        }
        return value.isIntegralNumber() ? (Object) value.longValue() : JSON.treeToValue(value, Object.class);
    }

    static boolean keeps(DimFilter filter, Object value) {
        Map<String, Object> row = new HashMap<>();
        row.put("v", value);
        return new TransformSpec(filter, null).toTransformer().transform(new MapBasedInputRow(0, List.of("v"), row)) != null;
    }

    static char judge(JsonNode json, Object value) throws Exception {
        DimFilter filter = JSON.treeToValue(json, DimFilter.class);
        try {
            return keeps(filter, value) ? 'T' : keeps(new NotDimFilter(filter), value) ? 'F' : 'U';
        } catch (RuntimeException thrown) {
            return 'X';
        }
    }

    public static void main(String[] arguments) throws Exception {
        ExpressionProcessing.initializeForTests();
        BuiltInTypesModule.registerHandlersAndSerde();
        JSON.setInjectableValues(new InjectableValues.Std().addValue(ExprMacroTable.class, new ExprMacroTable(
            List.of(new TimestampFloorExprMacro(), new NestedDataExpressions.JsonValueExprMacro()))));
        JsonNode values = JSON.createArrayNode();
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = lines.readLine()) != null;) {
            ObjectNode question = (ObjectNode) JSON.readTree(line);
            if (question.has("values")) {
                values = question.get("values");
            } else {
                StringBuilder answers = new StringBuilder();
                for (JsonNode value : values) {
                    answers.append(judge(question.get("filter"), valueOf(value)));
                }
                question.put("answers", answers.toString());
            }
            System.out.write(JSON.writeValueAsString(question).getBytes(StandardCharsets.UTF_8));
            System.out.println();
        }
    }
}
