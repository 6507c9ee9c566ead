// These functions return their results by value, since a pointer to a Go variable would cost an
// allocation and a check.

#include <stdlib.h>
#include <string.h>
#include <rocksdb/c.h>

typedef struct {
	size_t size;
	unsigned char found;
	char *err;
} lookup;

// get copies the value to buf if it fits.
static inline lookup get(rocksdb_t *db, rocksdb_readoptions_t *opts, const char *key, size_t key_size,
		char *buf, size_t buf_size) {
	lookup l = {0};
	rocksdb_get_into_buffer(db, opts, key, key_size, buf, buf_size, &l.size, &l.found, &l.err);
	return l;
}

static inline char *put(rocksdb_t *db, rocksdb_writeoptions_t *opts, const char *key, size_t key_size,
		const char *value, size_t value_size) {
	char *err = NULL;
	rocksdb_put(db, opts, key, key_size, value, value_size, &err);
	return err;
}

static inline char *delete_key(rocksdb_t *db, rocksdb_writeoptions_t *opts, const char *key, size_t key_size) {
	char *err = NULL;
	rocksdb_delete(db, opts, key, key_size, &err);
	return err;
}

static inline char *settle(rocksdb_t *db) {
	char *err = NULL;
	rocksdb_wait_for_compact_options_t *opts = rocksdb_wait_for_compact_options_create();
	rocksdb_wait_for_compact_options_set_flush(opts, 1);
	rocksdb_wait_for_compact(db, opts, &err);
	rocksdb_wait_for_compact_options_destroy(opts);
	return err;
}

// set_bound copies an iterator's end, since RocksDB keeps a pointer to it. It returns the copy, which
// takes the place of the old one.
static inline char *set_bound(rocksdb_readoptions_t *opts, char *old, const char *key, size_t size) {
	char *end = memcpy(realloc(old, size), key, size);
	rocksdb_readoptions_set_iterate_upper_bound(opts, end, size);
	return end;
}

// A pair's key is NULL past the end.
typedef struct {
	const char *key, *value;
	size_t key_size, value_size;
} pair;

static inline pair current(rocksdb_iterator_t *it) {
	pair p = {0};
	if (rocksdb_iter_valid(it)) {
		p.key = rocksdb_iter_key(it, &p.key_size);
		p.value = rocksdb_iter_value(it, &p.value_size);
	}
	return p;
}

static inline pair seek(rocksdb_iterator_t *it, const char *key, size_t key_size) {
	if (key_size) rocksdb_iter_seek(it, key, key_size);
	else rocksdb_iter_seek_to_first(it);
	return current(it);
}

static inline pair next(rocksdb_iterator_t *it) {
	rocksdb_iter_next(it);
	return current(it);
}

static inline size_t count_keys(rocksdb_iterator_t *it) {
	size_t count = 0;
	for (rocksdb_iter_seek_to_first(it); rocksdb_iter_valid(it); rocksdb_iter_next(it)) count++;
	return count;
}

static inline char *finish(rocksdb_iterator_t *it) {
	char *err = NULL;
	rocksdb_iter_get_error(it, &err);
	rocksdb_iter_destroy(it);
	return err;
}
