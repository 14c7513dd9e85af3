package tamp;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.druid.indexing.common.TaskToolbox;
import org.apache.druid.indexing.common.actions.RetrieveSegmentsByIdAction;
import org.apache.druid.indexing.common.actions.RetrieveUsedSegmentsAction;
import org.apache.druid.java.util.common.FileUtils;
import org.apache.druid.segment.loading.LoadSpec;
import org.apache.druid.segment.loading.SegmentLoadingException;
import org.apache.druid.timeline.DataSegment;
import org.joda.time.Interval;

/**
 * One datasource's segments, in whatever deep storage Druid has. An output is stored as if its version were the id of
 * tamp's task, and its partition its number among the outputs. So those two tell its place, with no record of the push.
 */
final class DeepStorage {
  private static final String TASK_ID_PATTERN = "tamp_(major|minor)_[A-Za-z0-9_-]+";
  /** No output has this number. */
  private static final int PROBE = 2_147_400_001;
  private static final byte[] VERSION_9 = {0, 0, 0, 9};

  private final TaskToolbox toolbox;
  private final ObjectMapper mapper;
  private final String dataSource;

  DeepStorage(TaskToolbox toolbox, String dataSource) {
    this.toolbox = toolbox;
    this.mapper = toolbox.getJsonMapper();
    this.dataSource = dataSource;
  }

  /** Asks the Overlord, and fails unless each is a segment of this datasource. */
  Set<DataSegment> find(Set<String> ids) throws IOException {
    Set<DataSegment> found = ids.isEmpty() ? Set.of() : toolbox.getTaskActionClient().submit(new RetrieveSegmentsByIdAction(dataSource, ids));
    Set<String> missing = new HashSet<>(ids);
    for (DataSegment segment : found) {
      if (segment.getDataSource().equals(dataSource)) {
        missing.remove(segment.getId().toString());
      }
    }
    if (!missing.isEmpty()) {
      throw new IOException("the datasource has no segment " + missing.iterator().next());
    }
    return found;
  }

  /** The files may be hard links to the originals. Druid's cache manager differs between releases, and LoadSpec does not. */
  void fetch(DataSegment segment, File folder) throws IOException {
    try {
      FileUtils.mkdirp(folder);
      mapper.convertValue(segment.getLoadSpec(), LoadSpec.class).loadSegment(folder);
    } catch (SegmentLoadingException | RuntimeException e) {
      throw new IOException("segment " + segment.getId() + " can't be fetched: " + e.getMessage(), e);
    }
  }

  DataSegment push(String taskId, Interval interval, int number, File folder) throws IOException {
    if (!taskId.matches(TASK_ID_PATTERN)) {
      throw new IOException("'" + taskId + "' is not the id of one of tamp's tasks");
    }
    // From a map, since the constructors differ between releases.
    DataSegment place = mapper.convertValue(Map.of("dataSource", dataSource, "interval", interval.toString(), "version", taskId,
        "shardSpec", Map.of("type", "linear", "partitionNum", number), "size", 0), DataSegment.class);
    return toolbox.getSegmentPusher().push(folder, place, false);
  }

  JsonNode loadSpecOf(DataSegment segment) {
    return mapper.valueToTree(segment.getLoadSpec());
  }

  void remove(DataSegment segment) throws SegmentLoadingException {
    toolbox.getDataSegmentKiller().kill(segment);
  }

  /**
   * Removes all that was pushed for one of tamp's tasks. Druid can't list deep storage, and tells a place's loadSpec only
   * after a push. So this pushes a probe, derives the outputs' loadSpecs from its, and tries to fetch one after the other.
   */
  void remove(String taskId, Interval interval, int knownOutputs, File scratch) throws IOException, SegmentLoadingException {
    for (DataSegment used : toolbox.getTaskActionClient().submit(new RetrieveUsedSegmentsAction(dataSource, List.of(interval)))) {
      if (used.getLoadSpec().toString().contains(taskId)) {
        throw new IOException("segment " + used.getId() + " uses the files of " + taskId);
      }
    }
    File folder = new File(scratch, "probe");
    FileUtils.mkdirp(folder);
    Files.write(new File(folder, "version.bin").toPath(), VERSION_9);
    DataSegment probe = push(taskId, interval, PROBE, folder);
    FileUtils.deleteDirectory(folder);
    try {
      int count = knownOutputs;
      while (exists(outputLike(probe, count), folder)) {
        count++;
      }
      // The first that can't be fetched may be there in part. Last first, so that those which are left have no gap.
      for (int number = count; number >= 0; number--) {
        remove(outputLike(probe, number));
      }
    } finally {
      remove(probe);
    }
  }

  private static DataSegment outputLike(DataSegment probe, int number) throws IOException {
    String mark = Integer.toString(PROBE);
    Map<String, Object> loadSpec = new HashMap<>(probe.getLoadSpec());
    loadSpec.replaceAll((key, value) -> {
      int at = value instanceof String ? ((String) value).lastIndexOf(mark) : -1;
      return at < 0 ? value : new StringBuilder((String) value).replace(at, at + mark.length(), Integer.toString(number)).toString();
    });
    if (loadSpec.equals(probe.getLoadSpec())) {
      throw new IOException("this deep storage does not name its files by their partition");
    }
    return probe.withLoadSpec(loadSpec);
  }

  private boolean exists(DataSegment segment, File folder) throws IOException {
    try {
      fetch(segment, folder);
      return true;
    } catch (IOException absent) {
      return false;
    } finally {
      FileUtils.deleteDirectory(folder);
    }
  }
}
