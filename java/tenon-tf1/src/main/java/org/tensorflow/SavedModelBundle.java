package org.tensorflow;

import dev.tenon.SavedModel;
import dev.tenon.TenonException;

/** A SavedModel's graph, and a session that holds its variables. */
public class SavedModelBundle implements AutoCloseable {
  private final Graph graph;
  private final Session session;

  private SavedModelBundle(SavedModel model) {
    graph = new Graph(model.graph());
    session = new Session(model.session());
  }

  /** Loads the graph with these tags from a folder. */
  public static SavedModelBundle load(String exportDir, String... tags) {
    try {
      return new SavedModelBundle(SavedModel.load(exportDir, tags));
    } catch (TenonException e) {
      throw new TensorFlowException(e);
    }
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
  }
}
