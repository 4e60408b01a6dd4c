package org.tensorflow;

import dev.tenon.ImportOptions;
import dev.tenon.SavedModel;

/** A SavedModel's graph, and a session that holds its variables. */
public class SavedModelBundle implements AutoCloseable {
  private final SavedModel model;
  private final Graph graph;
  private final Session session;

  /** Null until it is first asked for, since it is as large as the graph. */
  private byte[] metaGraphDef;

  private SavedModelBundle(SavedModel model, Config config) {
    this.model = model;
    graph = new Graph(model.graph());
    session = new Session(model.session(), config);
  }

  /**
   * Loads the graph with these tags from a folder, which is named by a path or a {@code file:} URI.
   */
  public static SavedModelBundle load(String exportDir, String... tags) {
    return loader(exportDir).withTags(tags).load();
  }

  /** Starts to describe how a folder is loaded. */
  public static Loader loader(String exportDir) {
    return new Loader(exportDir);
  }

  /** Returns the serialized {@code MetaGraphDef}. The first call needs the graph to be open. */
  public synchronized byte[] metaGraphDef() {
    if (metaGraphDef == null) {
      graph.checkOpen();
      metaGraphDef = model.metaGraphDef();
    }
    return metaGraphDef;
  }

  /** Returns the graph. */
  public Graph graph() {
    return graph;
  }

  /** Returns the session. */
  public Session session() {
    return session;
  }

  /** Closes the session and the graph. */
  @Override
  public void close() {
    session.close();
    graph.close();
    model.close();
  }

  /** How a SavedModel is loaded. */
  public static final class Loader {
    private final String exportDir;
    private String[] tags = {};
    private byte[] configProto;
    private byte[] runOptions;

    private Loader(String exportDir) {
      this.exportDir = exportDir;
    }

    /** Loads the model, and restores its variables. */
    public SavedModelBundle load() {
      Config config = new Config(configProto);
      ImportOptions options =
          ImportOptions.defaults()
              .withStartup(config.untracedRun(runOptions))
              .withResettable(false);
      SavedModel model =
          TensorFlowException.translating(
              () -> SavedModel.load(exportDir, config.session(), options, tags));
      return new SavedModelBundle(model, config);
    }

    /** Sets the serialized {@code RunOptions} of the runs that restore and initialise the model. */
    public Loader withRunOptions(byte[] options) {
      runOptions = options;
      return this;
    }

    /** Sets the session's serialized {@code ConfigProto}. */
    public Loader withConfigProto(byte[] configProto) {
      this.configProto = configProto;
      return this;
    }

    /** Sets the tags of the graph to load. */
    public Loader withTags(String... tags) {
      this.tags = tags;
      return this;
    }
  }
}
