package world

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
)

// Import adds many commits to main in one run of git fast-import. files returns the files that commit n writes.
func (r *Remote) Import(subject string, count int, files func(n int) Files) {
	r.t.Helper()
	date := r.Git("log", "-1", "--format=%ct", "main")
	var stream bytes.Buffer
	for n := range count {
		fmt.Fprintf(&stream, "commit refs/heads/main\ncommitter Bot <bot@example.org> %s +0000\n", date)
		fmt.Fprintf(&stream, "data %d\n%s\n", len(subject), subject)
		if n == 0 {
			stream.WriteString("from refs/heads/main^0\n")
		}
		for name, content := range files(n) {
			fmt.Fprintf(&stream, "M 100644 inline %s\ndata %d\n%s\n", name, len(content), content)
		}
	}
	command := exec.Command("git", "fast-import", "--quiet")
	command.Dir = r.Dir
	command.Env = Env(os.DevNull)
	command.Stdin = &stream
	if output, err := command.CombinedOutput(); err != nil {
		r.t.Fatalf("git fast-import: %v\n%s", err, output)
	}
}
