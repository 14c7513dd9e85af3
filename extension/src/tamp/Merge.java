package tamp;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.BooleanNode;
import com.fasterxml.jackson.databind.node.IntNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import com.fasterxml.jackson.databind.node.TextNode;
import java.io.File;
import java.io.IOException;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import org.apache.druid.java.util.common.FileUtils;
import org.apache.druid.java.util.common.Intervals;
import org.apache.druid.java.util.common.concurrent.Execs;
import org.apache.druid.java.util.common.logger.Logger;
import org.apache.druid.segment.loading.SegmentLoadingException;
import org.apache.druid.timeline.DataSegment;

/** The work of one of tamp's tasks: fetch, merge and push. A failure goes into the report, and stops no other merge. */
final class Merge {
  private static final Logger LOG = new Logger(Merge.class);
  private static final int FETCH_THREADS = 4;

  private final String id;
  private final ObjectNode request;
  private final DeepStorage storage;
  private final Program program;
  private final Report report;
  private final BooleanSupplier isStopped;
  private final List<DataSegment> pushed = new ArrayList<>();
  private ObjectNode result;

  /** Counts one stage for the report. */
  private final class Transfer {
    private final String stage;
    private final long began = System.currentTimeMillis();
    private final long beganNanos = System.nanoTime();
    private long items;
    private long bytes;

    Transfer(String stage) {
      this.stage = stage;
      add(0, 0);
    }

    synchronized void add(long moreItems, long moreBytes) {
      items += moreItems;
      bytes += moreBytes;
      report.set(id, stage, JsonNodeFactory.instance.objectNode().put("began", began).put("items", items).put("bytes", bytes)
          .put("wallNs", System.nanoTime() - beganNanos));
    }
  }

  Merge(ObjectNode order, DeepStorage storage, Program program, Report report, BooleanSupplier isStopped) {
    id = order.path("id").asText();
    request = order.path("request").deepCopy();
    this.storage = storage;
    this.program = program;
    this.report = report;
    this.isStopped = isStopped;
    report.set(id, "basis", order.path("basis"));
  }

  /** Works in the folder, which it makes, and which is the caller's to remove. */
  void run(File folder) throws IOException, InterruptedException, NotSetUpException {
    try {
      fetch(new File(folder, "inputs"));
      merge(folder);
      if (result != null) {
        push(new File(folder, "outputs"));
        report.set(id, "result", result);
      }
    } catch (IOException | RuntimeException e) {
      LOG.warn(e, "The merge for %s failed.", id);
      report.set(id, "failure", TextNode.valueOf("on the worker: " + e.getMessage()));
    } finally {
      report.set(id, "done", BooleanNode.TRUE);
    }
  }

  /** Last first, so that those which are left have no gap. */
  void removeOutputs() {
    try {
      while (!pushed.isEmpty()) {
        storage.remove(pushed.remove(pushed.size() - 1));
      }
    } catch (SegmentLoadingException | RuntimeException e) {
      LOG.warn(e, "The outputs of %s are left for tampd to remove.", id);
    }
  }

  /** Every path in the request is replaced, so that no task can name a file of this machine. */
  private void fetch(File folder) throws IOException, InterruptedException {
    Transfer transfer = new Transfer("fetch");
    Map<String, ObjectNode> inputs = new LinkedHashMap<>();
    for (JsonNode input : request.path("inputs")) {
      ((ObjectNode) input).remove(List.of("folder", "loadSpec"));
      if (!input.path("tombstone").asBoolean()) {
        inputs.put(input.path("id").asText(), (ObjectNode) input);
      }
    }
    List<Callable<Void>> fetches = new ArrayList<>();
    long room = request.path("scratchSize").asLong();
    for (DataSegment segment : storage.find(inputs.keySet())) {
      File files = new File(folder, Integer.toString(fetches.size()));
      inputs.get(segment.getId().toString()).put("folder", files.getAbsolutePath());
      room -= segment.getSize();
      fetches.add(() -> {
        checkNotStopped();
        storage.fetch(segment, files);
        transfer.add(1, segment.getSize());
        return null;
      });
    }
    request.put("scratchSize", Math.max(room, 1));
    runAll(fetches);
  }

  private static void runAll(List<Callable<Void>> fetches) throws IOException, InterruptedException {
    ExecutorService threads = Execs.multiThreaded(FETCH_THREADS, "tamp-fetch-%d");
    try {
      List<Future<Void>> results = new ArrayList<>();
      fetches.forEach(fetch -> results.add(threads.submit(fetch)));
      for (Future<Void> each : results) {
        each.get();
      }
    } catch (ExecutionException e) {
      throw new IOException(e.getCause().getMessage(), e.getCause());
    } finally {
      threads.shutdownNow();
      threads.awaitTermination(1, TimeUnit.MINUTES);
    }
  }

  private void merge(File folder) throws IOException, InterruptedException, NotSetUpException {
    for (Map.Entry<String, String> place : Map.of("scratchFolder", "scratch", "outputFolder", "outputs").entrySet()) {
      File made = new File(folder, place.getValue());
      FileUtils.mkdirp(made);
      request.put(place.getKey(), made.getAbsolutePath());
    }
    int status = program.merge(request, message -> {
      result = (ObjectNode) message.remove("result");
      report.set(id, "message", message);
    });
    if (status != 0 || result == null) {
      result = null;
      report.set(id, "exitStatus", IntNode.valueOf(status));
    }
  }

  /** In the order of their numbers, by which they can be found after a crash. */
  private void push(File folder) throws IOException {
    Transfer transfer = null;
    for (JsonNode output : result.path("segments")) {
      JsonNode path = output.path("loadSpec").path("path");
      if (path.isMissingNode()) {
        continue; // a tombstone
      }
      checkNotStopped();
      transfer = transfer != null ? transfer : new Transfer("push");
      File files = new File(folder, new File(path.asText()).getName());
      DataSegment stored = storage.push(id, Intervals.of(request.path("interval").asText()), pushed.size(), files);
      pushed.add(stored);
      ((ObjectNode) output).set("loadSpec", storage.loadSpecOf(stored));
      transfer.add(1, output.path("size").asLong());
    }
  }

  private void checkNotStopped() throws IOException {
    if (isStopped.getAsBoolean()) {
      throw new IOException("the task was stopped");
    }
  }
}
