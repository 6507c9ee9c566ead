package importer

import (
	"bytes"
	"encoding/csv"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/text/plaintext"
)

func parse(name, text string, opts Options) (pairs, error) {
	r, err := NewReader(name, strings.NewReader(text), opts)
	if err != nil {
		return nil, Advise(err)
	}
	all := pairs{}
	for ; r.err == nil; r.advance() {
		all[string(r.row.key)] = string(r.row.value)
	}
	_, err = r.Keys()
	return all, Advise(err)
}

var (
	byID      = Options{Key: "id"}
	idAndName = Options{Key: "id", Value: "name"}
	long      = strings.Repeat("x", 3*sampleBytes)
)

var goodInputs = []struct {
	about, name, text string
	opts              Options
	want              pairs
}{
	{"no header is assumed", "a.csv", "key,value\n007, 1.50 \n", Options{}, pairs{"key": "value", "007": " 1.50 "}},
	{"empty file", "a.csv", "", Options{}, pairs{}},
	{"empty value", "a.csv", "a,\nb,\"\"", Options{}, pairs{"a": "", "b": ""}},
	{"empty rows and padding", "a.csv", "\r\n,,\r\na,1,,\r\n  \r\n\"\",\"\"\r\nb,2", Options{}, pairs{"a": "1", "b": "2"}},
	{"quotes", "a.CSV.gz", "\"a,b\",\"say \"\"hi\"\"\r\n\r\nbye\"\r\n", Options{}, pairs{"a,b": "say \"hi\"\n\nbye"}},
	{"long line", "a.csv", "a," + long + "\nb,\"" + long + "\"", Options{}, pairs{"a": long, "b": long}},
	{"some semicolons", "a.csv", "a,x;y\nb,z\n", Options{}, pairs{"a": "x;y", "b": "z"}},
	{"quoted semicolons", "a.csv", "a,\"x;\n;y\"\n", Options{}, pairs{"a": "x;\n;y"}},
	{"commas, confirmed", "a.csv", "a,x;y\n", Options{Separator: ","}, pairs{"a": "x;y"}},
	{"semicolons", "-", "tea;1,50\n", Options{Separator: ";"}, pairs{"tea": "1,50"}},
	{"wide separator", "a.csv", "\"a\"¦é\n", Options{Separator: "¦"}, pairs{"a": "é"}},
	{"declared separator", "a.csv", "sep=;\ntea;1,50\n", Options{}, pairs{"tea": "1,50"}},
	{"JSON in TSV", "a.tsv", "a\t{\"n\": \"1,2\"}\n", Options{}, pairs{"a": `{"n": "1,2"}`}},
	{"no quotes", "a.tsv", "\"a\t\"b\" c\n", Options{NoQuotes: true}, pairs{`"a`: `"b" c`}},
	{"hex", "a.tsv", "00ff\t0A\n", Options{Hex: true}, pairs{"\x00\xff": "\n"}},

	{"title and letter case", "a.csv", "Staff by id,,\n\n ID ,Name,\n1,Ann,\n", idAndName, pairs{"1": "Ann"}},
	{"exact case first", "a.csv", "ID,id,name\n1,2,Ann\n", idAndName, pairs{"2": "Ann"}},
	{"whole row", "a.csv", ",id,note\n0,007,\"<\"\"\n\"\n", byID, pairs{"007": `{"1":"0","id":"007","note":"<\"\n"}`}},
	{"header alone", "a.csv", "id,name\n", byID, pairs{}},
	{"name that is a number", "a.csv", "id,x,2\n1,a,b\n", Options{Key: "id", Value: "2"}, pairs{"1": "b"}},
	{"numbers", "a.csv", "a,b,c\n", Options{Key: "3", Value: "1"}, pairs{"c": "a"}},
	{"whole row by number", "a.csv", "a,b\n", Options{Key: "2"}, pairs{"b": `{"1":"a","2":"b"}`}},

	{"unnamed column", "a.csv", "id,name,\n1,a,note\n", idAndName, pairs{"1": "a"}},
	{"unnamed column in the whole row", "a.csv", "id,n,\n1,a,x\n2,b,\n", byID, pairs{"1": `{"id":"1","n":"a","3":"x"}`, "2": `{"id":"2","n":"b"}`}},
	{"short row", "a.csv", "id,name,note\n1,a\n", idAndName, pairs{"1": "a"}},
	{"short row by number", "a.csv", "1,a,x\n2,b\n", Options{Key: "1", Value: "2"}, pairs{"1": "a", "2": "b"}},
	{"faults in other columns", "a.csv", "\"Caf\xe9\" list\nid,\xe9,name\n1,\xe9\x00,a\n2,\"x\" y,b\n3,x\ry,c\n,x,\n", idAndName, pairs{"1": "a", "2": "b", "3": "c"}},
	{"CR", "a.csv", "id,name\r1,\"a\rb\"\r2,c\r\n", idAndName, pairs{"1": "a\nb", "2": "c"}},
	{"CR, with LF in the first row", "a.csv", "a,\"1\n2\"\rb,3", Options{}, pairs{"a": "1\n2", "b": "3"}},
	{"CR after a long line", "a.csv", "a,1\rb," + long + "\rc,3", Options{}, pairs{"a": "1", "b": long, "c": "3"}},
	{"CR CR LF", "a.csv", "a,1\r\r\nb,2\r\r\n", Options{}, pairs{"a": "1", "b": "2"}},
	{"quoted CR", "a.csv", "a,\"1\r2\"\n", Options{}, pairs{"a": "1\r2"}},
	{"inch mark, then a quoted CR", "a.csv", "5\" disk,a\nb,\"1\r2\"\n", Options{}, pairs{`5" disk`: "a", "b": "1\r2"}},
	{"CR, with an inch mark and a quoted LF", "a.csv", "5\" disk,a\rb,\"1\n2\"\r", Options{}, pairs{`5" disk`: "a", "b": "1\n2"}},
	{"semicolons by the header", "a.csv", "Staff, 2030\n\"id\";\"name\"\n1;1,50\n", idAndName, pairs{"1": "1,50"}},
	{"tabs by the header", "a.csv", "id\tname\n1\ta\n", idAndName, pairs{"1": "a"}},
	{"commas by the header", "-", "id,name\n1,a\tb\n", idAndName, pairs{"1": "a\tb"}},
	{"commas first", "a.csv", "id,x;id\n1,2;3\n", byID, pairs{"1": `{"id":"1","x;id":"2;3"}`}},
	{"semicolons by the rows", "a.csv", "tea;1,50\nrum;2\n", Options{}, pairs{"tea": "1,50", "rum": "2"}},
	{"semicolons by the quotes", "a.csv", "\"tea\";\"1,50\"\n", Options{}, pairs{"tea": "1,50"}},
	{"no detection from part of a line", "a.tsv", "a;" + long + "\tb\n", Options{Key: "2", Value: "1"}, pairs{"b": "a;" + long}},
	{"space after a closing quote", "a.csv", "\"a\" ,\"b\" \n", Options{}, pairs{"a": "b"}},
	{"trimmed", "a.csv", "\"id\", \"name\"\n 1 , \" a, b\" , \n , \n2,c\u00a0\n", Options{Key: "id", Value: "name", Trim: true}, pairs{"1": " a, b", "2": "c"}},
	{"trimmed TSV", "a.tsv", "a\t\t\"b\"\n", Options{Key: "1", Value: "3", Trim: true}, pairs{"a": "b"}},
	{"trimmed lines", "a", " a \n\ufeffb\n", Options{Trim: true}, pairs{"a": "", "b": ""}},
	{"concatenated files", "a.csv", "\"id\",\"name\"\n1,a\n\ufeff\"id\",\"name\"\n2,b\n", idAndName, pairs{"1": "a", "2": "b"}},

	{"faults in other fields", "a.jsonl", `{"n":[NaN,-Infinity],"id":"NaN","s":"\ud800\"C:\d` + "\xe9\t" + `","name":"\u00e9"}`, idAndName, pairs{"NaN": "é"}},
	{"many fields", "a.jsonl", "{" + strings.Repeat(`"x":1,`, 2000) + `"ID":1,"name":2}`, idAndName, pairs{"1": "2"}},
	{"concatenated JSON with CR", "a.jsonl", "{\"id\":1,\"name\":2}\r\ufeff{\"id\":3,\"name\":4}\r", idAndName, pairs{"1": "2", "3": "4"}},
	{"detected JSON with spaces", "-", `{ "id": 1, "name": 2 }`, idAndName, pairs{"1": "2"}},
	{"export's fields", "a.jsonl", `{"value":"\u00e9\n","key":"a"}` + "\n \n" + `{"key_base64":"/w==","value_base64":""}`, Options{}, pairs{"a": "é\n", "\xff": ""}},
	{"numbers as written", "a.ndjson", `{"ID":12345678901234567890,"name":1.50e+3}`, idAndName, pairs{"12345678901234567890": "1.50e+3"}},
	{"nested value", "a.jsonl", `{"x":{"id":1},"\u0069d":"a","name":[1, {}]}`, idAndName, pairs{"a": "[1, {}]"}},
	{"whole object", "a.jsonl", ` {"id": "a", "n": 1.0} `, byID, pairs{"a": `{"id": "a", "n": 1.0}`}},

	{"array", "a.json", `[{"id": "a", "n": [1.0, " \u0041"]}, {"id": 2}]`, byID, pairs{"a": `{"id":"a","n":[1.0," \u0041"]}`, "2": `{"id":2}`}},
	{"empty array", "a.json", " [ ]\n", byID, pairs{}},
	{"array of export's fields", "a.json", `[{"key":"a","value":{"b": 1}},{"key":"c","value":"d"}]`, Options{}, pairs{"a": `{"b":1}`, "c": "d"}},
	{"indented objects", "a.json", "{\r\n\t\"id\": 1\r\n}\r\n{\"id\": 2}{\"id\":3}", byID, pairs{"1": `{"id":1}`, "2": `{"id": 2}`, "3": `{"id":3}`}},
	{"concatenated arrays", "a.jsonl", "[{\"id\":1,\"name\":\"\ufeff\"}]\n\ufeff[{\"id\":3,\"name\":4}]", idAndName, pairs{"1": "\ufeff", "3": "4"}},
	{"faults in an array's other fields", "a.json", `[{"id":-1,"x":NaN,"name":"\\"},{"x":"C:\users","id":2,"name":-2}]`, idAndName, pairs{"-1": `\`, "2": "-2"}},
	{"detected array", "-", "[\n\t{\n\t\t\"id\": 1\n\t}\n]", byID, pairs{"1": `{"id":1}`}},
	{"detected array on a long line", "-", `[{"id":1,"name":"` + long + `"}]`, idAndName, pairs{"1": long}},
	{"detected indented object", "-", "{\n\t\"id\": 1\n}", byID, pairs{"1": `{"id":1}`}},

	{"lines", "a.csv", "a,b\t\"c\r\n\r\n \t\r\n  d  ", Options{Format: Lines}, pairs{"a,b\t\"c": "", "  d  ": ""}},
	{"detected lines", "words", "ant\nbee's\n", Options{}, pairs{"ant": "", "bee's": ""}},
	{"detected TSV", "a.txt", "Title\nid\tname\n1\tA, B\n", idAndName, pairs{"1": "A, B"}},
	{"detected CSV", "-", "id,name\n1,Ann\n", idAndName, pairs{"1": "Ann"}},
	{"detected export", "-", `{"key":"a","value":"` + long + `"}`, Options{}, pairs{"a": long}},
}

func TestRowsAreReadAsWritten(t *testing.T) {
	for _, test := range goodInputs {
		got, err := parse(test.name, test.text, test.opts)
		assert.NoError(t, err, test.about)
		assert.Equal(t, test.want, got, test.about)
	}
}

var badInputs = []struct {
	name, text string
	opts       Options
	want       string // a pattern
}{
	{"a.csv", "id,name,age\n", Options{}, "^a.csv:1: `id,name,age` has 3 columns.*--key"},
	{"a.csv", "a,1\nb\n", Options{}, "^a.csv:2: `b` has one column.*--format lines"},
	{"a.csv", "\ntea;1,50\nrum;2,00\n", Options{}, "^a.csv:2: .*--separator ';'"},
	{"a.csv", "Li, Ann;1\nWu, Bo;2\n", Options{}, "--separator ';'"},
	{"a.csv", "a\t1\n", Options{Key: "1"}, `--separator '\\t'`},
	{"a.tsv", "a,1;2\n", Options{}, "--separator ';'"},
	{"a.csv", "Staff\nid;name\n1;Ann\n", Options{Key: "id", Separator: ","}, "^a.csv:2: .*--separator ';'"},
	{"a.csv", "a|id|b;id\n", byID, "^a.csv:1: .*--separator ';'"},
	{"a.csv", "\"a\";\"b\"\n", Options{Separator: ","}, "^a.csv:1: .*--separator ';'"},
	{"a.csv", "Staff\nnr,name\n1,Ann\n", byID, "^a.csv:2: no row has a column named \"id\".*`nr,name`"},
	{"a.csv", "", byID, "^a.csv: .*empty"},
	{"a.csv", "id,nom\n", idAndName, "^a.csv:1: .*`id,nom`; give --value one of"},
	{"a.csv", "id,name,name\n", idAndName, `two columns are named "name"`},
	{"a.csv", "id,n,n\n", byID, `two columns are named "n".*--value`},
	{"a.csv", "id,name\n1,\"A\nB\"\n2\n", byID, "^a.csv:4: `2` has only 1 of the 2"},
	{"a.csv", "id,name\n1,Li, Ann\n", idAndName, "^a.csv:2: .*3 columns but the header has 2"},
	{"a.csv", "ID,,\nid,name,age\n", byID, "^a.csv:2: .*3 columns but the header has 1"},
	{"a.csv", "a,b\n", Options{Key: "3"}, "no column 3"},
	{"a.csv", "a,b\n", Options{Key: "0"}, "counted from 1"},
	{"a.csv", "a,b\n", Options{Key: "1", Value: "b"}, "both column numbers"},
	{"a.csv", "a,1\n,2\n", Options{}, "^a.csv:2: the key is empty.*--key"},
	{"a.csv", "a,1\nb,\"2\nc,3\n", Options{}, "^a.csv:2: a quote opens.*--no-quotes"},
	{"a.tsv", "a\t\"b\" c\n", Options{}, "^a.tsv:1: ` c` follows a closing quote.*--no-quotes"},
	{"a.csv", "a,1\ncaf\xe9,2\n", Options{}, "^a.csv:2: .*not UTF-8"},
	{"a.csv", "a,1\nb,2\rc\n", Options{}, "^a.csv:2: a carriage return"},
	{"a.csv", "id,name\n1,a\r2,b\n", idAndName, "^a.csv:2: .*a carriage return"},
	{"a.csv", "id,name\n1,caf\xe9\n", idAndName, "^a.csv:2: .*not UTF-8.*--encoding NAME"},
	{"a.csv", "id,name,x\n1,a,caf\xe9\n", byID, "^a.csv:2: .*not UTF-8"},
	{"a.csv", "id,Gr\xf6\xdfe\n1,a\n", byID, "^a.csv:1: .*--encoding"},
	{"a.csv", "id;Gr\xf6\xdfe\n1;a\n", Options{Key: "id", Value: "Größe"}, "^a.csv:1: .*--encoding"},
	{"a.csv", "Gr\xf6\xdfe,id\n1,a\n", Options{Key: "Größe"}, "^a.csv:1: .*--encoding"},
	{"a.csv", "i\x00d\x00\n\x00", byID, "^a.csv:1: a zero byte.*--encoding utf-16le"},
	{"a.csv", "id,x,name\n1,a\n", idAndName, "^a.csv:2: `1,a` has only 2 of the 3"},
	{"a.csv", "id,name,\n1,a,b,c\n", idAndName, "4 columns but the header has 3"},
	{"a.csv", "id,name,x\n1,a,\"5 in\n2,b,\"c\"\n", idAndName, "^a.csv:2: .*follows a closing quote"},
	{"a.csv", "id,x,name,y\n" + `1,"a \"b\",c",Ann`, idAndName, "^a.csv:2: .*follows a closing quote"},
	{"a.csv", "id, name\n1, \"Li, Ann\"\n", idAndName, "^a.csv:2: .*--trim"},
	{"a.csv", "\"id\", \"name\"\n", idAndName, "^a.csv:1: .*--trim"},
	{"a.csv", "id,3,\n1,a,b\n", byID, `^a.csv:2: two columns are named "3"`},
	{"a.csv", long[:siftdb.MaxKeySize+1] + ",1", Options{}, "^a.csv:1: a key of 65537 bytes"},
	{"a.csv", strings.Repeat(",", maxCells), Options{}, "more than 1048576 columns"},
	{"a.csv", "ab,xyz", Options{Hex: true}, "^a.csv:1: .*--hex"},

	{"a.jsonl", `{"id":1}`, Options{}, "^a.jsonl:1: unknown field `id`.*--key"},
	{"a.jsonl", `{"key":"a"}`, Options{}, "one key, one value"},
	{"a.jsonl", `{"key":"a","key_base64":"YQ==","value":""}`, Options{}, "one key, one value"},
	{"a.jsonl", `{"key":"a","value_base64":null}`, Options{}, "not a string in base64"},
	{"a.jsonl", `{"key":"a","value":"","expires":"soon"}`, Options{}, "RFC 3339"},
	{"a.jsonl", `{"key":"\ud800x","value":""}`, Options{}, "not JSON at `.ud800x.*surrogate"},
	{"a.jsonl", "{\"id\":1}\n{\"nr\":2}", byID, `^a.jsonl:2: .*no field "id"`},
	{"a.jsonl", `{"key":"a","value":"","expires":"2030-01-31 12:00:00"}`, Options{}, "RFC 3339"},
	{"a.jsonl", `{"id":1,"name":NaN}`, idAndName, `"name" is not valid JSON: it has NaN`},
	{"a.jsonl", `{"id":"\ud800","name":1}`, idAndName, `"id" is not valid JSON.*surrogate`},
	{"a.jsonl", "{\"id\":\"1\",\"name\":\"\xe9\"}", idAndName, "--encoding"},
	{"a.jsonl", `{"id":1,"x":NaN}`, byID, "not JSON"},
	{"a.jsonl", `{"id":1,"name":2,"x":"}`, idAndName, "ends before its object"},
	{"a.jsonl", `{"id":1}`, Options{Trim: true}, "--trim applies to"},
	{"a.jsonl", `{"id":null}`, byID, "the key is `null`"},
	{"a.jsonl", `{"id":1,"id":2}`, byID, "two fields"},
	{"a.jsonl", `{"id":1,}`, byID, "no comma after the last item"},
	{"a.jsonl", "{\"id\":1\n{\"id\":2}", byID, "^a.jsonl:1: not JSON at `{\"id\":2}` on line 2"},
	{"a.jsonl", "{\"id\":1,\"name\":2,\"x\":\"}\n{\"id\":2,\"name\":2}", idAndName, "^a.jsonl:1: not JSON"},
	{"a.jsonl", "id,name\n", byID, "^a.jsonl:1: `id,name` is not a JSON object.*--format"},
	{"a.jsonl", "{\x00\"\x00", byID, "--encoding utf-16le"},
	{"a.jsonl", "{\"id\":\"caf\xe9\"}", byID, "not UTF-8.*--encoding"},
	{"a.jsonl", "{\"Gr\xf6\xdfe\":1,\"id\":2}", Options{Key: "id", Value: "Größe"}, "--encoding"},
	{"a.json", "[\n {\n  \"id\": 1\n },\n {\n  \"nr\": 2\n }\n]", byID, "^a.json:5: `{\"nr\":2}` has no field"},
	{"a.json", "[{\"id\":1},\n[2]]", byID, "^a.json:2: `.2..` is not a JSON object"},
	{"a.json", "[{\"id\":1},\n{\"id\":2}", byID, "^a.json:2: the input ends before its array does"},
	{"a.json", `[{"id":1},]`, byID, "not JSON at `,]`: JSON allows no comma after the last item"},
	{"a.json", `[{"id":1}{"id":2}]`, byID, "not JSON at `{\"id\":2}]`"},
	{"a.json", `[{"id":1}]]`, byID, "`]` is not a JSON object"},

	{"-", "a,1\n", Options{}, "--format"},
	{"a.csv", "a,1\n", Options{Format: "xlsx"}, "unknown format"},
	{"a.csv", "a,1\n", Options{Value: "2"}, "--value needs --key"},
	{"a.csv", "a,1\n", Options{Separator: "::"}, "one character"},
	{"a.csv", "a,1\n", Options{Format: Lines, Key: "1"}, "--key does not apply"},
}

func TestAnErrorNamesTheLineTheCauseAndTheFix(t *testing.T) {
	for _, test := range badInputs {
		_, err := parse(test.name, test.text, test.opts)
		if assert.Error(t, err, test.want) {
			assert.Regexp(t, test.want, err.Error())
		}
	}
}

func FuzzNoInputGivesAnEmptyKeyOrAPanic(f *testing.F) {
	for _, test := range goodInputs {
		f.Add(test.name, test.text[:min(len(test.text), 100)], test.opts.Key, test.opts.Value)
	}
	f.Fuzz(func(t *testing.T, name, text, key, value string) {
		got, _ := parse(name, text, Options{Key: key, Value: value})
		require.NotContains(t, got, "")
	})
}

func FuzzCellsAgreeWithEncodingCSV(f *testing.F) {
	f.Add("a,\"b\"\"\r\n\nc\",\n\n\"\",d\r\n,\n")
	f.Fuzz(func(t *testing.T, text string) {
		reference := csv.NewReader(strings.NewReader(text))
		reference.FieldsPerRecord = -1
		records, err := reference.ReadAll()
		if err != nil || plaintext.CheckText([]byte(strings.ReplaceAll(text, "\r\n", "\n"))) != nil {
			t.Skip("not CSV text")
		}
		s := splitter{source: newSource(strings.NewReader(text), len(text), Options{}), separator: []byte(",")}
		for _, record := range records {
			if joined := strings.Join(record, ""); joined == "" || len(record) == 1 && strings.TrimSpace(joined) == "" {
				continue
			}
			require.NoError(t, s.next())
			require.Equal(t, strings.Join(record, "\x00"), string(bytes.Join(s.cells, []byte{0})))
		}
		require.ErrorIs(t, s.next(), io.EOF)
	})
}
