package clients

import (
	"bufio"
	"errors"
	"log"
	"os"
	"os/exec"
	"regexp"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
)

const passwordVariable = "KVCLI_PASSWORD"

// TestMain puts kvcli on the PATH. It builds that in its own module, so with the dependencies that users get.
// Set GOFLAGS=-race for a kvcli with the race detector.
func TestMain(m *testing.M) {
	bin, err := os.MkdirTemp("", "kvcli")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(bin)
	if output, err := exec.Command("go", "build", "-C", "../../..", "-o", bin, "./cmd/kvcli").CombinedOutput(); err != nil {
		log.Panicf("%v: %s", err, output)
	}
	err = errors.Join(
		os.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH")),
		os.Setenv("GORACE", "atexit_sleep_ms=0"), // the race detector otherwise sleeps for a second in every process
	)
	if err != nil {
		log.Panic(err)
	}
	logging.Disable() // it would print each connection that a test breaks
	m.Run()
}

func succeed(t *testing.T, cmd *exec.Cmd) {
	t.Helper()
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
}

// kvcliIn returns a command that runs in dir, on the default store there.
func kvcliIn(t *testing.T, dir string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "kvcli", args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "KVCLI_DB=kvdata")
	return cmd
}

// startServing runs kvcli serve on a free loopback port.
func startServing(t *testing.T, dir string, flags ...string) (cmd *exec.Cmd, address string) {
	cmd = kvcliIn(t, dir, append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	log, err := cmd.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // an error is expected: the process was killed, or the test has already waited for it
	line, _ := bufio.NewReader(log).ReadString('\n')
	match := regexp.MustCompile(`msg=serving address=(\S+)`).FindStringSubmatch(line)
	require.NotNil(t, match, line)
	return cmd, match[1]
}

func connect(t *testing.T, options redis.Options) *redis.Client {
	options.MaxRetries, options.DialerRetries, options.ReadTimeout = -1, 1, time.Minute
	client := redis.NewClient(&options)
	t.Cleanup(func() { client.Close() })
	return client
}
