// Wasm is the playground's program. It gives the page one function, bloom,
// which takes a request and returns a reply, both in JSON.
package main

import (
	"encoding/json"
	"syscall/js"

	"github.com/siftdb/siftdb/examples/playground/internal/board"
	"github.com/siftdb/siftdb/internal/cli/sizing"
)

type request struct {
	Action string // "reset" comes first; then "view", "add", "fill", "find" or "calculate"
	Key    string
	Bits   uint64
	Probes int
	Given  sizing.Given
}

type reply struct {
	board.View
	Key     string      `json:"key"`
	Tries   int         `json:"tries"`
	Table   [][3]string `json:"table"`
	Reasons []string    `json:"reasons"`
	Warning string      `json:"warning"`
	Error   string      `json:"error"`
}

type session struct{ board *board.Board }

func (s *session) handle(text string) (out reply, err error) {
	var in request
	if err := json.Unmarshal([]byte(text), &in); err != nil {
		return out, err
	}
	out.Key = in.Key
	switch in.Action {
	case "calculate":
		answer, err := in.Given.Calculate()
		if err == nil {
			out.Table, out.Reasons, out.Warning = answer.Table(), answer.Reasons(), answer.Warning
		}
		return out, err
	case "reset":
		if s.board, err = board.New(in.Bits, in.Probes); err != nil {
			return out, err
		}
	case "add":
		s.board.Add(in.Key)
	case "fill":
		s.board.Fill(25)
	case "find":
		out.Key, out.Tries = s.board.FindFalsePositive(100_000)
	}
	out.View, err = s.board.View(out.Key)
	return out, err
}

func main() {
	var s session
	js.Global().Set("bloom", js.FuncOf(func(_ js.Value, args []js.Value) any {
		out, err := s.handle(args[0].String())
		if err != nil {
			out.Error = err.Error()
		}
		text, _ := json.Marshal(out) // fails only for NaN, which no rate is
		return string(text)
	}))
	select {}
}
