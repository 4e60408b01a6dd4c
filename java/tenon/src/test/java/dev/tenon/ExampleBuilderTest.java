package dev.tenon;

import static org.junit.jupiter.api.Assertions.assertEquals;

import com.google.protobuf.ByteString;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.junit.jupiter.api.Test;
import org.tensorflow.example.Example;
import org.tensorflow.example.Feature;

class ExampleBuilderTest {
  @Test
  void tensorFlowParsesIt() throws IOException {
    ExampleBuilder builder =
        new ExampleBuilder()
            .longs("f", 1)
            .floats("f", 1.5f, -2)
            .longs("i", -1, 300, Long.MIN_VALUE)
            .strings("naïve", "é", "")
            .bytes("b", new byte[200])
            .floats("none");
    assertEquals(Shape.of(1), builder.toTensor().shape());
    Map<String, Feature> features =
        Example.parseFrom(builder.toTensor().bytesValue()).getFeatures().getFeatureMap();
    assertEquals(Set.of("f", "i", "naïve", "b", "none"), features.keySet());
    assertEquals(List.of(1.5f, -2f), features.get("f").getFloatList().getValueList());
    assertEquals(
        List.of(-1L, 300L, Long.MIN_VALUE), features.get("i").getInt64List().getValueList());
    assertEquals(
        List.of(ByteString.copyFromUtf8("é"), ByteString.EMPTY),
        features.get("naïve").getBytesList().getValueList());
    assertEquals(200, features.get("b").getBytesList().getValue(0).size());
    assertEquals(Feature.KindCase.FLOAT_LIST, features.get("none").getKindCase());
  }
}
