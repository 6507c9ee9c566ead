//go:build !linux

package cpu

func adviseHugePages([]byte) {}

// AvoidHugePages does nothing on this system.
func AvoidHugePages([]byte) {}
