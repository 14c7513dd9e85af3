package tamp;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import java.util.Properties;
import java.util.function.Consumer;
import org.apache.druid.java.util.common.HumanReadableBytes;

/** `tampseg serve`, as the worker's properties have it. It ends when its input is closed, so it can't outlive this JVM. */
final class Program {
  private static final String PREFIX = "druid.tamp.";
  private static final int DEFAULT_MAX_THREADS = 2;

  private final ObjectMapper mapper;
  private final String path;
  private final int maxThreads;
  private final long maxMemory;
  private Process process;
  /** The rest of its output, while it waits for a request. */
  private BufferedReader greeted;
  private boolean isStopped;

  Program(Properties properties, Map<String, Object> context, ObjectMapper mapper) throws NotSetUpException {
    // A MiddleManager turns some keys of a task's context into properties of its peon.
    if (context.toString().contains(PREFIX)) {
      throw new NotSetUpException("only the worker's own properties may set " + PREFIX + "*, and the task's context names one");
    }
    this.mapper = mapper;
    path = properties.getProperty(PREFIX + "program", "tampseg");
    try {
      maxThreads = Integer.parseInt(properties.getProperty(PREFIX + "maxThreads", Integer.toString(DEFAULT_MAX_THREADS)).trim());
      maxMemory = HumanReadableBytes.parse(properties.getProperty(PREFIX + "maxMemory"), Long.MAX_VALUE);
    } catch (IllegalArgumentException e) {
      throw new NotSetUpException(PREFIX + "maxThreads or " + PREFIX + "maxMemory is no number: " + e.getMessage());
    }
    if (maxThreads < 1 || maxMemory < 1) {
      throw new NotSetUpException(PREFIX + "maxThreads and " + PREFIX + "maxMemory must be above 0");
    }
  }

  /** Tries the program, and gives its release. The process then waits for the first merge, or for stop(). */
  String release() throws NotSetUpException {
    try {
      return start();
    } catch (IOException e) {
      throw new NotSetUpException("it can't run tampseg; install that, or set " + PREFIX + "program: " + e.getMessage());
    }
  }

  /** Runs one merge within the worker's limits, hands on each message, and gives the exit status. */
  int merge(ObjectNode request, Consumer<ObjectNode> listener) throws IOException, InterruptedException, NotSetUpException {
    int threads = request.path("threads").asInt();
    request.put("threads", threads > 0 ? Math.min(threads, maxThreads) : maxThreads);
    request.put("memory", Math.min(request.path("memory").asLong(), maxMemory));
    if (greeted == null) {
      start();
    }
    Process started = process;
    try (OutputStream input = started.getOutputStream(); BufferedReader lines = greeted) {
      greeted = null;
      input.write(mapper.writeValueAsBytes(request));
      input.write('\n');
      input.flush();
      for (String line = lines.readLine(); line != null; line = lines.readLine()) {
        listener.accept(mapper.readValue(line, ObjectNode.class));
      }
      return started.waitFor();
    } finally {
      started.destroyForcibly();
    }
  }

  /** Kills the process that runs, and lets no other start. Safe from any thread. */
  synchronized void stop() {
    isStopped = true;
    if (process != null) {
      process.destroyForcibly();
    }
  }

  private synchronized Process spawn() throws IOException {
    if (isStopped) {
      throw new IOException("the task was stopped");
    }
    process = new ProcessBuilder(path, "serve").redirectError(ProcessBuilder.Redirect.INHERIT).start();
    return process;
  }

  /** Gives the release by which the new process greets. */
  private String start() throws IOException, NotSetUpException {
    BufferedReader lines = new BufferedReader(new InputStreamReader(spawn().getInputStream(), StandardCharsets.UTF_8));
    String line = lines.readLine();
    if (line == null) {
      throw new IOException("`" + path + " serve` ended without a word; the task's log may say why");
    }
    JsonNode greeting = mapper.readTree(line);
    String release = greeting.path("release").asText();
    int version = greeting.path("version").asInt();
    if (version != TampTask.PROTOCOL_VERSION) {
      throw new NotSetUpException("its tampseg " + release + " speaks version " + version + " of the protocol, and tampd version "
          + TampTask.PROTOCOL_VERSION);
    }
    greeted = lines;
    return release;
  }
}
