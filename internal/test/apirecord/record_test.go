package main

import (
	"maps"
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// sources maps the files of a test module to their text.
type sources map[string]string

var supportFiles = sources{
	"go.mod":                    "module example.com/db\ngo 1.26\n",
	"cmd/tool/main.go":          "package main\nfunc Exported() {}\nfunc main() {}",
	"internal/engine/engine.go": "package engine\ntype Token struct{ _ struct{} }",
	"internal/base/base.go": `package base
		type Error struct{ File string; line int }
		func (*Error) Error() string { return "" }
		type Hidden struct{}`,
}

// recordOf returns the record of a module that has the files and supportFiles.
func recordOf(t *testing.T, files sources) ([]string, error) {
	t.Helper()
	return record(moduleOf(t, files))
}

func moduleOf(t *testing.T, files sources) *module {
	t.Helper()
	all, tree, dir := maps.Clone(supportFiles), fstest.MapFS{}, t.TempDir()
	maps.Copy(all, files)
	for name, text := range all {
		tree[name] = &fstest.MapFile{Data: []byte(text)}
	}
	require.NoError(t, os.CopyFS(dir, tree))
	m, err := load(dir)
	require.NoError(t, err)
	return m
}

// rootPackage returns a root package that has the declarations and imports the internal packages.
func rootPackage(declarations string) sources {
	return sources{"db.go": `package db
		import ("example.com/db/internal/base"; "example.com/db/internal/engine")
		var (_ base.Error; _ engine.Token)
		` + declarations}
}

const everyKindOfName = `
	const Limit = 1 << 10
	const Fast Mode = 1
	var Default *DB
	type Mode uint8
	func (Mode) String() string { return "" }
	type Option func(*config)
	type config struct{ size int }
	func Open(dir string, opts ...Option) (db *DB, err error) { return }
	type reader struct{ Hits int; Name bool }
	func (*reader) Get(key []byte) map[string][2]int { return nil }
	type DB struct { reader; Name string "json:\"name\""; size int }
	func (*DB) Check() *base.Error { return nil }
	func (*DB) close() {}
	type Outer struct{ *Mode }
	type closer interface{ Close() error }
	type File interface { closer; Events() <-chan struct{ N int } }
	type Sealed interface{ seal() }
	type Corrupt = base.Error
	type Bytes = []byte
	type List[T any] struct{ Head T }
	func Sum[T ~int | uint](List[T]) (sum T) { return }
`

func TestTheRecordHasALineForEachPublicName(t *testing.T) {
	files := rootPackage(everyKindOfName)
	files["sub/sub.go"] = "package sub\nimport \"example.com/db\"\ntype Mode = db.Mode\nfunc Last(*db.Corrupt) {}"
	lines, err := recordOf(t, files)
	require.NoError(t, err)
	assert.Equal(t, []string{
		"pkg db, const Fast Mode = 1",
		"pkg db, const Limit untyped int = 1024",
		"pkg db, func Open(string, ...Option) (*DB, error)",
		"pkg db, func Sum[$0 interface{~int | uint}](List[$0]) $0",
		"pkg db, method (*Corrupt) Error() string",
		"pkg db, method (*DB) Check() *Corrupt",
		"pkg db, method (*DB) Get([]byte) map[string][2]int",
		"pkg db, method (Mode) String() string",
		"pkg db, method (Outer) String() string",
		"pkg db, type Bytes = []byte",
		"pkg db, type Corrupt struct",
		"pkg db, type Corrupt struct, File string",
		"pkg db, type DB struct",
		"pkg db, type DB struct, Hits int",
		"pkg db, type DB struct, Name string `json:\"name\"`",
		"pkg db, type File interface",
		"pkg db, type File interface, Close() error",
		"pkg db, type File interface, Events() <-chan struct{N int}",
		"pkg db, type List[$0 interface{}] struct",
		"pkg db, type List[$0 interface{}] struct, Head $0",
		"pkg db, type Mode uint8",
		"pkg db, type Option func(*unexported)",
		"pkg db, type Outer struct",
		"pkg db, type Outer struct, embedded Mode *Mode",
		"pkg db, type Sealed interface",
		"pkg db, type Sealed interface, unexported methods",
		"pkg db, var Default *DB",
		"pkg db/sub, func Last(*db.Corrupt)",
		"pkg db/sub, type Mode = db.Mode",
	}, lines)
}

// recordAfter returns the record of everyKindOfName, with the replacements made in every file.
func recordAfter(t *testing.T, oldNew ...string) []string {
	t.Helper()
	files := rootPackage(everyKindOfName)
	maps.Copy(files, supportFiles)
	original := maps.Clone(files)
	for name, text := range files {
		files[name] = strings.NewReplacer(oldNew...).Replace(text)
	}
	require.Equal(t, len(oldNew) == 0, maps.Equal(original, files), "the replacement must match")
	lines, err := recordOf(t, files)
	require.NoError(t, err)
	return lines
}

func TestEachKindOfBreakChangesTheRecord(t *testing.T) {
	before := recordAfter(t)
	for name, oldNew := range map[string][]string{
		"a function is removed":            {"func Open", "func open"},
		"a parameter changes type":         {"dir string", "dir []byte"},
		"a parameter stops being variadic": {"...Option", "[]Option"},
		"a result is removed":              {"db *DB, err error", "db *DB"},
		"a method is removed":              {"Check()", "check()"},
		"a method needs a pointer":         {"(Mode) String", "(*Mode) String"},
		"a promoted method changes":        {"key []byte", "key string"},
		"a type is no longer embedded":     {"{ reader;", "{ r reader;"},
		"a field changes type":             {"Name string", "Name []byte"},
		"a promoted field is removed":      {"Hits int;", ""},
		"a tag changes":                    {"json:", "xml:"},
		"a constant changes value":         {"1 << 10", "1 << 11"},
		"a constant gains a type":          {"Limit =", "Limit int ="},
		"a variable changes type":          {"Default *DB", "Default DB"},
		"an underlying type changes":       {"uint8", "int8"},
		"an interface gains a method":      {"Close() error", "Close() error; Sync()"},
		"an interface becomes sealed":      {"{ closer;", "{ closer; seal();"},
		"a channel changes direction":      {"<-chan", "chan<-"},
		"a constraint narrows":             {"~int", "int"},
		"an alias becomes a defined type":  {"Bytes =", "Bytes"},
		"an aliased type loses a field":    {"File string;", ""},
		"an aliased type loses a method":   {"(*Error) Error", "(*Error) text"},
		"a released method is engine-only": {"func (*DB) Check(", "// Only the engine can call it.\nfunc (*DB) Check(engine.Token"},
		"a released type is engine-only":   {"type Sealed", "// Only the engine can use it.\ntype Sealed"},
		"a method is added":                {"close()", "Close()"},
	} {
		t.Run(name, func(t *testing.T) { assert.NotEqual(t, before, recordAfter(t, oldNew...)) })
	}
}

func TestChangesThatUsersCannotSeeLeaveTheRecordAlone(t *testing.T) {
	before := recordAfter(t)
	for name, oldNew := range map[string][]string{
		"a parameter is renamed":          {"dir string", "path string"},
		"unexported types are renamed":    {"reader", "getter", "config", "settings"},
		"an unexported field is added":    {"size int", "size, count int"},
		"a promoted method moves":         {"(*reader) Get", "(*DB) Get"},
		"an aliased type is renamed":      {"base.Error", "base.Fault", "type Error", "type Fault", "(*Error)", "(*Fault)"},
		"an aliased type moves to public": {"*base.Error", "*Corrupt", "Corrupt = base.Error", "Corrupt struct{ File string }\nfunc (*Corrupt) Error() string { return \"\" }"},
	} {
		t.Run(name, func(t *testing.T) { assert.Equal(t, before, recordAfter(t, oldNew...)) })
	}
}

const engineOnlyArena = `
	// An Arena holds memory. Only the engine
	// can use it.
	type Arena struct{ Owner base.Hidden }
	func (*Arena) Release(base.Hidden) {}
`

func TestEngineOnlyNamesAreLeftOut(t *testing.T) {
	lines, err := recordOf(t, rootPackage(engineOnlyArena+`
		// NewArena returns an arena. Only
		// the engine can call it.
		func NewArena(engine.Token) *Arena { return nil }
		type Table struct{ inner }
		// Only the engine can call it.
		func (*Table) Use(_ engine.Token, a *Arena) {}
		type inner struct{}
		// Only the engine can call it.
		func (inner) Promoted(engine.Token) {}
		type (
			// Only the engine can use it.
			Hidden = base.Hidden
			Size int
		)`))
	require.NoError(t, err)
	assert.Equal(t, []string{"pkg db, type Size int", "pkg db, type Table struct"}, lines)
}

func TestNamesThatBreakTheRulesAreRefused(t *testing.T) {
	const sentence = "// Only the engine can call it.\n"
	for _, c := range []struct{ source, message string }{
		{"func F(engine.Token) {}", "db.F takes an engine.Token, but"},
		{"type T int\nfunc (T) M(engine.Token) {}", "db.T.M takes an engine.Token, but"},
		{sentence + "func F() {}", "db.F has the sentence"},
		{sentence + "func F(int, engine.Token) {}", "db.F has the sentence"},
		{sentence + "func F(*engine.Token) {}", "db.F has the sentence"},
		{"type T int\n" + sentence + "func (T) M() {}", "db.T.M has the sentence"},
		{"func F(int, engine.Token) {}", "db.F mentions the internal type db/internal/engine.Token"},
		{"type I interface{ M(engine.Token) }", "db.I mentions the internal type"},
		{"var V map[string][]func() *base.Hidden", "db.V mentions the internal type db/internal/base.Hidden"},
		{"type T struct{ base.Hidden }", "db.T.Hidden mentions the internal type"},
		{"type L[T any] []T\nvar V L[base.Hidden]", "db.V mentions the internal type"},
		{"type A = []base.Hidden", "db.A mentions the internal type"},
		{engineOnlyArena + "func F() *Arena { return nil }", "db.F mentions the engine-only type db.Arena"},
		{engineOnlyArena + "type T struct{ A []Arena }", "db.T.A mentions the engine-only type"},
		{engineOnlyArena + "type A = Arena", "db.A mentions the engine-only type"},
		{"// Only the engine can use it.\ntype A = int\nconst C A = 1", "db.C mentions the engine-only type"},
	} {
		_, err := recordOf(t, rootPackage(c.source))
		assert.ErrorContains(t, err, c.message, c.source)
	}
}

func TestOnlyTheEnginesNamesAreListedAsSuch(t *testing.T) {
	m := moduleOf(t, rootPackage(`
		type DB struct{}
		func Open() {}
		func (*DB) Get() {}
		// Only the engine can call it.
		func (*DB) Peek(engine.Token) {}
		// Only the engine can call it.
		func Make(engine.Token) {}
		// Only the engine can use it.
		type Plan struct{ Steps int }`))
	assert.Equal(t, []string{"db DB.Peek", "db Make", "db Plan"}, engineOnlyNames(m))
}
