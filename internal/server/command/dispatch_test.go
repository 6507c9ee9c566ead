package command

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAnUnauthenticatedClientMayRunOnlyHandshakeCommands(t *testing.T) {
	var allowed []string
	for _, cmd := range allCommands() {
		if err := new(Client).authorize(&request{cmd: cmd}); err == nil {
			allowed = append(allowed, cmd.name)
		} else {
			assert.Equal(t, errNoAuth, err, cmd.name)
		}
	}
	assert.ElementsMatch(t, []string{"hello", "auth", "quit", "reset", "cluster"}, allowed)
}
