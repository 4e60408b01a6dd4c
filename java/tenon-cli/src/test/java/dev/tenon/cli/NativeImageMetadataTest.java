package dev.tenon.cli;

import static org.junit.jupiter.api.Assertions.assertEquals;

import com.fasterxml.jackson.jr.ob.JSON;
import java.io.IOException;
import java.net.URL;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import org.junit.jupiter.api.Test;
import picocli.CommandLine;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.Model.ArgSpec;
import picocli.CommandLine.Model.CommandSpec;

class NativeImageMetadataTest {
  @Test
  void itListsTheClassesThatPicocliReflectsOn() throws IOException {
    Set<String> reflected = new TreeSet<>();
    addClasses(new CommandLine(Main.class).getCommandSpec(), reflected);

    URL file =
        Main.class.getResource("/META-INF/native-image/dev.tenon/tenon-cli/reflect-config.json");
    Set<String> listed = new TreeSet<>();
    for (Object entry : JSON.std.listFrom(file)) {
      listed.add((String) ((Map<?, ?>) entry).get("name"));
    }
    assertEquals(reflected, listed);
  }

  private static void addClasses(CommandSpec command, Set<String> names) {
    Class<?> type = command.userObject().getClass();
    while (type != Object.class) {
      names.add(type.getName());
      type = type.getSuperclass();
    }
    if (command.versionProvider() != null) {
      names.add(command.versionProvider().getClass().getName());
    }
    for (ArgSpec argument : command.args()) {
      for (ITypeConverter<?> converter : argument.converters()) {
        names.add(converter.getClass().getName());
      }
    }
    command.mixins().values().forEach(mixin -> addClasses(mixin, names));
    command.subcommands().values().forEach(line -> addClasses(line.getCommandSpec(), names));
  }
}
