package vfs_test

import (
	"errors"
	"fmt"
	"io"
	"log"
	"syscall"

	"github.com/siftdb/siftdb/vfs"
)

// save replaces the file "settings" through a rename.
func save(fsys vfs.FS, text string, sync bool) error {
	f, err := fsys.Create("settings.tmp")
	if err != nil {
		return err
	}
	_, err = f.WriteAt([]byte(text), 0)
	if err == nil && sync {
		err = f.Sync()
	}
	if err := errors.Join(err, f.Close()); err != nil {
		return err
	}
	if err := fsys.Rename("settings.tmp", "settings"); err != nil {
		return err
	}
	return fsys.SyncDir(".")
}

func load(fsys vfs.FS) string {
	f, err := fsys.Open("settings")
	if err != nil {
		return ""
	}
	defer f.Close()
	text, _ := io.ReadAll(io.NewSectionReader(f, 0, 100))
	return string(text)
}

// Cut the power before every call that a program makes, and look at what is
// left. To test a program that uses a store, pass the Mem as Options.FS and open
// each image.
func Example() {
	for _, sync := range []bool{true, false} {
		disk := vfs.NewMem()
		if err := save(disk, "old", true); err != nil {
			log.Fatal(err)
		}

		safe := true
		disk.Intercept(func(vfs.Call) error {
			for seed := range uint64(100) {
				text := load(disk.AfterPowerCut(seed))
				safe = safe && (text == "old" || text == "new")
			}
			return nil
		})
		if err := save(disk, "new", sync); err != nil {
			log.Fatal(err)
		}
		fmt.Printf("sync before rename: %v, safe: %v\n", sync, safe)
	}
	// Output:
	// sync before rename: true, safe: true
	// sync before rename: false, safe: false
}

func ExampleMem_Intercept() {
	disk := vfs.NewMem()
	disk.Intercept(func(call vfs.Call) error {
		if call.Op == vfs.OpWrite {
			return syscall.ENOSPC
		}
		return nil
	})
	fmt.Println(save(disk, "new", true))
	// Output: write settings.tmp: no space left on device
}
