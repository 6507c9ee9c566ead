package main

import (
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
)

// showProgress keeps one line of standard error up to date with what status
// returns, if it is a terminal and the work is long enough to need it. The
// result clears the line. Status is called from another goroutine.
func showProgress(cmd *cobra.Command, status func() string) (stop func()) {
	stderr := cmd.ErrOrStderr()
	if !isTerminal(stderr) {
		return func() {}
	}
	done := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() {
		width, start := 0, time.Now()
		for tick := time.Tick(200 * time.Millisecond); ; {
			select {
			case <-tick:
				line := fmt.Sprintf("%s (%s)", status(), time.Since(start).Round(time.Second))
				width = max(width, len(line)+len("^C"))
				fmt.Fprintf(stderr, "\r%-*s", width-len("^C"), line)
			case <-done:
				if width > 0 {
					fmt.Fprintf(stderr, "\r%*s\r", width, "")
				}
				return
			}
		}
	})
	return func() {
		close(done)
		drawing.Wait()
	}
}

func progressBar(done, total int64) string {
	const width = 20
	share := min(float64(done)/float64(total), 1)
	return fmt.Sprintf("[%-*s] %2d%%", width, strings.Repeat("=", int(width*share)), int(100*share))
}
