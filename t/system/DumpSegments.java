import com.google.inject.Injector;
import java.io.File;
import java.util.ArrayList;
import java.util.List;
import org.apache.druid.cli.DumpSegment;
import org.apache.druid.guice.GuiceInjectors;
import org.apache.druid.segment.IndexIO;
import org.apache.druid.segment.QueryableIndex;

/** Druid's dump-segment for many segments in one JVM. The arguments are pairs: a segment's folder, an output file. */
public class DumpSegments {
    public static void main(String[] arguments) throws Exception {
        DumpSegment tool = new DumpSegment();
        GuiceInjectors.makeStartupInjector().injectMembers(tool);
        Injector injector = tool.makeInjector();
        for (int i = 0; i < arguments.length; i += 2) {
            try (QueryableIndex index = injector.getInstance(IndexIO.class).loadIndex(new File(arguments[i]))) {
                List<String> columns = new ArrayList<>(List.of("__time"));
                columns.addAll(index.getColumnNames());
                DumpSegment.runDump(injector, arguments[i + 1], index, columns, null, false);
            }
        }
        System.exit(0);
    }
}
