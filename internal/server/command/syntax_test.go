package command

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// format undoes parseSyntax, apart from parentheses.
func format(arguments []argument, separator string) string {
	var texts []string
	for _, a := range arguments {
		text := strings.TrimSpace(a.token + " " + map[string]string{
			"string": a.name, "key": a.name, "block": format(a.parts, " "), "oneof": format(a.parts, "|"),
		}[a.kind])
		if a.multiple && !a.optional {
			text += "..."
		}
		if a.optional && a.multiple && !a.multipleToken {
			text = "[" + text + "...]"
		} else if a.optional {
			text = "[" + text + "]"
		}
		if a.multipleToken {
			text += "..."
		}
		texts = append(texts, text)
	}
	return strings.Join(texts, separator)
}

func TestEveryCommandsSyntaxIsParsedWhole(t *testing.T) {
	for _, cmd := range allCommands() {
		assert.Equal(t, strings.NewReplacer("(", "", ")", "").Replace(cmd.syntax), format(parseSyntax(cmd.syntax), " "))
		assert.NotEmpty(t, cmd.summary, cmd.name)
	}
}
