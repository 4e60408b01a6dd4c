package dev.tenon.cli;

import static dev.tenon.cli.Commands.assertMentions;
import static dev.tenon.cli.Commands.notesOf;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** No row is lost, and no cell lands under another name. In the tables, a slash ends a line. */
class CsvRowsTest extends CsvCommands {
  private static final String NAN = "--csv-missing=nan";

  private static String lines(String text) {
    return text.replace('/', '\n');
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "id,x,y,note/a,2,3,ok/b,1,500,3,|line 3",
        "id,x,y,note/b,1,500,3,/a,2,3,ok|line 2",
        "id,x,y,note/b,1,5,3,|line 2",
        "id,x,y,note/b,1,500,3,/c,2,500,3,|line 2",
        "id,x,y,note/b,1,500,3,/c,2,500,3,/a,2,3,|line 2",
        "id,x,y,note/a,2,3,ok,/c,2,3,ok,/b,1,500,3,,|line 4",
        "id,x,y,note,/a,2,3,ok/b,1,500,3,ok|line 3",
        "id,x,y,note,/a,2,3,ok,/b,1,500,3,,|line 3"
      })
  void shiftedCellsAreRefused(String csv, String line) throws IOException {
    takes("x int32 -1", "y int32 -1");
    assertMentions(refusal(lines(csv)), line + ", which starts with 'b'", "must be in quotes");
  }

  @Test
  void aShiftBeyondWhatIsReadAheadIsRefused() throws IOException {
    takes("x int32 -1");
    assertMentions(refusal("x,note\n" + "1,\n".repeat(3000) + "1,500,\n"), "line 3002");
  }

  @Test
  void rowsOfMissingValuesAreExamples() throws IOException {
    takes("x float32 -1", "y float32 -1");
    String csv = lines("x,y/,/2,3//4,5/,/");
    String all = "{'X':['NaN',2.0,4.0,'NaN'],'Y':['NaN',3.0,5.0,'NaN']}";
    assertEquals(all, read(csv, NAN));
    assertEquals(all, read(csv.replace(',', '\t'), NAN));
    assertMentions(refusal(csv, "--csv-empty-rows=keep"), "line 2", NAN);
    assertMentions(refusal(lines("x,y/\"\",\"\"/2,3")), "line 2", NAN, "--csv-empty-rows=skip");

    String filled = "{'X':[2.0,4.0],'Y':[3.0,5.0]}";
    assertEquals(filled, read(csv, NAN, "--csv-empty-rows=skip"));
    assertEquals(filled, read(csv));
  }

  @Test
  void linesThatArePassedOverAreNamed() throws IOException {
    takes("x int32 -1");
    assertMentions(
        notesOf(command(lines("x,y/,/2,3//,/x,y/4,5/,/"))),
        "empty: lines 2, 4 to 5, 8;",
        "--csv-empty-rows=keep",
        "header again: line 6");
    assertMentions(notesOf(command(lines("/1/"), "--csv-header=0")), "empty: line 1;");
    assertMentions(notesOf(command("x\n" + "1\n\n".repeat(25))), "41 and 5 more");
  }

  @Test
  void theFirstValuesMayBeMissing() throws IOException {
    takes("x float32 -1");
    assertEquals("{'X':['NaN',2.0]}", read(lines("x/\"\"/2/"), NAN));
    assertEquals("{'X':['NaN',2.0]}", read(lines("x//2/"), NAN));
    assertEquals("{'X':['NaN',2.0]}", read(lines("\"\"/2/"), NAN, "--csv-header=0"));
    assertMentions(refusal(lines("x/\"\"/2/")), "line 2", NAN);

    takes("x float32 -1 2");
    String result = "{'X':[['NaN','NaN'],[3.0,4.0]]}";
    assertEquals(result, read(lines(",/3,4/"), NAN, "--csv-header=0"));
    assertEquals(result, read(lines("NA,NA/3,4/"), NAN, "--csv-header=0"));
  }

  @Test
  void emptyRowsDoNotHideTheFooter() throws IOException {
    takes("x float32 -1");
    String csv = lines("id,x/a,1/,/Total,1/,/");
    assertMentions(refusal(csv, NAN), "line 4", "--csv-footer=1");
    assertEquals("{'X':[1.0,'NaN']}", read(csv, NAN, "--csv-footer=1"));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '~',
      value = {
        "id,body,kind/1,hi,image//2,yo,text/3,ho,video~4",
        "id,body,kind/1,hi,image/,,/2,yo,text/3,ho,video~4",
        "#,body,kind/2,yo,text/3,ho,video~2",
        "id,tags/1,a|text|b/2,c|d|e~2",
        "kind/image//text/video~4"
      })
  void aRowBelowAnEquallyWideOneIsNoHeader(String csv, int line) throws IOException {
    takes("text string -1");
    assertMentions(refusal(lines(csv)), "--csv-header=" + line, "--columns");
  }

  @Test
  void theUserSaysWhichRowIsTheHeader() throws IOException {
    takes("text string -1");
    String csv = lines("id,kind/1,image//2,text/3,video");
    assertEquals("{'TEXT':['image','text','video']}", read(csv, "--columns=kind"));
    assertEquals("{'TEXT':['video']}", read(csv, "--csv-header=4"));
  }

  @Test
  void wordsAboveColumnsOfNumbersAreATitle() throws IOException {
    takes("x int32 -1");
    assertEquals("{'X':[1]}", read(lines("Title//x/1")));
    assertMentions(notesOf(command(lines("Title//x/1"))), "header is taken to be line 3");

    takes("x int32 -1", "y int32 -1");
    assertEquals("{'X':[1],'Y':[2]}", read(lines("Sales, May/Rows,1/x,y/1,2")));
    assertMentions(refusal(lines("a,b/3,4/x,y/1,2")), "line 2 is as wide");
  }
}
