package example;

import dev.tenon.serving.ServedModel;
import dev.tenon.serving.ServingMetrics;
import dev.tenon.serving.ServingOptions;
import java.nio.file.Path;
import java.time.Duration;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.context.annotation.Bean;

/** Serves a folder of versions of the model in {@code java/fixtures/affine}. */
@SpringBootApplication
public class Application {
  public static void main(String[] args) {
    SpringApplication.run(Application.class, args);
  }

  /** Spring closes it when the application stops. */
  @Bean
  ServedModel scorer(@Value("${scorer.versions}") String versions) {
    ServingOptions options =
        ServingOptions.defaults()
            .withBatching(32, Duration.ofMillis(2))
            .withTimeout(Duration.ofSeconds(1));
    return ServedModel.open(Path.of(versions), options);
  }

  @Bean
  ServingMetrics scorerMetrics(ServedModel scorer) {
    return new ServingMetrics(scorer);
  }
}
