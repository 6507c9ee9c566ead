package command

import (
	"errors"
	"strings"

	"github.com/siftdb/siftdb/internal/server/cluster"
	"github.com/siftdb/siftdb/internal/server/diskbloom"
	"github.com/siftdb/siftdb/internal/server/memory"
	"github.com/siftdb/siftdb/internal/server/resp"
)

const (
	errSyntax     resp.ReplyError = "ERR syntax error"
	errNotInteger resp.ReplyError = "ERR value is not an integer or out of range"
	errNoAuth     resp.ReplyError = "NOAUTH Authentication required."
	errKeyDenied  resp.ReplyError = "NOPERM No permissions to access a key"
	errLongReply  resp.ReplyError = "ERR reply is larger than the server's limit"
)

func wrongArity(name string) error {
	if strings.HasPrefix(name, "bf.") {
		name = strings.ToUpper(name)
	}
	return resp.Errorf("ERR wrong number of arguments for '%s' command", name)
}

// errorText returns the text of the error reply for err.
func errorText(err error) string {
	if reply, ok := errors.AsType[resp.ReplyError](err); ok {
		return string(reply)
	}
	if unavailable, ok := errors.AsType[cluster.Error](err); ok {
		return string(unavailable)
	}
	if errors.Is(err, memory.ErrFull) {
		return "OOM " + err.Error()
	}
	return "ERR " + err.Error()
}

// isClientError reports whether err rejects a request. Any other error from a
// command is a failure of the store, which may have interrupted the command
// partway.
func isClientError(err error) bool {
	_, isReply := errors.AsType[resp.ReplyError](err)
	_, isLimit := errors.AsType[diskbloom.LimitError](err)
	return isReply || isLimit
}

func parseInt(arg []byte) (int64, error) {
	n, ok := resp.ParseInt(arg)
	if !ok {
		return 0, errNotInteger
	}
	return n, nil
}

// keyword returns an option's name in upper case. It truncates a long argument
// to 32 bytes, which is still too long to match any option.
func keyword(arg []byte) string { return strings.ToUpper(string(arg[:min(len(arg), 32)])) }
