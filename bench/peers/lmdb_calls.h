// Each function here combines the calls of one step, so that the step costs one cgo call.

#include <stdlib.h>
#include <lmdb.h>

// A reader keeps its handles from one operation to the next, as LMDB's manual advises. Each operation
// renews them, and so sees the latest commit.
typedef struct {
	MDB_txn *txn;
	MDB_cursor *cursor;
	MDB_dbi dbi;
	int count; // of the pairs below, which point into the map
	struct { MDB_val key, value; } pairs[CHUNK];
} lmdb_reader;

static inline int lmdb_open_reader(MDB_env *env, lmdb_reader *r) {
	int rc = mdb_txn_begin(env, NULL, MDB_RDONLY, &r->txn);
	if (!rc) rc = mdb_dbi_open(r->txn, NULL, 0, &r->dbi);
	if (!rc) rc = mdb_cursor_open(r->txn, r->dbi, &r->cursor);
	mdb_txn_reset(r->txn);
	return rc;
}

// lmdb_get leaves the value in the first pair. It is valid until the transaction is reset.
static inline int lmdb_get(lmdb_reader *r, char *key, size_t key_size) {
	MDB_val k = {key_size, key};
	int rc = mdb_txn_renew(r->txn);
	return rc ? rc : mdb_get(r->txn, r->dbi, &k, &r->pairs[0].value);
}

// lmdb_read fills the pairs, from the cursor's next one up to a key that is not before end, if there
// is an end. It returns MDB_NOTFOUND if no more follow.
static inline int lmdb_read(lmdb_reader *r, MDB_cursor_op op, char *end, size_t end_size) {
	MDB_val bound = {end_size, end};
	for (r->count = 0; r->count < CHUNK; r->count++, op = MDB_NEXT) {
		MDB_val *key = &r->pairs[r->count].key, *value = &r->pairs[r->count].value;
		int rc = mdb_cursor_get(r->cursor, key, value, op);
		if (rc) return rc;
		// A program in C would touch the value now, and the wait for it would overlap the next steps.
		__builtin_prefetch((char *)value->mv_data + value->mv_size / 2);
		__builtin_prefetch((char *)value->mv_data + value->mv_size - 1);
		if (end_size && mdb_cmp(r->txn, r->dbi, key, &bound) >= 0) return MDB_NOTFOUND;
	}
	return 0;
}

static inline int lmdb_seek(lmdb_reader *r, char *start, size_t start_size, char *end, size_t end_size) {
	r->count = 0;
	r->pairs[0].key = (MDB_val){start_size, start};
	int rc = mdb_txn_renew(r->txn);
	if (!rc) rc = mdb_cursor_renew(r->txn, r->cursor);
	return rc ? rc : lmdb_read(r, start_size ? MDB_SET_RANGE : MDB_FIRST, end, end_size);
}

static inline int lmdb_put(MDB_txn *txn, MDB_dbi dbi, char *key, size_t key_size, char *value, size_t value_size) {
	MDB_val k = {key_size, key}, v = {value_size, value};
	return mdb_put(txn, dbi, &k, &v, 0);
}

typedef struct {
	MDB_txn *txn;
	int code;
} lmdb_writer;

static inline lmdb_writer lmdb_begin(MDB_env *env) {
	lmdb_writer w = {0};
	w.code = mdb_txn_begin(env, NULL, 0, &w.txn);
	return w;
}
