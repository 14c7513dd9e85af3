package tamp;

import com.fasterxml.jackson.annotation.JacksonInject;
import com.fasterxml.jackson.annotation.JsonCreator;
import com.fasterxml.jackson.annotation.JsonIgnore;
import com.fasterxml.jackson.annotation.JsonProperty;
import com.fasterxml.jackson.annotation.OptBoolean;
import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.druid.indexer.TaskStatus;
import org.apache.druid.indexing.common.TaskLock;
import org.apache.druid.indexing.common.TaskToolbox;
import org.apache.druid.indexing.common.actions.LockListAction;
import org.apache.druid.indexing.common.actions.RetrieveSegmentsByIdAction;
import org.apache.druid.indexing.common.actions.TaskActionClient;
import org.apache.druid.indexing.common.config.TaskConfig;
import org.apache.druid.indexing.common.task.AbstractTask;
import org.apache.druid.indexing.common.task.Tasks;
import org.apache.druid.java.util.common.FileUtils;
import org.apache.druid.java.util.common.Intervals;
import org.apache.druid.segment.loading.SegmentLoadingException;
import org.apache.druid.server.coordination.BroadcastDatasourceLoadingSpec;
import org.apache.druid.server.lookup.cache.LookupLoadingSpec;
import org.apache.druid.server.security.ResourceAction;
import org.apache.druid.timeline.SegmentId;

/**
 * Runs tamp's merges on a worker, or removes what such merges have left unpublished. With neither to do, it only tries
 * the program. compactor/runner/worker/extension.c is the other side.
 *
 * <p>It takes no lock and commits nothing, because Druid's action client repeats a commit whose reply is lost. It
 * reports its outputs and waits, while tampd locks and commits in its name.
 */
public final class TampTask extends AbstractTask {
  static final String TYPE = "tamp";
  static final int PROTOCOL_VERSION = 1;

  private static final long WAIT_MILLIS = TimeUnit.MINUTES.toMillis(10);
  private static final long FIRST_GAP_MILLIS = 100;
  private static final long MAX_GAP_MILLIS = 1000;

  private final int version;
  private final List<ObjectNode> merges;
  private final List<ObjectNode> removals;
  private final Properties properties;
  private final CountDownLatch stopped = new CountDownLatch(1);
  private volatile Program program;

  @JsonCreator
  public TampTask(
      @JsonProperty("id") String id,
      @JsonProperty("dataSource") String dataSource,
      @JsonProperty("version") int version,
      @JsonProperty("merges") List<ObjectNode> merges,
      @JsonProperty("removals") List<ObjectNode> removals,
      @JsonProperty("context") Map<String, Object> context,
      @JacksonInject(useInput = OptBoolean.FALSE) Properties properties) {
    super(id, dataSource, context);
    this.version = version;
    this.merges = merges == null ? List.of() : merges;
    this.removals = removals == null ? List.of() : removals;
    this.properties = properties;
  }

  @JsonProperty
  public int getVersion() {
    return version;
  }

  @JsonProperty
  public List<ObjectNode> getMerges() {
    return merges;
  }

  @JsonProperty
  public List<ObjectNode> getRemovals() {
    return removals;
  }

  @Override
  public String getType() {
    return TYPE;
  }

  @Override
  public int getPriority() {
    return getContextValue(Tasks.PRIORITY_KEY, Tasks.DEFAULT_MERGE_TASK_PRIORITY);
  }

  @JsonIgnore
  @Override
  public Set<ResourceAction> getInputSourceResources() {
    return Set.of();
  }

  @JsonIgnore
  @Override
  public LookupLoadingSpec getLookupLoadingSpec() {
    return LookupLoadingSpec.NONE;
  }

  @JsonIgnore
  @Override
  public BroadcastDatasourceLoadingSpec getBroadcastDatasourceLoadingSpec() {
    return BroadcastDatasourceLoadingSpec.NONE;
  }

  @Override
  public boolean isReady(TaskActionClient client) {
    return true;
  }

  @Override
  public void stopGracefully(TaskConfig config) {
    stopped.countDown();
    stopProgram();
  }

  private void stopProgram() {
    Program running = program;
    if (running != null) {
      running.stop();
    }
  }

  @Override
  public TaskStatus runTask(TaskToolbox toolbox) throws IOException, InterruptedException, SegmentLoadingException {
    Report report = new Report(getId(), getDataSource(), toolbox.getAuthorizerMapper());
    DeepStorage storage = new DeepStorage(toolbox, getDataSource());
    File scratch = toolbox.getIndexingTmpDir();
    FileUtils.mkdirp(scratch);
    try {
      if (version != PROTOCOL_VERSION) {
        throw new NotSetUpException(
            "its extension speaks version " + PROTOCOL_VERSION + " of the protocol, and tampd version " + version);
      }
      for (JsonNode removal : removals) {
        storage.remove(removal.path("id").asText(), Intervals.of(removal.path("interval").asText()),
            removal.path("knownOutputs").asInt(), scratch);
      }
      if (removals.isEmpty()) {
        program = new Program(properties, getContext(), toolbox.getJsonMapper());
        report.setRelease(program.release());
      }
      return merges.isEmpty() ? TaskStatus.success(getId()) : mergeAndWait(toolbox, storage, report, scratch);
    } catch (NotSetUpException e) {
      return TaskStatus.failure(getId(), "This worker is not set up for tamp: " + e.getMessage());
    } finally {
      stopProgram();
      FileUtils.deleteDirectory(scratch);
      toolbox.getTaskReportFileWriter().write(getId(), report.last());
    }
  }

  private TaskStatus mergeAndWait(TaskToolbox toolbox, DeepStorage storage, Report report, File scratch)
      throws IOException, InterruptedException, NotSetUpException {
    List<Merge> begun = new ArrayList<>();
    File folder = new File(scratch, "merge");
    toolbox.getChatHandlerProvider().register(getId(), report, false);
    try {
      for (ObjectNode order : merges) {
        if (isStopped()) {
          break;
        }
        FileUtils.deleteDirectory(folder);
        Merge merge = new Merge(order, storage, program, report, this::isStopped);
        begun.add(merge);
        merge.run(folder);
      }
      if (isStopped()) {
        return TaskStatus.failure(getId(), "It was stopped while it merged.");
      }
      report.offerResults();
      FileUtils.deleteDirectory(folder); // only now, since the commit need not wait for it
      return awaitCommit(toolbox.getTaskActionClient());
    } finally {
      // Once anybody has seen the outputs they may be published, and only tampd can know.
      if (!report.withdrawResults()) {
        begun.forEach(Merge::removeOutputs);
      }
      toolbox.getChatHandlerProvider().unregister(getId());
    }
  }

  private boolean isStopped() {
    return stopped.getCount() == 0;
  }

  private TaskStatus awaitCommit(TaskActionClient client) throws IOException, InterruptedException {
    long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(WAIT_MILLIS);
    for (long gap = FIRST_GAP_MILLIS; System.nanoTime() < deadline; gap = Math.min(gap * 3 / 2, MAX_GAP_MILLIS)) {
      if (stopped.await(gap, TimeUnit.MILLISECONDS)) {
        return TaskStatus.failure(getId(), "It was stopped while it waited for its commit.");
      }
      if (isCommitted(client)) {
        return TaskStatus.success(getId());
      }
    }
    return TaskStatus.failure(getId(), "tampd did not commit its results in time.");
  }

  /** A commit gives each locked chunk a partition 0 in the lock's version, and inserts all of its rows or none. */
  private boolean isCommitted(TaskActionClient client) throws IOException {
    Set<String> ids = new HashSet<>();
    for (TaskLock lock : client.submit(new LockListAction())) {
      ids.add(SegmentId.of(getDataSource(), lock.getInterval(), lock.getVersion(), 0).toString());
    }
    return !ids.isEmpty() && !client.submit(new RetrieveSegmentsByIdAction(getDataSource(), ids)).isEmpty();
  }
}
