package resident

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/test/testsize"
)

// runtimeMebibytes is what the manual tells users to leave for Go's runtime and their program.
const runtimeMebibytes = 24

var (
	limit     = flag.Int("limit", 16, "the memory limit, in MiB")
	mebibytes = flag.Int("mebibytes", 64, "of keys and values in each store")

	childDir   = flag.String("child-dir", "", "run no test, but one step on the store in this folder")
	childShape = flag.Int("child-shape", 0, "the index of the store's shape")
	childStep  = flag.Int("child-step", 0, "the index of the step")
)

func TestMain(m *testing.M) {
	if flag.Parse(); *childDir == "" {
		m.Run()
		return
	}
	s := shapes[*childShape]
	if err := steps[*childStep].run(store{s, *childDir, uint64(*mebibytes << 20 / (s.keyBytes + s.valueBytes))}); err != nil {
		log.Fatal(err)
	}
	fmt.Print(procNumber("status", "VmHWM"))
}

// procNumber returns the number of a "name: number" line in one of the process's files in /proc.
func procNumber(file, name string) (number int) {
	text, err := os.ReadFile("/proc/self/" + file)
	if err == nil {
		_, rest, _ := strings.Cut(string(text), "\n"+name+":")
		_, err = fmt.Sscan(rest, &number)
	}
	if err != nil {
		log.Fatal(err)
	}
	return number
}

func TestAProcessStaysWithinItsLimitAtEachStepOfAStoresLife(t *testing.T) {
	testsize.SkipUnlessFull(t)
	for shapeIndex, s := range shapes {
		t.Run(s.name, func(t *testing.T) {
			dir := t.TempDir()
			for stepIndex, step := range steps {
				start := time.Now()
				child := exec.CommandContext(t.Context(), "/proc/self/exe", "-child-dir", dir, "-child-shape", strconv.Itoa(shapeIndex),
					"-child-step", strconv.Itoa(stepIndex), "-limit", strconv.Itoa(*limit), "-mebibytes", strconv.Itoa(*mebibytes))
				child.Env, child.Stderr = append(os.Environ(), "GOGC=100", "GOMEMLIMIT=off"), t.Output()
				printed, err := child.Output()
				require.NoError(t, err, step.name)
				kibibytes, err := strconv.Atoi(string(printed))
				require.NoError(t, err)
				t.Logf("%s: %.1f MiB, in %.1f s", step.name, float64(kibibytes)/1024, time.Since(start).Seconds())
				assert.Less(t, kibibytes, (*limit+runtimeMebibytes)<<10, step.name)
			}
		})
	}
}
