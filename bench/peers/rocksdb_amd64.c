//go:build rocksdb

// RocksDB chooses its CRC-32C when it is compiled, and conda-forge's portable build does without the
// CPU's instruction. The dynamic linker prefers this definition of rocksdb::crc32c::Extend to the
// library's, so the log's checksums use the instruction, as in a build for one's own machine.

#include <nmmintrin.h>
#include <stdint.h>
#include <string.h>

uint32_t extend_crc(uint32_t crc, const char *data, size_t size) __asm__("_ZN7rocksdb6crc32c6ExtendEjPKcm");

__attribute__((target("sse4.2"))) uint32_t extend_crc(uint32_t crc, const char *data, size_t size) {
	uint64_t state = (uint32_t)~crc;
	for (uint64_t word; size >= sizeof word; data += sizeof word, size -= sizeof word) {
		memcpy(&word, data, sizeof word);
		state = _mm_crc32_u64(state, word);
	}
	while (size--) state = _mm_crc32_u8(state, *data++);
	return ~state;
}
