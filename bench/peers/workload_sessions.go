package main

import (
	"errors"
	"fmt"
	"os/exec"
	"time"
)

const waves = 5

// A sessionRun works in waves, each of which does the same work and starts on a tick of the clock. A
// session expires at the second tick after it was last written. The process is stopped between the end
// of a wave and the next tick. So the same sessions are live at each operation, whatever the engine's
// speed, and a fast engine gains no idle time for compaction.
type sessionRun struct {
	*client
	expirer      expirer
	showsExpired bool
	perWave      uint64 // an even number
	period       time.Duration
	start        time.Time
	created      uint64
}

func (t *trial) sessions() error {
	r := &sessionRun{
		showsExpired: t.engine.showsExpired,
		perWave:      t.Keys / waves &^ 1,
		period:       max(t.Limit/waves, time.Second).Truncate(time.Second), // the peers count whole seconds
	}
	var err error
	if r.client, err = t.open(usualData(waves*r.perWave, orderRandom), setup{ttl: 2 * r.period}); err != nil {
		return err
	}
	expirer, ok := r.store.(expirer)
	if !ok {
		return errUnsupported
	}
	r.expirer = expirer
	return t.runWorkload(func() error { return r.run(t) }, r.check)
}

func (r *sessionRun) tick(wave uint64) time.Time { return r.start.Add(time.Duration(wave) * r.period) }

func (r *sessionRun) run(t *trial) error {
	r.start = time.Now().Truncate(time.Second).Add(time.Second)
	for wave := range uint64(waves) {
		if err := freezeUntil(r.tick(wave)); err != nil {
			return err
		}
		deadline := r.tick(wave + 2)
		if wave == waves-1 { // these must outlast the wait for a quiet store, however long that takes
			deadline = deadline.Add(time.Hour)
		}
		err := t.repeat(r.perWave, time.Until(r.tick(wave+1)), func(uint64) error { return r.step(deadline) })
		if (err == nil || errors.Is(err, errWrongAnswer)) && time.Now().After(r.tick(wave+1)) {
			err = errTimeLimit // the last lookup may have come after its session expired
		}
		if err != nil {
			r.created = 0 // the clock has moved on, so check cannot tell which sessions are live
			return err
		}
	}
	return freezeUntil(r.tick(waves))
}

// step creates a session, and visits one from each of the last two waves. Sessions with even numbers
// are renewed once, in the wave after their first.
func (r *sessionRun) step(deadline time.Time) error {
	n := r.created
	r.created++
	err := r.write(n, 0, deadline)
	renews := n%2 == 0
	if err == nil && n >= r.perWave {
		if err = r.getPresent(r.data.loaded(n-r.perWave), 0); err == nil && renews {
			err = r.write(n-r.perWave, 1, deadline)
		}
	}
	switch {
	case err != nil || n < 2*r.perWave:
		return err
	case renews:
		return r.getPresent(r.data.loaded(n-2*r.perWave), 1)
	}
	return r.getExpired(r.data.loaded(n - 2*r.perWave))
}

func (r *sessionRun) write(n uint64, version uint8, deadline time.Time) error {
	key, value := r.pair(r.data.loaded(n), version)
	return r.expirer.putUntil(key, value, deadline)
}

func (r *sessionRun) getExpired(i uint64) error {
	err := r.lookUp(i, 0)
	if err == nil && r.found && (!r.showsExpired || !r.correct) {
		return fmt.Errorf("%w: key %x was found after it expired", errWrongAnswer, r.key)
	}
	return err
}

// check expects only the sessions that the last wave wrote. An engine that shows expired keys has one
// TTL for all, so any session may or may not be left in it.
func (r *sessionRun) check() error {
	if r.created == 0 || r.showsExpired {
		return nil
	}
	live := make(map[uint64]uint8)
	for n := r.created - r.perWave; n < r.created; n++ {
		live[r.data.loaded(n)] = 0
		if n%2 == 0 {
			live[r.data.loaded(n-r.perWave)] = 1
		}
	}
	return r.expectOnly(func(i uint64) (uint8, bool) {
		version, ok := live[i]
		return version, ok
	})
}

// freezeUntil stops every thread of this process until the given time. A stopped process cannot wake
// itself, so a shell does both.
func freezeUntil(when time.Time) error {
	for wait := time.Until(when); wait > 0; wait = time.Until(when) {
		script := fmt.Sprintf("kill -STOP $PPID; sleep %.3f; kill -CONT $PPID", wait.Seconds())
		if err := exec.Command("sh", "-c", script).Run(); err != nil {
			return fmt.Errorf("stopping the process between waves: %w", err)
		}
	}
	return nil
}
