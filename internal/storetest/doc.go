// Package storetest tests the store's behaviour through its public interface.
// Crashes and failing disks are in package durability.
package storetest
