import com.fasterxml.jackson.databind.InjectableValues;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import org.apache.druid.jackson.DefaultObjectMapper;
import org.apache.druid.java.util.common.DateTimes;
import org.apache.druid.java.util.common.granularity.Granularity;
import org.apache.druid.math.expr.ExprMacroTable;
import org.apache.druid.segment.DefaultColumnFormatConfig;
import org.apache.druid.segment.metadata.DefaultIndexingStateFingerprintMapper;
import org.apache.druid.segment.metadata.NoopIndexingStateCache;
import org.apache.druid.server.coordinator.DataSourceCompactionConfig;
import org.apache.druid.timeline.CompactionState;
import org.joda.time.Interval;

/**
 * Fills in Druid 37's own answers to the questions in druid-answers.jsonl. A line asks either for the state and
 * fingerprint of a `config`, or for the bucket of a `granularity` `at` a time. After adding a line:
 *
 * <pre>java -cp "$HOME/.cache/druid-lab/37/lib/*" Record.java &lt; druid-answers.jsonl &gt; new.jsonl</pre>
 */
public class Record {
    public static void main(String[] arguments) throws Exception {
        ObjectMapper json = new DefaultObjectMapper();
        json.setInjectableValues(new InjectableValues.Std()
            .addValue(ExprMacroTable.class, ExprMacroTable.granularity())
            .addValue(DefaultColumnFormatConfig.class, json.readValue("{}", DefaultColumnFormatConfig.class)));
        var fingerprints = new DefaultIndexingStateFingerprintMapper(new NoopIndexingStateCache(), json);
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = lines.readLine()) != null;) {
            ObjectNode question = (ObjectNode) json.readTree(line);
            if (question.has("config")) {
                ObjectNode config = ((ObjectNode) question.get("config")).deepCopy().put("dataSource", "wiki");
                CompactionState state = json.treeToValue(config, DataSourceCompactionConfig.class).toCompactionState();
                question.set("state", json.readTree(json.writeValueAsBytes(state)));
                question.put("fingerprint", fingerprints.generateFingerprint("wiki", state));
            } else {
                Granularity granularity = json.treeToValue(question.get("granularity"), Granularity.class);
                Interval bucket = granularity.bucket(DateTimes.of(question.get("at").asText()));
                question.put("bucket", DateTimes.utc(bucket.getStartMillis()) + "/" + DateTimes.utc(bucket.getEndMillis()));
            }
            System.out.write(json.writeValueAsBytes(question));
            System.out.println();
        }
    }
}
