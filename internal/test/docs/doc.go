// Package docs runs the commands and the code in the manual, and checks its
// links. It has only tests.
//
// They run the README's commands, and the Go code there and in docs/library.md. The
// output in the README's console blocks must match, where ... stands for the rest
// of a line. A comment "// prints TEXT" must come true.
package docs
