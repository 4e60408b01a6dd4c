package dev.tenon.cli;

import static dev.tenon.cli.Commands.assertMentions;
import static dev.tenon.cli.Commands.notesOf;
import static dev.tenon.cli.Commands.tenon;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.IntStream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Which columns make which input. */
class CsvInputsTest extends CsvCommands {
  /** A slash ends a line. */
  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "-1|x/1/2|[1,2]",
        "-1 1|x/1/2|[[1],[2]]",
        "*|x/1/2|[1,2]",
        "*|x0,x1/1,2|[[1,2]]",
        "-1 2|id,x_1,x_0/7,2,1/8,4,3|[[1,2],[3,4]]",
        "-1 -1|x[1],x[2],x/1,2,3|[[3]]",
        "-1 2|x[1],x[2],x/1,2,3|[[1,2]]",
        "-1 2 -1|X.1,X.2,X.3,X.4/1,2,3,4|[[[1,2],[3,4]]]",
        "2|x_0,x_1/1,2|[1,2]",
        "-1 2|,f1,f2/0,1,2|[[1,2]]",
        "-1|,width/0,1|[1]",
        "-1 2|Title; part 1/v[0],v[1]/1,2|[[1,2]]",
        "-1 2|Title/a 9;a 10/1,0;2,0/3,0;4,0|[[1,2],[3,4]]"
      })
  void rowsAreExamples(String sizes, String csv, String value) throws IOException {
    takes("x int32 " + sizes);
    assertEquals("{'X':" + value + "}", read(csv.replace('/', '\n')));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "-1 2|x_0,x_2/1,2|'x_2' stands where 1 is due",
        "-1 3|x_0,x_1/1,2|--columns x=A,B",
        "-1 2|id,a,b/1,2,3|the 3 columns 'id', 'a', 'b' do not make",
        "-1 2|id,a/1,2|pass --columns x='id'..'a'",
        "-1 3|a,,b,label/1,2,3,4|pass --columns x='a','b'..'label'",
        "-1 2|f2,f1/1,2|no column is called 'x'",
        "-1 2|f1,g2/1,2|no column is called 'x'",
        "-1 2|NA,NA/3,4|--csv-header=0",
        "-1|NA/3|--csv-header=0",
        "-1|x,x/1,2|rename all but one",
        "-1|id,value/1,2|the 2 columns",
        "1 1|x/1/2|it has 2 rows",
        "-1 2|1,2/3,4|--csv-header=0"
      })
  void columnsThatDoNotFitAreRefused(String sizes, String csv, String words) throws IOException {
    takes("x int32 " + sizes);
    assertMentions(refusal(csv.replace('/', '\n')), words);
  }

  @Test
  void columnsCanBeListed() throws IOException {
    takes("x int32 -1 3", "label string -1");
    String csv = "Report\nid,a,b,c,name\n7,1,2,3,one\n";
    assertEquals(
        "{'X':[[3,1,2]],'LABEL':['one']}", read(csv, "--columns=x=c,a..b", "--columns=label=name"));
    assertMentions(refusal(csv, "--columns=x=a,b,d"), "no column 'd'", "'id', 'a'");
    assertMentions(refusal(csv, "--columns=x=c..a"), "'a' stands before 'c'");
    assertMentions(refusal(csv, "--columns=z=a"), "there is no input 'z'");
    assertMentions(refusal(csv), "none of its columns", "[x, label]");
    assertMentions(tenon(2, command(csv, "--columns=x=a..c")), "Missing --input label=", "'name'");
  }

  @Test
  void aFileMayLackItsHeader() throws IOException {
    takes("x int32 -1 2");
    assertEquals("{'X':[[0,1],[3,4]]}", read("0,1\n3,4\n", "--csv-header=0"));
    assertEquals("{'X':[[3,4]]}", read("0,1\n3,4\n", "--csv-header=1"));
    assertEquals(
        "{'X':[[2,1]]}", read("1 a 2\n", "--csv-header=0", "--csv-separator= ", "--columns=3,1"));
    assertMentions(notesOf(command("f0,f1\n3,4\n")), "'x' takes the columns 'f0', 'f1'");
    assertMentions(refusal("1,2\n3,4\n", "--columns=1,2"), "--csv-header=0");
    takes("x bool -1");
    assertMentions(refusal("yes\nno\n"), "'yes' may be a column's name or a value");
  }

  @Test
  void similarNamesStayApart() throws IOException {
    takes("x int32 -1 2", "x1 int32 -1", "age int32 -1");
    String csv = "x1,x_0,x_1,Age,age,age2\n1,2,3,4,5,6\n";
    assertEquals("{'X':[[2,3]],'X1':[1],'AGE':[5]}", read(csv));
  }

  @Test
  void otherSourcesComeFirst() throws IOException {
    takes("x int32 -1", "scale int32");
    assertEquals("{'X':[1,2],'SCALE':5}", read("x,scale\n1,5\n2,5\n"));
    assertMentions(refusal("x,scale\n1,5\n2,6\n"), "line 3", "differs from line 2");
    assertEquals("{'X':[1,2],'SCALE':9}", read("x,scale\n1,5\n2,6\n", "-i", "scale=9"));

    Path other = Files.writeString(folder.resolve("other.txt"), "factor\n3\n");
    assertEquals("{'X':[1],'SCALE':3}", read("x,scale\n1,5\n", "-i", "scale=csv:" + other));
    assertMentions(refusal("x,scale\n1,5\n", "-i", table()), "no input is left");
  }

  @Test
  void aSignatureTakesATable() throws IOException {
    Files.writeString(table(), "x_0,x_1,x_2,scale\n1,2,3,2\n");
    String model = "java/fixtures/affine";
    assertEquals(
        "{\"total\":[100.0],\"y\":[[45.0,55.0]]}", tenon(0, "run", model, "-i", table(), "--json"));
    assertMentions(
        tenon(0, "bench", model, "-i", table(), "--seconds=0.01", "--warmup=0"), "x=float32[1, 3]");
  }

  @Test
  void aStringInputThatNoColumnNamesTakesTheFilesBytes() throws IOException {
    takes("text string -1");
    String csv = "review\ngood\n";
    assertEquals("{'TEXT':['review\\ngood\\n']}", read(csv));
    assertMentions(notesOf(command(csv)), "the whole file", "--columns");
    assertEquals("{'TEXT':['good']}", read(csv, "--columns=review"));
    assertEquals("{'TEXT':['review','good']}", read(csv, "--csv-header=0"));
    assertMentions(refusal(csv, "--csv-footer=0"), "'review' may be a column's name or a value");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {"x/1", "\"x\"/1", "\"id\",\"x\"/7,1", "[1]", "{\"x\": [1]}", "1/"})
  void standardInputIsJsonOrCsv(String text) throws IOException {
    takes("x int32 -1");
    InputStream original = System.in;
    System.setIn(new ByteArrayInputStream(text.replace('/', '\n').getBytes(UTF_8)));
    try {
      assertEquals("{\"X\":[1]}", tenon(0, "run", model(), "-i", "-", "--json"));
    } finally {
      System.setIn(original);
    }
  }

  @Test
  void aFileMayBeLongerThanWhatIsReadAhead() throws IOException {
    takes("x int32 -1");
    int rows = 30_000;
    String remark = "," + "r".repeat(40) + "\n";
    String csv = IntStream.range(0, rows).mapToObj(i -> i + remark).collect(joining());
    String values = IntStream.range(0, rows - 1).mapToObj(String::valueOf).collect(joining(","));
    assertEquals("{'X':[" + values + "]}", read("x,remark\n" + csv, "--csv-footer=1"));
  }
}
