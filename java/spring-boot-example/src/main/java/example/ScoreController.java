package example;

import dev.tenon.DeadlineExceededException;
import dev.tenon.Tensor;
import dev.tenon.serving.Response;
import dev.tenon.serving.ServedModel;
import java.util.Map;
import java.util.concurrent.RejectedExecutionException;
import org.springframework.http.HttpStatus;
import org.springframework.http.ProblemDetail;
import org.springframework.web.bind.annotation.ExceptionHandler;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestBody;
import org.springframework.web.bind.annotation.RestController;

@RestController
class ScoreController {
  private final ServedModel scorer;

  ScoreController(ServedModel scorer) {
    this.scorer = scorer;
  }

  /** Takes one row of features as JSON, such as {@code [1, 2, 3]}. */
  @PostMapping("/score")
  Map<String, Object> score(@RequestBody float[] features) {
    try (Tensor x = Tensor.of(features, 1, features.length);
        Response response = scorer.call(Map.of("x", x, "scale", Tensor.scalar(2f)))) {
      return Map.of("version", response.version(), "scores", response.get("y").toFloatArray());
    }
  }

  @ExceptionHandler
  ProblemDetail badInput(IllegalArgumentException e) {
    return ProblemDetail.forStatusAndDetail(HttpStatus.BAD_REQUEST, e.getMessage());
  }

  @ExceptionHandler({RejectedExecutionException.class, DeadlineExceededException.class})
  ProblemDetail overloaded(RuntimeException e) {
    return ProblemDetail.forStatusAndDetail(HttpStatus.SERVICE_UNAVAILABLE, e.getMessage());
  }
}
