package tamp;

import com.fasterxml.jackson.databind.Module;
import com.fasterxml.jackson.databind.jsontype.NamedType;
import com.fasterxml.jackson.databind.module.SimpleModule;
import com.google.inject.Binder;
import java.util.List;
import org.apache.druid.initialization.DruidModule;

/** Makes the task's type known to Druid. */
public final class TampModule implements DruidModule {
  @Override
  public List<? extends Module> getJacksonModules() {
    return List.of(new SimpleModule("TampModule").registerSubtypes(new NamedType(TampTask.class, TampTask.TYPE)));
  }

  @Override
  public void configure(Binder binder) {
    // The task finds all that it needs in its toolbox.
  }
}
