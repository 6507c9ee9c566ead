//go:build !unix || aix

package cache

func allocate(size int) []byte { return make([]byte, size) }

// free leaves the memory to the garbage collector.
func free([]byte) {}
