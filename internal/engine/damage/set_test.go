package damage

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/siftdb/siftdb/internal/base/keys"
)

func span(start, end string) keys.Range { return keys.Range{Start: []byte(start), End: []byte(end)} }

func TestASetFindsALongLossBehindShortOnesAndLeavesValuesOut(t *testing.T) {
	long, short := &Loss{Span: span("a", "z")}, &Loss{Span: span("b", "c")}
	value := &Loss{Span: keys.Single([]byte("m")), OnlyValue: true}
	set := NewSet([]*Loss{short, value, long})
	require.Equal(t, []*Loss{long}, set.Overlapping(span("c", "n")))
	require.Equal(t, []*Loss{long, short}, set.Overlapping(span("", "c")))
	require.Empty(t, set.Overlapping(span("z", "")))
	require.Nil(t, NewSet([]*Loss{value}))
}

func TestOnlyALossThatIsNotRecordedBecomesASuspectAndOnlyOnce(t *testing.T) {
	recorded, met := &Loss{Span: span("a", "b")}, &Loss{Span: span("c", "d")}
	other := errors.New("no damage")
	var suspects Suspects
	require.Same(t, other, suspects.Note(other, nil))
	for _, loss := range []*Loss{recorded, met, {Span: met.Span}} {
		require.Same(t, &loss.Cause, suspects.Note(loss, []*Loss{recorded}))
	}
	require.Equal(t, []*Loss{met}, suspects.All())
}
