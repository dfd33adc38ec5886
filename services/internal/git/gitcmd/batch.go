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

// Batch is one git process that hands out objects.
type Batch struct {
	command *exec.Cmd
	ask     io.WriteCloser
	answers *bufio.Reader
}

// Batch starts one. The caller closes it.
func (g Git) Batch(ctx context.Context) (*Batch, error) {
	// Flux's clone has no replacements, whatever this checkout has.
	command := g.command(ctx, "--no-replace-objects", "cat-file", "--batch")
	ask, err := command.StdinPipe()
	if err != nil {
		return nil, err
	}
	answers, err := command.StdoutPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return nil, err
	}
	return &Batch{command, ask, bufio.NewReader(answers)}, nil
}

// Object serves as that of a repo.Store.
func (b *Batch) Object(hash string) ([]byte, error) {
	_, err := fmt.Fprintln(b.ask, hash)
	header := ""
	if err == nil {
		header, err = b.answers.ReadString('\n')
	}
	fields := strings.Fields(header)
	if err != nil {
		return nil, fmt.Errorf("git cat-file ended at %s: %w", hash, err)
	}
	if len(fields) != 3 {
		return nil, git.ErrShallow
	}
	size, err := strconv.ParseInt(fields[2], 10, 64)
	if err != nil {
		return nil, fmt.Errorf("git cat-file said %q", header)
	}
	content, err := git.ReadAll(b.answers, size)
	if _, failure := io.CopyN(io.Discard, b.answers, size-int64(len(content))+1); failure != nil {
		return nil, fmt.Errorf("git cat-file ended at %s: %w", hash, failure)
	}
	return content, err
}

// Close ends the process.
func (b *Batch) Close() {
	_ = b.ask.Close()
	_ = b.command.Wait() // each answer has been checked
}
