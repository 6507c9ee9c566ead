//go:build unix

package clients

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/test/freeport"
)

// A node is a member that runs as a process, in a folder that all nodes of a test share.
type node struct {
	t       *testing.T
	dir     string
	name    string
	address string
	flags   []string
	prefix  []string // a command that runs the node
	program string   // if not the present kvcli
	cmd     *exec.Cmd
}

func (n *node) log() string {
	text, _ := os.ReadFile(filepath.Join(n.dir, n.name+".log"))
	return string(text)
}

func (n *node) start() *node {
	args := slices.Concat(n.prefix, []string{cmp.Or(n.program, "kvcli"), "--db", n.name, "serve", "--listen", n.address, "--node", n.name}, n.flags)
	log, err := os.OpenFile(filepath.Join(n.dir, n.name+".log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	require.NoError(n.t, err)
	defer log.Close()
	cmd := exec.CommandContext(n.t.Context(), args[0], args[1:]...)
	cmd.Dir, cmd.Stderr, n.cmd = n.dir, log, cmd
	require.NoError(n.t, cmd.Start())
	n.t.Cleanup(func() {
		if _ = cmd.Wait(); n.t.Failed() && cmd == n.cmd { // the test's context kills it
			n.t.Log(n.log())
		}
	})
	return n
}

// newCluster returns the founders of a cluster, which are not started yet.
func newCluster(t *testing.T, dir string, names []string, flags ...string) (nodes []*node) {
	var founders []string
	for _, name := range names {
		founders = append(founders, name+"="+freeport.Address(t))
	}
	for _, name := range names {
		n := &node{t: t, dir: dir, name: name, address: freeport.Address(t), flags: append([]string{"--cluster", strings.Join(founders, ",")}, flags...)}
		nodes = append(nodes, n)
	}
	return nodes
}

func startCluster(t *testing.T, dir string, names []string, flags ...string) []*node {
	nodes := newCluster(t, dir, names, flags...)
	for _, n := range nodes {
		n.start()
	}
	return nodes
}

// kvcli runs a command in the nodes' folder, and returns what it prints.
func (n *node) kvcli(args ...string) string {
	text, _ := kvcliIn(n.t, n.dir, args...).CombinedOutput() // the caller checks the text
	return string(text)
}

// awaitStatus waits until kvcli cluster status matches a pattern, and returns the submatches.
func (n *node) awaitStatus(pattern string, flags ...string) (match []string) {
	n.t.Helper()
	require.EventuallyWithT(n.t, func(t *assert.CollectT) {
		status := n.kvcli(append([]string{"cluster", "status", "--server", n.address}, flags...)...)
		match = regexp.MustCompile(pattern).FindStringSubmatch(status)
		assert.NotNil(t, match, status)
	}, time.Minute, 50*time.Millisecond)
	return match
}

func failoverOptions(nodes []*node) *redis.FailoverOptions {
	options := &redis.FailoverOptions{MasterName: "siftdb"}
	for _, n := range nodes {
		options.SentinelAddrs = append(options.SentinelAddrs, n.address)
	}
	return options
}

func TestAClusterIsOperatedWithKvcli(t *testing.T) {
	dir := t.TempDir()
	writeCertificate(t, dir)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "users"), []byte("user default on >a ~* +@all -@admin\nuser admin on >b +@all"), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "password"), []byte("b\n"), 0o600))
	flags := []string{"--peer-tls-cert", "cert.pem", "--peer-tls-key", "key.pem", "--peer-tls-ca", "cert.pem", "--acl-file", "users", "--metrics", "127.0.0.1:0"}
	admin := []string{"--user", "admin", "--password-file", "password"}
	nodes := startCluster(t, dir, []string{"a", "b", "c"}, flags...)
	a, c := nodes[0], nodes[2]
	peer := a.awaitStatus(` leader +\S+ +(\S+:\d+)`, admin...)[1]
	options := failoverOptions(nodes)
	options.Password, options.SentinelPassword, options.MaxRetries = "a", "a", 20
	client := redis.NewFailoverClient(options)
	defer client.Close()
	require.NoError(t, client.Set(t.Context(), "k", "v", 0).Err())

	change := func(args ...string) string {
		return a.kvcli(slices.Concat([]string{"cluster", "--server", a.address}, args)...)
	}
	assert.Contains(t, change("lead", "c"), "needs a password")
	t.Setenv(passwordVariable, "a")
	assert.Contains(t, change("lead", "c"), "NOPERM")
	require.NoError(t, os.Unsetenv(passwordVariable))
	assert.Equal(t, "c is the leader.\n", change(append(admin, "lead", "c")...))

	// A node with another authority's certificate, or with none, does not get in.
	other := t.TempDir()
	writeCertificate(t, other)
	join := []string{"--join", peer, "--peer-listen", "127.0.0.1:0"}
	stranger := (&node{t: t, dir: other, name: "x", address: freeport.Address(t), flags: slices.Concat(join, flags[:5], []string{dir + "/cert.pem"})}).start()
	plain := (&node{t: t, dir: other, name: "y", address: freeport.Address(t), flags: join}).start()
	require.Eventually(t, func() bool {
		return strings.Contains(stranger.log(), "certificate") && strings.Contains(plain.log(), "TLS")
	}, time.Minute, 20*time.Millisecond)

	d := (&node{t: t, dir: dir, name: "d", address: freeport.Address(t), flags: append(join, flags...)}).start()
	d.awaitStatus(`\ANAME.*\na +follower .*\nb +follower .*\nc +leader .*\nd +follower .* 0\n\z`, admin...)
	assert.Equal(t, "Removed c.\n", change(append(admin, "remove", "c")...))
	require.Error(t, c.cmd.Wait())
	assert.Contains(t, c.log(), "kvcli: this node has been removed")
	require.NoError(t, client.Set(t.Context(), "k2", "v", 0).Err())

	response, err := http.Get(regexp.MustCompile(`http://\S+`).FindString(d.log())) //nolint:noctx // the test's own server
	require.NoError(t, err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)\nsiftdb_cluster_has_leader 1\n.*\nsiftdb_cluster_member_lag_entries\{member="a"\} \d.*\nsiftdb_keys [1-9]`, string(metrics))

	assert.Equal(t, "v", strings.TrimSpace(d.kvcli("--db", "d", "get", "k")))
	assert.Contains(t, d.kvcli("--db", "d", "backup", "--update", "backup"), "Backed up")
	assert.Contains(t, d.kvcli("--db", "restored", "restore", "backup"), "Restored")
	assert.NotContains(t, d.kvcli("--db", "restored", "scan"), "bf:r")
	require.NoError(t, d.cmd.Process.Signal(syscall.SIGTERM))
	require.NoError(t, d.cmd.Wait())
	for _, command := range []string{"put k w", "delete k", "compact", "serve --listen 127.0.0.1:0"} {
		assert.Contains(t, d.kvcli(strings.Fields("--db d "+command)...), "only serve --node may change it")
	}
	assert.Contains(t, d.kvcli("--db", "restored", "cluster", "init", "--node", "restored", "--peer-listen", freeport.Address(t)), "only member")
	alone := (&node{t: t, dir: dir, name: "restored", address: freeport.Address(t)}).start()
	alone.awaitStatus("restored +leader")
	assert.Equal(t, "v", connect(t, redis.Options{Addr: alone.address}).Get(t.Context(), "k").Val())
}

func TestBadFlagsForAClusterNameTheCauseAndCreateNothing(t *testing.T) {
	n := &node{t: t, dir: t.TempDir()}
	for flags, cause := range map[string]string{
		"--cluster a=127.0.0.1:1":                                 "need --node",
		"--node a":                                                "needs --cluster or --join",
		"--node a --cluster b=127.0.0.1:1":                        "does not list this node",
		"--node a --cluster a=127.0.0.1:1":                        "--join, and otherwise make a new one with `kvcli cluster init`",
		"--node a --cluster 127.0.0.1:1":                          "is not NAME=HOST:PORT",
		"--node a --cluster a=127.0.0.1:1,a=127.0.0.1:2":          "given twice",
		"--node a --cluster a=:1":                                 "names one host",
		"--node a --cluster a=127.0.0.1:1,b=192.0.2.1:1":          "--allow-insecure-peers",
		"--node a --join 192.0.2.1:1 --peer-listen :0":            "--allow-insecure-peers",
		"--node a --join 127.0.0.1:1":                             "needs --peer-listen",
		"--node a --join 127.0.0.1:1 --peer-listen 0.0.0.0:0":     "--allow-insecure-peers",
		"--node a --join 127.0.0.1:1 --cluster a=127.0.0.1:2":     "only one of them",
		"--node a/b --join 127.0.0.1:1 --peer-listen 127.0.0.1:0": "is not a node's name",
		"--node a --join 127.0.0.1:1 --advertise :6380":           "--advertise",
		"--node a --join 127.0.0.1:1 --peer-tls-cert c.pem":       "needs all of",
	} {
		assert.Contains(t, n.kvcli(strings.Fields("serve --listen 127.0.0.1:0 "+flags)...), cause, flags)
		assert.NoDirExists(t, filepath.Join(n.dir, "kvdata"), flags)
	}
	_, lone := startServing(t, n.dir)
	assert.Contains(t, n.kvcli("cluster", "status", "--server", lone), "without --node")
}

// This is the program in docs/cluster.md.
func TestARingSpreadsKeysOverTwoClusters(t *testing.T) {
	dir := t.TempDir()
	clusters := map[string][]*node{"one": startCluster(t, dir, []string{"a", "b", "c"}), "two": startCluster(t, dir, []string{"d", "e", "f"})}
	leader := clusters["one"][0].awaitStatus(`\n(\w) +leader`)[1]
	clusters["two"][0].awaitStatus(" leader ")
	ring := redis.NewRing(&redis.RingOptions{
		Addrs: map[string]string{"one": "one", "two": "two"},
		NewClient: func(shard *redis.Options) *redis.Client {
			return redis.NewFailoverClient(failoverOptions(clusters[shard.Addr]))
		},
		HeartbeatFn: func(context.Context, *redis.Client) bool { return true },
	})
	defer ring.Close()
	for i := range 100 {
		require.NoError(t, ring.Set(t.Context(), fmt.Sprint(i), i, 0).Err())
	}
	require.NoError(t, clusters["one"][leader[0]-'a'].cmd.Process.Kill())
	for i := range 100 {
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			value, err := ring.Get(t.Context(), fmt.Sprint(i)).Int()
			assert.NotErrorIs(t, err, redis.Nil, "the key has moved")
			assert.True(c, err == nil && value == i, err)
		}, time.Minute, time.Millisecond)
	}
	keys := connect(t, redis.Options{Addr: clusters["two"][0].address}).DBSize(t.Context()).Val()
	assert.True(t, 20 < keys && keys < 80, keys)
}
