package dev.tenon.serving;

import dev.tenon.Result;
import dev.tenon.Tensor;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;

/** The joined inputs of requests with one {@link BatchKey}, and the way back from the outputs. */
final class Batch implements AutoCloseable {
  private final List<Request> requests;
  private final List<Tensor> joined = new ArrayList<>();

  Batch(List<Request> requests) {
    this.requests = requests;
  }

  /** Returns the inputs of the run, which last until the batch is closed. */
  Map<String, Tensor> joinInputs() {
    Request first = requests.get(0);
    Map<String, Tensor> inputs = new HashMap<>(Objects.requireNonNull(first.batchKey).scalars);
    for (String key : first.inputs.keySet()) {
      inputs.computeIfAbsent(key, this::join);
    }
    return inputs;
  }

  /** The key of an output that cannot be shared out, since it has no row for each row of input. */
  Optional<String> findUnsplittable(Result result) {
    long rows = requests.stream().mapToLong(request -> request.rows).sum();
    return result.names().stream().filter(key -> !Rows.hasRows(result.get(key), rows)).findFirst();
  }

  /** Returns each request's own rows of each output, as new tensors. */
  List<Map<String, Tensor>> splitOutputs(Result result) {
    List<Map<String, Tensor>> shares = new ArrayList<>();
    long firstRow = 0;
    for (Request request : requests) {
      Map<String, Tensor> share = new LinkedHashMap<>();
      for (String key : result.names()) {
        share.put(key, result.get(key).rows(firstRow, firstRow + request.rows));
      }
      shares.add(share);
      firstRow += request.rows;
    }
    return shares;
  }

  @Override
  public void close() {
    joined.forEach(Tensor::close);
  }

  private Tensor join(String key) {
    List<Tensor> parts = new ArrayList<>();
    for (Request request : requests) {
      parts.add(Objects.requireNonNull(request.inputs.get(key)));
    }
    Tensor whole = Tensor.concat(parts);
    joined.add(whole);
    return whole;
  }
}
