package dev.tenon;

import dev.tenon.internal.bridge.generated.LoggedCall;
import dev.tenon.internal.bridge.generated.NamedTensor;
import dev.tenon.internal.bridge.generated.Natives;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CancellationException;

/** Replays a file of TensorFlow Serving's warm-up requests. The native library parses it. */
final class WarmUpRequests {
  private WarmUpRequests() {}

  /** Returns the number of calls. Only one record's tensors are in memory at a time. */
  static int replay(SavedModel model, Path file, List<String> signatures) {
    List<byte[]> records;
    try {
      records = Natives.protosWarmUpRecords(Files.readAllBytes(file));
    } catch (IOException | TenonException | IllegalArgumentException e) {
      throw new TenonException("cannot read the warm-up requests in " + file + ": " + e, e);
    }

    int calls = 0;
    for (int i = 0; i < records.size(); i++) {
      try {
        calls += replayRecord(model, records.get(i), signatures);
      } catch (CancellationException e) {
        throw e;
      } catch (RuntimeException e) {
        String record = "record " + (i + 1) + " of " + file;
        throw new TenonException("warming up failed at " + record + ": " + e.getMessage(), e);
      }
    }
    return calls;
  }

  private static int replayRecord(SavedModel model, byte[] record, List<String> signatures) {
    List<LoggedCall> calls = Natives.protosParsePredictionLog(record);
    List<Tensor> adopted = new ArrayList<>();
    int made = 0;
    try {
      for (LoggedCall call : calls) {
        Map<String, Tensor> inputs = new HashMap<>();
        for (NamedTensor input : call.inputs) {
          Tensor tensor = Tensor.adopt(input.tensor);
          adopted.add(tensor);
          inputs.put(input.name, tensor);
        }
        if (signatures.isEmpty() || signatures.contains(call.signature)) {
          model.dryRun(call.signature, inputs);
          made++;
        }
      }
      return made;
    } finally {
      adopted.forEach(Tensor::close);
    }
  }
}
