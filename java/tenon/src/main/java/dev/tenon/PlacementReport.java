package dev.tenon;

import java.util.ArrayList;
import java.util.List;

/** The native library's account of where a run goes. */
final class PlacementReport {
  final List<Placement> nodes;
  final List<Transfer> transfers;

  PlacementReport(MessageReader reply) {
    List<Placement> placements = new ArrayList<>();
    for (int i = reply.getInt(); i > 0; i--) {
      placements.add(new Placement(reply));
    }
    List<Transfer> copies = new ArrayList<>();
    for (int i = reply.getInt(); i > 0; i--) {
      copies.add(new Transfer(reply));
    }
    nodes = List.copyOf(placements);
    transfers = List.copyOf(copies);
  }
}
