// Package clients tests real kvcli processes, alone and as clusters, through real client libraries.
// It is a module of its own, so that a program which uses the store does not come to require those libraries.
package clients
