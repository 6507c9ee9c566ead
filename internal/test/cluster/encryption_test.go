package cluster

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb"
	"github.com/siftdb/siftdb/internal/base/layout"
	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/internal/test/harness"
	"github.com/siftdb/siftdb/internal/test/testsize"
	"github.com/siftdb/siftdb/vfs"
)

func (m machine) rekey(t *testing.T, secret int) error {
	return cluster.Rekey(t.Context(), dir, &siftdb.Options{FS: m.disk, EncryptionKey: harness.EncryptionKey(m.secret)}, harness.EncryptionKey(secret))
}

func TestAClusterGetsAKeyAndThenWritesNothingInTheClear(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		leader, _ := w.bootstrap("a", "b")
		w.dial(leader).expect("SET private-key private-value => .OK")
		machines := []machine{w.kill("a"), w.kill("b")}
		w.wrote = func(write harness.Write) { assert.NotContains(t, string(write.Data), "private", write.Path) }
		for _, m := range machines {
			require.NoError(t, m.rekey(t, 1))
			_, err := w.tryStart(m)
			require.ErrorIs(t, err, siftdb.ErrKey)
			for _, folder := range []string{dir, dir + "/raft/log"} {
				for _, path := range harness.Named(t, m.disk, folder, "") {
					data, _ := layout.ReadFile(m.disk, path) // one is a folder
					require.NotContains(t, string(data), "private", path)
				}
			}
			m.secret = 1
			w.start(m)
		}
		leader, _ = w.roles()
		w.dial(leader).expect("SET private-too " + strings.Repeat("private", 1000) + " => .OK")
		w.start(machine{name: "c", disk: vfs.NewMem(), join: leader + ":7000", secret: 1}) // which needs a transfer
		w.roles()
		w.dial("c").expect("GET private-key => private-value")
	})
}

func TestARekeyOfAMemberCanBeRepeatedAfterAnyPowerCut(t *testing.T) {
	inWorld(t, 0, func(t *testing.T, w *world) {
		w.bootstrap("a")
		w.dial("a").expect("SET k v => .OK")
		m := w.kill("a")
		images := imagesAtEachWrite(m.disk, func() { require.NoError(t, m.rekey(t, 1)) })
		for i := 0; i < len(images); i += testsize.Pick(7, 1) {
			m.disk, m.secret = images[i], 0
			require.NoError(t, m.rekey(t, 1))
			m.secret = 1
			w.start(m)
			w.dial("a").expect("GET k => v")
			w.kill("a")
		}
	})
}

func TestMembersMustHaveTheSameKey(t *testing.T) {
	for _, secrets := range [][2]int{{0, 1}, {1, 0}, {1, 2}} {
		inWorld(t, 0, func(_ *testing.T, w *world) {
			founder := func(name string, secret int) machine {
				return machine{name: name, disk: vfs.NewMem(), initial: memberList("a", "b"), secret: secret}
			}
			w.start(founder("a", secrets[0]))
			time.Sleep(time.Millisecond)
			w.requireRefused(founder("b", secrets[1]), "same encryption key")
			w.start(founder("b", secrets[0]))
			leader, _ := w.roles()
			w.requireRefused(machine{name: "c", disk: vfs.NewMem(), join: leader + ":7000", secret: secrets[1]}, "same encryption key")
		})
	}
}
