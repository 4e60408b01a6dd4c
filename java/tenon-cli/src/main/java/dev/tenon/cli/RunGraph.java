package dev.tenon.cli;

import static java.util.stream.Collectors.counting;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toList;

import dev.tenon.Device;
import dev.tenon.Operation;
import dev.tenon.Placement;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/**
 * The nodes that a run needs, with functions inlined and each node on its device. If no run can be
 * planned, they are all nodes of the main graph instead.
 */
final class RunGraph {
  final List<Node> nodes;

  /** Why no run could be planned, or null if one could. */
  final String problem;

  private RunGraph(List<Node> nodes, String problem) {
    this.nodes = nodes;
    this.problem = problem;
  }

  /** Plans a run on generated inputs, whose sizes may decide where it is placed. */
  static RunGraph of(LoadedModel model, GeneratedInputs generated) {
    try (Feeds feeds = model.newFeeds()) {
      generated.complete(feeds);
      List<Node> placed = model.runner(feeds).placement().stream().map(Node::new).collect(toList());
      return new RunGraph(placed, null);
    } catch (UnsupportedOperationException | IllegalArgumentException e) {
      List<Node> all = model.graph.operations().stream().map(Node::new).collect(toList());
      return new RunGraph(all, e.getMessage());
    }
  }

  /** How many nodes have each op, in alphabetical order. */
  Map<String, Long> opCounts() {
    return nodes.stream().collect(groupingBy(node -> node.type, TreeMap::new, counting()));
  }

  /** One node, which may have been placed. */
  static final class Node {
    final String name;
    final String type;

    /** The names of the nodes that it reads or waits for. */
    final List<String> inputs;

    /** Null if it has not been placed. */
    final Device device;

    /** Why it is on that device. */
    final String reason;

    Node(Placement placement) {
      name = placement.name();
      type = placement.type();
      inputs = placement.inputs();
      device = placement.device();
      reason = placement.reason();
    }

    Node(Operation unplaced) {
      name = unplaced.name();
      type = unplaced.type();
      inputs = GraphWalks.predecessors(unplaced).stream().map(Operation::name).collect(toList());
      device = null;
      reason = "not placed";
    }
  }
}
