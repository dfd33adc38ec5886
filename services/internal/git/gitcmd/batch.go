package gitcmd

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"

	"github.com/pawl-dev/pawl/services/internal/git"
)

// Batch reads objects from one long-running "git cat-file --batch" process.
type Batch struct {
	command *exec.Cmd
	stdin   io.WriteCloser
	stdout  *bufio.Reader
}

// StartBatch starts the process. The caller must close the Batch.
func (g Git) StartBatch(ctx context.Context) (*Batch, error) {
	// Ignore this checkout's replacement objects (git replace), because Flux's clone does not have them.
	command := g.command(ctx, "--no-replace-objects", "cat-file", "--batch")
	stdin, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := command.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	return &Batch{command: command, stdin: stdin, stdout: bufio.NewReader(stdout)}, nil
}

// Object returns the content of an object, as git.Store's Object does.
func (b *Batch) Object(hash string) ([]byte, error) {
	header, err := b.requestHeader(hash)
	if err != nil {
		return nil, fmt.Errorf("git cat-file ended at %s: %w", hash, err)
	}
	fields := strings.Fields(header) // "HASH TYPE SIZE", or "HASH missing"
	if len(fields) != 3 {
		return nil, git.ErrShallow
	}
	size, err := strconv.ParseInt(fields[2], 10, 64)
	if err != nil {
		return nil, fmt.Errorf("git cat-file said %q", header)
	}
	content, readErr := git.ReadAll(b.stdout, size)
	// Skip the newline that follows the object, and the object itself if it was too large to read.
	unread := size - int64(len(content)) + 1
	if _, err := io.CopyN(io.Discard, b.stdout, unread); err != nil {
		return nil, fmt.Errorf("git cat-file ended at %s: %w", hash, err)
	}
	return content, readErr
}

// requestHeader asks for an object, and returns the line that git prints before the object's content.
func (b *Batch) requestHeader(hash string) (string, error) {
	if _, err := fmt.Fprintln(b.stdin, hash); err != nil {
		return "", err
	}
	return b.stdout.ReadString('\n')
}

// Close ends the process.
func (b *Batch) Close() {
	_ = b.stdin.Close()
	_ = b.command.Wait() // Object has reported any failure that matters
}
