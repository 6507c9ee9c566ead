package server

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/server/acl"
	"github.com/siftdb/siftdb/internal/server/command"
	"github.com/siftdb/siftdb/internal/test/freeport"
)

// templates are the commands to compare. Each lower-case word is replaced by a
// random one of the choices with that name.
var templates = []string{
	"GET key", "GET key", "SET key value", "SET key value", "SET key value option", "SET key value option option",
	"SET key value option option option", "SETNX key value", "SETEX key duration value", "PSETEX key duration value",
	"MGET key key key", "MSET key value key value", "MSETNX key value key value", "MSET key value key",
	"GETSET key value", "GETDEL key", "GETEX key", "GETEX key option", "GETEX key option option",
	"APPEND key value", "STRLEN key", "INCR key", "DECR key", "INCRBY key value", "DECRBY key value",
	"INCRBYFLOAT key value", "DEL key key", "UNLINK key", "EXISTS key key key", "TYPE key",
	"EXPIRE key duration", "PEXPIRE key duration condition", "EXPIREAT key timestamp condition", "PEXPIREAT key timestamp",
	"PEXPIREAT key timestamp condition condition", "PERSIST key", "TTL key", "PTTL key", "EXPIRETIME key",
	"PEXPIRETIME key", "KEYS pattern", "SCAN 0 MATCH pattern COUNT 1000", "SCAN value COUNT 0", "DBSIZE", "FLUSHDB flush",
	"GETRANGE key index index", "SUBSTR key index index", "SETRANGE key offset value", "DELIFEQ key value",
	"MSETEX count key value", "MSETEX count key value key value option", "MSETEX 2 key value key value option option",
	"SETBIT key offset bit", "SETBIT key offset bit", "GETBIT key offset", "BITCOUNT key", "BITCOUNT key index", "BITCOUNT key index index",
	"BITCOUNT key index index unit", "BITPOS key bit", "BITPOS key bit index", "BITPOS key bit index index", "BITPOS key bit index index unit",
	"RENAME key key", "RENAMENX key key", "COPY key key", "COPY key key copy", "COPY key key copy copy", "TOUCH key key", "RANDOMKEY",
	"MEMORY USAGE key", "MEMORY USAGE key SAMPLES count",
	"MULTI", "EXEC", "EXEC", "EXEC", "DISCARD", "WATCH key key", "WATCH key", "UNWATCH", "rare",
}

// Expiries are far in the past or far in the future, so a difference between
// the servers' clocks cannot change a reply. Each duration is more than twice
// the previous one, so it cannot change the result of GT or LT either.
var choices = map[string][]string{
	"key":       {"a", "b", "ab", "[a]", "c:1", "c:2"},
	"value":     {"0", "1", "-7", "007", "+1", "1.5", "0.1", "-2e3", "1e400", "inf", "x", "", "9223372036854775807", "-9223372036854775808", strings.Repeat("\xff", 20)},
	"index":     {"0", "0", "1", "2", "7", "8", "13", "70", "150", "-1", "-1", "-2", "-9", "-70", "-1000", "x", "9223372036854775807", "-9223372036854775808"},
	"offset":    {"0", "1", "5", "7", "8", "63", "64", "150", "-1", "x", "4294967296"},
	"bit":       {"0", "0", "0", "1", "1", "1", "2", "x"},
	"unit":      {"BIT", "BIT", "bit", "BYTE", "WHAT", "BIT BIT"},
	"count":     {"1", "1", "2", "2", "0", "-1", "3", "x"},
	"copy":      {"REPLACE", "REPLACE", "REPLACE", "DB 0", "DB 99", "DB x", "DB", "WHAT"},
	"duration":  {"100000000", "0", "-5", "x", "9223372036854775807"},
	"timestamp": {"5000000000000", "5000000000499", "7000000000500", "1", "0", "-1", "x", "9000000000000000000"},
	"option":    {"NX", "XX", "GET", "GET", "KEEPTTL", "PERSIST", "IFEQ value", "EX duration", "PX duration", "EXAT timestamp", "PXAT timestamp", "EX", "WHAT"},
	"condition": {"NX", "XX", "XX", "GT", "LT", "WHAT"},
	"pattern":   {"*", "?", "a*", "*b", "c:[1-3]", "c:[^1]", `\[a\]`, "[a]", "[", "[b-a]*", `*\`, ""},
	"flush":     {"SYNC", "WHAT", "WHAT", "WHAT", "WHAT"},
	"rare": {"GET", "NOTHING value value", "EXEC key", "PING", "PING value value", "ECHO value", "SELECT 0", "SELECT 99",
		"ROLE", "READONLY", "READWRITE", "COMMAND GETKEYS MSETEX count key value key value", "COMMAND GETKEYS COPY key key", "COMMAND GETKEYS GET", "COMMAND GETKEYS PING"},
}

func expand(random *rand.Rand, template string) (args []string) {
	for word := range strings.SplitSeq(template, " ") {
		if from := choices[word]; from == nil {
			args = append(args, word)
		} else if choice := from[random.IntN(len(from))]; slices.Contains([]string{"option", "rare", "unit", "copy"}, word) {
			args = append(args, expand(random, choice)...)
		} else {
			args = append(args, choice)
		}
	}
	return args
}

// sameReply compares two replies. It ignores the order of listed keys, and
// small differences in times. Of RANDOMKEY and MEMORY USAGE it compares only whether they find a key.
func sameReply(commands []string, theirs, ours string) bool {
	a, b := strings.Fields(theirs), strings.Fields(ours)
	if slices.Contains(commands, "KEYS") || slices.Contains(commands, "SCAN") {
		slices.Sort(a)
		slices.Sort(b)
	}
	if slices.Contains(commands, "RANDOMKEY") || slices.Contains(commands, "MEMORY") {
		return strings.Count(theirs, "$-1")+strings.Count(theirs, "_") == strings.Count(ours, "$-1")+strings.Count(ours, "_") &&
			strings.Count(theirs, "-ERR") == strings.Count(ours, "-ERR") && theirs[0] == ours[0]
	}
	timed := slices.ContainsFunc(commands, func(name string) bool {
		return strings.HasSuffix(name, "TTL") || strings.HasSuffix(name, "TIME")
	})
	return slices.EqualFunc(a, b, func(a, b string) bool {
		x, _ := strconv.ParseInt(strings.TrimPrefix(a, ":"), 10, 64)
		y, _ := strconv.ParseInt(strings.TrimPrefix(b, ":"), 10, 64)
		fixed := len(commands) == 1 && strings.HasSuffix(commands[0], "TIME") && x >= 5e9 && x < 6e9
		return a == b || timed && !fixed && min(x, y) > 10_000 && max(x, y)-min(x, y) < 2000
	})
}

// startValkey runs the program that $VALKEY_SERVER names, on a loopback port.
func startValkey(t *testing.T, args ...string) *fixture {
	program := os.Getenv("VALKEY_SERVER")
	if program == "" {
		t.Skip("set VALKEY_SERVER to the path of valkey-server, or run .ci/valkey")
	}
	address, err := net.ResolveTCPAddr("tcp", freeport.Address(t))
	require.NoError(t, err)
	args = append(args, "--bind", "127.0.0.1", "--port", strconv.Itoa(address.Port), "--save", "", "--dir", t.TempDir())
	cmd := exec.CommandContext(t.Context(), program, args...)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context kills it, so an error is expected

	f := &fixture{t: t, address: address.String(), connect: func() (net.Conn, error) { return net.DialTCP("tcp", nil, address) }}
	require.Eventually(t, func() bool {
		conn, err := f.connect()
		return err == nil && conn.Close() == nil
	}, time.Minute, 20*time.Millisecond)
	require.Equal(t, cmd.Process.Pid, f.dial().info("process_id"))
	return f
}

// An ACL category must grant the same commands here as in Valkey.
func TestCategoriesMatchValkeys(t *testing.T) {
	reference, commands := startValkey(t).dial(), command.ACLCommands()
	// A member's further commands are a Sentinel's or our own, which a plain Valkey lacks.
	lone := strings.Fields(start(t, Config{}).dial().do("COMMAND LIST"))
	require.Contains(t, lone, "$client|id")
	for _, category := range strings.Fields("read write fast slow string bitmap keyspace connection transaction admin dangerous") {
		theirs := strings.Fields(reference.call("ACL", "CAT", category))
		ours := mustLoadUsers(t, "", "user u +@"+category).Users["u"]
		for i, cmd := range commands {
			if cmd.Categories&acl.Bloom == 0 && slices.Contains(lone, "$"+cmd.Name) {
				assert.Equal(t, slices.Contains(theirs, "$"+cmd.Name), ours.MayRun(i), "%s in @%s", cmd.Name, category)
			}
		}
	}
}

func TestRepliesMatchValkeys(t *testing.T) {
	const seeds, steps = 20, 5000
	reference := startValkey(t)
	for seed := range uint64(seeds) {
		random, f := rand.New(rand.NewPCG(seed, 0)), startTCP(t, Config{})
		theirs, ours := [2]*testClient{reference.dial(), reference.dial()}, [2]*testClient{f.dial(), f.dial()}
		theirs[0].do("FLUSHALL")
		theirs[1].do("HELLO 3")
		ours[1].do("HELLO 3")
		var queued [2][]string
		var history []string
		for range steps {
			who, args := random.IntN(2), expand(random, templates[random.IntN(len(templates))])
			want, got := theirs[who].call(args...), ours[who].call(args...)
			history = append(history, fmt.Sprintf("%d %q => %.100s", who, args, want))
			if !sameReply(append(queued[who], args[0]), want, got) {
				require.Equal(t, want, got, "seed %d, after\n%s", seed, strings.Join(history[max(len(history)-15, 0):], "\n"))
			}
			if want == "+QUEUED" {
				queued[who] = append(queued[who], args[0])
			} else if args[0] == "EXEC" || args[0] == "DISCARD" {
				queued[who] = nil
			}
		}
		f.stop()
	}
}

func TestKeyPermissionsMatchValkeys(t *testing.T) {
	const rules = "on nopass +@all %R~a %W~b %R~ab %W~ab %R~c:* %W~c:1"
	random, theirs, ours := rand.New(rand.NewPCG(1, 1)), startValkey(t).dial(), startTCP(t, mustLoadUsers(t, "", "user u "+rules)).dial()
	theirs.expect("ACL SETUSER u " + rules + " => +OK\n AUTH u x => +OK")
	ours.expect("AUTH u x => +OK")
	for range 20_000 {
		args := expand(random, templates[random.IntN(len(templates))])
		if args[0] == "MULTI" {
			continue
		}
		// A request with two faults may be refused for either.
		if want, got := theirs.call(args...), ours.call(args...); !strings.HasPrefix(want, "-ERR") && !strings.HasPrefix(got, "-ERR") {
			require.Equal(t, strings.HasPrefix(want, "-NOPERM"), strings.HasPrefix(got, "-NOPERM"), "%q", args)
		}
	}
}

func TestAritiesAndKeyPositionsMatchValkeys(t *testing.T) {
	theirs, ours := startValkey(t).dial(), startTCP(t, Config{}).dial()
	info := regexp.MustCompile(`^\*1 \*\d+ \$\S+ (:\S+) \*\d+((?: \+\S+)*) (:\S+ :\S+ :\S+)`)
	describe := func(server *testClient, name string) string {
		match := info.FindStringSubmatch(server.call("COMMAND", "INFO", name))
		require.NotNil(t, match, name)
		arity, flags, keyPositions := match[1], strings.Fields(match[2]), match[3]
		return fmt.Sprint(arity, " ", keyPositions, slices.Contains(flags, "+readonly"), slices.Contains(flags, "+write"))
	}
	names := strings.Split(ours.do("COMMAND LIST"), " $")[1:]
	require.Greater(t, len(names), 70)
	for _, name := range names {
		// Those three subcommands have fewer options here.
		if !strings.HasPrefix(name, "bf.") && !slices.Contains([]string{"client|kill", "client|list", "command|list"}, name) {
			assert.Equal(t, describe(theirs, name), describe(ours, name), name)
		}
	}
}

func TestDoublesMatchValkeys(t *testing.T) {
	random, theirs, ours := rand.New(rand.NewPCG(1, 1)), startValkey(t).dial(), startTCP(t, Config{}).dial()
	for range 1000 {
		rate := fmt.Sprintf("0.%de-%d", 1+random.IntN(1<<random.IntN(20)), random.IntN(14))
		theirs.call("ZADD", "z", rate, "member")
		ours.expect("FLUSHALL => +OK\n BF.RESERVE f " + rate + " 1 => +OK\n BF.INFO f ERROR => " + theirs.do("ZSCORE z member"))
	}
}

func TestReportsOfValkeyCliMatchValkeys(t *testing.T) {
	reference, f := startValkey(t), startTCP(t, Config{})
	cli := func(server *fixture, args ...string) string {
		host, port, _ := net.SplitHostPort(server.address)
		program := filepath.Join(filepath.Dir(os.Getenv("VALKEY_SERVER")), "valkey-cli")
		output, err := exec.CommandContext(t.Context(), program, append([]string{"-h", host, "-p", port}, args...)...).CombinedOutput()
		require.NoError(t, err, string(output))
		return string(output)
	}
	for _, server := range []*fixture{reference, f} {
		server.dial().expect("MSET a 1 b " + strings.Repeat("v", 100) + " c 123 => +OK")
		assert.Contains(t, cli(server, "--bigkeys"), "3 strings with 104 bytes")
		assert.Regexp(t, `Biggest +string found ["']+b["']+ has`, cli(server, "--memkeys"))
	}
	f.dial().expect("BF.RESERVE f 0.01 100000 => +OK")
	assert.Regexp(t, `Biggest +bloomfltr found ["']+f["']+ has 12\d{4} bytes`, cli(f, "--memkeys"))
	assert.Contains(t, cli(f, "help", "bitpos"), "key bit [start [end [BYTE|BIT]]]")
}
