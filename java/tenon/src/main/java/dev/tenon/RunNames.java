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
    return lookUp(name, feeds, /* isFeed= */ true);
  }

  /** The output to fetch for a name. It keeps the name, for the result. */
  Endpoint fetch(String name) {
    return lookUp(name, fetches, /* isFeed= */ false);
  }

  /** The number of the node of this name, or of the one that gives the tensor with this key. */
  Integer target(String name) {
    Integer node = targets.get(name);
    if (node == null) {
      session.checkOpen();
      node = keyed(name, /* isFeed= */ false) != null ? fetch(name).node : findNode(name);
      targets.put(name, node);
    }
    return node;
  }

  TensorSpec spec(String name) {
    TensorSpec keyed = keyed(name, /* isFeed= */ false);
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

  private Endpoint lookUp(String name, Map<String, Endpoint> known, boolean isFeed) {
    Endpoint endpoint = known.get(name);
    if (endpoint == null) {
      session.checkOpen();
      TensorSpec keyed = keyed(name, isFeed);
      endpoint = (keyed != null ? endpointOf(keyed) : findOutput(name)).named(name);
      known.put(name, endpoint);
    }
    return endpoint;
  }

  /**
   * The signature's tensor with this key, or null. Keys of both directions go before nodes' names.
   * Of an input and an output with one key, a feed means the input.
   */
  private @Nullable TensorSpec keyed(String key, boolean isFeed) {
    if (signature == null) {
      return null;
    }
    TensorSpec input = signature.inputs().get(key);
    TensorSpec output = signature.outputs().get(key);
    if (isFeed) {
      return input != null ? input : output;
    }
    return output != null ? output : input;
  }

  private Endpoint endpointOf(TensorSpec keyed) {
    return Natives.graphResolveOutput(session.graphHandle, keyed.name(), List.of());
  }

  private Endpoint findOutput(String name) {
    try {
      return Natives.graphResolveOutput(session.graphHandle, name, scope());
    } catch (IllegalArgumentException e) {
      throw withKeys(e);
    }
  }

  private int findNode(String name) {
    try {
      return Natives.graphResolveNode(session.graphHandle, name, scope());
    } catch (IllegalArgumentException e) {
      throw withKeys(e);
    }
  }

  /** Adds the signature and its keys to the error for a name, which may be a mistyped key. */
  private IllegalArgumentException withKeys(IllegalArgumentException badName) {
    if (signature == null) {
      return badName;
    }
    return new IllegalArgumentException(
        String.format(
            "signature '%s', with the inputs %s and the outputs %s: %s",
            signature.name(),
            signature.inputs().keySet(),
            signature.outputs().keySet(),
            badName.getMessage()));
  }

  /** The signature's tensors. Names are searched for in what they need, or with none everywhere. */
  private List<Endpoint> scope() {
    List<Endpoint> tensors = new ArrayList<>();
    if (signature != null) {
      for (String key : signature.inputs().keySet()) {
        tensors.add(feed(key));
      }
      for (String key : signature.outputs().keySet()) {
        tensors.add(fetch(key));
      }
    }
    return tensors;
  }
}
