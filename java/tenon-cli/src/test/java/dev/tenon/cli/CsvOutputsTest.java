package dev.tenon.cli;

import static dev.tenon.cli.Commands.assertMentions;
import static dev.tenon.cli.Commands.notesOf;
import static dev.tenon.cli.Commands.tenon;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;

/** Results as tables. */
class CsvOutputsTest extends CsvCommands {
  private Path out() {
    return folder.resolve("out.csv");
  }

  @Test
  void outputsAreColumnsAfterTheKeptOnes() throws IOException {
    takes("x float32 -1 2", "ok bool -1 1", "n uint64");
    String csv =
        "id,x_0,x_1,ok,n\n007,0.1,-2,yes,18446744073709551615\nb,nan,1e-7,no,18446744073709551615\n";
    Path one = folder.resolve("one.tsv");
    String result = read(csv, "--keep=id", "-o", out(), "-o", "X=" + one);
    assertEquals(
        "\"id\",\"X_0\",\"X_1\",\"OK\",\"N\"\n\"007\",0.1,-2.0,\"true\",18446744073709551615\n\"b\",NaN,1.0E-7,\"false\",18446744073709551615\n",
        Files.readString(out()));
    assertMentions(Files.readString(one), "\"id\"\t\"X_0\"\t\"X_1\"\n\"007\"\t0.1\t-2.0\n");
    assertEquals(result, read(Files.readString(out())));
  }

  @Test
  void aKeptColumnIsNoFeature() throws IOException {
    takes("x int32 -1 2");
    assertEquals("{'X':[[1,2]]}", read("id,f1,f2\n7,1,2\n", "--keep=id", "-o", out()));
    assertMentions(
        refusal("f1,f2\n1,2\n", "--keep=id", "-o", out()), "no CSV file has a column 'id'");
    assertMentions(tenon(2, command("a,b\n1,2\n", "--keep=a")), "--keep needs an --output");
  }

  @Test
  void textIsNoFormula() throws IOException {
    takes("s string -1");
    read("=id,s\n@a,=1+1\n-5,\" +x\"\n-x,\"a,\"\"é\"\"\nb\"\n", "--keep", "=id", "-o", out());
    assertEquals(
        "\uFEFF\"'=id\",\"S\"\n\"'@a\",\"'=1+1\"\n\"-5\",\"' +x\"\n\"'-x\",\"a,\"\"é\"\"\nb\"\n",
        Files.readString(out()));
  }

  @Test
  void keysThatAreNumbersStayAsTheyAre() throws IOException {
    takes("x int32 -1");
    String rows = "\"+4917612345\",1\n\"-1e-5\",2\n\"-.5\",3\n\"-1,234.50\",4\n";
    assertEquals("", notesOf(command("id,x\n" + rows, "--keep=id", "-o", out())));
    assertEquals("\"id\",\"X\"\n" + rows, Files.readString(out()));
  }

  @Test
  void marksAreNotedAndCanBeLeftOut() throws IOException {
    takes("x int32 -1");
    String rows = "\"@bob\",1\n\"-1+2\",2\n";
    String note = notesOf(command("id,x\n" + rows, "--keep=id", "-o", out()));
    assertMentions(note, "out.csv", "2 cells such as '@bob'", "--exact-text");
    assertEquals("", notesOf(command("id,x\n" + rows, "--keep=id", "-o", out(), "--exact-text")));
    assertEquals("\"id\",\"X\"\n" + rows, Files.readString(out()));
  }

  @Test
  void whatIsNoTableLeavesTheFileAlone() throws IOException {
    Files.writeString(out(), "old");
    takes("a int32 -1", "b int32 -1");
    assertMentions(refusal("a\n1\n", "-i", "b=[1,2]", "-o", out()), "'A' has 1 rows and 'B' has 2");
    takes("a int32 -1 2", "a_0 int32 -1");
    assertMentions(refusal("a_0\n1\n", "-i", "a=[1,2]", "-o", out()), "called 'A_0'");
    takes("a int32 -1", "b complex64 -1");
    assertMentions(refusal("a\n1\n", "-i", "b=[[1,2]]", "-o", out()), "'B' is complex64");
    takes("a int32 -1", "b string -1");
    assertMentions(refusal("a\n1\n", "-i", "b=[{\"b64\":\"/w==\"}]", "-o", out()), "no UTF-8");

    assertEquals("old", Files.readString(out()));
    assertEquals(3, folder.toFile().list().length);
  }
}
