package dev.tenon;

import static dev.tenon.Fixtures.matrix;
import static dev.tenon.Fixtures.product;

import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Timeout;

/**
 * A test that needs a GPU. Its graph starts as {@link Fixtures#product}, and its sessions are
 * closed after it.
 */
@Timeout(300)
abstract class GpuFixture {
  static final Device CPU = Device.cpu();
  static final Device GPU = Gpus.FIRST;

  final Graph graph = product();
  final Output x = graph.operation("x").output(0);
  final Output y = graph.operation("y").output(0);

  private final List<Session> sessions = new ArrayList<>();

  @BeforeEach
  final void requireGpu() {
    Gpus.require(1);
  }

  @AfterEach
  final void cleanUp() {
    Device.setGpusEnabled(true);
    Device.resetCurrent();
    sessions.forEach(Session::close);
    graph.close();
  }

  final Session open(SessionOptions options) {
    Session session = new Session(graph, options);
    sessions.add(session);
    return session;
  }

  /** A run that feeds {@code x} a matrix of twos. */
  static Session.Runner runner(Session session, int side, String fetch) {
    return session.runner().feed("x", matrix(side, 2)).fetch(fetch);
  }
}
