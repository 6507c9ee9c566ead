package folder

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/siftdb/siftdb/internal/base/layout"
)

// Abs returns the absolute path of what the operating system means by dir.
//
// That differs from filepath.Abs where ".." follows a symbolic link, in dir or in
// the working directory: a Unix system goes to the parent of the link's target,
// whereas filepath.Abs goes to the folder that holds the link, as Windows does.
func Abs(dir string) (string, error) {
	last := strings.LastIndex("/"+dir+"/", "/../")
	if last < 0 || runtime.GOOS == "windows" {
		return filepath.Abs(dir)
	}
	head, rest := dir[:last+len("..")], dir[last+len(".."):]
	if !filepath.IsAbs(dir) {
		working, err := os.Getwd()
		if err != nil {
			return "", err
		}
		head = working + "/" + head // not filepath.Join, which would remove the ".."
	}
	resolved, err := filepath.EvalSymlinks(head)
	if layout.IsMissing(err) { // to the system the path means nothing, so its text decides
		return filepath.Abs(dir)
	}
	return filepath.Join(resolved, rest), err
}
