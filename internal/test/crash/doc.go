// Package crash tests the store's durability guarantee: crashes, failing disks and
// damaged files must cause neither silent data loss nor a wrong answer. The tests
// drive the store through its public interface only. docs/durability.md describes
// them.
//
// The exhaustive tests run every 13th case, or as the flag -stride says. With SIFTDB_FULL=1
// they run all cases, and three times as many seeds.
// The flag -scale multiplies the number of seeds, and -seed replays one seed.
// With -states or -time, the power-cut test takes seed after seed, from -seed on.
package crash
