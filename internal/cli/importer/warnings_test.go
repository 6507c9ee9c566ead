package importer

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func parseWithWarnings(t *testing.T, name, text string, opts Options) (all pairs, warnings []string) {
	opts.Warn = func(err error) { warnings = append(warnings, Advise(err).Error()) }
	all, err := parse(name, text, opts)
	require.NoError(t, err, text)
	return all, warnings
}

func TestDoubtfulRowsAreStoredAsWrittenWithOneWarning(t *testing.T) {
	for _, test := range []struct {
		name, text string
		opts       Options
		want       pairs
		warning    string // a pattern
	}{
		{"a.tsv", "1\t\"\n2\tb\n3\t\"\n", Options{}, pairs{"1": "\n2\tb\n3\t"}, "^a.tsv:1: .*line 3.*--no-quotes"},
		{"a.csv", "id,name\n1,\"\n2,\"\n", idAndName, pairs{"1": "\n2,"}, "^a.csv:2: .*--no-quotes"},
		{"a.csv", "id,name,x\n1,a,\"big\n2,b,c\n3,d,5\"\n", idAndName, pairs{"1": "a"}, "^a.csv:2: .*line 4.*--no-quotes"},
		{"a.tsv", "id\tname\tx\n1\t\"\t\"\n", idAndName, pairs{"1": "\t"}, "^a.tsv:2: .*--no-quotes"},
		{"a.csv", "id, name\n1, a\n2, b\n", idAndName, pairs{"1": " a", "2": " b"}, "^a.csv:2: ` a` .*spaces.*--trim"},
		{"a.csv", "a,1\n\ufeffb,2\n", Options{}, pairs{"a": "1", "\ufeffb": "2"}, "^a.csv:2: .*byte-order mark.*--trim"},
		{"a", "a\nb  \n", Options{}, pairs{"a": "", "b  ": ""}, "^a:2: .*--trim"},
		{"a.csv", "value,key\n1,a\n", Options{}, pairs{"value": "key", "1": "a"}, "^a.csv:1: .*looks like a header.*--key"},
		{"a.csv", "Key,Value\na,1\n", Options{}, pairs{"Key": "Value", "a": "1"}, "^a.csv:1: .*looks like a header.*--key"},
		{"a.csv", "Prices,\n,\na,1\n", Options{}, pairs{"Prices": "", "a": "1"}, "`Prices,`.*title"},
		{"a.csv", "id,name\n1,a\nname,id\nb,2\n", idAndName, pairs{"1": "a", "name": "id", "b": "2"}, "^a.csv:3: .*second header"},
		{"a.csv", "id,name,x\n,,note\n1,a,\n", idAndName, pairs{"1": "a"}, "^a.csv:2: .*skipped"},
		{"a.csv", "id,name,x,y\n1,a,x\r2,b\n", idAndName, pairs{"1": "a"}, "^a.csv:2: column 3.*carriage return"},
	} {
		got, warnings := parseWithWarnings(t, test.name, test.text, test.opts)
		assert.Equal(t, test.want, got, test.text)
		if assert.Len(t, warnings, 1, test.text) {
			assert.Regexp(t, test.warning, warnings[0])
		}
	}
}

func TestOrdinaryRowsCauseNoWarning(t *testing.T) {
	for _, text := range []string{
		"id,name\n1,\"1 Main St\nSpringfield, IL\"\n",
		"id,name\n1,\"a, b, c\nd\ne\"\n",
		"id\tname\n1\t\"two\nlines\"\n2\t\"a\tb\"\n",
		"id , name,x\n1,\" a \", b \n",
		"id,name\nid,a\n1,name\n",
	} {
		_, warnings := parseWithWarnings(t, "a.csv", text, idAndName)
		assert.Empty(t, warnings, text)
	}
}

func TestTheParsersNameNoFlags(t *testing.T) {
	for _, test := range badInputs {
		r, err := NewReader(test.name, strings.NewReader(test.text), test.opts)
		if err == nil {
			_, err = r.Keys()
		}
		// An error with no line number is about the options.
		if message := err.Error(); !strings.HasPrefix(message, test.name+": ") {
			assert.NotContains(t, message, "--")
		}
	}
}
