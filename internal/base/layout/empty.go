package layout

import (
	"slices"
	"strings"
)

// Occupant returns the first of a folder's names that keeps a new store out of it, or "" if the
// folder counts as empty. Everything that makes a store asks this, so all of them take the same folders.
func Occupant(names []string) string {
	for _, name := range names {
		if !IsHarmless(name) {
			return name
		}
	}
	return ""
}

// IsHarmless reports whether a folder that has this name in it still counts as empty. That is so for hidden
// files, for lost+found, and for those of a store's files that may be there before its first manifest.
func IsHarmless(name string) bool {
	harmless := []string{Lock, NextManifest, History, History + Temporary, NextHistory, NextHistory + Temporary, Mark, Mark + Temporary, Reserve, "lost+found"}
	return strings.HasPrefix(name, ".") || slices.Contains(harmless, name)
}
