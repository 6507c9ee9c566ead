//go:build !(linux || darwin || freebsd || netbsd || openbsd || dragonfly)

package folder

import "os"

// bindOS holds the folder open. Windows then refuses to rename or remove it, or a
// folder above it. A link in the path could still change, which the FS notices.
func (h *Handle) bindOS() error {
	dir, err := os.Open(h.Dir)
	if err == nil {
		h.held = append(h.held, dir)
	}
	return err
}

// CopyOwnership does nothing here. On Windows, a file inherits its folder's access rights.
func (h *Handle) CopyOwnership(string) {}
