// Playground serves a page on which package bloom runs as WebAssembly: add
// keys, watch their bits, meet a false positive and use the calculator.
//
//	go run ./examples/playground
//
// It compiles the WebAssembly as it starts, so run it within the module.
package main

import (
	"embed"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const wasmPackage = "github.com/siftdb/siftdb/examples/playground/wasm"

//go:embed static
var static embed.FS

func main() {
	listen := flag.String("listen", "127.0.0.1:8080", "the `address` to serve; port 0 picks a free one")
	flag.Parse()
	log.SetFlags(0)

	wasm, loader, err := compile()
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		log.Fatalf("%v; choose another address with -listen", err)
	}
	fmt.Printf("Serving %.1f MiB of WebAssembly at http://%s/\n", float64(len(wasm))/(1<<20), listener.Addr())
	server := http.Server{Handler: site(wasm, loader), ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.Serve(listener))
}

// compile returns the program, and the script that loads it. The two must come
// from the same version of Go.
func compile() (wasm, loader []byte, err error) {
	dir, err := os.MkdirTemp("", "playground")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(dir)
	program := filepath.Join(dir, "bloom.wasm")
	if _, err := runGo("build", "-ldflags=-s -w", "-o", program, wasmPackage); err != nil {
		return nil, nil, err
	}
	root, err := runGo("env", "GOROOT")
	if err != nil {
		return nil, nil, err
	}
	if wasm, err = os.ReadFile(program); err != nil {
		return nil, nil, err
	}
	loader, err = os.ReadFile(filepath.Join(root, "lib", "wasm", "wasm_exec.js"))
	return wasm, loader, err
}

func runGo(args ...string) (string, error) {
	cmd := exec.Command("go", args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "GOOS=js", "GOARCH=wasm"), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w", args[0], err)
	}
	return strings.TrimSpace(string(out)), nil
}

func site(wasm, loader []byte) http.Handler {
	serve := func(contentType string, content []byte) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", contentType)
			_, _ = w.Write(content) // fails only if the browser has gone
		}
	}
	pages, _ := fs.Sub(static, "static") // fails only for a malformed name
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(pages))
	mux.Handle("GET /bloom.wasm", serve("application/wasm", wasm))
	mux.Handle("GET /wasm_exec.js", serve("text/javascript", loader))
	return mux
}
