// Package cluster tests replicated servers as a whole, on a simulated network, simulated disks and a simulated clock.
//
// Messages are lost, delayed and repeated, at random or by type, and partitions cut one way or both. Syncs are slow,
// the power is cut, disks are filled, wiped or damaged, clocks are skewed, and members change. Each disk that loses
// power must hold what its node has vouched for. Porcupine checks the clients' histories, and the replicas are compared.
//
// The flag -seeds N runs more seeds, from -seed N on. A seed fixes the faults and the requests, but not the order of goroutines.
package cluster
