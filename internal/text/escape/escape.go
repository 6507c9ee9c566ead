// Package escape makes stored bytes safe to show on a terminal.
package escape

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

const hexDigits = "0123456789abcdef"

// Append appends text to dst, and escapes every character that a terminal would
// interpret. Tab, newline, carriage return and backslash become \t, \n, \r and \\.
// The bytes of any other Unsafe character, and bytes that are not UTF-8, become
// \xNN. Different inputs give different outputs.
func Append(dst, text []byte) []byte {
	for len(text) > 0 {
		plain := 0
		for plain < len(text) && ' ' <= text[plain] && text[plain] <= '~' && text[plain] != '\\' {
			plain++
		}
		dst, text = append(dst, text[:plain]...), text[plain:]
		if len(text) > 0 {
			r, size := utf8.DecodeRune(text)
			dst, text = appendRune(dst, r, text[:size]), text[size:]
		}
	}
	return dst
}

func appendRune(dst []byte, r rune, encoded []byte) []byte {
	if i := strings.IndexRune("\t\n\r\\", r); i >= 0 {
		return append(dst, '\\', `tnr\`[i])
	}
	if invalid := r == utf8.RuneError && len(encoded) == 1; !invalid && !Unsafe(r) {
		return append(dst, encoded...)
	}
	for _, b := range encoded {
		dst = append(dst, '\\', 'x', hexDigits[b>>4], hexDigits[b&0xf])
	}
	return dst
}

// Parse reverses Append. Any other use of a backslash is an error.
func Parse(text string) ([]byte, error) {
	var data []byte
	for {
		plain, rest, found := strings.Cut(text, `\`)
		data = append(data, plain...)
		if !found {
			return data, nil
		}
		if rest == "" || !strings.ContainsRune(`tnr\x`, rune(rest[0])) {
			return nil, errBadEscape
		}
		value, _, tail, err := strconv.UnquoteChar(text[len(plain):], 0)
		if err != nil {
			return nil, errBadEscape
		}
		data, text = append(data, byte(value)), tail
	}
}

var errBadEscape = errors.New(`a backslash must start one of \\, \t, \n, \r and \xNN`)

// Unsafe reports whether r can move the cursor, start an escape sequence or
// reorder the text around it.
func Unsafe(r rune) bool {
	return unicode.IsControl(r) || r >= 0x61c && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// String is Append for a string.
func String(text string) string {
	return string(Append(nil, []byte(text)))
}

// Line joins the lines of a message into one, and escapes it. Unlike String, it
// does not double backslashes, so Windows paths and quoted text stay readable.
func Line(message string) string {
	parts := strings.Split(strings.ReplaceAll(strings.TrimSpace(message), "\n", "; "), `\`)
	for i, part := range parts {
		parts[i] = String(part)
	}
	return strings.Join(parts, `\`)
}

// Text escapes a whole value for display. Unlike Append, it leaves tabs, newlines
// and backslashes as they are.
func Text(text []byte) []byte {
	safe := make([]byte, 0, len(text))
	for {
		i := bytes.IndexAny(text, "\t\n\\")
		if i < 0 {
			return Append(safe, text)
		}
		safe, text = append(Append(safe, text[:i]), text[i]), text[i+1:]
	}
}

// JSON replaces each Unsafe character in the JSON string at text[start:] with a
// \uNNNN escape, because JSON allows some of them unescaped. The string decodes
// to the same text as before.
func JSON(text []byte, start int) []byte {
	for start < len(text) && text[start] <= '~' {
		start++
	}
	if !bytes.ContainsFunc(text[start:], Unsafe) {
		return text
	}
	rest := string(text[start:])
	text = text[:start]
	for _, r := range rest {
		if Unsafe(r) {
			text = fmt.Appendf(text, `\u%04x`, r)
		} else {
			text = utf8.AppendRune(text, r)
		}
	}
	return text
}
