package dev.tenon;

import dev.tenon.internal.bridge.Endpoint;
import dev.tenon.internal.bridge.generated.Natives;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;

/**
 * The names in which runs are described: those of a session's nodes, and perhaps the keys of one
 * signature. Each is looked up only once, so that a run takes one native call.
 */
final class RunNames {
  /** Null for a session's own names. */
  final @Nullable Signature signature;

  /** The signature's position among those that the native library has loaded, or null. */
  final @Nullable Integer signaturePosition;

  private final Session session;

  // A key may stand for one tensor as an input, and for another as an output.
  private final Map<String, Endpoint> feeds = new ConcurrentHashMap<>();
  private final Map<String, Endpoint> fetches = new ConcurrentHashMap<>();
  private final Map<String, Integer> targets = new ConcurrentHashMap<>();

  RunNames(Session session) {
    this(session, null, null);
  }

  RunNames(Session session, @Nullable Signature signature, @Nullable Integer signaturePosition) {
    this.session = session;
    this.signature = signature;
    this.signaturePosition = signaturePosition;
  }

  /** The output to feed for a name. It keeps the name, for errors. */
  Endpoint feed(String name) {
    return lookUp(name, feeds, signature == null ? Map.of() : signature.inputs());
  }

  /** The output to fetch for a name. It keeps the name, for the result. */
  Endpoint fetch(String name) {
    return lookUp(name, fetches, signature == null ? Map.of() : signature.outputs());
  }

  /** The number of the node of this name. */
  Integer target(String name) {
    Integer node = targets.get(name);
    if (node == null) {
      session.checkOpen();
      node = Natives.graphResolveNode(session.graphHandle, name, scope());
      targets.put(name, node);
    }
    return node;
  }

  TensorSpec spec(String name) {
    TensorSpec keyed = signature == null ? null : signature.outputs().get(name);
    if (keyed != null) {
      return keyed;
    }
    session.checkOpen();
    return new TensorSpec(Natives.graphDescribeOutput(session.graphHandle, fetch(name)));
  }

  List<String> nodeNames() {
    session.checkOpen();
    return Collections.unmodifiableList(Natives.graphResolvableNames(session.graphHandle, scope()));
  }

  /**
   * Whether a string that is fed may be a checkpoint's prefix. Those of a signature may be
   * untrusted text, so they never are, whatever {@link SessionOptions#withSaverPrefixes} says.
   */
  boolean allowSaverPrefixes() {
    return signature == null && session.options.saverPrefixes();
  }

  /** The message for a fault in a run. It names the signature, as native errors do. */
  String message(String fault) {
    return signature == null ? fault : "signature '" + signature.name() + "': " + fault;
  }

  private Endpoint lookUp(String name, Map<String, Endpoint> known, Map<String, TensorSpec> keys) {
    Endpoint endpoint = known.get(name);
    if (endpoint == null) {
      session.checkOpen();
      TensorSpec keyed = keys.get(name);
      endpoint = keyed != null ? resolve(keyed.name(), List.of()) : resolve(name, scope());
      endpoint = endpoint.named(name);
      known.put(name, endpoint);
    }
    return endpoint;
  }

  private Endpoint resolve(String name, List<Endpoint> scope) {
    return Natives.graphResolveOutput(session.graphHandle, name, scope);
  }

  /** The outputs in whose calls the end of a name is searched for. None stand for the graph. */
  private List<Endpoint> scope() {
    List<Endpoint> outputs = new ArrayList<>();
    if (signature != null) {
      for (String key : signature.outputs().keySet()) {
        outputs.add(fetch(key));
      }
    }
    return outputs;
  }
}
