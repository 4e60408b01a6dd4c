package dev.tenon.cli;

import static dev.tenon.cli.Commands.assertMentions;
import static dev.tenon.cli.Commands.tenon;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_16LE;
import static org.junit.jupiter.api.Assertions.assertEquals;

import java.io.IOException;
import java.nio.file.Files;
import java.util.List;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** One table in the forms that people save it in. */
class CsvFormsTest extends CsvCommands {
  private static final String HEADER = "id,net_pay,city\n";
  private static final String ROWS = "1,1234.5,Zürich\n2,-7,\"Paris, TX\"\n";
  private static final String CLEAN = HEADER + ROWS;
  private static final String RESULT = "{'NET_PAY':[1234.5,-7.0],'CITY':['Zürich','Paris, TX']}";

  @BeforeEach
  void writeModel() throws IOException {
    takes("net_pay float32 -1", "city string -1");
  }

  static List<String> forms() {
    return List.of(
        CLEAN,
        CLEAN.strip(),
        "\uFEFF" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace('\n', '\r'),
        CLEAN.replace("\n", ",\n"),
        HEADER + ROWS.replace("\n", ",\n"),
        HEADER.replace("\n", ",\n") + ROWS,
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        "```csv\n" + CLEAN + "```\n",
        "Pay,,\n,,\n" + CLEAN,
        "\"Pay\" by city; 2024\ncity,all\n" + CLEAN,
        "Key,Values,\n" + CLEAN,
        "sep=:\nnet_pay:city\n1234.5:Zürich\n-7:Paris, TX\n",
        "# net_pay,city\n1.2345e+03,Zürich\n-7.0e+00,\"Paris, TX\"\n",
        ",CITY ,Net Pay\n0, Zürich , 1234.5\n1, \"Paris, TX\" ,-7\n",
        "\"net_pay\",\"city\"\n\"1,234.50\",\"Zürich\"\n\"(7)\",\"Paris, TX\"\n",
        "net_pay,city\n\"1234,5\",Zürich\n7-,\"Paris, TX\"\n",
        "net_pay;city\n1.234,5;Zürich\n−7;Paris, TX\n",
        "net_pay\tcity\n1\u00A0234,5\tZürich\n-７\tParis, TX\n",
        "net_pay|city\n1'234.5|Zürich\n-7|Paris, TX\n",
        HEADER + ROWS.replace("\n2", "\n" + HEADER + "2"));
  }

  @ParameterizedTest
  @MethodSource("forms")
  void givesTheCleanFilesResult(String csv) throws IOException {
    assertEquals(RESULT, read(csv));
  }

  @Test
  void anEncodingIsMarkedOrNamed() throws IOException {
    String expected = RESULT.replace('\'', '"');
    Files.writeString(table(), "\uFEFF" + CLEAN, UTF_16LE);
    assertEquals(expected, tenon(0, "run", model(), "-i", table(), "--json"));

    Files.writeString(table(), CLEAN, ISO_8859_1);
    String option = "--csv-encoding=windows-1252";
    assertMentions(tenon(1, "run", model(), "-i", table()), "line 2, column 'city'", option);
    assertEquals(expected, tenon(0, "run", model(), "-i", table(), option, "--json"));
    assertMentions(read(HEADER + "1,2,\uFFFD", "--csv-encoding=UTF-8"), "['\uFFFD']");
  }

  @Test
  void rowsThatAreNoDataAreNamedWithTheirOption() throws IOException {
    String units = HEADER + ",EUR,\n" + ROWS;
    assertMentions(refusal(units), "line 2, column 'net_pay': 'EUR' is no number", "--csv-skip=1");
    assertEquals(RESULT, read(units, "--csv-skip=1"));

    String totals = CLEAN + "Total,1227.5,\n";
    assertMentions(refusal(totals), "line 4", "'Total'", "--csv-footer=1");
    assertEquals(RESULT, read(totals, "--csv-footer=1"));
    assertMentions(read(totals, "--csv-footer=0"), "1227.5");

    assertMentions(refusal(CLEAN + "(2 rows)\n"), "line 4", "1 cells", "--csv-footer=1");
  }

  @Test
  void aBrokenFileIsRefusedAtItsLine() throws IOException {
    assertMentions(refusal(""), "table.csv: it is empty");
    assertMentions(refusal(HEADER), "no rows");
    assertMentions(refusal(CLEAN, "--csv-header=9"), "no header in line 9");
    assertMentions(refusal(HEADER + "1,2,Paris, TX\n" + ROWS), "line 2", "4 cells", "in quotes");
    assertMentions(refusal("Title\n" + HEADER + "1,2,\"a\r\nb\"\n\n3,x,c\n"), "line 6", "'x'");

    String unclosed = CLEAN + "3,4,\"Rome\n5,6,Oslo\n";
    assertMentions(refusal(unclosed), "line 4", "--csv-quotes=false");
    assertMentions(read(HEADER + "3,4,\"Rome\n5,6,Oslo\n", "--csv-quotes=false"), "Rome','Oslo'");
  }

  @Test
  void anAmbiguousNumberNeedsAnotherNumberOrAnOption() throws IOException {
    takes("x float32 -1");
    String ambiguous = "id;x\n1;1.234\n";
    assertMentions(
        refusal(ambiguous), "line 2", "'1.234'", "--csv-decimal=comma to read it as 1234");
    assertEquals("{'X':[1234.0]}", read(ambiguous, "--csv-decimal=comma"));
    assertEquals("{'X':[1.234]}", read(ambiguous, "--csv-decimal=point"));
    assertEquals("{'X':[1234.0,0.5]}", read(ambiguous + "2;0,5\n"));
    assertEquals("{'X':[1.234,0.125]}", read(ambiguous + "2;0.125\n"));

    assertEquals("{'X':[1.234]}", read("id,x\n1,1.234\n"));
    assertMentions(refusal("id,x\n1,\"1,234\"\n"), "'1,234' is ambiguous");
    assertMentions(refusal("x\n1.5\n2,5\n"), "line 3", "'2,5'", "'1.5' in line 2");
    // A guess must not stand if a number far below contradicts it.
    assertMentions(refusal("x\n" + "1.234\n".repeat(3000) + "2,5\n"), "line 3002", "'1.234'");
  }

  @Test
  void aTableOfOneColumnHasNoSeparator() throws IOException {
    takes("x float32 -1");
    assertEquals("{'X':[1.5,2.0]}", read("x\n1,5\n2\n"));
    takes("text string -1");
    assertEquals("{'TEXT':['a, b; c','','text']}", read("text\na, b; c\n\"\"\ntext\n"));
    assertEquals("{'TEXT':['a']}", read("\"\"\n# Source: x\ntext\na\n"));
    assertEquals("{'TEXT':['a','```']}", read("text\na\n```\n"));
  }

  @Test
  void aCellThatEqualsAnInputsNameIsNoHeader() throws IOException {
    takes("x float32 -1");
    assertMentions(refusal("a,b\n1,2\nx,3\n4,5\n"), "'a', 'b' do not make");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '~',
      value = {
        "string|007|'007'",
        "string|NA|'NA'",
        "string||''",
        "string|\" a \"|' a '",
        "bool|TRUE|true",
        "bool|no|false",
        "bool|1.0|true",
        "int8|-128|-128",
        "uint8|255.0|255",
        "int16|-1e3|-1000",
        "int32|True|1",
        "int64|9007199254740993|9007199254740993",
        "uint64|18446744073709551615|18446744073709551615",
        "float16|0.5|0.5",
        "bfloat16|+.5|0.5",
        "float32|-inf|'-Infinity'",
        "float32|nan|'NaN'",
        "float32|3.4028235E38|3.4028235E38",
        "float64|0.1|0.1"
      })
  void aCellHasItsInputsType(String type, String cell, String value) throws IOException {
    takes("x " + type + " -1");
    assertEquals("{'X':[" + value + "]}", read("id,x\n1," + (cell == null ? "" : cell)));
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "bool|2|is no boolean",
        "bool|maybe|is no boolean",
        "int8|128|does not fit",
        "uint8|-1|does not fit",
        "int64|9223372036854775808|does not fit",
        "int64|1.23457E+15|has lost its last digits",
        "int32|1.5|is no integer",
        "int32|nan|is no integer",
        "float16|70000|is too large",
        "float32|1e39|is too large",
        "float64|1e999|is too large",
        "float32|1f|is no number",
        "float32|0x10|is no number",
        "float32|12%|is no number",
        "float32|10²|is no number",
        "float32|1 2|is no number",
        "float32|(-7)|is no number",
        "float32|1.2.2024|is no number",
        "float32|#DIV/0!|is no number",
        "float32|NA|is a missing value"
      })
  void aCellThatItsTypeCannotHoldIsRefused(String type, String cell, String problem)
      throws IOException {
    takes("x " + type + " -1");
    assertMentions(refusal("id,x\n1," + cell), "line 2, column 'x': '" + cell + "' " + problem);
  }

  @Test
  void aMissingNumberIsWhatTheUserSays() throws IOException {
    takes("x float32 -1", "n int32 -1", "s string -1");
    String csv = "x,n,s\n,NA,NA\n";
    assertMentions(refusal(csv), "column 'x'", "--csv-missing=nan");
    assertMentions(refusal(csv, "--csv-missing=nan"), "'NA' stands for NaN, which is no integer");
    assertEquals(
        "{'X':['NaN'],'N':[-1],'S':['NA']}", read(csv, "--csv-missing=n=-1", "--csv-missing=nan"));
    assertMentions(tenon(2, command(csv, "--csv-missing=mean")), "must be a number");
  }
}
