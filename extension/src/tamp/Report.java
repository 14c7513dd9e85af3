package tamp;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import javax.servlet.http.HttpServletRequest;
import javax.ws.rs.GET;
import javax.ws.rs.Path;
import javax.ws.rs.Produces;
import javax.ws.rs.core.Context;
import javax.ws.rs.core.MediaType;
import javax.ws.rs.core.Response;
import org.apache.druid.indexer.report.TaskContextReport;
import org.apache.druid.indexer.report.TaskReport;
import org.apache.druid.segment.realtime.ChatHandler;
import org.apache.druid.segment.realtime.ChatHandlers;
import org.apache.druid.server.security.Action;
import org.apache.druid.server.security.AuthorizerMapper;

/** What the task tells tampd, live and at its end. The results of all merges come out together. Safe from any thread. */
public final class Report implements ChatHandler {
  private final String taskId;
  private final String dataSource;
  private final AuthorizerMapper authorizers;
  private final long began = System.currentTimeMillis();
  private final ObjectNode merges = JsonNodeFactory.instance.objectNode();
  private String release;
  private boolean offersResults;
  private boolean resultsWereSeen;

  Report(String taskId, String dataSource, AuthorizerMapper authorizers) {
    this.taskId = taskId;
    this.dataSource = dataSource;
    this.authorizers = authorizers;
  }

  synchronized void setRelease(String release) {
    this.release = release;
  }

  /** Takes the value, which nobody may change afterwards. */
  synchronized void set(String mergeId, String key, JsonNode value) {
    if (!merges.has(mergeId)) {
      merges.putObject(mergeId);
    }
    ((ObjectNode) merges.get(mergeId)).set(key, value);
  }

  synchronized void offerResults() {
    offersResults = true;
  }

  /** Tells whether anybody has seen the results. If not, nobody ever will. */
  synchronized boolean withdrawResults() {
    offersResults = resultsWereSeen;
    return resultsWereSeen;
  }

  @GET
  @Path("/liveReports")
  @Produces(MediaType.APPLICATION_JSON)
  public Response live(@Context HttpServletRequest request) {
    ChatHandlers.authorizationCheck(request, Action.READ, dataSource, authorizers);
    synchronized (this) {
      resultsWereSeen |= offersResults;
      return Response.ok(build(offersResults ? "waiting" : "merging")).build();
    }
  }

  synchronized TaskReport.ReportMap last() {
    return build(offersResults ? "ended" : "endedWithoutResults");
  }

  private TaskReport.ReportMap build(String state) {
    ObjectNode shown = JsonNodeFactory.instance.objectNode();
    merges.fieldNames().forEachRemaining(id -> {
      ObjectNode merge = shown.putObject(id);
      merge.setAll((ObjectNode) merges.get(id));
      merge.remove(offersResults ? List.of() : List.of("result"));
    });
    Map<String, Object> payload = new HashMap<>(Map.of("state", state, "began", began, "merges", shown));
    payload.put("release", release);
    return TaskReport.buildTaskReports(new TaskContextReport(taskId, payload));
  }
}
